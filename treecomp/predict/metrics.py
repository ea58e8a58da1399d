"""How well a model does, from groups of rows with one answer. The figures are scikit-learn's."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from treecomp.ir.body import Body
from treecomp.ir.tree import Tree
from treecomp.support.arrays import Floats, Ints

Group = tuple[float, float, float]  # It has a score, and the weight of its hits and of the rest.
_Z = 1.959963984540054  # A 95% interval reaches so many standard errors.


class Tally(NamedTuple):
    """An entry for each group, such as a rule. All but `rows` count only rows with a label."""

    rows: Ints
    labelled: Ints
    masses: Floats  # These go by class. One more is for other labels, and for regression.
    squared_weights: Floats
    residuals: Floats
    absolute_residuals: Floats
    squared_residuals: Floats

    @staticmethod
    def of_training(tree: Tree) -> Tally:
        rows, classes = np.array([rule.rows or 0 for rule in tree.rules]), len(tree.target.classes)
        zeros = np.zeros(len(rows))
        with np.errstate(over="ignore"):
            if classes:
                own = (rule.weights or rule.counts or [0] * classes for rule in tree.rules)
                masses = np.array([[*mass, 0] for mass in own], float)
                weights = masses.sum(axis=1)
                squares = weights**2 / np.maximum(rows, 1)
                return Tally(rows, rows * (weights > 0), masses, squares, zeros, zeros, zeros)
            known = rows * [rule.spread is not None for rule in tree.rules]
            squares = known * np.array([rule.spread or 0.0 for rule in tree.rules]) ** 2
        return Tally(rows, known, known[:, None] + 0.0, known + 0.0, zeros, zeros + np.nan, squares)


def ranked(groups: Sequence[Group] | Floats) -> Floats:
    """From the highest score down, with ties joined."""
    table = np.asarray(groups, float).reshape(-1, 3)
    table = table[table[:, 1:].any(axis=1)]
    scores, places = np.unique(table[:, 0], return_inverse=True)
    sums = (np.bincount(places, table[:, side], len(scores)) for side in (1, 2))
    return np.column_stack([scores, *sums])[::-1]


def auc_and_ks(groups: Sequence[Group] | Floats) -> tuple[float, float] | None:
    """There are none unless both hits and others occur."""
    _, hits, rest = ranked(groups).T
    if not (hits.any() and rest.any()):
        return None
    hits, rest = hits / hits.sum(), rest / rest.sum()
    area, distance = rest @ (hits.cumsum() - hits / 2), np.abs((hits - rest).cumsum()).max()
    return min(float(area), 1.0), min(float(distance), 1.0)


def answers_by_rule(tree: Tree) -> tuple[Any, Floats]:
    """Each rule's number or index of a class, and its probabilities."""
    target, place = tree.target, {label: i for i, label in enumerate(tree.target.classes)}
    predicted = [place[r.prediction] if place else r.prediction for r in tree.rules]
    return np.array(predicted), np.array([rule.probabilities(target) for rule in tree.rules])


