"""Large, clean CSV files, which pandas converts in one pass.

The result must be what reading every cell as text would give. Where pandas could differ without
saying so, a check finds that, and the file or the column is read as text after all.
"""

import codecs
import os
import threading
import warnings
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treecomp.data.buffers import are_plain_words, holds_any, joined_bytes
from treecomp.data.cells import MARK_SAMPLE, CellTable, Conventions
from treecomp.data.column import Column
from treecomp.data.delimited import DelimitedFile
from treecomp.data.options import MISSING_SPELLINGS, ReadOptions
from treecomp.data.raw_bytes import count_of, has_leading_zeros
from treecomp.data.spellings import BOOLEANS, NUMBER, matching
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


def converted_table(file: DelimitedFile, conventions: Conventions) -> ConvertedTable | None:
    options = conventions.options
    if not _is_worth_trying(file, options):
        return None
    with ThreadPoolExecutor(1) as pool:
        zeros = pool.submit(lambda: has_leading_zeros(file.raw_rows(), file.delimiter))
        frame = _converted(file, options.missing)
    texts = None if frame is None or zeros.result() else _texts(frame)
    if frame is None or texts is None or not _is_regular(file, frame, texts):
        return None
    return ConvertedTable(file, frame, texts, conventions)


def _is_worth_trying(file: DelimitedFile, options: ReadOptions) -> bool:
    usual = (
        file.large_and_simple
        and file.is_utf8_on_disk
        and file.delimiter in ",\t|"  # between semicolons, 1.234 may well be over a thousand
        # pandas counts titles and blank lines in its own way
        and file.grid.first_line == (1 if file.grid.header is None else 2)
        and options.na is None
        and options.decimal is None
    )
    if not usual:
        return False
    head = b"\n" + file.raw_rows()[: 2**16].tobytes().removeprefix(codecs.BOM_UTF8)
    return not has_leading_zeros(np.frombuffer(head, np.uint8), file.delimiter)


def _converted(file: DelimitedFile, missing: list[str]) -> pd.DataFrame | None:
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame: pd.DataFrame = pd.read_csv(
                os.path.abspath(file.path),
                sep=file.delimiter,
                header=None,
                skiprows=file.grid.first_line - 1,
                compression=None,
                keep_default_na=False,
                na_values=missing,
            )
    except (ValueError, OverflowError):  # reading it as text will name the cause and the place
        return None
    return frame if frame.shape[1] == file.grid.width else None


def _texts(frame: pd.DataFrame) -> dict[int, Any] | None:
    """The text columns. None if pandas lost the text of one, or found numbers it cannot read."""
    texts = {}
    for index, (_, series) in enumerate(frame.items()):
        if isinstance(series.dtype, pd.StringDtype):
            texts[index] = cells = pa.chunked_array(series)
            head = cells[:MARK_SAMPLE]
            # Such numbers may have decimal commas, and then 1.234 beside them is in doubt.
            if holds_any(head, b",") and matching(pc.utf8_trim_whitespace(head), NUMBER[","]).any():
                return None
        elif series.dtype == object and pd.api.types.infer_dtype(series) != "boolean":
            return None
    return texts


def _is_regular(file: DelimitedFile, frame: pd.DataFrame, texts: Mapping[int, Any]) -> bool:
    """No short or blank row, repeated header or cell of several lines to look into."""
    last = frame.shape[1] - 1
    has_empty = last in texts and not pc.min(pc.binary_length(texts[last])).as_py()
    if has_empty or frame[last].hasnans:  # pandas pads a short row
        quoted = count_of(file.delimiter, file.raw_rows()) - len(frame) * last
        parts = (part for cells in texts.values() for part in joined_bytes(cells))
        if quoted and quoted != sum(part.count(file.delimiter.encode()) for part in parts):
            return False
    if any(holds_any(cells, b"\r\n") for cells in texts.values()):
        return False
    converted = [index for index in range(frame.shape[1]) if index not in texts]
    # A header among the rows would have kept a column with a word for its name as text.
    header = file.grid.header
    if not any(header is None or _is_word(header[index].strip()) for index in converted):
        return False
    blank = np.flatnonzero(frame[converted[0]].isna())
    for index in (*converted[1:], *texts):
        if len(blank) and index in texts:
            blank = blank[~matching(pc.utf8_trim_whitespace(texts[index].take(blank)), ".")]
        elif len(blank):
            blank = blank[frame[index].take(blank).isna()]
    return not len(blank)


def _is_word(name: str) -> bool:
    special = name in MISSING_SPELLINGS or name.lower() in (*BOOLEANS, "inf", "infinity")
    return name[:1].isalpha() and not special
