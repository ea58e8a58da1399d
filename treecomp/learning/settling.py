"""From fractional rows, or moved subtrees, back to a tree in which each row takes one path."""

from collections import deque

import numpy as np

from treecomp.jit import Workers
from treecomp.learning.entries import Rows
from treecomp.learning.error_based import Course, branches_of, estimated_errors
from treecomp.learning.frontier import Layout, tally_of
from treecomp.learning.grown import Grown
from treecomp.learning.growth import Grower
from treecomp.walk import Floats, Ints, Routes

Branch = tuple[int, Ints, Floats]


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
        if node >= 0 and course.routes.feature[node] >= 0 and not np.ptp(course.labels[own]):
            node = -1  # only traces of other rows made it look mixed
        while len(branches := _whole_branches(course, node, own, own_weights)) == 1:
            node = branches[0][0]
        rows_at.append(own[:0] if branches else own)
        feature.append(used[course.routes.feature[node]] if branches else -1)
        if not branches:
            next_nodes.append((0, 0, 0))
            continue
        column = course.values[course.routes.feature[node]]
        values = [column[branch[1]] for branch in branches]
        heaviest = max(range(len(branches)), key=lambda place: branches[place][2].sum())
        missing = next(
            (place for place, part in enumerate(values) if np.isnan(part[-1:]).any()), heaviest
        )
        low, high = 0, 1
        if layout.levels[feature[-1]]:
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
            gaps.append((index, np.fmax.reduce(values[0]), np.fmin.reduce(values[1])))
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
    if node < 0 or course.routes.feature[node] < 0:
        return []
    values = course.values[course.routes.feature[node]][rows]
    missing = np.isnan(values)
    if not missing.any():
        return branches_of(course, node, rows, weights)
    if not course.fractional:
        order = np.argsort(missing, kind="stable")
        branches = branches_of(course, node, rows[order], weights[order])
        only_missing = (
            len(branches) == 2
            and missing.sum() == len(branches[0][1])
            and np.isnan(course.values[course.routes.feature[node], branches[0][1][0]])
        )
        return branches[::-1] if only_missing else branches
    branches = branches_of(course, node, rows[~missing], weights[~missing])
    if not branches:
        return []
    widened = [
        (child, np.append(r, rows[missing]), np.append(w, weights[missing]))
        for child, r, w in branches
    ]
    costs = [
        (
            round(estimated_errors(course, *after) - estimated_errors(course, *before), 6),
            -before[2].sum(),
        )
        for before, after in zip(branches, widened, strict=True)
    ]
    best = costs.index(min(costs))
    branches[best] = widened[best]
    return branches
