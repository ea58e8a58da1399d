"""Arrays. Their names state the intent: NumPy's stubs lose the dtype too often to check it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]
Mask = NDArray[Any]


def starts_of(lengths: Ints) -> Ints:
    """Where stretches of these lengths start if they lie end to end, and where the last stops."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=starts[1:])
    return starts


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The indices in all of some stretches."""
    places = starts_of(lengths)
    indices: Ints = np.arange(places[-1]) + (starts - places[:-1]).repeat(lengths)
    return indices


class Block(NamedTuple):
    values: Floats
    starts: Ints  # Each column starts here among the values.
    step: int  # Its rows are so far apart.


def shared_block(columns: Sequence[Any]) -> Block | None:
    """The memory of columns of floats that are views of one array, as a frame's often are."""
    base = columns[0].base if columns else None
    if not (isinstance(base, np.ndarray) and base.dtype in ("f4", "f8") and base.size < 2**32):
        return None
    [stride], size = columns[0].strides, base.itemsize
    if any(c.base is not base or c.dtype != base.dtype or c.strides != (stride,) for c in columns):
        return None
    offsets = np.array([column.ctypes.data - base.ctypes.data for column in columns])
    if not base.flags.forc or stride <= 0 or stride % size or (offsets % size).any():
        return None
    values = base.ravel("K").view()
    values.flags.writeable = False  # With one type of array, Numba compiles once.
    return Block(values, offsets // size, stride // size)
