"""The one grower: level by level, for every algorithm and wherever the data lives."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from treecomp.learning.grow.entries import GAIN, PLACE, SLACK, SplitSettings, Stats
from treecomp.learning.grow.frontier import Frontier
from treecomp.learning.grow.grown import Grown
from treecomp.learning.grow.partitioner import LOWER, MISSING_BRANCH, UNSEEN_BRANCH, UPPER, Division
from treecomp.learning.grow.ranking import Ranking
from treecomp.learning.options import LearnOptions
from treecomp.learning.schema import Schema
from treecomp.predict.routes import Routes
from treecomp.support.arrays import Floats, Ints, starts_of
from treecomp.support.steps import rounded_up
from treecomp.support.thresholds import short_thresholds


class Level(NamedTuple):
    nodes: Ints  # These were split. They are numbered within the whole tree.
    columns: Ints
    division: Division


@dataclass(frozen=True)
class Grower:
    ranking: Ranking
    max_depth: int | None
    max_leaves: int | None
    is_whole: Callable[[int], bool]  # It tells whether a column holds only whole numbers.
    steps: Floats  # A column's thresholds are multiples of this, unless it is 0.
    midpoints: bool = False  # Pruning that moves rows needs the cuts where J48 has them.

    @staticmethod
    def of(
        options: LearnOptions, schema: Schema, rows: int, is_whole: Callable[[int], bool]
    ) -> Grower:
        target = schema.target
        settings = SplitSettings(
            logarithmic=options.criterion in ("entropy", "gain_ratio"),
            multiway=options.algorithm != "cart",
            safeguards=options.algorithm == "c45",
            min_leaf=float(options.min_leaf or 1),
            min_category=(options.min_category or 1) - 0.5,
            watched=0 if target.positive is None else target.classes.index(target.positive),
        )
        ranking = Ranking(
            settings,
            by_ratio=options.criterion == "gain_ratio",
            classes=bool(schema.target.classes),
            levels=schema.levels,
            table_rows=rows,
            min_gain=(options.min_gain or 0) / schema.value_scale / schema.value_scale,
            discount_chance=not settings.multiway
            and (settings.min_category > 1 or options.prune != "none"),
        )
        return Grower(ranking, options.max_depth, options.max_leaves, cache(is_whole), schema.steps)

    def grow(self, frontier: Frontier, progress: Callable[[float], None]) -> Grown:
        stats_by_level: list[Stats] = [frontier.stats]
        levels: list[Level] = []
        best_first, first = _BestFirst(self.max_leaves or 0), 0
        while len(levels) != self.max_depth and len(self.ranking.levels):
            stats = frontier.stats
            nodes = self._open_nodes(stats)
            if not len(nodes):
                break
            finished = 1 - stats.size[nodes].sum() / stats_by_level[0].size[0]
            progress(max(finished, len(levels) / min(self.max_depth or 99, len(levels) + 15)))
            found = frontier.search(nodes, lambda: self._assemble(frontier, levels, stats_by_level))
            winners = self.ranking.winners(self.ranking.scores(found, stats, nodes), stats, nodes)
            places = np.flatnonzero(winners.any(axis=0))
            columns = winners.argmax(axis=0)[places]
            nodes, candidates = nodes[places], found[columns, places]
            if self.max_leaves:
                by_value = self.ranking.settings.multiway & (self.ranking.levels[columns] > 0)
                added = np.where(by_value, candidates[:, PLACE], 2) - 1
                chosen = best_first.offer(
                    nodes + first, candidates[:, GAIN] * stats.weight[nodes], added
                )
                nodes, columns, candidates = nodes[chosen], columns[chosen], candidates[chosen]
            if not len(nodes):
                break
            levels.append(
                Level(nodes + first, columns, frontier.divide(nodes, columns, candidates))
            )
            first += len(stats.mean)
            stats_by_level.append(frontier.stats)
            if self.max_leaves:
                best_first.adopt(levels[-1], first)
        grown = self._assemble(frontier, levels, stats_by_level)
        return (
            grown.keeping(best_first.best(np.arange(len(grown.parent))))
            if self.max_leaves
            else grown
        )

    def _open_nodes(self, stats: Stats) -> Ints:
        settings = self.ranking.settings
        mixed = stats.impurity > 0
        if settings.multiway:  # A trace of a fractional row is no reason to split.
            mixed &= stats.weight - stats.masses.max(axis=1) > SLACK * np.minimum(stats.weight, 1)
        nodes: Ints = (mixed & (stats.size >= 2 * settings.min_leaf - SLACK)).nonzero()[0]
        return nodes

    def _assemble(
        self, frontier: Frontier, levels: list[Level], stats_by_level: list[Stats]
    ) -> Grown:
        stats = Stats(*map(np.concatenate, zip(*stats_by_level, strict=True)))
        size = len(stats.mean)
        feature, threshold = np.full(size, -1), np.full(size, np.inf)
        next_nodes = np.zeros((size, 3))
        if not levels:
            return Grown(
                np.zeros(1, np.int64), Routes.of(feature, threshold, next_nodes, []), stats
            )
        nodes = np.concatenate([level.nodes for level in levels])
        columns = np.concatenate([level.columns for level in levels])
        children = np.concatenate([level.division.children for level in levels])
        details = np.concatenate([level.division.details for level in levels])
        first_child, numeric = starts_of(children)[:-1] + 1, self.ranking.levels[columns] == 0
        feature[nodes] = columns
        lower, upper = (
            frontier.values(columns[numeric], details[numeric, i]) for i in (LOWER, UPPER)
        )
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
        return Grown(parent, Routes.of(feature, threshold, next_nodes, lists), stats)

    def thresholds(self, columns: Ints, lower: Floats, upper: Floats) -> Floats:
        """Where the upper neighbour is missing, the split sets missing values apart."""
        with np.errstate(invalid="ignore", over="ignore"):
            middle, consecutive = lower / 2 + upper / 2, upper - lower == 1
        if self.midpoints:
            thresholds = np.where((lower <= middle) & (middle < upper), middle, lower)
        else:
            consecutive[consecutive] = [self.is_whole(c) for c in columns[consecutive].tolist()]
            thresholds = short_thresholds(lower, upper, consecutive)
        for step in np.unique(self.steps[columns]).tolist():
            if step:
                own = self.steps[columns] == step
                thresholds[own] = np.maximum(-rounded_up(-thresholds[own], step), lower[own]) + 0.0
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
            self.offers[node] = -float(f"{rise:.9e}"), node, added  # Rounding keeps ties tied.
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
