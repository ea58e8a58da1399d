"""Columns of numbers with something else among them."""

from typing import Any

import numpy as np

from treecomp.data.column import Column
from treecomp.data.spellings import (
    LEADING_ZERO,
    NUMBER,
    WITH_UNIT,
    WORD_UNIT,
    matching,
    with_a_unit,
)
from treecomp.data.table import Table
from treecomp.errors import quoted
from treecomp.walk import Ints

FEW_VALUES = 10
_FEWEST_MEASURES = 4


def first_row(text: Column, marked: Ints) -> int:
    """The first row with one of the marked categories."""
    return int(np.argmax(text.recoded(marked * 1.0) == 1))


def may_be_numbers(texts: Any) -> bool:
    """False if the texts can be neither read as numbers nor refused for looking like them."""
    numbers = "|".join(NUMBER.values())
    suspects = texts.filter(matching(texts, f"{numbers}|{WITH_UNIT}|{WORD_UNIT}"))
    return len(suspects) >= _FEWEST_MEASURES or bool(matching(suspects, numbers).any())


def refuse_stray_words(table: Table, index: int, text: Column, is_number: Ints) -> None:
    """A column of numbers must not become categories because of a few words, or a unit."""
    if not any(map(str.isdigit, "".join(text.categories))):
        return
    with_unit = with_a_unit(text.categories) & ~is_number
    numbers, words = int((is_number | with_unit).sum()), int((~is_number & ~with_unit).sum())
    if not numbers or is_number.all() or matching(text.categories, LEADING_ZERO).any():
        return
    present = len(text.values) - text.missing
    odd_cells = int(np.nansum(text.recoded(~is_number * 1.0)))
    row = first_row(text, ~is_number)
    cell = quoted(text.cell(row)[:80])
    # Measurements, unlike 1, 2, "3+".
    measured = numbers > FEW_VALUES or (numbers >= _FEWEST_MEASURES and numbers * 2 > present)
    if measured and numbers >= 4 * words:
        remedy = (
            "Remove the unit"
            if with_unit[int(text.values[row])]
            else "Mend the cell, list it as missing (--na)"
        )
        raise table.error(
            index,
            row,
            f"{cell} is not a number, in a column of numbers. {remedy}, or name "
            "the column as categorical.",
        )
    if odd_cells * 4 <= present:
        table.notices.append(
            f"{quoted(text.name)} is text because of cells such as {cell} "
            f"({table.place(row)}); most are numbers."
        )
