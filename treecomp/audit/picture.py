"""The tree as nodes and links, for a file, a notebook and the report."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any

from treecomp.audit.layout import Branch, branches_of, colours
from treecomp.emit.trained import Shown
from treecomp.ir import notation
from treecomp.support.errors import counted, needs_extra, require
from treecomp.support.rendering import render
from treecomp.support.text_tables import width

_SLOT, _LEVEL, _MARGIN, _LETTER = 148, 142, 16, 6.6
_MOST_ENDS, _MOST_BRANCHES, _MOST_NODES = 14, 12, 2_000
_LINE, _MOST_LINES, _MOST_PIXELS = 22, 3, 50_000_000


@dataclass
class _Node:
    branch: Branch
    below: list[_Node] = field(default_factory=list)
    x: float = 0.0


def svg(shown: Shown, depth: int | None = None, linked: bool = False) -> str:
    """With `linked`, a leaf leads to its rule in the report."""
    return render("pictures/tree.svg", _Picture(shown, depth).context() | {"linked": linked})


def png(shown: Shown, depth: int | None = None) -> bytes:
    with needs_extra("png"):
        import noto_cjk_sans_otc
        import resvg_py
    context = _Picture(shown, depth).context() | {"linked": False}
    zoom = min(2.0, (_MOST_PIXELS / (context["width"] * context["height"])) ** 0.5)
    require(zoom >= 1, "This is too large for a PNG. Give a smaller depth, or write an SVG.")
    fonts = [str(Path(noto_cjk_sans_otc.__file__).parent)]  # The system's serve other scripts.
    source = render("pictures/tree.svg", context)
    return bytes(
        resvg_py.svg_to_bytes(source, zoom=zoom, font_dirs=fonts, font_family="Noto Sans CJK SC")
    )


class _Picture:
    def __init__(self, shown: Shown, depth: int | None) -> None:
        require(depth is None or depth >= 1, "The depth to draw must be 1 or more.")
        self.shown, self.target, branches = shown, shown.tree.target, branches_of(shown)
        self.root, self.deepest = branches[0], max(branch.item.depth for branch in branches)
        self.depth = min(depth or _fitting_depth(branches), self.deepest)
        self.colours = dict(
            zip(self.target.classes, colours(len(self.target.classes)), strict=True)
        )
        values = [0.0] if self.colours else [rule.prediction for rule in shown.tree.rules]
        self.extent = min(values), max(values)
        self.nodes = [_Node(self.root)]
        for node in self.nodes:  # The list grows as it is read.
            if node.branch.item.depth < self.depth:
                node.below = list(map(_Node, _few(node.branch.children)))
                self.nodes += node.below
            require(
                len(self.nodes) <= _MOST_NODES,
                f"A picture holds {_MOST_NODES:,} nodes. Give a smaller depth.",
            )

    def context(self) -> dict[str, Any]:
        ends, stack = 0, [self.nodes[0]]
        while stack:
            node = stack.pop()
            node.x, ends = (ends + 0.5) * _SLOT, ends + (not node.below)
            stack += reversed(node.below)
        for node in reversed(self.nodes):
            node.x = (node.below[0].x + node.below[-1].x) / 2 if node.below else node.x
        inner = max(ends * _SLOT, 3 * _SLOT)
        for node in self.nodes:
            node.x += _MARGIN + (inner - ends * _SLOT) / 2
        legend = list(self._legend(inner))
        top = 52 + (legend[-1][1] if legend else 0)
        notes = [line for note in self._notes() for line in _wrapped(note, int(inner / 6), 9)]
        bottom = top + self.depth * _LEVEL + 84
        return {
            "title": _wrapped(self.target.name, int(inner / 10), 1)[0],
            "width": inner + 2 * _MARGIN,
            "height": bottom + 16 * len(notes),
            "legend": legend,
            "notes": [(bottom + 16 * number, line) for number, line in enumerate(notes)],
            "nodes": [self._described(node, top) for node in self.nodes],
            "links": [self._link(node, child, top) for node in self.nodes for child in node.below],
        }

    def _legend(self, room: float) -> Iterator[tuple[float, int, str, str]]:
        x, y = 0.0, 18
        for label, colour in list(self.colours.items())[:60]:
            [text] = _wrapped(str(label), 30, 1)
            size = 30 + _LETTER * width(text)
            if x and x + size > room:
                x, y = 0.0, y + 18
            yield x + _MARGIN, y, text, colour
            x += size

    def _notes(self) -> Iterator[str]:
        if self.root.rows:
            bars = "class shares" if self.colours else "where the mean lies among the predictions"
            bars += " by weight" * any(rule.weights for rule in self.shown.tree.rules)
            yield f"Bars show {bars}. A branch's width shows its training rows."
        if self.depth < self.deepest:
            yield f"Cut at depth {self.depth} of {self.deepest}. Dashed boxes stand for the rest."
        yield from filter(None, [self.shown.sentence])

    def _link(self, parent: _Node, child: _Node, top: int) -> dict[str, Any]:
        share = child.branch.rows / self.root.rows if self.root.rows else 0.05
        y = top + parent.branch.item.depth * _LEVEL
        return {"x1": parent.x, "x2": child.x, "y": y + 58, "size": round(1 + 17 * share, 1)}

    def _described(self, node: _Node, top: int) -> dict[str, Any]:
        branch, item, rule = node.branch, node.branch.item, node.branch.item.rule
        is_cut = not (rule or node.below)
        facts = [f"rule {rule.id}"] if rule else []
        facts += [counted(round(branch.rows), "row")] if self.root.rows else []
        heading = counted(branch.leaves, "leaf", "leaves") if is_cut else item.label
        if rule:
            heading = str(rule.prediction) if self.colours else notation.rounded(rule.prediction)
        return {
            "x": node.x,
            "y": top + item.depth * _LEVEL,
            "test": _wrapped(item.branch, _LINE, _MOST_LINES),
            "whole": "\n".join(filter(None, [item.branch, item.label, item.detail])),
            "heading": _wrapped(heading, 16 if rule else 20, 1)[0],
            "facts": " · ".join(facts),
            "figure": self._figure(branch),
            "bar": self._bar(branch),
            "colour": self.colours.get(rule.prediction, "#0072b2") if rule else None,
            "rule": rule and rule.id,
            "is_cut": is_cut,
        }

    def _figure(self, branch: Branch) -> str:
        if not self.colours:
            is_new = branch.rows and not branch.item.rule
            return f"mean {notation.rounded(branch.masses[0] / branch.rows)}" if is_new else ""
        if not (shares := branch.shares):
            return ""
        rule, classes = branch.item.rule, self.target.classes
        label = rule.prediction if rule else classes[shares.index(max(shares))]
        label = label if self.target.positive is None else self.target.positive
        share = notation.share_text(
            shares[classes.index(label)], int(self.target.positive is not None)
        )
        return _wrapped(f"{share} {label}", 21, 1)[0]

    def _bar(self, branch: Branch) -> list[tuple[float, float, str]]:
        """Each part's start and length, as shares of the bar, and its colour."""
        if self.colours:
            starts = accumulate(branch.shares, initial=0.0)
            return [
                part
                for part in zip(starts, branch.shares, self.colours.values(), strict=False)
                if part[1]
            ]
        low, high = self.extent
        if not (branch.rows and low < high):
            return []
        return [(0.0, max((branch.masses[0] / branch.rows - low) / (high - low), 0.02), "#0072b2")]


