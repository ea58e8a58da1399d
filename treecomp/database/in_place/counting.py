"""Count tables from the engine, in the form of weighted rows that the learner's own code takes."""

from dataclasses import dataclass, replace

import numpy as np

from treecomp.database.in_place.binning import Binned
from treecomp.emit.sql import SqlOptions, SqlWriter
from treecomp.ir.kinds import CODE, NUMBER
from treecomp.ir.outputs import Request
from treecomp.ir.schema import Feature, Target
from treecomp.learning.conversion import Conversion
from treecomp.learning.fitting import Part
from treecomp.learning.grow.criteria import TOTALS
from treecomp.learning.grow.entries import NOTHING, Rows, Stats, label_array, scale_of, stats_of
from treecomp.learning.grow.grown import Grown
from treecomp.learning.schema import Schema
from treecomp.support.arrays import Floats, Ints
from treecomp.support.jit import Workers

_ROWS_OF = {Part.ALL: "n", Part.GROWING: "(n - held)", Part.HELD_OUT: "held"}
_UNIT = 2.0**58  # Sums are taken in whole multiples of 1 / _UNIT, so their order cannot matter.


@dataclass(frozen=True)
class Cells:
    """Rows that each stand for many, in order of column, node and bin. Their origin is the bin."""

    column: Ints
    node: Ints
    rows: Rows


