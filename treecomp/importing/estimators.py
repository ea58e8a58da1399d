"""A fitted scikit-learn tree as a model."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from treecomp.data.column import Column
from treecomp.data.frames import frame_table
from treecomp.data.table import name_by_position
from treecomp.errors import TreecompError, counted, needs_extra, require
from treecomp.ir.boxes import Box, narrowed
from treecomp.ir.nodes import Leaf, Node, split_into
from treecomp.ir.pruning import cut_back
from treecomp.ir.schema import Rule, Target
from treecomp.ir.tree import Tree
from treecomp.ir.values import Numbers, ValueSet
from treecomp.learning.thresholds import short_thresholds
from treecomp.model import Model
from treecomp.walk import Ints

with needs_extra("sklearn"):
    from sklearn import tree as trees
    from sklearn.pipeline import Pipeline

    from treecomp.importing.folding import Folding, as_category

_TREES = (
    trees.DecisionTreeClassifier,
    trees.DecisionTreeRegressor,
    trees.ExtraTreeClassifier,
    trees.ExtraTreeRegressor,
)


def from_sklearn(
    estimator: Any,
    data: Any = None,
    *,
    feature_names: Sequence[str] | None = None,
    target: str = "label",
) -> Model:
    """A model that agrees with a fitted tree, pipeline or search on every input that it accepts.

    Given the training rows as `data`, thresholds become short; each such row keeps its leaf.
    """
    steps, estimator = _unwrapped(estimator)
    first = [*steps, estimator][0]
    require(
        hasattr(first, "n_features_in_"), f"{type(first).__name__} is not fitted. Call fit first."
    )
    given = (
        getattr(first, "feature_names_in_", getattr(data, "columns", None))
        if feature_names is None
        else feature_names
    )
    names = (
        [name_by_position(index) for index in range(first.n_features_in_)]
        if given is None
        else [str(name) for name in given]
    )
    require(
        len(names) == first.n_features_in_,
        f"There are {counted(len(names), 'name')} for {counted(first.n_features_in_, 'column')}.",
    )
    booleans = (
        {str(name) for name, dtype in data.dtypes.items() if dtype.kind == "b"}
        if isinstance(data, pd.DataFrame)
        else set()
    )
    folding = Folding(steps, estimator, names, booleans)
    labels = tuple(map(as_category, getattr(estimator, "classes_", ())))
    require(
        not any(isinstance(label, float) for label in labels),
        "Class labels must be text, whole numbers or booleans.",
    )
    return Model(_Importer(folding, Target(target, labels), data).tree())


def _unwrapped(estimator: Any) -> tuple[list[Any], Any]:
    steps: list[Any] = []
    while type(estimator) not in _TREES:
        name = type(estimator).__name__
        if type(estimator) is Pipeline:
            steps += [step for _, step in estimator.steps[:-1] if step not in (None, "passthrough")]
            estimator = estimator.steps[-1][1]
        elif name.endswith("SearchCV"):
            require(
                hasattr(estimator, "best_estimator_"),
                f"This {name} has no best_estimator_. Fit it, with refit on.",
            )
            estimator = estimator.best_estimator_
        else:
            hint = (
                "Its model is in model_."
                if hasattr(estimator, "model_")
                else "Give one decision tree or extra tree, alone or in a Pipeline or a search."
            )
            raise TreecompError(f"Cannot import {name}. {hint}")
    require(
        hasattr(estimator, "tree_"), f"{type(estimator).__name__} is not fitted. Call fit first."
    )
    require(
        estimator.n_outputs_ == 1,
        f"This tree has {estimator.n_outputs_} targets, and a model has one.",
    )
    return steps, estimator


class _Importer:
    def __init__(self, folding: Folding, target: Target, data: Any) -> None:
        self.features, self.target, self.left_sets = folding.features, target, folding.left_sets()
        nodes = folding.nodes
        self.children = list(
            zip(nodes.children_left.tolist(), nodes.children_right.tolist(), strict=True)
        )
        self.evidence = (
            nodes.value[:, 0].tolist(),
            nodes.n_node_samples.tolist(),
            nodes.impurity.tolist(),
        )
        self.has_variance = folding.estimator.criterion in ("squared_error", "friedman_mse")
        self.columns: dict[int, Column] = {}
        self.size = 0
        if data is not None:
            table, used = frame_table(data), sorted({raw for raw, _ in self.left_sets.values()})
            by_position = not hasattr(data, "columns") and len(table.names) == len(self.features)
            places = (
                used if by_position else table.locate([self.features[raw].name for raw in used])
            )
            self.columns = {
                raw: table.column(place, self.features[raw].kind)
                for raw, place in zip(used, places, strict=True)
            }
            self.size = table.size

    def tree(self) -> Tree:
        nodes: list[Node] = []
        rules: list[Rule] = []
        queue: list[tuple[int, Box, Ints]] = [(0, {}, np.arange(self.size))]
        for node, region, rows in queue:  # the queue grows as it is read
            while node in self.left_sets:
                raw, left = self.left_sets[node]
                left = self._shortened(raw, left, rows)
                sides = [(left, self.children[node][0]), (~left, self.children[node][1])]
                live = [
                    (values, child) for values, child in sides if narrowed(region, raw, values)[raw]
                ]
                if len(live) == 2:
                    break
                node = live[0][1]  # on the raw columns, no row takes the other branch
            else:
                nodes.append(Leaf(len(rules)))
                rules.append(self._rule(node, len(rules) + 1))
                continue
            live.sort(key=lambda side: (not side[0].has_values, getattr(side[0], "others", False)))
            nodes.append(
                split_into(
                    raw, [(values, len(queue) + place) for place, (values, _) in enumerate(live)]
                )
            )
            for values, child in live:
                queue.append(
                    (
                        child,
                        narrowed(region, raw, values),
                        self.columns[raw].within(values, rows) if len(rows) else rows,
                    )
                )
        return cut_back(Tree(self.target, tuple(self.features), tuple(nodes), tuple(rules)), {})

    def _shortened(self, raw: int, left: ValueSet, rows: Ints) -> ValueSet:
        if not (len(rows) and isinstance(left, Numbers) and left.spans):
            return left
        column, bound = self.columns[raw], left.spans[0][1]
        values = column.values[rows]
        below, above = values[values <= bound], values[values > bound]
        if not (len(below) and len(above)):
            return left
        [short] = short_thresholds(
            below.max(keepdims=True), above.min(keepdims=True), np.array([column.whole])
        ).tolist()
        return Numbers(((-math.inf, short),), left.missing)

    def _rule(self, node: int, number: int) -> Rule:
        values, rows, impurity = (part[node] for part in self.evidence)
        if not self.target.classes:
            spread = float(f"{math.sqrt(max(impurity, 0)):.6g}") if self.has_variance else None
            return Rule(number, values[0] + 0.0, rows, spread=spread)
        label, counts = (
            self.target.classes[values.index(max(values))],
            tuple(round(share * rows) for share in values),
        )
        if [count / rows for count in counts] == values:
            return Rule(number, label, rows, counts)
        return Rule(number, label, rows, shares=tuple(values))  # weights hide the counts
