"""A table as the learner takes it: features, a target and weights."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treecomp.data.column import Column
from treecomp.data.frames import frame_table
from treecomp.data.header import loosely
from treecomp.data.patterns import are_dates
from treecomp.data.roles import (
    ENOUGH_TO_TELL,
    ID_NAME,
    ROW_NUMBER,
    Assignment,
    Roles,
    check_order,
    has_classes,
    lookalikes,
    reason_to_leave_out,
    screened,
)
from treecomp.data.table import Table
from treecomp.data.times import as_dates
from treecomp.data.weights import are_counts, row_counts, row_weights, source_of
from treecomp.ir.kinds import BOOLEAN, CODE, NUMBER, ORDERED, TEXT
from treecomp.ir.schema import Target
from treecomp.ir.spelling import MISSING_WORDS, Spelling
from treecomp.support import limits
from treecomp.support.arrays import Floats, Mask
from treecomp.support.errors import listing, quoted, require
from treecomp.support.jit import Workers


@dataclass
class TrainingSet:
    columns: list[Column]
    answers: Column
    target: Target
    weights: Floats | None
    counts: Floats | None = None  # Each row stands for so many.
    left_out: dict[str, str] = field(default_factory=dict)  # It says why, by column.
    dropped: int = 0  # So many rows had no target.
    notices: list[str] = field(default_factory=list)
    counts_are_rows: bool = True  # Counts that came as weights are reported as weights.

    @property
    def size(self) -> int:
        return self.answers.size

    @property
    def rows(self) -> int:
        """How many rows it stands for."""
        return self.size if self.counts is None else int(self.counts.sum())

    @property
    def masses(self) -> Floats | None:
        """Each row's weight times its count, if there is either."""
        if self.weights is None or self.counts is None:
            return self.counts if self.weights is None else self.weights
        return self.weights * self.counts

    @property
    def totals(self) -> Floats:
        """The weight of each class, or for regression of all rows."""
        classes = len(self.target.classes)
        labels = self.answers.values.astype(int) if classes else np.zeros(self.size, int)
        return np.bincount(labels, self.masses, classes).astype(float)

    def subset(self, chosen: Mask) -> TrainingSet:
        """Some of the rows. The categories stay, so that trees of several subsets fit together."""
        *columns, answers = (
            replace(column, values=column.values[chosen])
            for column in [*self.columns, self.answers]
        )
        weights, counts = (None if a is None else a[chosen] for a in (self.weights, self.counts))
        return replace(self, columns=columns, answers=answers, weights=weights, counts=counts)


def training_set(table: Table, roles: Roles, workers: Workers) -> TrainingSet:
    require(table.size, f"{table.title} has no rows. It needs rows of data below its header.")
    require(
        table.size < limits.ROWS,
        f"{table.title} has more than {limits.ROWS:,} rows. Learn in the database.",
    )
    table.declared = table.declared.with_numeric(table.locate(roles.numeric))
    source, index = source_of(roles.target, table, "target")
    roles = replace(roles, ignore=[*roles.ignore, *_copies(table, roles)])
    places = Assignment.of(table, roles, " Is its --delimiter another?" if table.delimiter else "")
    answers = _answers(source, index, roles.task, places.target in places.categorical)
    columns, left_out = _features(table, places, answers, workers)
    spelling = _target_spelling(source.spelling(index, answers))

    dropped, labelled = answers.missing, _labelled_rows(table, answers, columns, places.target)
    counts = None if roles.counts is None else row_counts(roles.counts, table)
    if counts is not None:
        labelled &= counts > 0
        counts = counts[labelled]
        require(len(counts), "All counts are zero.")
    weights = None if roles.weights is None else row_weights(roles.weights, table, labelled)
    if not labelled.all():
        columns, answers = [column.rows(labelled) for column in columns], answers.rows(labelled)
    classes = tuple(answers.categories)
    if answers.kind is BOOLEAN:  # One class is a valid target.
        classes = tuple(bool(value) for value in np.unique(answers.values))
        answers = Column(answers.name, BOOLEAN, answers.values - classes[0], classes)
    names = [None if i is None else table.names[i] for i in (places.weights, places.counts)]
    target = Target(answers.name, classes, spelling, weights=names[0], counts=names[1])
    require(weights is None or weights.any(), "All weights are zero. Give some rows a weight.")
    remarks = [remark for column in columns for remark in _remarks(column)]
    remarks += _remarks(answers) if classes else ()
    notices = sorted(set(table.notices)) + remarks
    as_rows = counts is not None
    if (
        counts is None
        and weights is not None
        and are_counts(weights, names[0], [*columns, answers])
    ):
        counts, weights = weights, None
        assert counts is not None
        notices.append(
            f"The weights look like counts, so the tree is that of {counts.sum():,.0f} rows. "
            "If they are not counts, scale them so that they are not all whole."
        )
    return TrainingSet(
        columns, answers, target, weights, counts, left_out, dropped, notices, as_rows
    )


