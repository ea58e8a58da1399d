"""Sorting each column, once."""

from collections.abc import Sequence

import numpy as np

from treecomp.learning.grow.entries import IS_MISSING, NEW_VALUE, ROW_SHIFT
from treecomp.support.arrays import Floats, Ints
from treecomp.support.jit import Workers


def sorted_entries(columns: Sequence[Floats], size: int, workers: Workers) -> Ints:
    entries, rows = np.empty((len(columns), size), np.uint32), np.arange(size, dtype=np.uint32)

    def sort_columns(first: int, stride: int) -> None:
        keys = np.empty(size, np.int64)
        for values, own in zip(columns[first::stride], entries[first::stride], strict=True):
            missing = np.isnan(values)
            if not missing.any():
                _sort(values, rows, values, keys, own)
                continue
            known, gaps = np.flatnonzero(~missing), np.flatnonzero(missing)
            _sort(values.take(known), known, values, keys[: len(known)], own[: len(known)])
            own[len(known) :] = gaps << ROW_SHIFT | IS_MISSING
            own[len(known)] |= NEW_VALUE

    workers.stripe(sort_columns, entries.size)
    return entries


def _sort(known: Floats, rows: Ints, column: Floats, keys: Ints, entries: Ints) -> None:
    """Each row's number replaces the last bits of its value, since NumPy sorts words with SIMD."""
    bits, row_mask = known.view(np.int64), (1 << len(column).bit_length()) - 1
    np.bitwise_and(bits, ~row_mask, out=keys)
    keys |= rows
    keys.sort()
    negative = keys[: keys.searchsorted(0)]
    negative[:] = negative[::-1]  # As whole numbers, their bits are in the reverse order.
    np.bitwise_and(keys, row_mask, out=entries, casting="unsafe")
    keys &= ~row_mask
    leading, is_new = keys.view(np.float64), np.ones(len(keys), np.bool_)
    np.not_equal(leading[1:], leading[:-1], out=is_new[1:])
    if not is_new.all() and np.bitwise_or.reduce(bits) & row_mask:
        _settle_ties(entries, is_new, column)
    entries <<= ROW_SHIFT
    entries |= is_new


def _settle_ties(rows: Ints, is_new: Ints, values: Floats) -> None:
    """Put in order, and tell apart, the values that share their leading bits."""
    tied = np.flatnonzero(~(is_new & np.append(is_new[1:], True)))
    exact = values.take(rows[tied])
    if (exact[1:] < exact[:-1]).any():
        order = exact.argsort(kind="stable")
        rows[tied], exact = rows[tied[order]], exact[order]
    is_new[tied[1:]] = exact[1:] != exact[:-1]
