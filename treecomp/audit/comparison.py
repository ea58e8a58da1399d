"""Where two models disagree, decided exactly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from treecomp.audit.regions import Guide, Region, meetings
from treecomp.emit.context import Request
from treecomp.errors import counted, quoted, require
from treecomp.ir import notation
from treecomp.ir.boxes import Budget, joined, undecided
from treecomp.ir.schema import Feature
from treecomp.ir.tree import Tree, example_row
from treecomp.ir.values import Value
from treecomp.model import Model

_MOST_TO_JOIN = 5_000


@dataclass(frozen=True)
class Difference:
    conditions: str
    unless: tuple[str, ...]  # with `first match` or `otherwise`: rows that earlier rules take
    old: Any
    new: Any
    row: dict[str, Value]
    rows: int | None = None  # of the data, if any was given

    def __str__(self) -> str:
        lines = ["always" if self.conditions == "always" else f"if {self.conditions}"]
        lines += [f"  unless {exception}" for exception in self.unless]
        rows = "" if self.rows is None else f"  [{counted(self.rows, 'row')}]"
        return "\n".join([*lines, f"  {_shown(self.old)} → {_shown(self.new)}{rows}"])


def _shown(answer: Any) -> str:
    if isinstance(answer, dict):
        return "{" + ", ".join(f"{key}: {_shown(value)}" for key, value in answer.items()) + "}"
    return notation.literal(answer)


@dataclass(frozen=True)
class Diff:
    """It is true if there are differences."""

    differences: tuple[Difference, ...]
    compared: tuple[str, ...]
    total_rows: int | None = None

    @property
    def equivalent(self) -> bool:
        return not self.differences

    def __len__(self) -> int:
        return len(self.differences)

    def __iter__(self) -> Iterator[Difference]:
        return iter(self.differences)

    def __str__(self) -> str:
        if self.equivalent:
            return f"Equivalent: the same {' and '.join(self.compared)} on every possible row."
        lead = f"The models disagree in {counted(len(self), 'region')}"
        if self.total_rows is not None:
            lead += f", on {sum(d.rows or 0 for d in self):,} of {counted(self.total_rows, 'row')}"
        return "\n\n".join([lead + ".", *map(str, self)])

    def as_dict(self) -> dict[str, Any]:
        return {"equivalent": self.equivalent, **asdict(self)}


class Comparison:
    def __init__(self, old: Model, new: Model, output: str | Sequence[str]) -> None:
        self.models, self.budget = (old, new), Budget()
        require(
            bool(old.classes) == bool(new.classes),
            "One model classifies and the other is a regression.",
        )
        self.features, numbering = _united_features(old.tree, new.tree)
        self.guides = Guide(old.tree), Guide(new.tree, numbering)
        self.requests = [Request.of(model.tree, output) for model in self.models]
        self.answers = [
            [_plain(request, index) for index in range(len(request.tree.rules))]
            for request in self.requests
        ]
        # Rules with equal answers share a number. To Python, though not to us, true equals 1.
        numbers: dict[str, int] = {}
        self.keys = [
            [numbers.setdefault(repr(answer), len(numbers)) for answer in answers]
            for answers in self.answers
        ]

    def diff(self, data: Any, read_options: Mapping[str, Any]) -> Diff:
        found = self._regions()
        differences = [self._difference(*item) for item in found]
        if data is None:
            return Diff(tuple(differences), self.requests[0].outputs)
        counts, total = self._count_rows(found, data, read_options)
        counted_differences = [
            replace(d, rows=count) for d, count in zip(differences, counts, strict=True)
        ]
        return Diff(
            tuple(sorted(counted_differences, key=lambda d: -(d.rows or 0))),
            self.requests[0].outputs,
            total,
        )

    def _regions(self) -> list[tuple[int, int, Region]]:
        plain: dict[tuple[int, int], list[tuple[int, int, Region]]] = {}
        found = []
        for old, new, (box, unless) in meetings(self.guides, (0, 0), Region({}), self.budget):
            answers = self.keys[0][old], self.keys[1][new]
            if answers[0] == answers[1] or Region(box, unless).witness(self.budget) is None:
                continue
            self.budget.spend(10)  # for writing it out
            exceptions = tuple(left for other in unless if (left := undecided(other, box)))
            if exceptions:
                found.append((old, new, Region(box, exceptions)))
            else:
                plain.setdefault(answers, []).append((old, new, Region(box)))
        for group in plain.values():
            boxes = [region.box for _, _, region in group]
            found += [
                (*group[0][:2], Region(box))
                for box in (joined(boxes) if len(boxes) <= _MOST_TO_JOIN else boxes)
            ]
        return found

    def _difference(self, old: int, new: int, region: Region) -> Difference:
        conditions, *unless = notation.phrases([region.box, *region.unless], self.features)
        row = example_row(region.witness(self.budget) or {}, self.features)
        return Difference(
            conditions, tuple(unless), self.answers[0][old], self.answers[1][new], row
        )

    def _count_rows(
        self, found: list[tuple[int, int, Region]], data: Any, options: Mapping[str, Any]
    ) -> tuple[list[int], int]:
        import numpy as np
        import pandas as pd

        counts, total = [0] * len(found), 0
        used = sorted(
            {
                feature
                for _, _, region in found
                for box in (region.box, *region.unless)
                for feature in box
            }
        )
        with self.models[0].predictor.tables(data, options) as tables:
            for table in tables:
                total += table.size
                keys = [
                    np.array(keys)[model.predictor.rules(table)]
                    for model, keys in zip(self.models, self.keys, strict=True)
                ]
                rows_with: Any = (
                    pd.DataFrame({"old": keys[0], "new": keys[1]}).groupby(["old", "new"]).indices
                )
                places = table.locate([self.features[index].name for index in used])
                columns = {
                    index: table.column(
                        place, self.features[index].kind, self.features[index].known
                    )
                    for index, place in zip(used, places, strict=True)
                }
                for number, (old, new, region) in enumerate(found):
                    rows = rows_with.get((self.keys[0][old], self.keys[1][new]), np.zeros(0, int))
                    for place, box in enumerate((region.box, *region.unless)):
                        inside = rows
                        for feature, values in box.items():
                            inside = columns[feature].within(values, inside)
                        rows = np.setdiff1d(rows, inside) if place else inside
                    counts[number] += len(rows)
        return counts, total


def _plain(request: Request, index: int) -> Any:
    answer = request.answer(index)
    if request.per_class:
        pairs = zip(request.tree.target.classes, answer["probability"], strict=True)
        answer["probability"] = {str(label): chance for label, chance in sorted(pairs) if chance}
    return answer if len(answer) > 1 else answer[request.outputs[0]]


def _united_features(old: Tree, new: Tree) -> tuple[tuple[Feature, ...], list[int]]:
    """The features of both, and where the new model's lie among them."""
    features, numbering = list(old.features), []
    place_of = {feature.name: index for index, feature in enumerate(features)}
    for index, feature in enumerate(new.features):
        place = place_of.setdefault(feature.name, len(features))
        if place == len(features):
            features.append(feature)
        elif features[place].kind != feature.kind and index in new.used:
            kinds = f"{features[place].kind} in the old model and {feature.kind} in the new"
            require(
                place not in old.used, f"{quoted(feature.name)} is {kinds}, so no row suits both."
            )
            features[place] = feature
        numbering.append(place)
    return tuple(features), numbering
