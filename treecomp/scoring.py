"""Scoring a file, batch by batch, into CSV, TSV or Parquet."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from treecomp.data.buffers import holds_any, joined_bytes
from treecomp.data.table import Table
from treecomp.emit.context import Request
from treecomp.errors import TreecompError, counted, quoted
from treecomp.ir.notation import rule_phrases
from treecomp.model import Model
from treecomp.spreadsheet import as_text

FORMATS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t", ".parquet": None}


class Scoring:
    """Each row keeps its own columns, and gains the answers after them."""

    def __init__(self, model: Model, request: Request, why: bool, delimiter: str | None) -> None:
        self.model, self.delimiter, self.names = model, delimiter, request.column_names()
        by_rule = [list(column) for column in zip(*request.flat_answers(), strict=True)]
        if why:
            self.names.append("conditions")
            by_rule.append(rule_phrases(model.tree))
        self.by_rule = [pa.array(column) for column in by_rule]
        if delimiter:
            self.by_rule = [_cells(column, delimiter, guard=True) for column in self.by_rule]
        self.rows, self.oddities = 0, Counter[tuple[str, str]]()
        self.remarks: list[str] = []

    def write(
        self, data: Any, options: Mapping[str, Any], file: BinaryIO, advance: Callable[[int], None]
    ) -> None:
        with self.model.predictor.tables(data, options) as tables, ExitStack() as stack:
            writer = None
            for number, table in enumerate(tables):
                rules = self.model.predictor.rules(table, self.oddities)
                own = [table.original(index) for index in range(len(table.names))]
                answers, names = (
                    [column.take(rules) for column in self.by_rule],
                    self._header(table),
                )
                if self.delimiter:
                    # Cells from CSV go back as they were. Others are new to a spreadsheet.
                    guard = table.reading.get("delimiter") is None
                    if not number:
                        header = [as_text(name) if guard else name for name in names]
                        file.write(
                            self.delimiter.join(
                                _cells(pa.array(header), self.delimiter, False).to_pylist()
                            ).encode()
                            + b"\n"
                        )
                    _write_rows(
                        file,
                        [_cells(column, self.delimiter, guard) for column in own] + answers,
                        self.delimiter,
                    )
                else:
                    import pyarrow.parquet

                    batch = pa.table([*own, *answers], names)
                    writer = writer or stack.enter_context(
                        pyarrow.parquet.ParquetWriter(file, batch.schema)
                    )
                    try:
                        writer.write_table(batch.cast(writer.schema))
                    except pa.ArrowException as error:
                        raise TreecompError(
                            f"A column changes its type after row {self.rows:,}, "
                            f"which Parquet cannot hold ({error}). Write CSV."
                        ) from None
                self.rows += table.size
                self.remarks = [
                    r for r in self.remarks if not r.startswith("Skipped")
                ] + table.notices
                advance(self.rows)

    def _header(self, table: Table) -> list[str]:
        names = list(table.names)
        for name in self.names:
            while name in names:
                name += "_"
            names.append(name)
        return names

    def notices(self) -> Iterator[str]:
        yield f"Scored {counted(self.rows, 'row')}."
        yield from dict.fromkeys(self.remarks)
        for (name, state), count in self.oddities.items():
            if count:
                yield f"{quoted(name)}: {count:,} {state} ({count / self.rows:.1%})."


def _cells(column: Any, delimiter: str, guard: bool) -> Any:
    """Text, in quotes only where CSV needs them."""
    form = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    try:
        texts = column.cast(pa.string())
    except pa.ArrowException:  # lists, records and bytes
        texts = pa.array(
            [None if cell is None else str(cell) for cell in column.to_pylist()], pa.string()
        )
    texts = texts.fill_null("")
    if (
        guard
        and "string" in str(form)
        and pc.any(pc.match_substring_regex(texts, r"^\s*[-+=@\t\r]")).as_py()
    ):
        texts = pa.array(map(as_text, texts.to_pylist()), pa.string())
    if not holds_any(texts, f'"\r\n{delimiter}'.encode()):
        return texts
    enclosed = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(
        pc.match_substring_regex(texts, f'["\r\n{re.escape(delimiter)}]'), enclosed, texts
    )


def _write_rows(file: BinaryIO, columns: list[Any], delimiter: str) -> None:
    ended = pc.binary_join_element_wise(columns[-1], "", "\n")
    file.writelines(joined_bytes(pc.binary_join_element_wise(*columns[:-1], ended, delimiter)))
