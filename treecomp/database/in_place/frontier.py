"""The open nodes of a tree whose rows stay in the database."""

from collections.abc import Callable

import numpy as np

from treecomp.database.in_place.counting import Counter
from treecomp.database.in_place.survey import SurveyedColumn
from treecomp.ir.kinds import NUMBER
from treecomp.learning.fitting import Part
from treecomp.learning.grow.entries import IS_MISSING, NEW_VALUE, ROW_SHIFT, Stats, stats_of
from treecomp.learning.grow.frontier import SortedFrontier, look_up
from treecomp.learning.grow.grown import Grown
from treecomp.learning.grow.partitioner import LOWER, UPPER, Division
from treecomp.learning.grow.ranking import Ranking
from treecomp.learning.grow.splitter import Layout
from treecomp.support import jit
from treecomp.support.arrays import Floats, Ints
from treecomp.support.errors import require

_NO_CLOSE_VALUES = np.full(1, -1), np.empty((1, 0))


class CountedFrontier:
    """Each column's count table is a small table of weighted rows, searched as any other."""

    def __init__(
        self,
        counter: Counter,
        ranking: Ranking,
        trends: Floats,
        part: Part,
        on_scan: Callable[[int, int], None],
    ) -> None:
        self.counter, self.ranking, self.part, self.on_scan = counter, ranking, part, on_scan
        self.trends = trends
        rows, logarithmic = (
            counter.weighed(counter.cells(None, part)).rows,
            ranking.settings.logarithmic,
        )
        starts = np.array([0, len(rows.origin)])
        self.stats = stats_of(rows, starts, counter.width, logarithmic)
        self.bin_values = list(map(_bin_values, counter.binned.features))
        self.scans = 0

    def search(self, nodes: Ints, tree_so_far: Callable[[], Grown]) -> Floats:
        counter, ranking, grown = self.counter, self.ranking, tree_so_far()
        self.scans += 1
        self.on_scan(self.scans, len(nodes))
        in_tree = (
            nodes + len(grown.parent) - len(self.stats.mean)
        )  # The frontier's nodes come last.
        cells = counter.weighed(counter.cells(grown, self.part, in_tree))
        jit.expect(len(cells.node))
        self.searched, self.columns = nodes, []
        for column, bins in enumerate(counter.bins):
            chosen = np.arange(*np.searchsorted(cells.column, [column, column + 1]))
            rows, node = cells.rows.taken(chosen), cells.node[chosen]
            starts = np.append(np.searchsorted(node, in_tree), len(node))
            unchanged = np.diff(starts).all()
            require(unchanged, "The table changed while it was being read. Learn from a snapshot.")
            is_new = (np.diff(rows.origin, prepend=-1) != 0) | (np.diff(node, prepend=-1) != 0)
            flags = np.where(is_new, NEW_VALUE, 0) | np.where(rows.origin == bins, IS_MISSING, 0)
            entries = (np.arange(len(node)) << ROW_SHIFT | flags).astype(np.uint32)[None]
            levels, trends = (own[column : column + 1] for own in (ranking.levels, self.trends))
            layout = Layout([], levels, counter.width, ranking.settings, _NO_CLOSE_VALUES, trends)
            self.columns.append(SortedFrontier(layout, entries, rows, counter.workers, starts))
        return np.concatenate([frontier.search(np.arange(len(nodes))) for frontier in self.columns])

    def divide(self, nodes: Ints, columns: Ints, candidates: Floats) -> Division:
        details, listed = np.zeros((len(nodes), 4), np.int32), []
        self.stats = Stats(*(np.zeros((2 * len(nodes), *array.shape[1:])) for array in self.stats))
        for column in np.unique(columns).tolist():
            splits, frontier = np.flatnonzero(columns == column), self.columns[column]
            places = np.searchsorted(self.searched, nodes[splits])
            own = frontier.divide(places, np.zeros(len(splits), np.int64), candidates[splits])
            if self.counter.binned.features[column].distinct is None:
                # Only the cuts are known, so take the middle one of those in the gap.
                lower, upper = own.details[:, LOWER], own.details[:, UPPER]
                real = upper < self.counter.bins[column]
                lower[real] = upper[real] = (lower[real] + upper[real] - 1) // 2
            details[splits], own.listed[:, 0] = own.details, splits[own.listed[:, 0]]
            listed.append(own.listed)
            for whole, part in zip(self.stats, frontier.stats, strict=True):
                whole[np.column_stack([2 * splits, 2 * splits + 1]).ravel()] = part
        return Division(np.full(len(nodes), 2), details, np.concatenate(listed))

    def values(self, columns: Ints, tokens: Ints) -> Floats:
        return look_up(self.bin_values, columns, tokens)


def _bin_values(column: SurveyedColumn) -> Floats:
    """The largest value in each bin, with NaN for the last."""
    if column.kind is not NUMBER:
        return np.append(np.arange(column.bins), np.nan)
    return np.append(column.cuts, [column.extent[1], np.nan])