def _copies(table: Table, roles: Roles) -> Iterator[str]:
    """A target or weights that were taken from the table would give themselves away in it."""
    for given in (roles.target, roles.weights, roles.counts):
        if isinstance(given, pd.Series) and str(given.name) in table.names:
            own = table.original(table.names.index(str(given.name)))
            if _same_cells(own, frame_table(given.to_frame()).original(0)):
                yield str(given.name)


def _same_cells(first: Any, second: Any) -> bool:
    try:
        equal = pc.all(pc.equal(first, second)).as_py()
    except pa.ArrowException:  # They differ in type or in length.
        return False
    return bool(equal and np.array_equal(first.is_null(), second.is_null()))


def _answers(source: Table, index: int, task: str | None, categorical: bool) -> Column:
    column = source.guess(index, task == "classification" or (categorical and not task))
    if column.kind is ORDERED:
        column = source.guess(index, categorical=True)
    if column.kind is NUMBER and (endless := np.isinf(column.values)).any():
        raise source.error(index, int(endless.argmax()), "a regression target must be finite.")
    if has_classes(column, task or ("regression" if column.spelling.duration else None)):
        has_unit = column.kind is NUMBER and source.spelling(index, column).unit
        column = source.guess(index, categorical=True) if has_unit else column
        column = column.as_codes() if column.kind is NUMBER else column
    elif column.kind is CODE:
        column = Column(column.name, NUMBER, column.recoded(column.categories))
    column.missing_words = source.missing_words(index, column)
    return column


def _target_spelling(spelling: Spelling) -> Spelling:
    """No compiled code reads the target, so it needs only what reading would get wrong."""
    unusual = tuple(word for word in spelling.missing if word not in MISSING_WORDS)
    kept = {
        name: getattr(spelling, name)
        for name in ("decimal", "thousands", "unit", "brackets", "duration")
    }
    return Spelling(missing=unusual, **kept)


def _features(
    table: Table, places: Assignment, answers: Column, workers: Workers
) -> tuple[list[Column], dict[str, str]]:
    def read(index: int) -> tuple[Column, str | None]:
        is_aside = index in table.declared.aside and index not in places.insisted
        column = table.guess(
            index, is_aside or index in places.categorical or index in places.ordered
        )
        if is_aside:
            return column, "the file marks it as no feature"
        if index in places.insisted:
            return _as_named(table, index, column, places), None
        is_index = index in table.unnamed and (index == 0 or table.names[index][0] == "_")
        reason = "dates" if column.dates else reason_to_leave_out(column, is_index)
        return column, reason or _restarts_counting(column, answers)

    columns, left_out = screened(workers.map(read, places.features, table.size * 4))
    index_of = {table.names[index]: index for index in places.features}
    unlike = lookalikes(table, [column.name for column in columns])

    def describe(column: Column) -> None:
        require(
            len(column.categories) <= limits.CATEGORIES,
            f"{quoted(column.name)} has more than {limits.CATEGORIES:,} categories, the limit. "
            "Group them, or ignore it.",
        )
        column.missing_words = table.missing_words(index_of[column.name], column)
        spelling = table.spelling(index_of[column.name], column)
        column.spelling = replace(spelling, unlike=unlike[column.name])

    workers.map(describe, columns, table.size * 4)
    return columns, {
        name: reason
        for name, reason in left_out.items()
        if not (reason == "empty" and index_of[name] in table.unnamed)
    }


