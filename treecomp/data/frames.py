"""Tables whose columns have types already: pandas, Polars, Arrow, NumPy, Parquet and JSON Lines."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treecomp.data.column import Column
from treecomp.data.spellings import NUMBER, matching
from treecomp.data.strays import FEW_VALUES, refuse_stray_words
from treecomp.data.table import Table
from treecomp.errors import TreecompError, quoted, require
from treecomp.ir.values import Kind


class FrameTable(Table):
    def __init__(
        self,
        title: str,
        names: Sequence[Any],
        size: int,
        fetch: Callable[[int], Any],
        place: Callable[[int], str],
    ) -> None:
        super().__init__(title, [str(name) for name in names], size)
        self._fetch, self._place = fetch, place

    def place(self, row: int) -> str:
        return self._place(row)

    def original(self, index: int) -> Any:
        cells = self._fetch(index)
        try:
            return _arrow(cells)
        except _MIXED:
            return pa.array(
                [None if cell is None else str(cell) for cell in map(_plain, cells)], pa.string()
            )

    def column(self, index: int, kind: Kind, known: Container[Any] = ()) -> Column:
        column = self._typed(index, kind)
        if column.kind == kind:
            return column
        if column.kind == "boolean" and kind == "number":  # as scikit-learn and pandas take them
            return Column(column.name, kind, column.values)
        if column.kind == "number" and kind == "code":
            return column.as_codes()
        wrong = ~np.isnan(column.values)
        if column.kind == "number" and kind == "boolean":
            wrong &= (column.values != 0) & (column.values != 1)
        if wrong.any():
            row = int(wrong.argmax())
            raise self.wrong_kind(index, row, column.cell(row), kind)
        return Column(column.name, kind, column.values, (False, True) if kind == "boolean" else ())

    def guess(self, index: int, categorical: bool = False) -> Column:
        column, cells = self._typed(index, None), self._fetch(index)
        if column.kind == "text":
            if not categorical and not _is_categorical(cells):
                is_number = matching([word.strip() for word in column.categories], NUMBER["."])
                refuse_stray_words(self, index, column, is_number)
                if is_number.all() and len(is_number) > FEW_VALUES:
                    self.notices.append(
                        f"{quoted(column.name)} holds numbers stored as text, so "
                        "they are categories. Convert it to use thresholds."
                    )
            return column.rows(slice(None)) if _is_categorical(cells) else column
        if column.kind == "number" and getattr(getattr(cells, "dtype", None), "kind", "") != "f":
            for row in column.huge_rows().tolist():
                cell = _plain(cells.iloc[row] if isinstance(cells, pd.Series) else cells[row])
                if isinstance(cell, int) and cell != column.values[row].item():
                    raise self.too_large(index, row, cell)
        if column.kind == "number" and (categorical or (_is_categorical(cells) and column.whole)):
            require(
                column.whole,
                f"{quoted(column.name)} has fractions, which cannot be categories. Make it text.",
            )
            return column.as_codes()
        return column

    def _typed(self, index: int, kind: Kind | None) -> Column:
        name, cells = self.names[index], self._fetch(index)
        dtype = getattr(cells, "dtype", None)
        if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
            values = np.asarray(cells, np.float64)
            return (
                Column.of_booleans(name, values)
                if dtype.kind == "b"
                else Column(name, "number", values)
            )
        try:
            array = _arrow(cells)
        except _MIXED:
            return self._from_objects(index, [_plain(cell) for cell in cells], kind)
        types, form = pa.types, array.type
        if types.is_dictionary(form) and not (
            types.is_string(form.value_type) or types.is_large_string(form.value_type)
        ):
            array = (
                array.cast(pa.dictionary(form.index_type, pa.large_string()))
                if types.is_string_view(form.value_type)
                else array.cast(form.value_type)
            )
            form = array.type
        if types.is_decimal(form):  # through text, since Arrow's direct cast may round wrongly
            return Column(name, "number", _floats(array.cast(pa.string())))
        if types.is_boolean(form):
            return Column.of_booleans(name, _floats(array))
        if types.is_integer(form) or types.is_floating(form) or types.is_null(form):
            return Column(name, "number", _floats(array))
        if types.is_temporal(form) and not types.is_duration(form):
            column = Column.of_text(
                name,
                pc.replace_substring_regex(array.cast(pa.string()), r"( 00:00:00)?(\.0+)?$", ""),
            )
            column.dates = True
            return column
        if types.is_dictionary(form) or form in (pa.string(), pa.large_string(), pa.string_view()):
            return Column.of_text(
                name, array if types.is_dictionary(form) else array.cast(pa.large_string())
            )
        raise TreecompError(
            f"{self.title}: column {quoted(name)} holds {form}, not numbers, text or booleans. "
            "Convert or ignore it."
        )

    def _from_objects(self, index: int, cells: list[Any], kind: Kind | None) -> Column:
        """Python objects of several types."""
        kinds = ["" if cell is None else _kind_of(cell) for cell in cells]
        if "other" in kinds and not kind:
            row = kinds.index("other")
            found = type(cells[row]).__name__
            raise self.error(index, row, f"it holds a {found}. Convert or ignore it.")
        usual = {"code": "number"}.get(kind or "", kind) or max(
            ("number", "text", "boolean"), key=kinds.count
        )
        for row, (cell, found) in enumerate(zip(cells, kinds, strict=True)):
            if found not in ("", usual) and not (
                {kind, found} == {"boolean", "number"} and cell in (0, 1)
            ):
                if kind:
                    raise self.wrong_kind(index, row, cell, kind)
                raise self.error(
                    index,
                    row,
                    f"{quoted(cell)[:80]} is unlike the other cells, which hold {usual} values. "
                    "Give the column one type.",
                )
            if usual == "number" and isinstance(cell, int) and abs(cell) > 1e308:
                raise self.too_large(index, row, "of that cell")
        if usual == "text":
            try:
                return Column.of_text(self.names[index], pa.array(cells, pa.string()))
            except UnicodeEncodeError as error:
                raise self.error(
                    index, cells.index(error.object), "its text is not valid Unicode."
                ) from None
        values = np.array([math.nan if cell is None else float(cell) for cell in cells])
        return (
            Column.of_booleans(self.names[index], values)
            if usual == "boolean"
            else Column(self.names[index], "number", values)
        )


_MIXED = (pa.ArrowException, OverflowError, TypeError, UnicodeEncodeError)


def _arrow(cells: Any) -> Any:
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    if isinstance(getattr(cells, "dtype", None), pd.SparseDtype):
        cells = cells.sparse.to_dense()
    labels = getattr(cells.dtype, "categories", cells)
    if isinstance(labels.dtype, pd.IntervalDtype | pd.PeriodDtype):  # as pd.cut makes them
        cells = cells.astype("str")
    if cells.dtype == object and pd.api.types.infer_dtype(cells) in ("mixed", "mixed-integer"):
        raise TypeError  # Arrow would read True beside 1.5 as a number
    return pa.array(cells, from_pandas=True)


def _floats(array: Any) -> Any:
    return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _is_categorical(cells: Any) -> bool:
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return bool(pa.types.is_dictionary(cells.type))
    return isinstance(cells.dtype, pd.CategoricalDtype)


def _plain(cell: Any) -> Any:
    """A Python value, None if missing."""
    cell = (
        cell.as_py()
        if isinstance(cell, pa.Scalar)
        else cell.item()
        if isinstance(cell, np.generic)
        else cell
    )
    return None if pd.isna(cell) is True or (isinstance(cell, str) and not cell) else cell


def _kind_of(cell: Any) -> str:
    if isinstance(cell, bool):
        return "boolean"
    return (
        "number"
        if isinstance(cell, Real | Decimal)
        else "text"
        if isinstance(cell, str)
        else "other"
    )


def arrow_table(title: str, table: Any, first_row: int = 0) -> FrameTable:
    return FrameTable(
        title,
        table.column_names,
        table.num_rows,
        table.column,
        lambda row: f"row {first_row + row + 1}",
    )


def frame_table(data: Any) -> FrameTable:
    title = "The table"
    if isinstance(data, np.ndarray) and data.dtype.names is None:
        require(
            data.ndim == 2, f"An array must have 2 dimensions, rows and columns, not {data.ndim}."
        )
        array = np.asarray(data)
        table = FrameTable(
            title,
            [""] * array.shape[1],
            len(array),
            lambda index: array[:, index],
            lambda row: f"row {row}",
        )
        table.unnamed = set()
        return table
    if not isinstance(data, pd.DataFrame | pd.Series) and hasattr(data, "__arrow_c_stream__"):
        return arrow_table(title, pa.table(data))
    frame = as_frame(data)
    columns = [series for _, series in frame.items()]
    table = FrameTable(
        title,
        list(frame.columns),
        len(frame),
        columns.__getitem__,
        lambda row: f"index {quoted(_plain(frame.index[row]))}",
    )
    table.index = frame.index
    return table


def as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        data = data.to_dict()
    if isinstance(data, Mapping) and all(map(pd.api.types.is_scalar, data.values())):
        data = [data]  # one row
    try:
        require(
            isinstance(data, Mapping | list | tuple | np.ndarray),
            "it is no DataFrame, array, path or list of rows",
        )
        return pd.DataFrame(data)
    except (ValueError, TypeError) as error:
        raise TreecompError(f"Cannot read a {type(data).__name__} as a table: {error}.") from None
