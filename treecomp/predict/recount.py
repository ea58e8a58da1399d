"""Counting new data in groups that get one answer: by rule or, for an ensemble, row by row."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treecomp.data.header import loosely
from treecomp.data.table import Table
from treecomp.data.weights import row_counts, row_weights
from treecomp.ir.ensemble import single_tree
from treecomp.ir.outputs import Request
from treecomp.ir.schema import Rule
from treecomp.predict.metrics import Figures, Tally, answers_by_rule
from treecomp.predict.predictor import Predictor, TreePredictor
from treecomp.support.arrays import Floats, Ints
from treecomp.support.errors import counted, listing, quoted, require
from treecomp.transform.monotone import made_monotone, with_predictions


class _Part(NamedTuple):
    """Each array has an entry for each group."""

    predicted: Any
    chances: Floats
    rows: Floats
    counts: Floats  # The last column is for labels of no class, and for all rows in regression.
    masses: Floats
    sums: Floats  # These are the last four fields of a Tally.


class Recount:
    """`weights` and `counts` are columns or arrays. By default they are the model's own columns,
    where the data has those; False turns that off."""

    def __init__(
        self,
        predictor: Predictor,
        options: Mapping[str, Any],
        weights: Any = None,
        counts: Any = None,
    ) -> None:
        self.predictor, self.target = predictor, predictor.body.target
        self.scan, self.given = predictor.scan(options), {"weights": weights, "counts": counts}
        self.labelled = self.weighted = False
        self.unknown_labels: set[Any] = set()
        self.residuals: list[Floats] = []
        self._parts: list[_Part] = []

    def read(self, data: Any) -> Recount:
        self.scan.counting, predictor = True, self.predictor
        whole = any(np.ndim(given) for given in self.given.values())
        with self.scan.tables(data, streaming=not whole) as tables:
            for batch in map(self.scan.read, tables):
                if isinstance(predictor, TreePredictor):
                    self.add_by_rule(batch.table, predictor.rules(batch))
                else:
                    self.add_by_row(batch.table, predictor.answers(self.request, batch).columns)
        self.scan.log_notices()
        require(self.scan.rows and self.figures().rows, "The data has no rows.")
        return self

    def column_for(self, role: str, table: Any) -> Any:
        given, own = self.given[role], getattr(self.target, role)
        if given is None:
            return own if own and self.scan.reader.has(table, own) else None
        return None if given is False else given

    @property
    def columns(self) -> dict[str, Any]:
        """The names of the columns that gave the weights and the counts."""
        own = {role: getattr(self.target, role) for role in self.given}
        chosen = own | {role: given for role, given in self.given.items() if given is not None}
        return {role: name if isinstance(name, str) else None for role, name in chosen.items()}

    @property
    def request(self) -> Request:
        outputs = ["prediction", "probability"] if self.target.classes else ["prediction"]
        return Request.of(self.predictor.body, outputs)

    def add_by_rule(self, table: Table, rules: Ints) -> None:
        before = self._parts.pop() if self._parts else None
        answers = before[:2] if before else answers_by_rule(single_tree(self.predictor.body))
        part = self._counted(table, rules, *answers)
        totals = map(np.add, part[2:], before[2:], strict=True) if before else part[2:]
        self._parts.append(_Part(*answers, *totals))

    def add_by_row(self, table: Table, columns: list[Any]) -> None:
        """The columns are those of `request`."""
        predicted, *rest = columns
        if self.target.classes:
            predicted = pc.index_in(predicted, pa.array(self.target.classes))
        chances = np.array(rest).reshape(len(rest), table.size).T
        self._parts.append(
            self._counted(table, np.arange(table.size), np.array(predicted), chances)
        )

    def _counted(self, table: Table, groups: Ints, predicted: Any, chances: Floats) -> _Part:
        counts, size = self.column_for("counts", table), len(predicted)
        sizes = np.ones(table.size) if counts is None else row_counts(counts, table)
        rows, shape = np.bincount(groups, sizes, size), (size, len(self.target.classes) + 1)
        part = _Part(
            predicted, chances, rows, np.zeros(shape), np.zeros(shape), np.zeros((size, 4))
        )
        if not self.scan.reader.has(table, self.target.name):
            return part
        classes, feature = self.target.classes, self.scan.as_read(self.target.column, table)
        [index] = self.scan.reader.locate(table, [feature])
        answers = self.scan.reader.column(table, index, feature, classes)
        known, given = ~np.isnan(answers.values), self.column_for("weights", table)
        answers, groups, sizes = answers.rows(known), groups[known], sizes[known]
        each = 1.0 if given is None else row_weights(given, table, known)
        self.labelled, self.weighted, weights = True, given is not None, sizes * each
        amounts = [weights * each]
        if classes:
            index_of = {label: index for index, label in enumerate(classes)}
            self.unknown_labels.update(set(answers.categories) - set(classes))
            slots = [index_of.get(label, len(classes)) for label in answers.categories]
            labels = answers.recoded(slots).astype(int)
        else:
            finite = not np.isinf(answers.values).any()
            require(finite, f"{table.title}: a regression target must be finite.")
            labels, residuals = np.zeros_like(groups), answers.values - predicted[groups]
            amounts += [weights * residuals, weights * np.abs(residuals), weights * residuals**2]
            self.residuals.append(residuals)
        cells = groups * shape[1] + labels
        part.counts[:] = np.bincount(cells, sizes, part.counts.size).reshape(shape)
        part.masses[:] = np.bincount(cells, weights, part.counts.size).reshape(shape)
        for place, amount in enumerate(amounts):
            part.sums[:, place] = np.bincount(groups, amount, size)
        return part

    @property
    def _whole(self) -> _Part:
        if len(self._parts) > 1:
            self._parts = [_Part(*map(np.concatenate, zip(*self._parts, strict=True)))]
        return self._parts[0]

    def remarks(self) -> Iterator[str]:
        """What would make figures mislead. A label that is a class in disguise is refused."""
        classes = {loosely(str(label)): label for label in self.target.classes}
        for label in sorted(self.unknown_labels):
            twin = classes.get(loosely(str(label)))
            cause = f"The data has the label {quoted(label)}, where the model has {quoted(twin)}."
            require(twin is None, f"{cause} Spell them alike.")
        if self.unknown_labels:
            yield (
                f"The model has no class {listing(sorted(self.unknown_labels))}. Such rows "
                f"({self._whole.counts[:, -1].sum():,.0f}) count as wrong, and not as positive."
            )
        for (name, state), count in self.scan.gaps.items():
            if count and state == "unseen":
                yield f"{quoted(name)} has unseen values in {counted(count, 'row')}."

    def figures(self, positive: Any = None) -> Figures:
        predicted, chances, rows, counts, masses, sums = self._whole
        tally = Tally(rows.astype(np.int64), counts.sum(axis=1).astype(np.int64), masses, *sums.T)
        chosen = None if positive is None else self.target.class_named(positive)
        return Figures(self.predictor.body, predicted, chances, tally, chosen)

    def rules(self) -> tuple[Rule, ...]:
        """The same answers with the new evidence. The spread is about the rule's own prediction."""
        tree, whole = single_tree(self.predictor.body), self._whole
        has_weights = any(r.weights or (r.shares and r.rows and not r.counts) for r in tree.rules)
        target, unknown = quoted(self.target.name), listing(sorted(self.unknown_labels))
        require(self.labelled, f"Counting needs the target, and the data has no column {target}.")
        require(not unknown, f"The target does not list {unknown}. Add it in the rule text.")
        require(
            self.weighted
            or self.given["weights"] is False
            or not (has_weights or self.target.weights),
            "This model's figures come from weights, and it finds no column of them here. "
            "Name it (--weights), or count every row as 1 (--unweighted).",
        )
        evidence = whole.counts.astype(np.int64), whole.masses, whole.sums[:, -1]
        rules = tuple(
            map(self._rule, tree.rules, *(array.tolist() for array in evidence), strict=True)
        )
        if not (self.target.classes and any(feature.trend for feature in tree.features)):
            return rules
        labels = {rule.id: rule.prediction for rule in rules}
        return with_predictions(made_monotone(replace(tree, rules=rules)), labels).rules

    def _rule(self, rule: Rule, counts: list[int], weights: list[float], squares: float) -> Rule:
        fresh = Rule(rule.id, rule.prediction, sum(counts), conditions=rule.conditions)
        if not self.target.classes:
            variance = squares / weights[0] if weights[0] else None
            return replace(fresh, spread=variance and float(f"{variance**0.5:.6g}"))
        masses = tuple(float(f"{mass:.10g}") for mass in weights[:-1])
        fresh = replace(fresh, counts=tuple(counts[:-1]) if fresh.rows else None)
        if any(masses):
            return fresh if masses == fresh.counts else replace(fresh, weights=masses)
        # Without rows that weigh anything, it keeps the probabilities that it had.
        return replace(fresh, shares=None if rule.rows is None else rule.probabilities(self.target))
