"""What there is to know of a SQL engine. Each file in dialects/ states how its own differs.

In the formats, {x} is a column or an expression. docs/sql.md gives the reason for each guard.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any, Literal

from treecomp.emit import literals
from treecomp.emit.syntax import Membership, Syntax
from treecomp.ir.schema import check_text
from treecomp.ir.spelling import Spelling
from treecomp.support.errors import TreecompError, listing, require, unknown
from treecomp.support.registry import modules_of

Name = str | Sequence[str]  # Dots part a text into schema and table. A sequence gives the parts.
Ask = Callable[[str], tuple[list[tuple[str, Any]], list[Any]]]  # It returns columns, and rows.
# What a column holds. "exact text" compares by its bytes; "padded text" has a fixed length.
Stored = Literal[
    "integer", "decimal", "number", "boolean", "date", "other",
    "text", "exact text", "padded text", "enum",
]  # fmt: skip
NUMBER_TYPES: tuple[Stored, ...] = ("integer", "decimal", "number")
TEXT_TYPES: tuple[Stored, ...] = ("text", "exact text", "padded text", "enum")

_TYPE_NAMES: dict[Stored, str] = {
    "integer": r"u?(tiny|small|big|huge)?int(eger|\d+)?",
    "decimal": r"(decimal|(big)?numeric|(small)?money).*",
    "number": r"float\d*|double|real",
    "padded text": r"(n?char|fixedstring)\b[^\[]*",
    "text": r"(n?varchar|string)\b[^\[]*",
    "enum": r"enum.*\)",
    "boolean": r"bool(ean)?|bit",
    "date": r"(date|time)[^\[]*",
}


@dataclass(frozen=True)
class Counting:
    """What learning in place needs of an engine."""

    hash: str  # It makes a whole number from 0 to 2^31 - 1 of {values} and a {seed}.
    numbered: str  # Each of {values} makes a row of `value`, and `place` from the {places}.
    quantiles: str  # It aggregates `value` into a list of those that lie at the {shares}.
    distinct: str = "count(DISTINCT value)"
    days: str = "(CAST({x} AS DATE) - DATE '1970-01-01')"  # It makes a whole number of a date.
    # The rest is for engines that count in SQL, which Spark does not.
    each_of: str = ""  # It makes a row for each of {values}.
    product: str = ""  # It multiplies two whole numbers, in a type that can be summed exactly.
    item: str = ""  # It picks from {values} at an {index} that counts from 0.
    bin: str | None = None  # It counts the {cuts} at or below {x}, if a function does so.
    fence: str = ""  # It keeps a subquery's expressions from being computed at each use.


class Dialect(Syntax):
    name = ""
    aliases: tuple[str, ...] = ()
    drivers: tuple[str, ...] = ()  # Connections from these Python modules speak it.

    # Literals and types.
    conjunction, disjunction = " AND ", " OR "
    booleans = ("FALSE", "TRUE")
    membership: Membership = ("{x} = {v}", "{x} <> {v}", "{x} IN ({v})", "{x} NOT IN ({v})")
    types: Mapping[type, str] = {
        float: "DOUBLE",
        str: "VARCHAR",
        bool: "BOOLEAN",
        int: "BIGINT",
    }
    quoting = r"""'(?:[^']|'')*'|"(?:[^"]|"")*\""""  # This pattern finds quoted text and names.
    has_booleans = True
    functions: Mapping[str, str] = {"log": "ln", "max": "greatest", "min": "least"}

    # Numbers.
    nan: str | None = None  # It is a literal, if the engine has NaN.
    is_nan: str | None = None  # Give this if NaN follows IEEE. Else it is the largest number.
    unfolded = "{x}"  # It hides a column that may hold NaN from the optimiser.
    in_where = "{x}"  # It reads a number in a WHERE clause.

    # Text.
    any_text = "{x}"  # It takes a column of any text type.
    exact_text = "{x}"  # It makes text compare by its characters, whatever its collation.
    trim = "trim({x}, {characters})"  # It may also use {pattern}, which matches the padding.

    # Dates and durations.
    date_literal = "DATE '{day}'"
    day = "CAST({x} AS DATE)"  # It takes a date, a timestamp, or ten characters of ISO text.
    date_text: str | None = None  # Give this if casting a date to text does not make it ISO.
    head = "substr({x}, 1, 10)"
    duration: str | None = None  # It reads an interval as {micros}, and a number as it is.

    # Engines that guess types when they load a file can read a column whichever way that went.
    is_text: str | None = None  # It tests a column's type.
    try_number = "TRY_CAST({x} AS DOUBLE)"  # It gives NULL for a word.
    boolean_as_text: str | None = None  # It undoes loading {true} and {false} as booleans.
    boolean_as_number = "{x}"  # It takes a number or a boolean.
    # Elsewhere, comparing text with a number must be an error. If it is not, this must hold.
    unreadable: str | None = None
    not_a_number: str | None = None  # Give this test of text if casting a word is no error.
    number_column: Any = None  # It is a subclass of NumberColumn, where formats are not enough.

    # Statements.
    # This arm raises {message} if the {condition} holds. By default a cast fails, and {x} is
    # only there to keep the engine from trying that cast in advance.
    check = "WHEN CASE WHEN {condition} THEN CAST(CONCAT({message}, {x}) AS int) END = 0 THEN NULL"
    function: str | None = None  # It uses {name}, {parameters}, {returns} and {body}.
    parameter = "{name} {type}"
    quoted_body = False
    has_exclude = False  # With EXCLUDE, a SELECT can clean each column once, in a subquery.
    repeats_names: tuple[str, ...] = ("select",)  # In these forms, a repeated name is no error.
    # An optimiser may compute a subquery's column anew at each use. One of these stops that.
    once, fence = "{x}", ""
    first_rows = "SELECT {what} LIMIT {count}"
    most_bytes: Mapping[str, int] = {}  # The limit of a "query", and of a "view".
    most_arms: int | None = None
    arms_in_a_piece: int | None = None  # A larger CASE is cut into pieces, for `first_known`.
    most_addends: int | None = None  # A sum may have so many trees.
    most_terms: int | None = None  # An expression may hold so many names and constants.
    # If the SQL holds a key, the comment at its top has the sentence.
    notes: Mapping[str, str] = {}
    counting: Counting | None = None

    def known_as(self, name: str) -> Dialect:
        """Under an alias, the engine may have other limits."""
        return self

    def quote(self, name: str) -> str:
        return literals.enclosed(name, '""')

    def fold(self, name: str) -> str:
        """What the engine names a column that was created as this, if quotes keep the case."""
        return name

    def name_key(self, name: str) -> object:
        """Equal for names that the engine confuses."""
        return name.casefold()

    def qualified(self, name: Name, keep_case: bool = False) -> str:
        require("://" not in str(name), "A URL names a database (--db), and not a table.")
        parts = name.split(".") if isinstance(name, str) else name
        for part in parts:
            check_text(part, "Each part of a name in SQL")
        return ".".join(self.quote(part if keep_case else self.fold(part)) for part in parts)

    def parameter_name(self, name: str) -> str:
        return self.quote(self.fold(name))

    def text(self, text: str) -> str:
        return literals.standard_text(text, " || chr({}) || ")

    def category(self, text: str) -> str:
        """A literal to compare with `exact_text`."""
        return self.text(text)

    def number(self, number: float) -> str:
        """Without an exponent, most engines read a DECIMAL."""
        text = repr(number)
        return text if "e" in text else text.removesuffix(".0") + "e0"

    def literal(self, value: Any) -> str:
        if isinstance(value, date):
            return self.date_literal.format(day=value.isoformat())
        return super().literal(value)

    def choice(self, arms: Sequence[tuple[str, str]], otherwise: str) -> str:
        return self.pick("", arms, otherwise)

    def pick(self, key: str, arms: Sequence[tuple[str, str]], otherwise: str) -> str:
        words = ["CASE", key, *(f"WHEN {when} THEN {then}" for when, then in arms)]
        return f"{' '.join(filter(None, words))} ELSE {otherwise} END"

    def first_known(self, cases: Sequence[str], alias: str) -> str:
        """The first of the pieces of a large tree that gives an answer."""
        return f"coalesce({', '.join(cases)})"

    def total(self, terms: Sequence[str], alias: str) -> str:
        """A sum that is added from left to right. It may use `alias`, which names no column."""
        return "(" + "\n+ ".join(terms) + ")"

    def parsed_day(self, x: str, pattern: str) -> str | None:
        """The day in text of that form, and NULL or an error for other text; if there is a way."""
        return None

    def bound(self, number: float) -> str:
        """A number to compare with a column of any numeric type."""
        return self.literal(number)

    def cast(self, x: str, to: type) -> str:
        return f"CAST({x} AS {self.type_name(to)})"

    def type_name(self, of: type) -> str:
        return self.types.get(of, "DATE")

    def text_of(self, x: str, stored: Stored | None) -> str:
        """A column of text, without the padding of its type."""
        return self.any_text.format(x=x)

    def fetched_text(self, x: str, stored: Stored | None) -> str:
        """A column of text as the tests see it, to fetch it or to group by it."""
        return self.exact_text.format(x=self.text_of(x, stored))

    def rewrites(self, spelling: Spelling) -> list[tuple[str, str]]:
        """What to replace in lower-case text, before the engine can read it as a number."""
        return [("true", "1"), ("false", "0")] if spelling.booleans else []

    def connect(self, url: str) -> Any:
        """Open a URL whose scheme is this dialect's name, read-only."""
        raise TreecompError(f"treecomp opens no {self.name} URL. In Python, pass a connection.")

    def check_version(self, ask: Ask) -> None:
        """Refuse a version of the engine on which the SQL cannot be right."""

    def source(self, table: Name) -> str:
        """What follows FROM, to read a table."""
        return self.qualified(table)

    def column_types(self, ask: Ask, source: str) -> Sequence[tuple[str, Stored | None]]:
        """None stands for a type that is unknown, or that does not bind the values."""
        columns, _ = ask(self.first_rows.format(count=0, what=f"* FROM {source}"))
        return [
            (name, type_named(code) if isinstance(code, str) else None) for name, code in columns
        ]

    def promised_type(self, ask: Ask, table: Name, column: str) -> Stored | None:
        """The type to compile for, where `column_types` has none."""
        return None

    def can_hold(self, number: float) -> bool:
        return bool(self.infinity) or abs(number) < float("inf")

    def null(self, of: type) -> str:
        return self.cast("NULL", of)

    def cell(self, value: Any, of: type) -> str:
        """A value as `values_table` takes it."""
        return (
            self.null(of)
            if value is None
            else str(self.nan)
            if value != value
            else self.literal(value)
        )

    def values_table(self, columns: Mapping[str, type], rows: Sequence[Sequence[str]]) -> str:
        """What follows FROM, to read rows of literals. The names are quoted already."""
        return f"(VALUES {listed_rows(rows)}) AS probes ({', '.join(columns)})"


