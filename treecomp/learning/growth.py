"""The one grower: level by level, for every algorithm and wherever the data lives."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from treecomp.learning.choice import Chooser
from treecomp.learning.entries import Tally
from treecomp.learning.frontier import Division, Frontier
from treecomp.learning.grown import Grown
from treecomp.learning.partition import LOWER, MISSING_BRANCH, UNSEEN_BRANCH, UPPER
from treecomp.learning.search import GAIN, PLACE, SLACK
from treecomp.learning.thresholds import short_thresholds
from treecomp.walk import Floats, Ints, Routes


class Level(NamedTuple):
    nodes: Ints  # those that were split, numbered within the whole tree
    columns: Ints
    division: Division


@dataclass(frozen=True)
class Grower:
    chooser: Chooser
    max_depth: int | None
    max_leaves: int | None
    is_whole: Callable[[int], bool]  # whether a column holds only whole numbers
    midpoints: bool = False  # cut as J48 does, for pruning that will move rows

    def grow(self, frontier: Frontier, progress: Callable[[float], None]) -> Grown:
        tallies: list[Tally] = [frontier.tally]
        levels: list[Level] = []
        ranking, first = _BestFirst(self.max_leaves or 0), 0
        while len(levels) != self.max_depth and len(self.chooser.levels):
            tally = frontier.tally
            nodes = self.open_nodes(tally)
            if not len(nodes):
                break
            finished = 1 - tally.size[nodes].sum() / tallies[0].size[0]
            progress(max(finished, len(levels) / min(self.max_depth or 99, len(levels) + 15)))
            found = frontier.search(nodes)
            winners = self.chooser.winners(self.chooser.scores(found, tally, nodes), tally, nodes)
            places = np.flatnonzero(winners.any(axis=0))
            columns = winners.argmax(axis=0)[places]
            nodes, candidates = nodes[places], found[columns, places]
            if self.max_leaves:
                by_value = self.chooser.manner.multiway & (self.chooser.levels[columns] > 0)
                added = np.where(by_value, candidates[:, PLACE], 2) - 1
                chosen = ranking.offer(
                    nodes + first, candidates[:, GAIN] * tally.weight[nodes], added
                )
                nodes, columns, candidates = nodes[chosen], columns[chosen], candidates[chosen]
            if not len(nodes):
                break
            levels.append(
                Level(nodes + first, columns, frontier.divide(nodes, columns, candidates))
            )
            first += len(tally.mean)
            tallies.append(frontier.tally)
            if self.max_leaves:
                ranking.adopt(levels[-1], first)
        grown = self.assemble(frontier, levels, tallies)
        return (
            grown.keeping(ranking.best(np.arange(len(grown.parent)))) if self.max_leaves else grown
        )

    def open_nodes(self, tally: Tally) -> Ints:
        manner = self.chooser.manner
        mixed = tally.impurity > 0
        if manner.multiway:  # a trace of a fractional row is no reason to split
            mixed &= tally.weight - tally.masses.max(axis=1) > SLACK * np.minimum(tally.weight, 1)
        nodes: Ints = (mixed & (tally.size >= 2 * manner.min_leaf - SLACK)).nonzero()[0]
        return nodes

    def assemble(self, frontier: Frontier, levels: list[Level], tallies: list[Tally]) -> Grown:
        tally = Tally(*map(np.concatenate, zip(*tallies, strict=True)))
        size = len(tally.mean)
        feature, threshold, next_nodes = (
            np.full(size, -1),
            np.full(size, np.inf),
            np.zeros((size, 3)),
        )
        if not levels:
            return Grown(
                np.zeros(1, np.int64), Routes.of(feature, threshold, next_nodes, []), tally
            )
        nodes, columns, children, details = (
            np.concatenate(parts)
            for parts in zip(
                *((lv.nodes, lv.columns, *lv.division[:2]) for lv in levels), strict=True
            )
        )
        first_child, numeric = np.cumsum(children) - children + 1, self.chooser.levels[columns] == 0
        feature[nodes] = columns
        lower, upper = frontier.values(
            np.tile(columns[numeric], 2), details[numeric][:, [LOWER, UPPER]].T.ravel()
        ).reshape(2, -1)
        threshold[nodes[numeric]] = self.thresholds(columns[numeric], lower, upper)
        low, high = (np.where(numeric, branch, details[:, UNSEEN_BRANCH]) for branch in (0, 1))
        next_nodes[nodes] = (
            np.column_stack([low, high, details[:, MISSING_BRANCH]]) + first_child[:, None]
        )

        offsets = np.cumsum([0] + [len(level.nodes) for level in levels])
        listed = [
            level.division.listed + np.array([offset, 0, 0])
            for level, offset in zip(levels, offsets, strict=False)
        ]
        split, token, branch = np.concatenate(listed).T
        lists = np.column_stack(
            [nodes[split], frontier.values(columns[split], token), first_child[split] + branch]
        )
        parent = np.concatenate([[0], np.repeat(nodes, children)])
        return Grown(parent, Routes.of(feature, threshold, next_nodes, lists), tally)

    def thresholds(self, columns: Ints, lower: Floats, upper: Floats) -> Floats:
        """Where the upper neighbour is missing, the split sets missing values apart."""
        with np.errstate(invalid="ignore", over="ignore"):
            middle, consecutive = lower / 2 + upper / 2, upper - lower == 1
        if self.midpoints:
            thresholds = np.where((lower <= middle) & (middle < upper), middle, lower)
        else:
            consecutive[consecutive] = [self.is_whole(c) for c in columns[consecutive].tolist()]
            thresholds = short_thresholds(lower, upper, consecutive)
        return np.where(np.isnan(upper), np.inf, thresholds)


class _BestFirst:
    """Which splits best-first growth would make, of those seen so far.

    A node's best split does not depend on the order of growth, so levels can be searched whole.
    A split that is not among the best now never will be, and is not carried out.
    """

    def __init__(self, max_leaves: int) -> None:
        self.max_leaves = max_leaves
        self.offers: dict[int, tuple[float, int, float]] = {}
        self.children: dict[int, range] = {}

    def offer(self, nodes: Ints, rises: Floats, added_leaves: Any) -> Ints:
        for node, rise, added in zip(
            nodes.tolist(), rises.tolist(), added_leaves.tolist(), strict=True
        ):
            self.offers[node] = -float(f"{rise:.9e}"), node, added  # rounded, so that ties are ties
        chosen = self.best(nodes)
        for node in nodes[~chosen].tolist():
            del self.offers[node]
        return chosen

    def adopt(self, level: Level, first_child: int) -> None:
        for node, count in zip(level.nodes.tolist(), level.division.children.tolist(), strict=True):
            self.children[node] = range(first_child, first_child + count)
            first_child += count

    def best(self, nodes: Ints) -> Ints:
        heap, leaves, taken = [self.offers[0]] if 0 in self.offers else [], 1.0, []
        while heap and leaves < self.max_leaves:
            _, node, added = heapq.heappop(heap)
            if leaves + added <= self.max_leaves:
                leaves += added
                taken.append(node)
                for child in self.children.get(node, ()):
                    if child in self.offers:
                        heapq.heappush(heap, self.offers[child])
        return np.isin(nodes, taken)
