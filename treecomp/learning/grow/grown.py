"""A learned tree as arrays, with the training rows at every node."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treecomp.ir.schema import Target
from treecomp.learning.grow.criteria import TOTALS, WEIGHT
from treecomp.learning.grow.entries import Rows, Stats, stats_of
from treecomp.predict.routes import Routes
from treecomp.predict.walk import Columns, Walk
from treecomp.support.arrays import Floats, Ints
from treecomp.support.jit import Workers, kernel

_EVIDENCE_FOR_HALF = 10.0  # docs/learning.md says how this was chosen.


@dataclass(frozen=True)
class Grown:
    """Nodes follow their parents, and siblings are consecutive."""

    parent: Ints  # The root is its own.
    routes: Routes
    stats: Stats  # These are weighted by row and by class, as growing and pruning see them.
    counts: Floats | None = None  # If there are weights, this count table is without any.
    masses: Floats | None = None  # If rows have weights, these masses have only those.
    aim: Target | None = None  # If it is given, it turns the chances into labels.
    shrinks: bool = False  # Each node's chances lean towards its parent's.

    @property
    def true_masses(self) -> Floats:
        """What probabilities come from. Class weights have no part in them."""
        if self.masses is not None:
            return self.masses
        return self.stats.masses if self.counts is None else self.counts[:, :-TOTALS]

    @cached_property
    def is_split(self) -> Ints:
        return self.routes.feature >= 0

    @cached_property
    def answering_node(self) -> Ints:
        """The node whose rows give each node its answer: itself or, if it has none, its parent."""
        return np.where(self.stats.weight > 0, np.arange(len(self.parent)), self.parent)

    @property
    def positive(self) -> int:
        assert self.aim
        return self.aim.classes.index(self.aim.positive)

    @cached_property
    def chances(self) -> Floats:
        """By node and class. The weaker the evidence for a split, the less its children differ."""
        stats, splits = self.stats, self.parent[1:]
        rates: Floats = stats.masses / np.maximum(stats.weight, 1e-300)[:, None]
        rates = rates[self.answering_node]
        if self.shrinks:
            entropy = -(rates * np.log(np.maximum(rates, 1e-300))).sum(axis=1)
            below = np.bincount(splits, (entropy * stats.weight)[1:], len(rates))
            gain = np.maximum(entropy - below / np.maximum(stats.weight, 1e-300), 0)
            evidence = 2 * stats.size * gain  # This is the statistic of the G-test.
            _shrink(self.parent, evidence / (evidence + _EVIDENCE_FOR_HALF), rates)
        return rates

    @cached_property
    def labels(self) -> Ints:
        if aim := self.aim:
            return np.array([aim.classes.index(aim.cheapest(c)[0]) for c in self.chances.tolist()])
        masses = self.stats.masses[self.answering_node]
        is_largest = masses >= masses.max(axis=1, keepdims=True) * (1 - 1e-12)
        first_largest: Ints = is_largest.argmax(axis=1)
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

    def keeping(self, splits: Ints) -> Grown:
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
        stats = Stats(*(array[kept] for array in self.stats))
        evidence = (None if array is None else array[kept] for array in (self.counts, self.masses))
        parent = new_index[self.parent[kept]]
        counts, masses = evidence
        return Grown(parent, routes, stats, counts, masses, self.aim, self.shrinks)

    def stats_for(self, columns: Columns, rows: Rows, workers: Workers) -> Stats:
        """Where other rows go. For classes, the impurities are left out."""
        leaves = Walk(self.routes).leaves(columns, rows.origin, workers)
        order = np.argsort(leaves, kind="stable")
        starts = np.searchsorted(leaves[order], np.arange(len(self.parent) + 1))
        at_leaves = stats_of(rows.taken(order), starts, self.stats.table.shape[1])
        return self.pooled(at_leaves, regression=not len(rows.labels))

    def pooled(self, at_leaves: Stats, regression: bool) -> Stats:
        table = self.added_up(at_leaves.table)
        if not regression:
            return at_leaves._replace(table=table)
        weight = np.maximum(table[:, WEIGHT], 1e-300)
        pooled_mean = self.added_up(at_leaves.mean * at_leaves.weight) / weight
        mean = np.where(self.is_split, pooled_mean, at_leaves.mean)
        scatter = table[:, WEIGHT] * (mean - mean[self.parent]) ** 2
        squares = at_leaves.impurity * at_leaves.weight + np.bincount(
            self.parent, scatter, len(mean)
        )
        return Stats(table, mean, self.added_up(squares) / weight)


@kernel
def _add_up(parent: Ints, sums: Floats) -> None:
    for node in range(len(parent) - 1, 0, -1):
        for slot in range(sums.shape[1]):
            sums[parent[node], slot] += sums[node, slot]


@kernel
def _cap(parent: Ints, least: Floats) -> None:
    for node in range(1, len(parent)):
        least[node] = min(least[node], least[parent[node]])


@kernel
def _shrink(parent: Ints, kept: Floats, rates: Floats) -> None:
    for node in range(1, len(parent)):
        for slot in range(rates.shape[1]):
            above = rates[parent[node], slot]
            rates[node, slot] = above + kept[parent[node]] * (rates[node, slot] - above)
