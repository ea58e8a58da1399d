"""Learning from start to finish: grow, prune, count, and convert to the IR."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from treecomp.collector import collector_paused
from treecomp.data.training import TrainingSet
from treecomp.ir.pruning import Pruning
from treecomp.ir.tree import Tree
from treecomp.jit import Workers
from treecomp.learning.conversion import Conversion, Naming
from treecomp.learning.grown import Grown
from treecomp.learning.learner import Learner
from treecomp.learning.options import LearnOptions
from treecomp.learning.validation import Curve, Selection, costs_to_try, curves
from treecomp.learning.weakest_link import (
    paying_splits,
    plain_errors,
)
from treecomp.walk import Floats

FOLDS = 10
_CELLS_FOR_PARALLEL_FOLDS = 20_000_000  # in all threads; above this, they share one tree's memory
Progress = Callable[..., None]  # takes the share done, and sometimes a line on the stage


@dataclass(frozen=True)
class Fit:
    grown: Grown
    tree: Tree
    pruning: Pruning | None
    training_score: float  # accuracy, or R²
    held_out_score: float | None


def fit(data: TrainingSet, options: LearnOptions, workers: Workers, progress: Progress) -> Fit:
    validating = options.prune == "cost_complexity" and options.alpha is None
    learner = Learner(data, options, workers, trees=1 + FOLDS * validating)
    active, classes = learner.active, bool(data.target.classes)
    folds = min(FOLDS, len(active)) if validating and len(active) > 1 else 0
    if (held_out := learner.held_back()) is not None:
        grown = learner.grow(active[~held_out], workers, progress)
        grown = grown.keeping(
            paying_splits(grown, learner.tally(grown, active[held_out], workers), classes)
        )
        grown = grown.with_tally(learner.tally(grown, active, workers))
    else:
        grown = learner.grow(
            active, workers, lambda done: progress(done / (1 + folds)), last=not folds
        )
    selection = None
    if options.prune == "cost_complexity":
        costs = costs_to_try(grown.tally.table[0], classes, options.prune_on)
        if folds:
            results = _cross_validate(
                learner, folds, costs, lambda done: progress((1 + done) / (1 + folds))
            )
            selection = Selection.validated(grown, results, grown.tally.weight[0], len(active))
        else:
            selection = Selection.at_alpha(grown, costs[0], options.alpha or 0, learner.naming)
    return finished(grown, selection, learner.census(grown), learner.naming)


def _cross_validate(
    learner: Learner, count: int, costs: list[str], progress: Progress
) -> list[dict[str, Curve]]:
    fold_of, active, cells = learner.folds(count), learner.active, learner.entries.size
    in_parallel, done = cells * learner.workers.threads <= _CELLS_FOR_PARALLEL_FOLDS, [0.0] * count

    def run(fold: int) -> dict[str, Curve]:
        def advance(share: float) -> None:
            done[fold] = share
            progress(sum(done))

        workers = Workers(1) if in_parallel else learner.workers
        grown = learner.grow(active[fold_of != fold], workers, advance)
        advance(1)
        return curves(grown, learner.tally(grown, active[fold_of == fold], workers), costs)

    return learner.workers.map(run, range(count), cells * 5 * in_parallel)


@collector_paused()
def finished(
    grown: Grown, selection: Selection | None, census: Floats | None, naming: Naming
) -> Fit:
    classes, root = bool(naming.target.classes), grown.tally
    baseline = 1.0 if classes else max(float(root.impurity[0]), 1e-300)
    pruning = held_out = None
    if selection:
        pruning, grown = selection.table(census, naming), selection.tree()
        held_out = None if selection.error is None else 1 - selection.error / baseline
    tree = pruning.tree(pruning.chosen) if pruning else Conversion(grown, census, naming).tree()
    errors = plain_errors(grown, grown.tally, classes)
    training = 1 - float(np.sum(errors, where=~grown.is_split) / root.weight[0]) / baseline
    return Fit(grown, tree, pruning, training, held_out)
