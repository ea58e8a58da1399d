"""Tables whose columns have types already: pandas, Polars, Arrow, NumPy, Parquet and JSON Lines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treecomp.data.buffers import chunks_of
from treecomp.data.cells import CellTable
from treecomp.data.column import Column
from treecomp.data.header import name_by_position
from treecomp.data.mixed import refuse_stray_words
from treecomp.data.options import ReadOptions
from treecomp.data.patterns import NUMBER_WITH, matching
from treecomp.data.table import Parts, Table
from treecomp.data.times import fitting_unit, microseconds
from treecomp.data.units import FEW_VALUES, unit_in
from treecomp.ir.kinds import BOOLEAN, CODE, DATE, NUMBER, ORDERED, TEXT, Kind
from treecomp.ir.spelling import CLEAN
from treecomp.support.errors import TreecompError, quoted, require


class FrameTable(Table):
    def __init__(
        self,
        title: str,
        names: Sequence[Any],
        size: int,
        fetch: Callable[[int], Any],
        place: Callable[[int], str],
    ) -> None:
        super().__init__(title, [str(name) for name in names], size, place)
        self._fetch = fetch

    def original(self, index: int) -> Any:
        try:
            return _arrow(self._fetch(index))
        except _MIXED:
            cells = map(_plain, self._fetch(index))
            return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())

    def guess(self, index: int, categorical: bool = False) -> Column:
        cells, (column, texts) = self._fetch(index), self._parts(index, None)
        if column is None:
            return self._guess_from_text(index, texts, categorical)
        if column.kind is not NUMBER:
            return column
        if column.durations:
            return column.in_unit(fitting_unit(column.values))
        if getattr(getattr(cells, "dtype", None), "kind", "") != "f":
            for row in column.huge_rows().tolist():
                cell = _plain(cells.iloc[row] if isinstance(cells, pd.Series) else cells[row])
                if isinstance(cell, int) and cell != column.values[row].item():
                    raise self.too_large(index, row, cell)
        if categorical or (_is_categorical(cells) and column.whole and not self._rises(index)):
            require(
                column.whole,
                f"{quoted(column.name)} has fractions, which cannot be categories. Make it text.",
            )
            return column.as_codes()
        return column

    def _guess_from_text(self, index: int, texts: Any, categorical: bool) -> Column:
        column = Column.of_text(self.names[index], texts)
        is_numeric = index in self.declared.numeric
        if _is_categorical(self._fetch(index)) and not is_numeric:
            column, order = column.rows(slice(None)), list(filter(None, self._order(index)))
            return column.in_order(order) if order and not categorical else column
        column.dates = bool(column.categories) and _is_temporal(self.original(index).type)
        if not categorical:
            words = [word.strip() for word in column.categories]
            if is_numeric or unit_in(words) != CLEAN:
                return self._numbers_in_text(index, texts)
            is_number = matching(words, NUMBER_WITH["."])
            refuse_stray_words(self, index, column, is_number)
            if is_number.all() and len(is_number) > FEW_VALUES:
                self.notices.append(
                    f"{quoted(column.name)} holds numbers stored as text, so "
                    "they are categories. For thresholds, name it in numeric."
                )
        return column

    def _numbers_in_text(self, index: int, texts: Any) -> Column:
        cells = pa.chunked_array(chunks_of(texts.cast(pa.string()).fill_null("")), pa.string())
        table = CellTable(self.title, [self.names[index]], [cells], self.place, ReadOptions())
        table.declared, table.notices = table.declared.with_numeric([0]), self.notices
        column = table.guess(0)
        column.missing_words = table.missing_words(0, column)
        return replace(column, spelling=table.spelling(0, column))

    def _order(self, index: int) -> list[Any]:
        """The categories of a categorical column, if it declares them to be ordered."""
        array = self.original(index)
        if not (pa.types.is_dictionary(array.type) and array.type.ordered):
            return []
        chunks = sorted(chunks_of(array), key=lambda chunk: -len(chunk.dictionary))
        return list(dict.fromkeys(v for chunk in chunks for v in chunk.dictionary.to_pylist()))

    def _rises(self, index: int) -> bool:
        """Ordered categories such as 1, 2, 3 serve as numbers."""
        order = self._order(index)
        return bool(order) and order in (sorted(order), sorted(order, reverse=True))

    def stored_numbers(self, index: int) -> Any:
        dtype = getattr(cells := self._fetch(index), "dtype", None)
        is_numbers = isinstance(dtype, np.dtype) and dtype.kind in "fiu"
        return getattr(cells, "values", cells) if is_numbers else None

    def parts(self, index: int, kind: Kind) -> Parts:
        return self._parts(index, kind)

    def _parts(self, index: int, kind: Kind | None) -> Parts:
        name, cells = self.names[index], self._fetch(index)
        if (stored := self.stored_numbers(index)) is not None:
            return Parts(Column(name, NUMBER, np.asarray(stored, np.float64)), None)
        try:
            array = _arrow(cells)
        except _MIXED:
            return self._objects(index, [_plain(cell) for cell in cells], kind)
        types, form = pa.types, array.type
        if types.is_dictionary(form):
            if "string" in str(form.value_type):
                return Parts(None, array.cast(pa.dictionary(form.index_type, pa.large_string())))
            array, form = array.cast(form.value_type), form.value_type
        if types.is_decimal(form):  # Arrow's direct cast may round wrongly.
            return Parts(Column(name, NUMBER, _floats(array.cast(pa.string()))), None)
        if types.is_boolean(form):
            return Parts(Column.of_booleans(name, _floats(array)), None)
        if types.is_integer(form) or types.is_floating(form) or types.is_null(form):
            return Parts(Column(name, NUMBER, _floats(array)), None)
        if types.is_duration(form):
            return Parts(Column(name, NUMBER, microseconds(array), durations=True), None)
        if _is_temporal(form):
            shown = array.cast(pa.string())
            return Parts(None, pc.replace_substring_regex(shown, r"( 00:00:00)?(\.0+)?$", ""))
        if str(form) in ("string", "large_string", "string_view"):
            return Parts(None, array.cast(pa.large_string()))
        raise TreecompError(
            f"{self.title}: column {quoted(name)} holds {form}, not numbers, text or booleans. "
            "Convert or ignore it."
        )

    def _objects(self, index: int, cells: list[Any], wanted: Kind | None) -> Parts:
        """Python objects of several types. pandas reads a long CSV file's column so, at times."""
        if wanted is DATE:
            cells = [str(cell) if isinstance(cell, date) else cell for cell in cells]
        kinds = [_kind_of(cell) for cell in cells]
        usual = wanted or max((NUMBER, TEXT, BOOLEAN), key=kinds.count)
        usual = TEXT if usual in (DATE, ORDERED) else usual
        allowed = {usual}
        if wanted and usual is not TEXT:
            allowed = {NUMBER, TEXT} if wanted is CODE else {NUMBER, TEXT, BOOLEAN}
        for row, (cell, kind) in enumerate(zip(cells, kinds, strict=True)):
            if cell is not None and kind not in allowed:
                if wanted:
                    raise self.wrong_kind(index, row, cell, wanted)
                message = f"it holds a {type(cell).__name__}. Convert or ignore it."
                if kind:
                    message = (
                        f"{quoted(cell)[:80]} is unlike the other cells, which hold {usual.name} "
                        "values. Give the column one type."
                    )
                raise self.error(index, row, message)
            if isinstance(cell, int) and abs(cell) > 1e308:
                raise self.too_large(index, row, "of that cell")
        try:
            texts = pa.array([c if isinstance(c, str) else None for c in cells], pa.string())
        except UnicodeEncodeError as error:
            row = cells.index(error.object)
            raise self.error(index, row, "its text is not valid Unicode.") from None
        if usual is TEXT:
            return Parts(None, texts)
        values = np.array([None if isinstance(cell, str) else cell for cell in cells], np.float64)
        if wanted is None and usual is BOOLEAN:
            return Parts(Column.of_booleans(self.names[index], values), None)
        return Parts(Column(self.names[index], NUMBER, values), texts)


