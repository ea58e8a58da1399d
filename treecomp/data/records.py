"""Files of typed records: Parquet and JSON Lines."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa

from treecomp.data.delimited import open_bytes
from treecomp.data.frames import FrameTable, arrow_table
from treecomp.data.table import Table
from treecomp.errors import TreecompError, require

_BATCH_ROWS = 100_000


def parquet_tables(path: str, title: str, streaming: bool) -> Iterator[Table]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            if not streaming or not file.metadata.num_rows:
                table = arrow_table(title, file.read())
                table.unnamed |= {
                    i for i, name in enumerate(table.names) if name.startswith("__index_level_")
                }
                yield table
                return
            done = 0
            for batch in file.iter_batches(_BATCH_ROWS):
                yield arrow_table(title, batch, done)
                done += batch.num_rows
    except pa.ArrowException as error:
        raise TreecompError(f"{title}: the Parquet file is damaged ({error}).") from None


def json_lines_tables(path: str, title: str, streaming: bool) -> Iterator[Table]:
    def rows() -> Iterator[tuple[int, dict[str, Any]]]:
        with open_bytes(path) as file:
            for number, line in enumerate(file, 1):
                try:
                    row = json.loads(line) if line.strip() else None
                except (ValueError, RecursionError):
                    row = []
                if row is not None:
                    require(
                        isinstance(row, dict),
                        f"{title}, line {number}: JSON Lines needs one whole object on each line.",
                    )
                    yield number, row

    def table_of(chunk: list[tuple[int, dict[str, Any]]]) -> Table:
        def cells(index: int) -> Any:
            return pd.Series([row.get(names[index]) for _, row in chunk], dtype=object)

        return FrameTable(title, names, len(chunk), cells, lambda row: f"line {chunk[row][0]}")

    remaining = rows()
    chunk = list(islice(remaining, _BATCH_ROWS if streaming else None))
    # A key may first appear on the last line.
    names = list(
        {name: None for _, row in (rows() if len(chunk) == _BATCH_ROWS else chunk) for name in row}
    )
    while chunk:
        yield table_of(chunk)
        chunk = list(islice(remaining, _BATCH_ROWS))
