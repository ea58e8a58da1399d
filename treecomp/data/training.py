"""A table as the learner takes it: features, a target and weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treecomp import limits
from treecomp.data.column import Column
from treecomp.data.frames import frame_table
from treecomp.data.screening import ROW_NUMBER, reason_to_leave_out, remarks
from treecomp.data.table import Table
from treecomp.errors import TreecompError, counted, quoted, require
from treecomp.ir.schema import Target
from treecomp.jit import Workers
from treecomp.walk import Floats

MOST_WHOLE_CLASSES = 10


@dataclass(frozen=True)
class Roles:
    """What the user says about the columns. The target and weights are names, or arrays."""

    target: Any
    task: str | None = None
    features: Sequence[Any] | None = None
    ignore: Sequence[Any] = ()
    categorical: Sequence[Any] = ()
    weights: Any = None
    class_weight: Mapping[Any, float] | str | None = None


@dataclass
class TrainingSet:
    features: list[Column]
    answers: Column
    target: Target
    weights: Floats | None
    left_out: dict[str, str] = field(default_factory=dict)  # column, and why
    dropped: int = 0  # rows without a target
    notices: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        return len(self.answers.values)


def is_name(value: Any) -> bool:
    return isinstance(value, str | int)


def training_set(table: Table, roles: Roles, workers: Workers) -> TrainingSet:
    require(table.size, f"{table.title} has no rows. It needs rows of data below its header.")
    require(
        table.size < limits.ROWS,
        f"{table.title} has more than {limits.ROWS:,} rows. Learn in the database.",
    )
    source, index = _source_of(roles.target, table, "target")
    answers = _answers(source, index, roles, table)
    columns, left_out = _features(table, placed(table, roles), workers)

    labelled = ~np.isnan(answers.values)
    dropped = answers.missing
    last = table.size - 1 - int(labelled[::-1].argmax())
    if table.says_total(last, index if source is table else -1) or (
        table.says_total(last, -1) and any(_adds_up(column, last) for column in columns)
    ):
        labelled[last] = False
        table.notices.append(f"Skipped the row of totals ({table.place(last)}).")
    require(labelled.any(), f"{table.title} has no row with a value for {quoted(answers.name)}.")
    weights = None if roles.weights is None else _row_weights(roles.weights, table, labelled)
    if not labelled.all():
        columns, answers = [column.rows(labelled) for column in columns], answers.rows(labelled)
    classes = tuple(answers.categories)
    if answers.kind == "boolean":  # one class is a valid target
        classes = tuple(bool(value) for value in np.unique(answers.values))
        answers = Column(answers.name, "boolean", answers.values - classes[0], classes)
    target = Target(answers.name, classes)
    if roles.class_weight is not None:
        labels = answers.values.astype(np.intp) if classes else np.zeros(0, np.intp)
        by_class = class_weights(
            roles.class_weight, target, np.bincount(labels, weights if classes else None)
        )[labels]
        weights = by_class if weights is None else weights * by_class
    require(
        weights is None or weights.any(),
        "All weights are zero. Give some rows a weight above zero.",
    )
    require(
        weights is None or weights.max() < 1e100, "Weights must be below 1e100. Scale them down."
    )
    notices = sorted(table.notices) + [
        remark
        for column in (*columns, answers)
        if column.kind != "number" or column is not answers
        for remark in remarks(column)
    ]
    return TrainingSet(columns, answers, target, weights, left_out, dropped, notices)


def _adds_up(column: Column, row: int) -> bool:
    total = np.nansum(column.values[:row]) if column.kind == "number" else np.nan
    return bool(np.isclose(total, column.values[row], rtol=1e-3))


def _source_of(given: Any, table: Table, role: str) -> tuple[Table, int]:
    if is_name(given):
        return table, table.locate([given])[0]
    require(np.ndim(given) == 1, f"The {role} must be a column's name, or one value for each row.")
    if (
        table.index is not None
        and isinstance(given, pd.Series)
        and not table.index.equals(given.index)
    ):
        require(
            len(given) != table.size or not given.index.isin(table.index).all(),
            f"The {role} has the table's index in another order. Align the two, or pass an array.",
        )
    own = frame_table(
        {
            str(getattr(given, "name", None) or role): given
            if hasattr(given, "iloc")
            else np.asarray(given, None if hasattr(given, "dtype") else object)
        }
    )
    require(
        own.size == table.size,
        f"The {role} has {counted(own.size, 'value')} for {counted(table.size, 'row')}.",
    )
    return own, 0


def _answers(source: Table, index: int, roles: Roles, table: Table) -> Column:
    named_categorical = source is table and index in table.locate(roles.categorical)
    if roles.task == "regression":
        column = source.guess(index)
        if column.kind != "number":
            require(
                column.kind == "code",
                f"Regression needs numbers, and {quoted(column.name)} holds {column.kind} values.",
            )
            column = source.column(index, "number")
    else:
        column = source.guess(
            index, categorical=roles.task == "classification" or named_categorical
        )
        if (
            column.whole
            and not len(column.huge_rows())
            and all(
                len(np.unique(part[part == part])) <= MOST_WHOLE_CLASSES
                for part in (column.values[:1000], column.values)
            )
        ):
            column = column.as_codes()
    if column.kind == "number" and (endless := np.isinf(column.values)).any():
        raise source.error(index, int(endless.argmax()), "a regression target must be finite.")
    if len(column.categories) > limits.CLASSES:
        raise too_many_labels(column.name, f"{len(column.categories):,}")
    if column.missing:
        column.missing_spellings = source.missing_spellings(index, column)
    return column


def too_many_labels(name: str, count: str) -> TreecompError:
    return TreecompError(
        f"{quoted(name)} has {count} distinct labels, and the limit is {limits.CLASSES:,} classes. "
        "Is it the right target, or is the task regression?"
    )


class Places(NamedTuple):
    special: list[int]  # the target and the weights, where they are columns
    features: list[int]
    categorical: set[int]
    insisted: set[int]  # never left out


def placed(table: Table, roles: Roles) -> Places:
    special = table.locate([name for name in (roles.target, roles.weights) if is_name(name)])
    categorical, ignored = set(table.locate(roles.categorical)), set(table.locate(roles.ignore))
    asked = None if roles.features is None else set(table.locate(roles.features))
    for given in (roles.target, roles.weights):  # taken from the table, it would give itself away
        if isinstance(given, pd.Series) and str(given.name) in table.names:
            index = table.names.index(str(given.name))
            if _same_cells(table.original(index), frame_table(given.to_frame()).original(0)):
                ignored.add(index)
    for index in (asked or set()) & set(special):
        raise TreecompError(
            f"{quoted(table.names[index])} is the target or the weights, so it cannot be a feature."
        )
    require(
        len(table.names) > len(special),
        f"{table.title} has no column to learn from."
        + " Is its --delimiter another?" * bool(table.reading.get("delimiter")),
    )
    chosen = [
        i
        for i in range(len(table.names))
        if i not in special and i not in ignored and (asked is None or i in asked)
    ]
    table.locate([table.names[index] for index in chosen])  # refuses a repeated name
    return Places(special, chosen, categorical, (asked or set()) | (categorical - ignored))


def _same_cells(first: Any, second: Any) -> bool:
    try:
        equal = pc.all(pc.equal(first, second)).as_py()
    except pa.ArrowException:  # of other types, or lengths
        return False
    return bool(equal and np.array_equal(first.is_null(), second.is_null()))


def _features(
    table: Table, places: Places, workers: Workers
) -> tuple[list[Column], dict[str, str]]:
    def read(index: int) -> tuple[Column, str | None]:
        column = table.guess(index, index in places.categorical)
        reason = (
            None
            if index in places.insisted
            else reason_to_leave_out(
                column, index in table.unnamed and (index == 0 or table.names[index][0] == "_")
            )
        )
        require(
            reason or len(column.categories) <= limits.CATEGORIES,
            f"{quoted(column.name)} has more than {limits.CATEGORIES:,} categories, the limit. "
            "Group them, or ignore it.",
        )
        if column.missing and not reason:
            column.missing_spellings = table.missing_spellings(index, column)
        return column, reason

    screened = workers.map(read, places.features, table.size * 4)
    if len(screened) == 1 and screened[0][1] == ROW_NUMBER:  # all there is, so it is meant
        return [screened[0][0]], {}
    left_out = {
        column.name: reason
        for column, reason in screened
        if reason and not (reason == "empty" and table.names.index(column.name) in table.unnamed)
    }
    return [column for column, reason in screened if not reason], left_out


def _row_weights(given: Any, table: Table, labelled: Any) -> Floats:
    source, index = _source_of(given, table, "weights")
    weights = source.column(index, "number").values
    if (wrong := labelled & ~((weights >= 0) & (weights < np.inf))).any():
        raise source.error(
            index, int(wrong.argmax()), "a weight must be a finite number, 0 or more."
        )
    chosen: Floats = weights[labelled]
    return chosen


def class_weights(given: Mapping[Any, float] | str, target: Target, totals: Any) -> Floats:
    """`totals` is the weight that each class has without them."""
    require(target.classes, "Class weights are for classification. For regression, weigh the rows.")
    if given == "balanced":
        balanced: Floats = np.divide(
            totals.sum() / np.count_nonzero(totals),
            totals,
            out=np.zeros(len(totals)),
            where=totals > 0,
        )
        return balanced
    if not isinstance(given, Mapping):
        raise TreecompError(
            f'Class weights are "balanced", or a weight for each class, not {quoted(given)}.'
        )
    weights = np.ones(len(target.classes))
    for label, weight in given.items():
        valid = isinstance(weight, int | float | np.number) and 0 <= weight < np.inf
        require(valid, f"The weight of class {quoted(label)} must be a finite number, 0 or more.")
        weights[target.classes.index(target.class_named(label))] = weight
    return weights
