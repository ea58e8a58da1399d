"""Sets of the values that one feature can take, "missing" among them."""

import itertools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from math import inf
from typing import Any, Literal, NamedTuple

Category = str | int | bool
Value = Category | float | date | None
Operator = Literal["<=", "<", ">", ">=", "in", "not in", "not between"]

BOTH_BOOLEANS = frozenset({False, True})
_MOST_IN_A_ROW = 100_000  # A longer run of adjacent numbers came from no list.


class Comparison(NamedTuple):
    """A test that no missing value passes."""

    operator: Operator
    operands: tuple[Any, ...]


def after(number: float, whole: bool = False) -> float:
    if whole:
        return number + 1
    return math.nextafter(number, inf) + 0.0  # Adding zero turns -0.0 into 0.0.


def before(number: float, whole: bool = False) -> float:
    return -after(-number, whole) + 0.0


class ValueSet(ABC):
    __slots__ = ()
    missing: bool

    @abstractmethod
    def __and__(self, other: ValueSet) -> ValueSet: ...

    @abstractmethod
    def __invert__(self) -> ValueSet: ...

    @abstractmethod
    def __contains__(self, value: Any) -> bool: ...

    @abstractmethod
    def with_missing(self, missing: bool) -> ValueSet: ...

    @property
    @abstractmethod
    def has_values(self) -> bool:
        """Whether it holds anything besides "missing"."""

    @abstractmethod
    def comparisons(self) -> list[Comparison]:
        """The tests that together select its values, if it has any; none if it has all."""

    @abstractmethod
    def example(self) -> Value:
        """A member that is easy to read."""

    def pieces(self) -> list[ValueSet]:
        """Disjoint parts, each of which one test can name."""
        return [self] if self else []

    def __or__(self, other: ValueSet) -> ValueSet:
        return ~(~self & ~other)

    def __sub__(self, other: ValueSet) -> ValueSet:
        return self & ~other

    def __le__(self, other: ValueSet) -> bool:
        return self & other == self

    def __bool__(self) -> bool:
        return self.missing or self.has_values


@dataclass(frozen=True, slots=True)
class Numbers(ValueSet):
    """Closed, sorted intervals of float64. Floats are discrete, so `x > t` starts at `after(t)`."""

    spans: tuple[tuple[float, float], ...]
    missing: bool = False
    whole: bool = False  # Only whole numbers occur, as with days.

    @staticmethod
    def compared(operator: str, bound: float, whole: bool = False) -> Numbers:
        bound += 0.0
        if operator in (">", "<"):
            opposite = "<=" if operator == ">" else ">="
            return ~Numbers.compared(opposite, bound, whole).with_missing(True)
        return Numbers(((-inf, bound) if operator == "<=" else (bound, inf),), False, whole)

    @staticmethod
    def among(numbers: list[float], whole: bool = False) -> Numbers:
        points = tuple((number + 0.0, number + 0.0) for number in sorted(set(numbers)))
        return ~~Numbers(points, False, whole)  # Inverting twice joins adjacent numbers.

    def __and__(self, other: ValueSet) -> Numbers:
        assert isinstance(other, Numbers)
        mine, theirs, spans = self.spans, other.spans, []
        i = j = 0
        while i < len(mine) and j < len(theirs):
            (low, high), (their_low, their_high) = mine[i], theirs[j]
            if low < their_low:
                low = their_low
            if high < their_high:
                i += 1
            else:
                high = their_high
                j += 1
            if low <= high:
                spans.append((low, high))
        return Numbers(tuple(spans), self.missing and other.missing, self.whole)

    def __invert__(self) -> Numbers:
        spans, start = [], -inf
        for low, high in self.spans:
            if low > start:
                spans.append((start, before(low, self.whole)))
            start = after(high, self.whole)
        if not self.spans or self.spans[-1][1] < inf:
            spans.append((start, inf))
        return Numbers(tuple(spans), not self.missing, self.whole)

    def __contains__(self, value: Any) -> bool:
        if value is None:
            return self.missing
        return any(low <= value <= high for low, high in self.spans)

    def with_missing(self, missing: bool) -> Numbers:
        return Numbers(self.spans, missing, self.whole)

    @property
    def has_values(self) -> bool:
        return bool(self.spans)

    def pieces(self) -> list[ValueSet]:
        if len(self.spans) < 2:
            return [self] if self else []
        spans = enumerate(self.spans)
        return [Numbers((span,), self.missing and not i, self.whole) for i, span in spans]

    def comparisons(self) -> list[Comparison]:
        low, high = self.spans[0][0], self.spans[-1][1]
        if low == high:
            return [Comparison("in", (low,))]
        tests = []
        if low > -inf:
            tests.append(_shorter((">", before(low, self.whole)), (">=", low)))
        if high < inf:
            tests.append(_shorter(("<=", high), ("<", after(high))))
        if len(self.spans) == 1:
            return tests
        holes = (Numbers(((low, high),), False, self.whole) - self).with_missing(False)
        assert isinstance(holes, Numbers)
        is_list = sum(b - a for a, b in self.spans if a < b) < sum(b - a for a, b in holes.spans)
        if is_list and self._can_be_listed():
            return [Comparison("in", self._members())]
        if holes._can_be_listed():
            return [*tests, Comparison("not in", holes._members())]
        return [*tests, *(Comparison("not between", hole) for hole in holes.spans)]

    def _can_be_listed(self) -> bool:
        spans = ((low, high) for low, high in self.spans if low < high)
        return all((b - a) / (1 if self.whole else math.ulp(a)) < _MOST_IN_A_ROW for a, b in spans)

    def _members(self) -> tuple[float, ...]:
        members = []
        for low, high in self.spans:
            members.append(low)
            while members[-1] < high:
                members.append(after(members[-1], self.whole))
        return tuple(members)

    def example(self) -> Value:
        if not self.spans:
            return None
        low, high = self.spans[0]
        if self.whole:
            return next((end for end in (high, low) if math.isfinite(end)), 0.0)
        return _shortest_between(low, high)


