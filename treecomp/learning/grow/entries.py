"""The learner's working arrays.

The rows of a level are numbered so that each node's are consecutive, which keeps look-ups in the
cache. Each column lists them as 32-bit entries, ascending within each node, missing values last.
An entry is a row's number and two flags; the values themselves are not needed again.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from treecomp.learning.grow.criteria import (
    SIZE,
    TOTALS,
    WEIGHT,
    class_impurity,
    split_information,
    term,
)
from treecomp.support.arrays import Floats, Ints
from treecomp.support.jit import helper

NEW_VALUE, IS_MISSING, ROW_SHIFT = 1, 2, 2
FLAGS = NEW_VALUE | IS_MISSING
NOTHING = np.empty(0)
# The fields of a candidate split. PLACE is the first entry above a cut, or the number of levels.
GAIN, INFORMATION, PLACE, KNOWN, MISSING_LOW = range(5)
FIELDS = 5
SLACK = 1e-6  # J48 compares weights and scores this loosely.


class Rows(NamedTuple):
    """An empty array stands for one that does not apply, or that would hold only ones."""

    origin: Ints  # This is the row of the table.
    labels: Ints
    values: Floats
    weights: Floats
    sizes: Floats  # It stands for so many rows: a fraction of one, or a count.

    def taken(self, chosen: Ints) -> Rows:
        return Rows(*(array.take(chosen) if len(array) else array for array in self))


def label_array(labels: Ints, classes: int) -> Ints:
    """As narrow as can be, since the search looks labels up at random."""
    return labels.astype(np.uint8 if classes <= 256 else np.uint16)


def scale_of(largest: float) -> float:
    """A power of two near a value. Dividing by it is exact, and keeps squares from overflowing."""
    return math.ldexp(1.0, math.frexp(largest)[1] - 1) if largest else 1.0


class Stats(NamedTuple):
    """The training rows at each of some nodes."""

    table: Floats  # This count table (see criteria.py) has a row for each node.
    mean: Floats  # Only regression has one.
    impurity: Floats  # It is exactly 0 where there is nothing to split.

    @property
    def weight(self) -> Floats:
        return self.table[:, WEIGHT]

    @property
    def size(self) -> Floats:
        return self.table[:, SIZE]

    @property
    def masses(self) -> Floats:
        return self.table[:, :-TOTALS]


def stats_of(rows: Rows, starts: Ints, width: int, logarithmic: bool = False) -> Stats:
    """Each node's rows are consecutive, and begin at its start."""
    lengths = starts[1:] - starts[:-1]
    count, filled = len(lengths), lengths.nonzero()[0]
    stats = Stats(np.zeros((count, width)), np.zeros(count), np.zeros(count))
    firsts, weights = starts[filled], rows.weights if len(rows.weights) else None

    def total(amounts: Floats) -> Any:
        return np.add.reduceat(amounts if weights is None else amounts * weights, firsts)

    stats.size[filled] = np.add.reduceat(rows.sizes, firsts) if len(rows.sizes) else lengths[filled]
    stats.weight[filled] = lengths[filled] if weights is None else np.add.reduceat(weights, firsts)
    if len(rows.labels):
        if weights is None and width == 2 + TOTALS:  # Adding up is five times as fast as counting.
            stats.table[filled, 1] = np.add.reduceat(rows.labels, firsts, dtype=np.uint32)
            stats.table[:, 0] = stats.weight - stats.table[:, 1]
        else:
            cells = np.arange(0, count * width, width).repeat(lengths) + rows.labels
            stats.table[:] += np.bincount(cells, weights, count * width).reshape(count, width)
        is_mixed = (stats.masses > 0).sum(axis=1) > 1
        stats.impurity[:] = np.maximum(class_impurity(stats.table, logarithmic), 1e-300) * is_mixed
    elif len(filled):
        # Counted from one of its own values, the mean of equal values is exact.
        stats.mean[filled], weight = rows.values[firsts], stats.weight[filled]
        stats.mean[filled] += total(rows.values - stats.mean.repeat(lengths)) / weight
        deviations = rows.values - stats.mean.repeat(lengths)
        stats.table[filled, 0] = total(deviations)
        stats.impurity[filled] = total(deviations * deviations) / weight
    return stats


class OpenNodes(NamedTuple):
    """The nodes that a search visits."""

    start: Ints  # Its rows and entries begin here.
    stop: Ints
    total: Floats  # This is its row of the count table.
    mean: Floats
    tolerance: Floats  # Rises in purity this close are equal.


class SplitSettings(NamedTuple):
    """How splits are sought."""

    logarithmic: bool  # The criterion is entropy, not a sum of squares.
    multiway: bool  # Each category gets a branch, and rows with gaps are shared among them.
    safeguards: bool  # The safeguards of C4.5 apply.
    min_leaf: float
    min_category: float  # In a column of many values, rarer ones count as one.
    watched: int  # Trends are about this one of the masses.


@helper
def add_row(counts: Floats, rows: Rows, row: Any, mean: float) -> None:
    weight = rows.weights[row] if len(rows.weights) else 1.0
    if len(rows.labels):
        counts[rows.labels[row]] += weight
    else:
        counts[0] += weight * (rows.values[row] - mean)
    counts[WEIGHT] += weight
    counts[SIZE] += rows.sizes[row] if len(rows.sizes) else 1.0


@helper
def clear(counts: Floats) -> None:
    for slot in range(len(counts)):
        counts[slot] = 0.0


@helper
def set_sum(result: Floats, first: Floats, second: Floats, sign: float) -> None:
    """A loop, because an array expression would allocate."""
    for slot in range(len(result)):
        result[slot] = first[slot] + sign * second[slot]


@helper
def count_known(entries: Ints) -> int:
    known = len(entries)
    while known and entries[known - 1] & IS_MISSING:
        known -= 1
    return known


@helper
def record(
    candidate: Floats, rise: float, place: int, terms: float, rest: float, weight: float
) -> None:
    """`terms` is the sum of the terms of the branches' weights, all but the `rest`."""
    candidate[GAIN], candidate[PLACE] = rise / weight, place
    candidate[INFORMATION] = split_information(terms + term(rest, True), weight)
