"""The nodes of a tree. They name their children and features by index."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any

from treecomp.ir.boxes import Box
from treecomp.ir.schema import Feature
from treecomp.ir.values import Categories, Numbers, ValueSet


@dataclass(frozen=True, slots=True)
class Leaf:
    rule: int  # This is an index into the tree's rules.

    @property
    def children(self) -> tuple[int, ...]:
        return ()


@dataclass(frozen=True, slots=True)
class Cut:
    """Numbers up to the threshold go low. An infinite threshold sets missing values apart."""

    feature: int
    threshold: float
    low: int
    high: int
    missing: int

    @property
    def children(self) -> tuple[int, ...]:
        return self.low, self.high


@dataclass(frozen=True, slots=True)
class Choice:
    """Each group of categories goes to the child at the same place."""

    feature: int
    groups: tuple[tuple[Any, ...], ...]
    children: tuple[int, ...]
    unseen: int | None  # Booleans have none, since their groups hold both values.
    missing: int


@dataclass(frozen=True, slots=True)
class Match:
    """Tests what no split can: a written rule that cuts across others, or a range with a hole."""

    conditions: Box
    yes: int
    no: int

    @property
    def children(self) -> tuple[int, ...]:
        return self.yes, self.no


Split = Cut | Choice
Node = Leaf | Cut | Choice | Match
_UNFINISHED = Leaf(-1)


def branches(split: Split, features: Sequence[Feature]) -> list[tuple[ValueSet, int]]:
    """The values that lead to each child."""
    kind = features[split.feature].kind
    if isinstance(split, Cut):
        low = Numbers(((-inf, split.threshold),), split.missing == split.low, kind.whole)
        return [(low, split.low), (~low, split.high)]
    result: list[tuple[ValueSet, int]] = []
    for group, child in zip(split.groups, split.children, strict=True):
        listed = frozenset(group)
        if child == split.unseen:
            listed = frozenset().union(*split.groups) - listed
        values = Categories(kind.type, listed, child == split.unseen, child == split.missing)
        result.append((values, child))
    return result


def split_into(feature: int, parts: Sequence[tuple[ValueSet, int]]) -> Split:
    """The inverse of `branches`. Numbers come as two parts, the lower first."""
    missing = next(child for values, child in parts if values.missing)
    first = parts[0][0]
    if isinstance(first, Numbers):
        return Cut(feature, first.spans[-1][1], parts[0][1], parts[1][1], missing)
    sets = [values for values, _ in parts if isinstance(values, Categories)]
    groups = tuple(() if values.others else tuple(sorted(values.listed)) for values in sets)
    children = tuple(child for _, child in parts)
    unseen = next((c for values, c in zip(sets, children, strict=True) if values.others), None)
    return Choice(feature, groups, children, unseen, missing)


def leading_side(values: ValueSet) -> ValueSet:
    """Of a set and its complement, the one that leads to a node's first child."""
    if _is_low(values):
        return values
    sides = values, ~values
    if isinstance(values, Categories):
        return min(sides, key=lambda side: (not side.has_values, getattr(side, "others", False)))
    return min(sides, key=lambda side: (not _is_low(side), _wide_holes(side), side.missing))


def _wide_holes(values: ValueSet) -> int:
    comparisons = values.comparisons() if values.has_values else []
    return sum(comparison.operator == "not between" for comparison in comparisons)


def _is_low(values: ValueSet) -> bool:
    return isinstance(values, Numbers) and len(values.spans) == 1 and values.spans[0][0] == -inf


def two_way(feature: int, leading: ValueSet, first: int, second: int) -> Node:
    if isinstance(leading, Categories):
        return split_into(feature, [(leading, first), (~leading, second)])
    if isinstance(leading, Numbers) and _is_low(leading):
        missing = first if leading.missing else second
        return Cut(feature, leading.spans[0][1], first, second, missing)
    return Match({feature: leading}, first, second)


def laid_out[Item](
    root: Item, fork: Callable[[Item], tuple[int, ValueSet, Item, Item] | None]
) -> tuple[tuple[Node, ...], list[Item]]:
    """The nodes of a binary tree from the top down, and the item of each leaf.

    `fork` gives an item's feature, some of its values, the item for those and that for the rest.
    """
    nodes: list[Node] = []
    leaves: list[Item] = []
    stack: list[tuple[Item, tuple[int, int, ValueSet] | None]] = [(root, None)]
    while stack:
        item, parent = stack.pop()
        if parent:  # A second child completes its parent.
            index, feature, leading = parent
            nodes[index] = two_way(feature, leading, index + 1, len(nodes))
        if found := fork(item):
            feature, values, first, second = found
            if (leading := leading_side(values)) is not values:
                first, second = second, first
            stack += [(second, (len(nodes), feature, leading)), (first, None)]
            nodes.append(_UNFINISHED)
        else:
            nodes.append(Leaf(len(leaves)))
            leaves.append(item)
    return tuple(nodes), leaves


def first_test(node: Cut | Choice | Match, features: Sequence[Feature]) -> tuple[int, ValueSet]:
    """The inverse of `two_way`."""
    if isinstance(node, Match):
        [test] = node.conditions.items()
        return test
    if isinstance(node, Choice):
        return node.feature, branches(node, features)[0][0]
    whole = features[node.feature].kind.whole
    return node.feature, Numbers(((-inf, node.threshold),), node.missing == node.low, whole)


def relinked(node: Cut | Choice | Match, new_index: Mapping[int, int]) -> Node:
    """The same test, with its children at new places."""
    if isinstance(node, Match):
        return replace(node, yes=new_index[node.yes], no=new_index[node.no])
    missing = new_index[node.missing]
    if isinstance(node, Cut):
        return replace(node, low=new_index[node.low], high=new_index[node.high], missing=missing)
    unseen = None if node.unseen is None else new_index[node.unseen]
    children = tuple(new_index[child] for child in node.children)
    return replace(node, children=children, unseen=unseen, missing=missing)
