"""One typed column."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treecomp import limits
from treecomp.ir.values import Kind, Numbers, ValueSet
from treecomp.walk import Floats, Ints

_STRETCH = 32_768  # values that stay in the cache, and mostly settle a question about all


@dataclass
class Column:
    name: str
    kind: Kind
    values: Floats  # a number, or the index of a category; NaN if missing
    categories: Sequence[Any] = ()  # sorted
    dates: bool = False
    missing_spellings: dict[str, int] = field(default_factory=dict)

    @staticmethod
    def of_text(name: str, texts: pa.Array | pa.ChunkedArray) -> "Column":
        encoded = texts if pa.types.is_dictionary(texts.type) else pc.dictionary_encode(texts)
        encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
        distinct = encoded.dictionary  # which may hold repeats, nulls and empty text
        filled = pc.indices_nonzero(pc.binary_length(distinct)).to_numpy()
        ranks = pc.rank(distinct.take(filled), tiebreaker="dense").to_numpy() - 1
        codes, examples = np.full(len(distinct) + 1, np.nan), np.empty_like(filled)
        codes[filled], examples[ranks] = ranks, filled
        categories = distinct.take(
            examples[: int(ranks.max()) + 1 if len(ranks) else 0]
        ).to_pylist()
        indices = encoded.indices.cast(pa.int32()).fill_null(len(distinct)).to_numpy()
        return Column(name, "text", codes.take(indices), categories)

    @staticmethod
    def of_booleans(name: str, flags: Floats) -> "Column":
        return Column(name, "boolean", flags, (False, True))

    def as_codes(self) -> "Column":
        """Its numbers as categories."""
        indices, distinct = pd.factorize(self.values + 0.0, sort=True)
        categories = [
            int(number) if number.is_integer() else number for number in distinct.tolist()
        ]
        values = np.where(indices < 0, np.nan, indices)
        return Column(self.name, "code", values, categories)

    def cell(self, row: int) -> Any:
        """The value in a row where it is not missing."""
        value = self.values[row].item()
        return self.categories[int(value)] if self.categories else value

    def recoded(self, replacements: Sequence[float] | Floats) -> Floats:
        """Each category replaced by a number."""
        indices = np.fmin(self.values, len(replacements)).astype(np.intp)
        return np.append(replacements, np.nan).take(indices)

    def within(self, wanted: ValueSet, rows: Ints) -> Ints:
        """Those of the rows whose value is in the set."""
        values = self.values[rows]
        inside = np.isnan(values) & wanted.missing
        if isinstance(wanted, Numbers):
            for low, high in wanted.spans:
                inside |= (low <= values) & (values <= high)
        else:
            inside |= (
                replace(self, values=values).recoded([value in wanted for value in self.categories])
                == 1
            )
        return rows[inside]

    def rows(self, chosen: Any) -> "Column":
        """Some of its rows, and only the categories that occur in them."""
        part = replace(self, values=self.values[chosen])
        if self.kind in ("text", "code"):
            counts = np.bincount(
                np.fmin(part.values, len(self.categories)).astype(np.intp),
                minlength=len(self.categories) + 1,
            )
            if not (occurs := counts[:-1] > 0).all():
                part.values = part.recoded(np.cumsum(occurs) - 1.0)
                part.categories = [
                    value for value, kept in zip(self.categories, occurs, strict=True) if kept
                ]
        return part

    def huge_rows(self) -> Ints:
        """Where a whole number may have been rounded."""
        limit = limits.EXACT_INTEGER
        lowest, highest = (pick.reduce(self.values, initial=0) for pick in (np.fmin, np.fmax))
        if -limit < lowest and highest < limit:
            return np.zeros(0, np.intp)
        return np.flatnonzero(np.abs(self.values) >= limit)

    @cached_property
    def missing(self) -> int:
        return int(np.count_nonzero(np.isnan(self.values)))

    @cached_property
    def whole(self) -> bool:
        """Whether it holds whole numbers only."""
        parts = (
            self.values[start : start + _STRETCH] for start in range(0, len(self.values), _STRETCH)
        )
        return self.kind == "number" and not any(
            ((np.floor(part) < part) | np.isinf(part)).any() for part in parts
        )

    def series(self) -> Any:
        if self.kind == "number":
            exact = self.whole and not self.missing and not len(self.huge_rows())
            return self.values.astype(np.int64) if exact else self.values
        if self.kind == "boolean" and not self.missing:
            return self.values == 1
        cells = pa.array(
            self.categories, {"text": pa.large_string(), "code": pa.int64()}.get(self.kind)
        )
        cells = cells.take(pa.array(self.values, from_pandas=True).cast(pa.int32(), safe=False))
        if self.kind == "text":
            return pd.array(cells, dtype="str")
        return cells.to_pandas(
            types_mapper={pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype()}.get
            if self.missing
            else None
        )
