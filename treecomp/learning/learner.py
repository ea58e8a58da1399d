"""Growing trees from a training set in memory, on all its rows or on some."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treecomp.data.training import TrainingSet
from treecomp.ir.schema import with_trends
from treecomp.learning.fitting import Part, Progress
from treecomp.learning.folds import Folds
from treecomp.learning.grow.criteria import TOTALS
from treecomp.learning.grow.cuts import J48_GAP
from treecomp.learning.grow.entries import NOTHING, Rows, Stats, label_array, scale_of
from treecomp.learning.grow.frontier import SortedFrontier
from treecomp.learning.grow.grower import Grower
from treecomp.learning.grow.grown import Grown
from treecomp.learning.grow.moving import select_entries
from treecomp.learning.grow.sorting import sorted_entries
from treecomp.learning.grow.splitter import Layout
from treecomp.learning.options import LearnOptions
from treecomp.learning.prune import error_based
from treecomp.learning.prune.router import Router
from treecomp.learning.prune.single_path import single_path_tree
from treecomp.learning.schema import Schema
from treecomp.predict.routes import compacted
from treecomp.support import jit
from treecomp.support.arrays import Floats, Ints
from treecomp.support.steps import rounded_up

FOLDS = 10
# With more cells than this in all threads, the folds take turns and share one tree's memory.
_CELLS_FOR_PARALLEL_FOLDS = 20_000_000


class MemoryLearner:
    def __init__(self, data: TrainingSet, options: LearnOptions, workers: jit.Workers) -> None:
        self.data, self.options, self.workers = data, options, workers
        answers, classes, size = data.answers.values, len(data.target.classes), data.size
        value_scale = 1.0 if classes else scale_of(float(np.abs(answers).max()))
        labels = label_array(answers if classes else NOTHING, classes)
        values = NOTHING if classes else answers / value_scale
        self.unweighted = Rows(np.arange(size, dtype=np.int32), labels, values, NOTHING, NOTHING)

        weights, class_weights = data.masses, options.class_weights(data.target)
        if class_weights:
            by_row = np.array(class_weights)[labels]
            weights = by_row if weights is None else weights * by_row
        self.weighted = data.weights is not None or bool(class_weights)
        self.rows, self.active, weight_scale = self.unweighted, self.unweighted.origin, 1.0
        if weights is not None:
            # C4.5's pruning takes weight for evidence, so a row must weigh 1 on average.
            sizes = np.ones(size) if data.counts is None else data.counts
            weight_scale = float(weights.sum() / (sizes @ (weights > 0) or 1)) or 1.0
            sizes = NOTHING if data.counts is None else sizes
            self.rows = self.rows._replace(weights=weights / weight_scale, sizes=sizes)
            self.active = np.flatnonzero(self.rows.weights > 1e-100)

        usable = len(self.active) if data.counts is None else int(data.counts[self.active].sum())
        validates = options.prune == "cost_complexity" and options.alpha is None
        self.fold_count = min(FOLDS, usable) if validates and usable > 1 else 0
        self.validation = f"cross-validated ({self.fold_count} folds, which also chose the size)"
        self.holds_out = options.prune == "reduced_error" and usable > 2
        jit.expect(size * (len(data.columns) + 2) * (1 + self.fold_count))

        varies = not classes and answers.min() < answers.max()
        spread = float(values.std()) * value_scale if varies else 0.0
        features = with_trends([column.feature for column in data.columns], options.monotone)
        self.schema = Schema(
            data.target, features, weight_scale, value_scale, spread, options.steps
        )
        self.columns = [
            rounded_up(column.values, step) if step else column.values
            for column, step in zip(data.columns, self.schema.steps.tolist(), strict=True)
        ]
        self.entries = sorted_entries(self.columns, size, workers)
        self._follow_options()
        multiway = self.layout.settings.multiway
        self.fractional = multiway and any(column.missing for column in data.columns)

    def _follow_options(self) -> None:
        schema, data = self.schema, self.data
        self.grower = Grower.of(self.options, schema, data.rows, lambda i: data.columns[i].whole)
        settings, width = self.grower.ranking.settings, max(len(data.target.classes), 1) + TOTALS
        close = self._close_values(settings.safeguards)
        self.layout = Layout(self.columns, schema.levels, width, settings, close, schema.trends)

    def _close_values(self, safeguards: bool) -> tuple[Ints, Floats]:
        """The columns in which J48's gap can forbid a cut, and the row of each in the matrix."""
        close = []
        for index in np.flatnonzero(self.schema.levels == 0) if safeguards else ():
            distinct = np.unique(self.columns[index])
            distinct = distinct[np.isfinite(distinct)]
            is_wide = len(distinct) > 1 and distinct[-1] > distinct[0] + 1e-3
            if is_wide and (distinct[:-1] + J48_GAP >= distinct[1:]).any():
                close.append(index)
        place = np.full(len(self.columns), -1)
        place[close] = range(len(close))
        return place, np.array([self.columns[index] for index in close] or [NOTHING])

    def part(self, part: Part) -> Rows:
        """Reduced-error pruning holds out a third of the rows."""
        if part is Part.ALL or not self.holds_out:
            is_whole = len(self.active) == len(self.rows.origin)
            return self.rows if is_whole else self.rows.taken(self.active)
        return Folds(self.rows.taken(self.active), 3, self.options.seed).part(2, part)

    def frontier(self, rows: Rows, workers: jit.Workers, last: bool = False) -> SortedFrontier:
        """The `last` one may use up the sorted entries."""
        entries = self.entries
        if not last or rows is not self.rows:
            entries = select_entries(entries, rows.origin, workers)
        if self.fractional:
            ones = np.ones(len(rows.origin))
            weights, sizes = (own if len(own) else ones for own in (rows.weights, rows.sizes))
            rows = rows._replace(weights=weights, sizes=sizes)
        return SortedFrontier(self.layout, entries, rows, workers)

    def grow(self, progress: Progress) -> Grown:
        if self.layout.settings.min_leaf != self.options.min_leaf:
            self._follow_options()
        trees, rows = 1 + self.fold_count, self.part(Part.GROWING)
        return self._grow(rows, self.workers, lambda done: progress(done / trees), last=trees == 1)

    def _grow(self, rows: Rows, workers: jit.Workers, progress: Progress, last: bool) -> Grown:
        """A tree in which each row takes one path, pruned only if that is done as in C4.5."""
        raising, settings = self.options.prune == "error_based", self.layout.settings
        grower = replace(self.grower, midpoints=raising or self.fractional)
        frontier = self.frontier(rows, workers, last)
        grown, faintest = grower.grow(frontier, progress), frontier.faintest
        del frontier
        if settings.safeguards or raising:
            grown = error_based.collapsed(grown)
        if not grower.midpoints or not grown.is_split[0]:
            return grown
        routes, used = compacted(grown.routes)
        values = np.array([self.columns[index][rows.origin] for index in used])
        by_value = self.layout.levels[used] if settings.multiway else np.zeros(len(used), np.int64)
        classes = self.layout.width - TOTALS
        router = Router(routes, values, by_value, rows.labels, classes, settings.multiway, faintest)
        weights = rows.weights if len(rows.weights) else np.ones(len(rows.origin))
        if raising:
            error_based.prune(router, np.arange(len(weights), dtype=np.int32), weights)
        is_as_grown = self.options.prune == "none" and settings.multiway and not settings.safeguards
        traces = grown.stats if is_as_grown else None
        return single_path_tree(router, used, rows, weights, self.layout, self.grower, traces)

    def stats(self, grown: Grown, part: Part) -> Stats:
        return grown.stats_for(self.columns, self.part(part), self.workers)

    def with_evidence(self, grown: Grown) -> Grown:
        data, plain = self.data, self.unweighted
        if not len(self.rows.weights):
            return grown
        if data.counts is not None and data.counts_are_rows:
            plain = plain._replace(weights=data.counts, sizes=data.counts)
        counts, masses = grown.stats_for(self.columns, plain, self.workers).table, None
        if (weights := data.masses) is not None:
            rows = plain._replace(weights=weights / self.schema.weight_scale)
            masses = grown.stats_for(self.columns, rows, self.workers).masses
        return replace(grown, counts=counts, masses=masses)

    def cross_validate(
        self, judge: Callable[[Grown, Stats], Any], progress: Progress
    ) -> Sequence[Any]:
        count, cells = self.fold_count, self.entries.size
        folds, done = Folds(self.part(Part.ALL), count or 1, self.options.seed), [0.0] * count
        in_parallel = cells * self.workers.threads <= _CELLS_FOR_PARALLEL_FOLDS

        def run(fold: int) -> Any:
            def advance(share: float) -> None:
                done[fold] = share
                progress((1 + sum(done)) / (1 + count))

            workers = jit.Workers(1) if in_parallel else self.workers
            grown = self._grow(folds.part(fold, Part.GROWING), workers, advance, False)
            advance(1)
            held_out = folds.part(fold, Part.HELD_OUT)
            return judge(grown, grown.stats_for(self.columns, held_out, workers))

        usable = [fold for fold in range(count) if folds.divides(fold)]
        return self.workers.map(run, usable, cells * 5 if in_parallel else 0)
