"""Learning from a database: small tables are fetched, and large ones are counted where they are."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from treecomp.data.training import Roles, class_weights
from treecomp.database.binning import Binned, bin_count
from treecomp.database.counting import ALL, GROWING_ROWS, HELD_OUT, Counter
from treecomp.database.engines import ENGINES
from treecomp.database.frontier import CountedFrontier
from treecomp.database.relation import Relation, frame_of
from treecomp.database.roles import Picked, Surveyed
from treecomp.database.survey import BINS, Source
from treecomp.errors import counted, listing, quoted, require
from treecomp.jit import Workers
from treecomp.learning import summary
from treecomp.learning.conversion import Naming
from treecomp.learning.fitting import Fit, Progress, finished
from treecomp.learning.grown import Grown
from treecomp.learning.learner import grower_for, levels_of
from treecomp.learning.options import LearnOptions
from treecomp.learning.validation import Selection, costs_to_try, curves
from treecomp.learning.weakest_link import paying_splits
from treecomp.model import Model, Summary

MOST_FETCHED_ROWS, MOST_FETCHED_CELLS = 1_000_000, 10_000_000
MOST_LEAVES = {
    "pruned": 1_000,
    "unpruned": 10_000,
}  # unless max_leaves is given; the tree goes into each query


def count_rows(relation: Relation) -> int:
    return int(relation.database.rows(f"SELECT count(*) FROM {relation.sql}")[0][0])


def is_small(rows: int, picked: Picked) -> bool:
    return rows <= MOST_FETCHED_ROWS and rows * len(picked.names) <= MOST_FETCHED_CELLS


def fetched(relation: Relation, picked: Picked) -> pd.DataFrame:
    """Sorted, so that the folds of cross-validation do not depend on the engine's order."""
    names = [name for name in relation.types if name in picked.names]
    frame = frame_of(
        names,
        relation.database.rows(
            f"SELECT {', '.join(map(relation.value, names))} FROM {relation.sql}"
        ),
    )
    keys = [
        pd.factorize(
            frame[name].map(_sort_key) if relation.types[name] is None else frame[name], sort=True
        )[0]
        for name in reversed(names)
    ]
    return frame.iloc[np.lexsort(keys)].reset_index(drop=True)


def _sort_key(cell: Any) -> Any:
    return cell.hex() if isinstance(cell, bytes) else cell


def refuse_what_needs_rows(relation: Relation, options: LearnOptions) -> None:
    engine, remedy = (
        relation.database.engine,
        "Or learn from a sample that is small enough to fetch (a query).",
    )
    require(
        engine in ENGINES,
        f"Learning in place works on {listing(ENGINES)}, not on {engine}. "
        f"Export the table to a file. {remedy}",
    )
    require(
        options.algorithm == "cart",
        f"The algorithm {quoted(options.algorithm)} needs fractional rows, so "
        f'it cannot learn in place. Use "cart". {remedy}',
    )
    require(
        options.prune != "error_based",
        'The pruning "error_based" moves single rows, so it cannot run in place. '
        f'Use "cost_complexity". {remedy}',
    )


def learn_in_place(
    relation: Relation,
    rows: int,
    picked: Picked,
    roles: Roles,
    asked: LearnOptions,
    progress: Progress,
) -> Model:
    progress(0, "Surveying the columns")
    data = Surveyed(relation, picked, asked.task)
    options = asked.resolved(bool(data.target.classes), data.survey.rows)
    options = replace(
        options,
        max_leaves=asked.max_leaves
        or MOST_LEAVES["unpruned" if options.prune == "none" else "pruned"],
    )
    holds_out = options.prune != "none" and options.alpha is None
    binned = Binned(
        data.survey, data.features, data.answers, data.weights, options.seed if holds_out else None
    )
    with Workers(options.threads) as workers, binned.opened() as name:
        learner = _InPlaceLearner(
            Counter(binned, name, data.target, None, workers), data, options, progress
        )
        if roles.class_weight is not None:
            totals = learner.counter.tally(None, ALL).masses[0]
            learner.counter.class_weights = class_weights(roles.class_weight, data.target, totals)
        fit = learner.fit(holds_out)
    notices = list(summary.about_dropping(rows - data.survey.rows, data.target.name, data.left_out))
    if not asked.max_leaves and learner.most_leaves == options.max_leaves:
        notices.append(
            f"Growth stopped at {options.max_leaves:,} leaves, the best first. For more, "
            "set max_leaves."
        )
    columns = [(source.name, _about(source, data.survey.rows)) for source in data.features]
    source = (
        f" in place ({relation.title}, {relation.database.engine}); only counts "
        "and cuts left the engine"
    )
    told = Summary(
        summary.description(source, rows, data.target, columns, data.left_out),
        summary.score(fit, "on a held-out fifth (which also chose the size)", learner.weighted),
        (*notices, *summary.about_pruning(asked, options), *fit.tree.cautions()),
    )
    return Model(fit.tree, fit.pruning, summary=told)


