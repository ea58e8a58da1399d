"""Growing trees from count tables, while the rows stay in the database."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import numpy as np

from treecomp.database.in_place.binning import Binned
from treecomp.database.in_place.columns import SurveyedSet
from treecomp.database.in_place.counting import Counter
from treecomp.database.in_place.frontier import CountedFrontier
from treecomp.database.in_place.grouping import Grouping
from treecomp.database.in_place.spark import counting_on_spark
from treecomp.emit.dialect import Dialect, dialects
from treecomp.ir.kinds import NUMBER
from treecomp.ir.schema import with_trends
from treecomp.learning.aims import aimed
from treecomp.learning.fitting import Part, Progress
from treecomp.learning.grow.entries import Stats
from treecomp.learning.grow.grower import Grower
from treecomp.learning.grow.grown import Grown
from treecomp.learning.options import LearnOptions
from treecomp.learning.schema import Schema
from treecomp.support.errors import counted, listing, quoted, require
from treecomp.support.jit import Workers

# The tree goes into each query, so it has a limit even where max_leaves is not given.
MOST_LEAVES_TO_PRUNE, MOST_LEAVES_UNPRUNED = 1_000, 10_000


def refuse_what_needs_rows(dialect: Dialect, options: LearnOptions) -> None:
    remedy = "Or learn from a sample that is small enough to fetch (a query)."
    able = [name for name, other in dialects().items() if other.counting]
    require(
        dialect.counting,
        f"Learning in place works on {listing(able)}, not on {dialect.name}. "
        f"Export the table to a file. {remedy}",
    )
    require(
        options.algorithm == "cart",
        f"The algorithm {quoted(options.algorithm)} needs single rows, so "
        f'it cannot learn in place. Use "cart". {remedy}',
    )
    require(
        not options.as_list,
        f'The algorithm "rules" needs single rows. Learn a tree, and simplify it. {remedy}',
    )
    require(
        options.prune != "error_based",
        'The pruning "error_based" moves single rows, so it cannot run in place. '
        f'Use "cost_complexity". {remedy}',
    )


class InPlaceLearner:
    """It grows one tree, on four fifths of the rows if the rest must choose its size."""

    validation = "on a held-out fifth (which also chose the size)"

    def __init__(self, counter: Counter, data: SurveyedSet, options: LearnOptions) -> None:
        self.counter, self.data, self.holds_out = counter, data, counter.binned.seed is not None
        root = counter.stats(None, Part.ALL, weighted=False)
        totals = (counter.stats(None, Part.ALL) if data.weights else root).masses[0]
        target = aimed(data.target, options, totals)
        self.options = options.resolved(target, totals.tolist(), data.rows)
        if class_weights := self.options.class_weights(target):
            counter.class_weights = np.array(class_weights)
        spread = 0.0 if target.classes else math.sqrt(root.impurity[0]) * counter.value_scale
        scales = counter.binned.weight_scale, counter.value_scale
        features = with_trends(data.features, options.monotone)
        self.schema = Schema(target, features, *scales, spread, options.steps)
        self.weighted = bool(data.weights or class_weights)

    @staticmethod
    @contextmanager
    def opened(data: SurveyedSet, options: LearnOptions) -> Iterator[InPlaceLearner]:
        """The options are as they were given."""
        steps = Schema(data.target, data.features, step_of=options.steps).steps.tolist()
        for column, step in zip(data.columns, steps, strict=True):
            if step and column.kind is NUMBER and not column.dates:
                column.round_cuts(step)
        holds_out = options.pruning_for(data.rows) != "none" and options.alpha is None
        seed = options.seed if holds_out else None
        binned = Binned(data.survey, data.columns, data.answers, data.weights, data.counts, seed)
        is_spark = data.survey.database.dialect.name == "spark"
        counting = (
            counting_on_spark(binned, data.rows)
            if is_spark
            else nullcontext(Grouping(binned).count)
        )
        with Workers(options.threads) as workers, counting as count:
            yield InPlaceLearner(Counter(binned, count, workers), data, options)

    def grow(self, progress: Progress) -> Grown:
        options, columns = self.options, self.data.columns
        limit = MOST_LEAVES_UNPRUNED if options.prune == "none" else MOST_LEAVES_TO_PRUNE
        grower = Grower.of(
            replace(options, max_leaves=options.max_leaves or limit),
            self.schema,
            self.data.survey.rows,
            lambda index: columns[index].whole,
        )

        def on_scan(level: int, nodes: int) -> None:
            done = (level - 1) / min(options.max_depth or 99, level + 10)
            progress(done, f"Level {level}: counting {counted(nodes, 'node')}")

        part = Part.GROWING if self.holds_out else Part.ALL
        frontier = CountedFrontier(self.counter, grower.ranking, self.schema.trends, part, on_scan)
        require(frontier.stats.weight[0], "No row has a weight above zero.")
        grown = grower.grow(frontier, lambda _: None)
        if not options.max_leaves and (~grown.is_split).sum() == limit:
            notice = (
                f"Growth stopped at {limit:,} leaves, the best first. For more, set max_leaves."
            )
            self.data.notices.append(notice)
        return grown

    def stats(self, grown: Grown, part: Part) -> Stats:
        return self.counter.stats(grown, part)

    def with_evidence(self, grown: Grown) -> Grown:
        if not self.weighted:
            return grown
        counts = self.counter.stats(grown, Part.ALL, weighted=False).table
        masses = grown.stats.masses if self.data.weights else None
        if masses is not None and self.counter.class_weights is not None:
            masses = self.counter.stats(grown, Part.ALL, by_class=False).masses
        return replace(grown, counts=counts, masses=masses)

    def cross_validate(
        self, judge: Callable[[Grown, Stats], object], progress: Progress
    ) -> Sequence[object]:
        return ()
