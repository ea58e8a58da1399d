"""From a grown tree's arrays to the IR."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from treecomp.ir.kinds import BOOLEAN
from treecomp.ir.nodes import Choice, Cut, Leaf, Node
from treecomp.ir.schema import Rule
from treecomp.ir.tree import Tree
from treecomp.learning.grow.criteria import SIZE, TOTALS
from treecomp.learning.grow.grown import Grown
from treecomp.learning.schema import Schema
from treecomp.support import limits
from treecomp.support.arrays import Ints, starts_of
from treecomp.support.errors import require


class Conversion:
    def __init__(self, grown: Grown, schema: Schema) -> None:
        self.grown, self.schema = grown, schema
        children = np.bincount(grown.parent[1:], minlength=len(grown.parent))
        self.first_child = (starts_of(children)[:-1] + 1).tolist()
        booleans = [i for i, feature in enumerate(schema.features) if feature.kind is BOOLEAN]
        children[np.isin(grown.routes.feature, booleans)] = 2  # Booleans need no fallback.
        self.children = children.tolist()
        order, stack = [], [0]
        while stack:
            order.append(node := stack.pop())
            first = self.first_child[node]
            stack += range(first + self.children[node] - 1, first - 1, -1)
        require(
            len(order) <= limits.NODES,
            f"The tree has more than {limits.NODES:,} nodes, the limit. Prune it or set max_depth.",
        )
        self.order = np.array(order)  # The IR has the nodes in this order.
        self.leaves = self.order[~grown.is_split[self.order]]

    def tree(self) -> Tree:
        routes, order, features = self.grown.routes, self.order, self.schema.features
        place = np.zeros(len(routes.feature), np.int64)
        place[order] = np.arange(len(order))
        nodes: list[Node] = []
        leaves = 0
        arrays = order, routes.feature[order], routes.threshold[order], place[routes.next[order]]
        for node, feature, threshold, onward in zip(*(a.tolist() for a in arrays), strict=True):
            if feature < 0:
                nodes.append(Leaf(leaves))
                leaves += 1
            elif features[feature].kind.continuous:
                nodes.append(Cut(feature, threshold, *onward))
            elif features[feature].kind.ordered:
                ranked, (low, high, missing) = self.schema.categories[feature], onward
                cut = int(min(threshold + 1, len(ranked)))
                groups = tuple(ranked[:cut]), tuple(ranked[cut:])
                nodes.append(Choice(feature, groups, (low, high), missing, missing))
            else:
                unseen, _, missing = onward
                nodes.append(self._choice(node, feature, unseen, missing, place))
        rules = tuple(self.rules(self.leaves))
        return Tree(self.schema.target, tuple(features), tuple(nodes), rules)

    def _choice(self, node: int, feature: int, unseen: int, missing: int, place: Ints) -> Choice:
        routes, first = self.grown.routes, self.first_child[node]
        children = tuple(place[first : first + self.children[node]].tolist())
        groups: list[list[Any]] = [[] for _ in children]
        span = slice(*routes.listed[node].tolist())
        for category, child in np.column_stack([routes.category[span], routes.goes[span]]).tolist():
            groups[child - first].append(self.schema.categories[feature][category])
        if self.schema.features[feature].kind is not BOOLEAN:
            return Choice(feature, tuple(map(tuple, groups)), children, unseen, missing)
        for value in {False, True}.difference(*groups):
            groups[children.index(unseen)].append(value)
        return Choice(feature, tuple(tuple(sorted(g)) for g in groups), children, None, missing)

    def rules(self, nodes: Ints) -> list[Rule]:
        """A rule for each of these nodes, as if it were a leaf."""
        grown = self.grown
        table = grown.stats.table if grown.counts is None else grown.counts
        counts = np.rint(table[nodes]).astype(np.int64)
        if self.schema.target.classes:
            return self._class_rules(nodes, counts)
        schema = self.schema
        means = grown.stats.mean[grown.answering_node[nodes]] * schema.value_scale
        spreads = np.sqrt(grown.stats.impurity[nodes]) * schema.value_scale
        digits = 5 - math.floor(math.log10(schema.spread)) if schema.spread else 400
        figures = zip(means.tolist(), counts[:, SIZE].tolist(), spreads.tolist(), strict=True)
        return [
            Rule(number, _rounded(mean, digits), rows, spread=_rounded(spread, digits))
            for number, (mean, rows, spread) in enumerate(figures, 1)
        ]

    def _class_rules(self, nodes: Ints, counts: Ints) -> list[Rule]:
        grown, schema = self.grown, self.schema
        labels = [schema.target.classes[index] for index in grown.labels[nodes].tolist()]
        by_class = map(tuple, counts[:, :-TOTALS].tolist())
        numbers, sizes = range(1, len(nodes) + 1), counts[:, SIZE].tolist()
        rules = list(map(Rule, numbers, labels, sizes, by_class, strict=True))
        rules = [rule if rule.rows else replace(rule, counts=None) for rule in rules]
        answering = grown.answering_node[nodes]
        scale = 1.0 if grown.masses is None else schema.weight_scale
        for place in np.flatnonzero((answering != nodes) | (grown.masses is not None)).tolist():
            rule, own = rules[place], grown.true_masses[answering[place]].tolist()
            masses = tuple(float(f"{mass * scale:.10g}") for mass in own)
            if answering[place] != nodes[place]:
                shares = tuple(mass / math.fsum(masses) for mass in masses)
                rules[place] = replace(rule, shares=shares)
            elif rule.rows and masses != rule.counts:
                rules[place] = replace(rule, weights=masses)
        if grown.shrinks:
            for place in np.flatnonzero(nodes).tolist():  # The root has nothing to lean towards.
                shares = _short_shares(grown.chances[nodes[place]].tolist())
                label = schema.target.cheapest(shares)[0]
                rules[place] = replace(rules[place], prediction=label, shares=shares)
        return rules


def _short_shares(chances: list[float]) -> tuple[float, ...]:
    """Each has four digits but the largest, which makes them add up to 1."""
    shares, largest = [float(f"{chance:.4g}") for chance in chances], chances.index(max(chances))
    shares[largest] = round(1 - (math.fsum(shares) - shares[largest]), 14)
    return tuple(shares)


def _rounded(value: float, digits: int) -> float:
    return (round(value, digits) if abs(value) < 1e308 else value) + 0.0
