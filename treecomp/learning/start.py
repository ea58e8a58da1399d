"""Growing a tree below each rule of a given model."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from treecomp.data.header import Header
from treecomp.data.training import TrainingSet
from treecomp.ir import notation
from treecomp.ir.schema import Rule, with_trends
from treecomp.ir.tree import Tree
from treecomp.learning.explanation import explanation
from treecomp.learning.fitting import Fit, Progress, fit
from treecomp.learning.learner import MemoryLearner
from treecomp.learning.options import LearnOptions
from treecomp.predict.predictor import TreePredictor
from treecomp.support.arrays import Floats, Ints
from treecomp.support.errors import quoted, require
from treecomp.support.jit import Workers
from treecomp.transform.arrange import Arrangement
from treecomp.transform.graft import grafted
from treecomp.transform.monotone import made_monotone, with_predictions

_NOT_HELD_OUT = (
    "No fold tests the start's own rules. If they were chosen on these rows, held-out figures "
    "are too good: evaluate the model on other rows."
)


class Started(NamedTuple):
    fit: Fit
    notices: list[str]


def rebased(start: Tree, data: TrainingSet) -> Tree:
    """The same rules without their evidence, over the features and the target of the data."""
    features = [column.feature for column in data.columns]
    tested = sorted({index for box in start.conditions for index in box})
    names = [start.features[index].name for index in tested]
    places = dict(
        zip(tested, Header("The data", [f.name for f in features]).locate(names), strict=True)
    )
    for index, place in places.items():
        old, new = start.features[index], features[place]
        kinds = f"{old.kind.name} in the start and {new.kind.name} in the data"
        require(old.kind is new.kind, f"{quoted(old.name)} is {kinds}.")
        same_order = not new.kind.ordered or old.categories == new.categories
        require(same_order, f"{quoted(old.name)} has one order in the start, and another here.")
        if new.kind.lists_values and not new.kind.ordered:
            known: set[Any] = {*new.known, *old.known, *start.categories.get(index, ())}
            features[place] = replace(new, categories=tuple(sorted(known)))
    same_task = bool(start.target.classes) == bool(data.target.classes)
    require(same_task, "Of the start and the data, one has classes and the other numbers.")
    rules = [
        Rule(
            rule.id,
            data.target.class_named(rule.prediction) if data.target.classes else rule.prediction,
            conditions={places[index]: values for index, values in box.items()},
        )
        for rule, box in zip(start.rules, start.conditions, strict=True)
    ]
    return Arrangement(features, rules).tree(data.target, start.first_match)


def rules_of_rows(stock: Tree, data: TrainingSet, workers: Workers) -> Ints:
    predictor = TreePredictor(stock)
    columns = {index: predictor.numbered(index, data.columns[index]) for index in stock.used}
    rules: Ints = predictor.walk.leaves(columns, data.size, workers, predictor.rule_at)
    return rules


def fit_below(
    start: Tree,
    keep: Collection[int],
    data: TrainingSet,
    options: LearnOptions,
    workers: Workers,
    progress: Progress,
) -> Started:
    """A rule that is kept, or below which no split pays, stays as it is and gains its counts."""
    stock = rebased(start, data)
    kept, rules = set(map(stock.rule_index, keep)), rules_of_rows(stock, data, workers)
    parts = {index: data.subset(rules == index) for index in np.unique(rules).tolist()}
    factors = np.array(options.class_weights(data.target) or 1.0)
    parts = {index: part for index, part in parts.items() if (part.totals * factors).any()}

    def fitted(index: int, most_leaves: int | None) -> Fit:
        progress(index / len(stock.rules))
        own = replace(options, max_leaves=1 if index in kept else most_leaves)
        return fit(MemoryLearner(parts[index], own, workers), lambda *_: None)

    fits = {index: fitted(index, options.max_leaves) for index in parts}
    if options.max_leaves:
        require(options.max_leaves >= len(stock.rules), "The start has more rules than max_leaves.")
        fits = _within(options.max_leaves - len(stock.rules), fits, fitted)
    grown = {index: own.tree for index, own in fits.items() if len(own.tree.rules) > 1}
    counted = [
        replace(fits[index].tree.rules[0], id=rule.id, conditions=rule.conditions)
        if index in fits and index not in grown
        else replace(rule, rows=0)
        for index, rule in enumerate(stock.rules)
    ]
    features = with_trends(stock.features, options.monotone)
    tree = grafted(replace(stock, features=features, rules=tuple(counted)), grown)
    tree = made_monotone(tree)
    notices = [*_changes(stock, grown, tree), _NOT_HELD_OUT]
    # A label is a decision, and stays. A number is an estimate, and stays only if it is kept.
    staying = (r for i, r in enumerate(stock.rules) if stock.target.classes or i in kept)
    tree = with_predictions(tree, {rule.id: rule.prediction for rule in staying})
    require(made_monotone(tree) == tree, "The numbers of the kept rules break a trend.")
    return Started(_joined(tree, list(fits.values())), notices)


def _within(splits: int, fits: dict[int, Fit], fitted: Callable[[int, int], Fit]) -> dict[int, Fit]:
    """Share a number of further leaves among the subtrees, by what their splits gain."""
    gains = [(gain, index) for index, own in fits.items() for gain in _gains(own).tolist()]
    best = [index for _, index in sorted(gains, reverse=True)[:splits]]
    return {
        index: own
        if best.count(index) + 1 >= own.tree.n_leaves
        else fitted(index, best.count(index) + 1)
        for index, own in fits.items()
    }


def _gains(own: Fit) -> Floats:
    """A split counts for no more than those above it, and once for each leaf that it adds."""
    grown, size = own.grown, len(own.grown.parent)
    impurity = grown.stats.impurity * grown.stats.weight * own.schema.value_scale**2
    gains = impurity - np.bincount(grown.parent[1:], impurity[1:], size)
    added = np.bincount(grown.parent[1:], grown.stats.weight[1:] > 0, size).astype(int) - 1
    return np.repeat(grown.capped(gains * own.schema.weight_scale), np.maximum(added, 0))


def _changes(stock: Tree, grown: dict[int, Tree], tree: Tree) -> Iterator[str]:
    learned = {rule.id: rule.prediction for rule in tree.rules}
    for index, rule in enumerate(stock.rules):
        answer = notation.literal(rule.prediction)
        if index in grown:
            yield (
                f"Rule {rule.id} of the start, which said {answer}, became "
                f"{len(grown[index].rules)} rules. To leave it as it is, give keep."
            )
        elif stock.target.classes and learned[rule.id] != rule.prediction:
            favoured = notation.literal(learned[rule.id])
            yield f"Rule {rule.id} still says {answer}, though its rows favour {favoured}."


def _joined(tree: Tree, fits: list[Fit]) -> Fit:
    """Each fold of the whole is made of that fold of every part."""
    by_fold = zip_longest(*(own.folds for own in fits), fillvalue=[])
    folds = [list(chain.from_iterable(parts)) for parts in by_fold]
    unknown: dict[str, Any] = dict.fromkeys(["pruning", "training_r2", "held_out_score"])
    return replace(fits[0], tree=tree, folds=folds, **unknown)


def explanation_below(
    start: Tree, rule_id: int, data: TrainingSet, options: LearnOptions, workers: Workers
) -> pd.DataFrame:
    """The candidates for one split of a rule's rows, the best first."""
    stock = rebased(start, data)
    index = stock.rule_index(rule_id)
    part = data.subset(rules_of_rows(stock, data, workers) == index)
    require(part.totals.any(), f"No row reaches rule {rule_id}.")
    one_split = replace(options, max_depth=1, prune="none", prune_on=None, alpha=None)
    table = explanation(part, one_split, workers)
    table = table.assign(node=rule_id, path=notation.rule_phrases(stock)[index])
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
