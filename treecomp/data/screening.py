"""Columns that would mislead a tree, and those that a user should look at."""

import re
from collections.abc import Iterator

import numpy as np

from treecomp.data.column import Column
from treecomp.data.spellings import are_compact_dates, are_dates
from treecomp.data.table import loosely
from treecomp.errors import listing, quoted

ENOUGH_TO_TELL = 20  # rows, before values that never repeat mean anything
CAST_FIRST = " (cast it, in a query or a view)"
ROW_NUMBER = "a running row number"
_ID_NAME = re.compile(
    r"(?i:(.*[^a-z])?(id|idx|index|row|rownum|no\.?|nr|#))|.*[a-z](Id|ID)|.*[编序]号"
)


def reason_to_leave_out(column: Column, unnamed_first: bool) -> str | None:
    values, size = column.values, len(column.values)
    if not any(_varies(part) for part in (values[:64], values)):
        return "empty" if column.missing == size else "constant"
    if column.kind == "number":
        if column.whole and are_compact_dates(values):
            return "dates"
        if column.whole and unnamed_first and _all_distinct(column):
            return "an unnamed index"
        counts_up = (
            float(values[-1]) - float(values[0]) == size - 1 and (np.diff(values) == 1).all()
        )
        if counts_up and is_row_number(column.name, values[0], size):
            return ROW_NUMBER
    elif column.kind == "text":
        if column.dates or are_dates(column.categories):
            return "dates"
        present = size - column.missing
        if present >= ENOUGH_TO_TELL and len(column.categories) >= 0.95 * present:
            return "an identifier"
    return None


def is_row_number(name: str, first: float, rows: int) -> bool:
    """Of a column that counts up by one. Years and the like do so too, but from elsewhere."""
    return bool(_ID_NAME.fullmatch(name)) or (rows >= 10 and first in (0, 1))


def _varies(values: np.ndarray) -> bool:
    return bool(values.min() != values.max()) and not np.isnan(values).all()


def _all_distinct(column: Column) -> bool:
    parts = (column.values[:1000], column.values)
    return all((part[1:] != part[:-1]).all() for part in map(np.sort, parts)) and not column.missing


def remarks(column: Column) -> Iterator[str]:
    name = quoted(column.name)
    if column.whole and len(column.values) >= ENOUGH_TO_TELL and _all_distinct(column):
        yield f"{name} holds whole numbers that never repeat. If they are identifiers, ignore it."
    if column.kind != "text":
        return
    variants: dict[str, list[str]] = {}
    for value in column.categories:
        variants.setdefault(loosely(value).rstrip("."), []).append(value)
    if alike := [value for group in variants.values() if len(group) > 1 for value in group]:
        yield (
            f"In {name}, values that differ only in case, spacing or form stay distinct: "
            f"{listing(alike)}."
        )
    if "NA" in column.missing_spellings and all(
        len(value) <= 3 and value.isupper() for value in column.categories
    ):
        yield (
            f"In {name}, NA was read as missing, but it looks like the other codes. "
            "If it is one, leave it out of --na."
        )
