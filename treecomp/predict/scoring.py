"""Scoring a file, batch by batch, into CSV, TSV or Parquet."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from treecomp.data.buffers import characters_in, joined_bytes
from treecomp.data.table import Table
from treecomp.ir.notation import rule_phrases, share_text
from treecomp.ir.outputs import OutputNames, Request, beside_inputs, name_clash, output_names
from treecomp.predict.predictor import Batch, Scan
from treecomp.support.errors import TreecompError, counted, quoted
from treecomp.support.spreadsheet import as_text

DELIMITERS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t", ".parquet": None}
_BYTES_OF_ANSWERS, _BYTES_OF_NUMBER = 2**25, 24  # A part has so many in all, and one value as text.


class Scoring:
    """Each row keeps its own columns, and gains the answers after them."""

    def __init__(self, scan: Scan, request: Request, why: bool, names: OutputNames) -> None:
        self.scan, self.request = scan, request
        chosen = output_names([*request.outputs, "conditions"] if why else request.outputs, names)
        wanted = request.column_names({output: chosen[output] for output in request.outputs})
        self.conditions = [pa.array(rule_phrases(request.tree))] if why else []
        wanted += [chosen["conditions"]] if why else []
        self.names = beside_inputs(wanted, [feature.name for feature in scan.reader.features])
        self._last: tuple[Any, Any] = None, None

    def write(
        self, data: Any, file: BinaryIO, delimiter: str | None, advance: Callable[[int], None]
    ) -> None:
        """Without a delimiter, it writes Parquet."""
        with ExitStack() as stack:
            writer, done = None, 0
            for number, (own, batch) in enumerate(self._parts(data)):
                names = self._header(batch.table)
                columns, groups = self.scan.predictor.answers(self.request, batch)
                if delimiter:
                    # Cells from CSV go back as they were. Others are new to a spreadsheet.
                    guard = batch.table.delimiter is None
                    if number == 0:
                        header = [_cells(pa.array([name]), delimiter, guard) for name in names]
                        _write_rows(file, header, delimiter)
                    cells = [_cells(column, delimiter, guard) for column in own]
                    _write_rows(
                        file, [*cells, self._joined(columns, delimiter).take(groups)], delimiter
                    )
                else:
                    from pyarrow.parquet import ParquetWriter

                    answers = [column.take(groups) for column in columns + self.conditions]
                    scored = pa.table([*own, *answers], names)
                    writer = writer or stack.enter_context(ParquetWriter(file, scored.schema))
                    writer.write_table(_cast(scored, writer.schema, done))
                advance(done := done + batch.size)

    def _parts(self, data: Any) -> Iterator[tuple[list[Any], Batch]]:
        """Each with its own columns. The wider the answers, the fewer rows a part has."""
        longest = sum(pc.max(pc.binary_length(texts)).as_py() for texts in self.conditions)
        size = 1 + _BYTES_OF_ANSWERS // (_BYTES_OF_NUMBER * len(self.names) + longest)
        for batch in self.scan.batches(data, counting=True):
            own = [batch.table.original(index) for index in range(len(batch.table.names))]
            for start in range(0, max(batch.size, 1), size):
                yield [column.slice(start, size) for column in own], batch.part(start, size)

    def _joined(self, columns: list[Any], delimiter: str) -> Any:
        """The answers of each group as one text. A tree's are the same in every part."""
        if columns is not self._last[0]:
            cells = [_cells(column, delimiter, guard=True) for column in columns + self.conditions]
            self._last = columns, pc.binary_join_element_wise(*cells, delimiter)
        return self._last[1]

    def _header(self, table: Table) -> list[str]:
        own = {name.casefold() for name in table.names}
        if clashes := [name for name in self.names if name.casefold() in own]:
            raise name_clash(table.title, clashes)
        return [*table.names, *self.names]

    def notices(self) -> Iterator[str]:
        yield f"Scored {counted(self.scan.rows, 'row')}."
        yield from self.scan.notices
        for (name, state), count in self.scan.gaps.items():
            if count:
                yield f"{quoted(name)}: {count:,} {state} ({share_text(count / self.scan.rows)})."


def _cast(batch: Any, schema: Any, rows_before: int) -> Any:
    try:
        return batch.cast(schema)
    except pa.ArrowException as error:
        raise TreecompError(
            f"A column changes its type after row {rows_before:,}, "
            f"which Parquet cannot hold ({error}). Write CSV."
        ) from None


def _cells(column: Any, delimiter: str, guard: bool) -> Any:
    """Text, in quotes only where CSV needs them. The guard keeps a formula from running."""
    try:
        texts = column.cast(pa.string())
    except pa.ArrowException:  # It holds lists, records or bytes.
        cells = column.to_pylist()
        texts = pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
    texts = texts.fill_null("")
    may_run = guard and "string" in str(column.type)
    if may_run and pc.any(pc.match_substring_regex(texts, r"^\s*[-+=@\t\r]")).as_py():
        texts = pa.array(map(as_text, texts.to_pylist()), pa.string())
    if not characters_in(texts, f'"\r\n{delimiter}'):
        return texts
    enclosed = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    needs_quotes = pc.match_substring_regex(texts, f'["\r\n{re.escape(delimiter)}]')
    return pc.if_else(needs_quotes, enclosed, texts)


def _write_rows(file: BinaryIO, columns: Sequence[Any], delimiter: str) -> None:
    ended = pc.binary_join_element_wise(columns[-1], "", "\n")
    file.writelines(joined_bytes(pc.binary_join_element_wise(*columns[:-1], ended, delimiter)))
