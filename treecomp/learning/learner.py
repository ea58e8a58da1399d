"""Growing trees from a training set in memory, on all its rows or on some."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from treecomp.data.training import TrainingSet
from treecomp.jit import Workers
from treecomp.learning import error_based
from treecomp.learning.choice import Chooser
from treecomp.learning.conversion import Naming
from treecomp.learning.course import REROUTING, Course
from treecomp.learning.cuts import J48_GAP
from treecomp.learning.entries import GROWING, Manner, Rows, Tally, label_array
from treecomp.learning.frontier import Layout, SortedFrontier
from treecomp.learning.grown import Grown
from treecomp.learning.growth import Grower
from treecomp.learning.options import LearnOptions
from treecomp.learning.settling import settled
from treecomp.learning.sorting import select_entries, sorted_entries
from treecomp.walk import Floats, Ints, compacted

_NO_FLOATS = np.empty(0)
_SECONDS_PER_STEP = 2.5e-6  # of an interpreted kernel, for one entry on one level


def grower_for(
    options: LearnOptions,
    levels: Ints,
    rows: int,
    value_scale: float,
    is_whole: Callable[[int], bool],
) -> Grower:
    classes = options.criterion != "squared_error"
    manner = Manner(
        logarithmic=options.criterion in ("entropy", "gain_ratio"),
        multiway=options.algorithm != "cart",
        safeguards=options.algorithm == "c45",
        min_leaf=float(options.min_leaf or 1),
    )
    guarded = options.algorithm == "cart" and options.prune != "none"
    min_gain = (options.min_gain or 0) / value_scale / value_scale
    chooser = Chooser(
        manner, options.criterion == "gain_ratio", classes, levels, rows, min_gain, guarded
    )
    return Grower(chooser, options.max_depth, options.max_leaves, cache(is_whole))


def scale_of(largest: float) -> float:
    """A power of two near a value. Dividing by it is exact, and keeps squares from overflowing."""
    return math.ldexp(1.0, math.frexp(largest)[1] - 1) if largest else 1.0


def levels_of(features: Sequence[tuple[str, str, Sequence[object]]]) -> Ints:
    return np.array(
        [0 if kind == "number" else max(len(values), 1) for _, kind, values in features], np.int64
    )


class Learner:
    def __init__(
        self, data: TrainingSet, options: LearnOptions, workers: Workers, trees: int = 1
    ) -> None:
        self.options, self.workers = options, workers
        self.columns = [column.values for column in data.features]
        features = [(column.name, column.kind, column.categories) for column in data.features]
        answers, classes, size = data.answers.values, len(data.target.classes), data.size
        depth = min(options.max_depth or 99, 1 + math.log2(size) * (0.5 if classes else 1))
        GROWING.expect(size * (len(features) + 2) * depth * trees * _SECONDS_PER_STEP)

        value_scale = 1.0 if classes else scale_of(float(np.abs(answers).max()))
        weights, weight_scale = data.weights, 1.0
        if weights is not None:
            # C4.5's pruning takes weight for evidence, so a row must weigh 1 on average
            weight_scale = float(weights[weights > 0].mean())
            weights = weights / weight_scale
        self.rows = Rows(
            np.arange(size, dtype=np.int32),
            label_array(answers if classes else _NO_FLOATS, classes),
            _NO_FLOATS if classes else answers / value_scale,
            _NO_FLOATS if weights is None else weights,
            _NO_FLOATS,
        )
        self.active = self.rows.origin if weights is None else np.flatnonzero(weights > 1e-100)
        spread = (
            0.0
            if classes or answers.min() == answers.max()
            else float(self.rows.values.std()) * value_scale
        )
        self.naming = Naming(data.target, features, weight_scale, value_scale, spread)
        levels = levels_of(features)
        self.grower = grower_for(
            options, levels, size, value_scale, lambda index: data.features[index].whole
        )
        manner = self.grower.chooser.manner
        self.entries = sorted_entries(self.columns, size, workers)
        self.layout = Layout(
            self.columns, levels, max(classes, 1) + 2, manner, self._close_values(levels, manner)
        )
        self.fractional = manner.multiway and any(column.missing for column in data.features)

    def _close_values(self, levels: Ints, manner: Manner) -> tuple[Ints, Floats]:
        """The columns in which J48's gap can forbid a cut, and the row of each in the matrix."""
        close = []
        for index in np.flatnonzero(levels == 0) if manner.safeguards else ():
            distinct = np.unique(self.columns[index])
            distinct = distinct[np.isfinite(distinct)]
            if (
                len(distinct) > 1
                and distinct[-1] > distinct[0] + 1e-3
                and (distinct[:-1] + J48_GAP >= distinct[1:]).any()
            ):
                close.append(index)
        place = np.full(len(levels), -1)
        place[close] = range(len(close))
        return place, np.array([self.columns[index] for index in close] or [_NO_FLOATS])

    def frontier(self, chosen: Ints, workers: Workers, last: bool = False) -> SortedFrontier:
        """The `last` one may use up the sorted entries."""
        whole = len(chosen) == len(self.rows.origin)
        rows = self.rows if whole else self.rows.taken(chosen)
        if self.fractional:
            rows = rows._replace(
                weights=rows.weights if len(rows.weights) else np.ones(len(chosen)),
                sizes=np.ones(len(chosen)),
            )
        entries = self.entries if whole and last else select_entries(self.entries, chosen, workers)
        return SortedFrontier(self.layout, entries, rows, workers)

    def grow(
        self, chosen: Ints, workers: Workers, progress: Callable[[float], None], last: bool = False
    ) -> Grown:
        """A tree in which each row takes one path, pruned only if that is done as in C4.5."""
        raising = self.options.prune == "error_based"
        grower = replace(self.grower, midpoints=raising or self.fractional)
        grown = grower.grow(self.frontier(chosen, workers, last), progress)
        if self.layout.manner.safeguards or raising:
            grown = error_based.collapsed(grown)
        if not grower.midpoints or not grown.is_split[0]:
            return grown
        REROUTING.expect(
            len(chosen)
            * math.log2(len(grown.parent)) ** 2
            * _SECONDS_PER_STEP
            * (1 + 10 * (self.options.prune == "cost_complexity"))
        )
        routes, used = compacted(grown.routes)
        rows, multiway = self.rows.taken(chosen), self.layout.manner.multiway
        values = np.array([self.columns[index][chosen] for index in used])
        course = Course(
            routes,
            values,
            self.layout.levels[used] * multiway,
            rows.labels,
            self.layout.width - 2,
            multiway,
        )
        weights = rows.weights if len(rows.weights) else np.ones(len(chosen))
        if raising:
            error_based.prune(course, np.arange(len(chosen), dtype=np.int32), weights)
        return settled(course, used, rows, weights, self.layout, self.grower, workers)

    def tally(self, grown: Grown, chosen: Ints, workers: Workers) -> Tally:
        return grown.tally_for(self.columns, self.rows.taken(chosen), workers)

    def census(self, grown: Grown) -> Floats | None:
        """The count table of all rows without their weights, if they have any."""
        if not len(self.rows.weights):
            return None
        return grown.tally_for(
            self.columns, self.rows._replace(weights=_NO_FLOATS), self.workers
        ).table

    def held_back(self) -> Ints | None:
        """For reduced-error pruning, marks the third of the active rows that is not grown on."""
        wanted = self.options.prune == "reduced_error" and len(self.active) > 2
        return self.folds(3) == 2 if wanted else None

    def folds(self, count: int) -> Ints:
        """A fold for each active row. Each class, or stretch of the target, is dealt out evenly."""
        targets = (self.rows.labels if len(self.rows.labels) else self.rows.values)[self.active]
        shuffled = np.random.RandomState(self.options.seed % 2**32).permutation(
            len(targets)
        )  # a stream that NumPy has frozen
        folds = np.empty(len(targets), np.int8)
        folds[shuffled[np.argsort(targets[shuffled], kind="stable")]] = (
            np.arange(len(targets)) % count
        )
        return folds
