"""The best split of each open node by each column.

Each kind of column has a kernel of its own, so that a table waits only for those that it needs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from treecomp.learning.grow.criteria import TOTALS
from treecomp.learning.grow.cuts import BLOCK, find_cuts, find_plain_cuts
from treecomp.learning.grow.entries import FIELDS, GAIN, SLACK, OpenNodes, Rows, SplitSettings
from treecomp.learning.grow.subsets import Scratch, find_branches, find_subsets
from treecomp.support.arrays import Floats, Ints
from treecomp.support.jit import Workers

_CACHE_LINE = 8  # So many numbers keep one thread's counts clear of another's.


@dataclass(frozen=True)
class Layout:
    """What stays the same from level to level."""

    columns: Sequence[Floats]
    levels: Ints  # It counts each column's categories, and is 0 for numbers.
    width: int  # A count table is so wide.
    settings: SplitSettings
    close: tuple[Ints, Floats]
    trends: Floats

    @cached_property
    def numbers(self) -> Ints:
        return np.flatnonzero(self.levels == 0)

    @cached_property
    def categories(self) -> Ints:
        return np.flatnonzero(self.levels)

    @cached_property
    def has_plain_cuts(self) -> bool:
        """Whether one running sum can score a cut of unweighted rows."""
        is_special = self.settings.logarithmic or self.settings.multiway or self.trends.any()
        return self.width - TOTALS <= 2 and not is_special


class Found(NamedTuple):
    candidates: Floats  # They go by column and node.
    sides: Ints  # find_subsets describes these.


def tie_tolerance(impurity: Floats, settings: SplitSettings, classes: bool) -> Any:
    """Gains this close are equal."""
    if settings.safeguards:
        return SLACK
    return 1e-9 * impurity + (1e-14 if classes else 0.0)


def search(layout: Layout, entries: Ints, nodes: OpenNodes, rows: Rows, workers: Workers) -> Found:
    settings, found = layout.settings, np.zeros((len(entries), len(nodes.start), FIELDS))
    found[:, :, GAIN] = -np.inf
    has_sides = len(layout.categories) and not settings.multiway
    sides = np.empty(entries.shape if has_sides else (0, 0), np.int8)

    def search_columns(first: int, stride: int) -> None:
        if len(numbers := layout.numbers[first::stride].copy()):
            given = entries, numbers, nodes
            if layout.has_plain_cuts and not len(rows.weights):
                targets = rows.labels if len(rows.labels) else rows.values
                blocks = np.empty((len(targets) // BLOCK, 2))
                find_plain_cuts(*given, targets, settings.min_leaf - SLACK, blocks, found)
            else:
                counts = np.empty((3 + 2 * _CACHE_LINE, layout.width))[_CACHE_LINE:]
                find_cuts(*given, rows, settings, layout.close, layout.trends, counts, found)
        if len(categories := layout.categories[stride - 1 - first :: stride].copy()):
            given = entries, categories, nodes
            scratch = Scratch.of(layout.levels.max(), layout.width)
            if settings.multiway:
                find_branches(*given, rows, settings, scratch.table, scratch.left, found)
            else:
                find_subsets(*given, rows, settings, layout.levels, scratch, sides, found)

    workers.stripe(search_columns, len(entries) * len(rows.origin))
    return Found(found, sides)
