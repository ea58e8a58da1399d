"""A table or query in a database: its columns' kinds, and its rows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from treecomp.database.connection import Database, connected, module_of
from treecomp.emit.sql import Name, qualified
from treecomp.errors import require

# A column's type is "integer", "number", "text", "boolean", "date" or "other".
_BY_NAME = {  # DuckDB and Spark
    "integer": r"u?(tiny|small|big|huge)?int(eger)?",
    "number": r"float|double|real|decimal.*",
    "text": r"(varchar|char|string|enum)\b[^\[]*|enum\(.*\)",
    "boolean": r"boolean",
    "date": r"(date|time)[^\[]*",
}
_POSTGRES = """
SELECT t.oid::int8, CASE WHEN t.typname IN ('int2', 'int4', 'int8') THEN 'integer'
  WHEN t.typname IN ('float4', 'float8', 'numeric') THEN 'number'
  WHEN t.typcategory IN ('S', 'E') THEN 'text' WHEN t.typcategory = 'B' THEN 'boolean'
  WHEN t.typcategory = 'D' THEN 'date' ELSE 'other' END
FROM pg_catalog.pg_type t WHERE t.oid IN ({})
"""
_MYSQL = {
    "integer": (1, 2, 3, 8, 9, 13),
    "number": (0, 4, 5, 246),
    "date": (7, 10, 11, 12),
    "text": (15, *range(247, 255)),
}


@dataclass(frozen=True)
class Relation:
    database: Database
    title: str
    sql: str  # what follows FROM

    @staticmethod
    def of(database: Database, table: Name | None, query: str | None = None) -> "Relation":
        require(
            (table is None) != (query is None),
            "Name the table in the database, or give a query; one of the two.",
        )
        if table is None:
            return Relation(
                database, "The query", f"(\n{str(query).strip().rstrip(';')}\n) AS source"
            )
        name = qualified(table, database.dialect)
        if database.engine == "duckdb" and isinstance(table, str) and table.endswith(".parquet"):
            # Parquet's statistics leave NaN out, and DuckDB would trust them.
            name = f"read_parquet({database.dialect.text(table)}, can_have_nan = true)"
        return Relation(
            database, f"Table {table if isinstance(table, str) else '.'.join(table)}", name
        )

    def first(self, count: int, selected: str, where: str = "") -> str:
        return self.database.dialect.first_rows.format(
            count=count, what=f"{selected} FROM {self.sql}{where}"
        )

    @cached_property
    def types(self) -> dict[str, str | None]:
        """None where the schema does not bind the values, as in SQLite."""
        engine, columns = (
            self.database.engine,
            self.database.query(self.first(int(self.database.engine == "clickhouse"), "*"))[0],
        )
        require(len(dict(columns)) == len(columns), f"{self.title} has two columns of one name.")
        if engine == "postgres":
            by_oid = dict(
                self.database.rows(_POSTGRES.format(", ".join(str(int(oid)) for _, oid in columns)))
            )
            return {name: by_oid[oid] for name, oid in columns}
        if engine == "mysql":
            return {
                name: next((kind for kind, codes in _MYSQL.items() if code in codes), "other")
                for name, code in columns
            }
        if engine not in ("duckdb", "spark"):
            return dict.fromkeys(dict(columns))
        return {
            name: next(
                (
                    kind
                    for kind, form in _BY_NAME.items()
                    if re.fullmatch(form, str(code).lower(), re.DOTALL)
                ),
                "other",
            )
            for name, code in columns
        }

    def value(self, name: str) -> str:
        """A column as the model sees it. Drivers round float32, and pad CHAR."""
        dialect, kind = self.database.dialect, self.types[name]
        if kind == "number":
            return dialect.widened.format(x=dialect.name(name))
        exact = kind == "text" and self.database.engine != "mysql"
        return dialect.operand["text"].format(x=dialect.name(name)) if exact else dialect.name(name)


@contextmanager
def opened_relation(source: Any, table: Name | None, query: str | None) -> Iterator[Relation]:
    """From a URL, a connection or a Spark session with a table or query; or a Spark DataFrame."""
    if not (module_of(source) == "pyspark" and hasattr(source, "createTempView")):
        with connected(source) as database:
            yield Relation.of(database, table, query)
        return
    database = Database(source.sparkSession)
    with database.spark_view(source) as name:
        yield Relation(database, "The DataFrame", name)


def frame_of(names: Sequence[str], rows: Sequence[Any]) -> pd.DataFrame:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pd.DataFrame(
        {name: pd.Series(cells, dtype=object) for name, cells in zip(names, columns, strict=False)}
    )