def _fitting_depth(branches: list[Branch]) -> int:
    """The greatest at which the ends still fit side by side."""
    forks = Counter[int]()
    for branch in branches:
        forks[branch.item.depth] += max(min(len(branch.children), _MOST_BRANCHES) - 1, 0)
    ends = accumulate((forks[depth] for depth in range(min(len(forks), 7))), initial=1)
    return max(sum(count <= _MOST_ENDS for count in ends) - 1, 1)


def _few(children: list[Branch]) -> list[Branch]:
    """Of very many branches, one box stands for the smallest."""
    if len(children) <= _MOST_BRANCHES:
        return children
    is_list = children[-1].item.branch == "else"  # The order of a list is its meaning.
    ranked = children if is_list else sorted(children, key=lambda child: -child.rows)
    kept, rest = {id(child) for child in ranked[: _MOST_BRANCHES - 1]}, ranked[_MOST_BRANCHES - 1 :]
    item = rest[0].item._replace(
        branch=f"{len(rest):,} other branches", rule=None, label="", detail=""
    )
    masses: list[float] = list(map(sum, zip(*(child.masses for child in rest), strict=True)))
    others = Branch(item, sum(c.rows for c in rest), masses, sum(c.leaves for c in rest))
    return [*(child for child in children if id(child) in kept), others]


def _wrapped(text: str, room: int, most_lines: int) -> list[str]:
    """Wide characters count twice. What does not fit ends in an ellipsis."""
    lines, rest = list[str](), notation.visible(text)
    while rest and len(lines) < most_lines:
        size = sum(used <= room for used in accumulate(map(width, rest[: 2 * room])))
        if size < len(rest) and len(lines) == most_lines - 1:
            return [*lines, rest[: size - 1] + "…"]
        if size < len(rest) and " " in rest[1 : size + 1]:
            size = rest.rindex(" ", 1, size + 1)
        lines.append(rest[:size])
        rest = rest[size:].lstrip()
    return lines or [""]
