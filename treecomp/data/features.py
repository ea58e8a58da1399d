"""Reading columns as a model declares them. A cell's value depends on it and the model alone."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treecomp.data.buffers import characters_in
from treecomp.data.column import Column
from treecomp.data.header import Header
from treecomp.data.options import ReadOptions
from treecomp.data.patterns import (
    MARK_SAMPLE,
    NUMBER_WITH,
    OTHER_MARK,
    cleaned,
    matching,
    numbers_in,
    plain_numbers,
    without,
)
from treecomp.data.table import Table
from treecomp.data.times import as_dates
from treecomp.data.units import bare
from treecomp.ir.dates import ISO
from treecomp.ir.kinds import BOOLEAN, CODE, DATE, NUMBER, TEXT
from treecomp.ir.schema import Feature
from treecomp.ir.spelling import FALSE_WORDS, TRUE_WORDS
from treecomp.support import limits
from treecomp.support.arrays import Floats
from treecomp.support.errors import quoted, require

_TRUTHS = dict.fromkeys(TRUE_WORDS, 1.0) | dict.fromkeys(FALSE_WORDS, 0.0)
_MARK_NAMES = {".": "points", ",": "commas"}


class FeatureReader:
    """One reader serves all the batches of a file.

    It applies each feature's spelling, as compiled code does. Beyond that, it reads the usual
    spellings that training never had, where they can mean only one thing.
    """

    def __init__(self, features: Sequence[Feature], options: ReadOptions) -> None:
        self.features, self.options = features, options
        self._known_names = {name for f in features for name in (f.name, *f.spelling.unlike)}
        self._shown: dict[str, tuple[Feature, str]] = {}  # By decimal mark: a cell that shows it.

    def locate(self, table: Table, features: Sequence[Feature]) -> list[int]:
        """Find the columns, and note which decimal marks the model's columns show."""
        places = table.locate([feature.name for feature in features], self._known_names)
        index_of = {name: index for index, name in enumerate(table.names)}
        index_of |= {feature.name: place for feature, place in zip(features, places, strict=True)}
        wanted = set(range(len(table.names)) if table.is_untyped else places)
        for feature in self.features:
            index = index_of.get(feature.name, -1)
            if feature.kind.numeric and index in wanted and table.stored_numbers(index) is None:
                texts = table.parts(index, feature.kind).texts
                if texts is not None:
                    self._note_marks(feature, texts[:MARK_SAMPLE].cast(pa.string()))
        return places

    def has(self, table: Header, name: str) -> bool:
        return table.find([name], self._known_names) != [None]

    def as_stored(self, table: Table, index: int, feature: Feature) -> Any:
        """A column's own array of numbers, if the feature needs nothing done to them."""
        is_plain = feature.kind is NUMBER and not feature.spelling.is_misread_as_fraction
        return table.stored_numbers(index) if is_plain and not self._sentinels(feature) else None

    def column(
        self, table: Table, index: int, feature: Feature, known: Collection[Any] = ()
    ) -> Column:
        """A `known` category is never cleaned away."""
        typed, texts = table.parts(index, feature.kind)
        if feature.kind is DATE:
            return self._dates(table, index, feature, typed, texts)
        if feature.kind.type is str:
            if typed is not None and typed.missing < table.size:
                texts = _padded_codes(table, index, typed, known, self._sentinels(feature))
            texts = pa.nulls(table.size, pa.string()) if texts is None else texts
            return self._text(table, feature, texts, known)
        values = None if typed is None else _typed_values(table, index, feature, typed)
        if texts is not None:
            read = self._truths if feature.kind is BOOLEAN else self._numbers
            spelt = read(table, index, feature, texts)
            values = spelt if values is None else np.where(np.isnan(values), spelt, values)
        assert values is not None
        if feature.kind is BOOLEAN:
            return Column.of_booleans(feature.name, values)
        column = Column(feature.name, NUMBER, without(values, self._sentinels(feature)))
        return _exact_codes(table, index, column) if feature.kind is CODE else column

    def _sentinels(self, feature: Feature) -> tuple[float, ...]:
        spelling = feature.spelling
        if self.options.na:
            spelling = replace(
                spelling, missing=(*spelling.missing, *filter(None, self.options.na))
            )
        return spelling.sentinels

    def _text(self, table: Table, feature: Feature, texts: Any, known: Collection[str]) -> Column:
        spelling = feature.spelling
        is_lenient = table.is_untyped and (self.options.na is not None or not spelling.verbatim)

        def clean(cells: Any) -> Any:
            cells = pc.utf8_trim(cells, spelling.trimmed) if spelling.trimmed else cells
            if table.kept_quote:  # A model that was fitted on a pandas frame knows the quotes too.
                enclosed = pc.binary_join_element_wise(
                    "", cells.cast(pa.string()), "", table.kept_quote
                )
                is_known = pc.is_in(enclosed, pa.array(known, pa.string()))
                cells = pc.if_else(is_known, enclosed.cast(cells.type), cells)
            if is_lenient:
                listed, stripped = pa.array(known, cells.type), pc.utf8_trim_whitespace(cells)
                usual = cleaned(cells, self.options.missing)
                usual = pc.if_else(pc.is_in(stripped, listed), stripped, usual)
                cells = pc.if_else(pc.is_in(cells, listed), cells, usual)
            is_missing = pc.is_in(cells, pa.array(spelling.missing, cells.type))
            return pc.if_else(is_missing, pa.scalar(None, cells.type), cells)

        return Column.of_text(feature.name, texts, clean)

    def _words(self, feature: Feature, texts: Any) -> Column:
        """The distinct cells of a column that holds no categories, where any spelling is safe."""
        padding, missing = (
            feature.spelling.trimmed,
            [*self.options.missing, *feature.spelling.missing],
        )
        return Column.of_text(
            feature.name, texts, lambda cells: cleaned(pc.utf8_trim(cells, padding), missing)
        )

    def _dates(
        self, table: Table, index: int, feature: Feature, typed: Column | None, texts: Any
    ) -> Column:
        if typed is not None and typed.missing < table.size:
            row = int((~np.isnan(typed.values)).argmax())
            raise table.wrong_kind(index, row, typed.cell(row), DATE)
        text = self._words(feature, pa.nulls(table.size, pa.string()) if texts is None else texts)
        return as_dates(table, index, text, feature.spelling.written or ISO)

    def _truths(self, table: Table, index: int, feature: Feature, texts: Any) -> Floats:
        text = self._words(feature, texts)
        truths = np.array([_TRUTHS.get(word.lower(), np.nan) for word in text.categories])
        _refuse_unread(table, index, feature, text, truths)
        return text.recoded(truths)

    def _numbers(self, table: Table, index: int, feature: Feature, texts: Any) -> Floats:
        mark = self.options.decimal or feature.spelling.mark
        if mark == "." and not self._contrary_sign(feature):
            numbers = plain_numbers(texts, [*self.options.missing, *feature.spelling.missing])
            if numbers is not None:
                return numbers
        text = self._words(feature, texts)
        words = bare(pa.array(text.categories, pa.string()), feature.spelling)
        own, other = (matching(words, NUMBER_WITH[m]) for m in (mark, OTHER_MARK[mark]))
        numbers = np.full(len(words), np.nan)
        numbers[own] = numbers_in(words.filter(own), mark)
        if not self.options.decimal:
            only_other = words.filter(other & ~own)
            numbers[other & ~own] = numbers_in(only_other, OTHER_MARK[mark])
            self._note_marks(feature, only_other[:MARK_SAMPLE])
            if (both_ways := own & other & matching(words, "[.,]")).any():
                self._refuse_if_in_doubt(table, index, feature, text, text.first_row(both_ways))
        if feature.kind is NUMBER:
            for place in np.flatnonzero(np.isnan(numbers)).tolist():
                numbers[place] = _TRUTHS.get(text.categories[place].lower(), np.nan)
        _refuse_unread(table, index, feature, text, numbers)
        return text.recoded(numbers)

    def _note_marks(self, feature: Feature, texts: Any) -> None:
        """Cells such as 2,5 read only one way. Points in a column of points need no look."""
        if feature.spelling.mark == "." and not characters_in(texts, ","):
            return
        words = bare(pc.utf8_trim_whitespace(texts), feature.spelling)
        for mark, other in OTHER_MARK.items():
            telling = matching(words, NUMBER_WITH[mark]) & ~matching(words, NUMBER_WITH[other])
            if telling.any() and (mark not in self._shown or mark != feature.spelling.mark):
                self._shown[mark] = feature, words[int(telling.argmax())].as_py()

    def _contrary_sign(self, feature: Feature) -> str | None:
        """What shows that the file has another decimal mark than this feature, if anything does."""
        spelling = feature.spelling
        mark = OTHER_MARK[spelling.mark]
        if self.options.decimal or mark not in self._shown:
            return None
        witness, cell = self._shown[mark]
        if witness.spelling.mark == mark and (spelling.decimal or spelling.thousands):
            return None  # The training file had both marks too.
        return f"this file has decimal {_MARK_NAMES[mark]} ({cell} in {quoted(witness.name)})"

    def _refuse_if_in_doubt(
        self, table: Table, index: int, feature: Feature, text: Column, row: int
    ) -> None:
        cell, spelling = text.cell(row), feature.spelling
        sign = self._contrary_sign(feature)
        if table.delimiter == ";" and "," in cell and "," not in spelling.mark + spelling.thousands:
            sign = sign or "files with semicolons mostly have decimal commas"
        if spelling.mark == "," and "." in cell and not spelling.thousands:
            sign = sign or "training had no thousands mark"  # Compiled code would see a fraction.
        if sign:
            message = (
                f"{quoted(cell)} reads two ways: the model has decimal "
                f'{_MARK_NAMES[spelling.mark]} there, and {sign}. Give --decimal "." or ",".'
            )
            raise table.error(index, row, message)


