"""The best threshold in each node's sorted entries."""

import math
from math import inf
from typing import Any

import numpy as np

from treecomp.learning.grow.criteria import (
    LAST_MASS,
    SIZE,
    TOTALS,
    WEIGHT,
    purity,
    row_purity,
    term,
)
from treecomp.learning.grow.entries import (
    GAIN,
    IS_MISSING,
    KNOWN,
    MISSING_LOW,
    NEW_VALUE,
    PLACE,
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

J48_GAP = 1e-5
BLOCK = 16


@kernel
def find_cuts(
    entries: Ints,
    columns: Ints,
    nodes: OpenNodes,
    rows: Rows,
    settings: SplitSettings,
    close: tuple[Ints, Floats],
    trends: Floats,
    counts: Floats,
    found: Floats,
) -> None:
    """Missing values try each side, unless their rows are shared. `close` finds `close_values`."""
    left, judged, missing, (close_row, close_columns) = counts[0], counts[1], counts[2], close
    for node in range(len(nodes.start)):
        total, mean, tolerance = nodes.total[node], nodes.mean[node], nodes.tolerance[node]
        for column in columns:
            own, candidate = (
                entries[column, nodes.start[node] : nodes.stop[node]],
                found[column, node],
            )
            candidate[KNOWN] = known = count_known(own)
            clear(missing)
            for place in range(known, len(own)):
                add_row(missing, rows, own[place] >> ROW_SHIFT, mean)
            set_sum(judged, total, missing, -1.0 if settings.multiway else 0.0)
            least = settings.min_leaf
            if settings.safeguards:
                least = max(least, min(25.0, 0.1 * judged[SIZE] / (len(total) - TOTALS)))
                if max(known, judged[SIZE]) < 2 * least - SLACK:
                    continue
            kept = close_row[column]
            close_values = close_columns[max(kept, 0), : close_columns.shape[1] * (kept >= 0)]
            best, best_place, low, tried = -inf, 0, 0.0, 0
            for missing_low in range(2 if known < len(own) and not settings.multiway else 1):
                clear(left)
                set_sum(left, left, missing, float(missing_low))
                rise, place, weight, tried = best_cut(
                    own[: known if missing_low or settings.multiway else len(own)],
                    rows,
                    mean,
                    left,
                    judged,
                    settings.logarithmic,
                    least - SLACK,
                    tolerance,
                    close_values,
                    trends[column],
                    settings.watched,
                )
                if _beats(rise, place, best, best_place, tolerance):
                    best, best_place, low, candidate[MISSING_LOW] = rise, place, weight, missing_low
            if settings.safeguards and settings.logarithmic and tried:
                best -= math.log2(tried)  # It takes so many bits to say which cut was chosen.
                if best < tolerance:
                    continue
            terms = term(low, True) + term(judged[WEIGHT] - low, True)
            apart = missing[WEIGHT] if settings.multiway else 0.0
            record(candidate, best, best_place, terms, apart, total[WEIGHT])


@helper
def _beats(rise: float, place: int, best: float, best_place: int, tolerance: float) -> bool:
    """Of two cuts that tie, the lower wins."""
    return rise > best + tolerance or (rise >= best - tolerance and 0 < place < best_place)


@helper
def best_cut(
    entries: Ints,
    rows: Rows,
    mean: float,
    left: Floats,
    total: Floats,
    logarithmic: bool,
    least: float,
    tolerance: float,
    close_values: Floats,
    trend: float,
    watched: int,
) -> Any:
    """Move entries to the left, which starts as given, and score each boundary between values.

    Returns the rise in purity, the place, the weight to its left, and the number of cuts tried.
    `close_values` is the column, if some of its values lie within J48's gap.
    With a `trend`, the `watched` mass must rise that way across the cut, per unit of weight.
    """
    values = 0
    for place in range(len(entries)):
        values += int(entries[place] & NEW_VALUE)
    # With few values or few classes, summing the terms at each cut beats keeping them up to date.
    afresh = values * (len(total) - TOTALS) <= 2 * len(entries)
    left_terms, right_terms = _terms(left, total, logarithmic)
    left_weight, left_size, weight, size = left[WEIGHT], left[SIZE], total[WEIGHT], total[SIZE]
    best, best_place, best_weight, tried = -inf, 0, 0.0, 0
    classes = len(rows.labels) > 0
    skips = classes and logarithmic and not (len(close_values) or len(rows.sizes))
    for place in range(len(entries)):
        row = entries[place] >> ROW_SHIFT
        if entries[place] & NEW_VALUE and place and least <= left_size <= size - least:
            previous = entries[place - 1] >> ROW_SHIFT
            is_allowed = (
                not len(close_values)
                or close_values[rows.origin[previous]] + J48_GAP < close_values[rows.origin[row]]
            )
            tried += is_allowed
            # Between two rows of one class, a cut on either side scores as well at least (Fayyad
            # and Irani, 1992). That spares the logarithms, if both of those cuts are tried.
            is_dominated = (
                skips
                and 1 < place < len(entries) - 1
                and rows.labels[row] == rows.labels[previous]
                and entries[place - 1] & entries[place + 1] & NEW_VALUE
                and least + 1 <= left_size <= size - least - 1
            )
            if is_allowed and not is_dominated:
                if afresh:
                    left_terms, right_terms = _terms(left, total, logarithmic)
                right = purity(right_terms, weight - left_weight, logarithmic)
                if classes:  # What rounding leaves of a large sum must not pass for purity.
                    right = min(right, weight - left_weight)
                score = purity(left_terms, left_weight, logarithmic) + right
                if score > best + tolerance and (
                    trend * (total[watched] * left_weight - left[watched] * weight) >= 0
                    or entries[place] & IS_MISSING
                ):
                    best, best_place, best_weight = score, place, left_weight
        row_weight = rows.weights[row] if len(rows.weights) else 1.0
        left_weight += row_weight
        left_size += rows.sizes[row] if len(rows.sizes) else 1.0
        if classes:
            slot = rows.labels[row]
            old, rest = left[slot], total[slot] - left[slot]
            left[slot] = old + row_weight
            if not afresh:
                left_terms += term(old + row_weight, logarithmic) - term(old, logarithmic)
                right_terms += term(rest - row_weight, logarithmic) - term(rest, logarithmic)
        else:
            left[0] += row_weight * (rows.values[row] - mean)
    return best - row_purity(total, logarithmic), best_place, best_weight, tried


@helper
def _terms(left: Floats, total: Floats, logarithmic: bool) -> Any:
    left_terms = right_terms = 0.0
    for slot in range(len(total) - TOTALS):
        left_terms += term(left[slot], logarithmic)
        right_terms += term(total[slot] - left[slot], logarithmic)
    return left_terms, right_terms


@kernel
def find_plain_cuts(
    entries: Ints,
    columns: Ints,
    nodes: OpenNodes,
    targets: Any,
    least: float,
    blocks: Floats,
    found: Floats,
) -> None:
    """The same for unweighted rows and squares, where one running sum says it all."""
    for node in range(len(nodes.start)):
        size, tolerance = nodes.total[node, SIZE], nodes.tolerance[node]
        average = nodes.mean[node] + nodes.total[node, LAST_MASS] / size
        scale = size * (nodes.total.shape[1] - TOTALS)
        for column in columns:
            own = entries[column, nodes.start[node] : nodes.stop[node]]
            found[column, node, KNOWN] = known = count_known(own)
            best, best_place = -inf, 0
            for missing_low in range(1 + (known < len(own))):
                stop, excess = known if missing_low else len(own), 0.0
                for place in range(stop, len(own)):
                    excess += targets[own[place] >> ROW_SHIFT] - average
                score, place = _best_plain_cut(
                    own[:stop], targets, average, excess, size, least, tolerance / scale, blocks
                )
                if _beats(score * scale, place, best, best_place, tolerance):
                    best, best_place = score * scale, place
                    found[column, node, MISSING_LOW] = missing_low
            found[column, node, GAIN], found[column, node, PLACE] = best / size, best_place


@helper
def _best_plain_cut(
    entries: Ints,
    targets: Any,
    average: float,
    start: float,
    size: float,
    least: float,
    tolerance: float,
    blocks: Floats,
) -> Any:
    """The node's other rows are on the left already, and their excess is the `start`.

    With k of n rows on the left, and their targets s above the node's average in sum, purity
    rises by n times the score s² / (k(n - k)); twice that for two classes. A first pass only adds
    up blocks of entries. That bounds s within each, and the second skips those that cannot win.
    """
    whole_blocks = len(entries) // BLOCK if len(entries) > 4 * BLOCK else 0
    excess, count, bar = start, size - len(entries), -1.0
    for block in range(whole_blocks):
        first, net, gross = np.uint64(block * BLOCK), 0.0, 0.0
        if entries[first] & NEW_VALUE and block and least <= count <= size - least:
            bar = max(bar, excess * excess / (count * (size - count)) * (1 - 1e-9) - 2 * tolerance)
        for place in range(BLOCK):
            deviation = targets[entries[first + np.uint64(place)] >> ROW_SHIFT] - average
            net += deviation
            gross += abs(deviation)
        blocks[block, 0], blocks[block, 1] = net, abs(excess + net / 2) + gross / 2
        excess += net
        count += BLOCK

    excess, count = start, size - len(entries)
    best, best_place = -inf, 0
    for block in range(whole_blocks + 1):
        stop = len(entries)
        if block < whole_blocks:
            stop, after, reach = (block + 1) * BLOCK, count + BLOCK, blocks[block, 1]
            if reach * reach < bar * min(count * (size - count), after * (size - after)):
                excess, count = excess + blocks[block, 0], after
                continue
        for place in range(block * BLOCK, stop):
            entry, balance = entries[np.uint64(place)], count * (size - count)
            if (
                excess * excess > bar * balance
                and entry & NEW_VALUE
                and place
                and least <= count <= size - least
            ):
                best, best_place = excess * excess / balance, place
                bar = best + tolerance
            excess += targets[entry >> ROW_SHIFT] - average
            count += 1.0
    return best, best_place
