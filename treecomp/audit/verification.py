"""Running compiled code and comparing it with the model."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from treecomp.audit.probes import probe_rows
from treecomp.audit.runners import RUNNERS, Answer, BrokenCode, Rows, spellings_of_missing
from treecomp.audit.sql_runner import SqlRunner
from treecomp.audit.verdict import Mismatch, Verification
from treecomp.data.frames import frame_table
from treecomp.database.connection import Database, connected
from treecomp.database.relation import Relation, frame_of
from treecomp.emit.context import OUTPUTS, Request
from treecomp.emit.dialects import DIALECTS
from treecomp.emit.targets import ALIASES
from treecomp.errors import TreecompError, listing, quoted, require, suggestion, unknown
from treecomp.files import PathLike, read_text
from treecomp.model import Model

TABLE_ROWS = 100_000
_SUFFIXES = {".py": "python", ".sql": "sql", ".js": "javascript", ".cjs": "javascript", ".c": "c"}
_SUITED = {
    "number": ("number", "integer"),
    "code": ("integer", "number"),
    "text": ("text",),
    "boolean": ("boolean",),
}


@dataclass
class Verifier:
    model: Model
    request: Request
    columns: Mapping[str, str] | None
    result: Verification = field(default_factory=Verification)

    def __post_init__(self) -> None:
        self.answers = self.request.flat_answers()
        self.probes = probe_rows(self.model.tree, [tuple(answer) for answer in self.answers])

    def compiled(self, target: str, **sql: Any) -> str:
        return self.model.compile(
            target, output=self.request.outputs, label=self.request.label, **sql
        )

    def run_code(self, language: str, source: str, where: str) -> None:
        rows = spellings_of_missing(self.probes, self.request, nan=True)
        try:
            self._compare(where, rows, RUNNERS[language](source, self.request, rows))
        except BrokenCode as error:
            self.result.problems.append(f"{where}: {error}")

    def run_sql(self, database: Database, source: str | None, table: Any, where: str) -> None:
        deployed = source is not None
        several = {"table": "probes"} if len(self.request.column_names()) > 1 else {}
        source = source or self.compiled(
            "sql", dialect=database.engine, columns=self.columns, **several
        )
        runner = SqlRunner(database, source, self.request, self.columns)
        rows = list(
            filter(
                runner.can_hold,
                spellings_of_missing(self.probes, self.request, bool(database.dialect.nan)),
            )
        )
        try:
            self._compare(where, rows, runner.run(rows))
            if table is not None:
                self._check_table(Relation.of(database, table), runner, deployed)
        except BrokenCode as error:
            self.result.problems.append(f"{where}: {error}")

    def _compare(
        self,
        where: str,
        rows: Rows,
        actual: Sequence[Answer],
        oddities: Counter[tuple[str, str]] | None = None,
    ) -> None:
        names = self.model.predictor.names
        frame = frame_of(names, [[row[name] for name in names] for row in rows]).reindex(
            range(len(rows))
        )
        rules, outputs = (
            self.model.predictor.rules(frame_table(frame), oddities).tolist(),
            self.request.column_names(),
        )
        self.result.checked[where] = len(rows)
        for row, rule, answer in zip(rows, rules, actual, strict=True):
            if answer != self.answers[rule]:
                said = (
                    answer if isinstance(answer, str) else dict(zip(outputs, answer, strict=False))
                )
                self.result.mismatches.append(
                    Mismatch(where, row, dict(zip(outputs, self.answers[rule], strict=True)), said)
                )

    def _check_table(self, relation: Relation, runner: SqlRunner, deployed: bool) -> None:
        dialect, problems = relation.database.dialect, self.result.problems
        present = {dialect.name_key(name): name for name in relation.types}
        clashes = [a for a in runner.writer.aliases(self.request) if dialect.name_key(a) in present]
        if clashes and deployed and runner.around:
            problems.append(
                f"{relation.title} has its own {listing(clashes)}, which would hide the answer. "
                "Compile an expression, and give it another alias."
            )
        before, selected = len(problems), list[str]()
        for feature, column in zip(runner.features, runner.columns, strict=True):
            name = present.get(dialect.name_key(column))
            if name is None:
                problems.append(
                    f"{relation.title} has no column {quoted(column)}. "
                    f"{suggestion(column, relation.types)}"
                )
                continue
            found = relation.types[name]
            zeros_and_ones = (
                feature.kind == "boolean"
                and found == "integer"
                and relation.database.engine in ("mysql", "duckdb")
            )
            if found and found not in _SUITED[feature.kind] and not zeros_and_ones:
                problems.append(
                    f"{relation.title}: column {quoted(name)} has the wrong type: {found}, "
                    f"where the model needs {feature.kind}."
                )
            selected.append(f"{relation.value(name)} AS treecomp_{len(selected)}")
        if len(problems) > before or not selected:
            return
        sample = relation.first(
            TABLE_ROWS, ", ".join([*selected, *map(dialect.name, runner.columns)])
        )
        fetched = runner.query(
            f"({sample}) AS sampled", [f"treecomp_{index}" for index in range(len(selected))]
        )
        rows = [
            {
                f.name: _understood(cell, f.kind)
                for f, cell in zip(runner.features, row, strict=False)
            }
            for row in fetched
        ]
        oddities: Counter[tuple[str, str]] = Counter()
        where = relation.title + f", first {TABLE_ROWS:,} rows" * (len(rows) == TABLE_ROWS)
        try:
            self._compare(where, rows, [list(row[len(selected) :]) for row in fetched], oddities)
        except TreecompError as error:
            problems.append(
                f"{relation.title} has a value of the wrong type: "
                f"{str(error).partition(', column ')[2]}"
            )
        self.result.notices += [
            f"{quoted(name)} is {state} in {count / len(rows):.1%} of the table's rows ({count:,})."
            for (name, state), count in oddities.items()
            if count
        ]


def _understood(cell: Any, kind: str) -> Any:
    """SQLite's imported tables hold numbers and booleans as text."""
    if isinstance(cell, str) and kind != "text":
        if re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", cell):
            return float(cell)
        return {"true": True, "false": False}.get(cell.lower(), cell) if kind == "boolean" else cell
    return float(cell) if isinstance(cell, Decimal) else cell