def _restarts_counting(column: Column, answers: Column) -> str | None:
    """A serial number that begins again in each class, or under its usual name anywhere."""
    values, first = column.values, column.extent[0]
    if not (column.whole and first in (0, 1) and column.size >= 10) or column.missing:
        return None
    steps = np.diff(values[:1000])
    if ID_NAME.fullmatch(column.name) and (steps == 1).mean() > 0.7:
        return ROW_NUMBER if ((np.diff(values) == 1) | (values[1:] == first)).all() else None
    if values[0] != first or not answers.categories or column.extent[1] < 5:
        return None
    for part in (slice(100), slice(None)):
        if (
            pd.Series(values[part]).groupby(answers.values[part]).cumcount() + first != values[part]
        ).any():
            return None
    return ROW_NUMBER


def _as_named(table: Table, index: int, column: Column, places: Assignment) -> Column:
    """Dates take part only where an option names them."""
    if index in places.ordered:
        check_order(column, places.ordered[index])
        return column.in_order(places.ordered[index])
    last = table.size - 1
    if column.kind is TEXT and table.says_total(last, -1) and not table.says_total(last, index):
        column.values[last] = np.nan  # This word is no date, and its row will be skipped.
        column = column.rows(slice(None))
    if index in places.dates:
        require(
            column.kind is TEXT,
            f"{quoted(column.name)} is {column.kind.name}, not dates. To use numbers such as "
            "20240131 as they are, name the column in features.",
        )
        return as_dates(table, index, column, places.dates[index])
    are_days = column.kind is TEXT and (column.dates or are_dates(column.categories))
    if are_days and index not in places.categorical:
        return as_dates(table, index, column, None)
    return column


def _labelled_rows(
    table: Table, answers: Column, columns: list[Column], target: int | None
) -> Mask:
    """The rows with a target, less a last row of totals."""
    labelled: Mask = ~np.isnan(answers.values)
    last = table.size - 1 - int(labelled[::-1].argmax())
    if table.says_total(last, but=-1 if target is None else target) or (
        table.says_total(last, but=-1) and any(_adds_up(column, last) for column in columns)
    ):
        labelled[last] = False
        table.notices.append(f"Skipped the row of totals ({table.place(last)}).")
    require(labelled.any(), f"{table.title} has no row with a value for {quoted(answers.name)}.")
    return labelled


def _adds_up(column: Column, row: int) -> bool:
    total = np.nansum(column.values[:row]) if column.kind is NUMBER else np.nan
    return bool(np.isclose(total, column.values[row], rtol=1e-3))


def _remarks(column: Column) -> Iterator[str]:
    """What a user should look at."""
    name = quoted(column.name)
    if column.whole and column.size >= ENOUGH_TO_TELL and column.never_repeats:
        yield f"{name} holds whole numbers that never repeat. If they are identifiers, ignore it."
    if column.kind is not TEXT:
        return
    variants: dict[str, list[str]] = {}
    for value in column.categories:
        variants.setdefault(loosely(value).rstrip("."), []).append(value)
    if alike := [value for group in variants.values() if len(group) > 1 for value in group]:
        yield (
            f"In {name}, values that differ only in case, spacing or form stay distinct: "
            f"{listing(alike)}."
        )
    are_short_codes = all(len(value) <= 3 and value.isupper() for value in column.categories)
    if "NA" in column.missing_words and are_short_codes:
        yield (
            f"In {name}, NA was read as missing, but it looks like the other codes. "
            "If it is one, leave it out of --na."
        )
