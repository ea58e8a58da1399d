"""How to read a file. Whatever is left unset is worked out from the file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, TypedDict

from treecomp.ir.spelling import MISSING_WORDS
from treecomp.support.errors import TreecompError, quoted, require, unknown

_DELIMITERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "bar": "|", "space": " "}


class ReadArguments(TypedDict, total=False):
    """The keywords of every function that reads a file. docs/data.md explains them."""

    sheet: str | int | None
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    header: bool | None
    na: Sequence[str] | None


class Wanted(NamedTuple):
    """What the caller knows of a file before it is read."""

    names: Sequence[str] = ()  # A row that holds one of these is the header.
    every_row: bool = False  # Scoring answers each row, however few of its cells are filled.
    streaming: bool = False
    texts: Sequence[str] = ()  # Any word is a value in these columns, and so no unit.
    missing: Sequence[str] = ()


@dataclass
class ReadOptions:
    sheet: str | int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    na: Sequence[str] | None = None  # Empty and blank cells are missing in any case.

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            mark = self.delimiter = _DELIMITERS.get(self.delimiter, self.delimiter)
            require(
                len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0',
                f'The delimiter must be one character, or "tab", not {quoted(mark)}.',
            )
        require(self.decimal in (None, ".", ","), 'The decimal mark must be "." or ",".')
        if self.encoding is not None:
            try:
                b"a,b\n".decode(self.encoding, errors="ignore")
            except LookupError, TypeError, ValueError:
                raise TreecompError(
                    f'Unknown encoding {quoted(self.encoding)}. Try "utf-8" or "cp1252".'
                ) from None
        if self.na is not None:
            words = [self.na] if isinstance(self.na, str | int | float) else self.na
            self.na = [str(word).strip() for word in words]

    @staticmethod
    def of(options: Mapping[str, Any]) -> ReadOptions:
        known = [option.name for option in fields(ReadOptions)]
        for name in options:
            if name not in known:
                raise unknown("option", name, known)
        return ReadOptions(**options)

    @property
    def missing(self) -> list[str]:
        return ["", *(MISSING_WORDS if self.na is None else self.na)]

    def refuse_na(self) -> None:
        require(
            self.na is None,
            "na is for text files and sheets. This table has types, so make such cells null in it.",
        )
