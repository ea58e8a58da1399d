"""Opening any source of rows, whole or in batches."""

import json
import os
import shutil
import sys
import tempfile
import zipfile
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date, datetime, time
from itertools import accumulate, chain, islice
from typing import Any

import pandas as pd
import pyarrow as pa

from treecomp.data.cells import CellTable, Conventions
from treecomp.data.delimited import DAMAGED_GZIP, Batch, DelimitedFile, open_bytes
from treecomp.data.frames import FrameTable, arrow_table, frame_table
from treecomp.data.grid import HEAD_RECORDS, Grid, batches
from treecomp.data.options import ReadOptions
from treecomp.data.table import Table
from treecomp.errors import TreecompError, needs_extra, quoted, require, unknown
from treecomp.files import reading

_BATCH_ROWS = 100_000
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


@contextmanager
def whole_table(data: Any, wanted: Sequence[str], options: ReadOptions) -> Iterator[Table]:
    """A file stays open inside the block, so that an error can look up its line."""
    with _opened(data, wanted, options, streaming=False) as tables:
        yield next(tables)


@contextmanager
def table_batches(
    data: Any, wanted: Sequence[str], options: ReadOptions
) -> Iterator[Iterator[Table]]:
    with _opened(data, wanted, options, streaming=True) as tables:
        yield tables


@contextmanager
def _opened(
    data: Any, wanted: Sequence[str], options: ReadOptions, streaming: bool
) -> Iterator[Iterator[Table]]:
    if not is_path(data):
        yield iter([frame_table(data)])
        return
    path = os.fspath(data)
    title = "Standard input" if path == "-" else path
    with ExitStack() as stack:
        with reading(title):
            if path == "-" or not os.path.isfile(path):  # a pipe can be read only once
                source = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
                path = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "table")
                with open(path, "wb") as copy:
                    shutil.copyfileobj(source, copy)
        yield _tables(path, title, wanted, options, streaming)


def _tables(
    path: str, title: str, wanted: Sequence[str], options: ReadOptions, streaming: bool
) -> Iterator[Table]:
    with reading(title):
        try:
            with open_bytes(path) as file:
                start = file.read(64)
            workbook = start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
            require(
                workbook or options.sheet is None, f"{title} is no workbook, so it has no sheets."
            )
            if workbook:
                yield _sheet(path, title, wanted, options)
            elif start.startswith(b"PAR1"):
                yield from _parquet(path, title, streaming)
            elif start.lstrip(b"\xef\xbb\xbf \r\n").replace(b" ", b"").startswith((b'{"', b"[{")):
                yield from _json_lines(path, title, streaming)
            else:
                yield from _delimited(
                    DelimitedFile(path, title, wanted, options), options, streaming
                )
        except DAMAGED_GZIP as error:
            raise TreecompError(f"{title}: the gzip file is damaged ({error}).") from None


def _delimited(file: DelimitedFile, options: ReadOptions, streaming: bool) -> Iterator[Table]:
    conventions, grid = Conventions(options, file.delimiter), file.grid
    separated = _DELIMITERS.get(file.delimiter, quoted(file.delimiter))
    how_read = f"{file.encoding}, separated by {separated}" + ("" if grid.header else ", no header")
    parts = file.batches(streaming)
    groups = (
        chain([list(islice(parts, 1))], ([part] for part in parts)) if streaming else [list(parts)]
    )
    for group in groups:
        table = _cell_table(grid, group, conventions, how_read, "line")
        if not (options.encoding or file.encoding.startswith("utf")):
            table.notices.append(
                f"The encoding was guessed to be {file.encoding}. If text looks wrong, give --encoding."
            )
        yield table


