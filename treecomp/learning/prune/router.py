"""Sending rows down a tree whose splits may still change, as C4.5's pruning does."""

from typing import Any, NamedTuple

import numpy as np

from treecomp.learning.grow.sharing import count_pieces, place_piece
from treecomp.predict.routes import UNSEEN, Routes, child_for
from treecomp.support.arrays import Floats, Ints
from treecomp.support.jit import allocating_helper, helper


class Router(NamedTuple):
    """A tree whose splits may still change, and the table that runs through it.

    Its leaves hold nothing: any rows that arrive are counted afresh, and a category that a split
    with a branch per value has not seen makes a new leaf, -1.
    """

    routes: Routes
    values: Floats  # These go by feature and row.
    by_value: Ints  # A feature has so many categories if each gets its own branch, else 0.
    labels: Ints
    classes: int
    fractional: bool
    faintest: float  # sharing.py describes it.


@helper
def is_split(router: Router, node: int) -> Any:
    return node >= 0 and router.routes.feature[node] >= 0


@allocating_helper
def partition(router: Router, node: int, rows: Ints, weights: Floats) -> Any:
    """Each branch that rows take: its child and its start; then those rows and their weights."""
    routes = router.routes
    feature = routes.feature[node]
    values, count = router.values[feature], router.by_value[feature] or 2
    keys, children = np.empty(len(rows), np.int64), np.full(count, -1)
    key_weights = np.zeros(count)
    for place in range(len(rows)):
        value = values[rows[place]]
        if value != value and router.fractional:
            keys[place] = -1
            continue
        if router.by_value[feature]:
            key = int(value)
            if not key_weights[key]:
                child = child_for(routes, node, value)
                children[key] = -1 if child == routes.next[node, UNSEEN] else child
        else:
            child = child_for(routes, node, value)
            key = int(child) & 1  # Siblings are consecutive.
            children[key] = child
        keys[place] = key
        key_weights[key] += max(weights[place], 1e-300)  # A branch with rows is never 0.
    # Two-way branches are kept by the parity of their node; put them in the tree's order.
    swapped = not router.by_value[feature] and children[0] > children[1]
    taken, branch_of, used = np.full(count, -1), np.full(count, -1), 0
    shares, sums = np.zeros(count), np.zeros(count)
    for rank in range(count):
        key = rank ^ int(swapped)
        if key_weights[key]:
            taken[used], branch_of[key], shares[used] = children[key], used, key_weights[key]
            sums[used] = shares[used] + (sums[used - 1] if used else 0.0)
            used += 1
    # The first round counts each branch's rows, and the second puts them in place.
    cursor, new_rows, new_weights = np.full(used + 2, 0), rows, weights
    for is_placing in range(2):
        turn = 0
        for place in range(len(rows) if used else 0):
            is_shared = keys[place] < 0
            pieces = count_pieces(weights[place], used, router.faintest) if is_shared else 1
            for piece in range(pieces):
                branch, share = branch_of[keys[place]], 1.0
                if is_shared:
                    branch, share = place_piece(piece, pieces, turn, shares[:used], sums[:used])
                if is_placing:
                    new_rows[cursor[branch + 1]] = rows[place]
                    new_weights[cursor[branch + 1]] = weights[place] * share
                cursor[branch + 2 - is_placing] += 1
            turn += is_shared
        if not is_placing:
            for branch in range(used):
                cursor[branch + 2] += cursor[branch + 1]
            new_rows, new_weights = np.empty(cursor[-1], np.int32), np.empty(cursor[-1])
    return taken[:used], cursor[:-1], new_rows, new_weights
