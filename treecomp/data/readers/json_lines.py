"""JSON Lines."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd

from treecomp.data.frames import FrameTable
from treecomp.data.readers.source import BATCH_ROWS, Source
from treecomp.data.table import Table
from treecomp.support.errors import TreecompError

Line = tuple[int, dict[str, Any]]


def recognises(start: bytes) -> bool:
    return start[:64].lstrip(b"\xef\xbb\xbf \r\n").replace(b" ", b"").startswith((b'{"', b"[{"))


def tables(source: Source) -> Iterator[Table]:
    source.options.refuse_na()
    remaining = _lines(source)
    batch = list(islice(remaining, BATCH_ROWS if source.wanted.streaming else None))
    # A key may first appear on the last line.
    every_line = _lines(source) if len(batch) == BATCH_ROWS else batch
    names = list({name: None for _, row in every_line for name in row})
    while batch:
        yield _table(source.title, names, batch)
        batch = list(islice(remaining, BATCH_ROWS))


def _lines(source: Source) -> Iterator[Line]:
    with source.open() as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
            except ValueError, RecursionError:
                row = None
            if not isinstance(row, dict):
                place = f"{source.title}, line {number}"
                raise TreecompError(f"{place}: JSON Lines needs one whole object on each line.")
            yield number, row


def _table(title: str, names: list[str], batch: list[Line]) -> Table:
    def cells(index: int) -> Any:
        return pd.Series([row.get(names[index]) for _, row in batch], dtype=object)

    return FrameTable(title, names, len(batch), cells, lambda row: f"line {batch[row][0]}")
