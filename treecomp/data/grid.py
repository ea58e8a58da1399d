"""Finding the table in rows of cells: past titles and blank rows, with or without a header."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa

from treecomp.data.options import ReadOptions
from treecomp.data.table import loosely, name_by_position
from treecomp.errors import TreecompError, counted, require

Record = tuple[int, list[str]]  # its line, and its cells
HEAD_RECORDS = 100
_NUMBER = re.compile(r"[-+−]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?")


def filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


@dataclass
class Grid:
    title: str
    header: list[str] | None
    width: int
    first_line: int  # of the data
    titles: int
    blank_rows: int = 0
    skipped_lines: int = 0

    @staticmethod
    def find(
        title: str, head: Sequence[Record], wanted: Sequence[str], options: ReadOptions
    ) -> "Grid":
        """A row that holds wanted names is the header."""
        rows = [record for record in head if filled(record[1])]
        require(rows, f"{title} is empty. It needs a header and rows of data.")
        broad = [cells for _, cells in rows if len(cells) > 1] or [cells for _, cells in rows]
        usual = Counter(map(len, reversed(broad))).most_common(1)[0][0]
        fullest = max(filled(cells) for cells in broad if len(cells) == usual)
        names = {loosely(name) for name in wanted if not _NUMBER.fullmatch(name)}
        held = [
            len(names.intersection(map(loosely, cells)))
            if names and filled(cells) * 2 >= fullest
            else 0
            for _, cells in rows
        ]
        named = options.header is not False and max(held) > 0
        start = next(
            (i for i, (_, cells) in enumerate(rows) if not _is_title(cells, usual, fullest)), 0
        )
        if named:
            start = max(
                range(len(rows)),
                key=lambda i: (held[i], filled(rows[i][1]) > 1 or fullest == 1, -i),
            )
        named |= len({cell.strip() for cell in rows[start][1]} & set(wanted)) > 1  # as 2019, 2020
        has_header = options.header
        if has_header is None:
            trained_without = options.training.get("header") is False
            has_header = named or not (
                trained_without or _looks_like_data([c for _, c in rows[start:]], options.missing)
            )
        line, cells = rows[start]
        if not has_header:
            return Grid(title, None, max(usual, len(cells)), line, start)
        following = next(
            (number for number, _ in head if number > line),
            line + 1 + sum(c.count("\n") for c in cells),
        )
        return Grid(title, cells, len(cells), following, start)

    @property
    def names(self) -> list[str]:
        if self.header is None:
            return [name_by_position(index) for index in range(self.width)]
        return [" ".join(name.split()) if "\n" in name else name.strip() for name in self.header]

    def data(self, records: Iterable[Record]) -> Iterator[Record]:
        """The rows of data, each as wide as the header."""
        header = [cell.strip() for cell in self.header or ()]
        named = max((index + 1 for index, name in enumerate(header) if name), default=self.width)
        waiting: list[Record] = []  # lone cells, which are titles if a header follows them
        self.blank_rows = self.skipped_lines = 0
        for line, cells in records:
            if line < self.first_line or not cells:
                continue
            if not "".join(cells).strip() and (self.width > 1 or cells != [""]):
                self.blank_rows += len(cells) > 1
            elif (
                header
                and named > 1
                and cells[0].strip() == header[0]
                and [c.strip() for c in cells[:named]] == header[:named]
            ):
                self.skipped_lines += len(waiting) + 1
                waiting.clear()
            elif (
                self.width > 1
                and not "".join(cells[1:]).strip()
                and len(waiting) < 3
                and not _NUMBER.fullmatch(cells[0])
            ):
                waiting.append((line, cells))
            else:
                yield from (self._fitted(record, named) for record in waiting)
                waiting.clear()
                yield (
                    (line, cells)
                    if len(cells) == self.width
                    else self._fitted((line, cells), named)
                )
        yield from (self._fitted(record, named) for record in waiting)

    def _fitted(self, record: Record, named: int) -> Record:
        line, cells = record
        if len(cells) < named or filled(cells[self.width :]):
            cause = (
                "A cell that holds the delimiter needs quotes."
                if len(cells) > self.width
                else "Complete or remove that line."
            )
            if any("\n" in cell for cell in cells):
                cause = "Perhaps a quote opens here and closes too late."
            raise TreecompError(
                f"{self.title}, line {line}: {counted(len(cells), 'cell')}, where "
                f"the table has {named}. {cause}"
            )
        return line, (cells + [""] * self.width)[: self.width]

    def notices(self) -> list[str]:
        skipped = (
            (self.titles, "title row", "title rows"),
            (self.blank_rows, "blank row", "blank rows"),
            (self.skipped_lines, "repeated header or title", "repeated headers and titles"),
        )
        parts = [counted(*item) for item in skipped if item[0]]
        return [f"Skipped {', '.join(parts)}."] if parts else []


def batches(records: Iterator[Record], width: int) -> Iterator[tuple[list[Any], list[int]]]:
    """Columns of text, with the line of each row."""
    while chunk := list(islice(records, max(100, 500_000 // width))):
        lines, rows = zip(*chunk, strict=True)
        yield [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)], list(lines)


def _is_title(cells: Sequence[str], usual: int, fullest: int) -> bool:
    return (
        len(cells) < usual - 1
        or (filled(cells) * 2 < fullest)
        or (fullest > 1 and bool(cells[0].strip()) and filled(cells) == 1)
    )


def _looks_like_data(rows: Sequence[Sequence[str]], missing: Sequence[str]) -> bool:
    first = [cell.strip() for cell in rows[0]]
    if len(rows) == 1 or [cell for cell in first if cell] == [str(n) for n in range(filled(first))]:
        return len(rows) == 1 and any(map(_NUMBER.fullmatch, first))  # 0, 1, 2 is pandas' header
    signs = 0
    for index, cell in enumerate(first):
        below = [
            text
            for row in rows[1:]
            if index < len(row) and (text := row[index].strip()) not in missing
        ]
        numeric = bool(below) and sum(1 for text in below if _NUMBER.fullmatch(text)) > 0.9 * len(
            below
        )
        if numeric and cell not in missing and not _NUMBER.fullmatch(cell):
            return False
        signs += (numeric and bool(cell)) or cell in below
    return signs * 2 >= len(first)
