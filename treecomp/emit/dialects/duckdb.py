"""DuckDB, from 1.3."""

from collections.abc import Sequence
from typing import Any

from treecomp.emit.dialect import Ask, Counting, Dialect, Name, Stored, type_named
from treecomp.ir.dates import day_regex
from treecomp.support.errors import needs_extra, require
from treecomp.support.urls import database_file, url_options


class DuckDB(Dialect):
    name, drivers = "duckdb", ("duckdb", "duckdb_engine")
    infinity, nan = ("'-inf'::DOUBLE", "'inf'::DOUBLE"), "'NaN'::DOUBLE"
    # DuckDB 1.5 makes a join of each long IN (…), which is slow and reorders the rows.
    membership = (*Dialect.membership[:2], "{x} IN [{v}]", "{x} NOT IN [{v}]")
    unfolded = "try({x})"
    any_text = "trim({x}, '')"
    exact_text = '{x} COLLATE "C"'
    is_text = "typeof({x}) = 'VARCHAR'"
    boolean_as_text = (
        "CASE WHEN typeof({x}) <> 'BOOLEAN' THEN {x}::VARCHAR "
        "WHEN {x}::BOOLEAN THEN {true} WHEN NOT {x}::BOOLEAN THEN {false} END"
    )
    # It loads the durations of a Parquet file as BIGINT, and drops their unit.
    duration = (
        "CASE WHEN typeof({x}) = 'INTERVAL' THEN epoch_us({x}::VARCHAR::INTERVAL) / {micros} "
        "ELSE {x}::VARCHAR::DOUBLE END"
    )
    check = "WHEN {condition} THEN error({message})"
    function, parameter = "CREATE MACRO {name}({parameters}) AS\n{body}", "{name}"
    has_exclude = True
    repeats_names = ("select", "view")
    notes = {
        "try(": "try() hides the statistics of Parquet files, by which DuckDB misroutes NaN.",
        "TRY_CAST": "TRY_CAST reads a column loaded as text. The first arms vet its words.",
        ", '') COLLATE": "trim() with nothing to trim is an error unless the column is text.",
        "'BOOLEAN'": "read_csv loads yes and no as BOOLEAN, so they are turned back into text.",
        "COLLATE": "COLLATE keeps case and accents apart, whatever collation the column has.",
    }
    counting = Counting(
        hash="CAST(hash(hash({values}) >> 1, {seed}) >> 33 AS BIGINT)",
        each_of="unnest([{values}])",
        numbered="unnest([{places}]) AS place, unnest([{values}]) AS value",
        quantiles="quantile_disc(value, [{shares}])",
        product="CAST({0} AS HUGEINT) * {1}",
        item="[{values}][{index} + 1]",
    )

    def name_key(self, name: str) -> object:
        return name.encode().lower()

    def total(self, terms: Sequence[str], alias: str) -> str:
        """A chain of + is limited to 1,000 terms, and takes longer to plan."""
        return "list_sum([" + ",\n".join(terms) + "])"

    def parsed_day(self, x: str, pattern: str) -> str:
        return f"try_strptime(regexp_extract({x}, '{day_regex(pattern)}'), '{pattern}')::DATE"

    def connect(self, url: str) -> Any:
        file, options = database_file(url), url_options(url, {"threads": int, "memory_limit": str})
        with needs_extra("duckdb"):
            import duckdb
        connection = duckdb.connect(str(file or ":memory:"), read_only=bool(file), config=options)
        return connection.execute("SET enable_progress_bar = false")

    def check_version(self, ask: Ask) -> None:
        _, [(version,)] = ask("SELECT version()")
        require(
            [int(part) for part in version.lstrip("v").split(".")[:2]] >= [1, 3],
            f"DuckDB {version} misroutes NaN from Parquet, and lacks try() to stop that. Use 1.3.",
        )

    def source(self, table: Name) -> str:
        if not (isinstance(table, str) and table.endswith(".parquet")):
            return self.qualified(table)
        # Parquet's statistics leave NaN out, and DuckDB would trust them.
        return f"read_parquet({self.text(table)}, can_have_nan = true)"

    def column_types(self, ask: Ask, source: str) -> Sequence[tuple[str, Stored | None]]:
        _, rows = ask(f"SELECT column_name, column_type FROM (DESCRIBE SELECT * FROM {source})")
        return [(name, type_named(declared)) for name, declared in rows]


DIALECT = DuckDB()
