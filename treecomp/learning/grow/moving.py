"""Moving a level's rows to their children: they are numbered anew, and columns keep their order."""

from typing import Any, NamedTuple

import numpy as np

from treecomp.learning.grow.entries import FLAGS, IS_MISSING, NEW_VALUE, ROW_SHIFT
from treecomp.support.arrays import Ints
from treecomp.support.jit import Workers, helper, kernel


class Copies(NamedTuple):
    """Each old row has one copy or, if it is shared, several. They are listed row by row."""

    first: Ints  # Like every array of starts, it has one more at the end.
    child: Ints


class Moves(NamedTuple):
    start: Ints  # Each split's old rows begin here.
    stop: Ints
    first_child: Ints
    starts: Ints  # Each child's new rows begin here.
    new_row: Ints  # It goes by copy.
    copies: Copies | None  # Without them, each row is its own, and each split has two children.


def renumbered(
    start: Ints, stop: Ints, child: Ints, starts: Ints, workers: Workers
) -> tuple[Ints, Ints]:
    """The new row of each copy between a start and its stop, and the copy at each new row."""
    new_row, source = np.empty(len(child), np.uint32), np.empty(starts[-1], np.int64)

    def number(first: int, stride: int) -> None:
        _number(first, stride, start, stop, child, starts.copy(), new_row, source)

    workers.stripe(number, 2 * len(source))
    return new_row, source


@kernel
def _number(
    first: int,
    stride: int,
    start: Ints,
    stop: Ints,
    child: Ints,
    cursor: Ints,
    new_row: Ints,
    source: Ints,
) -> None:
    for split in range(first, len(start), stride):
        for copy in range(np.uint64(start[split]), np.uint64(stop[split])):
            place = np.uint64(cursor[child[copy]])
            cursor[child[copy]] += 1
            new_row[copy], source[place] = place, copy


def move_entries(entries: Ints, moves: Moves, wanted: Ints, target: Ints, workers: Workers) -> None:
    """A stable partition of each column, for the `wanted` splits. `target` may be `entries`."""
    bounds = moves.starts[moves.first_child]

    def move(first: int, stride: int) -> None:
        buffer = np.empty((bounds[1:] - bounds[:-1]).max(), np.uint32)
        state = None if moves.copies is None else np.empty((2, len(moves.starts)), np.int64)
        _move(first, stride, entries, *moves, wanted, buffer, state, target)

    workers.stripe(move, len(entries) * len(moves.new_row))


def select_entries(entries: Ints, chosen: Ints, workers: Workers) -> Ints:
    """The entries of some rows only, still sorted. Those of the others follow, and mean nothing."""
    size, selected = entries.shape[1], np.empty_like(entries)
    new_row = np.full(size, len(chosen), np.uint32)
    new_row[chosen] = np.arange(len(chosen))
    start, stop, children, starts = map(np.array, ([0], [size], [0, 2], [0, len(chosen), size]))
    move_entries(
        entries, Moves(start, stop, children, starts, new_row, None), start, selected, workers
    )
    return selected


@kernel
def _move(
    first: int,
    stride: int,
    entries: Ints,
    start: Ints,
    stop: Ints,
    first_child: Ints,
    starts: Ints,
    new_row: Ints,
    copies: Copies | None,
    wanted: Ints,
    buffer: Ints,
    state: Any,
    target: Ints,
) -> None:
    for split in wanted:
        low, high = first_child[split], first_child[split + 1]
        for column in range(first, len(entries), stride):
            own = entries[column, start[split] : stop[split]]
            result = target[column, starts[low] : starts[high]]
            offset = 0
            if copies is not None:  # Given None, Numba does not compile this block.
                offset = copies.first[start[split]] - start[split]
                if high - low > 2 or len(result) > len(own):
                    for child in range(low, high):
                        state[0, child], state[1, child] = starts[child] - starts[low], 0
                    _part(own, new_row, copies, state[0], state[1], buffer)
                    _copy(buffer, result)
                    continue
            _part_in_two(own, new_row[offset:], starts[low + 1], buffer, result)


@helper
def _copy(source: Ints, target: Ints) -> None:
    for place in range(len(target)):
        target[place] = source[place]


@helper
def _part_in_two(entries: Ints, new_row: Ints, middle: int, buffer: Ints, result: Ints) -> None:
    # The look-ups get a loop of their own, in which many cache misses can overlap.
    for place in range(len(entries)):
        entry = entries[place]
        buffer[place] = int(new_row[entry >> ROW_SHIFT]) << ROW_SHIFT | int(entry & FLAGS)
    # Each entry is written to both sides, and one side moves on: a branch would be mispredicted.
    # The other side keeps only the entry's lowest bit, NEW_VALUE, for the next that it takes.
    high = low_entry = high_entry = 0
    for place in range(len(entries)):
        entry = int(buffer[place])
        goes_high = int(entry >= middle << ROW_SHIFT)
        low_entry |= entry
        high_entry |= entry
        result[np.uint64(place - high)], buffer[np.uint64(high)] = low_entry, high_entry
        low_entry &= goes_high
        high_entry &= goes_high ^ 1
        high += goes_high
    _copy(buffer, result[len(entries) - high :])


@helper
def _part(
    entries: Ints, new_row: Ints, copies: Copies, cursor: Ints, last_value: Ints, buffer: Ints
) -> None:
    value = 0
    for entry in entries:
        value += int(entry & NEW_VALUE)
        row = entry >> ROW_SHIFT
        for copy in range(copies.first[row], copies.first[row + 1]):
            child = copies.child[copy]
            flags = int(entry & IS_MISSING) | NEW_VALUE * (last_value[child] != value)
            buffer[cursor[child]] = int(new_row[copy]) << ROW_SHIFT | flags
            cursor[child] += 1
            last_value[child] = value
