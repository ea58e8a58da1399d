"""One typed column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treecomp.data.roles import IDENTIFIER_SHARE
from treecomp.ir import notation
from treecomp.ir.kinds import BOOLEAN, CODE, NUMBER, ORDERED, TEXT, Kind
from treecomp.ir.schema import Feature
from treecomp.ir.spelling import CLEAN, SECONDS_IN, Spelling
from treecomp.support import limits
from treecomp.support.arrays import Floats, Ints, Mask

_STRETCH = 32_768  # So many values stay in the cache, and mostly settle a question about all.


@dataclass
class Column:
    name: str
    kind: Kind
    values: Floats  # Each is a number or the index of a category, or NaN if it is missing.
    categories: Sequence[Any] = ()  # They are sorted, unless they have an order of their own.
    dates: bool = False  # This text came from a column of dates.
    durations: bool = False  # These numbers are microseconds, and have no unit yet.
    missing_words: dict[str, int] = field(default_factory=dict)
    spelling: Spelling = CLEAN

    @staticmethod
    def of_text(name: str, texts: Any, clean: Callable[[Any], Any] | None = None) -> Column:
        """Each distinct cell is cleaned only once."""
        encoded = texts if pa.types.is_dictionary(texts.type) else pc.dictionary_encode(texts)
        encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
        # These may still hold repeats, nulls and empty text.
        distinct = clean(encoded.dictionary) if clean else encoded.dictionary
        filled = pc.indices_nonzero(pc.binary_length(distinct)).to_numpy()
        ranks = pc.rank(distinct.take(filled), tiebreaker="dense").to_numpy() - 1
        codes, examples = np.full(len(distinct) + 1, np.nan), np.empty_like(filled)
        codes[filled], examples[ranks] = ranks, filled
        categories = distinct.take(examples[: len(np.unique(ranks))]).to_pylist()
        indices = encoded.indices.cast(pa.int32()).fill_null(len(distinct)).to_numpy()
        return Column(name, TEXT, codes.take(indices), categories)

    @staticmethod
    def of_booleans(name: str, flags: Floats) -> Column:
        return Column(name, BOOLEAN, flags, (False, True))

    def as_codes(self) -> Column:
        """Its numbers as categories."""
        if self.whole and self.extent == (0, 1):  # The usual labels are their own indices.
            return Column(self.name, CODE, self.values, [0, 1])
        indices, distinct = pd.factorize(self.values + 0.0, sort=True)
        categories = [int(n) if n.is_integer() else n for n in distinct.tolist()]
        values = np.where(indices < 0, np.nan, indices)
        return Column(self.name, CODE, values, categories)

    def in_order(self, order: Sequence[str]) -> Column:
        """Its text as ordered categories. The order must have every value."""
        place = {value: index for index, value in enumerate(order)}
        values = self.recoded([place[value] for value in self.categories])
        return replace(self, kind=ORDERED, values=values, categories=order)

    def in_unit(self, unit: str) -> Column:
        """Its durations as numbers."""
        values = self.values / (SECONDS_IN[unit] * 1e6)
        return Column(self.name, NUMBER, values, spelling=Spelling(duration=unit))

    def cell(self, row: int) -> Any:
        """The value in a row where it is not missing."""
        value = self.values[row].item()
        return self.categories[int(value)] if self.categories else value

    def first_row(self, marked: Mask) -> int:
        """The first row with one of the marked categories."""
        return int(np.argmax(self.recoded(marked.astype(float)) == 1))

    def recoded(self, replacements: Sequence[float] | Floats) -> Floats:
        """Each category replaced by a number."""
        indices = np.fmin(self.values, len(replacements)).astype(np.intp)
        return np.append(replacements, np.nan).take(indices)

    def rows(self, chosen: Any) -> Column:
        """Some of its rows, and only the categories that occur in them."""
        part = replace(self, values=self.values[chosen])
        if self.kind.lists_values and not self.kind.ordered:
            indices = np.fmin(part.values, len(self.categories)).astype(np.intp)
            occurs = np.bincount(indices, minlength=len(self.categories) + 1)[:-1] > 0
            if not occurs.all():
                part.values = part.recoded(np.cumsum(occurs) - 1.0)
                part.categories = list(compress(self.categories, occurs))
        return part

    def huge_rows(self) -> Ints:
        """Where a whole number may have been rounded."""
        if max(map(abs, self.extent)) < limits.EXACT_INTEGER:
            return np.zeros(0, np.intp)
        return np.flatnonzero(np.abs(self.values) >= limits.EXACT_INTEGER)

    @property
    def feature(self) -> Feature:
        categories = tuple(self.categories) if self.kind.lists_values else ()
        return Feature(
            self.name, self.kind, categories or None, self.spelling, complete=not self.missing
        )

    @property
    def remarks(self) -> list[str]:
        """What the summary says of its spelling, besides the words for missing."""
        return notation.spelling_words(replace(self.spelling, missing=(), header="", unlike=()))

    @property
    def size(self) -> int:
        return len(self.values)

    @cached_property
    def missing(self) -> int:
        return int(np.count_nonzero(np.isnan(self.values)))

    @cached_property
    def extent(self) -> tuple[float, float]:
        low = np.fmin.reduce(self.values, initial=np.inf)
        high = np.fmax.reduce(self.values, initial=-np.inf)
        return (float(low), float(high)) if low <= high else (0.0, 0.0)

    @cached_property
    def whole(self) -> bool:
        """Whether it holds whole numbers only."""
        parts = (self.values[start : start + _STRETCH] for start in range(0, self.size, _STRETCH))
        fractions = (((np.floor(part) < part) | np.isinf(part)).any() for part in parts)
        return self.kind is NUMBER and not any(fractions)

    @property
    def never_repeats(self) -> bool:
        if self.kind is TEXT:
            return len(self.categories) >= IDENTIFIER_SHARE * (self.size - self.missing)
        parts = (self.values[:1000], self.values)
        return not self.missing and all(np.diff(np.sort(part)).all() for part in parts)

    @property
    def counts_up(self) -> bool:
        spans_size = self.values[-1] - self.values[0] == self.size - 1
        return bool(spans_size and (np.diff(self.values) == 1).all())

    def has_at_most(self, distinct: int) -> bool:
        if self.kind.lists_values and not self.kind.ordered:
            return len(self.categories) <= distinct
        if self.whole and self.extent[1] - self.extent[0] < distinct:
            return True
        parts = (self.values[:1000], self.values)
        return all(len(pd.unique(part[part == part])) <= distinct for part in parts)

    def series(self) -> Any:
        """Its values, for a pandas frame."""
        if unit := self.spelling.duration:
            return pd.to_timedelta(np.rint(self.values * (SECONDS_IN[unit] * 1e6)), "us")
        if self.kind is ORDERED:
            codes = np.nan_to_num(self.values, nan=-1).astype(int)
            return pd.Categorical.from_codes(codes, pd.Index(self.categories), ordered=True)
        if self.kind is NUMBER:
            exact = self.whole and not self.missing and not len(self.huge_rows())
            return self.values.astype(np.int64) if exact else self.values
        indices = pa.array(self.values, from_pandas=True).cast(pa.int32(), safe=False)
        return as_series(self.categories, indices, self.kind)


def as_series(values: Sequence[Any], indices: Any, kind: Kind) -> Any:
    """The values at the indices, in the type that this version of pandas gives such a column."""
    arrow_type = {str: pa.large_string(), int: pa.int64(), bool: pa.bool_(), float: pa.float64()}
    cells = pa.array(values, arrow_type[kind.type]).take(indices)
    nullable = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype()}
    series = cells.to_pandas(types_mapper=nullable.get if cells.null_count else None)
    return series.copy()  # Arrow's own memory is read-only.
