"""Cost-complexity pruning (Breiman et al., 1984), and pruning on held-out rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treecomp.learning.grow.entries import Stats
from treecomp.learning.grow.grown import Grown
from treecomp.support.arrays import Floats, Ints
from treecomp.support.jit import helper, kernel

MISCLASSIFICATION, IMPURITY, SQUARED_ERROR = "misclassification", "impurity", "squared_error"
LOG_LOSS, AUC = "log_loss", "auc"
MOST_LEAVES_FOR_AUC = 256
_TIE = 1e-9


def loss(grown: Grown, rows: Stats, cost: str) -> Floats:
    """What the rows at each node would cost if it were a leaf. Impurity is the Brier score."""
    if cost == MISCLASSIFICATION:
        wrong: Floats = rows.weight - rows.masses[np.arange(len(rows.mean)), grown.labels]
        return wrong
    if cost == SQUARED_ERROR:
        bias = rows.mean - grown.stats.mean[grown.answering_node]
        squares: Floats = rows.weight * (rows.impurity + bias**2)
        return squares
    chances = grown.chances
    if cost == AUC:
        return _loss_at_own_cutoffs(grown, rows)
    if cost == LOG_LOSS:
        surprise: Floats = -(rows.masses * np.log(np.maximum(chances, 1e-15))).sum(axis=1)
        return surprise
    squared, matched = (chances**2).sum(axis=1), (chances * rows.masses).sum(axis=1)
    brier: Floats = rows.weight * (1 + squared) - 2 * matched
    return brier


def _loss_at_own_cutoffs(grown: Grown, rows: Stats) -> Floats:
    """The cost of wrong labels, with each training row's score as the cutoff in turn.

    This is what AUC measures (Hand, 2009), in a form that adds up over leaves.
    """
    stats, leaves = grown.stats, np.flatnonzero(~grown.is_split)
    leaves = leaves[np.argsort(grown.chances[leaves, grown.positive])]
    cutoffs, shares = grown.chances[leaves, grown.positive], stats.weight[leaves] / stats.weight[0]
    rates = stats.masses[:, grown.positive] / np.maximum(stats.weight, 1e-300)
    passed = np.searchsorted(cutoffs, rates)
    alarms, misses = (np.append(0, np.cumsum(shares * c)) for c in (cutoffs, 1 - cutoffs))
    hits = rows.masses[:, grown.positive]
    cost: Floats = (rows.weight - hits) * alarms[passed] + hits * (misses[-1] - misses[passed])
    return cost


def plain_errors(grown: Grown, rows: Stats, classes: bool) -> Floats:
    """The loss behind accuracy and R²."""
    return loss(grown, rows, MISCLASSIFICATION if classes else SQUARED_ERROR)


@dataclass(frozen=True)
class Subtrees:
    """The nested trees that a rising price per leaf, alpha, picks in turn."""

    grown: Grown
    alphas: Floats  # Each tree begins here, and the first at 0.
    collapse_row: Ints  # This is the first tree in which a node is no split.

    @staticmethod
    def of(grown: Grown, cost: str) -> Subtrees:
        risk = loss(grown, grown.stats, cost) / grown.stats.weight[0]
        (price, saving, leaves), links = np.zeros((3, len(risk))), np.full((len(risk), 3), -1)
        _collapse_prices(
            grown.parent, risk, np.sign(grown.stats.weight), saving, leaves, links, price
        )
        price = grown.capped(np.where(price > risk * _TIE, price, 0))
        distinct = np.unique(np.append(price, 0))
        alphas = distinct[np.append(True, distinct[1:] > distinct[:-1] * (1 + _TIE))]
        return Subtrees(grown, alphas, np.searchsorted(alphas, price, side="right") - 1)

    @cached_property
    def leaves(self) -> Ints:
        return np.rint(self.totals(np.sign(self.grown.stats.weight))).astype(np.int64)

    def row_at(self, alpha: Floats) -> Ints:
        return np.searchsorted(self.alphas, alpha * (1 + _TIE), side="right") - 1

    def are_leaves(self, rows: Ints) -> Ints:
        """For each of these trees, which nodes are its leaves."""
        is_split = self.collapse_row > rows[:, None]
        is_reached = is_split[:, self.grown.parent]
        is_reached[:, 0] = True
        return is_reached & ~is_split

    def losses(self, rows: Stats, cost: str) -> Floats:
        """Each tree's loss on these rows. For AUC it is their weight times the area missed."""
        if cost != AUC:
            return self.totals(loss(self.grown, rows, cost))
        first = int(np.argmax(self.leaves <= MOST_LEAVES_FOR_AUC))  # Larger ones get its figure.
        are_leaves = self.are_leaves(np.arange(first, len(self.alphas)))
        nodes, positive = np.flatnonzero(are_leaves.any(axis=0)), self.grown.positive
        scores, hits = self.grown.chances[nodes, positive], rows.masses[nodes, positive]
        hits, rest = (are_leaves[:, nodes] * mass for mass in (hits, rows.weight[nodes] - hits))
        out_of_order = (1 + np.sign(scores - scores[:, None])) / 2
        pairs = hits[0].sum() * rest[0].sum() or 1.0
        missed = (hits @ out_of_order * rest).sum(axis=1) / pairs
        return np.pad(missed * rows.weight[0], (first, 0), "edge")

    def totals(self, amounts: Floats) -> Floats:
        """For each tree, the sum of an amount over its leaves."""
        size, until = len(self.alphas), self.collapse_row[self.grown.parent]
        until[0] = size
        starting, ending = (np.bincount(at, amounts, size + 1) for at in (self.collapse_row, until))
        changes = starting - ending
        return np.maximum(np.cumsum(changes[:size]), 0)


