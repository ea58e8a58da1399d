"""Opening any source of rows, whole or in batches."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from treecomp.data.delimited import DAMAGED_GZIP, DelimitedFile, open_bytes
from treecomp.data.frames import frame_table
from treecomp.data.options import ReadOptions
from treecomp.data.records import json_lines_tables, parquet_tables
from treecomp.data.sheets import delimited_tables, sheet_table
from treecomp.data.table import Table
from treecomp.errors import TreecompError, require
from treecomp.files import reading


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


@contextmanager
def whole_table(data: Any, wanted: Sequence[str], options: ReadOptions) -> Iterator[Table]:
    """A file stays open inside the block, so that an error can look up its line."""
    with _opened(data, wanted, options, streaming=False) as tables:
        yield next(tables)


@contextmanager
def table_batches(
    data: Any, wanted: Sequence[str], options: ReadOptions
) -> Iterator[Iterator[Table]]:
    with _opened(data, wanted, options, streaming=True) as tables:
        yield tables


@contextmanager
def _opened(
    data: Any, wanted: Sequence[str], options: ReadOptions, streaming: bool
) -> Iterator[Iterator[Table]]:
    if not is_path(data):
        _refuse_na(options)
        yield iter([frame_table(data)])
        return
    path = os.fspath(data)
    title = "Standard input" if path == "-" else path
    with ExitStack() as stack:
        with reading(title):
            if path == "-" or not os.path.isfile(path):  # a pipe can be read only once
                source = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
                path = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "table")
                with open(path, "wb") as copy:
                    shutil.copyfileobj(source, copy)
        yield _tables(path, title, wanted, options, streaming)


def _refuse_na(options: ReadOptions) -> None:
    require(
        options.na is None,
        "na is for text files and sheets. This table has types, so make such cells null in it.",
    )


def _tables(
    path: str, title: str, wanted: Sequence[str], options: ReadOptions, streaming: bool
) -> Iterator[Table]:
    with reading(title):
        try:
            with open_bytes(path) as file:
                start = file.read(64)
            workbook = start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
            require(
                workbook or options.sheet is None, f"{title} is no workbook, so it has no sheets."
            )
            if workbook:
                yield sheet_table(path, title, wanted, options)
            elif start.startswith(b"PAR1"):
                _refuse_na(options)
                yield from parquet_tables(path, title, streaming)
            elif start.lstrip(b"\xef\xbb\xbf \r\n").replace(b" ", b"").startswith((b'{"', b"[{")):
                _refuse_na(options)
                yield from json_lines_tables(path, title, streaming)
            else:
                yield from delimited_tables(
                    DelimitedFile(path, title, wanted, options), options, streaming
                )
        except DAMAGED_GZIP as error:
            raise TreecompError(f"{title}: the gzip file is damaged ({error}).") from None
