"""Splits by categories: a branch for each, or the best way to part them in two."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from treecomp.learning.grow.criteria import SIZE, TOTALS, WEIGHT, row_purity, term, two_way_purity
from treecomp.learning.grow.entries import (
    KNOWN,
    NEW_VALUE,
    ROW_SHIFT,
    SLACK,
    OpenNodes,
    Rows,
    SplitSettings,
    add_row,
    clear,
    count_known,
    record,
    set_sum,
)
from treecomp.support.arrays import Floats, Ints
from treecomp.support.jit import helper, kernel

FEW_LEVELS = 10  # Up to here, every subset can be tried.
_ORDERINGS = 12
_SWEEPS = 4
RARE = 2  # This flag joins the branch, 0 or 1, of a level that was pooled.


class Scratch(NamedTuple):
    """One thread's scratch space, with a place for each level."""

    table: Floats
    keys: Floats
    order: Ints
    chosen: Ints
    slots: Ints
    left: Floats

    @staticmethod
    def of(levels: int, width: int) -> Scratch:
        counts, places = np.empty((levels + 2, width)), np.empty((3, levels + 1), np.int64)
        return Scratch(counts[1:], np.empty(levels + 1), places[0], places[1], places[2], counts[0])


@kernel
def find_branches(
    entries: Ints,
    columns: Ints,
    nodes: OpenNodes,
    rows: Rows,
    settings: SplitSettings,
    table: Floats,
    known: Floats,
    found: Floats,
) -> None:
    """Each value gets a branch."""
    for node in range(len(nodes.start)):
        for column in columns:
            own, candidate = (
                entries[column, nodes.start[node] : nodes.stop[node]],
                found[column, node],
            )
            candidate[KNOWN] = stop = count_known(own)
            count = _count_levels(own[:stop], rows, nodes.mean[node], table)
            parts, terms, large, weight = 0.0, 0.0, 0, nodes.total[node, WEIGHT]
            clear(known)
            for level in range(count):
                branch = table[level]
                set_sum(known, known, branch, 1.0)
                parts += row_purity(branch, settings.logarithmic)
                terms += term(branch[WEIGHT], True)
                large += branch[SIZE] >= settings.min_leaf - SLACK
            # C4.5 asks its minimum of two branches only; so must any tree of fractional leaves.
            if large >= 2 and (large == count or settings.safeguards or settings.min_leaf <= 1):
                rise = parts - row_purity(known, settings.logarithmic)
                record(candidate, rise, count, terms, weight - known[WEIGHT], weight)


@kernel
def find_subsets(
    entries: Ints,
    columns: Ints,
    nodes: OpenNodes,
    rows: Rows,
    settings: SplitSettings,
    levels: Ints,
    scratch: Scratch,
    sides: Ints,
    found: Floats,
) -> None:
    """`sides` gets the branch of each level, by column and from the node's start on."""
    table, chosen, slots = scratch.table, scratch.chosen, scratch.slots
    for node in range(len(nodes.start)):
        start, total = nodes.start[node], nodes.total[node]
        for column in columns:
            own, candidate = entries[column, start : nodes.stop[node]], found[column, node]
            candidate[KNOWN] = count_known(own)
            present = _count_levels(own, rows, nodes.mean[node], table)
            least = settings.min_category if levels[column] > FEW_LEVELS else 0.0
            count = _pool_rare_levels(table[:present], least, slots)
            rise, left = _best_subset(
                table[:count],
                total,
                settings.logarithmic,
                settings.min_leaf,
                nodes.tolerance[node],
                scratch,
            )
            record(candidate, rise, count, term(left, True), total[WEIGHT] - left, total[WEIGHT])
            for level in range(present):
                is_rare = slots[level] < 0
                side = chosen[count - 1 if is_rare else slots[level]] != chosen[0]
                sides[column, start + level] = side + RARE * is_rare


@helper
def _count_levels(entries: Ints, rows: Rows, mean: float, table: Floats) -> int:
    """Fill the count table with a row for each distinct value, and return their number."""
    levels = 0
    for entry in entries:
        if entry & NEW_VALUE:
            clear(table[levels])
            levels += 1
        add_row(table[levels - 1], rows, entry >> ROW_SHIFT, mean)
    return levels


@helper
def _pool_rare_levels(table: Floats, least: float, slots: Ints) -> int:
    """Join the levels with fewer rows as one, and return how many are left.

    `slots` gets each level's new place in the table, where the pool's is -1: the last.
    """
    kept, rare = 0, 0
    for level in range(len(table)):
        slots[level] = -1 if table[level, SIZE] < least else kept
        if slots[level] >= 0:
            for slot in range(table.shape[1]):
                table[kept, slot], table[level, slot] = table[level, slot], table[kept, slot]
            kept += 1
        else:
            rare += 1
    for level in range(kept + 1, len(table)):
        set_sum(table[kept], table[kept], table[level], 1.0)
    return kept + min(rare, 1)


