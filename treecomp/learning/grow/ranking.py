"""Choosing among the columns' candidates."""

from dataclasses import dataclass

import numpy as np

from treecomp.learning.grow.entries import GAIN, INFORMATION, PLACE, SLACK, SplitSettings, Stats
from treecomp.learning.grow.splitter import tie_tolerance
from treecomp.learning.grow.subsets import FEW_LEVELS
from treecomp.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Ranking:
    settings: SplitSettings
    by_ratio: bool
    classes: bool
    levels: Ints
    table_rows: float
    min_gain: float
    discount_chance: bool  # Columns of many values lose what noise would gain.

    def scores(self, found: Floats, stats: Stats, nodes: Ints) -> Floats:
        """By column and node; -inf for a candidate that may not win."""
        gain = found[:, :, GAIN]
        valid = gain > -np.inf
        if self.discount_chance and self.levels.max() > FEW_LEVELS:
            chance = self._chance_gain(found, stats, nodes)
            gain = gain - chance
            valid &= (gain > 0) | (chance == 0)
        score = gain
        if self.by_ratio:
            score = np.where(valid, gain / np.maximum(found[:, :, INFORMATION], 1e-12), -np.inf)
        if self.settings.safeguards:
            valid &= score > SLACK
            if self.by_ratio:
                valid &= gain >= self._average_gain(gain) - 1e-3
        if self.min_gain:
            valid &= score >= self.min_gain * (1 - 1e-9)
        return np.where(valid, score, -np.inf)

    def winners(self, scores: Floats, stats: Stats, nodes: Ints) -> Ints:
        """Marks the columns that tie for the best score at each node."""
        tolerance = tie_tolerance(stats.impurity[nodes], self.settings, self.classes)
        best: Ints = (scores >= scores.max(axis=0) - tolerance) & (scores > -np.inf)
        return best

    def _average_gain(self, gain: Floats) -> Floats:
        """C4.5 leaves columns of very many values out of the average, unless all are such."""
        many = self.levels >= 0.3 * self.table_rows - SLACK
        counted = (gain > -np.inf) & (~many | many.all())[:, None]
        total, count = np.where(counted, gain, 0).sum(axis=0), counted.sum(axis=0)
        return np.where(count > 0, total / np.maximum(count, 1), np.inf)

    def _chance_gain(self, found: Floats, stats: Stats, nodes: Ints) -> Floats:
        """How much of a many-valued column's gain would not hold on other rows.

        If the column were noise, each further level would explain 1/n of a node's Gini or
        variance on average, or 1 / (2n ln 2) bits of its entropy for each further class.
        """
        surplus = np.where((self.levels > FEW_LEVELS)[:, None], found[:, :, PLACE] - 1, 0)
        each = stats.impurity[nodes]
        if self.settings.logarithmic:
            each = (np.count_nonzero(stats.masses[nodes], axis=1) - 1) / (2 * np.log(2))
        chance: Floats = np.where(surplus > 1, surplus, 0) * each / stats.size[nodes]
        return chance