class Counter:
    def __init__(self, binned: Binned, relation: str, target: Target, workers: Workers) -> None:
        self.binned, self.relation, self.workers = binned, relation, workers
        self.database, self.classes = binned.survey.database, len(target.classes)
        self.class_weights: Floats | None = None
        self.width = max(self.classes, 1) + TOTALS
        self.bins = np.array([source.bins for source in binned.features], np.int64)
        self.offsets = np.append(0, np.cumsum(self.bins + 1))
        low, high = binned.target.extent
        self.value_scale = 1.0 if self.classes else scale_of(max(abs(low), abs(high)))
        self.centre, self.reach = low / 2 + high / 2, scale_of(high / 2 - low / 2)
        self.weight_scale = scale_of(binned.weights.extent[1]) if binned.weights else 1.0

    def cells(
        self, grown: Grown | None, part: Part, nodes: Ints | None = None, weighted: bool = True
    ) -> Cells:
        """One scan: by every column's bins at the given nodes, or else by leaf alone."""
        leaf, node_of_rule = self._leaf(grown)
        counting, size = self.binned.survey.counting, _ROWS_OF[part]
        cells, classes = int(self.offsets[-1]) + 1, max(self.classes, 1)
        weighted = weighted and self.binned.weights is not None
        bins, key = "0", "leaf"
        if nodes is not None:
            places = enumerate(zip(self.bins, self.offsets, strict=False))
            listed = (f"COALESCE(b{i}, {count}) + {offset}" for i, (count, offset) in places)
            bins = counting.each_of.format(values=", ".join(listed))
            # Finished leaves share id 0. As a filter, this would have the bins computed twice.
            open_rules = ", ".join(map(str, np.flatnonzero(np.isin(node_of_rule, nodes)) + 1))
            key = f"CASE WHEN leaf IN ({open_rules}) THEN leaf ELSE 0 END"
        base = f"CAST({key} - 1 AS BIGINT) * {cells * classes}"
        carried, sums = [f"{bins} AS bin", f"{size} AS size"], ["sum(size)"]
        for index, amount in enumerate(self._amounts(weighted)):
            carried.append(f"{counting.product.format(amount, size)} AS a{index}")
            sums.append(self.database.dialect.cast(f"sum(a{index})", float))
        if self.classes:
            base += f" + y * {cells}"
        else:
            carried.append("y")
            sums += ["min(y)", "max(y)"]
        routed = f"SELECT *, {leaf} AS leaf FROM {self.relation} AS binned{counting.fence}"
        wanted = f"{size} > 0 AND w > 0" if weighted else f"{size} > 0"
        found = self.database.rows(
            f"SELECT base + bin, {', '.join(sums)} FROM (SELECT {base} AS base, "
            f"{', '.join(carried)} FROM ({routed}) AS routed WHERE {wanted}) AS cells "
            "GROUP BY base + bin"
        )
        table = np.array(found, np.float64).reshape(len(found), 1 + len(sums))
        table = table[table[:, 0] >= 0]
        rest, cell = np.divmod(table[:, 0].astype(np.int64), cells)
        rule, label = np.divmod(rest, classes)
        column, node = np.searchsorted(self.offsets, cell, side="right") - 1, node_of_rule[rule]
        order = np.lexsort((label, cell, node, column))
        rows = self._as_rows(
            (cell - self.offsets[column])[order], label[order], table[order], weighted
        )
        copies = 1 if self.classes else 2
        return Cells(column[order].repeat(copies), node[order].repeat(copies), rows)

    def _amounts(self, weighted: bool) -> list[str]:
        """What to sum besides rows: the weight, and for regression two moments about the centre."""
        number = self.database.dialect.number
        weight = [f"w / {number(self.weight_scale)}"] if weighted else []
        deviation = f"((y - {number(self.centre)}) / {number(self.reach)})"
        products = [weight] if weighted else []
        if not self.classes:
            products += [[*weight, deviation], [*weight, deviation, deviation]]
        return [f"CAST(floor({' * '.join(p)} * {number(_UNIT)}) AS BIGINT)" for p in products]

    def _as_rows(self, bins: Ints, labels: Ints, table: Floats, weighted: bool) -> Rows:
        _, sizes, *sums = table.T.copy()
        origin, weights = bins.astype(np.int32), sizes
        if weighted:
            weights = np.maximum(sums.pop(0), 1) / _UNIT
        if self.classes:
            return Rows(origin, label_array(labels, self.classes), NOTHING, weights, sizes)
        deviations, squares, low, high = sums
        first, second = deviations / _UNIT / weights, squares / _UNIT / weights
        mean = np.clip(self.centre + first * self.reach, low, high)
        spread = np.where(
            low == high, 0, np.sqrt(np.maximum(second - first**2, 1e-30)) * self.reach
        )
        # Two half rows, one spread either side of the mean, have the cell's mean and variance.
        values = np.column_stack([mean - spread, mean + spread]).ravel() / self.value_scale
        halves = weights.repeat(2) / 2, sizes.repeat(2) / 2
        return Rows(origin.repeat(2), label_array(NOTHING, 0), values, *halves)

    def weighed(self, cells: Cells) -> Cells:
        """With the class weights, which the engine need not know."""
        if self.class_weights is None:
            return cells
        rows = cells.rows._replace(
            weights=cells.rows.weights * self.class_weights[cells.rows.labels]
        )
        kept = np.flatnonzero(rows.weights)
        return Cells(cells.column[kept], cells.node[kept], rows.taken(kept))

    def stats(
        self, grown: Grown | None, part: Part, weighted: bool = True, by_class: bool = True
    ) -> Stats:
        cells = self.cells(grown, part, weighted=weighted)
        cells = self.weighed(cells) if weighted and by_class else cells
        starts = np.searchsorted(cells.node, np.arange(len(grown.parent) + 1 if grown else 2))
        at_leaves = stats_of(cells.rows, starts, self.width)
        return grown.pooled(at_leaves, regression=not self.classes) if grown else at_leaves

    def _leaf(self, grown: Grown | None) -> tuple[str, Ints]:
        """The tree over bins, as SQL for a rule's id; and the node of each rule."""
        if grown is None:
            return "1", np.zeros(1, np.int64)
        sources, thresholds = self.binned.features, grown.routes.threshold.copy()
        for node in np.flatnonzero(grown.is_split & (thresholds < np.inf)).tolist():
            cuts = sources[grown.routes.feature[node]].cuts
            thresholds[node] = np.searchsorted(cuts, thresholds[node], side="right") - 1
        features = [
            Feature(f"b{index}", NUMBER)
            if source.kind.ordered
            else Feature(f"b{index}", CODE, tuple(range(source.bins)) or None)
            for index, source in enumerate(sources)
        ]
        shape = replace(grown, routes=grown.routes._replace(threshold=thresholds))
        conversion = Conversion(shape, Schema(Target("y"), features))  # Its answers do not matter.
        tree = conversion.tree()
        options = SqlOptions(
            self.database.dialect.name, types={f.name: "integer" for f in features}
        )
        return SqlWriter(tree, options).expression(Request(tree, ("rule",))), conversion.leaves