@lru_cache(2**16)
def _shortest_between(low: float, high: float) -> float:
    tries = [0.0] if (low, high) == (-inf, inf) else [high, low, low / 2 + high / 2]
    tries += [bound // 1 + step for bound, step in ((low, 1), (high, 0))]
    rounded = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 17))
    tries += itertools.islice((number for number in rounded if low <= number <= high), 2)
    inside = [number for number in tries if low <= number <= high]
    return min(inside, key=lambda number: (math.isinf(number), len(repr(number))))


def _shorter(usual: tuple[Operator, float], other: tuple[Operator, float]) -> Comparison:
    """Of two spellings of one bound, the one that a person would have written."""
    length = len(repr(usual[1]))
    extreme = 0 < abs(usual[1]) < 1e-320
    better = (length > 15 or extreme) and len(repr(other[1])) < length - 2
    operator, bound = other if better else usual
    return Comparison(operator, (bound,))


@dataclass(frozen=True, slots=True)
class Categories(ValueSet):
    """The listed categories or, with `others`, every category but those."""

    type: type
    listed: frozenset[Any]
    others: bool = False
    missing: bool = False

    def __and__(self, other: ValueSet) -> Categories:
        assert isinstance(other, Categories)
        if self.others:
            listed = self.listed | other.listed if other.others else other.listed - self.listed
        else:
            listed = self.listed - other.listed if other.others else self.listed & other.listed
        others, missing = self.others and other.others, self.missing and other.missing
        return Categories(self.type, listed, others, missing)

    def __invert__(self) -> Categories:
        if self.type is bool:
            return Categories(self.type, BOTH_BOOLEANS - self.listed, False, not self.missing)
        return Categories(self.type, self.listed, not self.others, not self.missing)

    def __contains__(self, value: Any) -> bool:
        return self.missing if value is None else (value in self.listed) != self.others

    def with_missing(self, missing: bool) -> Categories:
        return Categories(self.type, self.listed, self.others, missing)

    @property
    def has_values(self) -> bool:
        return self.others or bool(self.listed)

    def comparisons(self) -> list[Comparison]:
        if not (~self).has_values:
            return []
        return [Comparison("not in" if self.others else "in", tuple(sorted(self.listed)))]

    def example(self) -> Value:
        if not self.others:
            return min(self.listed, default=None)
        numbers = itertools.count(1)
        names = itertools.chain(["other"], (f"other {number}" for number in numbers))
        return next(v for v in (numbers if self.type is int else names) if v not in self.listed)
