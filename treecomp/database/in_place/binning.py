"""The table as the engine counts it: a small whole number for each value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from treecomp.database.in_place.survey import HASH_RANGE, Survey, SurveyedColumn
from treecomp.ir.kinds import NUMBER
from treecomp.ir.values import after
from treecomp.learning.grow.entries import scale_of
from treecomp.support.arrays import Ints, starts_of

HELD_OUT_SHARE = 0.2
UNIT = 2.0**58  # Sums are taken in whole multiples of 1 / UNIT, so their order cannot matter.
_ALWAYS_GROUPED = 1_000_000  # Up to so many rows, grouping is cheap.


@dataclass(frozen=True)
class Binned:
    """Its columns: b0, b1, … for the features; y; w, if weighted; and the row counts n and held."""

    survey: Survey
    features: Sequence[SurveyedColumn]
    target: SurveyedColumn
    weights: SurveyedColumn | None
    counts: SurveyedColumn | None
    seed: int | None  # It picks the rows to hold out. Without one, none are.

    @cached_property
    def offsets(self) -> Ints:
        """The bins of all columns are numbered in one run of cells. Each column's start here."""
        return starts_of(np.array([source.bins + 1 for source in self.features], np.int64))

    @property
    def cells(self) -> int:
        return int(self.offsets[-1]) + 1

    @property
    def classes(self) -> int:
        return 0 if self.target.kind is NUMBER else self.target.bins

    @property
    def span(self) -> tuple[float, float]:
        """The centre of the target's range, and a scale for deviations from it."""
        low, high = self.target.extent
        return low / 2 + high / 2, scale_of(high / 2 - low / 2)

    @property
    def weight_scale(self) -> float:
        return scale_of(self.weights.extent[1]) if self.weights else 1.0

    def amounts(self, weighted: bool) -> list[str]:
        """What to sum besides rows: the weight, and for regression two moments about the centre."""
        number = self.survey.database.dialect.number
        weight = [f"w / {number(self.weight_scale)}"] if weighted else []
        products = [weight] if weighted else []
        if not self.classes:
            deviation = "((y - {}) / {})".format(*map(number, self.span))
            products += [[*weight, deviation], [*weight, deviation, deviation]]
        return [f"CAST(floor({' * '.join(p)} * {number(UNIT)}) AS BIGINT)" for p in products]

    def query(self) -> str:
        survey, joins = self.survey, list[str]()
        sources = [*self.features, self.target, *filter(None, [self.weights])]
        aliases = ", ".join(source.alias for source in sources)
        relation, count, held, number = survey.cleaned, "1", "0", survey.database.dialect.number
        if self.counts:
            count = f"CAST({self.counts.alias} AS BIGINT)"
        if self.seed is not None:
            if self.counts or self._has_repeats(sources):
                grouped = f"AS copies FROM {relation} AS whole GROUP BY {aliases}"
                relation, count = (
                    f"(SELECT {aliases}, CAST(sum({count}) AS BIGINT) {grouped})",
                    "copies",
                )
            # Rounding at random shares the copies of a row between both sides.
            chance = f"{survey.hash(sources, self.seed + 2)} * {number(1 / HASH_RANGE)}"
            held = f"CAST(floor({count} * {number(HELD_OUT_SHARE)} + {chance}) AS BIGINT)"
        relation = self._searched(relation)
        columns = [
            f"{self._bin(source, joins)} AS b{index}" for index, source in enumerate(self.features)
        ]
        answer = self.target.alias if self.target.kind is NUMBER else self._bin(self.target, joins)
        columns.append(f"{answer} AS y")
        columns += [f"{self.weights.alias} AS w"] if self.weights else []
        return (
            f"SELECT {', '.join(columns)}, {count} AS n, {held} AS held FROM "
            f"{relation} AS known {' '.join(joins)}"
        )

    def _has_repeats(self, sources: Sequence[SurveyedColumn]) -> bool:
        """Grouping costs as much as sorting, so a large table is grouped only if it matters."""
        if self.survey.rows <= _ALWAYS_GROUPED:
            return True
        sample, share = self.survey.sample(sources)
        [[distinct]] = self.survey.database.rows(
            f"SELECT count(*) FROM (SELECT DISTINCT * FROM {sample} AS sampled) AS once"
        )
        return bool(distinct / share < 0.98 * self.survey.rows)

    def _bin(self, source: SurveyedColumn, joins: list[str]) -> str:
        dialect, counting = self.survey.database.dialect, self.survey.counting
        if source.kind is not NUMBER:
            values = enumerate(source.categories)
            pairs = ", ".join(f"({dialect.literal(value)}, {index})" for index, value in values)
            if not pairs:
                return "CAST(NULL AS INTEGER)"
            name = f"bins_{source.alias}"
            joins.append(
                f"LEFT JOIN (VALUES {pairs}) AS {name} (category, bin) ON "
                f"{source.alias} = {name}.category"
            )
            return f"{name}.bin"
        if counting.bin and len(source.cuts):
            cuts = ", ".join(dialect.literal(after(cut)) for cut in source.cuts.tolist())
            return counting.bin.format(x=source.alias, cuts=cuts)
        steps = len(source.cuts).bit_length()
        return (
            f"{source.alias}_{steps}"
            if steps
            else f"CASE WHEN {source.alias} IS NOT NULL THEN 0 END"
        )

    def _searched(self, relation: str) -> str:
        """Binary search for each number's bin, a subquery per step: quicker than nested CASE."""
        dialect, counting = self.survey.database.dialect, self.survey.counting
        sources = [source for source in self.features if source.kind is NUMBER and not counting.bin]
        for step in range(max((len(source.cuts).bit_length() for source in sources), default=0)):
            columns = []
            for source in sources:
                stride = 2 ** len(source.cuts).bit_length() >> step
                if stride > 1:
                    padded = [*source.cuts.tolist(), *[inf] * len(source.cuts)]
                    cuts = padded[stride // 2 - 1 :: stride][: 2**step]
                    so_far = f"{source.alias}_{step}" if step else "0"
                    cut = counting.item.format(
                        values=", ".join(map(dialect.literal, cuts)), index=so_far
                    )
                    columns.append(
                        f"2 * {so_far} + CAST({source.alias} > {cut} AS INTEGER) "
                        f"AS {source.alias}_{step + 1}"
                    )
            relation = f"(SELECT *, {', '.join(columns)} FROM {relation} AS step_{step})"
        return relation
