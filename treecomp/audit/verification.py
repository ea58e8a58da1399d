"""What `verify` runs, for the options that it is given."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from treecomp.audit.file_check import FileRoutes
from treecomp.audit.running import runners
from treecomp.audit.table_check import check_table
from treecomp.audit.verdict import Verification
from treecomp.audit.verifier import Verifier
from treecomp.database.connection import connected
from treecomp.database.relation import Relation
from treecomp.emit.compiler import target_named, target_with_suffix
from treecomp.emit.dialect import Name, dialects
from treecomp.emit.sql import CONVERTING, KEEPS_CASE, TYPED, SqlOptions
from treecomp.ir.ensemble import Ensemble
from treecomp.ir.outputs import OUTPUTS, Output, Request
from treecomp.predict.predictor import Predictor
from treecomp.rules.writer import RuleText
from treecomp.support.collector import collector_paused
from treecomp.support.errors import TreecompError, listing, require, unknown
from treecomp.support.files import PathLike, decoded, read_bytes


@dataclass
class Verifying:
    predictor: Predictor
    rules: RuleText
    connection: Any
    table: Name | None
    sql: SqlOptions
    output: Output | None
    data: Any
    read_options: Mapping[str, Any]

    def __post_init__(self) -> None:
        require(
            self.table is None or self.connection is not None,
            "To check a table, name its database too.",
        )
        self.body, self.result = self.predictor.body, Verification()
        self._basis = "score" if isinstance(self.body, Ensemble) else "rule"

    @collector_paused()
    def compiled_now(self, targets: Sequence[str]) -> Verification:
        languages = [target_named(target).name for target in targets]
        for language in languages:
            if language not in runners():
                raise unknown("target to verify", language, runners())
        everything = ["prediction", *["probability"] * bool(self.body.target.classes), self._basis]
        # Each output of a tree is lowered to its own code. Those of an ensemble share theirs.
        choices: list[Output] = (
            ["prediction", everything] if self._basis == "rule" else [everything]
        )
        choices = [self.output] if self.output else choices
        verifier = self._verifier(Request.of(self.body, choices[0]))
        for outputs in choices:
            verifier = verifier.asking(Request.of(self.body, outputs))
            asked = ", ".join(verifier.request.outputs)
            for language in languages or (["python"] if self.connection is None else []):
                verifier.probe_code(language, verifier.compiled(language), f"{language} ({asked})")
            if self.connection is not None or not languages:
                source = "sqlite://" if self.connection is None else self.connection
                with connected(source, self.sql.dialect) as database:
                    runner = verifier.sql_runner(database)
                    verifier.probe_sql(runner, f"{database.dialect.name} ({asked})")
                    if self.table is not None and outputs is choices[-1]:
                        check_table(verifier, Relation.of(database, self.table), runner, False)
        if self.data is not None:
            self._run_file(languages)
        return self.result

    def _run_file(self, languages: Sequence[str]) -> None:
        verifier = self._verifier(Request.of(self.body, self.output or ["prediction", self._basis]))
        installed = [name for name in ("javascript", "python") if not runners()[name].lacks()]
        with self._routes(verifier) as routes:
            for language in languages or installed:
                routes.run_code(language, verifier.compiled(language), language)
            if not languages:
                routes.run_sqlite()
            if not languages and routes.table.delimiter:
                routes.run_duckdb()
                routes.run_pandas()

    @collector_paused()
    def deployed(self, file: PathLike) -> Verification:
        target, able = target_with_suffix(Path(file).suffix), ["sql", *runners()]
        require(target and target.name in able, f"{file}: verify runs files of {listing(able)}.")
        assert target
        source, notes = read_bytes(file), list[str]()
        text = (
            _description(source) if Path(file).suffix.lower() == ".xlsx" else decoded(source, file)
        )
        if stamp := re.search(r"treecomp model ([0-9a-f]{16}) \(([\w, ]*)\)", text):
            notes, own = stamp[2].split(", "), self.rules.fingerprint
            if stamp[1] != own:
                notice = f"{file} was compiled from model {stamp[1]}, and this is model {own}."
                self.result.notices.append(notice)
        outputs = self.output or [note for note in notes if note in OUTPUTS] or "prediction"
        classes = enumerate(self.body.target.classes, 1)
        label = next((label for number, label in classes if f"class {number}" in notes), None)
        is_labelled = label is not None and not self.output
        request = Request.of(self.body, outputs, label if is_labelled else None)
        verifier = self._verifier(replace(request, label=label))
        language = next((note for note in notes if note in runners()), target.name)
        if language == "sql":
            self._deployed_sql(verifier, text, str(file), notes)
            return self.result
        code = source if runners()[language].suffix else text
        verifier.probe_code(language, code, str(file))
        if self.data is not None:
            with self._routes(verifier) as routes:
                routes.run_code(language, code, str(file))
        return self.result

    def _deployed_sql(self, verifier: Verifier, source: str, file: str, notes: list[str]) -> None:
        engine = self.sql.dialect or next((note for note in notes if note in dialects()), None)
        require(
            self.connection is not None or engine in (None, "sqlite", "duckdb"),
            f"{file} is for {engine}. Name a database to run it in (--db).",
        )
        require(
            CONVERTING not in notes or self.table is not None,
            f"{file} is for one table's column types. Name it (--db and --table).",
        )
        typed = TYPED in notes or CONVERTING in notes
        verifier.sql = replace(verifier.sql, keep_case=KEEPS_CASE in notes)
        url = f"{engine or 'sqlite'}://"
        with connected(url if self.connection is None else self.connection, engine) as database:
            relation = None if self.table is None else Relation.of(database, self.table)
            if relation and typed:
                columns = relation.columns_for(self.body, self.sql.columns)
                verifier.sql = replace(verifier.sql, columns=columns)
            runner = verifier.sql_runner(database, source)
            verifier.probe_sql(runner, file, nan=not typed)
            if relation:
                check_table(verifier, relation, runner, True)
            name = database.dialect.name
        if self.data is not None:
            require(name in ("sqlite", "duckdb"), f"Load the rows into {name}, and give --table.")
            with self._routes(verifier) as routes:
                (routes.run_sqlite if name == "sqlite" else routes.run_duckdb)(source)

    def _verifier(self, request: Request) -> Verifier:
        return Verifier(self.predictor, self.rules, request, self.sql, self.result)

    @contextmanager
    def _routes(self, verifier: Verifier) -> Iterator[FileRoutes]:
        with self.predictor.scan(self.read_options).tables(self.data, streaming=False) as tables:
            table = next(tables)
            self.result.notices += table.notices
            is_file = isinstance(self.data, str | Path) and Path(self.data).is_file()
            path = Path(self.data).resolve() if is_file else None
            yield FileRoutes(verifier, table, self.read_options, path)


def _description(workbook: bytes) -> str:
    """Our workbooks keep their stamp among their properties."""
    try:
        return ZipFile(io.BytesIO(workbook)).read("docProps/core.xml").decode()
    except BadZipFile, KeyError:
        raise TreecompError("The file is no workbook that treecomp wrote.") from None
