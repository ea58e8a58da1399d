"""Learning from a toy table first, to find out which kernels the real one needs."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from treecomp.data.training import TrainingSet
from treecomp.learning.fitting import fit
from treecomp.learning.grow.cuts import find_cuts
from treecomp.learning.learner import MemoryLearner
from treecomp.learning.options import LearnOptions
from treecomp.support import jit
from treecomp.support.precompiling import has_empty_cache, precompile

_THIRDS = np.repeat([0.0, 1.0, 2.0], 12)


def compile_kernels(learner: MemoryLearner) -> None:
    """On the first run after installing, compile them side by side."""
    processes = min(learner.workers.threads, jit.cores())
    if processes > 1 and jit.is_compiling() and has_empty_cache(find_cuts):
        precompile(_calls(learner.data, learner.options), processes)


def _calls(data: TrainingSet, options: LearnOptions) -> list[jit.Call]:
    toy = _toy(data, options)
    names = {column.name for column in toy.columns}
    monotone = {name: trend for name, trend in options.monotone.items() if name in names}
    options = replace(options, monotone=monotone, steps={}, min_leaf=1, min_category=1, min_gain=0)
    # Options may not suit the toy. The kernels that it misses are compiled on first use.
    with jit.rehearsing() as calls, np.errstate(all="ignore"), suppress(Exception):
        fit(MemoryLearner(toy, options, jit.Workers(1)), lambda *_: None)
    return calls


def _toy(data: TrainingSet, options: LearnOptions) -> TrainingSet:
    """It has one column of each sort. Its middle third has another answer, so it splits twice."""
    sorts = {(own.kind.ordered, own.name in options.monotone): own for own in data.columns}
    columns = [replace(own, values=_THIRDS % (len(own.categories) or 3)) for own in sorts.values()]
    if any(own.missing for own in data.columns):
        for own in columns:
            own.values[0] = np.nan
    answers = replace(data.answers, values=_THIRDS % 2)
    weights, counts = (
        None if own is None else np.ones(answers.size) for own in (data.weights, data.counts)
    )
    return replace(data, columns=columns, answers=answers, weights=weights, counts=counts)
