"""Finding the table in rows of cells: past titles and blank rows, with or without a header."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, islice
from typing import Any

import pyarrow as pa

from treecomp.data.buffers import chunks_of
from treecomp.data.cells import CellTable
from treecomp.data.header import loosely, name_by_position
from treecomp.data.readers.heading import NUMBER, heading_of
from treecomp.data.readers.source import Source
from treecomp.data.table import Declared
from treecomp.support.errors import TreecompError, counted, require

Record = tuple[int, list[str]]  # It has a line number, and cells.
Batch = tuple[list[Any], Callable[[int], int]]  # It has columns of text, and finds a row's line.
HEAD_RECORDS = 100
_YEAR = re.compile(r"(19|20)\d\d")
_POSITION = re.compile(r"column_\d+")


def filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


@dataclass
class Grid:
    source: Source
    header: list[str] | None
    width: int
    first_line: int  # The data starts here.
    titles: int
    blank_rows: int = 0
    skipped_lines: int = 0
    declared: Declared = field(default_factory=Declared)
    notices: Sequence[str] = ()

    @staticmethod
    def find(source: Source, head: Sequence[Record], delimiter: str | None = None) -> Grid:
        wanted, has_header = source.wanted.names, source.options.header
        lines = [line for line, cells in head if filled(cells)]
        rows = [cells for _, cells in head if filled(cells)]
        require(rows, f"{source.title} is empty. It needs a header and rows of data.")
        broad = [cells for cells in rows if len(cells) > 1] or rows
        usual = Counter(map(len, reversed(broad))).most_common(1)[0][0]
        fullest = max(filled(cells) for cells in broad if len(cells) == usual)
        named = None if has_header is False else _row_with_names(rows, wanted, fullest)
        start = named
        if start is None:
            start = next((i for i, c in enumerate(rows) if not _is_title(c, usual, fullest)), 0)
        if has_header is None:
            # Names such as 2019 and 2020 look like data.
            has_names = named is not None or len({c.strip() for c in rows[start]} & set(wanted)) > 1
            has_names |= _has_years(rows[start]) and set(map(_has_years, rows[start + 1 :])) == {
                False
            }
            by_position = source.wanted.every_row and all(map(_POSITION.fullmatch, wanted[:-1]))
            has_header = has_names or not (
                (by_position and len(wanted) > 1)
                or _looks_like_data(rows[start:], source.options.missing)
            )
        if has_header:
            below = [record for record in head if record[0] > lines[start]]
            rest, names = [cells for _, cells in below], rows[start]
            above = rows[start - 1] if start else []
            heading = heading_of(above, names, rest, source)
            last, cells = [(lines[start], names), *below][heading.rows_below]
            beyond_head = last + 1 + sum(cell.count("\n") for cell in cells)
            following = next((number for number, _ in below if number > last), beyond_head)
            names, declared = heading.names, heading.declared
            if delimiter and _has_row_names(names, rest[heading.rows_below :], delimiter):
                names, declared = ["", *names], Declared(aside=frozenset([0]))
            return Grid(
                source, names, len(names), following, start, 0, 0, declared, heading.notices
            )
        while start and len(rows[start - 1]) == usual and _may_be_data(rows[start - 1], source):
            start -= 1
        first_line = head[0][0] if usual == 1 and not start else lines[start]
        return Grid(source, None, max(usual, len(rows[start])), first_line, start)

    def data(self, records: Iterable[Record]) -> Iterator[Record]:
        """The rows of data, each as wide as the header."""
        self.blank_rows = self.skipped_lines = 0
        records = (record for record in records if record[0] >= self.first_line)
        return self._single_cells(records) if self.width == 1 else self._whole_rows(records)

    def _single_cells(self, records: Iterable[Record]) -> Iterator[Record]:
        """In one column, an empty line is how a database exports NULL, unless it ends the file."""
        empty: list[Record] = []
        for line, cells in records:
            if not cells:
                empty.append((line, [""]))
                continue
            yield from empty
            empty.clear()
            yield self._fitted((line, cells), 1)
        self.blank_rows = len(empty)

    def _whole_rows(self, records: Iterable[Record]) -> Iterator[Record]:
        header = [cell.strip() for cell in self.header or ()]
        named = max((index + 1 for index, name in enumerate(header) if name), default=self.width)
        waiting: list[Record] = []  # Lone cells wait here. They are titles if a header follows.
        for line, cells in records:
            if not "".join(cells).strip():
                self.blank_rows += len(cells) > 1
            elif named > 1 and header and _repeats(cells, header[:named]):
                self.skipped_lines += len(waiting) + 1
                waiting.clear()
            elif len(waiting) < 3 and _is_lone_word(cells):
                waiting.append((line, cells))
            else:
                yield from (self._fitted(record, named) for record in waiting)
                waiting.clear()
                is_whole = len(cells) == self.width
                yield (line, cells) if is_whole else self._fitted((line, cells), named)
        yield from (self._fitted(record, named) for record in waiting)

    def _fitted(self, record: Record, named: int) -> Record:
        line, cells = record
        if len(cells) < named or filled(cells[self.width :]):
            cause = "Complete or remove that line."
            if len(cells) > self.width:
                cause = "A cell that holds the delimiter needs quotes."
            if any("\n" in cell for cell in cells):
                cause = "Perhaps a quote opens here and closes too late."
            raise TreecompError(
                f"{self.source.title}, line {line}: {counted(len(cells), 'cell')}, where "
                f"the table has {named}. {cause}"
            )
        return line, (cells + [""] * self.width)[: self.width]

    def tables(self, parts: Iterator[Batch], unit: str) -> Iterator[CellTable]:
        """One table, or one for each batch if the file is streamed."""
        first = list(islice(parts, 1 if self.source.wanted.streaming else None))
        return (self.table(group, unit) for group in chain([first], ([part] for part in parts)))

    def table(self, parts: list[Batch], unit: str) -> CellTable:
        starts = [0, *accumulate(len(columns[0]) for columns, _ in parts)]

        def place(row: int) -> str:
            part = bisect_right(starts, row) - 1
            return f"{unit} {parts[part][1](row - starts[part])}"

        cells = [
            pa.chunked_array([c for part, _ in parts for c in chunks_of(part[index])], pa.string())
            for index in range(self.width)
        ]
        headings = self.header or list(map(name_by_position, range(self.width)))
        table = CellTable(self.source.title, headings, cells, place, self.source.options)
        table.declared, table.notices = self.declared, list(self.notices)
        skipped = (
            (self.titles, "title row", "title rows"),
            (self.blank_rows, "blank row", "blank rows"),
            (self.skipped_lines, "repeated header or title", "repeated headers and titles"),
        )
        if counts := [counted(*item) for item in skipped if item[0]]:
            table.notices.append(f"Skipped {', '.join(counts)}.")
        return table


def batches(records: Iterator[Record], width: int) -> Iterator[Batch]:
    while chunk := list(islice(records, max(100, 500_000 // width))):
        lines, rows = zip(*chunk, strict=True)
        yield [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)], lines.__getitem__


def _row_with_names(rows: Sequence[list[str]], wanted: Sequence[str], fullest: int) -> int | None:
    """The first row that holds the most of the wanted names."""
    names = {loosely(name) for name in wanted if not NUMBER.fullmatch(name)}
    best, best_rank = None, (0, True)
    for index, cells in enumerate(rows if names else ()):
        rank = len(names.intersection(map(loosely, cells))), filled(cells) > 1 or fullest == 1
        if filled(cells) * 2 >= fullest and rank > best_rank:
            best, best_rank = index, rank
    return best


def _has_row_names(names: Sequence[str], rest: Sequence[list[str]], delimiter: str) -> bool:
    """R's write.table names each row, and not that column. A stray comma also adds a cell."""
    rows = [cells for cells in rest if filled(cells)]
    firsts = [cells[0].strip() for cells in rows]
    if {len(cells) for cells in rows} != {len(names) + 1} or not any(c[-1].strip() for c in rows):
        return False
    counts_up = len(rows) > 2 and firsts == [str(number + 1) for number in range(len(rows))]
    return counts_up or (delimiter != "," and len(set(firsts)) == len(firsts) > 1 and all(firsts))


