"""What a drawn tree shows of each node. The picture and the report's outline share this."""

import colorsys
from collections import Counter
from dataclasses import dataclass, field

from treecomp.emit.outline import Item, outline
from treecomp.emit.trained import Shown

# These are the colours of Okabe and Ito, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#4d4d4d")


@dataclass
class Branch:
    item: Item
    rows: float
    masses: list[float]  # These go by class. For regression, it is the sum of the predictions.
    leaves: int = 0
    children: list[Branch] = field(default_factory=list)

    @property
    def shares(self) -> list[float]:
        total = sum(self.masses)
        return [mass / total for mass in self.masses] if total else []


def branches_of(shown: Shown) -> list[Branch]:
    """From the top down. A rule that spans several leaves counts for an equal part in each."""
    target, items = shown.tree.target, list(outline(shown))
    spans = Counter(item.rule.id for item in items if item.rule)
    by_id = {item.id: Branch(item, 0.0, [0.0] * (len(target.classes) or 1)) for item in items}
    for branch in reversed(by_id.values()):
        if rule := branch.item.rule:
            branch.rows, branch.leaves = (rule.rows or 0) / spans[rule.id], 1
            if not target.classes:
                branch.masses = [rule.prediction * branch.rows]
            elif masses := rule.weights or rule.counts:
                branch.masses = [mass / spans[rule.id] for mass in masses]
            else:
                branch.masses = [share * branch.rows for share in rule.probabilities(target)]
        branch.children.reverse()
        if branch.item.parent is not None:
            parent = by_id[branch.item.parent]
            parent.rows, parent.leaves = parent.rows + branch.rows, parent.leaves + branch.leaves
            parent.masses = [a + b for a, b in zip(parent.masses, branch.masses, strict=True)]
            parent.children.append(branch)
    return list(by_id.values())


def colours(count: int) -> list[str]:
    """Past eight, no palette suits every eye, so neighbours differ in lightness as well."""
    more = (
        colorsys.hls_to_rgb(n * 0.381966 % 1, (0.3, 0.72, 0.5)[n % 3], 0.6) for n in range(8, count)
    )
    return [
        *_COLOURS[:count],
        *("#" + "".join(f"{round(255 * c):02x}" for c in rgb) for rgb in more),
    ]
