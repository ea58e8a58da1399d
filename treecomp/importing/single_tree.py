"""One tree of scikit-learn, with the evidence of its rules."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from treecomp.data.column import Column
from treecomp.data.frames import frame_table
from treecomp.importing.fitted import Fitted, Given, up_to
from treecomp.ir.kinds import NUMBER
from treecomp.ir.nodes import Cut, Leaf, leading_side
from treecomp.ir.schema import Rule
from treecomp.ir.tree import Tree
from treecomp.predict.predictor import TreePredictor
from treecomp.support.thresholds import short_thresholds
from treecomp.transform.arrange import Arrangement


def single_tree_of(fitted: Fitted, estimator: Any, given: Given) -> Tree:
    tree, numbers = _tree(fitted, estimator)
    if (data := given.data) is not None:
        if not hasattr(data, "columns") and np.shape(data)[1:] == (len(tree.features),):
            data = pd.DataFrame(data, columns=[feature.name for feature in tree.features])
        _shorten_thresholds(fitted, tree, numbers, data)
        tree, _ = _tree(fitted, estimator)
    if not tree.needs_text:
        return tree
    # The rows outside a range are no one condition, so the rules inside it must come first.
    rules = [replace(r, conditions=box) for r, box in zip(tree.rules, tree.conditions, strict=True)]
    return Arrangement(tree.features, rules).tree(tree.target, first_match=True)


def _tree(fitted: Fitted, estimator: Any) -> tuple[Tree, list[int]]:
    """The tree, and scikit-learn's number for each of its nodes."""
    nodes, numbers = fitted.nodes(fitted.shapes[0])
    own, classes = estimator.tree_, fitted.target.classes
    evidence = [a.tolist() for a in (own.value[:, 0], own.n_node_samples, own.impurity)]
    has_variance = estimator.criterion in ("squared_error", "friedman_mse")

    def rule(rule_id: int, node: int) -> Rule:
        values, rows, impurity = (part[node] for part in evidence)
        if not classes:
            spread = float(f"{math.sqrt(max(impurity, 0)):.6g}") if has_variance else None
            return Rule(rule_id, values[0] + 0.0, rows, spread=spread)
        label = classes[values.index(max(values))]
        counts = tuple(round(share * rows) for share in values)
        if [count / rows for count in counts] == values:
            return Rule(rule_id, label, rows, counts)
        return Rule(rule_id, label, rows, shares=tuple(values))  # Weights hide the counts.

    pairs = zip(nodes, numbers, strict=True)
    rules = tuple(rule(node.rule + 1, number) for node, number in pairs if isinstance(node, Leaf))
    return Tree(fitted.target, tuple(fitted.features), nodes, rules), numbers


def _shorten_thresholds(fitted: Fitted, tree: Tree, numbers: list[int], data: Any) -> None:
    """Move each threshold within the gap between the rows on its two sides."""
    predictor, tests = TreePredictor(tree), fitted.shapes[0].tests
    batch = predictor.scan().read(frame_table(data))
    leaves = predictor.leaves(batch)
    order = np.argsort(leaves, kind="stable")
    rows_at = np.split(order, np.searchsorted(leaves[order], range(1, len(tree.nodes))))
    columns = {index: np.asarray(values, np.float64) for index, values in batch.columns.items()}
    whole = {index: Column("", NUMBER, values).whole for index, values in columns.items()}
    for index, node in reversed(list(enumerate(tree.nodes))):
        if isinstance(node, Cut):
            low, high = (columns[node.feature][rows_at[child]] for child in node.children)
            lower, upper = np.fmax.reduce(low, initial=np.nan), np.fmin.reduce(high, initial=np.nan)
            if lower < upper:
                gap = (np.array([end]) for end in (lower, upper, whole[node.feature]))
                short = up_to(short_thresholds(*gap).item(), node.missing == node.low)
                _, left = tests[numbers[index]]
                tests[numbers[index]] = (
                    node.feature,
                    short if leading_side(left) is left else ~short,
                )
        if node.children:
            rows_at[index] = np.concatenate([rows_at[child] for child in node.children])
