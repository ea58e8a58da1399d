"""Choosing a tree's size by its errors on rows that it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from treecomp.ir.pruning import Pruning, PruningRow
from treecomp.learning.conversion import Conversion
from treecomp.learning.grow.entries import Stats
from treecomp.learning.grow.grown import Grown
from treecomp.learning.prune.weakest_link import (
    AUC,
    IMPURITY,
    LOG_LOSS,
    MISCLASSIFICATION,
    MOST_LEAVES_FOR_AUC,
    SQUARED_ERROR,
    Subtrees,
    plain_errors,
)
from treecomp.learning.schema import Schema
from treecomp.predict.metrics import Group
from treecomp.support.arrays import Floats

# docs/learning.md says how these were chosen.
_STANDARD_ERRORS = 2 / 3  # A smaller classifier may be so much worse than the best.
_PRICE_OF_SIZE = 0.004  # Each e-fold in leaves costs this share of the root's squared error.
_EASY_TO_READ = 16  # Up to so many leaves, each e-fold costs the first AUC, and then the second.
_PRICES_IN_AUC = 0.003, 0.04
_LUCK = 0.7  # Or, if that is more, the AUC that hangs on so many rows of the rarer side.
STRONG_SIGNAL = 0.5  # With less of the log loss left than this, AUC is too coarse a measure.
_BANDWIDTH, _BANDWIDTH_FOR_AUC = 0.3, 0.5  # Smoothing reaches so far in the logarithm of leaves.
_DOMINANT_SHARE = 0.9  # With one class this common, counting errors cannot see risk.
_LEAVES_KEPT = 1_000  # The table keeps so many, or twice the chosen tree's if that is more.


class Curve(NamedTuple):
    """One fold's held-out losses along its own sequence of trees."""

    alphas: Floats
    losses: Floats
    errors: Floats  # These are misclassified weights or squared errors, whatever the cost.
    weight: float
    groups: Callable[[int], list[Group]] | None  # It gives one tree's, for the positive class.


def costs_to_try(stats: Stats, classes: bool, prune_on: str | None) -> list[str]:
    """Impurity is used if counting errors leaves only the root.

    AUC is used if log loss finds a signal, but no strong one.
    """
    if not classes:
        return [SQUARED_ERROR]
    if prune_on:
        return [LOG_LOSS, AUC] if prune_on == AUC else [prune_on]
    is_dominated = stats.masses[0].max() >= _DOMINANT_SHARE * stats.weight[0]
    return [IMPURITY] if is_dominated else [MISCLASSIFICATION, IMPURITY]


def curves(grown: Grown, held_out: Stats, costs: Sequence[str]) -> dict[str, Curve]:
    errors, result = plain_errors(grown, held_out, SQUARED_ERROR not in costs), {}
    for cost in costs:
        trees = Subtrees.of(grown, cost)
        losses = trees.losses(held_out, cost)
        has_positive = grown.aim and grown.aim.positive is not None
        groups = partial(_groups, trees, held_out) if has_positive else None
        result[cost] = Curve(trees.alphas, losses, trees.totals(errors), held_out.weight[0], groups)
    return result


def _groups(trees: Subtrees, held_out: Stats, row: int) -> list[Group]:
    [leaves], positive = trees.are_leaves(np.array([row])), trees.grown.positive
    hits = held_out.masses[leaves, positive]
    columns = trees.grown.chances[leaves, positive], hits, held_out.weight[leaves] - hits
    return list(zip(*(column.tolist() for column in columns), strict=True))