def _about(source: Source, rows: int) -> str:
    detail = (
        f"cut at up to {BINS} quantiles"
        if source.values is None
        else counted(bin_count(source), "value")
    )
    return f"{source.kind}, {detail}" + f", {rows - source.present:,} missing" * (
        source.present < rows
    )


class _InPlaceLearner:
    def __init__(
        self, counter: Counter, data: Surveyed, options: LearnOptions, progress: Progress
    ) -> None:
        self.counter, self.data, self.options, self.progress = counter, data, options, progress
        self.features = [
            (s.name, s.kind, () if s.kind == "number" else s.values or ()) for s in data.features
        ]
        self.grower = grower_for(
            options, levels_of(self.features), data.survey.rows, counter.value_scale, self._is_whole
        )
        self.most_leaves = 0

    @property
    def weighted(self) -> bool:
        return bool(self.data.weights) or self.counter.class_weights is not None

    def _is_whole(self, index: int) -> bool:
        return all(value.is_integer() for value in self.data.features[index].values or ())

    def _grow(self, part: str) -> Grown:
        def on_scan(level: int, nodes: int) -> None:
            done = (level - 1) / min(self.options.max_depth or 99, level + 10)
            self.progress(done, f"Level {level}: counting {counted(nodes, 'node')}")

        frontier = CountedFrontier(self.counter, self.grower, part, on_scan)
        require(frontier.tally.weight[0], "No row has a weight above zero.")
        grown = self.grower.grow(frontier, lambda _: None)
        self.most_leaves = int((~grown.is_split).sum())
        return grown

    def fit(self, holds_out: bool) -> Fit:
        counter, options, classes = self.counter, self.options, bool(self.data.target.classes)
        grown, selection = self._grow(GROWING_ROWS if holds_out else ALL), None
        whole = grown.with_tally(counter.tally(grown, ALL)) if holds_out else grown
        naming = Naming(
            self.data.target,
            self.features,
            counter.weight_scale,
            counter.value_scale,
            self._spread(whole),
        )
        costs = costs_to_try(whole.tally.table[0], classes, options.prune_on)
        if holds_out:
            held_out = counter.tally(grown, HELD_OUT)
            require(
                held_out.weight[0], 'There are too few rows to hold some out. Use prune "none".'
            )
            if options.prune == "reduced_error":
                whole = whole.keeping(paying_splits(grown, held_out, classes))
            else:
                folds = [curves(grown, held_out, costs)]
                selection = Selection.validated(
                    grown, folds, held_out.weight[0], whole.tally.size[0]
                )
                selection = replace(selection, trees=replace(selection.trees, grown=whole))
        elif options.alpha is not None:
            selection = Selection.at_alpha(whole, costs[0], options.alpha, naming)
        census = counter.tally(whole, ALL, weighted=False).table if self.weighted else None
        return finished(whole, selection, census, naming)

    def _spread(self, grown: Grown) -> float:
        if self.data.target.classes:
            return 0.0
        tally = self.counter.tally(None, ALL, weighted=False) if self.weighted else grown.tally
        return math.sqrt(tally.impurity[0]) * self.counter.value_scale
