"""What a code template sees. docs/templates.md describes it for users."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from treecomp.emit.lowering import lower
from treecomp.emit.program import Line, Test, lines
from treecomp.emit.syntax import Syntax
from treecomp.errors import TreecompError, require, unknown
from treecomp.ir.tree import Tree

OUTPUTS = ("prediction", "probability", "rule")


class Step(NamedTuple):
    kind: str  # "when" answers if its condition holds, "open" starts a block, "else" ends one
    depth: int
    first: bool
    condition: str
    tests: tuple[Test, ...]
    answer: Any


@dataclass(frozen=True)
class Request:
    """The outputs wanted of a tree. With `label`, "probability" is that one class's."""

    tree: Tree
    outputs: tuple[str, ...]
    label: Any = None

    @staticmethod
    def of(tree: Tree, output: str | Sequence[str], label: Any = None) -> "Request":
        names = [name.strip() for name in output.split(",")] if isinstance(output, str) else output
        require(names, "Ask for one output at least.")
        for name in names:
            if name not in OUTPUTS:
                raise unknown("output", name, OUTPUTS)
        classes = tree.target.classes
        if "probability" in names and not classes:
            raise TreecompError("A regression tree has no probabilities. Ask for its prediction.")
        if label is not None:
            require("probability" in names, 'A label goes with the output "probability".')
            label = tree.target.class_named(label)
        return Request(tree, tuple(dict.fromkeys(names)), label)

    @property
    def per_class(self) -> bool:
        return "probability" in self.outputs and self.label is None

    def stamp(self, fingerprint: str, dialect: str | None = None) -> str:
        """An artifact's first line, which `verify` reads back. It holds none of the user's text."""
        notes = list(self.outputs)
        if self.label is not None:
            notes.append(f"class {self.tree.target.classes.index(self.label) + 1}")
        return f"treecomp model {fingerprint} ({', '.join(filter(None, [*notes, dialect]))})"

    def column_names(self) -> list[str]:
        """A name for each value of a flattened answer."""
        by_class = tuple(f"probability_{label}" for label in self.tree.target.classes)
        return flattened(
            {
                name: by_class if name == "probability" and self.per_class else name
                for name in self.outputs
            }
        )

    def answer(self, index: int) -> dict[str, Any]:
        """Each wanted output of one rule."""
        rule, target = self.tree.rules[index], self.tree.target
        values = {"prediction": rule.prediction, "rule": rule.id}
        if "probability" in self.outputs:
            chances = rule.probabilities(target)
            one = self.label is not None
            values["probability"] = chances[target.classes.index(self.label)] if one else chances
        return {name: values[name] for name in self.outputs}

    def flat_answers(self) -> list[list[Any]]:
        """For each rule, a value for each of the column names."""
        return [flattened(self.answer(index)) for index in range(len(self.tree.rules))]


def flattened(answer: Mapping[str, Any]) -> list[Any]:
    return [
        part
        for value in answer.values()
        for part in (value if isinstance(value, tuple) else (value,))
    ]


class Lowered:
    def __init__(self, request: Request, syntax: Syntax) -> None:
        self.tree, self.syntax = request.tree, syntax
        self.answers = [request.answer(index) for index in range(len(self.tree.rules))]
        keys = [tuple(answer.values()) for answer in self.answers]
        self.lines: list[Line] = list(lines(lower(self.tree, keys, syntax.nesting)))
        self.used = sorted({test.feature for line in self.lines for test in line.tests})

    def steps(self, subjects: Mapping[int, str]) -> list[Step]:
        steps, features = [], self.tree.features
        for depth, first, tests, rule in self.lines:
            kind = "open" if rule is None else "when" if tests else "else"
            condition = self.syntax.condition(tests, features, subjects) if tests else ""
            answer = None if rule is None else self.answers[rule]
            steps.append(Step(kind, depth, first, condition, tests, answer))
        return steps
