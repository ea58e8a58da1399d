"""Large, clean CSV files, which pandas converts in one pass.

The result must be what reading every cell as text would give. Where pandas could differ without
saying so, a check finds that, and the file is read as text after all.
"""

import codecs
import os
import warnings
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treecomp.data.buffers import holds_any, joined_bytes
from treecomp.data.cells import MARK_SAMPLE, Conventions
from treecomp.data.converted import ConvertedTable
from treecomp.data.delimited import DelimitedFile
from treecomp.data.options import MISSING_SPELLINGS, ReadOptions
from treecomp.data.raw_bytes import count_of, has_leading_zeros
from treecomp.data.spellings import BOOLEANS, NUMBER, matching


def converted_table(file: DelimitedFile, conventions: Conventions) -> ConvertedTable | None:
    options = conventions.options
    if not _is_worth_trying(file, options):
        return None
    with ThreadPoolExecutor(1) as pool:
        zeros = pool.submit(lambda: has_leading_zeros(file.raw_rows(), file.delimiter))
        frame = _converted(file, options.missing)
    texts = None if frame is None or zeros.result() else _texts(frame)
    if frame is None or texts is None or not _is_regular(file, frame, texts):
        return None
    return ConvertedTable(file, frame, texts, conventions)


def _is_worth_trying(file: DelimitedFile, options: ReadOptions) -> bool:
    usual = (
        file.large_and_simple
        and file.is_utf8_on_disk
        and file.delimiter in ",\t|"  # between semicolons, 1.234 may well be over a thousand
        # pandas counts titles and blank lines in its own way
        and file.grid.first_line == (1 if file.grid.header is None else 2)
        and options.na is None
        and options.decimal is None
    )
    if not usual:
        return False
    head = b"\n" + file.raw_rows()[: 2**16].tobytes().removeprefix(codecs.BOM_UTF8)
    return not has_leading_zeros(np.frombuffer(head, np.uint8), file.delimiter)


def _converted(file: DelimitedFile, missing: list[str]) -> pd.DataFrame | None:
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame: pd.DataFrame = pd.read_csv(
                os.path.abspath(file.path),
                sep=file.delimiter,
                header=None,
                skiprows=file.grid.first_line - 1,
                compression=None,
                keep_default_na=False,
                na_values=missing,
            )
    except (ValueError, OverflowError):  # reading it as text will name the cause and the place
        return None
    return frame if frame.shape[1] == file.grid.width else None


def _texts(frame: pd.DataFrame) -> dict[int, Any] | None:
    """The text columns. None if pandas lost the text of one, or found numbers it cannot read."""
    texts = {}
    for index, (_, series) in enumerate(frame.items()):
        if isinstance(series.dtype, pd.StringDtype):
            texts[index] = cells = pa.chunked_array(series)
            head = cells[:MARK_SAMPLE]
            # Such numbers may have decimal commas, and then 1.234 beside them is in doubt.
            if holds_any(head, b",") and matching(pc.utf8_trim_whitespace(head), NUMBER[","]).any():
                return None
        elif series.dtype == object and pd.api.types.infer_dtype(series) != "boolean":
            return None
    return texts


def _is_regular(file: DelimitedFile, frame: pd.DataFrame, texts: Mapping[int, Any]) -> bool:
    """No short or blank row, repeated header or cell of several lines to look into."""
    header, converted = file.grid.header, sorted(set(range(frame.shape[1])) - texts.keys())
    return (
        # A header among the rows would have kept a column with a word for its name as text.
        any(header is None or _is_word(header[index].strip()) for index in converted)
        and not any(holds_any(cells, b"\r\n") for cells in texts.values())
        and not _has_short_rows(file, frame, texts)
        and not _has_blank_rows(frame, converted, texts)
    )


def _has_short_rows(file: DelimitedFile, frame: pd.DataFrame, texts: Mapping[int, Any]) -> bool:
    """pandas pads them, so where the last column has gaps, the delimiters must be counted."""
    last = frame.shape[1] - 1
    has_empty = last in texts and not pc.min(pc.binary_length(texts[last])).as_py()
    if not (has_empty or frame[last].hasnans):
        return False
    surplus = count_of(file.delimiter, file.raw_rows()) - len(frame) * last
    parts = (part for cells in texts.values() for part in joined_bytes(cells))
    return bool(surplus) and surplus != sum(part.count(file.delimiter.encode()) for part in parts)


def _has_blank_rows(frame: pd.DataFrame, converted: list[int], texts: Mapping[int, Any]) -> bool:
    blank = np.flatnonzero(frame[converted[0]].isna())
    for index in (*converted[1:], *texts):
        if not len(blank):
            return False
        if index in texts:
            blank = blank[~matching(pc.utf8_trim_whitespace(texts[index].take(blank)), ".")]
        else:
            blank = blank[frame[index].take(blank).isna()]
    return bool(len(blank))


def _is_word(name: str) -> bool:
    special = name in MISSING_SPELLINGS or name.lower() in (*BOOLEANS, "inf", "infinity")
    return name[:1].isalpha() and not special
