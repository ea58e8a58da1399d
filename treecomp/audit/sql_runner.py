"""Running SQL on rows that are written into the query, so that the database stays as it is."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from typing import Any

from treecomp.audit.running import Answer, BrokenCode, Rows
from treecomp.database.connection import Database, DatabaseError
from treecomp.emit.sql import SqlOptions, SqlWriter
from treecomp.emit.sql_column import SqlColumn
from treecomp.ir.outputs import Request
from treecomp.support.errors import require

_NUMBER = "treecomp_probe"
_BATCH = 2_000
_SELECT = r"\s*(?:CREATE\s[\w\s]*?VIEW\s.*?\sAS\s+)?(SELECT\b.*\sFROM\s+)[\w.]+(?:\s+AS\s+INPUT\b)?"


class SqlRunner:
    """It takes our SQL in any of its forms, perhaps edited since."""

    def __init__(
        self, database: Database, source: str, request: Request, options: SqlOptions
    ) -> None:
        self.database, self.dialect, self.request = database, database.dialect, request
        body = request.body
        self.writer = SqlWriter(body, options)
        self.features = [body.features[index] for index in body.used]
        self.columns = [self.dialect.quote(self.writer.names[index]) for index in body.used]
        self.readers = list(self.writer.columns(body.used).values())
        self.outputs: list[str] = []  # A SELECT has shown that it adds these columns.
        self.around: tuple[str, str] | None = None
        masked = self._masked(source)
        end = len(masked.rstrip().rstrip(";").rstrip())
        self.expression, masked = source[:end], masked[:end]
        if function := self._function_pattern().fullmatch(masked):
            masked = function["body"]
            self.expression = self._with_columns(source[slice(*function.span("body"))])
        elif select := re.match(_SELECT, masked, re.DOTALL):
            self.around = source[slice(*select.span(1))], source[select.end() : end]
        only_one = ";" not in masked + self._masked(self.expression if function else "")
        require(only_one, "The SQL holds several statements. Verify takes one, and only reads.")

    def _masked(self, source: str) -> str:
        """With comments and quoted text blanked out, at their length, a pattern finds keywords."""

        def blank(found: re.Match[str]) -> str:
            return (" " if found[0][0] in "/-" else "X") * len(found[0])

        hidden = rf"/\*.*?\*/|--[^\n]*|{self.dialect.quoting}"
        return re.sub(hidden, blank, source, flags=re.DOTALL).upper()

    def _function_pattern(self) -> re.Pattern[str]:
        pattern = re.escape(" ".join((self.dialect.function or "{none}").upper().split()))
        pattern = pattern.replace(r"\{BODY\}", "(?P<body>.*)").replace(r"\ ", r"\s*")
        pattern = re.sub(r"\\\{(NAME|PARAMETERS|RETURNS)\\\}", ".*?", pattern)
        pattern = re.sub("^CREATE.*?(?=FUNCTION|MACRO)", r"\\s*CREATE[\\w\\s]*?", pattern)
        return re.compile(pattern, re.DOTALL)

    def _with_columns(self, body: str) -> str:
        """A function's body, as an expression over the columns."""
        if self.dialect.quoted_body:
            escapes = {"n": "\n", "r": "\r"}
            body = re.sub(
                r"\\(.)", lambda found: escapes.get(found[1], found[1]), body.strip()[1:-1]
            )
        columns = dict(zip(self.writer.parameters().values(), self.columns, strict=True))
        tokens = rf"{self.dialect.quoting}|@\w+"
        return re.sub(tokens, lambda found: columns.get(found[0], found[0]), body, flags=re.DOTALL)

    def query(self, relation: str, kept: int) -> list[Any]:
        """The relation has `kept` columns, then the model's. Return the former, then the answer."""
        if self.around:
            before, after = self.around
            sql = f"{before}(SELECT * FROM {relation}) AS input{after}"
        else:
            sql = f"SELECT *,\n{self.expression}\nAS treecomp_answer FROM {relation}"
        try:
            described, rows = self.database.query(sql)
        except DatabaseError as error:
            self.database.rows("SELECT 1")  # A lost connection is not the code's fault.
            raise BrokenCode(str(error)) from None
        first = kept + len(self.columns)
        places = list(range(first, len(described)))
        if self.around:
            self.outputs = [name for name, _ in described[first:]]
            # The rule or the scores come first, whether they were asked for or not.
            own = [first + place for place in self.writer.places_in_select(self.request)]
            places = own if set(own) <= set(places) else places
        return [[*row[:kept], *(row[place] for place in places)] for row in rows]

    def can_hold(self, row: Mapping[str, Any]) -> bool:
        numbers = (value for value in row.values() if isinstance(value, float) and value == value)
        fits = (reader.can_store(row[reader.feature.name]) for reader in self.readers)
        return all(map(self.dialect.can_hold, numbers)) and all(fits)

    def run(self, rows: Rows) -> list[Answer]:
        answers: list[Answer] = ["no row came back"] * len(rows)
        types = [reader.stored_type for reader in self.readers]
        columns = {_NUMBER: int} | dict(zip(self.columns, types, strict=True))
        for batch in self._batches(rows):
            for number, *answer in self.query(self.dialect.values_table(columns, batch), 1):
                answers[int(number)] = answer
        return answers

    def _batches(self, rows: Rows) -> Iterator[list[list[str]]]:
        taken = len("".join(self.around or self.expression).encode()) + 200 * (
            len(self.columns) + 5
        )
        room = self.dialect.most_bytes.get("query", math.inf) - taken
        most_rows = max(_BATCH, taken // 20)  # Each batch pays for planning the whole SQL.
        batch: list[list[str]] = []
        size = 0
        # Probes repeat their values. Typed, the cache tells 1 from True.
        writers = [
            (r.feature.name, lru_cache(None, typed=True)(partial(self._cell, r)))
            for r in self.readers
        ]
        for number, row in enumerate(rows):
            cells = [str(number), *[write(row[name]) for name, write in writers]]
            length = len(", ".join(cells).encode()) + 20
            if batch and (len(batch) == most_rows or size + length > room):
                yield batch
                batch, size = [], 0
            batch.append(cells)
            size += length
        yield batch

    def _cell(self, reader: SqlColumn, value: Any) -> str:
        value = reader.as_stored(value) if reader.converts and value is not None else value
        return self.dialect.cell(value, reader.stored_type)
