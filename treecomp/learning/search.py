"""The best split of each open node by each column."""

import math
from math import inf
from typing import Any, NamedTuple

import numpy as np

from treecomp.jit import allocating_helper, helper
from treecomp.learning.criteria import row_purity, split_information, term
from treecomp.learning.cuts import BLOCK, best_cut, best_plain_cut
from treecomp.learning.entries import (
    GROWING,
    ROW_SHIFT,
    Manner,
    Rows,
    Tally,
    add_row,
    clear,
    count_known,
    set_sum,
)
from treecomp.learning.subsets import best_subset, count_levels
from treecomp.walk import Floats, Ints

# The fields of a candidate split. PLACE is the first entry above a cut, or the number of levels.
GAIN, INFORMATION, PLACE, KNOWN, MISSING_LOW = range(5)
FIELDS = 5
SLACK = 1e-6  # J48 compares weights and scores this loosely


class Work(NamedTuple):
    """One thread's scratch space."""

    table: Floats
    left: Floats
    known: Floats
    missing: Floats
    keys: Floats
    order: Ints
    chosen: Ints
    blocks: Floats


@allocating_helper
def new_work(levels: int, width: int, rows: int) -> Work:
    counts = np.empty((levels + 4, width))
    keys, order, chosen = (
        np.empty(levels + 1),
        np.empty(levels + 1, np.int32),
        np.empty(levels + 1, np.int32),
    )
    return Work(
        counts[3:],
        counts[0],
        counts[1],
        counts[2],
        keys,
        order,
        chosen,
        np.empty((rows // BLOCK, 2)),
    )


@helper
def tie_tolerance(impurity: Any, manner: Manner, classes: bool) -> Any:
    """Gains this close are equal."""
    return SLACK + 0 * impurity if manner.safeguards else 1e-9 * impurity + 1e-14 * classes


@GROWING
def search(
    first: int,
    stride: int,
    entries: Ints,
    levels: Ints,
    close: tuple[Ints, Floats],
    rows: Rows,
    starts: Ints,
    tally: Tally,
    nodes: Ints,
    manner: Manner,
    found: Floats,
) -> None:
    """`levels` counts each column's categories, 0 for numbers. `close` finds `close_values`."""
    work = new_work(levels.max(), tally.table.shape[1], entries.shape[1])
    close_row, close_columns = close
    for index in range(len(nodes)):
        node = nodes[index]
        total, mean = tally.table[node], tally.mean[node]
        tolerance = tie_tolerance(tally.impurity[node], manner, len(rows.labels) > 0) * total[-2]
        for column in range(first, len(entries), stride):
            own, result = entries[column, starts[node] : starts[node + 1]], found[column, index]
            result[GAIN], result[KNOWN] = -inf, count_known(own)
            if not levels[column]:
                kept = close_row[column]
                close_values = close_columns[max(kept, 0), : close_columns.shape[1] * (kept >= 0)]
                _by_threshold(own, rows, mean, total, manner, tolerance, close_values, work, result)
            elif manner.multiway:
                _by_value(own, rows, mean, total, manner, work, result)
            else:
                count = count_levels(own, rows, mean, work.table)
                rise, left = best_subset(
                    work.table[:count], total, manner.logarithmic, manner.min_leaf, tolerance, work
                )
                _record(result, rise, term(left, True) + term(total[-2] - left, True), total, count)


@helper
def _record(result: Floats, rise: float, branch_terms: float, total: Floats, place: int) -> None:
    result[GAIN], result[PLACE] = rise / total[-2], place
    result[INFORMATION] = split_information(branch_terms, total[-2])


@helper
def _by_threshold(
    entries: Ints,
    rows: Rows,
    mean: float,
    total: Floats,
    manner: Manner,
    tolerance: float,
    close_values: Floats,
    work: Work,
    result: Floats,
) -> None:
    known, missing, left, least = int(result[KNOWN]), work.missing, work.left, manner.min_leaf
    clear(missing)
    for entry in entries[known:]:
        add_row(missing, rows, entry >> ROW_SHIFT, mean)
    # Fractional rows leave missing values out of the choice. Otherwise they try each side.
    apart = missing[-2] if manner.multiway else 0.0
    set_sum(work.known, total, missing, -1.0 if manner.multiway else 0.0)
    if manner.safeguards:
        least = max(least, min(25.0, 0.1 * work.known[-1] / (len(total) - 2)))
        if known < 2 * least - SLACK:
            return
    least -= SLACK
    plain = len(total) <= 4 and not (manner.logarithmic or manner.multiway or len(rows.weights))
    best, best_place, best_weight, tried = -inf, 0, 0.0, 0
    for missing_low in range(2 if known < len(entries) and not manner.multiway else 1):
        clear(left)
        set_sum(left, left, missing, 1.0 * missing_low)
        part = entries[: known if missing_low or manner.multiway else len(entries)]
        if plain and len(rows.labels):
            rise, place, weight, tried = best_plain_cut(
                part, rows.labels, 0.0, left, total, least, tolerance, work.blocks
            )
        elif plain:
            rise, place, weight, tried = best_plain_cut(
                part, rows.values, mean, left, total, least, tolerance, work.blocks
            )
        else:
            rise, place, weight, tried = best_cut(
                part,
                rows,
                mean,
                left,
                work.known,
                manner.logarithmic,
                least,
                tolerance,
                close_values,
            )
        if rise > best + tolerance or (rise >= best - tolerance and 0 < place < best_place):
            best, best_place, best_weight, result[MISSING_LOW] = rise, place, weight, missing_low
    if manner.safeguards and manner.logarithmic and tried:
        best -= math.log2(tried)  # the bits that it takes to say which cut was chosen
        if best < tolerance:
            return
    terms = term(best_weight, True) + term(work.known[-2] - best_weight, True) + term(apart, True)
    _record(result, best, terms, total, best_place)


@helper
def _by_value(
    entries: Ints,
    rows: Rows,
    mean: float,
    total: Floats,
    manner: Manner,
    work: Work,
    result: Floats,
) -> None:
    count = count_levels(entries[: int(result[KNOWN])], rows, mean, work.table)
    known, parts, terms, large = work.known, 0.0, 0.0, 0
    clear(known)
    for level in range(count):
        branch = work.table[level]
        set_sum(known, known, branch, 1.0)
        parts += row_purity(branch, manner.logarithmic)
        terms += term(branch[-2], True)
        large += branch[-1] >= manner.min_leaf - SLACK
    # C4.5 asks its minimum of two branches only; so must any tree whose leaves may be fractions.
    if large >= 2 and (large == count or manner.safeguards or manner.min_leaf <= 1):
        rise = parts - row_purity(known, manner.logarithmic)
        _record(result, rise, terms + term(total[-2] - known[-2], True), total, count)
