"""Count tables from the engine, in the form of weighted rows that the learner's own code takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from treecomp.database.binning import Binned, bin_count
from treecomp.emit.context import Request
from treecomp.emit.sql import SqlOptions, SqlWriter
from treecomp.ir.schema import Target
from treecomp.ir.values import Kind
from treecomp.jit import Workers
from treecomp.learning.conversion import Conversion, Naming
from treecomp.learning.entries import Rows, Tally, label_array
from treecomp.learning.frontier import tally_of
from treecomp.learning.grown import Grown
from treecomp.learning.learner import scale_of
from treecomp.walk import Floats, Ints

ALL, GROWING_ROWS, HELD_OUT = "n", "(n - held)", "held"
_UNIT = 2.0**58  # sums are taken in whole multiples of 1 / _UNIT, so that their order cannot matter


@dataclass(frozen=True)
class Cells:
    """Rows that each stand for many, in order of column, node and bin. Their origin is the bin."""

    column: Ints
    node: Ints
    rows: Rows


class Counter:
    def __init__(
        self,
        binned: Binned,
        relation: str,
        target: Target,
        class_weights: Floats | None,
        workers: Workers,
    ) -> None:
        self.binned, self.relation, self.class_weights, self.workers = (
            binned,
            relation,
            class_weights,
            workers,
        )
        self.database, self.classes = binned.survey.database, len(target.classes)
        self.width = max(self.classes, 1) + 2
        self.bins = np.array([bin_count(source) for source in binned.features], np.int64)
        self.offsets = np.append(0, np.cumsum(self.bins + 1))
        answers = binned.target
        self.value_scale = (
            1.0 if self.classes else scale_of(max(abs(answers.low), abs(answers.high)))
        )
        self.centre = answers.low / 2 + answers.high / 2
        self.reach = scale_of(answers.high / 2 - answers.low / 2)
        self.weight_scale = scale_of(binned.weights.high) if binned.weights else 1.0

    def cells(
        self, grown: Grown | None, part: str, nodes: Ints | None = None, weighted: bool = True
    ) -> Cells:
        """One scan: by every column's bins at the given nodes, or else by leaf alone."""
        leaf, node_of_rule = self._leaf(grown)
        cells, classes, engine = (
            int(self.offsets[-1]) + 1,
            max(self.classes, 1),
            self.binned.survey.engine,
        )
        weighted = weighted and self.binned.weights is not None
        wanted = [f"{part} > 0"] + ["w > 0"] * weighted
        bins, key = "0", "leaf"
        if nodes is not None:
            listed = (
                f"COALESCE(b{i}, {self.bins[i]}) + {self.offsets[i]}" for i in range(len(self.bins))
            )
            bins = engine.each_of.format(values=", ".join(listed))
            # Finished leaves share id 0. As a filter, this would have the bins computed twice.
            open_rules = ", ".join(map(str, np.flatnonzero(np.isin(node_of_rule, nodes)) + 1))
            key = f"CASE WHEN leaf IN ({open_rules}) THEN leaf ELSE 0 END"
        amounts = self._amounts(weighted)
        carried = [
            f"{engine.product.format(amount, part)} AS a{index}"
            for index, amount in enumerate(amounts)
        ] + ["y"] * (not self.classes)
        sums = [
            f"CAST(sum(a{index}) AS {self.database.dialect.types['number']})"
            for index in range(len(amounts))
        ] + ["min(y)", "max(y)"] * (not self.classes)
        base = f"CAST({key} - 1 AS BIGINT) * {cells * classes}" + f" + y * {cells}" * bool(
            self.classes
        )
        found = self.database.rows(
            f"SELECT base + bin, {', '.join(['sum(size)', *sums])} FROM ("
            "SELECT "
            f"{', '.join([f'{base} AS base', f'{bins} AS bin', f'{part} AS size', *carried])} "
            f"FROM (SELECT *, {leaf} AS leaf FROM {self.relation} AS "
            f"binned{engine.fence}) AS routed WHERE {' AND '.join(wanted)}"
            f") AS cells GROUP BY base + bin"
        )
        table = np.array(found, np.float64).reshape(len(found), 2 + len(sums))
        table = table[table[:, 0] >= 0]
        rest, cell = np.divmod(table[:, 0].astype(np.int64), cells)
        rule, label = np.divmod(rest, classes)
        column, node = np.searchsorted(self.offsets, cell, side="right") - 1, node_of_rule[rule]
        order = np.lexsort((label, cell, node, column))
        return self._as_rows(
            column[order],
            node[order],
            (cell - self.offsets[column])[order],
            label[order],
            table[order, 1:],
            weighted,
        )

    def _amounts(self, weighted: bool) -> list[str]:
        """What to sum besides rows: the weight, and for regression two moments about the centre."""
        number = self.database.dialect.number
        weight = [f"w / {number(self.weight_scale)}"] * weighted
        deviation = f"((y - {number(self.centre)}) / {number(self.reach)})"
        products = [weight] * weighted + [[*weight, deviation], [*weight, deviation, deviation]] * (
            not self.classes
        )
        return [
            f"CAST(floor({' * '.join(factors)} * {number(_UNIT)}) AS BIGINT)"
            for factors in products
        ]

    def _as_rows(
        self, column: Ints, node: Ints, bins: Ints, labels: Ints, table: Floats, weighted: bool
    ) -> Cells:
        sizes, origin = table[:, 0].copy(), bins.astype(np.int32)
        weights = np.maximum(table[:, 1], 1) / _UNIT if weighted else sizes
        if self.classes:
            return Cells(
                column,
                node,
                Rows(origin, label_array(labels, self.classes), np.empty(0), weights, sizes),
            )
        first, second = table[:, -4:-2].T / _UNIT / weights
        low, high = table[:, -2:].T
        mean = np.where(low == high, low, np.clip(self.centre + first * self.reach, low, high))
        spread = np.where(
            low == high, 0, np.sqrt(np.maximum(second - first**2, 1e-30)) * self.reach
        )
        # Two half rows, one spread either side of the mean, have the cell's mean and variance.
        values = np.column_stack([mean - spread, mean + spread]).ravel() / self.value_scale
        rows = Rows(
            origin.repeat(2),
            label_array(labels[:0], 0),
            values,
            weights.repeat(2) / 2,
            sizes.repeat(2) / 2,
        )
        return Cells(column.repeat(2), node.repeat(2), rows)

    def weighed(self, cells: Cells) -> Cells:
        """With the class weights, which the engine need not know."""
        if self.class_weights is None:
            return cells
        rows = cells.rows._replace(
            weights=cells.rows.weights * self.class_weights[cells.rows.labels]
        )
        kept = np.flatnonzero(rows.weights)
        return Cells(cells.column[kept], cells.node[kept], rows.taken(kept))

    def tally(
        self, grown: Grown | None, part: str, weighted: bool = True, logarithmic: bool = False
    ) -> Tally:
        cells = self.cells(grown, part, weighted=weighted)
        cells = self.weighed(cells) if weighted else cells
        starts = np.searchsorted(cells.node, np.arange(len(grown.parent) + 1 if grown else 2))
        at_leaves = tally_of(cells.rows, starts, self.width, logarithmic, self.workers)
        return grown.pooled(at_leaves, regression=not self.classes) if grown else at_leaves

    def _leaf(self, grown: Grown | None) -> tuple[str, Ints]:
        """The tree over bins, as SQL for a rule's id; and the node of each rule."""
        if grown is None:
            return "1", np.zeros(1, np.int64)
        sources, thresholds = self.binned.features, grown.routes.threshold.copy()
        for node in np.flatnonzero(
            grown.is_split & np.isfinite(thresholds) | np.isneginf(thresholds)
        ).tolist():
            thresholds[node] = (
                np.searchsorted(
                    sources[grown.routes.feature[node]].cuts, thresholds[node], side="right"
                )
                - 1
            )
        features: Sequence[tuple[str, Kind, Sequence[int]]] = [
            (f"b{index}", "number", ())
            if source.kind == "number"
            else (f"b{index}", "code", range(bin_count(source)))
            for index, source in enumerate(sources)
        ]
        naming = Naming(Target("y"), features)  # only the shape matters here
        conversion = Conversion(
            replace(grown, routes=grown.routes._replace(threshold=thresholds)), None, naming
        )
        order = np.array(conversion.order)
        tree = conversion.tree()
        writer = SqlWriter(tree, SqlOptions(self.database.engine), nan_free=True)
        return writer.expression(Request(tree, ("rule",))), order[~grown.is_split[order]]
