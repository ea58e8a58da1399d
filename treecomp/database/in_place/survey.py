"""What the columns of a table in a database hold, learned from aggregates alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from treecomp.data.roles import IDENTIFIER_SHARE
from treecomp.database.relation import Relation
from treecomp.emit.dialect import NUMBER_TYPES, TEXT_TYPES
from treecomp.ir.kinds import NUMBER, TEXT, Kind
from treecomp.support import limits
from treecomp.support.arrays import Floats
from treecomp.support.errors import quoted, require
from treecomp.support.steps import rounded_up
from treecomp.support.thresholds import short_thresholds

BINS = 256
MOST_CATEGORIES = 10_000
SAMPLE_ROWS = 50_000
HASH_RANGE = 2**31


@dataclass(eq=False)
class SurveyedColumn:
    """One column. Its alias names it in the cleaned relation, where every missing value is NULL."""

    name: str
    alias: str
    stored: str
    kind: Kind
    dates: bool = False  # Its numbers are days, counted from 1970-01-01.
    size: int = 0
    missing: int = 0
    extent: tuple[float, float] = (0.0, 0.0)
    unique: bool = False  # No value repeats in the sample, or for text hardly any.
    distinct: Sequence[Any] | None = None  # These are all its values, if they are few enough.
    cuts: Floats = field(default_factory=lambda: np.zeros(0))  # A number's bin counts those below.
    missing_words: dict[str, int] = field(default_factory=dict)

    @property
    def categories(self) -> Sequence[Any]:
        return self.distinct or ()

    @property
    def values(self) -> Floats:
        return self.cuts if self.distinct is None else np.array(self.distinct, np.float64)

    @property
    def whole(self) -> bool:
        if self.stored == "integer" or self.distinct is None:
            return self.stored == "integer"
        return self.stored in NUMBER_TYPES and all(float(v).is_integer() for v in self.distinct)

    @property
    def never_repeats(self) -> bool:
        return self.unique and (self.kind is TEXT or not self.missing)

    @property
    def counts_up(self) -> bool:
        return self.never_repeats and self.size == self.extent[1] - self.extent[0] + 1

    def has_at_most(self, distinct: int) -> bool:
        return self.distinct is not None and len(self.distinct) <= distinct

    @property
    def bins(self) -> int:
        """Missing values take one more bin, after these."""
        if self.kind is NUMBER:
            return len(self.cuts) + 1
        return len(self.categories)

    @property
    def remarks(self) -> list[str]:
        remarks = ["days of dates"] if self.dates else []
        return remarks + ([f"cut at up to {BINS} points"] if self.distinct is None else [])

    def round_cuts(self, step: float) -> None:
        self.cuts, self.distinct = np.unique(rounded_up(self.cuts, step)), None


class Survey:
    def __init__(
        self, relation: Relation, columns: list[SurveyedColumn], required: SurveyedColumn
    ) -> None:
        """Only rows with the `required` column take part."""
        self.database, self.columns, dialect = relation.database, columns, relation.database.dialect
        assert dialect.counting
        self.counting = dialect.counting
        cleaned = []
        for column in columns:
            value = relation.value(column.name)
            if column.dates:
                value = self.counting.days.format(x=value)
            elif column.stored in (*TEXT_TYPES, "number", "decimal"):
                value = (
                    f"NULLIF({value}, {dialect.text('') if column.kind is TEXT else dialect.nan})"
                )
            cleaned.append(f"{value} AS {column.alias}")
        select = f"SELECT {', '.join(cleaned)} FROM {relation.sql}"
        self.cleaned = f"(SELECT * FROM ({select}) AS cleaned WHERE {required.alias} IS NOT NULL)"
        self.rows = self._count_and_range()
        require(self.rows, f"{relation.title} has no row with a value for {quoted(required.name)}.")
        self._look_closer()

    def hash(self, columns: Sequence[SurveyedColumn], seed: int) -> str:
        return self.counting.hash.format(
            values=", ".join(column.alias for column in columns), seed=seed % HASH_RANGE
        )

    def sample(self, columns: Sequence[SurveyedColumn]) -> tuple[str, float]:
        """Rows chosen by their content, whatever their order; and the share that they are."""
        share = min(SAMPLE_ROWS / self.rows, 1.0)
        chosen = f" WHERE {self.hash(columns, 1)} < {int(share * HASH_RANGE)}" if share < 1 else ""
        return (
            f"(SELECT {', '.join(column.alias for column in columns)} FROM "
            f"{self.cleaned} AS whole{chosen})",
            share,
        )

    def _count_and_range(self) -> int:
        parts = [
            f"count({s.alias})"
            + (f", min({s.alias}), max({s.alias})" if s.stored in NUMBER_TYPES else ", 0, 0")
            for s in self.columns
        ]
        rows, *figures = self.database.rows(
            f"SELECT count(*), {', '.join(parts)} FROM {self.cleaned} AS whole"
        )[0]
        for column, present, low, high in zip(
            self.columns, figures[::3], figures[1::3], figures[2::3], strict=True
        ):
            require(
                column.stored != "integer"
                or max(abs(low or 0), abs(high or 0)) <= limits.EXACT_INTEGER,
                f"{quoted(column.name)} has whole numbers too large for float64. Ignore it, "
                "or cast it to text.",
            )
            column.size, column.missing = rows, rows - present
            column.extent = float(low or 0), float(high or 0)
        return int(rows)

    def _look_closer(self) -> None:
        """Find each column's values or, where numbers are too many, cuts at their quantiles."""
        numbers = [column for column in self.columns if column.stored in NUMBER_TYPES]
        texts = [column for column in self.columns if column.kind is TEXT]
        found = self._profiles(numbers, numeric=True) | self._profiles(texts, numeric=False)
        for column in self.columns:
            rows, different, quantiles = found.get(column.alias, (0, 0, [column.extent[0]]))
            column.unique = different >= (IDENTIFIER_SHARE if column.kind is TEXT else 1) * rows > 0
            most, (low, high) = BINS if column.kind is NUMBER else MOST_CATEGORIES, column.extent
            if column.stored == "integer" and most >= different == high - low + 1:
                column.distinct = np.arange(low, high + 1).tolist()  # The sample has them all.
            elif different <= most:
                column.distinct = self._values(column, most)
            if column.distinct is not None and column in numbers:
                column.cuts = np.array(column.distinct[:-1])
            elif column.kind is NUMBER:
                column.cuts = _cuts_between(np.array(quantiles, np.float64), column)

    def _profiles(self, columns: Sequence[SurveyedColumn], numeric: bool) -> dict[str, Any]:
        """By column: its sample's rows, distinct values, and quantiles."""
        if not columns:
            return {}
        dialect, counting = self.database.dialect, self.counting
        values = ", ".join(dialect.cast(c.alias, float) if numeric else c.alias for c in columns)
        places = ", ".join(map(str, range(len(columns))))
        shares = ", ".join(dialect.number((place + 0.5) / BINS) for place in range(BINS))
        found = self.database.rows(
            f"SELECT place, count(*), {counting.distinct}, "
            f"{counting.quantiles.format(shares=shares) if numeric else 0} "
            f"FROM (SELECT {counting.numbered.format(values=values, places=places)} FROM "
            f"{self.sample(self.columns)[0]} AS sampled) "
            "AS cells WHERE value IS NOT NULL GROUP BY place"
        )
        return {columns[place].alias: figures for place, *figures in found}

    def _values(self, column: SurveyedColumn, most: int) -> list[Any] | None:
        found = self.database.rows(
            f"SELECT DISTINCT {column.alias} FROM {self.cleaned} AS whole "
            f"WHERE {column.alias} IS NOT NULL LIMIT {most + 1}"
        )
        numeric = column.stored in NUMBER_TYPES
        return (
            sorted({float(value) + 0.0 if numeric else value for (value,) in found})
            if len(found) <= most
            else None
        )


def _cuts_between(quantiles: Floats, column: SurveyedColumn) -> Floats:
    """Short decimals. A value so common that it fills several quantiles gets a cut of its own."""
    distinct, repeats = np.unique(
        np.append(quantiles[quantiles == quantiles], column.extent[1]), return_counts=True
    )
    cuts = short_thresholds(
        distinct[:-1], distinct[1:], np.full(len(distinct) - 1, column.stored == "integer")
    )
    return np.where(repeats[:-1] > 1, distinct[:-1], cuts)[: BINS - 1]
