"""SQL dialects, as data. docs/sql.md gives the reason for each guard."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from treecomp.emit import literals
from treecomp.emit.syntax import Syntax
from treecomp.errors import TreecompError, listing, unknown

_CREATE = "CREATE FUNCTION {name}({parameters})\nRETURNS {returns}"
_MEMBERSHIP = ("{x} = {v}", "{x} <> {v}", "{x} IN ({v})", "{x} NOT IN ({v})")


@dataclass(frozen=True, kw_only=True)
class Dialect(Syntax):
    name: Callable[[str], str]
    types: Mapping[str, str]  # by kind
    function: str | None = None  # over {name}, {parameters}, {returns} and {body}
    parameter: str = "{name} {type}"
    parameter_name: Callable[[str], str] | None = None  # if parameters are not named as columns are
    quoted_body: bool = False
    name_key: Callable[[str], object] = str.casefold  # equal for names that the engine confuses
    nan: str | None = None  # as a literal, where the engine has one
    without_nan: str | None = None  # where a SELECT is faster if it turns NaN into NULL just once
    in_bulk: Mapping[str, Any] = field(default_factory=dict)  # faster, less plain settings
    shares_operands: bool = False  # if what a CASE's first arm names is computed only once
    renames_repeats: bool = False  # if a subquery's second column of one name is no error
    first_rows: str = "SELECT {what} LIMIT {count}"
    most_bytes: int | None = None
    most_arms: int | None = None  # in one CASE

    def nan_free(self) -> "Dialect":
        """For columns in which NULL is the only missing number."""
        missing = {**self.missing, "number": "{x} IS NULL", "code": "{x} IS NULL"}
        present = {**self.present, "number": "{x} IS NOT NULL", "code": "{x} IS NOT NULL"}
        return replace(self, guards={}, unguarded="{x}", missing=missing, present=present)


def _dialect(
    types: str,
    *,
    exact_text: str = "{x}",
    hole: tuple[str, str] | None = None,
    nan_passes: tuple[str, ...] = (">", ">=", "not in"),
    empty: str = "''",
    **settings: Any,
) -> Dialect:
    """`hole` has the tests for and against a missing number that is not NULL, if not "= NaN".

    `nan_passes` lists the comparisons that such a value passes.
    """
    usual: dict[str, Any] = {
        "types": dict(zip(("number", "text", "boolean", "code"), types.split(", "), strict=True)),
        "number": literals.exponent_number,
        "booleans": ("FALSE", "TRUE"),
        "conjunction": " AND ",
        "disjunction": " OR ",
        "membership": {"*": _MEMBERSHIP},
        "missing": {"*": "{x} IS NULL", "text": f"{{x}} IS NULL OR {exact_text} = {empty}"},
        "present": {"*": "{x} IS NOT NULL", "text": f"{exact_text} <> {empty}"},
        "blank": {"text": (empty, "{x} IS NULL")},
        "operand": {"text": exact_text} | settings.pop("operand", {}),
        "widened": f"CAST({{x}} AS {types.split(', ')[0]})",
    }
    if hole or "nan" in settings:
        is_nan, not_nan = hole or (f"{{x}} = {settings['nan']}", f"{{x}} <> {settings['nan']}")
        usual["guards"] = dict.fromkeys(nan_passes, not_nan)
        for kind in ("number", "code"):
            usual["missing"][kind], usual["present"][kind] = f"{{x}} IS NULL OR {is_nan}", not_nan
    if boolean := usual["operand"].get("boolean"):
        usual["missing"]["boolean"] = f"{boolean} IS NULL"
        usual["present"]["boolean"] = f"{boolean} IS NOT NULL"
    return Dialect(**usual | settings)


_double_quoted = partial(literals.enclosed, marks='""')
_backticked = partial(literals.enclosed, marks="``")
_escaped_backticks = partial(literals.backslashed, mark="`")
# .import makes every column TEXT. Beside a REAL, such text is compared as a number if it is one.
# If not, as with '' and 'NA', it sorts above infinity, and counts as missing.
_SQLITE_NUMBER = "CAST({x} AS REAL)"
_SQLITE_BOOLEAN = (
    "CASE WHEN lower({x}) IN ('1', '1.0', 'true') THEN 1 "
    "WHEN lower({x}) IN ('0', '0.0', 'false') THEN 0 END"
)

DIALECTS = {
    "sqlite": _dialect(
        "REAL, TEXT, INTEGER, INTEGER",
        name=_backticked,  # a name in double quotes that matches no column would become text
        text=partial(literals.standard_text, character=" || char({}) || "),
        number=literals.sqlite_number,
        bound=lambda number: f"CAST({literals.sqlite_number(number)} AS REAL)",
        infinity=("-9e999", "9e999"),
        booleans=("0", "1"),
        exact_text="{x} COLLATE BINARY",
        hole=("{x} > CAST(9e999 AS REAL)", "{x} <= CAST(9e999 AS REAL)"),
        nan_passes=(">", ">=", "in", "not in"),
        operand={"number": _SQLITE_NUMBER, "code": _SQLITE_NUMBER, "boolean": _SQLITE_BOOLEAN},
        widened="(CASE WHEN {x} <= CAST(9e999 AS REAL) THEN CAST({x} AS REAL) END)",
        name_key=lambda name: name.encode().lower(),
        nesting=8,
        renames_repeats=True,
    ),
    "duckdb": _dialect(
        "DOUBLE, VARCHAR, BOOLEAN, BIGINT",
        name=_double_quoted,
        text=partial(literals.standard_text, character=" || chr({}) || "),
        infinity=("'-inf'::DOUBLE", "'inf'::DOUBLE"),
        # trim() takes only text and enums, so yes/no read as BOOLEAN is an error, not unseen.
        exact_text="trim({x}, '') COLLATE \"C\"",
        nan="'NaN'::DOUBLE",
        # Parquet's statistics leave NaN out. DuckDB folds tests by them, unless try() hides them.
        hole=("try({x}) = 'NaN'::DOUBLE", "try({x}) <> 'NaN'::DOUBLE"),
        unguarded="try({x})",
        # DuckDB 1.5 makes a join of each long IN (…), which is slow and reorders the rows.
        membership={"*": (*_MEMBERSHIP[:2], "{x} IN [{v}]", "{x} NOT IN [{v}]")},
        in_bulk={
            "negated": "-1e0 * try({x})",  # a bare minus would wrap an unsigned integer
            "membership": {
                "*": (*_MEMBERSHIP[:2], "list_position([{v}], {x}) IS NOT NULL", "{x} NOT IN [{v}]")
            },
            "shares_operands": True,
        },
        renames_repeats=True,
        without_nan="nullif(try({x}), 'NaN'::DOUBLE)",
        name_key=lambda name: name.encode().lower(),
        function="CREATE MACRO {name}({parameters}) AS\n{body}",
        parameter="{name}",
    ),
    "postgres": _dialect(
        "float8, text, boolean, bigint",
        name=_double_quoted,
        text=literals.postgres_text,
        number=lambda number: f"{number!r}::float8",
        infinity=("'-Infinity'::float8", "'Infinity'::float8"),
        exact_text='{x}::text COLLATE "C"',
        nan="'NaN'::float8",
        name_key=lambda name: name.encode()[:63],
        function=_CREATE + " LANGUAGE sql IMMUTABLE PARALLEL SAFE\nRETURN {body}",
    ),
    "mysql": _dialect(
        "DOUBLE, LONGTEXT CHARACTER SET utf8mb4, BOOLEAN, BIGINT",
        name=_backticked,
        text=literals.mysql_text,
        exact_text="CAST(CONVERT({x} USING utf8mb4) AS BINARY)",
        function=_CREATE + " DETERMINISTIC\nRETURN {body}",
    ),
    "spark": _dialect(
        "DOUBLE, STRING, BOOLEAN, BIGINT",
        name=literals.spark_name,
        text=literals.spark_text,
        infinity=("double('-inf')", "double('inf')"),
        exact_text="{x} COLLATE UTF8_BINARY",
        nan="double('nan')",
        function="CREATE TEMPORARY FUNCTION {name}({parameters})\nRETURNS {returns}\nRETURN {body}",
        most_arms=2_000,
    ),
    "clickhouse": _dialect(
        "Nullable(Float64), Nullable(String), Nullable(Bool), Nullable(Int64)",
        name=_escaped_backticks,
        text=literals.backslashed,
        infinity=("-inf", "inf"),
        nan="nan",
        hole=("isNaN({x})", "NOT isNaN({x})"),
        nan_passes=("not in",),
        name_key=str,
        function="CREATE FUNCTION {name} AS ({parameters}) ->\n{body}",
        parameter="{name}",
        most_bytes=256 * 1024,
    ),
    "sqlserver": _dialect(
        "float, nvarchar(max), bit, bigint",
        name=partial(literals.enclosed, marks="[]"),
        text=partial(literals.standard_text, character=" + NCHAR({}) + ", prefix="N"),
        # "=" pads with spaces under every collation, so both sides end in a bar.
        exact_text="(CAST({x} AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2",
        category_suffix="|",
        empty="N'|'",
        booleans=("CAST(0 AS bit)", "CAST(1 AS bit)"),
        function=_CREATE + " AS BEGIN\nRETURN {body};\nEND",
        parameter_name="@{}".format,
        first_rows="SELECT TOP {count} {what}",
        nesting=10,
    ),
    "bigquery": _dialect(
        "FLOAT64, STRING, BOOL, INT64",
        name=_escaped_backticks,
        text=literals.backslashed,
        infinity=("CAST('-inf' AS FLOAT64)", "CAST('inf' AS FLOAT64)"),
        exact_text="COLLATE({x}, '')",
        nan="CAST('NaN' AS FLOAT64)",
        hole=("IS_NAN({x})", "NOT IS_NAN({x})"),
        nan_passes=("not in",),
        function=_CREATE + " AS (\n{body}\n)",
        most_bytes=1_000_000,
    ),
    "snowflake": _dialect(
        "DOUBLE, VARCHAR, BOOLEAN, BIGINT",
        name=_double_quoted,
        text=literals.backslashed,
        number=lambda number: f"'{number!r}'::DOUBLE",
        infinity=("'-inf'::DOUBLE", "'inf'::DOUBLE"),
        exact_text="COLLATE({x}, 'utf8')",
        nan="'NaN'::DOUBLE",
        name_key=str,
        function=_CREATE + " AS\n{body}",
        quoted_body=True,
    ),
}
_ALIASES = {"mariadb": "mysql", "postgresql": "postgres", "mssql": "sqlserver"}


def dialect_name(name: str | None) -> str:
    if name is None:
        raise TreecompError(
            f"SQL needs a dialect: no spelling is safe on all. Choose from {listing(DIALECTS, 9)}."
        )
    known = _ALIASES.get(str(name).lower(), str(name).lower())
    if known not in DIALECTS:
        raise unknown("dialect", name, DIALECTS)
    return known
