"""Trees as another library holds them, and their way into the IR.

Each library's file fills these records. It folds its own quirks into the sets of values that go
left, which speak of float64 and of names.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, NamedTuple

import numpy as np

from treecomp.data.header import name_by_position
from treecomp.ir.boxes import Box, narrowed
from treecomp.ir.ensemble import Ensemble, Member
from treecomp.ir.kinds import BOOLEAN, CODE, NUMBER, TEXT, kind_of
from treecomp.ir.nodes import Node, laid_out
from treecomp.ir.schema import Feature, Target
from treecomp.ir.spelling import Spelling
from treecomp.ir.values import Categories, Numbers, ValueSet
from treecomp.support.arrays import Floats
from treecomp.support.errors import TreecompError, counted, listing, quoted, require, unknown

Test = tuple[int, ValueSet]  # It has a column, and the values that go left.


@dataclass(frozen=True)
class Given:
    """What the user says, where a model lacks it."""

    data: Any = None
    feature_names: Sequence[str] | None = None
    target: str = "label"
    classes: Sequence[Any] | None = None
    categories: Mapping[str, Sequence[Any]] | None = None
    missing: float | None = None

    def names(self, own: Sequence[str] | None, count: int) -> list[str]:
        names = self.feature_names if self.feature_names is not None else own
        if names is None and hasattr(self.data, "columns"):
            names = [name for name in self.data.columns if name != self.target]
        names = list(map(name_by_position, range(count)) if names is None else map(str, names))
        sizes = f"{counted(len(names), 'name')} for {counted(count, 'column')}"
        require(len(names) == count, f"There are {sizes}. List them in feature_names (--features).")
        for name in set(self.categories or ()) - set(names):
            raise unknown("feature", name, names)
        return names

    def dtype(self, name: str) -> Any:
        dtypes = getattr(self.data, "dtypes", None)
        return dtypes.get(name) if dtypes is not None and hasattr(dtypes, "get") else None

    def listed(self, name: str) -> list[Any] | None:
        """A column's categories, in the order of their codes."""
        stated = (self.categories or {}).get(name, getattr(self.dtype(name), "categories", None))
        return None if stated is None else list(stated)

    def labels(self, own: Any) -> tuple[Any, ...]:
        labels = tuple(map(as_category, own if self.classes is None else self.classes))
        require(len(labels) == len(own), f"The model has {counted(len(own), 'class', 'classes')}.")
        known = tuple(map(as_category, own))
        require(
            labels == known or set(labels) != set(known) or isinstance(own, range),
            f"The model's classes are {listing(known)}, in this order. Leave classes out.",
        )
        is_plain = not any(isinstance(label, float) for label in labels)
        require(is_plain, "Class labels must be text, whole numbers or booleans.")
        return labels


class Shape(NamedTuple):
    """One tree, by the library's own numbers for its nodes. The root is 0."""

    tests: dict[int, Test]
    children: Sequence[Sequence[int]]
    values: Sequence[Sequence[float]]  # Only those of leaves are read.
    weights: Sequence[float]
    score: int = 0


