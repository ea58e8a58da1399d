"""A CSV file whose numbers and booleans pandas has converted already."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from treecomp.data.buffers import are_plain_words
from treecomp.data.cells import MARK_SAMPLE, CellTable, Conventions
from treecomp.data.column import Column
from treecomp.data.delimited import DelimitedFile
from treecomp.data.strays import may_be_numbers


class ConvertedTable(CellTable):
    """It holds the cells of text columns alone, and reads others again if they are needed."""

    def __init__(
        self,
        file: DelimitedFile,
        frame: pd.DataFrame,
        texts: Mapping[int, Any],
        conventions: Conventions,
    ) -> None:
        def place(row: int) -> str:
            return f"line {file.line_of(row)}"

        super().__init__(file.title, file.grid.names, len(frame), texts, place, conventions)
        self._file, self._series = file, [series for _, series in frame.items()]
        self._reread: dict[int, Any] = {}
        self._lock = threading.Lock()

    def original(self, index: int) -> Any:
        with self._lock:
            if index not in self._reread:  # mostly to see how gaps were spelt
                gapped = self._series[index].hasnans
                alike = [i for i, series in enumerate(self._series) if series.hasnans == gapped]
                self._reread |= self._file.columns(alike)
            return self._reread[index]

    def release(self) -> None:
        self._series, self._reread = [], {}
        super().release()

    def guess(self, index: int, categorical: bool = False) -> Column:
        if index in self.cells:
            return super().guess(index, categorical)
        name, series = self.names[index], self._series[index]
        values = np.array(series, np.float64)
        if series.dtype.kind in "bO":
            return Column.of_booleans(name, values)
        column = Column(name, "number", values)
        if len(column.huge_rows()) or (categorical and not column.whole):
            return super().guess(index, categorical)
        if not column.whole:
            self.conventions.marks[name] = "."
        return column.as_codes() if categorical else column

    def series(self, index: int, categorical: bool = False) -> Any:
        if not categorical and self._is_final(index):
            return self._series[index]
        return super().series(index, categorical)

    def _is_final(self, index: int) -> bool:
        """Whether guessing would leave the column as pandas made it."""
        series = self._series[index]
        if index in self.cells:
            return are_plain_words(self.cells[index]) or self._stays_text(self.cells[index])
        if series.dtype == object:
            return False
        column = Column(self.names[index], "number", series.to_numpy())
        typed_alike = series.dtype.kind in "ib" or not column.whole or bool(column.missing)
        return typed_alike and not len(column.huge_rows())

    def _stays_text(self, cells: Any) -> bool:
        repeats = len(pc.unique(cells[:MARK_SAMPLE])) < MARK_SAMPLE
        words = pc.unique(cells) if repeats else cells
        return self._cleaned(words).equals(words) and not may_be_numbers(words)