_MIXED = (pa.ArrowException, OverflowError, TypeError, UnicodeEncodeError)


def _arrow(cells: Any) -> Any:
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    if isinstance(getattr(cells, "dtype", None), pd.SparseDtype):
        cells = cells.sparse.to_dense()
    labels = getattr(cells.dtype, "categories", cells)
    if isinstance(labels.dtype, pd.IntervalDtype | pd.PeriodDtype):  # pd.cut makes these.
        cells = cells.astype("string") if labels is cells else cells.cat.rename_categories(str)
    if cells.dtype == object and pd.api.types.infer_dtype(cells) in ("mixed", "mixed-integer"):
        raise TypeError  # Arrow would read True beside 1.5 as a number.
    return pa.array(cells, from_pandas=True)


def _floats(array: Any) -> Any:
    return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _is_temporal(form: Any) -> bool:
    return bool(pa.types.is_temporal(form) and not pa.types.is_duration(form))


def _is_categorical(cells: Any) -> bool:
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return bool(pa.types.is_dictionary(cells.type))
    return isinstance(cells.dtype, pd.CategoricalDtype)


def _plain(cell: Any) -> Any:
    """A Python value, None if missing."""
    if isinstance(cell, pa.Scalar):
        cell = cell.as_py()
    elif isinstance(cell, np.generic):
        cell = cell.item()
    return None if pd.isna(cell) is True or (isinstance(cell, str) and not cell) else cell


