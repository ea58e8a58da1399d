"""Rows that reach every rule, and that would show a change to any test."""

import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from math import ceil, inf, isfinite
from typing import Any

from treecomp.ir.boxes import Box, Budget, narrowed
from treecomp.ir.nodes import Leaf, Match, branches
from treecomp.ir.regions import Region, RegionWalker, leaf_pairs
from treecomp.ir.schema import Feature
from treecomp.ir.tree import Tree, example_row
from treecomp.ir.values import Categories, Numbers, Value, ValueSet, before
from treecomp.support.errors import TreecompError

Row = dict[str, Value]
_STEPS_PER_SEARCH = 20_000
_NEAR_MISSES_PER_SET = 3
_UNLISTED_PER_SET = 20


def probe_rows(tree: Tree, answers: Sequence[Hashable]) -> list[Row]:
    """`answers` is what the code returns for each rule. Rows hold the used features only."""
    usual = example_row({}, tree.features)
    used = [tree.features[index] for index in tree.used]
    rows: dict[tuple[Value, ...], None] = {}
    for box in _Prober(tree, answers).boxes():
        features = tuple(tree.features[index] for index in box)
        row = usual | example_row(dict(enumerate(box.values())), features)
        rows[tuple(loadable(row[feature.name], feature) for feature in used)] = None
    names = [feature.name for feature in used]
    return [dict(zip(names, row, strict=True)) for row in rows]


def loadable(value: Value, feature: Feature) -> Value:
    """Where a point marked thousands, a fraction is an error."""
    if feature.spelling.is_misread_as_fraction and isinstance(value, float) and abs(value) < 1000:
        return float(ceil(value))
    return value


class _Prober:
    def __init__(self, tree: Tree, answers: Sequence[Hashable]) -> None:
        self.tree, self.answers, self.walker = tree, answers, RegionWalker(tree)

    def boxes(self) -> Iterator[Box]:
        for index, region in self.walker.regions(Budget(3 * len(self.tree.nodes))):
            node = self.tree.nodes[index]
            if isinstance(node, Leaf):
                yield from self._search(region, (index, index))
            elif isinstance(node, Match):
                for feature, values in node.conditions.items():
                    box = region.box
                    for other, held in node.conditions.items():  # Then this test alone decides.
                        box = box if other == feature else narrowed(box, other, held)
                    parts = [(values, node.yes), (~values, node.no)]
                    yield from self._edges(Region(box, region.unless), feature, parts)
            else:
                yield from self._edges(region, node.feature, branches(node, self.tree.features))

    def _edges(
        self, region: Region, feature: int, parts: list[tuple[ValueSet, int]]
    ) -> Iterator[Box]:
        for place, (values, child) in enumerate(parts):
            rival = parts[-1 if place < len(parts) - 1 else 0][1]
            others = [other for other, _ in parts[:8] if other is not values]
            for point in _edge_values(values, self.tree.features[feature], others):
                box = narrowed(region.box, feature, point)
                if all(box.values()):
                    yield from self._search(Region(box, region.unless), (child, rival))

    def _search(self, region: Region, children: tuple[int, int]) -> list[Box]:
        """Rows of the region; if possible, ones that the wrong child would answer differently."""
        found: list[Box] = []
        with suppress(TreecompError):  # An exhausted search leaves what it has.
            budget = Budget(_STEPS_PER_SEARCH)
            if (anywhere := region.witness_with_gaps(budget)) is None:
                return []
            found = [anywhere]
            walker = self.walker
            for *leaves, part in leaf_pairs((walker, walker), children, region, budget):
                own, rival = (self.answers[walker.rule_at(leaf)] for leaf in leaves)
                if own != rival and (box := part.witness_with_gaps(budget)) is not None:
                    return [box]
        return found


def _edge_values(values: ValueSet, feature: Feature, rivals: list[ValueSet]) -> Iterator[ValueSet]:
    """Single values of the set that a slip would send elsewhere."""
    if values.missing:
        yield feature.kind.only_missing()
    if isinstance(values, Numbers):
        for low, high in values.spans:
            inner = before(high, values.whole)
            ends = (low, high) if high == inf or low == high else (low, inner, high)
            for number in dict.fromkeys(ends):
                if isfinite(number) or not values.whole:
                    yield Numbers(((number + 0.0, number + 0.0),), False, values.whole)
        return
    assert isinstance(values, Categories)
    unlisted = (value for value in feature.categories or () if value in values)
    members = list(islice(unlisted, _UNLISTED_PER_SET)) if values.others else sorted(values.listed)
    if values.others:
        listed = [
            value
            for rival in rivals
            if isinstance(rival, Categories)
            for value in sorted(rival.listed)[:_NEAR_MISSES_PER_SET]
        ]
        members += [
            near for value in listed for near in near_misses(value) if near and near in values
        ]
        members.append(Categories(feature.kind.type, values.listed | feature.known, True).example())
    for member in dict.fromkeys(members):
        yield Categories(feature.kind.type, frozenset([member]))


def near_misses(value: Any) -> list[Value]:
    if not isinstance(value, str):
        return [int(value or 0) + 1] if abs(value or 0) < 2**53 else []
    decomposed = unicodedata.normalize("NFD", value)
    plain = "".join(c for c in decomposed if not unicodedata.combining(c))
    return [value.swapcase(), value + " ", " " + value, value.strip(), decomposed, plain]