def _cell_table(
    grid: Grid, parts: list[Batch], conventions: Conventions, how_read: str, unit: str
) -> Table:
    starts = [0, *accumulate(len(columns[0]) for columns, _ in parts)]

    def place(row: int) -> str:
        part = bisect_right(starts, row) - 1
        return f"{unit} {parts[part][1](row - starts[part])}"

    def joined(index: int) -> Any:
        chunks = [
            chunk
            for columns, _ in parts
            for chunk in getattr(columns[index], "chunks", [columns[index]])
        ]
        return pa.chunked_array(chunks, pa.string())

    table = CellTable(
        grid.title, grid.names, [joined(index) for index in range(grid.width)], place, conventions
    )
    table.how_read, table.notices = how_read, grid.notices()
    table.reading = {
        "na": conventions.options.missing[1:],
        "header": grid.header is not None,
        "delimiter": conventions.delimiter,
        "decimal": conventions.marks,
    }
    return table


def _sheet(path: str, title: str, wanted: Sequence[str], options: ReadOptions) -> Table:
    with needs_extra("excel"):
        import python_calamine as calamine
    try:
        with open(path, "rb") as file:
            workbook = calamine.CalamineWorkbook.from_filelike(file)
        names, chosen = workbook.sheet_names, options.sheet
        if chosen is not None and str(chosen) not in names:
            if not (str(chosen).isdecimal() and 1 <= int(chosen) <= len(names)):
                raise unknown("sheet", chosen, names)
            chosen = names[int(chosen) - 1]
        sheets = [
            workbook.get_sheet_by_name(name)
            for name in (names if chosen is None else [str(chosen)])
        ]
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise TreecompError(
            f"{title} is no workbook that can be read ({error}). If it is a zip file, unpack it."
        ) from None
    filled = [sheet for sheet in sheets if sheet.height]
    require(filled, f"{title} is empty. It needs a header and rows of data.")
    top = (filled[0].start or (0, 0))[0] + 1
    records = [
        (number, [_as_typed(cell) for cell in cells])
        for number, cells in enumerate(filled[0].to_python(), top)
    ]
    grid = Grid.find(title, records[:HEAD_RECORDS], wanted, options)
    parts: list[Batch] = [
        (columns, rows.__getitem__) for columns, rows in batches(grid.data(records), grid.width)
    ]
    table = _cell_table(grid, parts, Conventions(options), f"sheet {quoted(filled[0].name)}", "row")
    if len(filled) > 1:
        table.notices.append(
            f"The workbook has {len(filled)} sheets with data. Choose another with --sheet."
        )
    return table


def _as_typed(cell: Any) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return (
            text + "0" if text[-4:-3] == "." and "e" not in text else text
        )  # 1.234 could be thousands
    if isinstance(cell, datetime | date | time):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)


def _parquet(path: str, title: str, streaming: bool) -> Iterator[Table]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            if not streaming or not file.metadata.num_rows:
                table = arrow_table(title, file.read())
                table.unnamed |= {
                    i for i, name in enumerate(table.names) if name.startswith("__index_level_")
                }
                yield table
                return
            done = 0
            for batch in file.iter_batches(_BATCH_ROWS):
                yield arrow_table(title, batch, done)
                done += batch.num_rows
    except pa.ArrowException as error:
        raise TreecompError(f"{title}: the Parquet file is damaged ({error}).") from None


def _json_lines(path: str, title: str, streaming: bool) -> Iterator[Table]:
    def rows() -> Iterator[tuple[int, dict[str, Any]]]:
        with open_bytes(path) as file:
            for number, line in enumerate(file, 1):
                try:
                    row = json.loads(line) if line.strip() else None
                except (ValueError, RecursionError):
                    row = []
                if row is not None:
                    require(
                        isinstance(row, dict),
                        f"{title}, line {number}: JSON Lines needs one whole object on each line.",
                    )
                    yield number, row

    def table_of(chunk: list[tuple[int, dict[str, Any]]]) -> Table:
        def cells(index: int) -> Any:
            return pd.Series([row.get(names[index]) for _, row in chunk], dtype=object)

        return FrameTable(title, names, len(chunk), cells, lambda row: f"line {chunk[row][0]}")

    remaining = rows()
    chunk = list(islice(remaining, _BATCH_ROWS if streaming else None))
    # A key may first appear on the last line.
    names = list(
        {name: None for _, row in (rows() if len(chunk) == _BATCH_ROWS else chunk) for name in row}
    )
    while chunk:
        yield table_of(chunk)
        chunk = list(islice(remaining, _BATCH_ROWS))
