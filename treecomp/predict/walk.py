"""Sending rows down trees. Single trees, ensembles and pruning share this walk.

A chunk of rows descends level by level, so that no step waits for the one before. A step has no
branch: a node has a list of children, and the row's value gives a place in it. A leaf leads to
itself. The walk names a node by twice its index, plus 1 for a leaf.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from treecomp.predict.routes import Routes, child_for, compacted
from treecomp.support.arrays import Floats, Ints
from treecomp.support.jit import Workers, allocating_kernel, expect, helper

Columns = Mapping[int, Floats] | Sequence[Floats]  # Categories go by their index.

_MISSING, _FIRST_CATEGORY = 2, 3  # These places follow those for low (or unseen), and for high.
_MOST_LISTED = 2**22  # Past so many places, a feature's categories are found by a search instead.
_NODE = np.dtype([("threshold", "f8"), ("column", "u4"), ("children", "u4")])
_ONE = np.uint32(1)


class _Map(NamedTuple):
    nodes: Any
    children: Ints
    widths: Ints  # The lists of a column's nodes have a place for so many categories.
    searched: Ints  # It marks nodes, and is empty if none needs a search.
    routes: Routes


class Amounts(NamedTuple):
    """What each leaf of an ensemble adds to the sums."""

    bounds: Ints  # Each node's entries start here, in the two arrays below.
    sum: Ints
    amount: Floats
    first: Floats  # Each node adds this to the first sum. Most ensembles have no other.

    @staticmethod
    def of(by_node: Mapping[int, Mapping[int, float]], nodes: int) -> "Amounts":
        entries = [
            (node, *item) for node, own in by_node.items() for item in own.items() if item[1]
        ]
        owner, place, amount = np.array(entries).reshape(-1, 3).T
        bounds = np.searchsorted(owner, np.arange(nodes + 1))
        first = np.bincount(owner.astype(int), amount * (place == 0), nodes).astype(float)
        return Amounts(bounds.astype(np.uint32), place.astype(np.uint32), amount.copy(), first)


@helper
def _find_places(widths: Ints, values: Floats, count: int, places: Ints) -> None:
    size = len(values) // max(len(widths), 1)
    for column in range(len(widths)):
        own, found = values[column * size :], places[column * size :]
        for row in range(count):
            found[row] = _MISSING if own[row] != own[row] else 0
        for row in range(count if widths[column] else 0):
            if own[row] < widths[column]:
                found[row] = _FIRST_CATEGORY + int(own[row])


@helper
def _sweep(
    map_: _Map, values: Floats, places: Ints, count: int, rows: Ints, at: Ints, searches: bool
) -> int:
    """Take each row a step down, and count those at a leaf."""
    arrived = 0
    for entry in range(count):
        index = at[entry] >> _ONE
        node = map_.nodes[index]
        cell = node["column"] + rows[entry]
        child = map_.children[
            node["children"] + places[cell] + np.uint32(values[cell] > node["threshold"])
        ]
        if searches and map_.searched[index]:
            found = child_for(map_.routes, index, values[cell])
            child = np.uint32(2 * found + int(map_.routes.feature[found] < 0))
        at[entry] = child
        arrived += int(child & _ONE)
    return arrived


@helper
def _descend(
    map_: _Map, root: int, values: Floats, places: Ints, rows: Ints, at: Ints, reached: Ints
) -> None:
    count = len(reached)
    for row in range(count):
        rows[row], at[row] = row, 2 * root
    arrived = count * int(map_.routes.feature[root] < 0)
    while arrived < count:
        if 3 * arrived > 2 * count:
            kept = 0  # Setting rows aside costs as much as several steps.
            for entry in range(count):
                reached[rows[entry]] = at[entry] >> _ONE
                rows[kept], at[kept] = rows[entry], at[entry]
                kept += 1 - int(at[entry] & _ONE)
            count = kept
        if len(map_.searched):
            arrived = _sweep(map_, values, places, count, rows, at, True)
        else:
            arrived = _sweep(map_, values, places, count, rows, at, False)
    for entry in range(count):
        reached[rows[entry]] = at[entry] >> _ONE


@allocating_kernel
def _walk(
    map_: _Map, roots: Ints, values: Floats, amounts: Amounts, sums: Floats, reached: Ints
) -> None:
    """It leaves the last tree's leaves in `reached`, and adds those of all to any sums."""
    rows, at = np.empty(len(reached), np.uint32), np.empty(len(reached), np.uint32)
    places = np.empty(len(values), np.uint32)
    _find_places(map_.widths, values, len(reached), places)
    for root in roots:
        _descend(map_, root, values, places, rows, at, reached)
        if len(sums) == 1:
            for row in range(len(reached)):
                sums[0, row] += amounts.first[reached[row]]
        for row in range(len(reached) if len(sums) > 1 else 0):
            leaf = reached[row]
            for entry in range(amounts.bounds[leaf], amounts.bounds[leaf + 1]):
                sums[amounts.sum[np.uint32(entry)], row] += amounts.amount[np.uint32(entry)]


