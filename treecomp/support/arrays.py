"""Arrays. Their names state the intent: NumPy's stubs lose the dtype too often to check it."""

from typing import Any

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
