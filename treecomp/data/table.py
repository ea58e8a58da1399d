"""What every table offers, whatever it came from."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Container, Sequence
from typing import Any

from treecomp import limits
from treecomp.data.column import Column
from treecomp.errors import TreecompError, listing, quoted, require, suggestion
from treecomp.ir.values import Kind

WANTED = {
    "number": "a number",
    "text": "text",
    "boolean": "true or false",
    "code": "a whole number",
}


def loosely(name: str) -> str:
    """A name without its letter case and spacing."""
    return re.sub(r"[\s_\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name).casefold())


def name_by_position(index: int) -> str:
    return f"column_{index + 1}"


class Table(ABC):
    def __init__(self, title: str, names: Sequence[str], size: int) -> None:
        require(
            len(names) <= limits.COLUMNS,
            f"{title} has {len(names):,} columns; the limit is {limits.COLUMNS:,}.",
        )
        self.title, self.size = title, size
        self.names = [name or name_by_position(index) for index, name in enumerate(names)]
        self.unnamed = {
            i for i, name in enumerate(names) if not name or re.fullmatch(r"Unnamed: \d+", name)
        }
        self.notices: list[str] = []
        self.index: Any = None  # a pandas frame's
        self.how_read = ""  # for the summary
        self.reading: dict[str, Any] = {}  # for the model to remember

    @abstractmethod
    def column(self, index: int, kind: Kind, known: Container[Any] = ()) -> Column:
        """Read as the kind that a model declares. A `known` category is never cleaned away."""

    @abstractmethod
    def guess(self, index: int, categorical: bool = False) -> Column:
        """Read as the kind that its cells show."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a row is, in the user's terms."""

    @abstractmethod
    def original(self, index: int) -> Any:
        """The cells as they came, as an Arrow array."""

    def series(self, index: int, categorical: bool = False) -> Any:
        """The guessed column, for a pandas frame."""
        return self.guess(index, categorical).series()

    def effort(self, index: int) -> int:
        """How much text a column holds that must still be looked at."""
        return 0

    def missing_spellings(self, index: int, column: Column) -> dict[str, int]:
        """How often each word stood for a missing value, in a table that has no types."""
        return {}

    def says_total(self, row: int, but: int) -> bool:
        """Whether the row alone starts with a word such as "Total", in any column but one."""
        return False

    def release(self) -> None:  # noqa: B027 - only some tables hold anything
        """Free the cells, once their columns have been read."""

    def locate(self, wanted: Sequence[Any], known: Sequence[str] = ()) -> list[int]:
        """Find columns by name. A column with one of the `known` names stands in for no other."""
        repeats, taken = Counter(self.names), set(known)
        exact = {name: index for index, name in enumerate(self.names)}
        similar: dict[str, list[int]] = {}
        if any(str(name) not in exact for name in wanted):
            for index, name in enumerate(self.names):
                if name not in taken:
                    similar.setdefault(loosely(name), []).append(index)
        if self.names == [str(index) for index in range(len(self.names))]:  # a frame of an array
            similar |= {loosely(name_by_position(index)): [index] for index in exact.values()}
        found, absent = [], []
        for name in map(str, wanted):
            if name.isdecimal() and name not in exact and f"column_{name}" in exact:
                name = f"column_{name}"  # by position, in a table without a header
            matches = (
                [exact[name]] * repeats[name] if name in exact else similar.get(loosely(name), [])
            )
            require(
                len(matches) < 2,
                f"{self.title} has {len(matches)} columns named {quoted(name)}. Rename one.",
            )
            found += matches
            absent += [] if matches else [name]
        if absent:
            hint = suggestion(
                absent[0], [name for name in self.names if name not in taken] or self.names
            )
            raise TreecompError(f"{self.title} has no column {listing(absent)}. {hint}")
        require(
            len(set(found)) == len(set(map(str, wanted))),
            f"{self.title} has one column for two of these names: {listing(wanted)}.",
        )
        return found

    def error(self, index: int, row: int, message: str) -> TreecompError:
        return TreecompError(
            f"{self.title}, {self.place(row)}, column {quoted(self.names[index])}: {message}"
        )

    def wrong_kind(self, index: int, row: int, cell: object, kind: Kind) -> TreecompError:
        return self.error(index, row, f"the model needs {WANTED[kind]}, not {quoted(cell)[:80]}.")

    def too_large(self, index: int, row: int, cell: object) -> TreecompError:
        remedy = "Ignore the column, or make it text."
        return self.error(
            index, row, f"float64 cannot hold the whole number {str(cell)[:80]} exactly. {remedy}"
        )
