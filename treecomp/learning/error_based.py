"""C4.5's pruning, as J48 does it: collapse, pessimistic errors, and subtree raising."""

import math
from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from treecomp.jit import Kernels, allocating_helper, helper
from treecomp.learning.grown import Grown
from treecomp.learning.weakest_link import MISCLASSIFICATION, loss
from treecomp.walk import UNSEEN, Floats, Ints, Routes, child_for

REROUTING = Kernels(compile_seconds=3.0)
CONFIDENCE = 0.25
_Z = 0.6744897501960817  # the normal quantile at 1 - CONFIDENCE
_MARGIN = 0.1 + 1e-6


class Course(NamedTuple):
    """A tree whose splits may still change, and the table that runs through it.

    Its leaves hold nothing: any rows that arrive are counted afresh, and a category that a split
    with a branch per value has not seen makes a new leaf, -1.
    """

    routes: Routes
    values: Floats  # by feature and row
    by_value: Ints  # by feature: the number of categories, if each gets its own branch
    labels: Ints
    classes: int
    fractional: bool


def collapsed(grown: Grown) -> Grown:
    """Without the subtrees that make no fewer training errors than a leaf would."""
    errors = loss(grown, grown.tally, MISCLASSIFICATION)
    return grown.keeping(grown.added_up(errors * ~grown.is_split) < errors - 1e-3)


@helper
def added_errors(weight: float, errors: float) -> float:
    """How many more errors the upper confidence limit allows."""
    when_none = weight * (1 - CONFIDENCE ** (1 / weight))
    if errors <= 0:
        return float(when_none)
    whole = max(errors, 1.0)
    added = max(weight - whole, 0.0)
    if whole + 0.5 < weight:
        rate, z2 = (whole + 0.5) / weight, _Z * _Z / weight
        limit = (rate + z2 / 2 + math.sqrt(z2 * rate * (1 - rate) + z2 * z2 / 4)) / (1 + z2)
        added = limit * weight - whole
    return float(added if errors >= 1 else when_none + errors * (added - when_none))


@allocating_helper
def _leaf_errors(labels: Ints, classes: int, rows: Ints, weights: Floats) -> float:
    masses, weight, largest = np.zeros(classes), 0.0, 0.0
    for place in range(len(rows)):
        label = labels[rows[place]]
        masses[label] += weights[place]
        weight += weights[place]
        largest = max(largest, masses[label])
    return weight - largest + added_errors(weight, weight - largest) if weight > 1e-6 else 0.0


@allocating_helper
def _branches(course: Course, node: int, rows: Ints, weights: Floats) -> Any:
    """Each branch that rows take: its child and its start; then those rows and their weights."""
    routes = course.routes
    feature = routes.feature[node]
    values, count = course.values[feature], course.by_value[feature] or 2
    keys, children = np.empty(len(rows), np.int64), np.full(count, -1)
    sizes, shares, shared, known_weight = np.zeros(count, np.int64), np.zeros(count), 0, 0.0
    for place in range(len(rows)):
        value = values[rows[place]]
        if value != value and course.fractional:
            keys[place], shared = -1, shared + 1
            continue
        if course.by_value[feature]:
            key = int(value)
            if not sizes[key] and child_for(routes, node, value) != routes.next[node, UNSEEN]:
                children[key] = child_for(routes, node, value)
        else:
            child = child_for(routes, node, value)
            key = int(child) & 1  # siblings are consecutive
            children[key] = child
        keys[place] = key
        sizes[key] += 1
        shares[key] += weights[place]
        known_weight += weights[place]
    taken, starts, branches = np.empty(count, np.int64), np.zeros(count + 1, np.int64), 0
    for key in range(count):
        if sizes[key]:
            starts[branches + 1], sizes[key] = (
                starts[branches] + sizes[key] + shared,
                starts[branches],
            )
            taken[branches], children[branches] = key, children[key]
            branches += 1
    new_rows, new_weights = np.empty(starts[branches], np.int32), np.empty(starts[branches])
    for place in range(len(rows)):
        for index in range(1 if keys[place] >= 0 else branches):
            key = keys[place] if keys[place] >= 0 else taken[index]
            new_rows[sizes[key]] = rows[place]
            new_weights[sizes[key]] = weights[place] * (
                1.0 if keys[place] >= 0 else shares[key] / known_weight
            )
            sizes[key] += 1
    return children[:branches], starts[: branches + 1], new_rows, new_weights


@REROUTING
def estimated_errors(course: Course, node: int, rows: Ints, weights: Floats) -> float:
    """Of the subtree at the node, if these were its training rows."""
    total, stack = 0.0, [(node, rows, weights)]
    while stack:
        node, rows, weights = stack.pop()
        if node >= 0 and course.routes.feature[node] >= 0:
            children, starts, parted_rows, parted_weights = _branches(course, node, rows, weights)
            for index in range(len(children)):
                start, stop = starts[index], starts[index + 1]
                stack.append(
                    (int(children[index]), parted_rows[start:stop], parted_weights[start:stop])
                )
            if len(children):
                continue
        total += _leaf_errors(course.labels, course.classes, rows, weights)
    return total


@REROUTING
def _as_leaf(labels: Ints, classes: int, rows: Ints, weights: Floats) -> float:
    return _leaf_errors(labels, classes, rows, weights)


@REROUTING
def _divide(course: Course, node: int, rows: Ints, weights: Floats) -> Any:
    return _branches(course, node, rows, weights)


def branches_of(
    course: Course, node: int, rows: Ints, weights: Floats
) -> list[tuple[int, Ints, Floats]]:
    if node < 0 or course.routes.feature[node] < 0:
        return []
    children, starts, rows, weights = _divide(course, node, rows, weights)
    bounds = starts.tolist()
    parts = [
        (child, rows[a:b], weights[a:b])
        for child, a, b in zip(children.tolist(), bounds, bounds[1:], strict=False)
    ]
    # Two-way branches come by the parity of their node; put them in the tree's order.
    return (
        parts
        if course.by_value[course.routes.feature[node]]
        else sorted(parts, key=lambda part: part[0])
    )


def prune(course: Course, rows: Ints, weights: Floats) -> None:
    """Rewrite the routes, children first. Generators on a stack stand in for recursion."""
    stack, errors = [_pruned(course, 0, rows, weights)], None
    while stack:
        try:
            stack.append(_pruned(course, *stack[-1].send(errors)))
            errors = None
        except StopIteration as finished:
            stack.pop()
            errors = finished.value


def _pruned(
    course: Course, node: int, rows: Ints, weights: Floats
) -> Generator[tuple[int, Ints, Floats], Any, float]:
    routes = course.routes
    as_leaf = _as_leaf(course.labels, course.classes, rows, weights)
    while branches := branches_of(course, node, rows, weights):
        as_tree, heaviest, most = 0.0, -1, 0.0
        for branch in branches:
            as_tree += yield branch
            if (weight := branch[2].sum()) >= most - 1e-6:
                heaviest, most = branch[0], weight
        raisable = heaviest >= 0 and routes.feature[heaviest] >= 0
        raised = estimated_errors(course, heaviest, rows, weights) if raisable else as_leaf
        if as_leaf <= min(as_tree, raised) + _MARGIN:
            break
        if raised > as_tree + _MARGIN:
            return as_tree
        for array in (routes.feature, routes.threshold, routes.next, routes.listed):
            array[node] = array[heaviest]
    if node >= 0:
        routes.feature[node] = -1
    return as_leaf
