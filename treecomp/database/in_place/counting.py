"""Count tables from the engine, in the form of weighted rows that the learner's own code takes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from treecomp.database.in_place.binning import UNIT, Binned
from treecomp.learning.fitting import Part
from treecomp.learning.grow.criteria import TOTALS
from treecomp.learning.grow.entries import NOTHING, Rows, Stats, label_array, scale_of, stats_of
from treecomp.learning.grow.grown import Grown
from treecomp.support.arrays import Floats, Ints
from treecomp.support.jit import Workers


class Counted(NamedTuple):
    """A row of the table has a key, the rows, the amounts, and for regression the range of y.

    Its key is (slot * classes + label) * cells + cell.
    """

    table: Floats
    node_of_slot: Ints


# It scans a part of the rows once: by every column's bins at some nodes, or else by leaf alone.
Count = Callable[[Grown | None, Part, Ints | None, bool], Counted]


@dataclass(frozen=True)
class Cells:
    """Rows that each stand for many, in order of column, node and bin. Their origin is the bin."""

    column: Ints
    node: Ints
    rows: Rows


class Counter:
    def __init__(self, binned: Binned, count: Count, workers: Workers) -> None:
        self.binned, self.count, self.workers, self.classes = binned, count, workers, binned.classes
        self.class_weights: Floats | None = None
        self.width = max(self.classes, 1) + TOTALS
        self.bins = np.array([source.bins for source in binned.features], np.int64)
        self.value_scale = 1.0 if self.classes else scale_of(max(map(abs, binned.target.extent)))
        self._count_root = cache(lambda part, weighted: count(None, part, None, weighted))

    def cells(
        self, grown: Grown | None, part: Part, nodes: Ints | None = None, weighted: bool = True
    ) -> Cells:
        offsets, weighted = self.binned.offsets, weighted and self.binned.weights is not None
        table, node_of_slot = (
            self.count(grown, part, nodes, weighted) if grown else self._count_root(part, weighted)
        )
        rest, cell = np.divmod(table[:, 0].astype(np.int64), self.binned.cells)
        slot, label = np.divmod(rest, max(self.classes, 1))
        column, node = np.searchsorted(offsets, cell, side="right") - 1, node_of_slot[slot]
        order = np.lexsort((label, cell, node, column))
        rows = self._as_rows((cell - offsets[column])[order], label[order], table[order], weighted)
        copies = 1 if self.classes else 2
        return Cells(column[order].repeat(copies), node[order].repeat(copies), rows)

    def _as_rows(self, bins: Ints, labels: Ints, table: Floats, weighted: bool) -> Rows:
        _, sizes, *sums = table.T.copy()
        origin, weights = bins.astype(np.int32), sizes
        if weighted:
            weights = np.maximum(sums.pop(0), 1) / UNIT
        if self.classes:
            return Rows(origin, label_array(labels, self.classes), NOTHING, weights, sizes)
        (deviations, squares, low, high), (centre, reach) = sums, self.binned.span
        first, second = deviations / UNIT / weights, squares / UNIT / weights
        mean = np.clip(centre + first * reach, low, high)
        spread = np.where(low == high, 0, np.sqrt(np.maximum(second - first**2, 1e-30)) * reach)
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