def _has_years(cells: Sequence[str]) -> bool:
    numbers = [cell.strip() for cell in cells if NUMBER.fullmatch(cell.strip())]
    return len(set(numbers)) == len(numbers) > 1 and all(map(_YEAR.fullmatch, numbers))


def _repeats(cells: list[str], header: list[str]) -> bool:
    return cells[0].strip() == header[0] and [c.strip() for c in cells[: len(header)]] == header


def _is_lone_word(cells: list[str]) -> bool:
    return not "".join(cells[1:]).strip() and not NUMBER.fullmatch(cells[0])


def _may_be_data(cells: list[str], source: Source) -> bool:
    """Of a row with few cells filled, at the top of a file that has no header."""
    return source.wanted.every_row or not _is_lone_word(cells)


def _is_title(cells: Sequence[str], usual: int, fullest: int) -> bool:
    return (
        len(cells) < usual - 1
        or (filled(cells) * 2 < fullest)
        or (fullest > 1 and bool(cells[0].strip()) and filled(cells) == 1)
    )


def _looks_like_data(rows: Sequence[Sequence[str]], missing: Sequence[str]) -> bool:
    first = [cell.strip() for cell in rows[0]]
    if len(rows) == 1 or [cell for cell in first if cell] == [str(n) for n in range(filled(first))]:
        return len(rows) == 1 and any(map(NUMBER.fullmatch, first))  # pandas names columns 0, 1, 2.
    signs = 0
    for index, cell in enumerate(first):
        column = (row[index].strip() for row in rows[1:] if index < len(row))
        below = [text for text in column if text not in missing]
        numeric = sum(1 for text in below if NUMBER.fullmatch(text)) > 0.9 * len(below)
        if numeric and cell not in missing and not NUMBER.fullmatch(cell):
            return False
        signs += (numeric and bool(cell)) or cell in below
    return signs * 2 >= len(first)
