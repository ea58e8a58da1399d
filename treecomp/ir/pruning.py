"""The cost-complexity table, with what it takes to pick another of its rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from treecomp.ir.schema import Rule
from treecomp.ir.tree import Tree
from treecomp.support.errors import require

COSTS = ("misclassification", "impurity", "log_loss", "auc")


class PruningRow(NamedTuple):
    alpha: float
    leaves: int
    training_error: float
    cv_error: float | None


@dataclass(frozen=True)
class Pruning:
    cost: str  # Alpha and the errors measure one of COSTS.
    table: tuple[PruningRow, ...]  # It runs from the largest tree down to the root alone.
    chosen: int
    largest: Tree  # The table may begin with larger trees, which were not kept.
    collapses: Mapping[int, tuple[int, Rule]]  # By split: the first row without it, and its rule.

    def __post_init__(self) -> None:
        require(self.cost in COSTS, "The pruning cost is unknown.")
        require(self.chosen in range(len(self.table)), "The chosen pruning row does not exist.")
        splits = {index for index, node in enumerate(self.largest.nodes) if node.children}
        require(self.collapses.keys() == splits, "A pruning step is damaged.")
        for row, rule in self.collapses.values():
            fits = row in range(len(self.table))
            require(fits and not rule.fault(self.largest.target), "A pruning step is damaged.")

    def choosing(self, row: int | None, leaves: int | None, alpha: float | None) -> Pruning:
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
        entry = self.table[row or 0]
        require(
            entry.leaves <= self.largest.n_leaves,
            f"The tree with {entry.leaves:,} leaves names values of the data that this model does "
            f"not, so it was not saved. Pick one with up to {self.largest.n_leaves:,} leaves, "
            f"or learn again with --alpha {entry.alpha * (1 + 1e-9):.12g}.",
        )
        return replace(self, chosen=row or 0)
