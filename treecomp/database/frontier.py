"""The open nodes of a tree whose rows stay in the database."""

from collections.abc import Callable

import numpy as np

from treecomp.database.counting import Counter
from treecomp.errors import require
from treecomp.learning.entries import GROWING, IS_MISSING, NEW_VALUE, ROW_SHIFT, Tally
from treecomp.learning.frontier import Division, Layout, SortedFrontier, look_up
from treecomp.learning.growth import Grower, Level
from treecomp.learning.partition import LOWER, UPPER
from treecomp.walk import Floats, Ints


class CountedFrontier:
    """Each column's count table is a small table of weighted rows, searched as any other."""

    def __init__(
        self, counter: Counter, grower: Grower, part: str, on_scan: Callable[[int, int], None]
    ) -> None:
        self.counter, self.grower, self.part, self.on_scan = counter, grower, part, on_scan
        self.tally = counter.tally(None, part, logarithmic=grower.chooser.manner.logarithmic)
        self.tallies, self.levels = [self.tally], list[Level]()
        self.first = 0  # the number, within the tree, of the frontier's first node
        self.bin_values = [
            np.append(
                source.values if source.values is not None else np.append(source.cuts, source.high),
                np.nan,
            )
            if source.kind == "number"
            else np.arange(bins + 1.0)
            for source, bins in zip(counter.binned.features, counter.bins, strict=True)
        ]

    def search(self, nodes: Ints) -> Floats:
        counter, chooser = self.counter, self.grower.chooser
        self.on_scan(len(self.levels) + 1, len(nodes))
        grown = self.grower.assemble(self, self.levels, self.tallies)
        cells = counter.weighed(counter.cells(grown, self.part, nodes + self.first))
        GROWING.expect(len(cells.node) * 1e-5)
        self.searched, self.columns = nodes, []
        for column, bins in enumerate(counter.bins):
            chosen = np.arange(*np.searchsorted(cells.column, [column, column + 1]))
            rows, node = cells.rows.taken(chosen), cells.node[chosen]
            starts = np.append(np.searchsorted(node, nodes + self.first), len(node))
            require(
                np.diff(starts).all(),
                "The table changed while it was being read. Learn from a snapshot.",
            )
            new_value = (np.diff(rows.origin, prepend=-1) != 0) | (np.diff(node, prepend=-1) != 0)
            entries = (
                np.arange(len(node)) << ROW_SHIFT
                | NEW_VALUE * new_value
                | IS_MISSING * (rows.origin == bins)
            )
            layout = Layout(
                [],
                chooser.levels[column : column + 1],
                counter.width,
                chooser.manner,
                (np.full(1, -1), np.empty((1, 0))),
            )
            self.columns.append(
                SortedFrontier(
                    layout, entries.astype(np.uint32)[None], rows, counter.workers, starts
                )
            )
        return np.concatenate([frontier.search(np.arange(len(nodes))) for frontier in self.columns])

    def divide(self, nodes: Ints, columns: Ints, candidates: Floats) -> Division:
        details, listed = np.zeros((len(nodes), 4), np.int32), []
        self.tally = Tally(*(np.zeros((2 * len(nodes), *array.shape[1:])) for array in self.tally))
        for column in np.unique(columns).tolist():
            splits, frontier = np.flatnonzero(columns == column), self.columns[column]
            own = frontier.divide(
                np.searchsorted(self.searched, nodes[splits]),
                np.zeros(len(splits), np.int64),
                candidates[splits],
            )
            source, lower, upper = (
                self.counter.binned.features[column],
                own.details[:, LOWER],
                own.details[:, UPPER],
            )
            if (
                source.kind == "number" and source.values is None
            ):  # only the cuts are known: take the middle one
                real = upper < self.counter.bins[column]
                lower[real] = upper[real] = (lower[real] + upper[real] - 1) // 2
            details[splits], own.listed[:, 0] = own.details, splits[own.listed[:, 0]]
            listed.append(own.listed)
            for whole, part in zip(self.tally, frontier.tally, strict=True):
                whole[np.column_stack([2 * splits, 2 * splits + 1]).ravel()] = part
        division = Division(np.full(len(nodes), 2), details, np.concatenate(listed))
        self.levels.append(Level(nodes + self.first, columns, division))
        self.first += len(self.tallies[-1].mean)
        self.tallies.append(self.tally)
        return division

    def values(self, columns: Ints, tokens: Ints) -> Floats:
        return look_up(self.bin_values, columns, tokens)
