"""What a model answers for each row of a table. Every compiled target is held to this."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from treecomp.data.column import Column, as_series
from treecomp.data.features import FeatureReader
from treecomp.data.header import name_by_position
from treecomp.data.options import ReadOptions, Wanted
from treecomp.data.readers.opening import opened
from treecomp.data.table import Table
from treecomp.ir.body import Body
from treecomp.ir.json_format import as_read_from_files
from treecomp.ir.nodes import Leaf
from treecomp.ir.outputs import Request
from treecomp.ir.schema import Feature
from treecomp.ir.tree import Tree
from treecomp.predict.routing import RouteBuilder
from treecomp.predict.walk import Walk
from treecomp.support.arrays import Floats, Ints
from treecomp.support.errors import require
from treecomp.support.jit import Workers


class Batch(NamedTuple):
    table: Table
    columns: dict[int, Any]  # These are the used features, in any type of number.
    size: int

    def part(self, start: int, size: int) -> Batch:
        """Some of its rows. The table stays whole."""
        columns = {index: values[start : start + size] for index, values in self.columns.items()}
        return Batch(self.table, columns, min(size, self.size - start))


class Answers(NamedTuple):
    columns: list[Any]  # They are Arrow arrays, with an entry for each group of rows.
    groups: Ints  # Each row is in one of these, such as its rule.

    def by_row(self) -> list[Any]:
        return [column.take(self.groups) for column in self.columns]

    def rows(self) -> list[list[Any]]:
        return list(map(list, zip(*(column.to_pylist() for column in self.by_row()), strict=True)))


class Predictor:
    def __init__(self, body: Body, reading: Mapping[str, Any] | None = None) -> None:
        self.body, self.reading = body, reading or {}
        self.names = [body.features[index].name for index in body.used]
        self.index_of = {
            feature: {value: index for index, value in enumerate(values)}
            for feature, values in body.categories.items()
        }

    def scan(self, options: Mapping[str, Any] | None = None) -> Scan:
        return Scan(self, ReadOptions.of(options or {}))

    def numbered(self, feature: int, column: Column) -> Floats:
        """Its numbers, or the index of each category, with one more for unseen ones."""
        if (known := self.index_of.get(feature)) is None:
            return column.values
        return column.recoded([known.get(value, len(known)) for value in column.categories])

    def answers(self, request: Request, batch: Batch) -> Answers:
        raise NotImplementedError

    def frame(self, request: Request, data: Any, options: Mapping[str, Any]) -> pd.DataFrame:
        """The answers for a frame or a file, in columns that are numbered."""
        parts = [
            self.answers(request, batch).by_row() for batch in self.scan(options).batches(data)
        ]
        columns = [pa.chunked_array(chunks) for chunks in zip(*parts, strict=True)]
        frame: pd.DataFrame = pa.table(columns, list(map(str, range(len(columns))))).to_pandas()
        return frame.set_axis(data.index) if isinstance(data, pd.DataFrame) else frame


class TreePredictor(Predictor):
    def __init__(self, tree: Tree, reading: Mapping[str, Any] | None = None) -> None:
        super().__init__(tree, reading)
        self.tree = tree
        self.walk = Walk(RouteBuilder([tree.nodes], self.index_of).routes, depth=tree.depth)
        self.rule_at = np.array([node.rule if isinstance(node, Leaf) else 0 for node in tree.nodes])
        self._by_rule: dict[tuple[Any, ...], list[Any]] = {}

    def leaves(self, batch: Batch, names: Any = None) -> Ints:
        with Workers() as workers:
            return self.walk.leaves(batch.columns, batch.size, workers, names)

    def rules(self, batch: Batch) -> Ints:
        return self.leaves(batch, self.rule_at)

    def answers(self, request: Request, batch: Batch) -> Answers:
        if (key := (request.outputs, request.label)) not in self._by_rule:
            self._by_rule[key] = list(map(pa.array, zip(*request.flat_answers(), strict=True)))
        return Answers(self._by_rule[key], self.rules(batch))

    def score(
        self, data: Any, options: Mapping[str, Any] | None = None, by_rule: Any = None
    ) -> tuple[Any, Any]:
        """The index of each row's rule, or its entry in an array; and a frame's own index."""
        names = self.rule_at if by_rule is None else by_rule[self.rule_at]
        parts = [self.leaves(batch, names) for batch in self.scan(options).batches(data)]
        rules = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return rules, data.index if isinstance(data, pd.DataFrame) else None

    def predict(self, data: Any, options: Mapping[str, Any]) -> tuple[Any, Any]:
        """The predictions, and a frame's own index."""
        if self.tree.target.kind.type is not str:
            return self.score(data, options, self.predictions(np.arange(len(self.tree.rules))))
        rules, index = self.score(data, options)
        return self.predictions(rules), index

    def predictions(self, rules: Ints) -> Any:
        answers, kind = [rule.prediction for rule in self.tree.rules], self.tree.target.kind
        if kind.type is str:
            return as_series(answers, rules, kind).array
        return np.array(answers).take(rules)

    def probabilities(self, rules: Ints) -> Floats:
        by_rule = [rule.probabilities(self.tree.target) for rule in self.tree.rules]
        return np.array(by_rule).take(rules, axis=0)

    def ids(self, rules: Ints) -> Ints:
        return np.array([rule.id for rule in self.tree.rules]).take(rules)


