"""The arguments of `learn`, and the steps from them to a model."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any

import pandas as pd

from treecomp.api.model import Model, Summary, model_of, name_of
from treecomp.data.header import loosely
from treecomp.data.options import ReadOptions, Wanted
from treecomp.data.readers.opening import is_path, opened
from treecomp.data.roles import Roles
from treecomp.data.table import Table
from treecomp.data.training import TrainingSet, training_set
from treecomp.database.connection import is_database
from treecomp.emit.dialect import Name
from treecomp.ir.kinds import CODE, DATE, ORDERED, TEXT
from treecomp.ir.schema import Feature
from treecomp.ir.tree import Tree
from treecomp.learning import summary
from treecomp.learning.aims import aimed
from treecomp.learning.explanation import explanation
from treecomp.learning.fitting import Fit, Learner, Progress, fit
from treecomp.learning.learner import MemoryLearner
from treecomp.learning.options import LearnOptions
from treecomp.learning.rehearsal import compile_kernels
from treecomp.support import jit
from treecomp.support.errors import require
from treecomp.support.jit import Workers
from treecomp.transform.finishing import finished


def listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str | int) else list(names)


@dataclass(frozen=True)
class Place:
    """Where in a database the rows are."""

    table: Name | None = None
    query: str | None = None
    dialect: str | None = None
    in_place: bool = False


@dataclass(frozen=True)
class Task:
    """The arguments, sorted by who needs them."""

    roles: Roles
    learning: LearnOptions
    reading: ReadOptions
    place: Place
    start: Tree | None
    keep: Sequence[int]

    @staticmethod
    def of(arguments: Mapping[str, Any]) -> Task:
        given = {name: value for name, value in arguments.items() if value is not None}
        require("target" in given, "Name the target (--target): the column to predict.")
        for name in {"features", "ignore", "categorical", "numeric", "keep"} & given.keys():
            given[name] = listed(given[name])
        if not isinstance(given.setdefault("dates", {}), Mapping):
            given["dates"] = dict.fromkeys(listed(given["dates"]))
        require(isinstance(given.get("ordered", {}), Mapping), "ordered needs a list by feature.")
        start = model_of(given["start"]).tree if "start" in given else None
        require(start or not given.get("keep"), "keep names rules of a start. Give that too.")
        if start:
            given = _settings_of(start, given) | given

        def record(of: Any) -> Any:
            return of(**{item.name: given[item.name] for item in fields(of) if item.name in given})

        learning = record(LearnOptions)
        require(not (start and learning.as_list), 'A start grows trees, and no "rules".')
        constrained = [*learning.monotone, *learning.steps]
        roles = replace(record(Roles), task=learning.task, constrained=constrained)
        roles = _reading_as(start, roles) if start else roles
        return Task(
            roles, learning, record(ReadOptions), record(Place), start, given.get("keep", ())
        )

    def learn(self, data: Any, progress: Progress | None = None) -> Model:
        reached = 0.0

        def advance(share: float, *stage: str) -> None:
            nonlocal reached
            reached = share
            if progress:
                progress(share, *stage)

        with jit.reporting(lambda stage: advance(reached, stage)):
            if is_database(data):
                model, source = self._learn_from_database(data, advance), "a table in a database"
            else:
                is_plain = self.place == Place()
                require(is_plain, "table, query, dialect and in_place need a database (db).")
                model, source = self._learn_in_memory(data, advance), name_of(data)
        return replace(model, origin={"Training data": source, "Options": self._chosen_options()})

    def _chosen_options(self) -> str:
        """The number of threads changes no model, so it is left out."""
        chosen, usual = vars(self.learning), vars(LearnOptions())
        names = (name for name in usual if chosen[name] != usual[name] and name != "threads")
        return ", ".join(f"{name}={chosen[name]}" for name in names) or "the defaults"

    def explain(self, data: Any, rule: int | None = None) -> pd.DataFrame:
        require(
            (rule is None) == (self.start is None), "Give both the start and its rule, or neither."
        )
        with self._opened(data) as (_, training, options, workers):
            dropping = summary.about_dropping(training.dropped, training.target, training.left_out)
            for notice in [*training.notices, *dropping]:
                logging.getLogger("treecomp").warning(notice)
            if self.start is None or rule is None:
                return explanation(training, options, workers)
            from treecomp.learning.start import explanation_below

            return explanation_below(self.start, rule, training, options, workers)

    @contextmanager
    def _opened(self, data: Any) -> Iterator[tuple[Table, TrainingSet, LearnOptions, Workers]]:
        wanted = Wanted([self.roles.target] if isinstance(self.roles.target, str) else [])
        with Workers(self.learning.threads) as workers:
            with opened(data, wanted, self.reading) as tables:
                table = next(tables)
                training = training_set(table, self.roles, workers)
            table.release()
            totals = training.totals
            training.target = aimed(training.target, self.learning, totals)
            options = self.learning.resolved(training.target, totals.tolist(), training.rows)
            yield table, training, options, workers

    def _learn_in_memory(
        self, data: Any, progress: Progress, source: str = "", unread: Mapping[str, str] = {}
    ) -> Model:
        with self._opened(data) as (table, training, options, workers):
            training.left_out |= unread
            source += f" from {table.title}" if is_path(data) else ""
            source += f" ({table.how_read})" if table.how_read else ""
            least = options.min_category or 1
            training.notices += summary.about_rare_values(training.columns, training.counts, least)
            learner = MemoryLearner(training, options, workers)
            compile_kernels(learner)
            if self.start:
                from treecomp.learning.start import fit_below

                result, notices = fit_below(
                    self.start, self.keep, training, options, workers, progress
                )
                training.notices += notices
            else:
                result = fit(learner, progress)
            if options.as_list:
                from treecomp.learning.rule_list import rule_list

                tree = rule_list(finished(result.tree), training, options.max_rules)
                result = replace(result, tree=tree, pruning=None)
            return self._model(result, learner, training, source, table.size)

    def _learn_from_database(self, source: Any, progress: Progress) -> Model:
        from treecomp.database.fetching import Selection, fetched
        from treecomp.database.in_place.columns import SurveyedSet
        from treecomp.database.in_place.learner import InPlaceLearner, refuse_what_needs_rows
        from treecomp.database.relation import opened_relation

        place = self.place
        with opened_relation(source, place.table, place.query, place.dialect) as relation:
            selection, dialect = Selection.of(relation, self.roles), relation.database.dialect
            [[rows]] = relation.database.rows(f"SELECT count(*) FROM {relation.sql}")
            require(rows, f"{relation.title} has no rows.")
            where = f"({relation.title}, {dialect.name})"
            if place.in_place or not selection.is_small(rows):
                refuse_what_needs_rows(dialect, self.learning)
                require(
                    not self.start, "A start cannot grow in place. Learn from a sample (a query)."
                )
                require(not self.roles.numeric, "In place, numeric has no use. Cast in a query.")
                progress(0, "Surveying the columns")
                data = SurveyedSet(relation, selection, self.learning.task, rows)
                told = f" in place {where}; only counts and cuts left the engine"
                with InPlaceLearner.opened(data, self.learning) as learner:
                    return self._model(fit(learner, progress), learner, data, told, rows)
            frame = fetched(
                relation, [selection.names[index] for index in sorted(selection.needed)]
            )
        task = replace(self, roles=selection.roles_once_fetched(self.roles))
        told = f", fetched and learned exactly {where}"
        return task._learn_in_memory(frame, progress, told, selection.left_out)

    def _model(
        self, result: Fit, learner: Learner, data: summary.Described, source: str, rows: int
    ) -> Model:
        result = replace(result, tree=finished(result.tree))
        notices = (
            *data.notices,
            *summary.about_dropping(data.dropped, data.target, data.left_out),
            *summary.about_pruning(self.learning, learner.options),
            *result.tree.cautions(),
        )
        told = Summary(
            summary.description(source, rows, data), summary.score(result, learner), notices
        )
        return Model(result.tree, result.pruning, summary=told)


def _settings_of(start: Tree, given: Mapping[str, Any]) -> dict[str, Any]:
    """What a start declares holds for the new rules too, unless an option says otherwise."""
    target, trends = start.target, {f.name: f.trend for f in start.features if f.trend}
    settings = {"positive": target.positive, "monotone": trends}
    settings["task"] = "classification" if target.classes else "regression"
    if not {"cutoff", "costs", "class_weight"} & given.keys():
        settings["cutoff"] = target.cutoff
        settings["costs"] = target.costs and dict(zip(target.classes, target.costs, strict=True))
    return {name: value for name, value in settings.items() if value is not None}


def _reading_as(start: Tree, roles: Roles) -> Roles:
    """The columns that a start tests are read as the kinds that it declares."""
    tested = [start.features[i] for i in sorted({i for box in start.conditions for i in box})]
    names = [feature.name for feature in tested]
    kinds = kinds_as_options(tested)
    return replace(
        roles,
        features=None if roles.features is None else [*roles.features, *names],
        categorical=[*roles.categorical, *kinds["categorical"]],
        numeric=[*roles.numeric, *kinds["numeric"]],
        ordered={**kinds["ordered"], **roles.ordered},
        dates={**kinds["dates"], **roles.dates},
        constrained=[*roles.constrained, *names],
    )


def kinds_as_options(features: Sequence[Feature]) -> dict[str, Any]:
    """The options of `learn` that read columns as these features."""
    return {
        "categorical": [f.name for f in features if f.kind in (CODE, TEXT)],
        "numeric": [f.name for f in features if f.spelling.padded],
        "ordered": {f.name: f.categories for f in features if f.kind is ORDERED},
        "dates": {f.name: f.spelling.written or None for f in features if f.kind is DATE},
    }


def features_in_file(
    path: Any, features: Sequence[Feature], answers: Any, read_options: Mapping[str, Any]
) -> list[Feature]:
    """The features as learning would read them from a file, with its spellings."""
    names = [feature.name for feature in features]
    options = {"features": names, "target": answers, "max_depth": 0, "prune": "none"}
    found = (
        Task.of(options | kinds_as_options(features) | dict(read_options)).learn(path).tree.features
    )
    by_name = {loosely(feature.name): feature for feature in found} | {f.name: f for f in found}
    return [by_name.get(f.name) or by_name.get(loosely(f.name), f) for f in features]
