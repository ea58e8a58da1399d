"""What the columns of a table in a database hold, learned from aggregates alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from treecomp import limits
from treecomp.database.engines import ENGINES
from treecomp.database.relation import Relation
from treecomp.errors import quoted, require
from treecomp.ir.values import Kind
from treecomp.learning.thresholds import short_thresholds
from treecomp.walk import Floats

BINS = 256
MOST_CATEGORIES = 10_000
SAMPLE_ROWS = 50_000
HASH_RANGE = 2**31


@dataclass(eq=False)
class Source:
    """One column. Its alias names it in the cleaned relation, where every missing value is NULL."""

    name: str
    alias: str
    type: str
    kind: Kind
    present: int = 0
    low: float = 0.0
    high: float = 0.0
    unique: bool = False  # whether its values hardly ever repeat
    values: Sequence[Any] | None = None  # all of them in order, if they are few enough
    cuts: Floats = field(
        default_factory=lambda: np.zeros(0)
    )  # a number's bin counts those below it


class Survey:
    def __init__(self, relation: Relation, sources: list[Source], required: Source) -> None:
        """Only rows with the `required` column take part."""
        self.database, self.sources, self.engine = (
            relation.database,
            sources,
            ENGINES[relation.database.engine],
        )
        dialect = self.database.dialect
        cleaned = []
        for source in sources:
            value = relation.value(source.name)
            blank = {"text": "''", "number": dialect.nan}.get(source.type)
            cleaned.append(f"{f'NULLIF({value}, {blank})' if blank else value} AS {source.alias}")
        select = f"SELECT {', '.join(cleaned)} FROM {relation.sql}"
        self.cleaned = f"(SELECT * FROM ({select}) AS cleaned WHERE {required.alias} IS NOT NULL)"
        self.rows = self._count_and_range()
        require(self.rows, f"{relation.title} has no row with a value for {quoted(required.name)}.")

    def hash(self, sources: Sequence[Source], seed: int) -> str:
        return self.engine.hash.format(
            values=", ".join(source.alias for source in sources), seed=seed % HASH_RANGE
        )

    def sample(self, sources: Sequence[Source]) -> tuple[str, float]:
        """Rows chosen by their content, whatever their order; and the share that they are."""
        share = min(SAMPLE_ROWS / self.rows, 1.0)
        chosen = f" WHERE {self.hash(sources, 1)} < {int(share * HASH_RANGE)}" if share < 1 else ""
        return (
            f"(SELECT {', '.join(source.alias for source in sources)} FROM "
            f"{self.cleaned} AS whole{chosen})",
            share,
        )

    def _count_and_range(self) -> int:
        parts = [
            f"count({s.alias})"
            + (f", min({s.alias}), max({s.alias})" if s.type in ("integer", "number") else ", 0, 0")
            for s in self.sources
        ]
        rows, *figures = self.database.rows(
            f"SELECT count(*), {', '.join(parts)} FROM {self.cleaned} AS whole"
        )[0]
        for source, present, low, high in zip(
            self.sources, figures[::3], figures[1::3], figures[2::3], strict=True
        ):
            require(
                source.type != "integer"
                or max(abs(low or 0), abs(high or 0)) <= limits.EXACT_INTEGER,
                f"{quoted(source.name)} has whole numbers too large for float64. Ignore it, "
                "or cast it to text.",
            )
            source.present, source.low, source.high = present, float(low or 0), float(high or 0)
        return int(rows)

    def look_closer(self) -> None:
        """Find each column's values or, where numbers are too many, cuts at their quantiles."""
        numbers = [source for source in self.sources if source.type in ("integer", "number")]
        texts = [source for source in self.sources if source.type == "text"]
        tiles = self._tiles(numbers, numeric=True) | self._tiles(texts, numeric=False)
        for source in self.sources:
            rows, distinct, low, high = (
                np.array(tiles.get(source.alias, []), np.float64).reshape(-1, 4).T
            )
            different = distinct.sum() - np.count_nonzero(high[:-1] == low[1:])
            source.unique = bool(
                different >= (0.95 if source.kind == "text" else 1) * rows.sum() > 0
            )
            most = BINS if source.kind == "number" else MOST_CATEGORIES
            if different <= most:
                source.values = self._values(source, most)
            if source.values is not None and source in numbers:
                source.cuts = np.array(source.values[:-1])
            elif source.kind == "number":
                source.cuts = _cuts_between(
                    high[::2] if len(high) else np.array([source.low]), source
                )

    def _tiles(self, sources: Sequence[Source], numeric: bool) -> dict[str, list[Any]]:
        """By column: the rows, distinct values and range of equal parts of its sorted sample."""
        if not sources:
            return {}
        form = self.database.dialect.widened if numeric else "{x}"
        values = ", ".join(form.format(x=source.alias) for source in sources)
        cells = self.engine.numbered.format(
            values=values, places=", ".join(map(str, range(len(sources))))
        )
        tile = f"ntile({2 * BINS}) OVER (PARTITION BY place ORDER BY value)" if numeric else "1"
        found = self.database.rows(
            "SELECT place, count(*), count(DISTINCT value), "
            f"{'min(value), max(value)' if numeric else '0, 0'} "
            f"FROM (SELECT *, {tile} AS tile FROM (SELECT {cells} FROM "
            f"{self.sample(self.sources)[0]} AS sampled) "
            "AS cells WHERE value IS NOT NULL) AS tiled GROUP BY place, tile ORDER BY place, tile"
        )
        tiles: dict[str, list[Any]] = {}
        for place, *figures in found:
            tiles.setdefault(sources[place].alias, []).append(figures)
        return tiles

    def _values(self, source: Source, most: int) -> list[Any] | None:
        found = self.database.rows(
            f"SELECT DISTINCT {source.alias} FROM {self.cleaned} AS whole "
            f"WHERE {source.alias} IS NOT NULL LIMIT {most + 1}"
        )
        numeric = source.type in ("integer", "number")
        return (
            sorted({float(value) + 0.0 if numeric else value for (value,) in found})
            if len(found) <= most
            else None
        )


def _cuts_between(quantiles: Floats, source: Source) -> Floats:
    """Short decimals. A value so common that it fills several quantiles gets a cut of its own."""
    distinct, repeats = np.unique(
        np.append(quantiles[quantiles == quantiles], source.high), return_counts=True
    )
    cuts = short_thresholds(
        distinct[:-1], distinct[1:], np.full(len(distinct) - 1, source.type == "integer")
    )
    return np.where(repeats[:-1] > 1, distinct[:-1], cuts)[: BINS - 1]