class Scan:
    """One pass over a table, batch by batch."""

    def __init__(self, predictor: Predictor, options: ReadOptions) -> None:
        self.predictor, self.options, self.body = predictor, options, predictor.body
        self.reader = FeatureReader([*self.body.features, self.body.target.column], options)
        self.rows = 0
        self.counting = False
        self.gaps: Counter[tuple[str, str]] = Counter()  # It counts "missing" and "unseen".
        self._notices: dict[str, str] = {}

    @contextmanager
    def tables(self, data: Any, streaming: bool = True) -> Iterator[Iterator[Table]]:
        """Any name that the model knows marks a file's header."""
        names = [feature.name for feature in self.reader.features]
        texts = [feature.name for feature in self.body.features if feature.kind.type is str]
        missing = [word for feature in self.body.features for word in feature.spelling.missing]
        with opened(data, Wanted(names, True, streaming, texts, missing), self.options) as tables:
            yield tables

    def batches(self, data: Any, counting: bool = False) -> Iterator[Batch]:
        """Whoever counts gaps tells the notices too. Otherwise they are logged."""
        self.counting = counting
        with self.tables(data) as tables:
            yield from map(self.read, tables)
        if not counting:
            self.log_notices()

    def as_read(self, feature: Feature, table: Table) -> Feature:
        return as_read_from_files(feature, self.predictor.reading) if table.is_untyped else feature

    def _columns(self, table: Table, workers: Workers) -> dict[int, Floats]:
        used = self.body.used
        features = [self.as_read(self.body.features[index], table) for index in used]
        self._refuse_extra_columns(table)
        places = self.reader.locate(table, features)

        def read(number: int) -> Any:
            stored = self.reader.as_stored(table, places[number], features[number])
            if stored is not None:
                return stored
            known = self.predictor.index_of.get(used[number], ())
            column = self.reader.column(table, places[number], features[number], known)
            return self.predictor.numbered(used[number], column)

        return dict(zip(used, workers.map(read, range(len(used)), table.size), strict=True))

    def _refuse_extra_columns(self, table: Table) -> None:
        """An ensemble lists all its columns. If they go by place, one more may shift the rest."""
        names = [feature.name for feature in self.body.features]
        places = list(map(name_by_position, range(len(table.names))))
        if isinstance(self.body, Tree) or names != places[: len(names)]:
            return
        extra = set(places[len(names) :]) - {self.body.target.name}
        require(
            not (extra and table.names in (places, list(map(str, range(len(places)))))),
            f"{table.title} has {len(places)} columns without names, and the model takes "
            f"{len(names)}. Leave out the others, such as an index.",
        )

    def read(self, table: Table) -> Batch:
        with Workers() as workers:
            columns = self._columns(table, workers)
        self.rows += table.size
        # A later batch has a newer count of the rows that were skipped.
        self._notices |= {re.sub(r"^Skipped .*", "", notice): notice for notice in table.notices}
        for index, values in columns.items() if self.counting else ():
            feature = self.body.features[index]
            self.gaps[feature.name, "missing"] += int(np.isnan(values).sum())
            if feature.categories:
                self.gaps[feature.name, "unseen"] += int((values == len(feature.categories)).sum())
        return Batch(table, columns, table.size)

    @property
    def notices(self) -> list[str]:
        return list(self._notices.values())

    def log_notices(self) -> None:
        for notice in self.notices:
            logging.getLogger("treecomp").warning(notice)


def leaf_pair_counts(
    first: TreePredictor, second: TreePredictor, data: Any, options: Mapping[str, Any]
) -> Counter[tuple[int, int]]:
    """How many rows reach each pair of leaves in two trees."""
    scan, other = first.scan(options), second.scan(options)
    counts: Counter[tuple[int, int]] = Counter()
    for batch in scan.batches(data):
        leaves = first.leaves(batch), second.leaves(other.read(batch.table))
        counts.update(zip(leaves[0].tolist(), leaves[1].tolist(), strict=True))
    return counts
