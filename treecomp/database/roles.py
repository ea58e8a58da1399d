"""Which columns of a table in a database take part in learning, and as what."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from treecomp import limits
from treecomp.data.column import Column
from treecomp.data.frames import FrameTable
from treecomp.data.screening import (
    CAST_FIRST,
    ENOUGH_TO_TELL,
    ROW_NUMBER,
    is_row_number,
    reason_to_leave_out,
)
from treecomp.data.training import MOST_WHOLE_CLASSES, Roles, is_name, placed, too_many_labels
from treecomp.database.relation import Relation
from treecomp.database.survey import MOST_CATEGORIES, Source, Survey
from treecomp.errors import listing, quoted, require
from treecomp.ir.schema import Target
from treecomp.ir.values import Kind

UNUSABLE = {"date": "dates" + CAST_FIRST, "other": "an unusable type" + CAST_FIRST}
_KINDS: dict[str | None, Kind] = {
    "integer": "number",
    "number": "number",
    "text": "text",
    "boolean": "boolean",
}


@dataclass(frozen=True)
class Picked:
    """Columns by name."""

    target: str
    weights: str | None
    features: list[str]
    categorical: set[str]
    insisted: set[str]
    left_out: dict[str, str]

    @staticmethod
    def of(relation: Relation, roles: Roles) -> "Picked":
        require(
            is_name(roles.target) and (roles.weights is None or is_name(roles.weights)),
            "In a database, the target and the weights are columns. Name them.",
        )
        names = list(relation.types)
        places = placed(FrameTable(relation.title, names, 0, str, str), roles)
        special, insisted = (
            [names[index] for index in places.special],
            {names[index] for index in places.insisted},
        )
        unusable = {
            name: UNUSABLE[kind] for name, kind in relation.types.items() if kind in UNUSABLE
        }
        for name in [*special, *insisted]:
            require(
                name not in unusable,
                f"{quoted(name)} holds {unusable.get(name)}.",
            )
        chosen = [names[index] for index in places.features]
        require(
            set(chosen) - set(unusable),
            f"{relation.title} has no column to learn from but {listing(chosen)}{CAST_FIRST}.",
        )
        return Picked(
            special[0],
            special[1] if len(special) > 1 else None,
            [name for name in chosen if name not in unusable],
            {names[index] for index in places.categorical},
            insisted,
            {name: unusable[name] for name in chosen if name in unusable},
        )

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.features, self.target, *filter(None, [self.weights])]))


class Surveyed:
    """The counterpart of a training set, for rows that stay where they are."""

    def __init__(self, relation: Relation, picked: Picked, task: str | None) -> None:
        sources = {}
        for index, name in enumerate(picked.names):
            kind = _KINDS[relation.types[name]]
            as_codes = name in picked.categorical or (
                name == picked.target and task == "classification"
            )
            sources[name] = Source(
                name,
                f"c{index}",
                str(relation.types[name]),
                "code" if kind == "number" and as_codes else kind,
            )
        self.answers, self.weights = sources[picked.target], sources.get(picked.weights or "")
        self.survey = Survey(relation, list(sources.values()), self.answers)
        self.survey.look_closer()
        self.target = self._target(task)
        if weights := self.weights:
            valid = (
                weights.kind == "number"
                and weights.present == self.survey.rows
                and weights.low >= 0
                and 0 < weights.high < 1e100
            )
            require(
                valid,
                f"The weights in {quoted(weights.name)} must be finite numbers, 0 or more, "
                "none missing and not all 0.",
            )
        self.left_out, self.features = dict(picked.left_out), []
        for source in (sources[name] for name in picked.features):
            reason = None if source.name in picked.insisted else self._reason_to_leave_out(source)
            if reason and not (reason == ROW_NUMBER and len(picked.features) == 1):
                self.left_out[source.name] = reason
            else:
                self.features.append(_with_categories(source))

    def _target(self, task: str | None) -> Target:
        answers, values = self.answers, self.answers.values
        few = values is not None and len(values) <= MOST_WHOLE_CLASSES
        if (
            answers.kind == "number"
            and task is None
            and few
            and all(
                value.is_integer() and abs(value) <= limits.EXACT_INTEGER for value in values or ()
            )
        ):
            answers.kind = "code"
        if answers.kind == "number":
            require(
                -np.inf < answers.low <= answers.high < np.inf,
                f"{quoted(answers.name)}: a regression target must be finite.",
            )
            return Target(answers.name)
        require(
            task != "regression",
            f"Regression needs numbers, and {quoted(answers.name)} holds {answers.kind} values.",
        )
        if values is None or len(values) > limits.CLASSES:
            raise too_many_labels(answers.name, "thousands of")
        return Target(answers.name, tuple(_with_categories(answers).values or ()))

    def _reason_to_leave_out(self, source: Source) -> str | None:
        rows, whole = self.survey.rows, source.kind == "number" and source.low.is_integer()
        if source.kind == "text" and source.unique and source.present >= ENOUGH_TO_TELL:
            return "an identifier"
        counts_up = (
            whole and source.unique and source.present == rows == source.high - source.low + 1
        )
        if counts_up and is_row_number(source.name, source.low, rows):
            return ROW_NUMBER
        # The other tests need only the distinct values.
        values: Any = source.cuts if source.values is None else source.values
        if source.values is None and source.type != "integer":
            return None
        cells = (
            np.array(values, np.float64)
            if source.kind == "number"
            else np.arange(float(len(values)))
        )
        cells = np.append(cells.repeat(2), [np.nan] * (source.present < rows))
        return reason_to_leave_out(
            Column(source.name, source.kind, cells, () if source.kind == "number" else values),
            False,
        )


def _with_categories(source: Source) -> Source:
    if source.kind != "number":
        require(
            source.values is not None,
            f"{quoted(source.name)} has more than {MOST_CATEGORIES:,} categories, "
            "the limit in place. Group them, or ignore it.",
        )
    if source.kind == "code":
        require(
            all(float(value).is_integer() for value in source.values or ()),
            f"{quoted(source.name)} has fractions, which cannot be categories. Cast it to text.",
        )
        source.values = [int(value) for value in source.values or ()]
    return source