@helper
def _best_subset(
    table: Floats,
    total: Floats,
    logarithmic: bool,
    least: float,
    tolerance: float,
    scratch: Scratch,
) -> Any:
    """Mark the best left side in `scratch.chosen`; return the rise in purity, and its weight.

    With two classes or squared error, the best subset is a prefix of the levels in order of their
    average (Breiman et al., 1984), unless `least` rules that one out. With more classes and many
    levels, we take the best prefix of the order by each large class, and then move single levels.
    """
    levels, classes = len(table), 0
    for slot in range(len(total) - TOTALS):
        classes += total[slot] > 0
    best, exact, ceiling = -inf, False, inf
    orderings = min(classes, _ORDERINGS) if levels > FEW_LEVELS else 0
    for _ in range(1 if classes <= 2 else orderings):
        slot = _largest_below(total, ceiling)
        ceiling = total[slot]
        best, blocked = _try_prefixes(
            table, total, slot, logarithmic, least, tolerance, best, scratch
        )
        exact = classes <= 2 and not blocked
    if not exact and levels <= FEW_LEVELS:
        best = _try_all(table, total, logarithmic, least, tolerance, scratch)
    if best == -inf:
        return best, 0.0
    left = scratch.left
    clear(left)
    for level in range(levels):
        set_sum(left, left, table[level], float(scratch.chosen[level]))
    if not exact and levels > FEW_LEVELS:
        best = _move_levels(table, total, logarithmic, least, tolerance, best, scratch)
    return best - row_purity(total, logarithmic), left[WEIGHT]


@helper
def _largest_below(total: Floats, ceiling: float) -> int:
    largest, mass = 0, -inf
    for slot in range(len(total) - TOTALS):
        if mass < total[slot] < ceiling:
            largest, mass = slot, total[slot]
    return largest


@helper
def _try_prefixes(
    table: Floats,
    total: Floats,
    slot: int,
    logarithmic: bool,
    least: float,
    tolerance: float,
    best: float,
    scratch: Scratch,
) -> Any:
    levels, order, left = len(table), scratch.order, scratch.left
    for level in range(levels):
        scratch.keys[level], order[level] = table[level, slot] / table[level, WEIGHT], level
    _sort_by(order[:levels], scratch.keys)
    clear(left)
    length, forbidden = 0, -inf
    for place in range(levels - 1):
        set_sum(left, left, table[order[place]], 1.0)
        score = two_way_purity(left, total, logarithmic)
        if not least <= left[SIZE] <= total[SIZE] - least:
            forbidden = max(forbidden, score)
        elif score > best + tolerance:
            best, length = score, place + 1
    for place in range(levels if length else 0):
        scratch.chosen[order[place]] = place < length
    return best, forbidden > best + tolerance


@helper
def _sort_by(order: Ints, keys: Floats) -> None:
    """Shell sort: it allocates nothing, and compiles in a tenth of the time of np.argsort."""
    gap = len(order)
    while gap > 1:
        gap = max(1, gap * 5 // 11)
        for place in range(gap, len(order)):
            item, hole = order[place], place
            while hole >= gap and keys[order[hole - gap]] > keys[item]:
                order[hole] = order[hole - gap]
                hole -= gap
            order[hole] = item


@helper
def _try_all(
    table: Floats,
    total: Floats,
    logarithmic: bool,
    least: float,
    tolerance: float,
    scratch: Scratch,
) -> float:
    """In Gray-code order, each subset differs from the one before by one level."""
    left, subset, best, best_subset = scratch.left, 0, -inf, 0
    clear(left)
    for step in range(1, 1 << (len(table) - 1)):
        level = 0
        while not step >> level & 1:
            level += 1
        subset ^= 1 << level
        set_sum(left, left, table[level], 1.0 if subset >> level & 1 else -1.0)
        if least <= left[SIZE] <= total[SIZE] - least:
            score = two_way_purity(left, total, logarithmic)
            if score > best + tolerance:
                best, best_subset = score, subset
    for level in range(len(table)):
        scratch.chosen[level] = best_subset >> level & 1
    return best


@helper
def _move_levels(
    table: Floats,
    total: Floats,
    logarithmic: bool,
    least: float,
    tolerance: float,
    best: float,
    scratch: Scratch,
) -> float:
    left = scratch.left
    for _ in range(_SWEEPS):
        start = best
        for level in range(len(table)):
            sign = -1.0 if scratch.chosen[level] else 1.0
            set_sum(left, left, table[level], sign)
            score = two_way_purity(left, total, logarithmic)
            if score > best + tolerance and least <= left[SIZE] <= total[SIZE] - least:
                best, scratch.chosen[level] = score, not scratch.chosen[level]
            else:
                set_sum(left, left, table[level], -sign)
        if best == start:
            break
    return best
