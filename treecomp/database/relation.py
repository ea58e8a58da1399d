"""A table or query in a database: its columns, and their types."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from treecomp.data.header import Header
from treecomp.database.connection import Database, DatabaseError, connected, module_of
from treecomp.emit.dialect import TEXT_TYPES, Name, Stored
from treecomp.emit.sql import SqlOptions, SqlWriter
from treecomp.ir.body import Body
from treecomp.ir.outputs import Request, name_clash
from treecomp.support.errors import require

# A collation that tells all of these apart compares text as the model does.
_NEAR_TEXTS = ("a", "A", "a ", "\u00e1", "a\u0301", "a\u200b")


@dataclass(frozen=True)
class Relation:
    database: Database
    title: str
    sql: str  # This follows FROM.
    table: Name | None = None

    @staticmethod
    def of(database: Database, table: Name | None, query: str | None = None) -> Relation:
        require(
            (table is None) != (query is None),
            "Name the table in the database, or give a query; one of the two.",
        )
        if table is None:
            source = f"(\n{str(query).strip().rstrip(';')}\n) AS source"
            return Relation(database, "The query", source)
        title = f"Table {table if isinstance(table, str) else '.'.join(table)}"
        return Relation(database, title, database.dialect.source(table), table)

    def first(self, count: int, selected: str) -> str:
        what = f"{selected} FROM {self.sql}"
        return self.database.dialect.first_rows.format(count=count, what=what)

    @cached_property
    def types(self) -> dict[str, Stored | None]:
        columns = self.database.dialect.column_types(self.database.query, self.sql)
        require(len(dict(columns)) == len(columns), f"{self.title} has two columns of one name.")
        return dict(columns)

    @property
    def header(self) -> Header:
        return Header(self.title, list(self.types))

    def value(self, name: str) -> str:
        """A column as the model sees it. Drivers round float32, and pad CHAR."""
        dialect, stored = self.database.dialect, self.types[name]
        if stored in ("number", "decimal"):
            return dialect.cast(dialect.quote(name), float)
        if stored in TEXT_TYPES:
            return dialect.fetched_text(dialect.quote(name), stored)
        return dialect.quote(name)

    def columns_for(self, body: Body, mapped: Mapping[str, str] | None) -> dict[str, str]:
        """The table's name for each used feature."""
        features, mapped = [body.features[index].name for index in body.used], dict(mapped or {})
        known = {name for f in body.features for name in (f.name, *f.spelling.unlike)}
        places = self.header.locate([mapped.get(name, name) for name in features], known)
        return mapped | {n: list(self.types)[i] for n, i in zip(features, places, strict=True)}

    def options_for(self, body: Body, options: SqlOptions) -> SqlOptions:
        """The options that make SQL suit this table's names and types."""
        columns = self.columns_for(body, options.columns)
        used = [columns[body.features[index].name] for index in body.used]
        types = self.types | {name: self._type_to_compile_for(name) for name in used}
        return replace(options, dialect=self.database.dialect.name, columns=columns, types=types)

    def refuse_clashes(self, names: Sequence[str]) -> None:
        own = {name.casefold() for name in self.types}
        if clashes := [name for name in names if name.casefold() in own]:
            raise name_clash(self.title, clashes)

    def _type_to_compile_for(self, name: str) -> Stored | None:
        stored, database = self.types[name], self.database
        if stored is None and self.table is not None:
            stored = database.dialect.promised_type(database.query, self.table, name)
        return "exact text" if stored == "text" and self._compares_exactly(name) else stored

    def _compares_exactly(self, name: str) -> bool:
        """In a union, literals take on the collation of the column."""
        dialect = self.database.dialect
        selects = [f"SELECT {dialect.quote(name)} AS v FROM {self.sql} WHERE 1 = 0"]
        selects += [f"SELECT {dialect.text(text)}" for text in _NEAR_TEXTS]
        try:
            query = f"SELECT count(DISTINCT v) FROM ({' UNION ALL '.join(selects)}) AS near"
            return bool(self.database.rows(query)[0][0] == len(_NEAR_TEXTS))
        except DatabaseError:  # Its character set lacks one of the texts.
            return False


def suited_to_table(connection: Any, request: Request, options: SqlOptions) -> SqlOptions:
    require(options.table, "Name the table whose types the SQL should suit.")
    with connected(connection, options.dialect) as database:
        relation = Relation.of(database, options.table)
        options = relation.options_for(request.body, options)
        relation.refuse_clashes(SqlWriter(request.body, options).output_names(request))
    return options


@contextmanager
def opened_relation(
    source: Any, table: Name | None, query: str | None, dialect: str | None = None
) -> Iterator[Relation]:
    """From a URL, a connection or a Spark session with a table or query; or a Spark DataFrame."""
    if module_of(source) == "pyspark" and hasattr(source, "createTempView"):
        database = Database(source.sparkSession)
        with database.spark_view(source) as name:
            yield Relation(database, "The DataFrame", name)
    else:
        with connected(source, dialect) as database:
            yield Relation.of(database, table, query)
