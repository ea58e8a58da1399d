"""Spark SQL, and Databricks."""

from collections.abc import Sequence
from typing import Any

from treecomp.emit import literals
from treecomp.emit.dialect import Counting, Dialect, Stored
from treecomp.ir.dates import day_regex, translated
from treecomp.support.errors import needs_extra, quoted, require


class Spark(Dialect):
    name, aliases, drivers = "spark", ("databricks",), ("pyspark", "databricks")
    types = {float: "DOUBLE", str: "STRING", bool: "BOOLEAN", int: "BIGINT"}
    infinity, nan = ("double('-inf')", "double('inf')"), "double('NaN')"
    quoting = r"'(?:[^'\\]|\\.)*'|`(?:[^`]|``)*`"
    # COLLATE would need Spark 4.0, and on Databricks a view has a collation of its own.
    exact_text, trim = "binary({x})", "btrim({x}, {characters})"
    is_text = "startswith(typeof({x}), 'string')"
    check = "WHEN {condition} THEN raise_error({message})"
    function = "CREATE TEMPORARY FUNCTION {name}({parameters})\nRETURNS {returns}\nRETURN {body}"
    most_arms = 2_000
    notes = {
        "binary(": "Text is compared as bytes, whatever collation the column has.",
        "TRY_CAST": "TRY_CAST reads a column loaded as text. The first arms vet its words.",
    }
    counting = Counting(
        hash="(xxhash64({seed}, {values}) & 2147483647)",
        numbered="posexplode(array({values})) AS (place, value)",
        quantiles="percentile_approx(value, array({shares}), 1000000)",  # A sample's are exact.
        distinct="size(collect_set(value))",
        days="unix_date(CAST({x} AS DATE))",
        bin="CAST({x} AS DOUBLE)",  # The executors do the rest.
    )

    def quote(self, name: str) -> str:
        cause = f"Spark rewrites ${{ in {quoted(name)}."
        require("${" not in name, f"{cause} Map the column to another name.")
        return literals.enclosed(name, "``")

    def text(self, text: str) -> str:
        literal = literals.backslashed(text)
        # Spark substitutes ${name} in any text.
        return f"({literal.replace('${', _PARTED)})" if "${" in text else literal

    def total(self, terms: Sequence[str], alias: str) -> str:
        """A long chain of + overflows the analyser's stack."""
        return "aggregate(array(" + ",\n".join(terms) + "), 0e0, (total, leaf) -> total + leaf)"

    def category(self, text: str) -> str:
        return f"binary({self.text(text)})"

    def fetched_text(self, x: str, stored: Stored | None) -> str:
        return f"string(binary({x}))"

    def parsed_day(self, x: str, pattern: str) -> str:
        form = translated(pattern, Y="yyyy", m="M", d="d", b="MMM", B="MMMM")
        return f"to_date(NULLIF(regexp_extract({x}, '{day_regex(pattern)}', 0), ''), '{form}')"

    def connect(self, url: str) -> Any:
        with needs_extra("spark"):
            from pyspark.sql import SparkSession
        place, builder = url.partition("://")[2], SparkSession.builder
        if place:
            builder = builder.master(place if place.startswith("local") else f"spark://{place}")
        return builder.getOrCreate()


_PARTED = "$' || '{"
DIALECT = Spark()
