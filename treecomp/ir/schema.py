"""What a tree reads and what it answers: features, the target, and rules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

from treecomp import limits
from treecomp.errors import TreecompError, quoted, require, unknown
from treecomp.ir.boxes import Box
from treecomp.ir.values import Category, Kind

Label = Category
OTHERWISE = 0  # the id of the rule that takes every row that no other rule matches
CATEGORY_TYPES: dict[str, type] = {"text": str, "code": int, "boolean": bool}


def check_text(text: object, what: str) -> None:
    require(isinstance(text, str) and text, f"{what} must be text, and not empty.")
    try:
        str(text).encode()
    except UnicodeEncodeError:
        raise TreecompError(f"{what}, {text!a}, is not valid Unicode.") from None


def check_categories(values: Sequence[object], kind: str, owner: str) -> None:
    for value in values:
        if type(value) is not CATEGORY_TYPES.get(kind):
            raise TreecompError(f"{quoted(owner)} holds {kind} values; {quoted(value)} is not one.")
        if isinstance(value, str):
            if not (value and value.isascii()):
                check_text(value, f"A value of {quoted(owner)}")
        elif isinstance(value, int) and abs(value) > limits.EXACT_INTEGER:
            raise TreecompError(f"{value} in {quoted(owner)} is too large for float64 to hold.")
    if len(set(values)) < len(values):
        raise TreecompError(f"A value of {quoted(owner)} is listed twice.")


def kind_of(value: object) -> Kind:
    if isinstance(value, bool):
        return "boolean"
    return "code" if isinstance(value, int) else "number" if isinstance(value, float) else "text"


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    categories: tuple[Any, ...] | None = None  # the known values of text or codes, if declared

    def __post_init__(self) -> None:
        check_text(self.name, "A feature's name")
        if self.kind not in get_args(Kind):
            raise unknown("kind of feature", self.kind, get_args(Kind))
        if self.categories is not None:
            require(
                self.kind in ("text", "code") and self.categories,
                f"Feature {quoted(self.name)}: only text and codes list values, one at least.",
            )
            check_categories(self.categories, self.kind, self.name)

    @cached_property
    def known(self) -> frozenset[Any]:
        return frozenset(self.categories or ())


@dataclass(frozen=True)
class Target:
    name: str
    classes: tuple[Any, ...] = ()  # none for regression

    def __post_init__(self) -> None:
        check_text(self.name, "The target's name")
        require(len(self.classes) <= limits.CLASSES, f"The limit is {limits.CLASSES:,} classes.")
        if self.classes:
            check_categories(self.classes, self.kind, self.name)

    @property
    def kind(self) -> Kind:
        return kind_of(self.classes[0]) if self.classes else "number"

    def class_named(self, label: object) -> Any:
        """The class that a user means, who on a command line can only type text."""
        for known in self.classes:
            if label in (known, str(known), quoted(known)):
                return known
        raise unknown("class", label, self.classes)


@dataclass(frozen=True, slots=True)
class Rule:
    """An answer, with the training rows behind it. Tuples follow the order of the classes."""

    id: int
    prediction: Any
    rows: int | None = None
    counts: tuple[int, ...] | None = None
    weights: tuple[float, ...] | None = None  # where they differ from the counts
    shares: tuple[float, ...] | None = None  # probabilities that no counts or weights give
    spread: float | None = None
    conditions: Box | None = None  # as a person wrote them; a learned rule has its leaf's path

    def probabilities(self, target: Target) -> tuple[float, ...]:
        if self.shares is not None:
            return self.shares
        mass = self.weights or self.counts or ()
        total = math.fsum(mass)
        if total:
            return tuple([part / total for part in mass])
        return tuple([float(label == self.prediction) for label in target.classes])

    def fault(self, target: Target) -> str | None:
        """What makes it unfit for the target, if anything does."""
        classes, prediction = target.classes, self.prediction
        if type(self.id) is not int or not 0 <= self.id < 2**31:
            return "its id must be a whole number from 0 to 2,147,483,647"
        if self.rows is not None and not _sizes((self.rows,), int):
            return "its rows must be a whole number, 0 or more"
        if not classes:
            if type(prediction) is not float or not math.isfinite(prediction):
                return "its prediction must be a finite number"
            if self.spread is not None and not _sizes((self.spread,), float):
                return "its spread must be a finite number, 0 or more"
            return (
                "regression has no classes" if self.counts or self.weights or self.shares else None
            )
        if type(prediction) is not type(classes[0]) or prediction not in classes:
            return f"{quoted(prediction)} is not a class of {quoted(target.name)}"
        for mass, number in ((self.counts, int), (self.weights, float), (self.shares, float)):
            if mass is not None and (len(mass) != len(classes) or not _sizes(mass, number)):
                return f"it needs a {'count' if number is int else 'number'} of 0 or more per class"
        if self.counts is not None and sum(self.counts) != self.rows:
            return f"its class counts add up to {sum(self.counts)}, not to its {self.rows} rows"
        if self.shares is not None and abs(sum(self.shares) - 1) > 0.011:  # 3 times 0.33 will do
            return f"its probabilities add up to {sum(self.shares):g}, not to 1"
        if self.rows is None and (self.weights or self.shares):
            return "its evidence lacks the number of rows"
        return None if self.spread is None else "only regression has a spread"


def _sizes(numbers: tuple[Any, ...], expected: Any) -> bool:
    most = limits.EXACT_INTEGER if expected is int else 1e304 if len(numbers) > 1 else 1.7e308
    for number in numbers:  # noqa: SIM110 - runs for every rule, and all() takes twice as long
        if type(number) is not expected or not 0 <= number <= most:
            return False
    return True
