"""A language's way of writing conditions, as data, and the one function that follows it."""

import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import isinf
from typing import Any, TypeVar

from treecomp.emit.program import Test
from treecomp.ir.schema import Feature
from treecomp.ir.values import Comparison, Kind

Form = TypeVar("Form")
LARGEST = sys.float_info.max


@dataclass(frozen=True, kw_only=True)
class Syntax:
    """In the formats, {x} is the subject, {v} a value or a list, and {n} the list's length."""

    text: Callable[[str], str]
    number: Callable[[float], str] = repr
    bound: Callable[[float], str] | None = None  # a number in a comparison, if it differs
    infinity: tuple[str, str] | None = None  # negative and positive, where they exist
    booleans: tuple[str, str]  # false and true
    conjunction: str
    disjunction: str
    # By kind: the tests "=", "!=", "in" and "not in". "*" stands for every other kind.
    membership: Mapping[str, tuple[str, str, str, str]]
    missing: Mapping[str, str]
    present: Mapping[str, str]
    # A list item that stands for missing values, and the test for those that it does not catch.
    blank: Mapping[str, tuple[str, str | None]] = field(default_factory=dict)
    # By operator: what keeps missing numbers out, where the bare comparison would let them in.
    guards: Mapping[str, str] = field(default_factory=dict)
    operand: Mapping[str, str] = field(default_factory=dict)  # makes a comparison exact
    category_suffix: str = ""  # what that operand adds to text
    widened: str = "{x}"  # a number as float64, where an integer could be compared exactly
    unguarded: str = "{x}"  # a number that may be NaN, in a comparison that NaN should fail
    negated: str | None = None  # where NaN passes ">", and turning that into "<" beats a guard
    subject: str = "{}"  # how a test reaches a variable
    nesting: int = 20

    def literal(self, value: Any) -> str:
        if isinstance(value, bool):
            return self.booleans[value]
        if isinstance(value, float):
            return (
                self.infinity[value > 0] if isinf(value) and self.infinity else self.number(value)
            )
        return self.text(value) if isinstance(value, str) else str(value)

    def condition(
        self, tests: Sequence[Test], features: Sequence[Feature], subjects: Mapping[int, str]
    ) -> str:
        texts = [
            self._test(test, features[test.feature].kind, subjects[test.feature]) for test in tests
        ]
        if len(texts) == 1:
            return texts[0][0]
        return self.conjunction.join(f"({text})" if loose else text for text, loose in texts)

    def _test(self, test: Test, kind: Kind, subject: str) -> tuple[str, bool]:
        """The text, and whether it needs brackets beside others."""
        values = test.values
        if not values.has_values:
            return _by_kind(self.missing, kind).format(x=subject), True
        comparisons = [self._finite(comparison) for comparison in values.comparisons()]
        if not comparisons:
            return _by_kind(self.present, kind).format(x=subject), False
        missing = values.missing and test.may_be_missing
        blank, unlisted = self.blank.get(kind, (None, _by_kind(self.missing, kind)))
        listed = test.may_be_missing and (comparisons[0].operator == "in") == missing
        guard = None
        if test.may_be_missing and not missing and kind in ("number", "code") and blank is None:
            guards = [self.guards.get(comparison.operator) for comparison in comparisons]
            guard = guards[0] if all(guards) else None
            if guard and self.negated and (mirrored := _mirrored(comparisons)):
                guard, comparisons, subject = None, mirrored, self.negated.format(x=subject)
            elif not guard:
                subject = self.unguarded.format(x=subject)
        parts = [self._comparison(c, kind, subject, blank if listed else None) for c in comparisons]
        parts += [guard.format(x=subject)] if guard else []
        text = self.conjunction.join(parts)
        if not missing or unlisted is None:
            return text, False
        text = f"({text})" if len(parts) > 1 else text
        return text + self.disjunction + unlisted.format(x=subject), True

    def _finite(self, comparison: Comparison) -> Comparison:
        """The same test without an infinite literal, where there is a way."""
        operator, operands = comparison
        if not isinstance(operands[0], float) or not (isinf(operands[0]) or isinf(operands[-1])):
            return comparison
        if operator in ("<", ">"):
            return (
                Comparison("<=", (LARGEST,)) if operator == "<" else Comparison(">=", (-LARGEST,))
            )
        if len(operands) == 1 or not self.infinity:  # holes lie between members, so this is "in"
            finite = tuple(operand for operand in operands if not isinf(operand))
            beyond = (
                Comparison(">", (LARGEST,)) if operands[0] > 0 else Comparison("<", (-LARGEST,))
            )
            return Comparison("in", finite) if finite else beyond
        return comparison

    def _comparison(
        self, comparison: Comparison, kind: Kind, subject: str, blank: str | None
    ) -> str:
        operator, operands = comparison
        listing = operator in ("in", "not in")
        if kind == "number" and any(2**53 <= abs(operand) <= 2**64 for operand in operands):
            subject = self.widened.format(x=subject)
        elif listing:
            subject = self.operand.get(kind, "{x}").format(x=subject)
        if not listing:
            return f"{subject} {operator} {(self.bound or self.number)(operands[0])}"
        if kind == "text":
            operands = tuple(operand + self.category_suffix for operand in operands)
        items = [self.literal(operand) for operand in operands] + ([blank] if blank else [])
        form = _by_kind(self.membership, kind)[(operator == "not in") + 2 * (len(items) > 1)]
        return form.format(x=subject, v=", ".join(items), n=len(items))


def _mirrored(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """The same test of the negated subject, if it is a lower bound and no more."""
    (operator, operands), *others = comparisons
    if others or operator not in (">", ">="):
        return []
    return [Comparison("<" if operator == ">" else "<=", (0.0 - operands[0],))]


def _by_kind(forms: Mapping[str, Form], kind: Kind) -> Form:
    return forms.get(kind) or forms["*"]


def identifiers(
    names: Iterable[str], reserved: Iterable[str] = (), ascii_only: bool = False
) -> list[str]:
    """Distinct identifiers that stay as close to the names as they can, in any letter case."""
    taken, result = {word.casefold() for word in reserved}, []
    for name in names:
        letters = unicodedata.normalize("NFKD" if ascii_only else "NFKC", name)
        if ascii_only:
            letters = letters.encode("ascii", "ignore").decode()
        # Unicode 3.2 is the alphabet that every supported interpreter knows.
        old = (
            c if unicodedata.ucd_3_2_0.category(c)[0] in "LN" and f"x{c}".isidentifier() else "_"
            for c in letters
        )
        stem = re.sub("_+", "_", "".join(old)).encode()[:52].decode(errors="ignore").strip("_")
        stem = stem if stem.isidentifier() else f"x{stem}"
        choice, number = stem, 1
        while choice.casefold() in taken:
            choice, number = f"{stem}_{number if number > 1 else ''}", number + 1
        taken.add(choice.casefold())
        result.append(choice)
    return result
