"""Sharing a row with a gap among a split's branches, as C4.5 does, in growing and in pruning.

Exact shares take gaps times leaves. Where that is too much, a row is cut into a few equal pieces
instead, which are dealt out in proportion to the branches. Each still gets its share on average.
"""

from typing import Any

import numpy as np

from treecomp.learning.grow.entries import ROW_SHIFT
from treecomp.learning.grow.moving import Copies
from treecomp.learning.grow.partitioner import Partition, by_child
from treecomp.support.arrays import Floats, Ints, ranges, starts_of
from treecomp.support.jit import helper, kernel

MOST_FRACTIONS = 1_000_000  # Shares are exact until a level has so many more rows than the root.
EXACT, FAINTEST = 1e-300, 1 / 16  # A row is cut no finer than one of these weights.
_GOLDEN = 0.6180339887498949  # The fractions of its multiples spread evenly.


@helper
def count_pieces(weight: float, branches: int, faintest: float) -> int:
    return branches if weight >= branches * faintest else max(int(weight / faintest), 1)


@helper
def place_piece(piece: int, pieces: int, turn: int, weights: Floats, sums: Floats) -> Any:
    """Its branch, and its share of the row. `sums` are the running sums of the branches' weights.

    `turn` counts the rows that the split has shared before this one.
    """
    if pieces == len(weights):
        return piece, weights[piece] / sums[-1]
    point = (piece + (turn + sums[-1]) * _GOLDEN % 1) / pieces * sums[-1]
    low, high = 0, len(sums) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if sums[middle] <= point else (low, middle)
    return low, 1 / pieces


class Gaps:
    """The rows that a partition shares among its branches."""

    def __init__(self, partition: Partition, child: Ints, weights: Floats) -> None:
        splits, self.child, self.weights = partition.gappy, child, weights
        counts = partition.end[splits] - partition.first_gap[splits]
        self.rows = partition.entries[ranges(partition.first_gap[splits], counts)] >> ROW_SHIFT
        self.starts = starts_of(counts)
        # A branch takes part if it has rows, as all but that for unseen values do.
        self.first_child = partition.first_child[splits]
        has_rows = np.sign(partition.lengths)
        self.branches = np.add.reduceat(has_rows, partition.first_child[:-1])[splits]
        self.child_weights = by_child(child, len(has_rows), weights.clip(1e-300))

    def pieces(self, faintest: float) -> Ints:
        """The number of copies of each row of the level."""
        pieces = np.ones(len(self.child), np.int64)
        _count(self.starts, self.rows, self.weights, self.branches, faintest, pieces)
        return pieces

    def copies(self, pieces: Ints) -> tuple[Copies, Floats]:
        """And each copy's share of its row."""
        copies = Copies(starts_of(pieces), self.child.repeat(pieces))
        shares, scratch = np.ones(len(copies.child)), np.empty(self.branches.max())
        splits = self.starts, self.rows, self.first_child, self.branches
        _deal(*splits, self.child_weights, scratch, copies, shares)
        return copies, shares


@kernel
def _count(
    starts: Ints, rows: Ints, weights: Floats, branches: Ints, faintest: float, pieces: Ints
) -> None:
    for split in range(len(branches)):
        for row in rows[starts[split] : starts[split + 1]]:
            pieces[row] = count_pieces(weights[row], branches[split], faintest)


@kernel
def _deal(
    starts: Ints,
    rows: Ints,
    first_child: Ints,
    branches: Ints,
    child_weights: Floats,
    scratch: Floats,
    copies: Copies,
    shares: Floats,
) -> None:
    for split in range(len(branches)):
        weights = child_weights[first_child[split] : first_child[split] + branches[split]]
        sums, total = scratch[: len(weights)], 0.0
        for branch in range(len(weights)):
            sums[branch] = total = total + weights[branch]
        for turn in range(starts[split + 1] - starts[split]):
            row = rows[starts[split] + turn]
            first, pieces = copies.first[row], copies.first[row + 1] - copies.first[row]
            for piece in range(pieces):
                branch, shares[first + piece] = place_piece(piece, pieces, turn, weights, sums)
                copies.child[first + piece] = first_child[split] + branch
