"""Running SQL on rows that are written into the query, so that the database stays as it is."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from treecomp.audit.runners import Answer, BrokenCode, Rows
from treecomp.database.connection import Database, DatabaseError
from treecomp.emit.context import Request
from treecomp.emit.sql import SqlOptions, SqlWriter
from treecomp.emit.syntax import identifiers
from treecomp.errors import require
from treecomp.ir.values import Kind

_NUMBER = "treecomp_probe"
_BATCH = 2_000
_QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`"""
_BACKSLASHED = r"""'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`"""
_TOKENS = {
    "spark": r"'(?:[^'\\]|\\.)*'|`(?:[^`]|``)*`",
    "sqlserver": _QUOTED + r"|\[(?:[^\]]|\]\])*\]",
    "snowflake": _BACKSLASHED + r'|"(?:[^"]|"")*"',
}
_TOKENS |= dict.fromkeys(("clickhouse", "bigquery"), _BACKSLASHED)


class SqlRunner:
    """Takes our SQL in any of its forms, perhaps edited since."""

    def __init__(
        self, database: Database, source: str, request: Request, columns: Mapping[str, str] | None
    ) -> None:
        self.database, self.request, tree = database, request, request.tree
        self.writer = SqlWriter(tree, SqlOptions(database.engine, columns=columns))
        self.features = [tree.features[index] for index in tree.used]
        self.columns = [self.writer.columns[index] for index in tree.used]
        # With quoted text blanked out, at the same length, keywords can be found by pattern.
        hidden = rf"/\*.*?\*/|--[^\n]*|{_TOKENS.get(database.engine, _QUOTED)}"
        masked = re.sub(
            hidden,
            lambda found: (" " if found[0][0] in "/-" else "x") * len(found[0]),
            source,
            flags=re.DOTALL,
        ).upper()
        end = len(masked.rstrip().rstrip(";").rstrip())
        require(
            ";" not in masked[:end],
            "The SQL holds several statements. Verify takes one, and only reads.",
        )
        self.is_function = bool(re.match(r"\s*CREATE\s[\w\s]*?(FUNCTION|MACRO)\b", masked))
        select = re.match(
            r"\s*(CREATE\s[\w\s]*?VIEW\s.*?\sAS\s+)?(SELECT\b.*\sFROM\s+)([\w.]+)",
            masked,
            re.DOTALL,
        )
        self.around: tuple[str, str] | None = None
        self.expression = source[:end]
        if select:
            self.around = source[select.start(2) : select.end(2)], source[select.end(3) : end]
        elif self.is_function:
            body = re.search(r"\bCASE\b.*\bEND\b", masked, re.DOTALL) or re.search(
                r"(?<=\bRETURN ).*|(?<=AS\n).*|(?<=->\n).*", masked[:end], re.DOTALL
            )
            self.expression = source[slice(*body.span())] if body else self.expression

    def query(self, relation: str, kept: Sequence[str]) -> list[Any]:
        """Over a relation that has the model's columns: the `kept` columns, then the answer."""
        dialect = self.database.dialect
        if self.is_function:
            plain = zip(self.columns, identifiers(self.columns, ascii_only=True), strict=True)
            renamed = (f"{dialect.name(column)} AS {dialect.name(name)}" for column, name in plain)
            relation = f"(SELECT {', '.join([*kept, *renamed])} FROM {relation}) AS named"
        if self.around:
            outputs = map(dialect.name, self.writer.aliases(self.request))
            sql = (
                f"SELECT {', '.join([*kept, *outputs])} FROM "
                f"(\n{self.around[0]}{relation}{self.around[1]}\n) AS scored"
            )
        else:
            sql = (
                f"SELECT {', '.join(kept)},\n{self.expression}\nAS treecomp_answer FROM {relation}"
            )
        try:
            return self.database.rows(sql)
        except DatabaseError as error:
            self.database.rows("SELECT 1")  # a lost connection is not the code's fault
            raise BrokenCode(str(error)) from None

    def can_hold(self, row: Mapping[str, Any]) -> bool:
        numbers = [abs(value) for value in row.values() if isinstance(value, float)]
        if self.database.engine == "sqlserver" and any(0 < number < 2.3e-308 for number in numbers):
            return False
        return bool(self.database.dialect.infinity) or math.inf not in numbers

    def run(self, rows: Rows) -> list[Answer]:
        answers: list[Answer] = ["no row came back"] * len(rows)
        for batch in self._batches(rows):
            for number, *answer in self.query(self._relation(batch), [_NUMBER]):
                answers[int(number)] = answer
        return answers

    def _batches(self, rows: Rows) -> Iterator[list[list[str]]]:
        most_bytes = self.database.dialect.most_bytes
        room = (
            most_bytes
            - len("".join(self.around or self.expression).encode())
            - 200 * (len(self.columns) + 5)
            if most_bytes
            else math.inf
        )
        batch: list[list[str]] = []
        size = 0
        for number, row in enumerate(rows):
            cells = [
                str(number),
                *(self._cell(row[feature.name], feature.kind) for feature in self.features),
            ]
            length = len(", ".join(cells).encode()) + 20
            if batch and (len(batch) == _BATCH or size + length > room):
                yield batch
                batch, size = [], 0
            batch.append(cells)
            size += length
        yield batch

    def _cell(self, value: Any, kind: Kind) -> str:
        dialect, engine = self.database.dialect, self.database.engine
        if value is None:
            return (
                "NULL"
                if engine in ("mysql", "clickhouse")
                else f"CAST(NULL AS {dialect.types[kind]})"
            )
        return str(dialect.nan) if value != value else dialect.literal(value)

    def _relation(self, batch: list[list[str]]) -> str:
        dialect, engine = self.database.dialect, self.database.engine
        names = [_NUMBER, *map(dialect.name, self.columns)]
        listed = ", ".join(f"({', '.join(cells)})" for cells in batch)
        if engine == "clickhouse":
            types = ["Int64", *(dialect.types[feature.kind] for feature in self.features)]
            return f"values({dialect.text(', '.join(map('{} {}'.format, names, types)))}, {listed})"
        if engine == "sqlite":
            return (
                "(SELECT "
                f"{', '.join(f'column{i} AS {name}' for i, name in enumerate(names, 1))} "
                f"FROM (VALUES {listed}))"
            )
        if engine in ("mysql", "bigquery"):
            selects = [
                ", ".join(map("{} AS {}".format, batch[0], names)),
                *map(", ".join, batch[1:]),
            ]
            return f"(SELECT {' UNION ALL SELECT '.join(selects)}) AS probes"
        return f"(VALUES {listed}) AS probes ({', '.join(names)})"
