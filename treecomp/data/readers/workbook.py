"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from datetime import date, datetime, time
from itertools import islice
from typing import Any

import numpy as np

from treecomp.data.header import loosely
from treecomp.data.readers.grid import HEAD_RECORDS, Grid, batches
from treecomp.data.readers.sheets import Sheet, sheets_of
from treecomp.data.readers.source import Source
from treecomp.data.table import Table
from treecomp.support.errors import quoted, require

HAS_SHEETS = NEEDS_A_FILE = True
_FEW_ROWS = 10


def recognises(start: bytes) -> bool:
    return start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def tables(source: Source) -> Iterator[Table]:
    sheets = [sheet for sheet in sheets_of(source) if sheet.height]
    require(sheets, f"{source.title} is empty. It needs a header and rows of data.")
    sheet = _with_the_data(source, sheets) if sheets[1:] else sheets[0]
    typed = dict(sheet.rows())
    records = [(number, [_as_typed(cell) for cell in cells]) for number, cells in typed.items()]
    grid = Grid.find(source, records[:HEAD_RECORDS])
    data = list(grid.data(records))
    grid.blank_rows += max(typed) - min(typed) + 1 - len(typed)  # Long gaps were left out.
    table = grid.table(list(batches(iter(data), grid.width)), "row")
    table.how_read = f"sheet {quoted(sheet.name)}"
    number_cells = {}
    for index in range(grid.width):
        cells = [typed[number][index] for number, _ in data]
        number_cells[index] = np.array([type(cell) in (int, float) for cell in cells], bool)
        # A number cell is no text to be guessed at: it is written here with a point.
        if any(isinstance(cell, float) and not cell.is_integer() for cell in cells):
            table.marks[index] = "."
    table.number_cells = number_cells
    if len(sheets) > 1:
        table.notices.append(
            f"The workbook has {len(sheets)} sheets with data, and {quoted(sheet.name)} was read. "
            "Choose another with --sheet."
        )
    yield table


def _with_the_data(source: Source, sheets: list[Sheet]) -> Sheet:
    """The first sheet with the wanted columns that is neither a codebook nor a few notes."""
    heads = [
        [[loosely(_as_typed(c)) for c in row] for _, row in islice(own.rows(), HEAD_RECORDS)]
        for own in sheets
    ]
    names = source.wanted.names[:-1] if source.wanted.every_row else source.wanted.names
    wanted = set(map(loosely, names))
    headers = [
        max((set(row) - {""} for row in head[:10]), key=len, default=set()) for head in heads
    ]

    def rank(place: int) -> tuple[int, bool, bool]:
        head, sheet = heads[place], sheets[place]
        found = max((len(wanted.intersection(row)) for row in head), default=0)
        columns = [set(column) for column in zip(*head, strict=True)]
        others = headers[:place] + headers[place + 1 :]
        is_codebook = any(
            len(own & c) > max(1, len(own) / 2 - 1) for own in others for c in columns
        )
        is_small = sheet.height <= _FEW_ROWS and 3 * sheet.height <= max(s.height for s in sheets)
        is_notes = len(headers[place]) < 2 or (is_small and not source.wanted.every_row)
        return found, not is_codebook, not is_notes

    return sheets[max(range(len(sheets)), key=rank)]


def _as_typed(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime | date | time):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)
