"""Choosing a tree's size by its errors on rows that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treecomp.ir.pruning import Pruning, PruningRow
from treecomp.learning.conversion import Conversion, Naming
from treecomp.learning.entries import Tally
from treecomp.learning.grown import Grown
from treecomp.learning.weakest_link import (
    IMPURITY,
    MISCLASSIFICATION,
    SQUARED_ERROR,
    Subtrees,
    loss,
    plain_errors,
)
from treecomp.walk import Floats

# docs/learning.md says how these were chosen.
_STANDARD_ERRORS = 2 / 3  # how much worse than the best a smaller classifier may be
_PRICE_OF_SIZE = 0.004  # of the root's squared error, for each e-fold in leaves
_BANDWIDTH = 0.3  # for smoothing, in the logarithm of leaves
_DOMINANT_SHARE = 0.9  # with one class this common, counting errors cannot see risk
_LEAVES_KEPT = 1_000  # or twice the chosen tree's, if that is more


class Curve(NamedTuple):
    """One fold's held-out losses along its own sequence of trees."""

    alphas: Floats
    losses: Floats
    errors: Floats  # misclassified weight or squared error, whatever the cost


def costs_to_try(root: Floats, classes: bool, prune_on: str | None) -> list[str]:
    """A later cost is used if the one before leaves only the root."""
    if not classes:
        return [SQUARED_ERROR]
    if prune_on:
        return [prune_on]
    return (
        [IMPURITY]
        if root[:-2].max() >= _DOMINANT_SHARE * root[-2]
        else [MISCLASSIFICATION, IMPURITY]
    )


def curves(grown: Grown, held_out: Tally, costs: Sequence[str]) -> dict[str, Curve]:
    errors, result = plain_errors(grown, held_out, SQUARED_ERROR not in costs), {}
    for cost in costs:
        trees = Subtrees.of(grown, cost)
        result[cost] = Curve(
            trees.alphas, trees.totals(loss(grown, held_out, cost)), trees.totals(errors)
        )
    return result


@dataclass(frozen=True)
class Selection:
    trees: Subtrees
    cost: str
    row: int
    held_out: Floats | None = None  # each tree's loss per unit of weight
    error: float | None = None  # the chosen tree's, in the sense of Curve.errors

    @staticmethod
    def at_alpha(grown: Grown, cost: str, alpha: float, naming: Naming) -> "Selection":
        trees = Subtrees.of(grown, cost)
        return Selection(
            trees,
            cost,
            int(trees.row_at(np.array(alpha / naming.value_scale / naming.value_scale))),
        )

    @staticmethod
    def validated(
        grown: Grown, folds: Sequence[dict[str, Curve]], weight: float, rows: float
    ) -> "Selection":
        """`weight` is that of all the held-out rows together; `rows` is the size of the table."""
        for cost in folds[0]:
            trees = Subtrees.of(grown, cost)
            # Each tree is best over a range of alpha, and is judged at its geometric middle.
            middles = np.append(np.sqrt(trees.alphas[:-1] * trees.alphas[1:]), np.inf)
            sums = np.zeros((2, len(middles)))
            for alphas, *totals in (fold[cost] for fold in folds):
                sums += np.array(totals)[:, np.searchsorted(alphas, middles, side="right") - 1]
            losses, errors = sums / weight
            row = _best_row(losses, trees.leaves, cost, rows)
            if row < len(losses) - 1:
                break
        return Selection(trees, cost, row, losses, float(errors[row]))

    def tree(self) -> Grown:
        return self.trees.grown.keeping(self.trees.collapse_row > self.row)

    def table(self, census: Floats | None, naming: Naming) -> Pruning:
        trees, grown, leaves = self.trees, self.trees.grown, self.trees.leaves
        first = int(np.argmax(leaves <= max(_LEAVES_KEPT, 2 * leaves[self.row])))
        unit = min(naming.value_scale, 1e150) ** 2
        training = trees.totals(loss(grown, grown.tally, self.cost)) / grown.tally.weight[0] * unit
        held_out = (
            [None] * len(leaves) if self.held_out is None else (self.held_out * unit).tolist()
        )
        rows = map(
            PruningRow, (trees.alphas * unit).tolist(), leaves.tolist(), training.tolist(), held_out
        )
        kept = (trees.collapse_row > first)[grown.parent]
        kept[0] = True
        largest = grown.keeping(trees.collapse_row > first)
        conversion = Conversion(largest, None if census is None else census[kept], naming)
        order = np.array(conversion.order)
        places = np.flatnonzero(largest.is_split[order])
        steps = zip(
            (trees.collapse_row[kept][order[places]] - first).tolist(),
            conversion.rules(order[places]),
            strict=True,
        )
        cost = MISCLASSIFICATION if self.cost == MISCLASSIFICATION else IMPURITY
        return Pruning(
            cost,
            tuple(rows)[first:],
            self.row - first,
            conversion.tree(),
            dict(zip(places.tolist(), steps, strict=True)),
        )


def _best_row(losses: Floats, leaves: Floats, cost: str, rows: float) -> int:
    # Trees within 1% of each other's size are as good as one.
    candidates = np.unique(np.floor(np.log(leaves[::-1]) * 100), return_index=True)[1]
    candidates = len(leaves) - 1 - candidates  # from the root upwards
    size, raw = np.log(leaves[candidates]), losses[candidates]
    least = raw.min()
    noise = (
        np.sqrt(least * max(1 - least, 0) / rows)
        if cost == MISCLASSIFICATION
        else least * np.sqrt(2 / rows)
    )
    # Smoothing keeps a lucky dip from winning. A change larger than the noise is no luck.
    curve = np.clip(_smoothed(size, raw), raw - noise / 2, raw + noise / 2)
    if cost == MISCLASSIFICATION:
        return int(candidates[np.argmax(curve <= curve.min() + _STANDARD_ERRORS * noise + 1e-12)])
    price = _PRICE_OF_SIZE * min(raw[0], 10 * least)  # where little error is left, size is cheap
    return int(candidates[np.argmin(curve + price * size)])


def _smoothed(x: Floats, y: Floats) -> Floats:
    """Local linear regression."""
    distance = x - x[:, None]
    nearness = np.exp(-0.5 * (distance / _BANDWIDTH) ** 2)
    first, second = ((nearness * distance**power).sum(axis=1, keepdims=True) for power in (1, 2))
    weights = nearness * (second + 1e-9 - distance * first)
    smooth: Floats = (weights * y).sum(axis=1) / weights.sum(axis=1)
    return smooth
