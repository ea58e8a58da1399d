"""Trees as the flat steps that a code template lays out. docs/templates.md describes them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from treecomp.emit.lowering import lower, partition
from treecomp.emit.program import Test, lines, program_of
from treecomp.emit.syntax import Code, Operand, Syntax
from treecomp.ir.formulas import Variable
from treecomp.ir.nodes import Node
from treecomp.ir.outputs import Request, flattened
from treecomp.ir.plan import Plan
from treecomp.ir.schema import Feature


class Step(NamedTuple):
    kind: str  # "when" answers if its condition holds, "open" starts a block, "else" ends one.
    depth: int
    first: bool
    condition: str
    tests: tuple[Test, ...]
    answer: Any
    call: Any = None  # In place of an answer, it hands the row on to this part of the tree.


class Lowered:
    """A tree in parts that the syntax can hold. Each follows those that it calls."""

    def __init__(
        self,
        nodes: Sequence[Node],
        features: Sequence[Feature],
        answers: Sequence[Any],
        syntax: Syntax,
        whole: bool = False,
    ) -> None:
        self.answers, self.syntax = answers, syntax
        keys = [tuple(a.items()) if isinstance(a, dict) else a for a in answers]
        program, roots = lower(program_of(nodes, features), keys, syntax.nesting), [0]
        if syntax.part_size and not whole:
            first = answers[0]
            width = len(flattened(first)) if isinstance(first, dict) else 1
            most = syntax.part_size // (1 + (width > 1) + width // 4)  # Each leaf holds its values.
            program, roots = partition(program, syntax.size_of, most)
        self.parts = [list(lines(program, root)) for root in roots]
        tests = (test for part in self.parts for line in part for test in line.tests)
        self.used = sorted({test.feature for test in tests})

    @staticmethod
    def of_tree(request: Request, syntax: Syntax, whole: bool = False) -> Lowered:
        tree = request.tree
        answers = [request.answer(index) for index in range(len(tree.rules))]
        return Lowered(tree.nodes, tree.features, answers, syntax, whole)

    def steps(
        self, operands: Mapping[int, Operand], part: int = -1, calls: Sequence[Any] = ()
    ) -> list[Step]:
        """`calls` has what stands for each earlier part."""
        steps = []
        for depth, first, tests, rule in self.parts[part]:
            condition = self.syntax.condition(tests, operands) if tests else ""
            if rule is None:
                steps.append(Step("open", depth, first, condition, tests, None))
            else:
                outcome = (self.answers[rule], None) if rule >= 0 else (None, calls[~rule])
                steps.append(
                    Step("when" if tests else "else", depth, first, condition, tests, *outcome)
                )
        return steps


def pieces(steps: Sequence[Step], syntax: Syntax, most: int) -> Iterator[list[Step]]:
    """Runs of steps that each stand alone. A row's answer is that of the first run that has one."""
    opened: list[Step] = []
    piece, size = list[Step](), 0
    for step in steps:
        if size >= most and piece[-1].kind != "open" and step.kind != "else":
            ends = (
                Step("else", n, False, "", (), Code("NULL")) for n in range(len(opened), -1, -1)
            )
            yield [*piece, *ends]
            piece, size = list(opened), sum(syntax.size_of(own.tests) for own in opened) // 2
        piece.append(step)
        size += syntax.size_of(step.tests)
        opened = (
            [*opened, step] if step.kind == "open" else opened[: step.depth - (step.kind == "else")]
        )
    yield piece


class Addend(NamedTuple):
    """What one tree of an ensemble adds to one sum."""

    tree: int  # They count from 1.
    sum: int
    lowered: Lowered


def addends(
    plan: Plan, syntax: Syntax, needed: Collection[Variable], whole: bool = False
) -> Iterator[Addend]:
    places = {place for place, total in enumerate(plan.sums) if total in needed}
    for number, member in enumerate(plan.ensemble.members, 1):
        by_leaf = plan.amounts(member)
        for place in sorted(places & {place for own in by_leaf for place in own if own[place]}):
            amounts = [own.get(place, 0.0) for own in by_leaf]
            yield Addend(
                number, place, Lowered(member.nodes, plan.ensemble.features, amounts, syntax, whole)
            )


def stamp(request: Request, fingerprint: str, *notes: str) -> str:
    """An artifact's first line, which `verify` reads back. It holds none of the user's text."""
    words = list(request.outputs)
    if request.label is not None:
        words.append(f"class {request.body.target.classes.index(request.label) + 1}")
    return f"treecomp model {fingerprint} ({', '.join([*words, *notes])})"
