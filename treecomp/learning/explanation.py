"""The learner's working: every candidate at every node, with the figures of the textbooks."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from treecomp.data.training import TrainingSet
from treecomp.ir import notation
from treecomp.ir.kinds import NUMBER
from treecomp.ir.values import Numbers, ValueSet
from treecomp.learning.fitting import Part, fit
from treecomp.learning.grow.criteria import (
    SIZE,
    TOTALS,
    WEIGHT,
    class_impurity,
    row_purity,
    split_information,
    term,
)
from treecomp.learning.grow.entries import GAIN, Stats
from treecomp.learning.grow.frontier import SortedFrontier
from treecomp.learning.grow.grown import Grown
from treecomp.learning.grow.partitioner import LOWER, MISSING_BRANCH, UNSEEN_BRANCH, UPPER, Division
from treecomp.learning.grow.subsets import FEW_LEVELS
from treecomp.learning.learner import MemoryLearner
from treecomp.learning.options import LearnOptions
from treecomp.support.arrays import Floats, Ints, starts_of
from treecomp.support.jit import Workers

_CLASS_FIGURES = ["entropy", "gain", "split_information", "gain_ratio", "gini"]
_VALUE_FIGURES = ["variance", "gain", "split_information", "gain_ratio", "variance_after"]


def explanation(data: TrainingSet, options: LearnOptions, workers: Workers) -> pd.DataFrame:
    first = MemoryLearner(data, options, workers)
    final = fit(first, lambda *_: None).grown
    learner = MemoryLearner(data, first.options, workers)
    recorder = _Recorder(learner, final)
    depth = None if options.max_depth is None else max(options.max_depth, 1)
    replace(learner.grower, max_leaves=None, max_depth=depth).grow(recorder, lambda _: None)
    names = ["node", "path", "rows", "feature", "branches"]
    names += _CLASS_FIGURES if data.target.classes else _VALUE_FIGURES
    return pd.DataFrame(
        recorder.records, columns=[*names, "score", "winner", "tie", "note", "midpoint"]
    )


@dataclass(frozen=True)
class _Visit:
    path: tuple[str, ...]
    final: int | None  # This is the node in the pruned tree, unless pruning replaced a split above.
    spent: frozenset[int]  # These columns have given each of their values a branch.


class _Candidate(NamedTuple):
    conditions: list[str]
    table: Floats  # This count table has a row for each branch.
    sizes: Sequence[float] = ()  # These are its rows, whatever they weigh.
    midpoint: float = np.nan  # Textbooks put the threshold here.


class _Recorder:
    """A frontier that notes what the grower is offered, and stops where the pruned tree does."""

    def __init__(self, learner: MemoryLearner, final: Grown) -> None:
        self.learner, self.final, self.schema = learner, final, learner.schema
        self.frontier = learner.frontier(learner.part(Part.GROWING), learner.workers, last=True)
        self.values, self.stats = self.frontier.values, self.frontier.stats
        self.records: list[dict[str, Any]] = []
        self._visits: list[_Visit | None] = [_Visit((), 0, frozenset())]
        self._below: dict[int, list[_Visit | None]] = {}

    def search(self, nodes: Ints, tree_so_far: Callable[[], Grown] | None = None) -> Floats:
        found = self.frontier.search(nodes)
        shown = np.array([self._visits[node] is not None for node in nodes.tolist()])
        found[:, ~shown, GAIN] = -np.inf
        if shown.any():
            self._record_level(nodes[shown], found[:, shown])
        return found

    def divide(self, nodes: Ints, columns: Ints, candidates: Floats) -> Division:
        division = self.frontier.divide(nodes, columns, candidates)
        self._visits = [visit for node in nodes.tolist() for visit in self._below[node]]
        self.stats = self.frontier.stats
        return division

    def _record_level(self, nodes: Ints, found: Floats) -> None:
        ranking, candidates = self.learner.grower.ranking, self._candidates(nodes, found)
        scores = ranking.scores(found, self.stats, nodes)
        best = ranking.winners(scores, self.stats, nodes)
        scores = np.where(scores > -np.inf, scores * self.schema.value_scale**2, np.nan)
        for place, node in enumerate(nodes.tolist()):
            visit, tied = self._visits[node], best[:, place]
            assert visit is not None
            winner = int(tied.argmax()) if tied.any() else None
            kept = visit.final is not None and self.final.routes.feature[visit.final] == winner
            number = self.records[-1]["node"] + 1 if self.records else 1
            for column in sorted(set(range(len(found))) - visit.spent):
                candidate, note = candidates.get((node, column)), ""
                if np.isnan(scores[column, place]):
                    note = self._why_not(column, candidate) if candidate else "one value only"
                record = {
                    "node": number,
                    "path": " and ".join(visit.path) or "root",
                    "feature": self.schema.features[column].name,
                    "score": scores[column, place],
                    "winner": column == winner,
                    "tie": bool(tied[column] and tied.sum() > 1),
                    "note": self._why_changed if column == winner and not kept else note,
                }
                unsplit = _Candidate([], self.stats.table[node : node + 1])
                answers = (
                    self._answers(visit, candidate)
                    if candidate and column == winner and kept
                    else []
                )
                self.records.append(record | self._figures(node, candidate or unsplit, answers))
            if winner is not None:
                conditions = candidates[node, winner].conditions
                self._below[node] = list(self._children(visit, winner, conditions, kept))

    @property
    def _why_changed(self) -> str:
        if self.learner.options.prune != "none":
            return "changed by pruning"
        if self.learner.options.max_leaves or self.learner.options.max_depth == 0:
            return "not split, for the limit on the tree's size"
        return "left out, since whole rows do not need it"

    def _why_not(self, column: int, candidate: _Candidate) -> str:
        options, settings = self.learner.options, self.learner.layout.settings
        large = sum(size >= settings.min_leaf - 1e-6 for size in candidate.sizes)
        if large < 2 and settings.min_leaf <= 1:
            return "under two branches have a whole row"
        if large < (2 if settings.safeguards or settings.min_leaf <= 1 else len(candidate.sizes)):
            return f"a branch has under {settings.min_leaf:g} rows, which is min_leaf"
        if self.schema.trends[column]:
            return "it goes against the trend"
        if settings.safeguards:
            return "it gains too little for the safeguards of C4.5"
        if self.schema.levels[column] > FEW_LEVELS and settings.min_category > 1:
            return "its values have too few rows, by min_category"
        return "it gains less than min_gain" if options.min_gain else "it gains nothing"

    def _answers(self, visit: _Visit, candidate: _Candidate) -> list[str]:
        """What the finished tree answers on each branch that ends there."""
        final, classes = self.final, self.schema.target.classes
        children = (np.flatnonzero(final.parent[1:] == visit.final) + 1).tolist()
        extra = len(children) - len(candidate.conditions)
        by_value = (
            self.learner.layout.settings.multiway
            and self.schema.levels[final.routes.feature[visit.final]]
        )
        if not classes or extra != bool(by_value):
            return []
        return [
            "" if final.is_split[child] else f" → {notation.literal(classes[final.labels[child]])}"
            for child in children
        ]

    def _children(
        self, visit: _Visit, column: int, conditions: list[str], kept: bool
    ) -> Iterator[_Visit | None]:
        layout, final = self.learner.layout, self.final
        by_value = bool(layout.settings.multiway and layout.levels[column])
        spent = visit.spent | {column} if by_value else visit.spent
        finals = (np.flatnonzero(final.parent[1:] == visit.final) + 1).tolist() if kept else []
        ended = visit.final is not None and not final.is_split[visit.final]
        for branch, condition in enumerate(conditions):
            node = finals[branch] if len(finals) == len(conditions) + by_value else None
            is_leaf = ended or (node is not None and not final.is_split[node])
            yield None if is_leaf else _Visit((*visit.path, condition), node, spent)
        if by_value:
            yield None  # This is the fallback for unseen values.

    def _candidates(self, nodes: Ints, found: Floats) -> dict[tuple[int, int], _Candidate]:
        """By node and column. One that a limit rules out is shown as it would be without limits."""
        unbound = copy(self.frontier)
        settings = unbound.layout.settings._replace(
            safeguards=False, min_leaf=0.0, min_category=0.0
        )
        unbound.layout = replace(unbound.layout, settings=settings, trends=0 * self.schema.trends)
        unbound_found, allowed = unbound.search(nodes), found[:, :, GAIN] > -np.inf
        only_unbound = ~allowed & (unbound_found[:, :, GAIN] > -np.inf)
        candidates: dict[tuple[int, int], _Candidate] = {}
        for frontier, results, marked in (
            (self.frontier, found, allowed),
            (unbound, unbound_found, only_unbound),
        ):
            for column in np.flatnonzero(marked.any(axis=1)).tolist():
                own = marked[column]
                candidates |= self._tried(frontier, nodes[own], column, results[column, own])
        return candidates

    def _tried(
        self, frontier: SortedFrontier, nodes: Ints, column: int, found: Floats
    ) -> dict[tuple[int, int], _Candidate]:
        trial, rows, result = copy(frontier), frontier.rows, {}
        children, details, listed = trial.divide(nodes, np.full(len(nodes), column), found)
        values, feature = self.learner.columns[column], self.schema.features[column]
        first_child = starts_of(children)
        for split, node in enumerate(nodes.tolist()):
            own = np.arange(frontier.starts[node], frontier.starts[node + 1])
            branch = trial.child_taken[own] - first_child[split]  # It is negative if shared.
            sets = self._value_sets(column, details[split], listed[listed[:, 0] == split], branch)
            if not frontier.layout.settings.multiway and np.isnan(values[rows.origin[own]]).any():
                missing = details[split, MISSING_BRANCH]
                sets[missing] = sets[missing].with_missing(True)
            own, branch = own[branch >= 0], branch[branch >= 0]
            table = np.zeros((len(sets), frontier.layout.width))
            weights = rows.weights[own] if len(rows.weights) else 1.0
            if self.schema.target.classes:
                np.add.at(table, (branch, rows.labels[own]), weights)
            else:
                np.add.at(table[:, 0], branch, weights * (rows.values[own] - self.stats.mean[node]))
            np.add.at(table[:, WEIGHT], branch, weights)
            conditions = [" and ".join(notation.tests(feature, part)) for part in sets]
            sizes = np.bincount(branch, rows.sizes[own] if len(rows.sizes) else None, len(sets))
            ends = values[details[split, [LOWER, UPPER]]] if feature.kind is NUMBER else [np.nan]
            result[node, column] = _Candidate(
                conditions, table, sizes.tolist(), sum(float(end) / 2 for end in ends)
            )
        return result

    def _value_sets(self, column: int, details: Ints, listed: Ints, branch: Ints) -> list[ValueSet]:
        values, kind = self.learner.columns[column], self.schema.features[column].kind
        categories, (_, rows, goes) = self.schema.categories[column], listed.T
        if kind.ordered:
            lower, upper = values[details[[LOWER]]], values[details[[UPPER]]]
            [threshold] = self.learner.grower.thresholds(np.array([column]), lower, upper).tolist()
            low = Numbers.compared("<=", threshold, kind.whole)
            sides: list[ValueSet] = [low, (~low).with_missing(False)]
            if kind.continuous:
                return sides
            return [kind.among([v for i, v in enumerate(categories) if i in s]) for s in sides]
        groups = (values[rows[goes == child]].astype(int) for child in range(branch.max() + 1))
        sets = [kind.among([categories[i] for i in group]) for group in groups]
        if len(sets) == 2 and self.schema.levels[column] > FEW_LEVELS:  # Rare values have no name.
            rest = details[UNSEEN_BRANCH]
            sets[rest] = ~sets[1 - rest].with_missing(True)
        return sets

    def _figures(self, node: int, candidate: _Candidate, answers: Sequence[str]) -> dict[str, Any]:
        table, classes = candidate.table, bool(self.schema.target.classes)
        whole, known, unit = self.stats.table[node], table.sum(axis=0), self.schema.value_scale**2
        rise = sum(row_purity(row, classes) for row in table) - row_purity(known, classes)
        gain = max(rise / whole[WEIGHT], 0.0) * unit
        weights = (*table[:, WEIGHT], whole[WEIGHT] - known[WEIGHT])
        information = split_information(sum(term(w, True) for w in weights), whole[WEIGHT])
        information = max(information, 0.0) + 0.0
        if classes:
            before = class_impurity(whole, True)
            after = class_impurity(table, False) @ table[:, WEIGHT] / known[WEIGHT]
        else:
            before = self.stats.impurity[node] * unit
            after = before - gain
        ratio = gain / information if information > 1e-12 else 0.0
        figures = map(float, (before, gain, information, ratio, after))
        rows = zip(candidate.conditions, table, chain(answers, repeat("")), strict=False)
        branches = "\n".join(
            f"{text}: {self._counts(row, self.stats, node)}{end}" for text, row, end in rows
        )
        named = dict(zip(_CLASS_FIGURES if classes else _VALUE_FIGURES, figures, strict=True))
        return named | {
            "rows": float(whole[SIZE]),
            "branches": branches,
            "midpoint": candidate.midpoint,
        }

    def _counts(self, row: Floats, stats: Stats, node: int) -> str:
        schema = self.schema
        if not schema.target.classes:
            mean = (stats.mean[node] + row[0] / row[WEIGHT]) * schema.value_scale
            return f"{row[WEIGHT] * schema.weight_scale:.6g} with mean {mean:.6g}"
        pairs = zip(schema.target.classes, row[:-TOTALS] * schema.weight_scale, strict=True)
        return ", ".join(
            f"{notation.literal(c)} {round(mass, 2):.10g}" for c, mass in pairs if mass
        )
