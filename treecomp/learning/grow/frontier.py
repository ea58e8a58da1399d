"""The rows at the open nodes of a growing tree, in memory."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from treecomp.learning.grow.entries import OpenNodes, Rows, Stats, stats_of
from treecomp.learning.grow.moving import Copies, Moves, move_entries, renumbered
from treecomp.learning.grow.partitioner import Division, Partition, by_child
from treecomp.learning.grow.sharing import EXACT, FAINTEST, MOST_FRACTIONS, Gaps
from treecomp.learning.grow.splitter import Layout, search, tie_tolerance
from treecomp.predict.walk import Columns
from treecomp.support import limits
from treecomp.support.arrays import Floats, Ints, starts_of
from treecomp.support.errors import require
from treecomp.support.jit import Workers


class Frontier(Protocol):
    """What the grower needs of the data, wherever that lives."""

    stats: Stats

    def search(self, nodes: Ints, tree_so_far: Callable[[], Any]) -> Floats:
        """The best candidate by column and node."""

    def divide(self, nodes: Ints, columns: Ints, candidates: Floats) -> Division:
        """Split these nodes, and make their children the frontier."""

    def values(self, columns: Ints, tokens: Ints) -> Floats: ...


def look_up(columns: Columns, features: Ints, rows: Ints) -> Floats:
    values, order = np.empty(len(rows)), np.argsort(features, kind="stable")
    used, starts = np.unique(features[order], return_index=True)
    for feature, chosen in zip(used.tolist(), np.split(order, starts[1:]), strict=False):
        values[chosen] = columns[feature][rows[chosen]]
    return values


class SortedFrontier:
    """It rearranges the entries that it is given."""

    def __init__(
        self,
        layout: Layout,
        entries: Ints,
        rows: Rows,
        workers: Workers,
        starts: Ints | None = None,
    ) -> None:
        self.layout, self.entries, self.workers = layout, entries, workers
        self.faintest, self._most_rows = EXACT, len(rows.origin) + MOST_FRACTIONS
        self._unmoved: Moves | None = None
        self._enter(rows, np.array([0, len(rows.origin)]) if starts is None else starts)

    def _enter(self, rows: Rows, starts: Ints) -> None:
        self.rows, self.starts = rows, starts
        self.stats = stats_of(rows, starts, self.layout.width, self.layout.settings.logarithmic)

    def search(self, nodes: Ints, tree_so_far: Callable[[], Any] | None = None) -> Floats:
        if self._unmoved:  # This was put off, because the last level and leaves need no entries.
            self._move_entries(self._unmoved, nodes)
        stats, classes = self.stats, len(self.rows.labels) > 0
        tolerance = tie_tolerance(stats.impurity, self.layout.settings, classes) * stats.weight
        by_node = self.starts[:-1], self.starts[1:], stats.table, stats.mean, tolerance
        searched = OpenNodes(*(array[nodes] for array in by_node))
        found, self._sides = search(self.layout, self.entries, searched, self.rows, self.workers)
        return found

    def _move_entries(self, moves: Moves, nodes: Ints) -> None:
        is_wanted, target = np.zeros(len(moves.start), np.bool_), self.entries
        is_wanted[moves.first_child.searchsorted(nodes, side="right") - 1] = True
        if moves.copies and len(moves.new_row) >= len(moves.copies.first):  # Some have several.
            target = np.empty((len(target), len(self.rows.origin)), np.uint32)
        move_entries(self.entries, moves, is_wanted.nonzero()[0], target, self.workers)
        self.entries, self._unmoved = target, None

    def divide(self, nodes: Ints, columns: Ints, candidates: Floats) -> Division:
        rows, start, stop = self.rows, self.starts[nodes], self.starts[nodes + 1]
        partition = Partition(
            self.layout, self.entries, self._sides, start, stop, columns, candidates
        )
        self.child_taken = child = partition.child_of_rows(len(rows.origin), self.workers)
        copies = None
        if partition.shares_rows:
            copies, shares = self._shared(Gaps(partition, child, rows.weights))
            starts = starts_of(by_child(copies.child, len(partition.lengths)))
            first, last = copies.first[start], copies.first[stop]
            new_row, source = renumbered(first, last, copies.child, starts, self.workers)
            moved = rows.taken(np.arange(len(child)).repeat(np.diff(copies.first))[source])
            shares = shares[source]
            moved = moved._replace(weights=moved.weights * shares, sizes=moved.sizes * shares)
        else:
            starts = starts_of(partition.lengths)
            if self.layout.settings.multiway:
                copies = Copies(np.arange(len(child) + 1), child)
            new_row, source = renumbered(start, stop, child, starts, self.workers)
            moved = rows.taken(source)
        self._unmoved = Moves(start, stop, partition.first_child, starts, new_row, copies)
        self._enter(moved, starts)
        return partition.division(rows, self.stats)

    def _shared(self, gaps: Gaps) -> tuple[Copies, Floats]:
        pieces = gaps.pieces(self.faintest)
        if self.faintest == EXACT and pieces.sum() > self._most_rows:
            self.faintest, pieces = FAINTEST, gaps.pieces(FAINTEST)
        require(
            pieces.sum() * (len(self.entries) + 10) <= limits.FRACTIONAL_CELLS,
            "Sharing rows with missing values among the branches passes the limit of "
            f'{limits.FRACTIONAL_CELLS:,} cells. Use algorithm "cart".',
        )
        return gaps.copies(pieces)

    def values(self, columns: Ints, tokens: Ints) -> Floats:
        return look_up(self.layout.columns, columns, tokens)