def listed_rows(rows: Sequence[Sequence[str]]) -> str:
    return ", ".join(f"({', '.join(cells)})" for cells in rows)


def united_rows(columns: Mapping[str, type], rows: Sequence[Sequence[str]]) -> str:
    """A table of literals, for engines without VALUES."""
    named = ", ".join(f"{cell} AS {name}" for cell, name in zip(rows[0], columns, strict=True))
    return f"(SELECT {' UNION ALL SELECT '.join([named, *map(', '.join, rows[1:])])}) AS probes"


def type_named(name: str) -> Stored:
    matching = (t for t, form in _TYPE_NAMES.items() if re.fullmatch(form, name.lower(), re.S))
    return next(matching, "other")


@cache
def dialects() -> dict[str, Dialect]:
    found = (module.DIALECT for module in modules_of("treecomp.emit.dialects").values())
    return {dialect.name: dialect for dialect in found}


def dialect_named(name: str | None) -> Dialect:
    if name is None:
        choices = listing(dialects(), 20)
        raise TreecompError(
            f"SQL needs a dialect: no spelling is safe on all. Choose from {choices}."
        )
    for dialect in dialects().values():
        if str(name).lower() in (dialect.name, *dialect.aliases):
            return dialect.known_as(str(name).lower())
    raise unknown("dialect", name, dialects())
