"""What a CSV file's bytes show, and its converted values no longer do."""

import numpy as np

from treecomp.walk import Ints

_BLOCK = 2**19  # bytes that stay in the cache
_ZERO, _NINE, _COMMA, _PLUS = b"09,+"


def count_of(delimiter: str, data: Ints) -> int:
    blocks = (data[start : start + _BLOCK] for start in range(0, len(data), _BLOCK))
    return sum(int(np.count_nonzero(block == ord(delimiter))) for block in blocks)


def has_leading_zeros(data: Ints, delimiter: str) -> bool:
    """Whether a cell after the first could be a code such as 007."""
    mark = ord(delimiter)
    for start in range(0, len(data), _BLOCK):
        block = data[start : start + _BLOCK + 2]
        suspects = block[1:-1] == _ZERO
        suspects &= _is_edge(block[:-2], mark)
        suspects &= block[2:] >= _ZERO
        if suspects.any():
            edges = np.flatnonzero(suspects) + start
            if _digits_end_a_cell(data, edges[data[edges] != _PLUS] + 2, mark):  # not in 1e+05
                return True
    return False


def _is_edge(characters: Ints, mark: int) -> Ints:
    edge = characters <= _COMMA  # as spaces, quotes and line ends are
    return edge if mark <= _COMMA else edge | (characters == mark)


def _digits_end_a_cell(data: Ints, places: Ints, mark: int) -> bool:
    """Whether digits run from one of the places to an edge, unlike in 01/02 and 05:30."""
    while len(places):
        characters = data[places]
        places = places[(characters >= _ZERO) & (characters <= _NINE)] + 1
        if len(data) in places[-1:] or _is_edge(data[places], mark).any():
            return True
    return False
