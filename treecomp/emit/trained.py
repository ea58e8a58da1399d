"""A tree as its training rows saw it. One sentence stands for the routes that none of them took."""

from dataclasses import dataclass

from treecomp.ir import notation
from treecomp.ir.nodes import Leaf, Match
from treecomp.ir.schema import OTHERWISE
from treecomp.ir.tree import Tree
from treecomp.ir.values import ValueSet


@dataclass(frozen=True)
class Shown:
    """It leaves out only what its sentence tells truly."""

    tree: Tree
    hidden: frozenset[int] = frozenset()  # These rules have no rows, and their fork's usual answer.
    # These features had no gaps in training, and a gap takes their largest branch.
    quiet: frozenset[int] = frozenset()

    @staticmethod
    def of(tree: Tree, every_route: bool = False) -> Shown:
        if every_route or tree.first_match or any(rule.rows is None for rule in tree.rules):
            return Shown(tree)
        rows, masses = _totals(tree)
        hidden: set[int] = set()
        quiet = {index for index in tree.used if tree.features[index].complete}
        for index, node in enumerate(tree.nodes):
            if isinstance(node, Match):
                quiet -= set(node.conditions)
            elif not isinstance(node, Leaf):
                idle = _idle(tree, node.children, rows, masses[index])
                hidden.update(idle.values())
                if node.missing not in idle and rows[node.missing] < max(
                    rows[c] for c in node.children
                ):
                    quiet.discard(node.feature)
        return Shown(tree, frozenset(hidden), frozenset(quiet))

    def values(self, feature: int, values: ValueSet) -> ValueSet:
        return values.with_missing(False) if feature in self.quiet and values.has_values else values

    def phrases(self) -> list[str]:
        """The conditions of each rule."""
        if not self.quiet:
            return notation.rule_phrases(self.tree)
        boxes = [{f: self.values(f, own) for f, own in box.items()} for box in self.tree.conditions]
        return notation.phrases(boxes, self.tree.features)

    @property
    def sentence(self) -> str:
        parts = []
        if self.quiet:
            parts.append("a missing value that no branch names takes the branch with the most rows")
        if self.hidden:
            parts.append("a value that has no branch gets the most common answer at its fork")
        if self.hidden and self.quiet and not self._shows_a_way_for_gaps():
            parts = parts[1:]
        return f"Not shown: {', and '.join(parts)}." if parts else ""

    def _shows_a_way_for_gaps(self) -> bool:
        forks = (
            n
            for n in self.tree.nodes
            if not isinstance(n, Leaf | Match) and n.feature in self.quiet
        )
        ends = (self.tree.nodes[node.missing] for node in forks)
        return not all(isinstance(end, Leaf) and end.rule in self.hidden for end in ends)


def _totals(tree: Tree) -> tuple[list[int], list[list[float]]]:
    """For each node, its rows and the weight of each class."""
    rows, masses = [0] * len(tree.nodes), [[0.0] * len(tree.target.classes)] * len(tree.nodes)
    for index, node in reversed(list(enumerate(tree.nodes))):
        if isinstance(node, Leaf):
            rule = tree.rules[node.rule]
            rows[index], masses[index] = (
                rule.rows or 0,
                list(rule.weights or rule.counts or masses[index]),
            )
        else:
            rows[index] = sum(rows[child] for child in node.children)
            masses[index] = list(
                map(sum, zip(*(masses[child] for child in node.children), strict=True))
            )
    return rows, masses


def _idle(
    tree: Tree, children: tuple[int, ...], rows: list[int], masses: list[float]
) -> dict[int, int]:
    """The rule of each child that can be hidden. A fork keeps two branches at least."""
    classes = zip(tree.target.classes, masses, strict=True)
    usual = {label for label, mass in classes if mass == max(masses) > 0}
    idle = {}
    for child in children:
        if isinstance(leaf := tree.nodes[child], Leaf) and not rows[child]:
            rule = tree.rules[leaf.rule]
            if rule.prediction in usual and rule.id != OTHERWISE:
                idle[child] = leaf.rule
    return idle if len(children) - len(idle) > 1 else {}
