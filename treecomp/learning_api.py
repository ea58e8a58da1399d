"""The public ways from a table to a model: `learn`, `explain` and `read_table`."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any

import pandas as pd

from treecomp.data.options import READ_OPTIONS, ReadOptions
from treecomp.data.sources import is_path, whole_table
from treecomp.data.table import Table
from treecomp.data.training import Roles, TrainingSet, training_set
from treecomp.errors import require, unknown
from treecomp.jit import Workers
from treecomp.learning import summary
from treecomp.learning.explanation import Explanation
from treecomp.learning.fitting import FOLDS, Progress, fit
from treecomp.learning.options import LEARN_OPTIONS, LearnOptions
from treecomp.model import Model, Summary

logger = logging.getLogger("treecomp")
_ROLES = [role.name for role in fields(Roles)]


@dataclass(frozen=True)
class Place:
    """Where in a database the rows are."""

    db: str | None = None
    table: str | Sequence[str] | None = None
    query: str | None = None
    in_place: bool = False


@dataclass(frozen=True)
class Request:
    roles: Roles
    learning: LearnOptions
    reading: ReadOptions
    place: Place

    @staticmethod
    def of(target: Any, options: Mapping[str, Any]) -> "Request":
        require(target is not None, "Name the target: the column to predict.")
        for name in options:
            if name not in (known := [*LEARN_OPTIONS, *_ROLES, *READ_OPTIONS, *vars(Place())]):
                raise unknown("option", name, known)
        given = {name: value for name, value in options.items() if value is not None}
        for name in {"features", "ignore", "categorical"} & given.keys():
            given[name] = _names(given[name])
        learning = LearnOptions(
            **{name: given.pop(name) for name in LEARN_OPTIONS if name in given}
        )
        reading = ReadOptions(**{name: given.pop(name) for name in READ_OPTIONS if name in given})
        place = Place(**{name: given.pop(name) for name in vars(Place()) if name in given})
        return Request(Roles(target, learning.task, **given), learning, reading, place)

    @contextmanager
    def opened(self, data: Any) -> Iterator[tuple[Table, TrainingSet, Workers]]:
        wanted = [self.roles.target] if isinstance(self.roles.target, str) else []
        with Workers(self.learning.threads) as workers:
            with whole_table(data, wanted, self.reading) as table:
                training = training_set(table, self.roles, workers)
            table.release()
            yield table, training, workers


def _names(names: Any) -> list[Any]:
    return [names] if isinstance(names, str | int) else list(names)


def learn(
    data: Any = None, target: Any = None, *, progress: Progress | None = None, **options: Any
) -> Model:
    """Learn a tree from a frame, an array, a file or a database. See docs/learning.md.

    `target` names a column, or gives one value for each row. Notices go to the logger "treecomp".
    """
    model = learn_quietly(data, target, options, progress)
    for notice in model.summary.notices:
        logger.warning(notice)
    return model


def learn_quietly(
    data: Any, target: Any, options: Mapping[str, Any], progress: Progress | None = None
) -> Model:
    request, progress = Request.of(target, options), progress or (lambda *_: None)
    is_url = isinstance(data, str) and "://" in data
    if (
        request.place.db
        or is_url
        or hasattr(data, "cursor")
        or type(data).__module__.startswith("pyspark")
    ):
        return _learn_from_database(request.place.db or data, request, progress)
    require(request.place == Place(), "table, query and in_place need a database (db).")
    return _learn_in_memory(data, request, progress)


def _learn_in_memory(
    data: Any,
    request: Request,
    progress: Progress,
    source: str = "",
    unread: Mapping[str, str] | None = None,
) -> Model:
    with request.opened(data) as (table, training, workers):
        resolved = request.learning.resolved(bool(training.target.classes), training.size)
        result = fit(training, resolved, workers, progress)
    training.left_out |= unread or {}
    source += f" from {table.title}" * is_path(data) + f" ({table.how_read})" * bool(table.how_read)
    told = Summary(
        summary.description(
            source, table.size, training.target, summary.column_lines(training), training.left_out
        ),
        summary.score(
            result,
            f"cross-validated ({min(FOLDS, training.size)} folds, which also chose the size)",
            training.weights is not None,
        ),
        (
            *summary.about_data(training),
            *summary.about_pruning(request.learning, resolved),
            *result.tree.cautions(),
        ),
    )
    return Model(result.tree, result.pruning, table.reading, told)


def _learn_from_database(source: Any, request: Request, progress: Progress) -> Model:
    from treecomp.database import in_place
    from treecomp.database.relation import opened_relation
    from treecomp.database.roles import Picked

    with opened_relation(source, request.place.table, request.place.query) as relation:
        picked, rows = Picked.of(relation, request.roles), in_place.count_rows(relation)
        require(rows, f"{relation.title} has no rows.")
        if request.place.in_place or not in_place.is_small(rows, picked):
            in_place.refuse_what_needs_rows(relation, request.learning)
            return in_place.learn_in_place(
                relation, rows, picked, request.roles, request.learning, progress
            )
        frame = in_place.fetched(relation, picked)
    roles = replace(request.roles, ignore=(), categorical=sorted(picked.categorical & set(frame)))
    roles = replace(roles, features=None if roles.features is None else picked.features)
    told = f", fetched and learned exactly ({relation.title}, {relation.database.engine})"
    return _learn_in_memory(frame, replace(request, roles=roles), progress, told, picked.left_out)


def explain(data: Any, target: Any = None, **options: Any) -> pd.DataFrame:
    """A row for every candidate feature at every split of the tree that `learn` would give."""
    request = Request.of(target, options)
    with request.opened(data) as (_, training, workers):
        resolved = request.learning.resolved(bool(training.target.classes), training.size)
        for notice in summary.about_data(training):
            logger.warning(notice)
        return Explanation(training, resolved, workers).table()


def read_table(
    path: Any, *, target: str | None = None, categorical: Sequence[str] = (), **options: Any
) -> pd.DataFrame:
    """Read a file as `learn` reads it. Naming the `target` helps to find the header."""
    with (
        whole_table(path, [target] if target else [], ReadOptions.of(options)) as table,
        Workers() as workers,
    ):
        chosen = set(table.locate(_names(categorical)))
        places = sorted(table.locate(table.names), key=table.effort, reverse=True)
        read = workers.map(lambda i: table.series(i, i in chosen), places, table.size * 4)
    for notice in sorted(table.notices):
        logger.warning(notice)
    columns = {
        table.names[index]: series
        for index, series in sorted(zip(places, read, strict=True))
        if not (index in table.unnamed and pd.isna(series).all())
    }
    return pd.DataFrame(columns, copy=False)
