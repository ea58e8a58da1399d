"""What a tree answers for each row of a table. Every compiled target is held to this."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from treecomp.data.options import ReadOptions
from treecomp.data.sources import table_batches
from treecomp.data.table import Table
from treecomp.errors import require
from treecomp.ir.nodes import Leaf
from treecomp.ir.notation import rule_phrases
from treecomp.ir.tree import Tree
from treecomp.jit import Workers
from treecomp.routing import RouteBuilder
from treecomp.walk import Floats, Ints, descend


class Predictor:
    def __init__(self, tree: Tree, reading: Mapping[str, Any]) -> None:
        self.tree, self.reading = tree, reading
        self.names = [tree.features[index].name for index in tree.used]
        self._index_of = {
            feature: {value: index for index, value in enumerate(values)}
            for feature, values in tree.categories.items()
        }
        self._routes = RouteBuilder(tree, self._index_of).routes()
        self._rule_at = np.array(
            [node.rule if isinstance(node, Leaf) else 0 for node in tree.nodes]
        )

    def rules(self, table: Table, oddities: Counter[tuple[str, str]] | None = None) -> Ints:
        """The index of each row's rule. `oddities` counts missing and unseen values by column."""
        features, used = self.tree.features, self.tree.used
        places = table.locate(self.names, [f.name for f in features])

        def read(item: tuple[int, int]) -> Floats:
            index, place = item
            column = table.column(place, features[index].kind, self._index_of.get(index, ()))
            if index not in self._index_of:
                return column.values
            known = self._index_of[index]
            return column.recoded([known.get(value, len(known)) for value in column.categories])

        with Workers() as workers:
            columns = dict(
                zip(
                    used, workers.map(read, zip(used, places, strict=True), table.size), strict=True
                )
            )
            leaves = descend(self._routes, columns, table.size, workers)
        if oddities is not None:
            for index, values in columns.items():
                oddities[features[index].name, "missing"] += int(np.isnan(values).sum())
                if index in self._index_of:
                    oddities[features[index].name, "unseen"] += int(
                        (values == len(self._index_of[index])).sum()
                    )
        return self._rule_at.take(leaves)

    def tables(
        self, data: Any, options: Mapping[str, Any]
    ) -> AbstractContextManager[Iterator[Table]]:
        """The data in batches. Any name that the model knows marks a file's header."""
        names = [feature.name for feature in self.tree.features] + [self.tree.target.name]
        return table_batches(data, names, ReadOptions.of(options, self.reading))

    def _score(self, data: Any, options: Mapping[str, Any]) -> tuple[Ints, Any]:
        with self.tables(data, options) as tables:
            parts = [self.rules(table) for table in tables]
        rules = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return rules, data.index if isinstance(data, pd.DataFrame) else None

    def series(
        self, data: Any, options: Mapping[str, Any], output: Callable[[Ints], Any], name: str
    ) -> "pd.Series[Any]":
        rules, index = self._score(data, options)
        series: pd.Series[Any] = pd.Series(output(rules), index, name=name, copy=False)
        return series

    def probability_frame(self, data: Any, options: Mapping[str, Any]) -> pd.DataFrame:
        require(self.tree.target.classes, "A regression tree has no probabilities. Use predict.")
        rules, index = self._score(data, options)
        return pd.DataFrame(
            self.probabilities(rules), index, list(self.tree.target.classes), copy=False
        )

    def why(self, data: Any, options: Mapping[str, Any]) -> pd.DataFrame:
        rules, index = self._score(data, options)
        conditions = np.array(rule_phrases(self.tree), object).take(rules)
        return pd.DataFrame(
            {
                "prediction": self.predictions(rules),
                "rule": self.ids(rules),
                "conditions": conditions,
            },
            index,
        )

    def predictions(self, rules: Ints) -> Any:
        answers = [rule.prediction for rule in self.tree.rules]
        if self.tree.target.kind == "text":
            return pd.array(pa.array(answers, pa.large_string()).take(rules), dtype="str")
        return np.array(answers).take(rules)

    def probabilities(self, rules: Ints) -> Floats:
        target = self.tree.target
        return np.array([rule.probabilities(target) for rule in self.tree.rules]).take(
            rules, axis=0
        )

    def ids(self, rules: Ints) -> Ints:
        return np.array([rule.id for rule in self.tree.rules]).take(rules)
