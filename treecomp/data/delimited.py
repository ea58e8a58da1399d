"""CSV and its relatives."""

import codecs
import csv
import gzip
import io
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from treecomp.data.buffers import holds_any, joined_bytes
from treecomp.data.grid import HEAD_RECORDS, Grid, Record, batches
from treecomp.data.options import ReadOptions
from treecomp.errors import TreecompError, require
from treecomp.walk import Ints

Batch = tuple[list[Any], Callable[[int], int]]  # columns of text, and the line of a row

DAMAGED_GZIP = (EOFError, zlib.error, gzip.BadGzipFile)
# Other Latin code pages cannot be told from cp1252 by a few accents, so they must be named.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "gb18030", "cp1252", "cp1251", "cp932"]
_ENCODING_SAMPLE = 2**22
_END = "\0end\0"


def open_bytes(path: str) -> IO[bytes]:
    with open(path, "rb") as file:
        compressed = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if compressed else open(path, "rb")  # type: ignore[return-value]


class DelimitedFile:
    """Python's reader defines the result. Arrow's stands in while the rows are regular."""

    def __init__(self, path: str, title: str, wanted: Sequence[str], options: ReadOptions) -> None:
        self.path, self.title = path, title
        with open_bytes(path) as file:
            sample = file.read(_ENCODING_SAMPLE)
        self.encoding = options.encoding or self._detected_encoding(sample)
        self.is_utf8_on_disk = not isinstance(file, gzip.GzipFile) and (
            codecs.lookup(self.encoding).name == "utf-8"
        )
        text = sample[: 2**18].decode(self.encoding, errors="ignore")
        require("\0" not in text, f"{title} is not a text table. If it is, give its --encoding.")
        self.delimiter = options.delimiter or _sniffed_delimiter(text)
        self.spaced_quotes = f'{self.delimiter} "' in text
        self.quotes = b'"' in sample  # if some come later, with line ends inside, Arrow gives up
        head = list(islice(self.records(), HEAD_RECORDS))
        self.grid = Grid.find(title, head, wanted, options)
        spaced = self.spaced_quotes or self.delimiter == " "
        self.large_and_simple = len(sample) >= 2**16 and not spaced and self.grid.width > 1

    def _detected_encoding(self, sample: bytes) -> str:
        import charset_normalizer

        # Cut after a line, and at an even length, so that no character is cut in half.
        whole_lines = sample[
            : (sample.rfind(b"\n") + 2) & ~1 if b"\0" in sample else sample.rfind(b"\n")
        ]
        complete = sample if len(sample) < _ENCODING_SAMPLE else whole_lines
        matches = charset_normalizer.from_bytes(complete, cp_isolation=_ENCODINGS, threshold=100)
        require(matches, f"{self.title} is not a text table. If it is, give its --encoding.")
        # Text that decodes as UTF-8 is UTF-8, however odd it looks.
        return min(matches, key=lambda match: match.encoding != "utf_8").encoding.replace("_", "-")

    def records(self) -> Iterator[Record]:
        csv.field_size_limit(max(csv.field_size_limit(), 2**26))
        with (
            open_bytes(self.path) as file,
            io.TextIOWrapper(file, self.encoding, newline="") as text,
        ):
            line = 1
            try:
                lines = chain([text.readline().removeprefix("\ufeff")], text, [_END])
                raw: list[str] = []  # the lines of the current record
                skip = self.spaced_quotes or self.delimiter == " "
                parse = partial(csv.reader, delimiter=self.delimiter, skipinitialspace=skip)
                reader = parse(_noting(lines, raw))
                for cells in reader:
                    if cells and cells[-1].endswith(_END):
                        if cells != [_END]:
                            raise csv.Error
                        return
                    if len(raw) > 1:  # two stray quotes would swallow the rows between them
                        next(parse(raw, strict=True))
                    raw.clear()
                    yield line, cells
                    line = reader.line_num + 1
            except csv.Error:
                raise TreecompError(
                    f"{self.title}, line {line}: a quote opens here and does not "
                    "close as it should."
                ) from None
            except UnicodeError:
                raise TreecompError(
                    f"{self.title}, after line {line}: the text is not {self.encoding}. "
                    "Give its --encoding."
                ) from None

    def batches(self, streaming: bool) -> Iterator[Batch]:
        done = 0
        if self.large_and_simple:
            with suppress(pa.ArrowInvalid, UnicodeError):
                for columns in self._regular_batches(streaming):
                    yield columns, partial(self.line_of, offset=done)
                    done += len(columns[0])
                return
        rest = islice(self.grid.data(self.records()), done, None)
        for columns, lines in batches(rest, self.grid.width):
            yield columns, lines.__getitem__

    def line_of(self, row: int, offset: int = 0) -> int:
        return next(islice(self.grid.data(self.records()), offset + row, None))[0]

    def raw_rows(self) -> Ints:
        """The bytes on disk, from the first row of data on."""
        with open(self.path, encoding="latin-1", newline="") as text:  # a character for each byte
            offset = sum(map(len, islice(text, self.grid.first_line - 1)))
        return np.memmap(self.path, mode="r").view(np.ndarray)[offset:]

    def columns(self, indices: Collection[int]) -> dict[int, Any]:
        """The cells of some columns, where all rows are known to be whole, or else blank."""
        reading, parsing, converting = self._arrow_settings(streaming=False)
        parsing.invalid_row_handler = lambda _: "skip"
        converting.include_columns = list(map(str, indices))
        table = pyarrow.csv.read_csv(pa.OSFile(self.path), reading, parsing, converting)
        return dict(zip(indices, table.columns, strict=True))

    def _arrow_settings(self, streaming: bool) -> tuple[Any, Any, Any]:
        names = [str(index) for index in range(self.grid.width)]
        return (
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=self.grid.first_line - 1,
                encoding=self.encoding,
                block_size=max(2**23 if streaming else 2**20, 2**13 * len(names)),
            ),
            pyarrow.csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=self.quotes),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )

    def _regular_batches(self, streaming: bool) -> Iterator[list[Any]]:
        settings = self._arrow_settings(streaming)
        with open_bytes(self.path) as opened:
            file = opened if isinstance(opened, gzip.GzipFile) else pa.OSFile(self.path)
            tables = (
                pyarrow.csv.open_csv(file, *settings)
                if streaming
                else [pyarrow.csv.read_csv(file, *settings)]
            )
            for table in tables:
                if table.num_rows and not self._is_regular(table.columns):
                    raise pa.ArrowInvalid
                yield table.columns

    def _is_regular(self, columns: list[Any]) -> bool:
        """No blank row, title, repeated header or cell of several lines to look into."""
        last, header = columns[-1][-1].as_py(), (self.grid.header or ["", ""])[1].strip()
        if (
            "\n" in last
            or "\r" in last
            or (self.quotes and any(holds_any(c, b"\r\n") for c in columns))
        ):
            return False
        text = b"".join(joined_bytes(columns[1]))
        second = (
            pc.utf8_trim_whitespace(columns[1]) if b" " in text or b"\t" in text else columns[1]
        )
        if header and header.encode() in text and pc.any(pc.equal(second, header)).as_py():
            return False
        blank = pc.indices_nonzero(pc.equal(pc.binary_length(second), 0))
        for cells in (*columns[2:], columns[0]):
            if len(blank):
                blank = blank.filter(pc.equal(pc.utf8_trim_whitespace(cells.take(blank)), ""))
        return not len(blank)


def _noting(lines: Iterator[str], noted: list[str]) -> Iterator[str]:
    for line in lines:
        noted.append(line)
        yield line


def _sniffed_delimiter(text: str) -> str:
    import clevercsv

    lines = text.lstrip("\ufeff").splitlines(keepends=True)[:40]
    dialect = clevercsv.Sniffer().sniff(
        "".join(lines)[:20_000] or " ", delimiters=[",", ";", "\t", "|"]
    )
    return str((dialect and dialect.delimiter) or ",")
