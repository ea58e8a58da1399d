"""PostgreSQL, from 14."""

from collections.abc import Sequence
from typing import Any

from treecomp.emit import literals
from treecomp.emit.dialect import Ask, Counting, Dialect, Stored
from treecomp.ir.dates import day_regex, translated
from treecomp.support.errors import needs_extra
from treecomp.support.urls import login, server_url

# Its numeric can be NaN too. Types such as citext compare in their own way, as enums do.
_TYPES = """
SELECT t.oid::int8, CASE WHEN t.typname IN ('int2', 'int4', 'int8') THEN 'integer'
  WHEN t.typname IN ('float4', 'float8', 'numeric') THEN 'number'
  WHEN t.typname IN ('text', 'varchar') THEN 'text' WHEN t.typcategory IN ('S', 'E') THEN 'enum'
  WHEN t.typcategory = 'B' THEN 'boolean' WHEN t.typcategory = 'D' THEN 'date' ELSE 'other' END
FROM pg_catalog.pg_type t WHERE t.oid IN ({})
"""


class Postgres(Dialect):
    name, aliases, drivers = "postgres", ("postgresql",), ("psycopg", "psycopg2", "pg8000")
    types = {float: "float8", str: "text", bool: "boolean", int: "bigint"}
    infinity, nan = ("'-Infinity'::float8", "'Infinity'::float8"), "'NaN'::float8"
    any_text, exact_text, trim = "{x}::text", '{x} COLLATE "C"', "btrim({x}, {characters})"
    boolean_as_number = "replace(replace({x}::text, 'true', '1'), 'false', '0')::float8"
    function = (
        "CREATE FUNCTION {name}({parameters})\n"
        "RETURNS {returns} LANGUAGE sql IMMUTABLE PARALLEL SAFE\nRETURN {body}"
    )
    once = "unnest(ARRAY[{x}])"  # Unlike OFFSET 0, it lets a filter on a view reach the table.
    notes = {
        "COLLATE": "COLLATE keeps case and accents apart, whatever collation the column has.",
        "AS trees": "VALUES and 0 IN (SELECT 0) keep the slow JIT compiler away from the trees.",
        "unnest(ARRAY[": "unnest() of one value keeps the planner from computing it at each use.",
    }
    counting = Counting(
        hash="(hashint8extended(hash_record_extended(ROW({values}), {seed}), 1) & 2147483647)",
        each_of="unnest(ARRAY[{values}])",
        numbered="unnest(ARRAY[{places}]) AS place, unnest(ARRAY[{values}]) AS value",
        quantiles="percentile_disc(ARRAY[{shares}]) WITHIN GROUP (ORDER BY value)",
        product="{0}::numeric * {1}",
        bin="width_bucket({x}::float8, ARRAY[{cuts}]::float8[])",
        fence=" OFFSET 0",
    )

    def name_key(self, name: str) -> object:
        return name.encode()[:63]

    def text(self, text: str) -> str:
        if set(text).isdisjoint("\\\n\r"):
            return literals.enclosed(text, "'")
        # E'' means the same whatever standard_conforming_strings says.
        escaped = text.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")
        return "E" + literals.enclosed(escaped, "'")

    def number(self, number: float) -> str:
        return f"{number!r}::float8"

    def total(self, terms: Sequence[str], alias: str) -> str:
        """A row of VALUES that holds a subplan is prepared once, and never by the JIT."""
        leaves = ",\n".join([f"CASE WHEN 0 IN (SELECT 0) THEN {terms[0]} END", *terms[1:]])
        trees = f"(VALUES (ARRAY[{leaves}]), (NULL)) AS trees (leaves)"
        return f"(SELECT sum(leaf) FROM {trees}, unnest(leaves) AS leaf)"

    def parsed_day(self, x: str, pattern: str) -> str:
        form = translated(pattern, Y="YYYY", m="MM", d="DD", b="Mon", B="Month")
        return f"to_date(substring({x} FROM '({day_regex(pattern)})'), '{form}')"

    def connect(self, url: str) -> Any:
        parts = server_url(url)
        with needs_extra("postgres"):
            import psycopg
        # libpq reads the options itself, and refuses those that it does not know.
        address = f"postgresql://{parts.netloc.rpartition('@')[2]}{parts.path or '/'}?{parts.query}"
        options: dict[str, Any] = (
            {} if "connect_timeout" in parts.query else {"connect_timeout": 15}
        )
        connection = psycopg.connect(address, **options, **login(parts))
        connection.read_only = True
        return connection

    def column_types(self, ask: Ask, source: str) -> Sequence[tuple[str, Stored | None]]:
        columns, _ = ask(f"SELECT * FROM {source} LIMIT 0")
        by_oid = dict(ask(_TYPES.format(", ".join(str(int(oid)) for _, oid in columns)))[1])
        return [(name, by_oid[oid]) for name, oid in columns]


DIALECT = Postgres()
