"""From fractional rows, or moved subtrees, back to a tree in which each row takes one path."""

from collections import deque
from math import nan
from typing import Any, NamedTuple

import numpy as np

from treecomp.jit import Workers
from treecomp.learning.course import REROUTING, Course, divided, is_split
from treecomp.learning.entries import Rows
from treecomp.learning.error_based import subtree_errors
from treecomp.learning.frontier import Layout, tally_of
from treecomp.learning.grown import Grown
from treecomp.learning.growth import Grower
from treecomp.walk import Floats, Ints, Routes

Branch = tuple[int, Ints, Floats]  # a node, its rows and their weights


class Extent(NamedTuple):
    """Of some rows, in one column."""

    weight: float
    lowest: float
    highest: float
    gaps: int
    mixed: bool  # in their labels


def settled(
    course: Course,
    used: list[int],
    rows: Rows,
    weights: Floats,
    layout: Layout,
    grower: Grower,
    workers: Workers,
) -> Grown:
    """Send the rows down again. Each split gets one route for missing values, and a new gap."""
    parent, feature, next_nodes = [0], list[int](), []
    gaps: list[tuple[int, float, float]] = []
    lists: list[tuple[int, float, int]] = []
    rows_at: list[Ints] = []
    queue: deque[Branch] = deque([(0, np.arange(len(weights), dtype=np.int32), weights)])
    while queue:
        index, first_child = len(feature), len(parent)
        node, own, own_weights = queue.popleft()
        while len(branches := _whole_branches(course, node, own, own_weights)) == 1:
            node = branches[0][0]
        rows_at.append(own[:0] if branches else own)
        feature.append(used[course.routes.feature[node]] if branches else -1)
        if not branches:
            next_nodes.append((0, 0, 0))
            continue
        column = course.values[course.routes.feature[node]]
        extents = [_extent(column, course.labels, *branch[1:]) for branch in branches]
        heaviest = max(range(len(branches)), key=lambda place: extents[place].weight)
        missing = next((place for place, extent in enumerate(extents) if extent.gaps), heaviest)
        low, high = 0, 1
        if layout.levels[feature[-1]]:
            values = (column[branch[1]] for branch in branches)
            groups = [np.unique(part[part == part]).tolist() for part in values]
            lists += [
                (index, value, first_child + place)
                for place, group in enumerate(groups)
                for value in group
            ]
            low = high = heaviest if groups[heaviest] else 1 - heaviest
            if layout.manner.multiway:
                low = high = len(branches)
                branches.append((-1, own[:0], own_weights[:0]))
        else:
            gaps.append((index, extents[0].highest, extents[1].lowest))
        next_nodes.append((first_child + low, first_child + high, first_child + missing))
        parent += [index] * len(branches)
        queue += branches

    threshold, features = np.full(len(feature), np.inf), np.array(feature)
    cuts, lower, upper = np.array(gaps).reshape(-1, 3).T
    threshold[cuts.astype(int)] = grower.thresholds(features[cuts.astype(int)], lower, upper)
    starts = np.cumsum([0] + [len(part) for part in rows_at])
    at_leaves = tally_of(rows.taken(np.concatenate(rows_at)), starts, layout.width, False, workers)
    grown = Grown(np.array(parent), Routes.of(features, threshold, next_nodes, lists), at_leaves)
    return grown.with_tally(grown.pooled(at_leaves, regression=False))


def _whole_branches(course: Course, node: int, rows: Ints, weights: Floats) -> list[Branch]:
    """The branches, with the missing values last in the one where they add the fewest errors."""
    if not is_split(course, node):
        return []
    column = course.values[course.routes.feature[node]]
    extent = _extent(column, course.labels, rows, weights)
    if not extent.mixed:  # only traces of other rows made it look mixed
        return []
    if not (extent.gaps and course.fractional):
        branches = _branches_of(course, node, rows, weights)
        only_missing = extent.gaps and np.isnan(column[branches[0][1]]).all()
        return branches[::-1] if only_missing else branches
    missing = np.isnan(column[rows])
    branches = _branches_of(course, node, rows[~missing], weights[~missing])
    if not branches:
        return []
    widened = [
        (child, np.append(r, rows[missing]), np.append(w, weights[missing]))
        for child, r, w in branches
    ]
    costs = [
        (
            round(_errors(course, *after) - _errors(course, *before), 6),
            -before[2].sum(),
        )
        for before, after in zip(branches, widened, strict=True)
    ]
    best = costs.index(min(costs))
    branches[best] = widened[best]
    return branches


def _branches_of(course: Course, node: int, rows: Ints, weights: Floats) -> list[Branch]:
    children, starts, rows, weights = _divided(course, node, rows, weights)
    bounds = starts.tolist()
    spans = zip(children.tolist(), bounds, bounds[1:], strict=False)
    return [(child, rows[start:stop], weights[start:stop]) for child, start, stop in spans]


@REROUTING
def _divided(course: Course, node: int, rows: Ints, weights: Floats) -> Any:
    return divided(course, node, rows, weights)


@REROUTING
def _errors(course: Course, node: int, rows: Ints, weights: Floats) -> float:
    return subtree_errors(course, node, rows, weights)


@REROUTING
def _extent(column: Floats, labels: Ints, rows: Ints, weights: Floats) -> Extent:
    weight, lowest, highest, gaps, mixed = 0.0, nan, nan, 0, False
    for place in range(len(rows)):
        value = column[rows[place]]
        weight += weights[place]
        mixed |= labels[rows[place]] != labels[rows[0]]
        if value != value:
            gaps += 1
        else:
            lowest = lowest if lowest < value else value  # NaN gives way to any value
            highest = highest if highest > value else value
    return Extent(weight, lowest, highest, gaps, mixed)
