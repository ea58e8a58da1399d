"""The table as the engine counts it: a small whole number for each value."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from treecomp.database.survey import HASH_RANGE, Source, Survey
from treecomp.emit.context import Request
from treecomp.emit.sql import SqlOptions, SqlWriter
from treecomp.ir.nodes import Cut, Leaf, Node
from treecomp.ir.schema import Feature, Rule, Target
from treecomp.ir.tree import Tree
from treecomp.ir.values import after

HELD_OUT_SHARE = 0.2
_ALWAYS_GROUPED = 1_000_000  # rows


def rule_expression(tree: Tree, engine: str) -> str:
    """The id of each row's rule, through our own SQL back end."""
    return SqlWriter(tree, SqlOptions(engine), nan_free=True).expression(Request(tree, ("rule",)))


def bin_count(source: Source) -> int:
    """Missing values take one more bin, after these."""
    return len(source.cuts) + 1 if source.kind == "number" else len(source.values or ())


@dataclass(frozen=True)
class Binned:
    """Its columns: b0, b1, … for the features; y; w, if weighted; and the row counts n and held."""

    survey: Survey
    features: Sequence[Source]
    target: Source
    weights: Source | None
    seed: int | None  # for holding rows out; None holds out none

    @contextmanager
    def opened(self) -> Iterator[str]:
        """Its name in a query. Spark keeps it in its cache meanwhile."""
        database, query = self.survey.database, self._query()
        if database.engine != "spark":
            yield f"({query}{self.survey.engine.fence})"
            return
        with database.asking():
            frame = database.connection.sql(query).cache()
        with database.spark_view(frame) as name:  # dropping the view empties the cache
            yield name

    def _query(self) -> str:
        survey, joins = self.survey, list[str]()
        sources = [*self.features, self.target, *filter(None, [self.weights])]
        aliases, relation, count = (
            ", ".join(source.alias for source in sources),
            survey.cleaned,
            "1",
        )
        held = "0"
        if self.seed is not None:
            if self._has_repeats(sources):
                relation, count = (
                    f"(SELECT {aliases}, count(*) AS copies FROM {relation} AS whole GROUP BY {aliases})",
                    "copies",
                )
            # Rounding at random shares the copies of a row between both sides.
            chance = f"{survey.hash(sources, self.seed + 2)} * {survey.database.dialect.number(1 / HASH_RANGE)}"
            held = f"CAST(floor({count} * {survey.database.dialect.number(HELD_OUT_SHARE)} + {chance}) AS BIGINT)"
        columns = [
            f"{self._bin(source, joins)} AS b{index}" for index, source in enumerate(self.features)
        ]
        columns.append(
            f"{self.target.alias if self.target.kind == 'number' else self._bin(self.target, joins)} AS y"
        )
        columns += [f"{self.weights.alias} AS w"] if self.weights else []
        return f"SELECT {', '.join(columns)}, {count} AS n, {held} AS held FROM {relation} AS known {' '.join(joins)}"

    def _has_repeats(self, sources: Sequence[Source]) -> bool:
        """Grouping a large table costs as much as sorting it, so it is done only where it matters."""
        if self.survey.rows <= _ALWAYS_GROUPED:
            return True
        sample, share = self.survey.sample(sources)
        [[distinct]] = self.survey.database.rows(
            f"SELECT count(*) FROM (SELECT DISTINCT * FROM {sample} AS sampled) AS once"
        )
        return bool(distinct / share < 0.98 * self.survey.rows)

    def _bin(self, source: Source, joins: list[str]) -> str:
        dialect, engine = self.survey.database.dialect, self.survey.engine
        if source.kind != "number":
            pairs = ", ".join(
                f"({dialect.literal(value)}, {index})"
                for index, value in enumerate(source.values or ())
            )
            if not pairs:
                return "CAST(NULL AS INTEGER)"
            name = f"bins_{source.alias}"
            joins.append(
                f"LEFT JOIN (VALUES {pairs}) AS {name} (category, bin) ON {source.alias} = {name}.category"
            )
            return f"{name}.bin"
        if engine.bin and len(source.cuts):
            return engine.bin.format(
                x=source.alias,
                cuts=", ".join(dialect.literal(after(cut)) for cut in source.cuts.tolist()),
            )
        search = rule_expression(
            _bisection(source.alias, source.cuts.tolist()), self.survey.database.engine
        )
        return f"CASE WHEN {source.alias} IS NOT NULL THEN {search} - 1 END"


def _bisection(name: str, cuts: Sequence[float]) -> Tree:
    """A balanced tree whose rule n takes the numbers above n - 1 of the cuts."""
    nodes: list[Node] = []
    stretches = [(0, len(cuts))]
    for first, last in stretches:  # the list grows as it is read
        if first == last:
            nodes.append(Leaf(first))
        else:
            middle, low = (first + last) // 2, len(stretches)
            nodes.append(Cut(0, cuts[middle], low, low + 1, low + 1))
            stretches += [(first, middle), (middle + 1, last)]
    rules = tuple(Rule(number, 0.0) for number in range(1, len(cuts) + 2))
    return Tree(Target("bin"), (Feature(name, "number"),), tuple(nodes), rules)
