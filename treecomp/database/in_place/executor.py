"""What Spark's executors run. It travels with each job, so it imports nothing of treecomp.

The binned rows are packed once into blocks of bytes, which Spark caches. Each scan sends the rows
of a block down the tree with NumPy, and adds them to its partition's count table.
"""

from collections.abc import Iterable, Iterator, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

_CELLS_IN_A_BLOCK = 2**20
_EMPTY = {"sum": 0, "min": np.inf, "max": -np.inf}
_COMBINE: dict[str, Any] = {"sum": np.add, "min": np.minimum, "max": np.maximum}


class Packing(NamedTuple):
    """It takes each row as one array, which Spark hands over twice as fast as columns."""

    cuts: Sequence[Sequence[float] | None]  # A feature without any has its bins already.
    bins: Sequence[int]
    others: Sequence[str]  # These columns follow the features.

    def __call__(self, batches: Iterable[Any]) -> Iterator[Any]:
        waiting, width = [], len(self.bins) + len(self.others)
        for batch in batches:
            cells = batch.column(0).flatten().to_numpy(zero_copy_only=False)
            waiting.append(cells.reshape(-1, width).T.copy())
            if sum(part.size for part in waiting) >= _CELLS_IN_A_BLOCK:
                yield self._block(np.hstack(waiting))
                waiting = []
        if any(part.size for part in waiting):
            yield self._block(np.hstack(waiting))

    def _block(self, table: Any) -> Any:
        """A missing value takes the bin after the others."""
        columns = list(table)
        for index, (cuts, bins) in enumerate(zip(self.cuts, self.bins, strict=True)):
            found = table[index] if cuts is None else _bins_of(table[index], cuts)
            columns[index] = np.where(np.isnan(table[index]), bins, found)
        names = [*map(str, range(len(self.bins))), *self.others]
        block, sink = pa.record_batch(list(map(_narrowed, columns)), names), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, block.schema) as writer:
            writer.write_batch(block)
        return pa.record_batch([pa.array([sink.getvalue().to_pybytes()])], ["block"])


def _narrowed(values: Any) -> Any:
    if not 0 <= values.min() <= values.max() < 2**16:
        return values
    narrow = values.astype(np.min_scalar_type(int(values.max())))
    return narrow if (narrow == values).all() else values


def _bins_of(values: Any, cuts: Sequence[float]) -> Any:
    """How many cuts lie below each value. Unlike searchsorted, it has no branch to mispredict."""
    size = 2 ** len(cuts).bit_length()
    padded = np.append(cuts, np.full(size - len(cuts), np.inf))
    found = np.zeros(len(values), np.intp)
    while size > 1:
        found += found + (values > padded[size // 2 - 1 :: size].take(found))
        size //= 2
    return found


class Routing(NamedTuple):
    """A tree over bins. A leaf tests some column too, and leads to itself."""

    column: Any
    start: Any  # Each node's ways start here, and there is one for each bin of its column.
    ways: Any
    slot: Any  # A row that ends at a node is counted there, unless this is -1.
    depth: int

    def slots(self, bins: Any) -> Any:
        rows = np.arange(bins.shape[1])
        node, cells, offsets = np.zeros_like(rows), bins.ravel(), self.column * len(rows)
        for _ in range(self.depth):
            node = self.ways.take(self.start.take(node) + cells.take(offsets.take(node) + rows))
        return self.slot.take(node)


class Scan(NamedTuple):
    """It yields a key, and then a column for each of the `aggregates`."""

    routing: Routing
    offsets: Sequence[int]
    by_bins: bool  # Otherwise all rows are in cell 0.
    classes: int
    sizes: tuple[int, int]  # A row counts as so many times n, and so many times held.
    weighted: bool
    amounts: Sequence[str]
    shifts: range  # An amount is summed in parts that start at these bits, so that none overflows.
    is_dense: bool  # A table of all keys fits in memory.

    @property
    def aggregates(self) -> list[str]:
        sums = ["sum"] * (1 + len(self.amounts) * len(self.shifts))
        return sums if self.classes else [*sums, "min", "max"]

    @property
    def shape(self) -> tuple[int, int, int]:
        cells = self.offsets[-1] + 1 if self.by_bins else 1
        return int(self.routing.slot.max()) + 1, max(self.classes, 1), cells

    def __call__(self, batches: Iterable[Any]) -> Iterator[Any]:
        tables = self._tables(prod(self.shape) * self.is_dense)
        for packed in (cell for batch in batches for cell in batch.column(0)):
            block = pa.ipc.open_stream(packed.as_buffer()).read_next_batch()
            for keys, values in self._cells(block):
                if self.is_dense:
                    self._add(tables, keys, values)
                else:
                    keys, places = np.unique(keys, return_inverse=True)
                    self._add(own := self._tables(len(keys)), places, values)
                    yield self._batch(keys, own)
        keys = np.flatnonzero(tables[0])
        yield self._batch(keys, [table[keys] for table in tables])

    def _cells(self, block: Any) -> Iterator[tuple[Any, list[Any]]]:
        """For each column, the rows' keys and what they add."""
        features = block.columns[: len(self.offsets) - 1]
        bins = np.array([column.to_numpy() for column in features] or [np.zeros(len(block), "u1")])
        slots, (_, classes, cells) = self.routing.slots(bins), self.shape
        n, held = (block[name].to_numpy().astype(np.int64) for name in ("n", "held"))
        sizes = self.sizes[0] * n + self.sizes[1] * held
        is_counted = (slots >= 0) & (sizes > 0) & (not self.weighted or block["w"].to_numpy() > 0)
        rows = slice(None) if is_counted.all() else np.flatnonzero(is_counted)
        y, values = block["y"].to_numpy()[rows], [sizes[rows]]
        for name in self.amounts:
            rest = block[name].to_numpy()[rows].astype(np.int64)
            for _ in self.shifts[1:]:
                values.append((rest & (1 << self.shifts.step) - 1) * values[0])
                rest >>= self.shifts.step
            values.append(rest * values[0])
        values += [] if self.classes else [y.astype(np.float64)] * 2
        base = (slots[rows] * classes + (y.astype(np.int64) if self.classes else 0)) * cells
        if not self.by_bins:
            yield base, values
            return
        for own, offset in zip(bins[:, rows], self.offsets, strict=False):
            yield base + own + offset, values

    def _tables(self, size: int) -> list[Any]:
        return [np.full(size, _EMPTY[name]) for name in self.aggregates]

    def _add(self, tables: list[Any], places: Any, values: list[Any]) -> None:
        for name, table, own in zip(self.aggregates, tables, values, strict=True):
            _COMBINE[name].at(table, places, own)

    def _batch(self, keys: Any, tables: list[Any]) -> Any:
        return pa.record_batch([keys, *tables], ["key", *(f"v{i}" for i in range(len(tables)))])
