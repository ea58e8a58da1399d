"""From fractional rows, or moved subtrees, back to a tree in which each row takes one path."""

from collections import deque
from dataclasses import replace
from math import nan
from typing import Any, NamedTuple

import numpy as np

from treecomp.learning.grow.entries import Rows, Stats, stats_of
from treecomp.learning.grow.grower import Grower
from treecomp.learning.grow.grown import Grown
from treecomp.learning.grow.sharing import EXACT
from treecomp.learning.grow.splitter import Layout
from treecomp.learning.prune.error_based import subtree_errors
from treecomp.learning.prune.router import Router, is_split, partition
from treecomp.predict.routes import Routes
from treecomp.support.arrays import Floats, Ints
from treecomp.support.jit import allocating_kernel, kernel

Branch = tuple[int, Ints, Floats]  # It has a node, its rows and their weights.
_MOST_TRIED = 64  # Where exact shares are too many, gaps try only so many branches.


class Extent(NamedTuple):
    """Of some rows, in one column."""

    weight: float
    lowest: float
    highest: float
    gaps: int
    mixed: bool  # Their labels differ.


def single_path_tree(
    router: Router,
    used: list[int],
    rows: Rows,
    weights: Floats,
    layout: Layout,
    grower: Grower,
    traces: Stats | None = None,
) -> Grown:
    """Send the rows down again. Each split gets one route for missing values, and a new gap.

    Given the `traces` that the router's nodes had, a branch stays though only fractions took it.
    """
    parent, feature, next_nodes = [0], list[int](), []
    gaps: list[tuple[int, float, float]] = []
    lists: list[tuple[int, float, int]] = []
    rows_at: list[Ints] = []
    faint: dict[int, int] = {}  # It maps such a branch to the router's node.
    queue: deque[Branch] = deque([(0, np.arange(len(weights), dtype=np.int32), weights)])
    while queue:
        index, first_child = len(feature), len(parent)
        node, own, own_weights = queue.popleft()
        while len(branches := _whole_branches(router, node, own, own_weights)) == 1:
            node = branches[0][0]
        rows_at.append(own[:0] if branches else own)
        feature.append(used[router.routes.feature[node]] if branches else -1)
        if not branches:
            next_nodes.append((0, 0, 0))
            continue
        column, value_of = router.values[router.routes.feature[node]], dict[int, float]()
        if traces and layout.levels[feature[-1]]:
            span, taken = slice(*router.routes.listed[node]), {branch[0] for branch in branches}
            listed = zip(
                router.routes.goes[span].tolist(), router.routes.category[span], strict=True
            )
            value_of = {child: float(value) for child, value in listed if child not in taken}
            branches += [(child, own[:0], own_weights[:0]) for child in value_of]
            branches.sort(key=lambda branch: branch[0])
            faint |= {first_child + n: b[0] for n, b in enumerate(branches) if b[0] in value_of}
        extents = [_extent(column, router.labels, *branch[1:]) for branch in branches]
        heaviest = max(range(len(branches)), key=lambda place: extents[place].weight)
        missing = next((place for place, extent in enumerate(extents) if extent.gaps), heaviest)
        low, high = 0, 1
        if layout.levels[feature[-1]]:
            values = (column[branch[1]] for branch in branches)
            groups = [np.unique(part[part == part]).tolist() for part in values]
            groups = [
                own or [value_of[b[0]]] if value_of else own
                for own, b in zip(groups, branches, strict=True)
            ]
            lists += [
                (index, value, first_child + place)
                for place, group in enumerate(groups)
                for value in group
            ]
            low = high = heaviest if groups[heaviest] else 1 - heaviest
            if layout.settings.multiway:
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
    at_leaves = stats_of(rows.taken(np.concatenate(rows_at)), starts, layout.width)
    grown = Grown(np.array(parent), Routes.of(features, threshold, next_nodes, lists), at_leaves)
    whole = grown.pooled(at_leaves, regression=False)
    if not (traces and faint):
        return replace(grown, stats=whole)
    table = whole.table.copy()
    table[list(faint)] = traces.table[list(faint.values())]
    return replace(grown, stats=whole._replace(table=table), counts=whole.table)


def _whole_branches(router: Router, node: int, rows: Ints, weights: Floats) -> list[Branch]:
    """The branches. Rows that were shared all join the one where they add the fewest errors."""
    if not is_split(router, node):
        return []
    column = router.values[router.routes.feature[node]]
    extent = _extent(column, router.labels, rows, weights)
    if not extent.mixed:  # Only traces of other rows made it look mixed.
        return []
    if not (extent.gaps and router.fractional):
        branches = _branches_of(router, node, rows, weights)
        only_missing = extent.gaps and np.isnan(column[branches[0][1]]).all()
        return branches[::-1] if only_missing else branches
    missing = np.isnan(column[rows])
    branches = _branches_of(router, node, rows[~missing], weights[~missing])
    if not branches:
        return []
    gap_rows, gap_weights = rows[missing], weights[missing]

    def widened(place: int) -> Branch:
        child, own, own_weights = branches[place]
        return child, np.append(own, gap_rows), np.append(own_weights, gap_weights)

    def cost(place: int) -> float:
        return round(_errors(router, *widened(place)) - _errors(router, *branches[place]), 6)

    heaviest = sorted(range(len(branches)), key=lambda place: -branches[place][2].sum())
    best = min(heaviest if router.faintest == EXACT else heaviest[:_MOST_TRIED], key=cost)
    branches[best] = widened(best)
    return branches


def _branches_of(router: Router, node: int, rows: Ints, weights: Floats) -> list[Branch]:
    children, starts, rows, weights = _partition(router, node, rows, weights)
    bounds = starts.tolist()
    spans = zip(children.tolist(), bounds, bounds[1:], strict=False)
    return [(child, rows[start:stop], weights[start:stop]) for child, start, stop in spans]


@allocating_kernel
def _partition(router: Router, node: int, rows: Ints, weights: Floats) -> Any:
    return partition(router, node, rows, weights)


@allocating_kernel
def _errors(router: Router, node: int, rows: Ints, weights: Floats) -> float:
    return subtree_errors(router, node, rows, weights)


@kernel
def _extent(column: Floats, labels: Ints, rows: Ints, weights: Floats) -> Extent:
    weight, lowest, highest, gaps, mixed = 0.0, nan, nan, 0, False
    for place in range(len(rows)):
        value = column[rows[place]]
        weight += weights[place]
        mixed |= labels[rows[place]] != labels[rows[0]]
        if value != value:
            gaps += 1
        else:
            lowest = lowest if lowest < value else value  # NaN gives way to any value.
            highest = highest if highest > value else value
    return Extent(weight, lowest, highest, gaps, mixed)
