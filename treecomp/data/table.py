"""What every table offers, whatever it came from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from treecomp.data.column import Column
from treecomp.data.header import Header
from treecomp.ir.kinds import Kind
from treecomp.ir.spelling import Spelling
from treecomp.support.errors import TreecompError, quoted


class Parts(NamedTuple):
    """A column's cells. Each is in one of the two at most."""

    typed: Column | None
    texts: Any  # This is an Arrow array, or None.


class Declared(NamedTuple):
    """What a file or an option says of the columns at these places."""

    categorical: frozenset[int] = frozenset()
    numeric: frozenset[int] = frozenset()
    aside: frozenset[int] = frozenset()  # They are no features, unless an option names them.

    def with_numeric(self, places: Iterable[int]) -> Declared:
        chosen = frozenset(places)
        return Declared(self.categorical - chosen, self.numeric | chosen, self.aside)


class Table(Header, ABC):
    is_untyped = False  # Its cells are all text, in which a blank or "NA" stands for a gap.
    delimiter: str | None = None
    declared = Declared()
    kept_quote = ""  # Most readers would keep this quote around a cell, as part of it.

    def __init__(
        self, title: str, names: Sequence[str], size: int, place: Callable[[int], str]
    ) -> None:
        """`place` says where a row is, in the user's terms."""
        super().__init__(title, names)
        self.size, self.place = size, place
        self.notices: list[str] = []
        self.index: Any = None  # A pandas frame has one.
        self.how_read = ""

    @abstractmethod
    def guess(self, index: int, categorical: bool = False) -> Column:
        """Read a column as the kind that its cells show."""

    @abstractmethod
    def parts(self, index: int, kind: Kind) -> Parts:
        """The cells of a column that a model wants as this kind."""

    @abstractmethod
    def original(self, index: int) -> Any:
        """The cells as they came, as an Arrow array."""

    def stored_numbers(self, index: int) -> Any:
        """The column's own NumPy array, if it has one of numbers."""
        return None

    def spelling(self, index: int, column: Column) -> Spelling:
        """How the cells of a guessed column were written. Ask once all columns are guessed."""
        return column.spelling

    def missing_words(self, index: int, column: Column) -> dict[str, int]:
        """How often each word stood for a missing value."""
        return {}

    def says_total(self, row: int, but: int) -> bool:
        """Whether the row alone starts with a word such as "Total", in any column but one."""
        return False

    def release(self) -> None:
        """Free the cells, once their columns have been read."""

    def error(self, index: int, row: int, message: str) -> TreecompError:
        return TreecompError(
            f"{self.title}, {self.place(row)}, column {quoted(self.names[index])}: {message}"
        )

    def wrong_kind(self, index: int, row: int, cell: object, kind: Kind) -> TreecompError:
        return self.error(index, row, f"the model needs {kind.wanted}, not {quoted(cell)[:80]}.")

    def too_large(self, index: int, row: int, cell: object) -> TreecompError:
        remedy = "Ignore the column, or make it text."
        return self.error(
            index, row, f"float64 cannot hold the whole number {str(cell)[:80]} exactly. {remedy}"
        )