@kernel
def _collapse_prices(
    parent: Ints,
    risk: Floats,
    has_rows: Floats,
    saving: Floats,
    leaves: Floats,
    links: Ints,
    price: Floats,
) -> None:
    """The price at which each split stops paying, given that its weaker links have gone first.

    Each node holds a skew heap of the links below it, dearest first. Links dearer than the node's
    own price will go together with it, so they leave the heap and count towards that price.
    """
    heap = links[:, 2]  # The other two columns are a link's children in its heap.
    for node in range(len(parent) - 1, -1, -1):
        if leaves[node] > 0:
            saving[node] += risk[node]
            leaves[node] -= 1
            while heap[node] >= 0 and price[heap[node]] * leaves[node] >= saving[node]:
                dearest = heap[node]
                saving[node] += saving[dearest]
                leaves[node] += leaves[dearest]
                heap[node] = _merged(links[dearest, 0], links[dearest, 1], price, links)
            price[node] = saving[node] / max(leaves[node], 1.0)
            links[node, 0], heap[node] = heap[node], node
        if node:
            saving[parent[node]] -= risk[node]
            leaves[parent[node]] += has_rows[node]
            heap[parent[node]] = _merged(heap[parent[node]], heap[node], price, links)


@helper
def _merged(first: int, second: int, price: Floats, links: Ints) -> int:
    root = tail = -1
    while first >= 0 or second >= 0:
        if first < 0 or (second >= 0 and price[second] > price[first]):
            first, second = second, first
        if tail < 0:
            root = first
        else:
            links[tail, 0] = first
        if second < 0:
            break
        tail, first = first, links[first, 1]
        links[tail, 1], links[tail, 0] = links[tail, 0], -1
    return root


def paying_splits(grown: Grown, held_out: Stats, classes: bool) -> Ints:
    """Reduced-error pruning: keep a split only if its best subtree beats it as a leaf."""
    losses = plain_errors(grown, held_out, classes)
    below, pays = np.zeros(len(losses)), grown.is_split.copy()
    _compare_with_subtrees(grown.parent, losses, below, pays)
    return pays


@kernel
def _compare_with_subtrees(parent: Ints, losses: Floats, below: Floats, pays: Ints) -> None:
    for node in range(len(parent) - 1, -1, -1):
        pays[node] = pays[node] and below[node] < losses[node] * (1 - _TIE)
        below[parent[node]] += below[node] if pays[node] else losses[node]
