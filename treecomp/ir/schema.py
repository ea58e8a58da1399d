"""What a tree reads and what it answers: features, the target, and rules."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from treecomp.ir.boxes import Box
from treecomp.ir.kinds import DATE, NUMBER, ORDERED, Kind, kind_of
from treecomp.ir.spelling import CLEAN, Spelling
from treecomp.ir.values import Categories, ValueSet
from treecomp.support import limits
from treecomp.support.errors import TreecompError, quoted, require, unknown

OTHERWISE = 0  # The id of the rule that takes every row that no other rule matches.
TRENDS = {"increasing": 1, "decreasing": -1}
RARE_SHARE = 0.2
_TELLING_LABELS = ("bad", "fraud", "default", "churn", "positive", "yes", "y", "true", "1")


def check_text(text: object, what: str) -> None:
    require(isinstance(text, str) and text, f"{what} must be text, and not empty.")
    try:
        str(text).encode()
    except UnicodeEncodeError:
        raise TreecompError(f"{what}, {text!a}, is not valid Unicode.") from None


def check_categories(values: Sequence[object], kind: Kind, owner: str) -> None:
    for value in values:
        if type(value) is not kind.type or kind.continuous:
            raise TreecompError(
                f"{quoted(owner)} holds {kind.name} values; {quoted(value)} is not one."
            )
        if isinstance(value, str):
            if not (value and value.isascii()):
                check_text(value, f"A value of {quoted(owner)}")
        elif isinstance(value, int) and abs(value) > limits.EXACT_INTEGER:
            raise TreecompError(f"{value} in {quoted(owner)} is too large for float64 to hold.")
    if len(set(values)) < len(values):
        raise TreecompError(f"A value of {quoted(owner)} is listed twice.")


def _check_spelling(spelling: Spelling, kind: Kind, owner: str) -> None:
    for text in (*spelling.missing, *spelling.unlike, spelling.trimmed + spelling.header or " "):
        check_text(text, f"The spelling of {quoted(owner)}")
    for_numbers = (
        spelling.decimal
        or spelling.replacements
        or spelling.infinite
        or spelling.booleans
        or spelling.padded
    )
    require(kind.numeric or not for_numbers, f"{quoted(owner)} is not written in numbers.")
    require(kind is DATE or not spelling.written, f"{quoted(owner)} holds no dates.")
    require(kind is NUMBER or not spelling.duration, f"{quoted(owner)} holds no durations.")


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    categories: tuple[Any, ...] | None = None  # These are its known values, if it declares them.
    spelling: Spelling = CLEAN
    trend: str | None = None  # The answer moves only this way as the feature rises.
    # It had no missing cell in training. That changes how a tree is shown, and no answer.
    complete: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        check_text(self.name, "A feature's name")
        _check_spelling(self.spelling, self.kind, self.name)
        require(self.kind is not ORDERED or self.categories, f"List {quoted(self.name)} in order.")
        if self.trend is not None:
            if self.trend not in TRENDS:
                raise unknown("trend", self.trend, TRENDS)
            cause = f"{quoted(self.name)} is {self.kind.name}, which has no order."
            require(self.kind.ordered, f"{cause} To give it one, name it in ordered.")
        if self.categories is not None:
            require(
                self.kind.lists_values and self.categories,
                f"Feature {quoted(self.name)}: only text and codes list values, one at least.",
            )
            check_categories(self.categories, self.kind, self.name)

    @cached_property
    def known(self) -> frozenset[Any]:
        return frozenset(self.categories or ())

    def closed(self, values: ValueSet) -> ValueSet:
        """A value outside an order has no place in it, so it goes the way of a missing one."""
        if self.kind is not ORDERED:
            return values
        members = frozenset(value for value in self.known if value in values)
        listed = self.known - members if values.missing else members
        return Categories(str, listed, values.missing, values.missing)


def with_trends(features: Sequence[Feature], trends: Mapping[str, str]) -> tuple[Feature, ...]:
    require(isinstance(trends, Mapping), 'Give monotone as in {"income": "decreasing"}.')
    names = [feature.name for feature in features]
    for name in trends.keys() - names:
        raise unknown("feature", name, names)
    return tuple(replace(f, trend=trends[f.name]) if f.name in trends else f for f in features)


@dataclass(frozen=True)
class Target:
    name: str
    classes: tuple[Any, ...] = ()  # Regression has none.
    spelling: Spelling = CLEAN
    weights: str | None = None  # This column weighted the training rows.
    costs: tuple[float, ...] | None = None  # Missing a row of each class costs so much.
    counts: str | None = None  # This column said how many rows each training row stood for.
    positive: Any = None  # This is the class of interest.
    cutoff: float | None = None  # The positive class is the label from this probability on.

    def __post_init__(self) -> None:
        check_text(self.name, "The target's name")
        require(len(self.classes) <= limits.CLASSES, f"The limit is {limits.CLASSES:,} classes.")
        if self.classes:
            check_categories(self.classes, self.kind, self.name)
        _check_spelling(self.spelling, self.kind, self.name)
        if self.costs is not None:
            sound = len(self.costs) == len(self.classes) and _sizes(self.costs, float)
            require(sound and any(self.costs), "Each class needs a cost of 0 or more.")
        for role in ("weights", "counts"):
            if getattr(self, role) is not None:
                check_text(getattr(self, role), f"The name of the {role}")
        if self.positive is not None:
            is_class = type(self.positive) is self.kind.type and self.positive in self.classes
            require(is_class, f"The positive class, {quoted(self.positive)}, is no class.")
        if self.cutoff is not None:
            require(self.positive is not None, "A cutoff needs the positive class before it.")
            require(self.costs is None, "A cutoff and costs each set the labels. Keep one.")
            require(0 <= self.cutoff <= 1, "The cutoff must be a probability, from 0 to 1.")

    @property
    def column(self) -> Feature:
        """How to read it from a table."""
        return Feature(self.name, self.kind, spelling=self.spelling)

    @property
    def kind(self) -> Kind:
        return kind_of(self.classes[0]) if self.classes else NUMBER

    def cheapest(self, chances: Sequence[float]) -> list[Any]:
        """The labels that cost least on average, at these probabilities."""
        savings = list(map(operator.mul, chances, self.costs or [1.0] * len(chances), strict=True))
        if self.cutoff is not None:
            place = self.classes.index(self.positive)
            if chances[place] >= self.cutoff:
                return [self.positive]
            savings[place] = -1.0 if len(savings) > 1 else 0.0
        least = max(savings) * (1 - 1e-9)
        return [
            label for label, saving in zip(self.classes, savings, strict=True) if saving >= least
        ]

    def rare_class(self, totals: Sequence[float]) -> Any:
        """Of two classes with these totals, one under a fifth of them, if there is one."""
        if len(self.classes) == 2 and 0 < min(totals) < RARE_SHARE * sum(totals):
            return self.classes[totals.index(min(totals))]
        return None

    def of_interest(self, totals: Sequence[float]) -> Any:
        """The class that rates are about: the positive, a rare or a telling one, or the last."""
        telling = [c for word in _TELLING_LABELS for c in self.classes if str(c).lower() == word]
        choices = [self.positive, self.rare_class(totals), *telling, self.classes[-1]]
        return next(label for label in choices if label is not None)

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
    weights: tuple[float, ...] | None = None  # They are given where they differ from the counts.
    shares: tuple[float, ...] | None = None  # These are probabilities that no counts give.
    spread: float | None = None
    conditions: Box | None = None  # A rule without its own has those of its leaf's path.

    def probabilities(self, target: Target) -> tuple[float, ...]:
        if self.shares is not None:
            return self.shares
        mass = self.weights or self.counts or ()
        total = math.fsum(mass)
        if total:
            return tuple([part / total for part in mass])
        return tuple([float(label == self.prediction) for label in target.classes])

    def accuracy(self, target: Target) -> float | None:
        """The share of its training rows, by weight if they have any, that it predicts rightly."""
        masses = self.weights or self.counts or ()
        total = math.fsum(masses)
        return masses[target.classes.index(self.prediction)] / total if total else None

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
        if (
            self.shares is not None and abs(sum(self.shares) - 1) > 0.011
        ):  # Three times 0.33 will do.
            return f"its probabilities add up to {sum(self.shares):g}, not to 1"
        if self.rows is None and (self.weights or self.shares):
            return "its evidence lacks the number of rows"
        return None if self.spread is None else "only regression has a spread"


def _sizes(numbers: tuple[Any, ...], expected: Any) -> bool:
    most = limits.EXACT_INTEGER if expected is int else 1e304 if len(numbers) > 1 else 1.7e308
    return all(type(number) is expected and 0 <= number <= most for number in numbers)
