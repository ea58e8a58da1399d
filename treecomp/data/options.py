"""How to read a file. Whatever is left unset is worked out from the file."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from treecomp.errors import TreecompError, quoted, require, unknown

MISSING_SPELLINGS = ("NA", "N/A", "NULL", "NaN", "#N/A", "?", "n/a", "null", "nan")
_DELIMITER_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "bar": "|",
    "space": " ",
}


@dataclass
class ReadOptions:
    sheet: str | int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    na: Sequence[str] | None = None  # empty and blank cells are missing in any case
    training: Mapping[str, Any] = field(default_factory=dict)  # how the model's own data was read

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            self.delimiter = _DELIMITER_NAMES.get(self.delimiter, self.delimiter)
            single = (
                len(self.delimiter) == 1
                and self.delimiter.isascii()
                and self.delimiter not in '"\r\n\0'
            )
            require(
                single,
                f'The delimiter must be one character, or "tab", not {quoted(self.delimiter)}.',
            )
        require(self.decimal in (None, ".", ","), 'The decimal mark must be "." or ",".')
        if self.encoding is not None:
            try:
                codecs.encode("", self.encoding).decode(self.encoding)
            except (LookupError, TypeError, AttributeError):
                raise TreecompError(
                    f'Unknown encoding {quoted(self.encoding)}. Try "utf-8" or "cp1252".'
                ) from None
        if self.na is not None:
            self.na = [
                str(word).strip() for word in ([self.na] if isinstance(self.na, str) else self.na)
            ]

    @staticmethod
    def of(options: Mapping[str, Any], training: Mapping[str, Any] | None = None) -> "ReadOptions":
        for name in options:
            if name not in READ_OPTIONS:
                raise unknown("option", name, READ_OPTIONS)
        return ReadOptions(**options, training=training or {})

    @property
    def missing(self) -> list[str]:
        return ["", *(self.training.get("na", MISSING_SPELLINGS) if self.na is None else self.na)]


def is_unusual(reading: Mapping[str, Any]) -> bool:
    """Whether scoring without the record of how a file was read could read it otherwise."""
    own_words = tuple(reading.get("na", MISSING_SPELLINGS)) != MISSING_SPELLINGS
    return own_words or "," in reading.get("decimal", {}).values()


READ_OPTIONS = [option.name for option in fields(ReadOptions) if option.name != "training"]
