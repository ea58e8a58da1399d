"""Sorting each column, once."""

from collections.abc import Sequence

import numpy as np

from treecomp.learning.grow.entries import IS_MISSING, NEW_VALUE, ROW_SHIFT
from treecomp.support.arrays import Floats, Ints
from treecomp.support.jit import Workers

_LARGEST = np.finfo(np.float64).max


def sorted_entries(columns: Sequence[Floats], size: int, workers: Workers) -> Ints:
    entries, rows = np.empty((len(columns), size), np.uint32), np.arange(size, dtype=np.uint32)

    def sort_columns(first: int, stride: int) -> None:
        keys = np.empty(size)
        for values, own in zip(columns[first::stride], entries[first::stride], strict=True):
            values.clip(-_LARGEST, _LARGEST, out=keys)
            missing = np.isnan(keys)
            if not missing.any():
                _sort(keys, rows, values, own)
                continue
            known, gaps = np.flatnonzero(~missing), np.flatnonzero(missing)
            _sort(keys.take(known), known, values, own[: len(known)])
            own[len(known) :] = gaps << ROW_SHIFT | IS_MISSING
            own[len(known)] |= NEW_VALUE

    workers.stripe(sort_columns, entries.size)
    return entries


def _sort(keys: Floats, rows: Ints, values: Floats, entries: Ints) -> None:
    """Each row's number replaces the last bits of its value, since NumPy sorts words with SIMD."""
    bits, row_mask = keys.view(np.int64), (1 << len(values).bit_length()) - 1
    bits_lost = np.bitwise_or.reduce(bits) & row_mask  # Whole numbers and float32 seldom lose any.
    bits &= ~row_mask
    bits |= rows
    keys.sort()
    np.bitwise_and(bits, row_mask, out=entries, casting="unsafe")
    bits &= ~row_mask
    is_new = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=is_new[1:])
    if bits_lost:
        _settle_ties(entries, is_new, values)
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
