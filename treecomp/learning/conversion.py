"""From a grown tree's arrays to the IR."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from treecomp import limits
from treecomp.errors import require
from treecomp.ir.nodes import Choice, Cut, Leaf, Node
from treecomp.ir.schema import Feature, Rule, Target
from treecomp.ir.tree import Tree
from treecomp.ir.values import Kind
from treecomp.learning.grown import Grown
from treecomp.walk import Floats, Ints

_WORTH_LISTING = 32  # categories of a feature that the tree does not use


@dataclass(frozen=True)
class Naming:
    """What the arrays' numbers stand for."""

    target: Target
    features: Sequence[tuple[str, Kind, Sequence[Any]]]
    weight_scale: float = 1.0
    value_scale: float = 1.0
    spread: float = 0.0  # of a regression target, in its own units


class Conversion:
    def __init__(self, grown: Grown, census: Floats | None, naming: Naming) -> None:
        """`census` is the count table without weights, if there are any."""
        self.grown, self.census, self.naming = grown, census, naming
        self.children = np.bincount(grown.parent[1:], minlength=len(grown.parent)).tolist()
        self.first_child = (np.cumsum(self.children) - self.children + 1).tolist()
        booleans = [
            index for index, (_, kind, _) in enumerate(naming.features) if kind == "boolean"
        ]
        for node in np.flatnonzero(np.isin(grown.routes.feature, booleans)).tolist():
            self.children[node] = 2  # booleans need no fallback
        self.order, stack = [], [0]
        while stack:
            self.order.append(node := stack.pop())
            first = self.first_child[node]
            stack += range(first + self.children[node] - 1, first - 1, -1)
        require(
            len(self.order) <= limits.NODES,
            f"The tree has more than {limits.NODES:,} nodes, the limit. Prune it, "
            "or set max_depth.",
        )

    def tree(self) -> Tree:
        routes, order = self.grown.routes, np.array(self.order)
        place = np.zeros(len(routes.feature), np.int64)
        place[order] = np.arange(len(order))
        nodes: list[Node] = []
        leaves = 0
        fields = zip(
            self.order,
            routes.feature[order].tolist(),
            routes.threshold[order].tolist(),
            place[routes.next[order]].tolist(),
            strict=True,
        )
        for node, feature, threshold, (low, high, missing) in fields:
            if feature < 0:
                nodes.append(Leaf(leaves))
                leaves += 1
            elif self.naming.features[feature][1] == "number":
                nodes.append(Cut(feature, threshold, low, high, missing))
            else:
                nodes.append(self._choice(node, feature, low, missing, place))
        used = set(routes.feature.tolist())
        features = tuple(
            Feature(
                name,
                kind,
                tuple(values)
                if kind != "boolean" and values and (index in used or len(values) <= _WORTH_LISTING)
                else None,
            )
            for index, (name, kind, values) in enumerate(self.naming.features)
        )
        return Tree(
            self.naming.target,
            features,
            tuple(nodes),
            tuple(self.rules(order[routes.feature[order] < 0])),
        )

    def _choice(self, node: int, feature: int, unseen: int, missing: int, place: Ints) -> Choice:
        routes, (_, kind, categories), first = (
            self.grown.routes,
            self.naming.features[feature],
            self.first_child[node],
        )
        children = tuple(place[first : first + self.children[node]].tolist())
        groups: list[list[Any]] = [[] for _ in children]
        span = slice(*routes.listed[node].tolist())
        for category, child in zip(
            routes.category[span].tolist(), routes.goes[span].tolist(), strict=True
        ):
            groups[child - first].append(categories[category])
        if kind == "boolean":
            for value in {False, True}.difference(*groups):
                groups[children.index(unseen)] = sorted([*groups[children.index(unseen)], value])
        return Choice(
            feature,
            tuple(map(tuple, groups)),
            children,
            None if kind == "boolean" else unseen,
            missing,
        )

    def rules(self, nodes: Ints) -> list[Rule]:
        """A rule for each of these nodes, as if it were a leaf."""
        grown, naming, classes = self.grown, self.naming, self.naming.target.classes
        tally, informant = grown.tally, grown.informant[nodes]
        census = np.rint((tally.table if self.census is None else self.census)[nodes]).astype(
            np.int64
        )
        ids, rows = range(1, len(nodes) + 1), census[:, -1].tolist()
        if not classes:
            means = (tally.mean[informant] * naming.value_scale).tolist()
            spreads = (np.sqrt(tally.impurity[nodes]) * naming.value_scale).tolist()
            digits = 5 - math.floor(math.log10(naming.spread)) if naming.spread else 400
            return [
                Rule(
                    number,
                    _rounded(mean, digits),
                    count,
                    None,
                    None,
                    None,
                    _rounded(spread, digits),
                )
                for number, mean, count, spread in zip(ids, means, rows, spreads, strict=True)
            ]
        labels = [classes[index] for index in grown.majority[nodes].tolist()]
        counts = list(map(tuple, census[:, :-2].tolist()))
        rules = list(map(Rule, ids, labels, rows, counts))
        for place in np.flatnonzero((informant != nodes) | (self.census is not None)).tolist():
            masses = [
                float(f"{mass * naming.weight_scale:.10g}")
                for mass in tally.masses[informant[place]].tolist()
            ]
            if informant[place] != nodes[place]:
                shares = tuple(mass / math.fsum(masses) for mass in masses)
                rules[place] = Rule(
                    ids[place],
                    labels[place],
                    rows[place],
                    counts[place] if rows[place] else None,
                    shares=shares,
                )
            elif tuple(masses) != counts[place]:
                rules[place] = Rule(
                    ids[place], labels[place], rows[place], counts[place], tuple(masses)
                )
        return rules


def _rounded(value: float, digits: int) -> float:
    return (round(value, digits) if abs(value) < 1e308 else value) + 0.0