class Walk:
    def __init__(self, routes: Routes, roots: Sequence[int] = (0,)) -> None:
        routes, self.used = compacted(routes)
        self.roots = np.array(roots, np.uint32)
        # A large tree is fetched from memory once for each chunk. A small one wants short chunks.
        rows = 2**17 // max(len(self.used), len(roots), 1)
        self.chunk = max(min(rows, 4096), 1024, min(len(routes.feature) // len(roots), 8192)) + 16
        self.map = _mapped(routes, len(self.used), self.chunk)

    def leaves(self, columns: Columns, rows: Ints | int, workers: Workers) -> Ints:
        """The leaf of each of the given rows, or of all the rows if given their number."""
        return self._run(columns, rows, _NO_AMOUNTS, np.empty((0, 0)), workers)

    def add(self, columns: Columns, amounts: Amounts, sums: Floats, workers: Workers) -> None:
        """Add each tree's amounts to the sums, which have a column for each row."""
        self._run(columns, sums.shape[1], amounts, sums, workers)

    def _run(
        self, columns: Columns, rows: Ints | int, amounts: Amounts, sums: Floats, workers: Workers
    ) -> Ints:
        count, size, trees = (
            rows if isinstance(rows, int) else len(rows),
            self.chunk,
            len(self.roots),
        )
        reached = np.empty(count, np.uint32)
        expect(count * trees * (len(self.map.nodes) // trees).bit_length())

        def walk_chunks(first: int, stride: int) -> None:
            values = np.empty((len(self.used), size))
            for start in range(first * size, count, stride * size):
                span = slice(start, start + size)
                chosen, own = span if isinstance(rows, int) else rows[span], sums[:, span].copy()
                for place, feature in enumerate(self.used):
                    values[place, : len(reached[span])] = columns[feature][chosen]
                _walk(self.map, self.roots, values.ravel(), amounts, own, reached[span])
                sums[:, span] = own

        workers.stripe(walk_chunks, count * 4 * trees)
        return reached


def _mapped(routes: Routes, columns: int, chunk: int) -> _Map:
    count, column, is_leaf = len(routes.feature), routes.feature.clip(0), routes.feature < 0
    listed = (routes.listed[:, 1] - routes.listed[:, 0]) * ~is_leaf  # Pruning leaves lists behind.
    owner, widths = np.repeat(np.arange(count), listed), np.zeros(max(columns, 1), np.int64)
    entries = np.arange(len(owner)) + (routes.listed[:, 1] - listed.cumsum())[owner]
    category, goes = routes.category[entries], routes.goes[entries]
    np.maximum.at(widths, column[owner], category + 1)
    needed = widths * (
        np.bincount(column[~is_leaf], minlength=len(widths)) + count * bool(widths.all())
    )
    widths[needed > _MOST_LISTED + 16 * count] = 0
    if columns:  # A leaf must test something, and any column's list will do. This is the shortest.
        column[is_leaf] = widths.argmin()
    sizes = _FIRST_CATEGORY + widths[column]
    starts, ways = (
        sizes.cumsum() - sizes,
        np.where(is_leaf[:, None], np.arange(count)[:, None], routes.next),
    )
    children = np.repeat(ways[:, 0], sizes)
    children[starts + 1], children[starts + _MISSING] = ways[:, 1], ways[:, 2]
    is_dense = widths[column[owner]] > 0
    children[(starts[owner] + _FIRST_CATEGORY + category)[is_dense]] = goes[is_dense]
    nodes = np.empty(count, _NODE)
    nodes["threshold"] = np.where(is_leaf | (listed > 0), np.inf, routes.threshold)
    nodes["column"], nodes["children"] = column * chunk, starts
    searched = ((listed > 0) & (widths[column] == 0))[: 0 if is_dense.all() else None]
    return _Map(
        nodes,
        (2 * children + is_leaf[children]).astype(np.uint32),
        widths[:columns],
        searched,
        routes,
    )


_NO_AMOUNTS = Amounts.of({}, 0)