@dataclass(frozen=True)
class Selection:
    trees: Subtrees
    cost: str
    row: int
    held_out: Floats | None = None  # Each tree has this loss per unit of weight.
    error: float | None = None  # The chosen tree has this, in the sense of Curve.errors.
    folds: Sequence[list[Group]] = ()  # It ranks the held-out rows of each fold so.

    @staticmethod
    def at_alpha(grown: Grown, cost: str, alpha: float, schema: Schema) -> Selection:
        trees = Subtrees.of(grown, cost)
        row = trees.row_at(np.array(alpha / schema.value_scale / schema.value_scale))
        return Selection(trees, cost, int(row))

    @staticmethod
    def validated(grown: Grown, folds: Sequence[dict[str, Curve]], rows: float) -> Selection:
        """`rows` is the size of the table."""
        for cost in folds[0]:
            trees = Subtrees.of(grown, cost)
            # Each tree is best over a range of alpha, and is judged at its geometric middle.
            middles = np.append(np.sqrt(trees.alphas[:-1] * trees.alphas[1:]), np.inf)
            sums = np.zeros((2, len(middles)))
            for alphas, *totals, _, _ in (fold[cost] for fold in folds):
                sums += np.array(totals)[:, np.searchsorted(alphas, middles, side="right") - 1]
            losses, errors = sums / sum(fold[cost].weight for fold in folds)
            row = _best_row(losses, trees, cost, rows)
            is_root, is_strong = row == len(losses) - 1, losses[row] < STRONG_SIGNAL * losses[-1]
            if (is_root or is_strong) if cost == LOG_LOSS else not is_root:
                break
        own = (fold[cost] for fold in folds)
        groups = [
            curve.groups(int(np.searchsorted(curve.alphas, middles[row], side="right")) - 1)
            for curve in own
            if curve.groups
        ]
        return Selection(trees, cost, row, losses, float(errors[row]), groups)

    @property
    def share_left(self) -> float:
        """The chosen tree's held-out loss, as a share of the root's."""
        return 1.0 if self.held_out is None else self.held_out[self.row] / (self.held_out[-1] or 1)

    @property
    def is_strong(self) -> bool:
        return self.cost == LOG_LOSS and self.share_left < STRONG_SIGNAL

    def tree(self) -> Grown:
        return self.trees.grown.keeping(self.trees.collapse_row > self.row)

    def recounted(self, whole: Grown) -> Selection:
        """The same choice, in the same tree with the counts of all rows."""
        return replace(self, trees=replace(self.trees, grown=whole))

    def table(self, schema: Schema) -> Pruning:
        trees, grown, leaves = self.trees, self.trees.grown, self.trees.leaves
        kept_leaves = (
            MOST_LEAVES_FOR_AUC if self.cost == AUC else max(_LEAVES_KEPT, 2 * leaves[self.row])
        )
        first = int(np.argmax(leaves <= kept_leaves))
        unit = min(schema.value_scale, 1e150) ** 2
        training = trees.losses(grown.stats, self.cost) / grown.stats.weight[0] * unit
        held_out = (
            [None] * len(leaves) if self.held_out is None else (self.held_out * unit).tolist()
        )
        alphas = (trees.alphas * unit).tolist()
        table = tuple(
            map(PruningRow, alphas, leaves.tolist(), training.tolist(), held_out, strict=True)
        )
        kept = (trees.collapse_row > first)[grown.parent]
        kept[0] = True
        conversion = Conversion(grown.keeping(trees.collapse_row > first), schema)
        places = np.flatnonzero(conversion.grown.is_split[conversion.order])
        splits = conversion.order[places]
        rows = (trees.collapse_row[kept][splits] - first).tolist()
        steps = zip(rows, conversion.rules(splits), strict=True)
        collapses = dict(zip(places.tolist(), steps, strict=True))
        cost = IMPURITY if self.cost == SQUARED_ERROR else self.cost
        return Pruning(cost, table[first:], self.row - first, conversion.tree(), collapses)


def _best_row(losses: Floats, trees: Subtrees, cost: str, rows: float) -> int:
    leaves, root = trees.leaves, trees.grown.stats
    # Trees within 1% of each other's size are as good as one.
    candidates = np.unique(np.floor(np.log(leaves[::-1]) * 100), return_index=True)[1]
    candidates = len(leaves) - 1 - candidates  # They now run from the root upwards.
    size, raw = np.log(leaves[candidates]), losses[candidates]
    if cost == AUC:
        beyond = size - np.log(_EASY_TO_READ)
        curve = np.append(raw[0], _smoothed(size[1:], raw[1:], _BANDWIDTH_FOR_AUC))
        rate = root.masses[0, trees.grown.positive] / root.weight[0]
        luck = _LUCK / max(rows * min(rate, 1 - rate), 1)
        prices = np.maximum(np.where(beyond < 0, *_PRICES_IN_AUC), luck) * beyond
        return int(candidates[np.argmin(curve + prices)])
    least = raw.min()
    variance = least * max(1 - least, 0) if cost == MISCLASSIFICATION else 2 * least**2
    noise = np.sqrt(variance / rows)
    # Smoothing keeps a lucky dip from winning. A change larger than the noise is no luck.
    curve = np.clip(_smoothed(size, raw, _BANDWIDTH), raw - noise / 2, raw + noise / 2)
    if cost == MISCLASSIFICATION:
        return int(candidates[np.argmax(curve <= curve.min() + _STANDARD_ERRORS * noise + 1e-12)])
    price = _PRICE_OF_SIZE * min(raw[0], 10 * least)  # Where little error is left, size is cheap.
    return int(candidates[np.argmin(curve + price * size)])


def _smoothed(x: Floats, y: Floats, bandwidth: float) -> Floats:
    """Local linear regression."""
    distance = x - x[:, None]
    nearness = np.exp(-0.5 * (distance / bandwidth) ** 2)
    first, second = ((nearness * distance**power).sum(axis=1, keepdims=True) for power in (1, 2))
    weights = nearness * (second + 1e-9 - distance * first)
    smooth: Floats = (weights * y).sum(axis=1) / weights.sum(axis=1)
    return smooth
