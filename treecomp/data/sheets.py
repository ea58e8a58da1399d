"""Files of cells, delimited text and workbooks, as tables."""

import zipfile
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from itertools import accumulate, chain, islice
from typing import Any

import pyarrow as pa

from treecomp.data.cells import CellTable, Conventions
from treecomp.data.delimited import Batch, DelimitedFile
from treecomp.data.grid import HEAD_RECORDS, Grid, batches
from treecomp.data.one_pass import converted_table
from treecomp.data.options import ReadOptions
from treecomp.data.table import Table
from treecomp.errors import TreecompError, needs_extra, quoted, require, unknown

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


def delimited_tables(file: DelimitedFile, options: ReadOptions, streaming: bool) -> Iterator[Table]:
    conventions, grid = Conventions(options, file.delimiter), file.grid
    separated = _DELIMITERS.get(file.delimiter, quoted(file.delimiter))
    how_read = f"{file.encoding}, separated by {separated}" + ("" if grid.header else ", no header")
    parts = file.batches(streaming)
    tables: Iterator[CellTable]
    if streaming:
        groups = chain([list(islice(parts, 1))], ([part] for part in parts))
        tables = (_cell_table(grid, group, conventions, "line") for group in groups)
    else:
        whole = converted_table(file, conventions)
        tables = iter([whole or _cell_table(grid, list(parts), conventions, "line")])
    for table in tables:
        _describe(table, grid, how_read)
        if not (options.encoding or file.encoding.startswith("utf")):
            table.notices.append(
                f"The encoding was guessed to be {file.encoding}. If text looks wrong, "
                "give --encoding."
            )
        yield table


def _cell_table(grid: Grid, parts: list[Batch], conventions: Conventions, unit: str) -> CellTable:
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

    cells = {index: joined(index) for index in range(grid.width)}
    return CellTable(grid.title, grid.names, starts[-1], cells, place, conventions)


def _describe(table: CellTable, grid: Grid, how_read: str) -> None:
    conventions = table.conventions
    table.how_read, table.notices = how_read, grid.notices()
    table.reading = {
        "na": conventions.options.missing[1:],
        "header": grid.header is not None,
        "delimiter": conventions.delimiter,
        "decimal": conventions.marks,
    }


def sheet_table(path: str, title: str, wanted: Sequence[str], options: ReadOptions) -> Table:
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
            workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in (names if chosen is None else [str(chosen)])
        ]
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise TreecompError(
            f"{title} is no workbook that can be read ({error}). If it is a zip file, unpack it."
        ) from None
    filled = [sheet for sheet in sheets if sheet.height]
    require(filled, f"{title} is empty. It needs a header and rows of data.")
    typed = filled[0].to_python()
    top = (filled[0].start or (0, 0))[0] + 1
    records = [
        (number, [_as_typed(cell) for cell in cells]) for number, cells in enumerate(typed, top)
    ]
    grid = Grid.find(title, records[:HEAD_RECORDS], wanted, options)
    parts: list[Batch] = [
        (columns, rows.__getitem__) for columns, rows in batches(grid.data(records), grid.width)
    ]
    # A number cell is no text to be guessed at: it is written here with a point.
    marks = {
        name: "."
        for name, cells in zip(grid.names, zip(*typed, strict=True), strict=False)
        if any(isinstance(cell, float) and not cell.is_integer() for cell in cells)
    }
    table = _cell_table(grid, parts, Conventions(options, None, marks), "row")
    _describe(table, grid, f"sheet {quoted(filled[0].name)}")
    if len(filled) > 1:
        table.notices.append(
            f"The workbook has {len(filled)} sheets with data. Choose another with --sheet."
        )
    return table


def _as_typed(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime | date | time):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)
