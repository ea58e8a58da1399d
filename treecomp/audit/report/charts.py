"""The report's charts, as points in the unit square with the ticks of their axes."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from treecomp.ir.pruning import Pruning
from treecomp.ir.tree import Tree
from treecomp.predict.metrics import Figures, ranked

_MOST_POINTS, _BANDS = 300, 10
_ERRORS = {"misclassification": "share misclassified", "log_loss": "log loss", "auc": "1 - AUC"}


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    ticks: list[tuple[float, str]]

    @staticmethod
    def over(title: str, values: Sequence[float], percent: bool = False) -> Axis:
        """It runs between round numbers."""
        low, high = float(min(values)), float(max(values))
        reach = (high / 4 - low / 4) or abs(low) or 1.0
        power = 10.0 ** math.floor(math.log10(reach))
        step = next(
            power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= reach * 0.99
        )
        first = math.floor(low / step + 1e-9)
        marks = [n * step for n in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]
        texts = [f"{100 * mark:.6g}%" if percent else _short(mark) for mark in marks]
        return Axis(title, marks[0], marks[-1], list(zip(marks, texts, strict=True)))

    def place(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


class Series(NamedTuple):
    name: str
    kind: str  # It is "line", "guide", "dots" or "bars".
    points: Any


class Chart(NamedTuple):
    id: str
    title: str
    note: str
    across: Axis
    up: Axis
    series: list[Series]


def _short(number: float) -> str:
    for size, letter in ((1e15, ""), (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e4, "k")):
        if abs(number) >= size:
            return (
                f"{number / (1e3 if letter == 'k' else size):.6g}{letter}"
                if letter
                else f"{number:.3g}"
            )
    return f"{number:.6g}"


def ranking_charts(sets: dict[str, Figures]) -> Iterator[Chart]:
    """ROC, gains and calibration, for the rows that have both hits and others."""
    roc, gains, calibration = list[Series](), list[Series](), list[Series]()
    for name, figures in sets.items():
        if figures.positive is None:
            continue
        label = str(figures.classes[figures.positive])
        chances, hits, rest = ranked(figures.groups(figures.positive)).T
        if hits.any() and rest.any():
            caught, flagged = _shares(hits), _shares(hits + rest)
            roc.append(Series(name, "line", _thinned(_shares(rest), caught)))
            gains.append(Series(name, "line", _thinned(flagged, caught)))
            band = np.minimum((flagged[:-1] * _BANDS).astype(int), _BANDS - 1)
            band = np.arange(len(hits)) if len(hits) <= 2 * _BANDS else band
            sizes, expected, found = (
                np.bincount(band, x) for x in (hits + rest, chances * (hits + rest), hits)
            )
            points = np.column_stack([expected, found])[sizes > 0] / sizes[sizes > 0, None]
            calibration.append(Series(name, "dots", points.tolist()))
    if not roc:
        return

    def axis(title: str, top: float = 1.0) -> Axis:
        return Axis.over(title, [0.0, top], percent=True)

    by_chance, found_axis = Series("by chance", "guide", [(0, 0), (1, 1)]), axis(f"{label} caught")
    note = "The higher the curve, the better the model ranks."
    yield Chart("roc", "ROC curve", note, axis("others flagged"), found_axis, [*roc, by_chance])
    note = "What flagging the likeliest rows first would catch."
    yield Chart("gains", "Gains", note, axis("rows flagged"), found_axis, [*gains, by_chance])
    across = axis(
        f"predicted rate of {label}", max(max(p) for own in calibration for p in own.points)
    )
    exact = Series("exact", "guide", [(0, 0), (across.high, across.high)])
    note = "Dots near the line mean that the probabilities can be trusted."
    yield Chart(
        "calibration",
        "Calibration",
        note,
        across,
        across._replace(title="real rate"),
        [*calibration, exact],
    )


def _shares(amounts: Any) -> Any:
    return np.append(0.0, amounts.cumsum() / amounts.sum())


def _thinned(across: Any, up: Any) -> Any:
    _, kept = np.unique(np.round((across + up) * _MOST_POINTS / 2), return_index=True)
    return np.column_stack([across, up])[[*kept, -1]].tolist()


def pruning_chart(pruning: Pruning, is_weighted: bool) -> Chart:
    table, chosen = pruning.table, pruning.table[pruning.chosen]
    impurity = "Brier score" if pruning.largest.target.classes else "mean squared error"
    error = "weighted " * is_weighted + _ERRORS.get(pruning.cost, impurity)
    training = [(math.log10(max(row.leaves, 1)), row.training_error) for row in table]
    held_out = [
        (x, r.cv_error) for (x, _), r in zip(training, table, strict=True) if r.cv_error is not None
    ]
    most = max(table[0].leaves, 2)
    factors = (1, 2, 5) if most < 500 else (1,)
    sizes = [n for power in range(8) for f in factors if (n := f * 10**power) <= most]
    across = Axis("leaves", 0.0, math.log10(most), [(math.log10(n), _short(n)) for n in sizes])
    up, x = (
        Axis.over(error, [0.0, *(y for _, y in training + held_out)]),
        training[pruning.chosen][0],
    )
    series = [Series("training", "line", training), Series("held out", "line", held_out)]
    series.append(Series(f"chosen: {chosen.leaves:,}", "guide", [(x, 0), (x, up.high)]))
    note = "The error of smaller and larger trees."
    return Chart(
        "pruning", "Pruning curve", note, across, up, [own for own in series if own.points]
    )


def residual_chart(residuals: Any) -> Chart:
    reach = float(np.quantile(np.abs(residuals), 0.99)) or 1.0
    counts, edges = np.histogram(residuals.clip(-reach, reach), 31, (-reach, reach))
    bars = Series("new rows", "bars", list(zip((edges[1:] + edges[:-1]) / 2, counts, strict=True)))
    axes = (
        Axis.over("true value less prediction", [-reach, reach]),
        Axis.over("rows", [0, max(int(counts.max()), 4)]),
    )
    return Chart(
        "residuals", "Residuals", "The outer bars hold all that lies beyond.", *axes, [bars]
    )


def spread_chart(tree: Tree) -> Chart | None:
    """Of the training rows, a model keeps only each rule's spread."""
    points = [(rule.prediction, rule.spread) for rule in tree.rules if rule.spread is not None]
    if not points:
        return None
    across = Axis.over("prediction", [value for value, _ in points])
    up = Axis.over("spread", [0.0, *(spread for _, spread in points)])
    dots = Series("training", "dots", points[:: len(points) // 2000 + 1])
    return Chart("residuals", "Spread by prediction", "Each dot is a rule.", across, up, [dots])
