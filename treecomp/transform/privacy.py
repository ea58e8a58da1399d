"""Keeping the training data's values out of a model, except where its own tests need them."""

from dataclasses import replace
from typing import Any

from treecomp.ir.body import Body
from treecomp.ir.kinds import BOOLEAN, TEXT
from treecomp.ir.nodes import Choice, Node
from treecomp.ir.pruning import Pruning
from treecomp.ir.schema import Feature
from treecomp.ir.spelling import MISSING_WORDS
from treecomp.ir.tree import Tree
from treecomp.transform.prune import starting_at

# A tested feature with this few values keeps its whole list, to tell unseen values from known ones.
MOST_LISTED = 32


def without_unneeded_values[AnyBody: Body](body: AnyBody) -> AnyBody:
    hidden = {
        index
        for index, feature in enumerate(body.features)
        if feature.categories and (index not in body.used or _has_long_list(feature))
    }
    if not hidden:
        return body
    features = list(body.features)
    for index in hidden:
        features[index] = _without_list(features[index], index in body.used)
    changes: dict[str, Any] = {"features": tuple(features)}
    if isinstance(body, Tree):  # The tests of an ensemble list only one of their sides.
        changes["nodes"] = tuple(_without_default_group(node, hidden) for node in body.nodes)
    return replace(body, **changes)


def _has_long_list(feature: Feature) -> bool:
    """Tests of an order need all of it."""
    return len(feature.known) > MOST_LISTED and not feature.kind.ordered


def _without_list(feature: Feature, tested: bool) -> Feature:
    """Only the list kept `predict` from taking a value such as NA, for Namibia, as missing."""
    texts = [value for value in feature.categories or () if isinstance(value, str)]
    spelling = feature.spelling
    if tested and any(text in MISSING_WORDS or text != text.strip() for text in texts):
        spelling = replace(spelling, verbatim=True)
    kind = TEXT if feature.kind.ordered else feature.kind
    return Feature(feature.name, kind, None, spelling, complete=feature.complete)


def _without_default_group(node: Node, hidden: set[int]) -> Node:
    """Values that go the way of unseen ones need no name."""
    if not isinstance(node, Choice) or node.feature not in hidden:
        return node
    pairs = zip(node.groups, node.children, strict=True)
    return replace(node, groups=tuple(() if child == node.unseen else g for g, child in pairs))


def fit_to_save(pruning: Pruning, tree: Tree) -> Pruning:
    """The pruning table without the larger trees that name values which `tree` does not."""
    unlisted = {
        index
        for index, feature in enumerate(tree.features)
        if feature.kind.lists_values and not feature.categories
    }
    nodes = [_without_default_group(node, unlisted) for node in pruning.largest.nodes]
    named = {index: set(values) for index, values in tree.categories.items()}
    first_row = 0
    for index, node in enumerate(nodes):
        if isinstance(node, Choice) and tree.features[node.feature].kind is not BOOLEAN:
            allowed = named.get(node.feature, set())
            if not all(map(allowed.issuperset, node.groups)):
                first_row = max(first_row, pruning.collapses[index][0])
    smaller = starting_at(pruning, first_row)
    nodes = [_without_default_group(node, unlisted) for node in smaller.largest.nodes]
    largest = replace(smaller.largest, features=tree.features, nodes=tuple(nodes))
    return replace(smaller, largest=largest)
