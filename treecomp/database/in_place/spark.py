"""Counting on Spark, whose executors run NumPy on cached blocks of bins."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import prod
from typing import Any

import numpy as np

from treecomp.database.connection import DatabaseError
from treecomp.database.in_place import executor
from treecomp.database.in_place.binning import Binned
from treecomp.database.in_place.counting import Count, Counted
from treecomp.ir.kinds import NUMBER
from treecomp.learning.fitting import Part
from treecomp.learning.grow.grown import Grown
from treecomp.support.arrays import Ints, starts_of

_SIZES = {Part.ALL: (1, 0), Part.GROWING: (1, -1), Part.HELD_OUT: (0, 1)}
_MOST_DENSE = 2**24  # An executor's table has so many numbers at most.
_MOST_FETCHED = 2**24  # Past so many numbers in all partitions' tables, Spark adds them up.
_UNFIT_PYTHON = (
    r"No module named \S+|PYTHON_VERSION_MISMATCH|PACKAGE_NOT_INSTALLED|Cannot run program"
)


@contextmanager
def counting_on_spark(binned: Binned, rows: int) -> Iterator[Count]:
    """`rows` is the sum of n."""
    from pyspark import cloudpickle

    cloudpickle.register_pickle_by_value(executor)
    with binned.survey.database.asking():
        blocks = _Blocks(binned, rows)
    try:
        yield blocks.count
    finally:
        with suppress(Exception):  # The session may be gone, and that error is the one to show.
            blocks.frame.unpersist()


class _Blocks:
    def __init__(self, binned: Binned, rows: int) -> None:
        self.binned, self.session = binned, binned.survey.database.connection
        self.shifts = range(0, 62, 62 - rows.bit_length())
        amounts = dict.fromkeys(binned.amounts(False) + binned.amounts(bool(binned.weights)))
        self.name_of = {amount: f"a{index}" for index, amount in enumerate(amounts)}
        others = {name: name for name in ["y", "n", "held", *["w"] * bool(binned.weights)]}
        others |= self.name_of
        cells = [*(f"b{index}" for index in range(len(binned.features))), *others]
        row = ", ".join(f"CAST({cell} AS DOUBLE)" for cell in cells)
        table = self.session.sql(f"SELECT array({row}) AS cells FROM ({binned.query()}) AS binned")
        packing = executor.Packing(
            [own.cuts.tolist() if own.kind is NUMBER else None for own in binned.features],
            [own.bins for own in binned.features],
            list(others.values()),
        )
        self.frame = self._mapped(table, packing, "block binary").cache()
        self.partitions = 0  # The first scan returns a row or more for each.

    def _mapped(self, frame: Any, function: Any, schema: str) -> Any:
        """Left to itself, a local Spark takes whichever Python comes first on the PATH."""
        context = vars(self.session).get("_sc")
        if not context or not context.master.startswith("local") or "PYSPARK_PYTHON" in os.environ:
            return frame.mapInArrow(function.__call__, schema)
        usual, context.pythonExec = context.pythonExec, sys.executable
        try:
            return frame.mapInArrow(function.__call__, schema)
        finally:
            context.pythonExec = usual

    def count(self, grown: Grown | None, part: Part, nodes: Ints | None, weighted: bool) -> Counted:
        binned, amounts = self.binned, [self.name_of[own] for own in self.binned.amounts(weighted)]
        slots = nodes if nodes is not None else np.flatnonzero(~grown.is_split if grown else [1])
        scan = executor.Scan(
            self._routing(grown, slots),
            binned.offsets.tolist(),
            nodes is not None,
            binned.classes,
            _SIZES[part],
            weighted,
            amounts,
            self.shifts,
            is_dense=True,
        )
        numbers = prod(scan.shape) * len(scan.aggregates)
        scan = scan._replace(is_dense=numbers <= _MOST_DENSE)
        is_large = numbers * self.partitions > _MOST_FETCHED or not scan.is_dense
        keys, sizes, *rest = self._run(scan, is_large)
        parts = len(amounts) * len(self.shifts)
        shape = len(amounts), len(self.shifts), len(keys)
        sums = np.ldexp(np.reshape(rest[:parts], shape), np.array(self.shifts)[:, None]).sum(axis=1)
        keys = keys * (1 if scan.by_bins else binned.cells)
        return Counted(np.column_stack([keys, sizes, *sums, *rest[parts:]]).astype(float), slots)

    def _run(self, scan: executor.Scan, is_large: bool) -> list[Any]:
        from pyspark.sql import functions

        named = {f"v{index}": name for index, name in enumerate(scan.aggregates)}
        types = (f"{own} {'long' if name == 'sum' else 'double'}" for own, name in named.items())
        with self.binned.survey.database.asking():
            frame = self._mapped(self.frame, scan, ", ".join(["key long", *types]))
            if is_large:
                totals = (functions.expr(f"{name}({own}) AS {own}") for own, name in named.items())
                frame = frame.groupBy("key").agg(*totals)
            table = _fetched(frame)
        merged = table.group_by("key").aggregate(list(named.items()))
        self.partitions = self.partitions or len(table)
        return [merged[name].to_numpy() for name in ["key", *map("_".join, named.items())]]

    def _routing(self, grown: Grown | None, slots: Ints) -> executor.Routing:
        if grown is None or not grown.is_split[0]:
            root = np.zeros(1, np.int64)
            return executor.Routing(root, root, root, root, depth=0)
        sources, routes = self.binned.features, grown.routes
        widths = np.diff(self.binned.offsets)
        column = np.where(grown.is_split, routes.feature, widths.argmin())
        start, depths = starts_of(widths[column]), np.zeros(len(column), np.int64)
        ways = np.arange(len(column)).repeat(widths[column])
        for node in np.flatnonzero(grown.is_split).tolist():
            own, source = ways[start[node] : start[node + 1]], sources[column[node]]
            (low, high, missing), span = routes.next[node], slice(*routes.listed[node])
            own[:] = low  # Unseen categories take this way too.
            own[routes.category[span]] = routes.goes[span]
            if source.kind.ordered and routes.threshold[node] < np.inf:
                own[np.searchsorted(source.cuts, routes.threshold[node], side="right") :] = high
            own[-1] = missing
            depths[own] = depths[node] + 1
        slot = np.full(len(column), -1)
        slot[slots] = np.arange(len(slots))
        return executor.Routing(column, start, ways, slot, int(depths.max()))


def _fetched(frame: Any) -> Any:
    try:
        return frame.toArrow()
    except Exception as error:  # The cause lies deep in a trace, and its class differs by client.
        if cause := re.search(_UNFIT_PYTHON, str(error)):
            raise DatabaseError(
                f"Spark's executors cannot count ({cause[0]}). They need this version of Python, "
                "with NumPy and PyArrow. PYSPARK_PYTHON chooses theirs."
            ) from None
        raise
