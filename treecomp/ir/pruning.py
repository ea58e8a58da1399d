"""The cost-complexity table, with what it takes to pick another of its rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from treecomp.errors import require
from treecomp.ir.nodes import Leaf, Match, Node, relinked
from treecomp.ir.schema import Rule
from treecomp.ir.tree import Tree


class PruningRow(NamedTuple):
    alpha: float
    leaves: int
    training_error: float
    cv_error: float | None


@dataclass(frozen=True)
class Pruning:
    cost: str  # "misclassification" or "impurity": what alpha and the errors measure
    table: tuple[PruningRow, ...]  # from the largest tree down to the root alone
    chosen: int
    largest: Tree
    collapses: Mapping[int, tuple[int, Rule]]  # split: the first row without it, and its own rule

    def __post_init__(self) -> None:
        require(self.cost in ("misclassification", "impurity"), "The pruning cost is unknown.")
        require(self.chosen in range(len(self.table)), "The chosen pruning row does not exist.")
        for node, (row, rule) in self.collapses.items():
            fits = node in range(len(self.largest.nodes)) and row in range(len(self.table))
            require(fits and not rule.fault(self.largest.target), "A pruning step is damaged.")

    def choosing(self, row: int | None, leaves: int | None, alpha: float | None) -> "Pruning":
        require([row, leaves, alpha].count(None) == 2, "Give one of row, leaves and alpha.")
        rows, last = list(enumerate(self.table)), len(self.table) - 1
        if leaves is not None:
            require(leaves >= 1, "A tree has 1 leaf or more.")
            row = next((index for index, entry in rows if entry.leaves <= leaves), last)
        elif alpha is not None:
            lowest = self.table[0].alpha
            require(
                alpha * (1 + 1e-9) >= lowest,
                f"The table starts at alpha {lowest:.6g}. For less, learn again.",
            )
            row = max(index for index, entry in rows if entry.alpha <= alpha * (1 + 1e-9))
        require(row in range(last + 1), f"The pruning table has rows 0 to {last}.")
        return replace(self, chosen=int(row or 0))

    def tree(self, row: int) -> Tree:
        collapsed = {node: rule for node, (first, rule) in self.collapses.items() if first <= row}
        return cut_back(self.largest, collapsed)


def cut_back(tree: Tree, collapsed: Mapping[int, Rule]) -> Tree:
    """The tree with some splits turned into leaves, and its rules numbered anew."""
    order, stack = [], [0]
    while stack:
        order.append(index := stack.pop())
        if index not in collapsed:
            stack += reversed(tree.nodes[index].children)
    new_index = {old: new for new, old in enumerate(order)}
    nodes: list[Node] = []
    rules: list[Rule] = []
    for index in order:
        node = tree.nodes[index]
        assert not isinstance(node, Match)
        if isinstance(node, Leaf) or index in collapsed:
            rule = tree.rules[node.rule] if isinstance(node, Leaf) else collapsed[index]
            nodes.append(Leaf(len(rules)))
            rules.append(replace(rule, id=len(rules) + 1))
        else:
            nodes.append(relinked(node, new_index))
    return Tree(tree.target, tree.features, tuple(nodes), tuple(rules))
