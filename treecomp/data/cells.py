"""Tables whose cells are all text, as in a CSV file: what kind each column is, and its values."""

import re
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treecomp.data.buffers import holds_any, raw_text
from treecomp.data.column import Column
from treecomp.data.options import ReadOptions
from treecomp.data.spellings import (
    BOOLEANS,
    LEADING_ZERO,
    NUMBER,
    TOTAL,
    matching,
    numbers_in,
)
from treecomp.data.strays import first_row, refuse_stray_words
from treecomp.data.table import Table
from treecomp.errors import quoted
from treecomp.ir.values import Kind
from treecomp.walk import Floats, Ints

_SAMPLE = 200
MARK_SAMPLE = 1000  # rows that show a file's decimal mark


@dataclass
class Conventions:
    """What all the batches of one file share."""

    options: ReadOptions
    delimiter: str | None = None
    marks: dict[str, str] = field(default_factory=dict)  # each column's decimal mark, once known


class CellTable(Table):
    def __init__(
        self,
        title: str,
        names: Sequence[str],
        size: int,
        cells: Mapping[int, Any],
        place: Callable[[int], str],
        conventions: Conventions,
    ) -> None:
        super().__init__(title, names, size)
        self.cells, self._place, self.conventions = cells, place, conventions

    def place(self, row: int) -> str:
        return self._place(row)

    def original(self, index: int) -> Any:
        return self.cells[index]

    def effort(self, index: int) -> int:
        return self.cells[index].nbytes if index in self.cells else 0

    def missing_spellings(self, index: int, column: Column) -> dict[str, int]:
        words = pc.utf8_trim_whitespace(self.original(index).filter(np.isnan(column.values)))
        return {item["values"]: item["counts"] for item in pc.value_counts(words).to_pylist()}

    def says_total(self, row: int, but: int) -> bool:
        for index in sorted(self.cells.keys() & {0, 1} - {but}):
            cells = self.cells[index]
            if row > 1 and matching(pc.utf8_trim_whitespace(cells[row : row + 1]), TOTAL)[0]:
                return bool(matching(cells, TOTAL).sum() <= 1)
        return False

    def release(self) -> None:
        self.cells, self._place = {}, str
        pa.default_memory_pool().release_unused()

    def column(self, index: int, kind: Kind, known: Container[Any] = ()) -> Column:
        name = self.names[index]
        if kind == "text":
            return self._text(index, known)
        if kind == "boolean":
            text, truths = (
                self._text(index),
                BOOLEANS | {"1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0},
            )
            flags = np.array([truths.get(word.lower(), np.nan) for word in text.categories])
            self._expect(index, text, flags == flags, kind)
            return Column.of_booleans(name, text.recoded(flags))
        column = self._plain_numbers(index)
        if column is None:
            text = self._text(index)
            mark, fits = self._likeliest_mark(index, text)
            self._expect(index, text, fits, kind)
            column = self._spelt_numbers(index, text, mark)
        return column.as_codes() if kind == "code" else column

    def guess(self, index: int, categorical: bool = False) -> Column:
        column = self._plain_numbers(index) or self._guess_from_text(index, categorical)
        if column.kind != "number":
            return column
        cells, huge = self._cells(index), column.huge_rows()
        if (column.whole and _has_leading_zeros(cells)) or (
            categorical and (len(huge) or not column.whole)
        ):
            return self._text(index)
        for row, cell in zip(
            huge.tolist(), cells.take(huge).to_pylist() if len(huge) else (), strict=True
        ):
            if cell.strip().lstrip("+-").isdigit() and (
                len(cell) > 300 or int(cell) != float(cell)
            ):
                raise self.too_large(index, row, cell)
        return column.as_codes() if categorical else column

    def _cells(self, index: int) -> Any:
        return self.cells[index] if index in self.cells else self.original(index)

    def _cleaned(self, cells: Any) -> Any:
        """Without surrounding spaces, and null where missing."""
        cells = pc.utf8_trim_whitespace(cells)
        missing = pc.is_in(cells, pa.array(self.conventions.options.missing))
        if not pc.any(missing).as_py():
            return cells
        return pc.if_else(missing, pa.scalar(None, cells.type), cells)

    def _text(self, index: int, known: Container[Any] = ()) -> Column:
        """Each distinct cell is cleaned only once."""
        encoded = pc.dictionary_encode(self._cells(index)).combine_chunks()
        distinct = self._cleaned(encoded.dictionary)
        if known and not distinct.equals(encoded.dictionary):
            pairs = zip(encoded.dictionary.to_pylist(), distinct.to_pylist(), strict=True)
            kept = [
                raw if raw in known else raw.strip() if raw.strip() in known else clean
                for raw, clean in pairs
            ]
            distinct = pa.array(kept, pa.string())
        return Column.of_text(
            self.names[index], pa.DictionaryArray.from_arrays(encoded.indices, distinct, safe=False)
        )

    def _plain_numbers(self, index: int) -> Column | None:
        """The quick way, for the usual column in which nothing is in doubt."""
        name, cells, options = self.names[index], self._cells(index), self.conventions.options
        head = self._cleaned(cells[:_SAMPLE]).drop_null()
        if _parsed(head) is None:
            return None
        if not matching(head, NUMBER[","]).all():
            if self.conventions.marks.setdefault(name, options.decimal or ".") != ".":
                return None
        elif holds_any(cells, b"."):
            return None
        sentinels = [word for word in options.missing if re.fullmatch(r"-?\d+\.?\d*", word)]
        numbers = None if sentinels else _parsed(cells)
        if numbers is None:
            numbers = _parsed(self._cleaned(cells))
        if numbers is None:
            return None
        for word in sentinels:  # -999 also stands for -999.0
            numbers[numbers == float(word)] = np.nan
        return Column(name, "number", numbers)

    def _spelt_numbers(self, index: int, text: Column, mark: str | None) -> Column:
        numbers = numbers_in(text.categories, self._settled_mark(index, text, mark))
        return replace(text, kind="number", values=text.recoded(numbers), categories=())

    def _guess_from_text(self, index: int, categorical: bool) -> Column:
        text = self._text(index)
        words = text.categories
        if words and all(word.lower() in BOOLEANS for word in words):
            flags = text.recoded([BOOLEANS[word.lower()] for word in words])
            return replace(text, kind="boolean", values=flags, categories=(False, True))
        mark, fits = self._likeliest_mark(index, text)
        if fits.all():
            return self._spelt_numbers(index, text, mark)
        if mark and not categorical and matching(words, NUMBER["." if mark == "," else ","]).all():
            row = first_row(text, ~fits)
            raise self.error(index, row, f'its numbers do not have the decimal mark "{mark}".')
        if not categorical:
            refuse_stray_words(self, index, text, fits)
        return text

    def _likeliest_mark(self, index: int, text: Column) -> tuple[str | None, Ints]:
        """The decimal mark under which most values are numbers, or None if both do as well."""
        known = self.conventions.marks.get(text.name) or self.conventions.options.decimal
        if known:
            return known, matching(text.categories, NUMBER[known])
        point, comma = (matching(text.categories, NUMBER[mark]) for mark in ".,")
        if point.sum() == comma.sum():
            return None, point
        return (".", point) if point.sum() > comma.sum() else (",", comma)

    def _settled_mark(self, index: int, text: Column, mark: str | None) -> str:
        """1.234 reads both ways. Then the rest of the file decides, or else its delimiter."""
        marked = matching(text.categories, "[.,]")
        if not marked.any():
            return "."
        if mark is None:
            conventions, row = self.conventions, first_row(text, marked)
            cell = text.cell(row)
            trained = conventions.options.training
            same_form = trained.get("delimiter") == conventions.delimiter
            mark = self._file_mark or (
                trained.get("decimal", {}).get(text.name) if same_form else None
            )
            if not mark and (
                conventions.delimiter in (",", None)
                or (conventions.delimiter != ";" and "," not in cell)
            ):
                mark = "."
            if not mark:
                raise self.error(
                    index,
                    row,
                    f"{quoted(cell)} could have a decimal mark or a thousands mark. "
                    'Give --decimal "." or ",".',
                )
            if mark not in cell:
                self.notices.append(
                    f"In {quoted(text.name)}, {cell} was read as "
                    f"{numbers_in([cell], mark)[0]:.0f}. If that is wrong, give --decimal."
                )
        self.conventions.marks[text.name] = mark
        return mark

    @cached_property
    def _file_mark(self) -> str | None:
        shown: set[str] = set()
        for index in range(len(self.names)):
            head = self._cleaned(self._cells(index)[:MARK_SAMPLE]).drop_null()
            fitting = [mark for mark in ".," if matching(head, NUMBER[mark]).all()]
            shown.update(fitting if len(fitting) == 1 else ())
        return shown.pop() if len(shown) == 1 else None

    def _expect(self, index: int, text: Column, fits: Ints, kind: Kind) -> None:
        if not fits.all():
            row = first_row(text, ~fits)
            raise self.wrong_kind(index, row, text.cell(row), kind)


def _parsed(cells: Any) -> Floats | None:
    """Chunk by chunk, since a cast that fails is slow. A cell that says NaN is no number."""
    numbers, done = np.empty(len(cells)), 0
    for chunk in getattr(cells, "chunks", [cells]):
        part = numbers[done : (done := done + len(chunk))]
        try:
            part[:] = chunk.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None
        if np.count_nonzero(np.isnan(part)) > chunk.null_count:
            return None
    return numbers


def _has_leading_zeros(cells: Any) -> bool:
    cells = pc.utf8_trim_whitespace(cells) if holds_any(cells, b" \t\xa0") else cells
    for chunk in cells.chunks:
        offsets, content = raw_text(chunk)
        if len(content):
            suspects = (content.take(offsets[:-1], mode="clip") == ord("0")) & (
                np.diff(offsets) > 1
            )
            if suspects.any() and matching(chunk.filter(suspects), LEADING_ZERO).any():
                return True
    return False
