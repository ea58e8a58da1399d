"""C4.5's pruning, as J48 does it: collapse, pessimistic errors, and subtree raising."""

import math

import numpy as np

from treecomp.learning.grow.grown import Grown
from treecomp.learning.prune.router import Router, is_split, partition
from treecomp.learning.prune.weakest_link import MISCLASSIFICATION, loss
from treecomp.predict.routes import Routes
from treecomp.support.arrays import Floats, Ints
from treecomp.support.jit import allocating_helper, allocating_kernel, helper

CONFIDENCE = 0.25
_Z = 0.6744897501960817  # This is the normal quantile at 1 - CONFIDENCE.
_MARGIN = 0.1 + 1e-6


def collapsed(grown: Grown) -> Grown:
    """Without the subtrees that make no fewer training errors than a leaf would."""
    errors = loss(grown, grown.stats, MISCLASSIFICATION)
    return grown.keeping(grown.added_up(np.where(grown.is_split, 0, errors)) < errors - 1e-3)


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
def subtree_errors(router: Router, node: int, rows: Ints, weights: Floats) -> float:
    """Of the subtree at the node, if these were its training rows."""
    total, stack = 0.0, [(node, rows, weights)]
    while stack:
        node, rows, weights = stack.pop()
        if is_split(router, node):
            children, starts, parted_rows, parted_weights = partition(router, node, rows, weights)
            for index in range(len(children)):
                part = slice(starts[index], starts[index + 1])
                stack.append((int(children[index]), parted_rows[part], parted_weights[part]))
            if len(children):
                continue
        total += _leaf_errors(router.labels, router.classes, rows, weights)
    return total


@allocating_kernel
def prune(router: Router, rows: Ints, weights: Floats) -> None:
    """Rewrite the routes, children first. A split waits on the stack below its branches."""
    routes, stack = router.routes, [(0, rows, weights, False)]
    heaviest, as_tree = [-1], [0.0]  # Each split that is waiting has one of each.
    while stack:
        node, rows, weights, waited = stack.pop()
        if not waited and is_split(router, node):
            children, starts, parted_rows, parted_weights = partition(router, node, rows, weights)
            if len(children):
                stack.append((node, rows, weights, True))
                heaviest.append(children[_last_heaviest(starts, parted_weights)])
                as_tree.append(0.0)
                for index in range(len(children)):
                    part = slice(starts[index], starts[index + 1])
                    stack.append((children[index], parted_rows[part], parted_weights[part], False))
                continue
        errors = _leaf_errors(router.labels, router.classes, rows, weights)
        if waited:
            child, kept = heaviest.pop(), as_tree.pop()
            raised = subtree_errors(router, child, rows, weights)
            if errors > min(kept, raised) + _MARGIN:
                if raised > kept + _MARGIN:
                    as_tree[-1] += kept
                else:
                    _raise(routes, child, node)
                    stack.append((node, rows, weights, False))
                continue
        if node >= 0:
            routes.feature[node] = -1
        as_tree[-1] += errors


@helper
def _last_heaviest(starts: Ints, weights: Floats) -> int:
    heaviest, most = 0, 0.0
    for index in range(len(starts) - 1):
        weight = 0.0
        for place in range(starts[index], starts[index + 1]):
            weight += weights[place]
        if weight >= most - 1e-6:
            heaviest, most = index, weight
    return heaviest


@helper
def _raise(routes: Routes, child: int, node: int) -> None:
    routes.feature[node], routes.threshold[node] = routes.feature[child], routes.threshold[child]
    for slot in range(3):
        routes.next[node, slot] = routes.next[child, slot]
    for slot in range(2):
        routes.listed[node, slot] = routes.listed[child, slot]
