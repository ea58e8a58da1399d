"""Which columns take part in learning, and as what. Frames and database tables share this."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from treecomp.data.header import Header, loosely
from treecomp.data.patterns import are_compact_dates, are_dates
from treecomp.ir.kinds import CODE, NUMBER, TEXT, Kind
from treecomp.support import limits
from treecomp.support.arrays import Floats
from treecomp.support.errors import TreecompError, listing, quoted, require

ENOUGH_TO_TELL = 20  # In fewer rows, values that never repeat mean nothing.
MOST_WHOLE_CLASSES = 10
IDENTIFIER_SHARE = 0.95
ROW_NUMBER = "a running row number"
ID_NAME = re.compile(
    r"(?i:(.*[^a-z])?(id|idx|index|row|rownum|no\.?|nr|#|s/?no?|serial|seq))|.*[a-z](Id|ID)|.*([编序番]号|번호)"
)


@dataclass(frozen=True)
class Roles:
    """What the user says about the columns. The target, weights and counts are names, or arrays."""

    target: Any
    task: str | None = None
    features: Sequence[Any] | None = None
    ignore: Sequence[Any] = ()
    categorical: Sequence[Any] = ()
    numeric: Sequence[Any] = ()
    weights: Any = None
    counts: Any = None
    ordered: Mapping[Any, Sequence[str]] = field(default_factory=dict)
    dates: Mapping[Any, str | None] = field(default_factory=dict)  # It may give their forms.
    constrained: Sequence[str] = ()  # Other options speak of these features.


def is_name(value: Any) -> bool:
    return isinstance(value, str | int)


class Assignment(NamedTuple):
    """The roles, as places in one table."""

    target: int | None  # It is None if an array gives the values.
    weights: int | None
    counts: int | None
    features: list[int]
    categorical: set[int]
    insisted: set[int]  # These are never left out.
    ordered: dict[int, list[str]]
    dates: dict[int, str | None]

    @staticmethod
    def of(header: Header, roles: Roles, hint: str = "") -> Assignment:
        target, weights, counts = special = [
            header.locate([given])[0] if is_name(given) else None
            for given in (roles.target, roles.weights, roles.counts)
        ]
        categorical, ignored, asked, named = (
            set(header.locate(names))
            for names in (roles.categorical, roles.ignore, roles.features or (), roles.constrained)
        )
        ordered = {header.locate([n])[0]: _order(n, own) for n, own in roles.ordered.items()}
        dates = {header.locate([name])[0]: form for name, form in roles.dates.items()}
        named |= {*ordered, *dates}
        for index in (asked | named).intersection(special):
            name = quoted(header.names[index])
            raise TreecompError(f"{name} is the target or the weights, so it cannot be a feature.")
        others = [index for index in range(len(header.names)) if index not in special]
        require(others, f"{header.title} has no column to learn from.{hint}")
        chosen = [i for i in others if i not in ignored and (roles.features is None or i in asked)]
        header.locate([header.names[index] for index in chosen])  # This refuses a repeated name.
        for index in named.difference(chosen):
            name = quoted(header.names[index])
            raise TreecompError(f"An option names {name}, but features or ignore leaves it out.")
        insisted = asked | named | (categorical - ignored)
        return Assignment(target, weights, counts, chosen, categorical, insisted, ordered, dates)


def _order(name: Any, given: Any) -> list[str]:
    order = [] if isinstance(given, str) else list(given)
    is_text = order and all(isinstance(value, str) for value in order)
    require(is_text, f'The order of {quoted(name)} must be a list of text, as in ["low", "high"].')
    return order


def check_order(column: Profile, order: Sequence[str]) -> None:
    name, strays = quoted(column.name), sorted(set(column.categories) - set(order), key=str)
    require(column.kind.type is str, f"Only text takes an order, and {name} is {column.kind.name}.")
    require(not strays, f"The order of {name} lacks {listing(strays)}.")


def lookalikes(header: Header, features: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """For each feature, the columns that are no features but could be taken for it later."""
    others: dict[str, list[str]] = {}
    for name in sorted(set(header.names) - set(features)):
        others.setdefault(loosely(name), []).append(name)
    return {name: tuple(others.get(loosely(name), ())) for name in features}


class Profile(Protocol):
    """What is known of a column's values, be they at hand or surveyed in a database."""

    name: str
    kind: Kind

    @property
    def categories(self) -> Sequence[Any]: ...
    @property
    def size(self) -> int: ...
    @property
    def missing(self) -> int: ...
    @property
    def extent(self) -> tuple[float, float]: ...
    @property
    def whole(self) -> bool: ...
    @property
    def values(self) -> Floats:
        """All its numbers, or some that stand for them."""

    @property
    def never_repeats(self) -> bool:
        """For text, it is enough that it hardly ever does."""

    @property
    def counts_up(self) -> bool: ...
    def has_at_most(self, distinct: int) -> bool: ...


def has_classes(target: Profile, task: str | None) -> bool:
    """Decide the task, and refuse a target that does not suit it."""
    name = quoted(target.name)
    if task == "regression":
        require(
            target.kind in (NUMBER, CODE),
            f"Regression needs numbers, and {name} holds {target.kind.name} values.",
        )
    elif target.kind is not NUMBER:
        if not target.has_at_most(limits.CLASSES):
            count = f"{len(target.categories):,}" if target.categories else "thousands of"
            raise TreecompError(
                f"{name} has {count} distinct labels, and the limit is {limits.CLASSES:,} classes. "
                "Is it the right target, or is the task regression?"
            )
        return True
    largest = max(map(abs, target.extent))
    require(largest < math.inf, f"{name}: a regression target must be finite.")
    few = target.whole and largest < limits.EXACT_INTEGER and target.has_at_most(MOST_WHOLE_CLASSES)
    return few and task is None


def screened[Profiled: Profile](
    reasons: Sequence[tuple[Profiled, str | None]],
) -> tuple[list[Profiled], dict[str, str]]:
    """The columns to learn from, and why the others are left out."""
    if len(reasons) == 1 and reasons[0][1] == ROW_NUMBER:  # It is all there is, so it is meant.
        return [reasons[0][0]], {}
    kept = [column for column, reason in reasons if not reason]
    return kept, {column.name: reason for column, reason in reasons if reason}


def reason_to_leave_out(column: Profile, unnamed_first: bool = False) -> str | None:
    if column.missing == column.size:
        return "empty"
    if not column.missing and column.has_at_most(1):
        return "constant"
    if column.kind is NUMBER and column.whole:
        if are_compact_dates(column.values):
            return "dates"
        if unnamed_first and column.never_repeats:
            return "an unnamed index"
        # Years and the like count up too, but from elsewhere.
        from_start = column.size >= 10 and column.extent[0] in (0, 1)
        if (from_start or ID_NAME.fullmatch(column.name)) and column.counts_up:
            return ROW_NUMBER
    if column.kind is TEXT:
        if are_dates(column.categories):
            return "dates"
        if column.size - column.missing >= ENOUGH_TO_TELL and column.never_repeats:
            return "an identifier"
    return None