@dataclass(frozen=True)
class Fitted:
    features: list[Feature]
    shapes: list[Shape]
    target: Target
    base: Sequence[float] = (0.0,)
    link: str = "identity"
    scale: float = 1.0
    mean: bool = False
    boolean_cuts: tuple[float, float] = (0.5, 0.500001)  # It cuts 0 from 1 within this range.
    sparse_zeros_are_missing: bool = False
    # The library raises an error for these values. They take the heavier branch.
    refused: Mapping[int, ValueSet] = field(default_factory=dict)

    def nodes(self, shape: Shape) -> tuple[tuple[Node, ...], list[int]]:
        """Its nodes, without branches that no row takes; and the library's number for each."""

        def fork(item: tuple[int, Box]) -> Any:
            node, region = item
            for _ in shape.values:  # A damaged file could lead round in a circle.
                if node not in shape.tests:
                    break
                (feature, values), (left, right) = shape.tests[node], shape.children[node]
                if refused := self.refused.get(feature):
                    is_heavier = shape.weights[left] >= shape.weights[right]
                    values = values | refused if is_heavier else values - refused
                require(len(numbers) < len(shape.values), "Its nodes do not form a tree.")
                yes, no = narrowed(region, feature, values), narrowed(region, feature, ~values)
                if yes[feature] and no[feature]:
                    numbers.append(node)
                    return feature, values, (left, yes), (right, no)
                node = left if yes[feature] else right
            require(node not in shape.tests, "Its nodes do not form a tree.")
            numbers.append(node)
            return None

        numbers: list[int] = []
        return laid_out((0, {}), fork)[0], numbers

    def ensemble(self) -> Ensemble:
        members = []
        for shape in self.shapes:
            nodes, numbers = self.nodes(shape)
            leaves = [number for number in numbers if number not in shape.tests]
            values = tuple(tuple([x + 0.0 for x in shape.values[leaf]]) for leaf in leaves)
            weights = tuple([max(shape.weights[leaf], 0) + 0.0 for leaf in leaves])
            members.append(Member(nodes, values, weights, shape.score))
        linking = tuple(float(x) + 0.0 for x in self.base), self.link, self.scale, self.mean
        return Ensemble(self.target, tuple(self.features), tuple(members), *linking)

    def with_tests(self, changed: Callable[[Test], Test]) -> Fitted:
        known: dict[Test, Test] = {}
        shapes = [
            s._replace(
                tests={
                    n: known.get(t) or known.setdefault(t, changed(t)) for n, t in s.tests.items()
                }
            )
            for s in self.shapes
        ]
        return replace(self, shapes=shapes)

    def with_names(self, lists: Mapping[int, Sequence[Any]]) -> Fitted:
        """Its tests of codes become tests of their names. An unseen name goes as a gap does."""

        def named(test: Test) -> Test:
            column, left = test
            if column not in lists:
                return test
            return column, by_name(left, lists[column], self.features[column], left.missing)

        return self.with_tests(named) if lists else self

    def categories(self) -> dict[int, list[Any]]:
        """For each column but those of numbers, the values that it declares or is tested for."""
        found = {i: set(f.known) for i, f in enumerate(self.features) if f.kind is not NUMBER}
        for column, values in (test for shape in self.shapes for test in shape.tests.values()):
            if isinstance(values, Categories):
                found[column] |= values.listed
        return {column: sorted(values) for column, values in found.items()}

    def refuse_two_kinds_of_gap(self, given: Given) -> None:
        for feature in self.features:
            if feature.kind is TEXT and given.dtype(feature.name) is not None:
                cells = given.data[feature.name]
                require(
                    not (cells.isna().any() and (cells == "").any()),
                    f"{quoted(feature.name)} has both empty text and gaps, and to a rule they are "
                    "all missing. Spell missing values one way, and fit it again.",
                )

    def allowing_booleans(self, given: Given) -> Fitted:
        """A model does not say which columns were booleans, but its cuts in them tell."""
        cuts: dict[int, set[float]] = {}
        for column, values in (test for shape in self.shapes for test in shape.tests.values()):
            if isinstance(values, Numbers):
                cuts.setdefault(column, set()).update(high for _, high in values.spans)
        features, (least, most), stated = list(self.features), self.boolean_cuts, set()
        for column, own in cuts.items():
            finite = own - {inf}
            if (dtype := given.dtype(features[column].name)) is not None and dtype.kind == "b":
                features[column] = Feature(features[column].name, BOOLEAN)
                stated.add(column)
            elif dtype is None and finite and least <= min(finite) <= max(finite) <= most:
                features[column] = replace(features[column], spelling=Spelling(booleans=True))

        def of_truths(test: Test) -> Test:
            column, left = test
            if column not in stated:
                return test
            return column, by_name(left, [False, True], features[column], False)

        refused = dict(map(of_truths, self.refused.items()))
        return replace(
            self.with_tests(of_truths) if stated else self, features=features, refused=refused
        )


def up_to(bound: float, missing: bool) -> Numbers:
    return Numbers(((-inf, bound + 0.0),), missing)


def through_float32(thresholds: Any, strictly: bool = False) -> Floats:
    """The largest float64 that, once cast to float32, is at most (or below) each threshold."""
    with np.errstate(over="ignore", invalid="ignore"):
        exact = np.asarray(thresholds, np.float64)
        near = exact.astype(np.float32)
        passes = near < exact if strictly else near <= exact
        last = np.where(passes, near, np.nextafter(near, np.float32(-inf)))
        ends = np.array([last, np.nextafter(last, np.float32(inf))], np.float64)
        middle = ends.clip(-(2.0**128), 2.0**128).mean(axis=0)  # From there on, the cast overflows.
        bounds = np.where(middle.astype(np.float32) == last, middle, np.nextafter(middle, -inf))
    result: Floats = np.where(last == inf, inf, bounds)
    return result


def with_gap(left: ValueSet, low: float, high: float) -> ValueSet:
    """The set, where the numbers of one range go the way of missing values."""
    gap = Numbers(((low, high),))
    return left | gap if left.missing else left - gap


def as_category(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def is_missing(value: Any) -> bool:
    return (
        value is None
        or str(value) in ("", "<NA>")
        or (isinstance(value, float) and math.isnan(value))
    )


def feature_of(name: str, categories: Sequence[Any] | None, coded: bool = False) -> Feature:
    """Without categories it holds numbers, unless it is `coded` as whole numbers."""
    if categories is None:
        return Feature(name, CODE if coded else NUMBER)
    values = {as_category(value) for value in categories if not is_missing(value)}
    kind = kind_of(next(iter(values))) if values else TEXT
    require(
        not kind.continuous and all(type(value) is kind.type for value in values),
        f"The categories of {quoted(name)} must be all text, all whole numbers or all booleans.",
    )
    return Feature(name, kind, tuple(sorted(values)) if kind.lists_values and values else None)


def by_name(codes: ValueSet, names: Sequence[Any], feature: Feature, unseen: bool) -> ValueSet:
    """The same set over the names of the codes. `unseen` tells whether other names are in it."""
    sides = {as_category(name): code in codes for code, name in enumerate(names)}
    missing = sides.pop("", codes.missing)  # To us, empty text is missing.
    if feature.kind is BOOLEAN:
        chosen = (truth for truth in (False, True) if sides.get(truth, unseen))
        return Categories(bool, frozenset(chosen), False, missing)
    listed = (name for name, side in sides.items() if side != unseen and not is_missing(name))
    return Categories(feature.kind.type, frozenset(listed), unseen, missing)


def codes_in(words: Sequence[int]) -> frozenset[int]:
    """The members of a bit set of 32-bit words."""
    return frozenset(
        32 * n + bit for n, word in enumerate(words) for bit in range(32) if word >> bit & 1
    )


def refusal(what: str, remedy: str) -> TreecompError:
    return TreecompError(f"Cannot import {what}. {remedy}")
