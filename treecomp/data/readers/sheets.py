"""The sheets of a workbook, and their rows."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

from treecomp.data.readers.source import Source
from treecomp.support.errors import TreecompError, needs_extra, unknown

Row = tuple[int, list[Any]]  # It has the sheet's number for the row, and its cells.
_LONGEST_GAP = 100  # Empty rows and columns past so many in a run are not kept.
_MOST_EMPTY_CELLS = 2_000_000
_DAMAGED = zipfile.BadZipFile, zlib.error, SyntaxError, KeyError, TypeError, ValueError


@dataclass(frozen=True)
class Sheet:
    name: str
    height: int
    rows: Callable[[], Iterator[Row]]


def sheets_of(source: Source) -> list[Sheet]:
    """The chosen one, or else all that are visible."""
    with needs_extra("excel"):
        import python_calamine as calamine
    try:
        with open(source.path, "rb") as file:
            workbook = calamine.CalamineWorkbook.from_filelike(file)
        names, chosen = workbook.sheet_names, source.options.sheet
        if chosen is not None and str(chosen) not in names:
            if not (str(chosen).isdecimal() and 1 <= int(chosen) <= len(names)):
                raise unknown("sheet", chosen, names)
            chosen = names[int(chosen) - 1]
        shown = calamine.SheetVisibleEnum.Visible
        visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == shown]
        wanted = visible if chosen is None else [str(chosen)]
        if _is_mostly_empty(source.path):
            return _sparse_sheets(source.path, wanted)
        loaded = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in wanted)
        return [Sheet(own.name, own.height, partial(_rows, own)) for own in loaded]
    except TreecompError:
        raise
    except (calamine.CalamineError, *_DAMAGED) as error:
        cause = str(error).partition("\n")[0]
        raise TreecompError(f"{source.title} is no workbook that can be read ({cause}).") from None


def _rows(sheet: Any) -> Iterator[Row]:
    """In one column, an empty row is a missing value."""
    (top, _), last_filled = sheet.start, 0
    for number, cells in enumerate(sheet.iter_rows(), 1):  # It starts above the first cell.
        if len(cells) == 1 or cells.count("") < len(cells):
            last_filled = number
        if number > top and number - last_filled <= _LONGEST_GAP:
            yield number, cells


def _is_mostly_empty(path: Any) -> bool:
    """Calamine holds every cell between a sheet's corners, which a stray one makes billions."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        for part in archive.infolist():
            if part.filename.startswith("xl/worksheets/") and part.filename.endswith(".xml"):
                with archive.open(part) as file:
                    corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d+)"', file.read(4096))
                letters, height = (corner[1], int(corner[2])) if corner else (b"", 0)
                width = sum(26**power * (code - 64) for power, code in enumerate(letters[::-1]))
                if width * height > _MOST_EMPTY_CELLS + part.file_size:
                    return True
    return False


def _sparse_sheets(path: Any, names: list[str]) -> list[Sheet]:
    """openpyxl is slower by the cell, but holds only those that are filled."""
    with needs_extra("excel"):
        from openpyxl import load_workbook

    # It warns of styles and extensions that it would lose in saving.
    with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
        workbook = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        return [
            _sparse_sheet(workbook[name]) for name in names if workbook[name] in workbook.worksheets
        ]


def _sparse_sheet(sheet: Any) -> Sheet:
    sheet.reset_dimensions()
    filled: dict[int, dict[int, Any]] = {}
    for row in sheet.iter_rows():
        for cell in row:
            if cell.value not in (None, "") and cell.data_type != "e":
                filled.setdefault(cell.row, {})[cell.column] = cell.value
    columns = _with_short_gaps({column for cells in filled.values() for column in cells})
    numbers = _with_short_gaps(set(filled))
    rows = [(n, [filled.get(n, {}).get(column, "") for column in columns]) for n in numbers]
    return Sheet(sheet.title, len(rows), rows.__iter__)


def _with_short_gaps(places: set[int]) -> list[int]:
    ordered = sorted(places)
    gaps = (range(low, min(high, low + _LONGEST_GAP + 1)) for low, high in pairwise(ordered))
    return [*(place for gap in gaps for place in gap), *ordered[-1:]]
