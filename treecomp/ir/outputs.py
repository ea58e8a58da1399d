"""What is asked of a model: predictions, probabilities, rule ids, scores or reasons."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from treecomp.ir.body import Body
from treecomp.ir.ensemble import Ensemble, single_tree
from treecomp.ir.schema import check_text
from treecomp.ir.tree import Tree
from treecomp.support.errors import TreecompError, listing, require, unknown

OUTPUTS = ("prediction", "probability", "rule", "score", "contributions", "reasons")
_OF_ENSEMBLES = OUTPUTS[3:]
MOST_REASONS = 4
Output = str | Sequence[str]
OutputNames = str | Mapping[str, str] | None  # A single name serves a single output.


@dataclass(frozen=True)
class Request:
    """The outputs wanted of a model. With `label`, they are about that one class."""

    body: Body
    outputs: tuple[str, ...]
    label: Any = None

    @staticmethod
    def of(body: Body, output: Output, label: Any = None) -> Request:
        names = [name.strip() for name in output.split(",")] if isinstance(output, str) else output
        require(names, "Ask for one output at least.")
        for name in names:
            if name not in OUTPUTS:
                raise unknown("output", name, OUTPUTS)
            require(
                isinstance(body, Ensemble) or name not in _OF_ENSEMBLES,
                f'The output "{name}" is for ensembles. Of a single tree, ask for "rule".',
            )
        if "rule" in names:
            single_tree(body)
        if "probability" in names and not body.target.classes:
            raise TreecompError("A regression has no probabilities. Ask for its prediction.")
        if label is not None:
            require(
                set(names) - {"prediction", "rule"}, 'A label goes with the output "probability".'
            )
            label = body.target.class_named(label)
        elif len(body.target.classes) > 2 and body.target.positive is None:
            is_explaining = "contributions" in names or "reasons" in names
            require(
                not is_explaining, "Each class has its own score. Name one with label (--label)."
            )
        return Request(body, tuple(dict.fromkeys(names)), label)

    @property
    def tree(self) -> Tree:
        return single_tree(self.body)

    def keys(self, output: str) -> tuple[Any, ...]:
        """What the values of an output are for, if it has several."""
        body = self.body
        if output == "reasons":
            return tuple(range(1, MOST_REASONS + 1))
        if output == "contributions":
            names = [body.features[index].name for index in body.used]
            return *beside_inputs(["base"], [f.name for f in body.features]), *names
        has_scores = output == "score" and isinstance(body, Ensemble) and len(body.base) > 1
        is_by_class = self.label is None and (output == "probability" or has_scores)
        return body.target.classes if is_by_class else ()

    def type_of(self, output: str) -> type:
        return {"prediction": self.body.target.kind.type, "rule": int, "reasons": str}.get(
            output, float
        )

    @property
    def per_class(self) -> bool:
        return "probability" in self.outputs and self.label is None

    @property
    def is_single(self) -> bool:
        """Whether the answer is one bare value."""
        return len(self.outputs) == 1 and not self.keys(self.outputs[0])

    @property
    def is_explaining(self) -> bool:
        return not {"contributions", "reasons"}.isdisjoint(self.outputs)

    def column_names(self, names: OutputNames = None) -> list[str]:
        """A name for each value of a flattened answer."""
        columns = []
        for output, name in output_names(self.outputs, names).items():
            prefix = name.removesuffix("s") if name == output else name
            columns += [f"{prefix}_{key}" for key in self.keys(output)] or [name]
        return columns

    def column_types(self) -> list[type]:
        return [self.type_of(name) for name in self.outputs for _ in self.keys(name) or [name]]

    def answer(self, index: int) -> dict[str, Any]:
        """Each wanted output of one rule of a tree."""
        rule, target = self.tree.rules[index], self.body.target
        values = {"prediction": rule.prediction, "rule": rule.id}
        if self.per_class:
            values["probability"] = rule.probabilities(target)
        elif "probability" in self.outputs:
            values["probability"] = rule.probabilities(target)[target.classes.index(self.label)]
        return {name: values[name] for name in self.outputs}

    def flat_answers(self) -> list[list[Any]]:
        """For each rule, a value for each of the column names."""
        return [flattened(self.answer(index)) for index in range(len(self.tree.rules))]


def flattened(answer: Mapping[str, Any]) -> list[Any]:
    parts = (value if isinstance(value, tuple) else (value,) for value in answer.values())
    return [item for part in parts for item in part]


def output_names(outputs: Sequence[str], names: OutputNames) -> dict[str, str]:
    """The column name of each output."""
    if isinstance(names, str):
        require(len(outputs) == 1, "Say which output has which name, as in prediction=answer.")
        names = {outputs[0]: names}
    for output, name in (names or {}).items():
        if output not in outputs:
            raise unknown("output to name", output, outputs)
        check_text(name, "An output's name")
    chosen = {output: (names or {}).get(output, output) for output in outputs}
    require(len(set(chosen.values())) == len(chosen), "Two outputs have the same name.")
    return chosen


def beside_inputs(names: Sequence[str], inputs: Collection[str]) -> list[str]:
    """The names, each with an underscore added if a feature or the target has it already."""
    taken = {name.casefold() for name in inputs}
    result = []
    for name in names:
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        result.append(name)
    return result


def name_clash(title: str, names: Sequence[str]) -> TreecompError:
    return TreecompError(
        f"{title} has its own {listing(names)}, which would pass for the answer. "
        "Give the output another name, as in --name prediction=new_prediction."
    )
