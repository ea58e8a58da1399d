"""Sending rows down trees. Single trees, ensembles and pruning share this walk.

A chunk of rows descends level by level, so that no step waits for the one before. A step has no
branch: a node has a list of children, and the row's value gives a place in it. A leaf leads to
itself. The walk names a node by twice its index, plus 1 for a leaf.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from treecomp.predict.routes import Routes, child_for, compacted
from treecomp.support.arrays import Floats, Ints, ranges, shared_block, starts_of
from treecomp.support.jit import Workers, expect, helper, kernel

Columns = Mapping[int, Floats] | Sequence[Floats]  # Categories go by their index.

_MISSING, _FIRST_CATEGORY = 2, 3  # These places follow those for low (or unseen), and for high.
_MOST_LISTED = 2**22  # Past so many places, a feature's categories are found by a search instead.
_NODE = np.dtype([("threshold", "f8"), ("column", "u4"), ("children", "u4")])
_ONE = np.uint32(1)


class _Map(NamedTuple):
    nodes: Any
    children: Ints
    widths: Ints  # The lists of a column's nodes have a place for so many categories.
    roots: Ints


class _Searches(NamedTuple):
    marked: Ints  # These nodes have no list, since it would be too long.
    routes: Routes


class Amounts(NamedTuple):
    """What each leaf of an ensemble adds to the sums."""

    bounds: Ints  # Each node's entries start here, in the two arrays below.
    sum: Ints
    amount: Floats
    first: Floats  # Each node adds this to the first sum. Most ensembles have no other.

    @staticmethod
    def of(by_node: Mapping[int, Mapping[int, float]], nodes: int) -> Amounts:
        entries = [
            (node, *item) for node, own in by_node.items() for item in own.items() if item[1]
        ]
        owner, place, amount = np.array(entries).reshape(-1, 3).T
        bounds = np.searchsorted(owner, np.arange(nodes + 1))
        first = np.bincount(owner.astype(int), amount * (place == 0), nodes).astype(float)
        return Amounts(bounds.astype(np.uint32), place.astype(np.uint32), amount.copy(), first)


@kernel
def _walk(
    map_: _Map,
    searches: _Searches | None,
    amounts: Amounts | None,
    values: Floats,
    step: int,
    places: Ints | None,
    scratch: Ints,
    sums: Floats,
    reached: Ints,
) -> None:
    """It leaves the last tree's leaves in `reached`, and adds those of all to any sums.

    A node's column starts among the `values`. With `places`, its rows follow each other there.
    Without, they are `step` apart. Numba does not compile what a None rules out.
    """
    rows, at = scratch[0], scratch[1]
    if places is not None:
        _find_places(map_.widths, values, len(reached), places)
    for root in map_.roots:
        count = len(reached)
        for row in range(count):
            rows[row], at[row] = row, root
        arrived = count * int(root & _ONE)
        while arrived < count:
            if 3 * arrived > 2 * count:  # Setting rows aside costs as much as several steps.
                count = _set_aside(count, rows, at, reached)
            arrived = _sweep(map_, searches, values, step, places, count, rows, at)
        for entry in range(count):
            reached[rows[entry]] = at[entry] >> _ONE
        if amounts is not None:
            _add_amounts(amounts, reached, sums)


@helper
def _sweep(
    map_: _Map,
    searches: _Searches | None,
    values: Floats,
    step: int,
    places: Ints | None,
    count: int,
    rows: Ints,
    at: Ints,
) -> int:
    """Take each row a step down, and count those at a leaf."""
    arrived = 0
    for entry in range(count):
        index = at[entry] >> _ONE
        node = map_.nodes[index]
        if places is None:
            value = values[node["column"] + rows[entry] * np.uint64(step)]
            way = np.uint32(_MISSING * (value != value))
        else:
            cell = node["column"] + rows[entry]
            value, way = values[cell], places[cell]
        child = map_.children[node["children"] + way + np.uint32(value > node["threshold"])]
        if searches is not None and searches.marked[index]:
            below = child_for(searches.routes, index, value)
            child = np.uint32(2 * below + int(searches.routes.feature[below] < 0))
        at[entry] = child
        arrived += int(child & _ONE)
    return arrived


@helper
def _find_places(widths: Ints, values: Floats, count: int, places: Ints) -> None:
    size = len(values) // max(len(widths), 1)
    for column in range(len(widths)):
        own, found, width = values[column * size :], places[column * size :], widths[column]
        for row in range(count):
            found[row] = _MISSING if own[row] != own[row] else 0
        for row in range(count if width else 0):
            if own[row] < width:
                found[row] = _FIRST_CATEGORY + int(own[row])


@helper
def _set_aside(count: int, rows: Ints, at: Ints, reached: Ints) -> int:
    """Note where the rows are, and keep only those that are not yet at a leaf."""
    kept = 0
    for entry in range(count):
        row, node = rows[entry], at[entry]
        reached[row], rows[np.uint32(kept)], at[np.uint32(kept)] = node >> _ONE, row, node
        kept += 1 - int(node & _ONE)
    return kept


@helper
def _add_amounts(amounts: Amounts, reached: Ints, sums: Floats) -> None:
    if len(sums) == 1:
        for row in range(len(reached)):
            sums[0, row] += amounts.first[reached[row]]
        return
    for row in range(len(reached)):
        leaf = reached[row]
        for entry in range(amounts.bounds[leaf], amounts.bounds[leaf + 1]):
            sums[amounts.sum[np.uint32(entry)], row] += amounts.amount[np.uint32(entry)]


class Walk:
    def __init__(self, routes: Routes, roots: Sequence[int] = (0,), depth: int = 0) -> None:
        """Without a depth, the trees are taken to be balanced."""
        routes, self.used = compacted(routes)
        self.roots = np.array(roots)
        self.steps = len(roots) * max(depth, (len(routes.feature) // len(roots)).bit_length())
        # Threads wait for each other between chunks, and a large tree is fetched once for each.
        # Many small trees want short chunks, which stay in the cache.
        rows = 2**19 // max(len(self.used), 4 * len(roots))
        self.chunk = max(min(rows, 2**14), 1024, min(len(routes.feature) // len(roots), 8192)) + 16
        self.map, self.searches = _mapped(routes, self.roots, len(self.used), self.chunk)

    def leaves(
        self, columns: Columns, rows: Ints | int, workers: Workers, names: Any = None
    ) -> Ints:
        """The leaf of each of the given rows, or of all the rows if given their number.

        Given a name for each node, such as its rule or its answer, it returns those instead.
        """
        names = np.arange(len(self.map.nodes)) if names is None else names
        leaves = np.empty(rows if isinstance(rows, int) else len(rows), names.dtype)

        def finish(span: slice, reached: Ints, _: Floats) -> None:
            names.take(reached, out=leaves[span], mode="wrap")  # The default mode would copy.

        self._run(columns, rows, None, np.empty((0, 0)), finish, workers)
        return leaves

    def add(self, columns: Columns, amounts: Amounts, sums: Floats, workers: Workers) -> None:
        """Add each tree's amounts to the sums, which have a column for each row."""

        def finish(span: slice, _: Ints, own: Floats) -> None:
            sums[:, span] = own

        self._run(columns, sums.shape[1], amounts, sums, finish, workers)

    def _run(
        self,
        columns: Columns,
        rows: Ints | int,
        amounts: Amounts | None,
        sums: Floats,
        finish: Callable[[slice, Ints, Floats], None],
        workers: Workers,
    ) -> None:
        count, size, map_ = rows if isinstance(rows, int) else len(rows), self.chunk, self.map
        expect(count * self.steps)
        # One tree reads few of a row's numbers, so copying them all would take most of its time.
        is_worth = isinstance(rows, int) and rows > size and len(self.roots) == 1
        has_lists = map_.widths.any() or self.searches is not None
        block = (
            shared_block([columns[i] for i in self.used]) if is_worth and not has_lists else None
        )
        if block:
            map_ = map_._replace(nodes=map_.nodes.copy())
            map_.nodes["column"] = block.starts[map_.nodes["column"] // size]

        def walk_chunks(first: int, stride: int) -> None:
            values, scratch = np.empty((len(self.used), size)), np.empty((3, size), np.uint32)
            cells: tuple[Floats, int, Ints | None] = (
                values.ravel(),
                1,
                np.empty(values.size, np.uint32),
            )
            for start in range(first * size, count, stride * size):
                span, reached = slice(start, start + size), scratch[2, : count - start]
                chosen, own = span if isinstance(rows, int) else rows[span], sums[:, span].copy()
                if block:
                    cells = block.values[start * block.step :], block.step, None
                else:
                    for feature, part in zip(self.used, values[:, : len(reached)], strict=True):
                        part[...] = columns[feature][chosen]
                _walk(map_, self.searches, amounts, *cells, scratch, own, reached)
                finish(span, reached, own)

        workers.stripe(walk_chunks, count * 4 * len(self.roots))


def _mapped(routes: Routes, roots: Ints, columns: int, chunk: int) -> tuple[_Map, _Searches | None]:
    count, column, is_leaf = len(routes.feature), routes.feature.clip(0), routes.feature < 0
    listed = (routes.listed[:, 1] - routes.listed[:, 0]) * ~is_leaf  # Pruning leaves lists behind.
    owner, widths = np.repeat(np.arange(count), listed), np.zeros(max(columns, 1), np.int64)
    entries = ranges(routes.listed[:, 0], listed)
    category, goes = routes.category[entries], routes.goes[entries]
    np.maximum.at(widths, column[owner], category + 1)
    needed = widths * (
        np.bincount(column[~is_leaf], minlength=len(widths)) + count * bool(widths.all())
    )
    widths[needed > _MOST_LISTED + 16 * count] = 0
    if columns:  # A leaf must test something, and any column's list will do. This is the shortest.
        column[is_leaf] = widths.argmin()
    sizes = _FIRST_CATEGORY + widths[column]
    starts = starts_of(sizes)[:-1]
    ways = np.where(is_leaf[:, None], np.arange(count)[:, None], routes.next)
    children = np.repeat(ways[:, 0], sizes)
    children[starts + 1], children[starts + _MISSING] = ways[:, 1], ways[:, 2]
    is_dense = widths[column[owner]] > 0
    children[(starts[owner] + _FIRST_CATEGORY + category)[is_dense]] = goes[is_dense]
    nodes = np.empty(count, _NODE)
    nodes["threshold"] = np.where(is_leaf | (listed > 0), np.inf, routes.threshold)
    nodes["column"], nodes["children"] = column * chunk, starts
    children, roots = ((2 * own + is_leaf[own]).astype(np.uint32) for own in (children, roots))
    searches = None if is_dense.all() else _Searches((listed > 0) & (widths[column] == 0), routes)
    return _Map(nodes, children, widths[:columns], roots), searches
