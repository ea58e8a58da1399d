"""Running sets of rows, rather than single rows, down one tree or two at once."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from treecomp.ir.boxes import Box, Budget, intersection, uncovered, undecided
from treecomp.ir.nodes import Leaf, Match, branches
from treecomp.ir.tree import Tree
from treecomp.ir.values import Categories, ValueSet


class Region(NamedTuple):
    """The rows of a box, less those of some other boxes: earlier rules that have taken them."""

    box: Box
    unless: tuple[Box, ...] = ()

    def witness(self, budget: Budget) -> Box | None:
        """A box that lies wholly inside it, or None if it is empty."""
        return next(uncovered(self.box, self.unless, budget), None) if self.unless else self.box

    def witness_with_gaps(self, budget: Budget) -> Box | None:
        """The same, and far quicker: a value is missing wherever that escapes every box."""
        if not self.unless:
            return self.box
        held = {f for box in self.unless for f, values in box.items() if values.missing}
        named = {feature: values for box in self.unless for feature, values in box.items()}
        gaps = {
            feature: (values - values).with_missing(True)
            for feature, values in named.items()
            if feature not in held and (feature not in self.box or self.box[feature].missing)
        }
        left = tuple(box for box in self.unless if gaps.keys().isdisjoint(box))
        return Region({**self.box, **gaps}, left).witness(budget)


class RegionWalker:
    """A tree, with its features renumbered to match another's."""

    def __init__(self, tree: Tree, numbering: Sequence[int] | None = None) -> None:
        self.tree, self.numbering = tree, numbering or range(len(tree.features))
        self._branches = cache(self._index_branches)

    def _index_branches(self, index: int) -> tuple[list[tuple[ValueSet, int]], Mapping[Any, int]]:
        node = self.tree.nodes[index]
        assert not isinstance(node, Leaf | Match)
        groups = enumerate(getattr(node, "groups", ()))
        return branches(node, self.tree.features), {
            value: place for place, group in groups for value in group
        }

    def rule_at(self, leaf: int) -> int:
        node = self.tree.nodes[leaf]
        assert isinstance(node, Leaf)
        return node.rule

    def onward(self, index: int, region: Region) -> list[tuple[int, Region]]:
        """The children that rows of the region may reach, each with its part of the region."""
        node, (box, unless) = self.tree.nodes[index], region
        if isinstance(node, Leaf):
            return []
        if isinstance(node, Match):
            conditions = {
                self.numbering[feature]: values for feature, values in node.conditions.items()
            }
            left, inside = undecided(conditions, box), intersection(box, conditions)
            if not left or inside is None:
                return [(node.no if left is None else node.yes, region)]
            return [(node.yes, Region(inside, unless)), (node.no, Region(box, (*unless, left)))]
        feature, (parts, place_of) = self.numbering[node.feature], self._branches(index)
        held = box.get(feature)
        if len(parts) > 8 and isinstance(held, Categories) and not held.others:
            # This spares a many-way split from trying every branch.
            places = {place_of[value] for value in held.listed if value in place_of}
            if held.missing or not held.listed <= place_of.keys():
                defaults = node.missing, getattr(node, "unseen", None)
                places |= {p for p, child in enumerate(node.children) if child in defaults}
            parts = [parts[place] for place in sorted(places)]
        narrowed = ((values if held is None else held & values, child) for values, child in parts)
        return [
            (child, Region({**box, feature: values}, unless))
            for values, child in narrowed
            if values
        ]

    def regions(self, budget: Budget) -> Iterator[tuple[int, Region]]:
        """Every node, with the rows that reach it."""
        stack = [(0, Region({}))]
        while stack:
            yield (visit := stack.pop())
            budget.spend(1)
            stack += reversed(self.onward(*visit))


def leaf_pairs(
    walkers: tuple[RegionWalker, RegionWalker],
    starts: tuple[int, int],
    region: Region,
    budget: Budget,
) -> Iterator[tuple[int, int, Region]]:
    """Each pair of leaves that the region's rows may reach from the starts, with those rows."""
    first, second = walkers
    stack = [(*starts, region)]
    while stack:
        one, other, region = stack.pop()
        budget.spend(1)
        theirs = second.onward(other, region)
        if len(theirs) == 1 or (theirs and isinstance(first.tree.nodes[one], Leaf)):
            stack += [(one, child, part) for child, part in reversed(theirs)]
        elif mine := first.onward(one, region):
            stack += [(child, other, part) for child, part in reversed(mine)]
        else:
            yield one, other, region
