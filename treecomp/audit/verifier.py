"""Running compiled code on rows, and comparing its answers with the model's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from treecomp.audit.ensemble_probes import ensemble_probes
from treecomp.audit.probes import probe_rows
from treecomp.audit.respelling import as_cells, with_other_gaps
from treecomp.audit.row_comparison import is_near
from treecomp.audit.running import Answer, BrokenCode, Rows, runners
from treecomp.audit.sql_runner import SqlRunner
from treecomp.audit.verdict import SHOWN, Mismatch, Verification
from treecomp.data.frames import frame_of, frame_table
from treecomp.data.table import Table
from treecomp.database.connection import Database
from treecomp.emit.compiler import compile_file, compile_job
from treecomp.emit.sql import SqlOptions
from treecomp.emit.target import Job
from treecomp.ir.ensemble import Ensemble
from treecomp.ir.outputs import Request
from treecomp.predict.predictor import Predictor, Scan
from treecomp.rules.writer import RuleText
from treecomp.support.errors import require

_SAMPLE = 500


@dataclass
class Verifier:
    predictor: Predictor
    rules: RuleText
    request: Request
    sql: SqlOptions
    result: Verification

    def asking(self, request: Request) -> Verifier:
        """For more outputs. A row that shows a slip in the fewer shows it in these too."""
        other = replace(self, request=request)
        other.probes = self.probes
        return other

    @cached_property
    def probes(self) -> Rows:
        if not isinstance(body := self.request.body, Ensemble):
            return probe_rows(self.request.tree, list(map(tuple, self.request.flat_answers())))
        rows, probed, tests = ensemble_probes(body)
        notice = f"The rows probe {probed:,} of the trees' {tests:,} tests, picked at random."
        if probed < tests and notice not in self.result.notices:
            self.result.notices.append(notice)
        return rows

    def _with_other_gaps(self, nan: bool, spelt: bool = True) -> Rows:
        """An ensemble reads each column once for all its trees, so a sample of its rows will do."""
        body, probes = self.request.body, self.probes
        sample = probes[:_SAMPLE] if isinstance(body, Ensemble) else probes
        return [*with_other_gaps(sample, body, nan, spelt), *probes[len(sample) :]]

    def compiled(self, target: str) -> str | bytes:
        runner = runners()[target]
        job = Job(self.request, self.rules, runner.options(self.request))
        return (
            compile_file(job, target, runner.suffix) if runner.suffix else compile_job(job, target)
        )

    def sql_runner(self, database: Database, source: str | None = None) -> SqlRunner:
        """For deployed SQL, or else for what compiling gives now."""
        options = replace(self.sql, dialect=database.dialect.name)
        if source is None:
            options = options if self.request.is_single else replace(options, table="probes")
            source = compile_job(Job(self.request, self.rules, options), "sql")
        return SqlRunner(database, source, self.request, options)

    @contextmanager
    def running(self, where: str) -> Iterator[None]:
        try:
            yield
        except BrokenCode as error:
            self.result.problems.append(f"{where}: {error}")

    def probe_code(self, language: str, source: str | bytes, where: str) -> None:
        runner, body = runners()[language], self.request.body
        require(not runner.lacks(), f"To run this code, install {runner.lacks()}.")
        rows = runner.suited(self._with_other_gaps(nan=True, spelt=runner.takes_text_cells))
        expected = self.expected(rows)
        if runner.takes_text_cells:
            count = 2 * _SAMPLE if isinstance(body, Ensemble) else len(rows)
            rows, expected = [*rows, *as_cells(rows[:count], body)], expected + expected[:count]
        else:
            rows = [self._trimmed(row) for row in rows]
        with self.running(where):
            answers = runner.run(source, self.request, rows)
            self.compare(where, rows, expected, answers, rounds=runner.rounds)

    def _trimmed(self, row: Any) -> dict[str, Any]:
        spellings = {feature.name: feature.spelling for feature in self.request.body.features}
        return {
            name: value.strip(spellings[name].trimmed) if isinstance(value, str) else value
            for name, value in row.items()
        }

    def probe_sql(self, runner: SqlRunner, where: str, nan: bool = True) -> None:
        nan = nan and runner.dialect.nan is not None
        rows = list(filter(runner.can_hold, self._with_other_gaps(nan)))
        with self.running(where):
            self.compare(where, rows, self.expected(rows), runner.run(rows))

    def expected(self, rows: Rows, scan: Scan | None = None) -> list[list[Any]]:
        names = self.predictor.names
        frame = frame_of(names, [[row[name] for name in names] for row in rows])
        return self.answers(frame_table(frame), scan or self.predictor.scan())

    def answers(self, table: Table, scan: Scan) -> list[list[Any]]:
        return self.predictor.answers(self.request, scan.read(table)).rows()

    def compare(
        self,
        where: str,
        rows: Rows,
        expected: Sequence[list[Any]],
        actual: Sequence[Answer],
        place: Callable[[int], str] | None = None,
        rounds: bool = False,
    ) -> None:
        self.result.checked[where] = len(rows)
        outputs, wrong = self.request.column_names(), 0
        for number, (row, right, answer) in enumerate(zip(rows, expected, actual, strict=True)):
            if not agree(right, answer, rounds or isinstance(self.request.body, Ensemble)):
                wrong += 1
                own = dict(zip(outputs, right, strict=True))
                said = (
                    answer if isinstance(answer, str) else dict(zip(outputs, answer, strict=False))
                )
                found_at = place(number) if place and wrong <= SHOWN else ""  # Finding it is slow.
                self.result.mismatches.append(Mismatch(where, row, own, said, found_at))


def agree(right: list[Any], answer: Answer, nearly: bool) -> bool:
    if answer == right:
        return True
    return nearly and len(answer) == len(right) and all(map(is_near, right, answer, strict=True))
