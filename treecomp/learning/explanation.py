"""The learner's working: every candidate at every node, with the figures of the textbooks."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from treecomp.data.training import TrainingSet
from treecomp.ir import notation
from treecomp.ir.schema import Feature
from treecomp.ir.values import Categories, Numbers, ValueSet
from treecomp.jit import Workers
from treecomp.learning.criteria import class_impurity, row_purity, split_information, term
from treecomp.learning.fitting import fit
from treecomp.learning.frontier import SortedFrontier
from treecomp.learning.learner import Learner
from treecomp.learning.options import LearnOptions
from treecomp.learning.partition import LOWER, MISSING_BRANCH, UPPER
from treecomp.learning.search import GAIN
from treecomp.walk import Floats, Ints

_FIGURES = {
    True: ["entropy", "gain", "split_information", "gain_ratio", "gini"],
    False: ["variance", "gain", "split_information", "gain_ratio", "variance_after"],
}


@dataclass(frozen=True)
class _Visit:
    path: tuple[str, ...]
    final: int | None  # the same node in the pruned tree; None below a split that pruning replaced
    spent: frozenset[int]  # columns that have given each value its branch


class Explanation:
    def __init__(self, data: TrainingSet, options: LearnOptions, workers: Workers) -> None:
        self.final = fit(data, options, workers, lambda _: None).grown
        self.learner = learner = Learner(data, options, workers)
        self.classes = data.target.classes
        self.features = [Feature(column.name, column.kind) for column in data.features]
        held_out = learner.held_back()
        grown_on = learner.active if held_out is None else learner.active[~held_out]
        self.frontier = learner.frontier(grown_on, workers, last=True)
        self.numbered = 0

    def table(self) -> pd.DataFrame:
        rows: list[dict[str, Any]] = []
        visits, depth = {0: _Visit((), 0, frozenset())}, 0
        while self.features and (
            nodes := [
                n
                for n in self.learner.grower.open_nodes(self.frontier.tally).tolist()
                if self._shown(visits.get(n), depth)
            ]
        ):
            visits = self._level(np.array(nodes), visits, rows)
            depth += 1
        names = [
            "node",
            "path",
            "rows",
            "feature",
            "branches",
            *_FIGURES[bool(self.classes)],
            "score",
            "winner",
            "tie",
            "note",
        ]
        return pd.DataFrame(rows, columns=names)

    def _shown(self, visit: _Visit | None, depth: int) -> bool:
        if visit is None or (depth and depth >= (self.learner.options.max_depth or 1e9)):
            return False
        return depth == 0 or visit.final is None or bool(self.final.is_split[visit.final])

    def _level(
        self, nodes: Ints, visits: dict[int, _Visit], rows: list[dict[str, Any]]
    ) -> dict[int, _Visit]:
        frontier, chooser = self.frontier, self.learner.grower.chooser
        found = frontier.search(nodes)
        scores = chooser.scores(found, frontier.tally, nodes)
        best = chooser.winners(scores, frontier.tally, nodes)
        # A candidate that a limit rules out is shown as it would be without limits.
        unbound = copy(frontier)
        unbound.layout = replace(
            frontier.layout, manner=frontier.layout.manner._replace(safeguards=False, min_leaf=0.0)
        )
        unbound_found, allowed = unbound.search(nodes), found[:, :, GAIN] > -np.inf
        splits: dict[tuple[int, int], tuple[list[str], Floats]] = {}
        for column in range(len(found)):
            splits |= self._tried(
                frontier, nodes[allowed[column]], column, found[column, allowed[column]]
            )
            others = ~allowed[column] & (unbound_found[column, :, GAIN] > -np.inf)
            splits |= self._tried(unbound, nodes[others], column, unbound_found[column, others])

        winners, child = best.argmax(axis=0), 0
        following: dict[int, _Visit] = {}
        for place, node in enumerate(nodes.tolist()):
            visit, winner = visits[node], int(winners[place]) if best[:, place].any() else None
            self.numbered += 1
            kept = visit.final is not None and self.final.routes.feature[visit.final] == winner
            for column in sorted(set(range(len(found))) - visit.spent):
                valid, score = (
                    scores[column, place] > -np.inf,
                    scores[column, place] * self.learner.naming.value_scale**2,
                )
                note = (
                    ""
                    if valid
                    else "ruled out by a limit"
                    if (node, column) in splits
                    else "one value only"
                )
                rows.append(
                    self._figures(
                        node,
                        *splits.get((node, column), ([], frontier.tally.table[node : node + 1])),
                    )
                    | {
                        "node": self.numbered,
                        "path": " and ".join(visit.path) or "root",
                        "feature": self.features[column].name,
                    }
                    | {"score": score if valid else np.nan, "winner": column == winner}
                    | {"tie": bool(best[column, place] and best[:, place].sum() > 1)}
                    | {"note": "changed by pruning" if column == winner and not kept else note}
                )
            if winner is not None:
                children = list(self._children(visit, winner, splits[node, winner][0], kept))
                following |= {
                    child + branch: onward for branch, onward in enumerate(children) if onward
                }
                child += len(children)
        chosen = np.flatnonzero(best.any(axis=0))
        if len(chosen):
            frontier.divide(nodes[chosen], winners[chosen], found[winners[chosen], chosen])
        return following

    def _children(
        self, visit: _Visit, column: int, conditions: list[str], kept: bool
    ) -> Iterator[_Visit | None]:
        by_value = bool(self.learner.layout.manner.multiway and self.learner.layout.levels[column])
        finals = np.flatnonzero(self.final.parent[1:] == visit.final) + 1 if kept else np.zeros(0)
        ended = visit.final is not None and not self.final.is_split[visit.final]
        for branch, condition in enumerate(conditions):
            final = int(finals[branch]) if len(finals) == len(conditions) + by_value else None
            yield (
                None
                if ended
                else _Visit(
                    (*visit.path, condition), final, visit.spent | ({column} if by_value else set())
                )
            )
        if by_value:
            yield None  # the fallback

    def _tried(
        self, frontier: SortedFrontier, nodes: Ints, column: int, candidates: Floats
    ) -> dict[tuple[int, int], tuple[list[str], Floats]]:
        """Each node's branches under one column: their conditions, and their count table."""
        if not len(nodes):
            return {}
        trial, rows, result = copy(frontier), frontier.rows, {}
        _, details, listed = trial.divide(nodes, np.full(len(nodes), column), candidates)
        values, feature = self.learner.columns[column], self.features[column]
        for split, node in enumerate(nodes.tolist()):
            own = np.arange(frontier.starts[node], frontier.starts[node + 1])
            branch = trial.branch_taken[own]
            sets = self._value_sets(
                column, details[split], listed[listed[:, 0] == split], int(branch.max()) + 1
            )
            if not frontier.layout.manner.multiway and np.isnan(values[rows.origin[own]]).any():
                sets[details[split, MISSING_BRANCH]] = sets[
                    details[split, MISSING_BRANCH]
                ].with_missing(True)
            own, branch = own[branch >= 0], branch[branch >= 0]
            table, weights = (
                np.zeros((len(sets), frontier.layout.width)),
                rows.weights[own] if len(rows.weights) else 1.0,
            )
            masses = (
                weights
                if self.classes
                else weights * (rows.values[own] - frontier.tally.mean[node])
            )
            slots = rows.labels[own] if self.classes else np.zeros_like(branch)
            np.add.at(table, (branch, slots), masses)
            np.add.at(table[:, -2], branch, weights)
            result[node, column] = (
                [" and ".join(notation.tests(feature, part)) for part in sets],
                table,
            )
        return result

    def _value_sets(
        self, column: int, details: Ints, listed: Ints, branches: int
    ) -> list[ValueSet]:
        values, (_, kind, categories) = (
            self.learner.columns[column],
            self.learner.naming.features[column],
        )
        if kind == "number":
            [threshold] = self.learner.grower.thresholds(
                np.array([column]), values[details[[LOWER]]], values[details[[UPPER]]]
            )
            return [Numbers.compared(operator, float(threshold)) for operator in ("<=", ">")]
        groups = (
            values[listed[listed[:, 2] == branch, 1]].astype(int) for branch in range(branches)
        )
        return [
            Categories(kind, frozenset(categories[index] for index in group)) for group in groups
        ]

    def _figures(self, node: int, conditions: list[str], table: Floats) -> dict[str, Any]:
        tally, naming, logarithmic = self.frontier.tally, self.learner.naming, bool(self.classes)
        whole, known, unit = tally.table[node], table.sum(axis=0), naming.value_scale**2
        rise = sum(row_purity(row, logarithmic) for row in table) - row_purity(known, logarithmic)
        gain = max(rise / whole[-2], 0.0) * unit
        terms = sum(term(weight, True) for weight in (*table[:, -2], whole[-2] - known[-2]))
        information = max(split_information(terms, whole[-2]), 0.0) + 0.0
        if self.classes:
            before, after = (
                class_impurity(whole, True),
                sum(class_impurity(row, False) * row[-2] for row in table) / known[-2],
            )
        else:
            before = tally.impurity[node] * unit
            after = before - gain
        figures = (
            before,
            gain,
            information,
            gain / information if information > 1e-12 else 0.0,
            after,
        )
        counts = [
            f"{condition}: {self._counts(row, node)}"
            for condition, row in zip(conditions, table, strict=False)
        ]
        return dict(zip(_FIGURES[logarithmic], map(float, figures), strict=True)) | {
            "rows": float(whole[-1]),
            "branches": "\n".join(counts),
        }

    def _counts(self, row: Floats, node: int) -> str:
        naming = self.learner.naming
        if not self.classes:
            mean = (self.frontier.tally.mean[node] + row[0] / row[-2]) * naming.value_scale
            return f"{row[-2] * naming.weight_scale:.6g} with mean {mean:.6g}"
        pairs = zip(self.classes, row[:-2] * naming.weight_scale, strict=True)
        return ", ".join(
            f"{notation.literal(label)} {round(mass, 2):.10g}" for label, mass in pairs if mass
        )