@dataclass(frozen=True)
class Figures:
    body: Body
    predicted: Any  # Each group has a number, or the index of a class.
    chances: Floats
    tally: Tally
    chosen: Any = None  # This class of interest replaces the model's.

    @staticmethod
    def of_training(tree: Tree) -> Figures:
        return Figures(tree, *answers_by_rule(tree), Tally.of_training(tree))

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.body.target.classes

    @cached_property
    def rows(self) -> int:
        return int(self.tally.rows.sum())

    @property
    def labelled(self) -> int:
        return int(self.tally.labelled.sum())

    @cached_property
    def weights(self) -> Floats:
        weights: Floats = self.tally.masses.sum(axis=1)
        return weights

    @property
    def weight(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def positive(self) -> int | None:
        """The place of the class whose rate is shown, if one stands out."""
        if self.chosen is not None:
            return self.classes.index(self.chosen)
        if self.body.target.positive is None and len(self.classes) != 2:
            return None
        return self.classes.index(self.body.class_of_interest)

    @cached_property
    def confusion(self) -> Floats:
        """By true class, with one more for other labels; then by predicted class."""
        size = len(self.classes)
        return np.array([np.bincount(self.predicted, mass, size) for mass in self.tally.masses.T])

    def accuracy_at(self, class_weights: Sequence[float] | None = None) -> float:
        table = (
            self.confusion * np.array([*(class_weights or [1.0] * len(self.classes)), 1.0])[:, None]
        )
        return float(table.trace() / table.sum())

    def groups(self, place: int) -> Floats:
        hits = self.tally.masses[:, place]
        return np.column_stack([self.chances[:, place], hits, self.weights - hits])

    def metrics(self) -> dict[str, float]:
        """Those that fit the task and the labels."""
        if not self.weight:
            return {}
        with np.errstate(over="ignore", invalid="ignore"):
            return self._class_metrics() if self.classes else self._value_metrics()

    def _class_metrics(self) -> dict[str, float]:
        metrics, classes = {"accuracy": self.accuracy_at()}, len(self.classes)
        if self.positive is not None:
            if found := auc_and_ks(self.groups(self.positive)):
                metrics["auc"], metrics["ks"] = found
        elif areas := [found[0] for c in range(classes) if (found := auc_and_ks(self.groups(c)))]:
            metrics["auc"] = sum(areas) / len(areas)  # Each class counts once, against the rest.
        chances, least = np.pad(self.chances, ((0, 0), (0, 1))), sys.float_info.epsilon
        shares = self.tally.masses / self.weight
        brier = (shares * ((chances**2).sum(axis=1, keepdims=True) + 1 - 2 * chances)).sum()
        brier /= 2 if classes <= 2 else 1  # Of two classes, only one is scored.
        loss = -(shares * np.log(chances.clip(least, 1 - least))).sum()
        return metrics | {"brier": float(brier), "log_loss": float(loss)}

    def _value_metrics(self) -> dict[str, float]:
        tally, weight = self.tally, self.weight
        shifts = self.predicted - (self.predicted * self.weights + tally.residuals).sum() / weight
        squares = float(tally.squared_residuals.sum())
        total = squares + float((shifts * (shifts * self.weights + 2 * tally.residuals)).sum())
        return {
            "rmse": math.sqrt(squares / weight),
            "mae": float(tally.absolute_residuals.sum()) / weight,
            "r2": 1 - squares / total if total > 1e-12 * squares else float(not squares),
        }

    def rate(self, index: int) -> tuple[float, float, float] | None:
        """One group's rate of the positive class, or accuracy, or mean; and its 95% interval."""
        tally, weight = self.tally, float(self.weights[index])
        if not weight:
            return None
        size = weight**2 / float(tally.squared_weights[index])  # Unequal weights count for less.
        if not self.classes:
            shift = float(tally.residuals[index]) / weight
            variance = max(float(tally.squared_residuals[index]) / weight - shift * shift, 0)
            reach = _Z * math.sqrt(variance / (size - 1)) if size > 1.001 else math.inf
            mean = float(self.predicted[index]) + shift
            return mean, mean - reach, mean + reach
        place = self.predicted[index] if self.positive is None else self.positive
        rate, z2 = float(tally.masses[index, place]) / weight, _Z * _Z / size
        middle = (rate + z2 / 2) / (1 + z2)  # This is Wilson's interval.
        reach = math.sqrt(z2 * rate * (1 - rate) + z2 * z2 / 4) / (1 + z2)
        return rate, min(max(middle - reach, 0), rate), max(min(middle + reach, 1), rate)

    def psi(self) -> float | None:
        """Over the rules' shares of rows. A rule empty on one side gets half a row there."""
        counted = [rule.rows for rule in self.body.rules] if isinstance(self.body, Tree) else [None]
        if None in counted or not any(counted):
            return None
        rows = np.array([counted, self.tally.rows.tolist()], float)
        old, new = (np.maximum(rows, 0.5) / rows.sum(axis=1, keepdims=True))[:, rows.any(axis=0)]
        return float(((new - old) * np.log(new / old)).sum())
