"""A learned tree as arrays, with the training rows at every node."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from treecomp.jit import Workers
from treecomp.learning.entries import GROWING, Rows, Tally
from treecomp.learning.frontier import tally_of
from treecomp.walk import Columns, Floats, Ints, Routes, descend


@dataclass(frozen=True)
class Grown:
    """Nodes follow their parents, and siblings are consecutive."""

    parent: Ints  # 0 for the root
    routes: Routes
    tally: Tally

    @cached_property
    def is_split(self) -> Ints:
        return self.routes.feature >= 0

    @cached_property
    def informant(self) -> Ints:
        """The node whose rows give each node its answer: itself or, if it has none, its parent."""
        return np.where(self.tally.weight > 0, np.arange(len(self.parent)), self.parent)

    @cached_property
    def majority(self) -> Ints:
        masses = self.tally.masses[self.informant]
        first_largest: Ints = (masses >= masses.max(axis=1, keepdims=True) * (1 - 1e-12)).argmax(
            axis=1
        )
        return first_largest

    def added_up(self, amounts: Floats) -> Floats:
        """For each node, the sum over its subtree."""
        sums = amounts.astype(np.float64, order="C").reshape(len(amounts), -1)
        _add_up(self.parent, sums)
        return sums.reshape(amounts.shape)

    def capped(self, amounts: Floats) -> Floats:
        """For each node, the least amount on its path."""
        least = amounts.astype(np.float64)
        _cap(self.parent, least)
        return least

    def keeping(self, splits: Ints) -> "Grown":
        """The tree with only the marked splits, and of those only the ones still attached."""
        splits = self.capped(splits & self.is_split) > 0
        kept = splits[self.parent]
        kept[0] = True
        new_index, routes, splits = np.cumsum(kept) - 1, self.routes, splits[kept]
        routes = routes._replace(
            feature=np.where(splits, routes.feature[kept], np.int32(-1)),
            threshold=routes.threshold[kept],
            next=new_index[routes.next[kept]].astype(np.int32),
            listed=routes.listed[kept],
            goes=new_index[routes.goes].astype(np.int32),
        )
        return Grown(
            new_index[self.parent[kept]], routes, Tally(*(array[kept] for array in self.tally))
        )

    def tally_for(self, columns: Columns, rows: Rows, workers: Workers) -> Tally:
        """Where other rows go. For classes, the impurities are left out."""
        leaves = descend(self.routes, columns, rows.origin, workers)
        order = np.argsort(leaves, kind="stable")
        starts = np.searchsorted(leaves[order], np.arange(len(self.parent) + 1))
        at_leaves = tally_of(rows.taken(order), starts, self.tally.table.shape[1], False, workers)
        return self.pooled(at_leaves, regression=not len(rows.labels))

    def pooled(self, at_leaves: Tally, regression: bool) -> Tally:
        table = self.added_up(at_leaves.table)
        if not regression:
            return at_leaves._replace(table=table)
        weight = np.maximum(table[:, -2], 1e-300)
        mean = np.where(
            self.is_split, self.added_up(at_leaves.mean * at_leaves.weight) / weight, at_leaves.mean
        )
        between = np.bincount(
            self.parent, table[:, -2] * (mean - mean[self.parent]) ** 2, len(mean)
        )
        return Tally(
            table, mean, self.added_up(at_leaves.impurity * at_leaves.weight + between) / weight
        )

    def with_tally(self, tally: Tally) -> "Grown":
        return replace(self, tally=tally)


@GROWING
def _add_up(parent: Ints, sums: Floats) -> None:
    for node in range(len(parent) - 1, 0, -1):
        for slot in range(sums.shape[1]):
            sums[parent[node], slot] += sums[node, slot]


@GROWING
def _cap(parent: Ints, least: Floats) -> None:
    for node in range(1, len(parent)):
        least[node] = min(least[node], least[parent[node]])