def verify_model(
    model: Model,
    connection: Any,
    table: Any,
    file: PathLike | None,
    targets: Sequence[str],
    dialect: str | None,
    columns: Mapping[str, str] | None,
    output: str | Sequence[str] | None,
) -> Verification:
    require(table is None or connection is not None, "To check a table, name its database too.")
    if file is not None:
        return _verify_file(model, file, connection, table, dialect, columns, output)
    targets = [ALIASES.get(target, target) for target in targets]
    for target in targets:
        if target not in RUNNERS:
            raise unknown("target to verify", target, RUNNERS)
    result = Verification()
    # Each output is lowered to its own code, so each is run.
    everything = [name for name in OUTPUTS if model.classes or name != "probability"]
    for outputs in [output] if output else ["prediction", everything]:
        verifier = Verifier(model, Request.of(model.tree, outputs), columns, result)
        asked = ", ".join(verifier.request.outputs)
        for language in targets or (["python"] if connection is None else []):
            verifier.run_code(language, verifier.compiled(language), f"{language} ({asked})")
        if connection is not None or not targets:
            with connected("sqlite://" if connection is None else connection, dialect) as database:
                verifier.run_sql(
                    database,
                    None,
                    table if outputs != "prediction" or output else None,
                    f"{database.engine} ({asked})",
                )
    return result


def _verify_file(
    model: Model,
    file: PathLike,
    connection: Any,
    table: Any,
    dialect: str | None,
    columns: Mapping[str, str] | None,
    output: str | Sequence[str] | None,
) -> Verification:
    language = _SUFFIXES.get(Path(file).suffix.lower())
    require(language, f"{file}: verify runs files that end in {', '.join(_SUFFIXES)}.")
    source, stamp_notes = read_text(file), list[str]()
    result = Verification()
    if stamp := re.search(r"treecomp model ([0-9a-f]{16}) \(([\w, ]*)\)", source):
        stamp_notes = stamp[2].split(", ")
        if stamp[1] != model.fingerprint:
            result.notices.append(
                f"{file} was compiled from model {stamp[1]}, and this is model {model.fingerprint}."
            )
    request = Request.of(
        model.tree, output or [note for note in stamp_notes if note in OUTPUTS] or "prediction"
    )
    labels = {f"class {number}": label for number, label in enumerate(model.classes, 1)}
    request = replace(
        request, label=next((labels[note] for note in stamp_notes if note in labels), None)
    )
    verifier = Verifier(model, request, columns, result)
    if language != "sql":
        verifier.run_code(str(language), source, str(file))
        return result
    engine = dialect or next((note for note in stamp_notes if note in DIALECTS), None)
    require(
        connection is not None or engine in (None, "sqlite", "duckdb"),
        f"{file} is for {engine}. Name a database to run it in (--db).",
    )
    with connected(
        f"{engine or 'sqlite'}://" if connection is None else connection, engine
    ) as database:
        verifier.run_sql(database, source, table, str(file))
    return result