def _kind_of(cell: Any) -> Kind | None:
    if isinstance(cell, bool):
        return BOOLEAN
    if isinstance(cell, Real | Decimal):
        return NUMBER
    return TEXT if isinstance(cell, str) else None


def arrow_table(title: str, table: Any, first_row: int = 0) -> FrameTable:
    names, size = table.column_names, table.num_rows
    return FrameTable(title, names, size, table.column, lambda row: f"row {first_row + row + 1}")


def frame_table(data: Any) -> FrameTable:
    title = "The table"
    data = data.collect() if type(data).__name__ == "LazyFrame" else data
    if isinstance(data, np.ndarray) and data.dtype.names is None:
        require(data.ndim == 2, f"An array needs 2 dimensions, rows and columns, not {data.ndim}.")
        columns: Any = np.asarray(data).T
        names = list(map(name_by_position, range(len(columns))))
        return FrameTable(title, names, len(data), columns.__getitem__, "row {}".format)
    if not isinstance(data, pd.DataFrame | pd.Series) and hasattr(data, "__arrow_c_stream__"):
        return arrow_table(title, pa.table(data))
    frame = as_frame(data)
    columns = [series for _, series in frame.items()]

    def place(row: int) -> str:
        return f"index {quoted(_plain(frame.index[row]))}"

    table = FrameTable(title, list(frame.columns), len(frame), columns.__getitem__, place)
    table.index = frame.index
    return table


def as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        data = data.to_dict()
    if isinstance(data, Mapping) and all(map(pd.api.types.is_scalar, data.values())):
        data = [data]  # It is one row.
    try:
        require(
            isinstance(data, Mapping | list | tuple | np.ndarray),
            "it is no DataFrame, array, path or list of rows",
        )
        return pd.DataFrame(data)
    except (ValueError, TypeError) as error:
        raise TreecompError(f"Cannot read a {type(data).__name__} as a table: {error}.") from None


def frame_of(names: Sequence[str], rows: Sequence[Any]) -> pd.DataFrame:
    """From rows of Python values, which stay as they are."""
    cells = np.empty((len(rows), len(names)), object)
    for index, column in enumerate(zip(*rows, strict=True)):
        cells[:, index] = pd.Series(column, dtype=object)
    return pd.DataFrame(cells, columns=list(names), dtype=object)