def _refuse_unread(table: Table, index: int, feature: Feature, text: Column, read: Floats) -> None:
    if np.isnan(read).any():
        row = text.first_row(np.isnan(read))
        raise table.wrong_kind(index, row, text.cell(row), feature.kind)


def _typed_values(table: Table, index: int, feature: Feature, typed: Column) -> Floats:
    """0 and 1 pass for booleans, and booleans for numbers, as in pandas and scikit-learn."""
    if typed.durations:
        cause = f"{table.title}: {quoted(feature.name)} holds durations, and the model has no unit"
        require(feature.spelling.duration, f"{cause} for it. Convert them to numbers.")
        typed = typed.in_unit(feature.spelling.duration)
    values, wrong = typed.values, np.zeros(0, bool)
    is_share = feature.spelling.unit in ("%", "％", "‰")
    if is_share and table.is_untyped and (doubtful := np.abs(values) > 0).any():
        cause = "the model reads 10% as 10, and a sheet may hold it as 0.1. Save the sheet as CSV."
        raise table.error(index, int(doubtful.argmax()), cause)
    if feature.kind is BOOLEAN:
        wrong = (values != 0) & (values != 1) & ~np.isnan(values)
    elif feature.kind is CODE and typed.kind is BOOLEAN:
        wrong = ~np.isnan(values)
    if wrong.any():
        row = int(wrong.argmax())
        raise table.wrong_kind(index, row, typed.cell(row), feature.kind)
    if feature.spelling.is_misread_as_fraction:
        misread = (np.abs(values) < 1000) & (values != np.floor(values))
        if misread.any():
            row = int(misread.argmax())
            cause = f"{values[row]} has a fraction, and in training the point marked thousands."
            raise table.error(index, row, f'{cause} Load it as text, or with thousands=".".')
    return values


def _padded_codes(
    table: Table, index: int, typed: Column, known: Collection[str], sentinels: Sequence[float]
) -> Any:
    """pandas loads 007 as 7. If the model's values are all digits of one width, that is undone."""
    widths = {len(value) if value.isascii() and value.isdigit() else 0 for value in known}
    is_padded = len(widths) == 1 and 0 not in widths and any(value[0] == "0" for value in known)
    if not (is_padded and typed.whole) or len(typed.huge_rows()):
        row = int((~np.isnan(typed.values)).argmax())
        raise table.wrong_kind(index, row, table.original(index)[row].as_py(), TEXT)
    numbers = pa.array(without(typed.values, sentinels), from_pandas=True).cast(pa.int64())
    return pc.utf8_lpad(numbers.cast(pa.string()), max(widths), "0")


def _exact_codes(table: Table, index: int, column: Column) -> Column:
    """As a float, 2**53 + 1 equals the largest code that a model can have."""
    rounded = [
        row
        for row in column.huge_rows().tolist()
        if str(limits.EXACT_INTEGER + 1) in str(table.original(index)[row].as_py())
    ]
    if rounded:
        column = Column(column.name, NUMBER, column.values.copy())
        column.values[rounded] *= 2
    return column.as_codes()
