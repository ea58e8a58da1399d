"""XGBoost, from its JSON or UBJSON. It compares in float32, and `x < t` goes left."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from treecomp.importing.fitted import (
    Fitted,
    Given,
    Shape,
    Test,
    by_name,
    feature_of,
    refusal,
    through_float32,
    up_to,
    with_gap,
)
from treecomp.ir.schema import Target
from treecomp.ir.values import Categories, Numbers, after
from treecomp.support import ubjson
from treecomp.support.errors import quoted, require

_SCORES = "squarederror squaredlogerror absoluteerror pseudohubererror quantileerror"
_LINKS = {
    **{f"reg:{name}": "identity" for name in _SCORES.split()},
    **dict.fromkeys(("binary:logitraw", "rank:pairwise", "rank:ndcg", "rank:map"), "identity"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox"), "exp"),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "logistic"),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
    "binary:hinge": "step",
}


def from_file(content: bytes, given: Given) -> Fitted:
    """A file is read as the class that saved it would read it."""
    document = ubjson.loads(content) if content[1:2] == b"L" else json.loads(content)
    saver = json.loads(document["learner"]["attributes"].get("scikit_learn", "{}"))
    return _fitted(document, given, saver.get("_estimator_type"), given.missing)


def from_object(model: Any, given: Given) -> Fitted:
    if not hasattr(model, "get_booster"):
        return _fitted(json.loads(model.save_raw("json")), given, None, given.missing)
    require(model.__sklearn_is_fitted__(), f"{type(model).__name__} is not fitted. Call fit first.")
    document = json.loads(model.get_booster().save_raw("json"))
    wrapper = "classifier" if hasattr(model, "predict_proba") else "regressor"
    return _fitted(
        document, given, wrapper, model.missing if given.missing is None else given.missing
    )


def _fitted(document: Any, given: Given, wrapper: str | None, missing: float | None) -> Fitted:
    learner = document["learner"]
    outer, settings = learner["gradient_booster"], learner["learner_model_param"]
    if outer["name"] == "gblinear":
        raise refusal("gblinear, which has no trees", 'Train with booster="gbtree".')
    model, objective = outer.get("gbtree", outer)["model"], learner["objective"]["name"]
    if objective not in _LINKS:
        raise refusal(f"the objective {objective}", f"Train with one of: {', '.join(_LINKS)}.")
    targets = int(settings.get("num_target", 1))
    require(targets == 1, f"This model has {targets} targets, and one model has one target.")
    link, scores = _LINKS[objective], max(int(settings["num_class"]), 1)
    has_classes = link in ("logistic", "softmax", "step")
    if wrapper == "classifier" and not has_classes:
        raise refusal(f"a classifier with {objective}", "Use binary:logistic, or give its booster.")
    if link == "logistic" and wrapper != "classifier":
        has_classes = objective.startswith("binary") and not wrapper
    labels = given.labels(range(max(scores, 2) * has_classes))

    trees = model["trees"]
    if wrapper and "best_iteration" in learner["attributes"]:  # Booster.predict uses every tree.
        per_round = scores * int(model["gbtree_model_param"].get("num_parallel_tree", 1))
        trees = trees[: per_round * (int(learner["attributes"]["best_iteration"]) + 1)]
    drops = outer.get("weight_drop") or model.get("weight_drop") or [1.0] * len(trees)
    # Early stopping leaves fewer trees than there are entries about them.
    shapes = list(map(_shape, trees, _singles(drops), model["tree_info"], strict=False))

    names = given.names(learner.get("feature_names") or None, int(settings["num_feature"]))
    coded = {
        test[0] for s in shapes for test in s.tests.values() if isinstance(test[1], Categories)
    }
    coded |= {i for i, kind in enumerate(learner.get("feature_types", ())) if kind == "c"}
    lists = {i: _names(model, i, names[i], given, document["version"]) for i in coded}
    features = [feature_of(name, lists.get(i), i in coded) for i, name in enumerate(names)]

    def finished(test: Test) -> Test:
        column, left = test
        if missing is not None and missing == missing:
            left = _with_missing(left, missing)
        own = lists.get(column)
        return column, left if own is None else by_name(left, own, features[column], True)

    starts = _singles(json.loads(f"[{settings['base_score'].strip('[]')}]"))
    base = [_score_of(start, link) for start in starts] * (scores // len(starts))
    fitted = Fitted(features, shapes, Target(given.target, labels), base, link).with_tests(finished)
    return replace(fitted, boolean_cuts=(0.4999, 1), sparse_zeros_are_missing=True)


def _singles(numbers: Sequence[float]) -> list[float]:
    """The JSON has the shortest decimals of float32 values."""
    return list(np.array(numbers, np.float32).tolist())


def _score_of(output: float, link: str) -> float:
    if link == "logistic":
        return math.log(output / (1 - output))
    return math.log(output) if link == "exp" else output


def _with_missing(left: Any, missing: float) -> Any:
    [single] = _singles([missing])
    if isinstance(left, Numbers):
        below, high = (through_float32([single], strictly).item() for strictly in (True, False))
        return with_gap(left, after(below) if single > -math.inf else single, high)
    code = Categories(int, frozenset([int(single)] if single.is_integer() else []))
    return left | code if left.missing else left - code


def _shape(tree: Any, factor: float, score: int) -> Shape:
    if int(tree["tree_param"].get("size_leaf_vector", 1)) > 1:
        raise refusal(
            "trees with vector leaves", 'Train with multi_strategy="one_output_per_tree".'
        )
    children = list(zip(tree["left_children"], tree["right_children"], strict=True))
    numbers = _singles(tree["split_conditions"])
    bounds = through_float32(numbers, strictly=True).tolist()
    segments = zip(
        *(tree.get(f"categories_{key}", ()) for key in ("nodes", "segments", "sizes")), strict=True
    )
    sets = {
        node: frozenset(tree["categories"][start : start + size]) for node, start, size in segments
    }
    tests: dict[int, Test] = {}
    for node, (column, missing) in enumerate(
        zip(tree["split_indices"], tree["default_left"], strict=True)
    ):
        if children[node][0] < 0:
            continue
        if node in sets:  # The listed codes go right.
            tests[node] = column, Categories(int, sets[node], True, bool(missing))
        else:
            tests[node] = column, up_to(bounds[node], bool(missing))
    weights = [float(f"{weight:.7g}") for weight in _singles(tree["sum_hessian"])]
    return Shape(tests, children, [(number * factor,) for number in numbers], weights, score)


def _names(
    model: Any, column: int, name: str, given: Given, version: list[int]
) -> list[Any] | None:
    """Version 3.2 counts characters where it should count bytes, and so cuts off the last names."""
    stated, lists = given.listed(name), model.get("cats", {}).get("enc")
    if name in (given.categories or ()) or not (lists and lists[column]["values"]):
        return stated
    values, offsets = lists[column]["values"], lists[column].get("offsets")
    if offsets is None:
        return list(values)
    content = bytes(value & 255 for value in values)
    if not content.isascii() and version < [3, 4]:
        cause = f"XGBoost before 3.4 garbles the non-ASCII categories of {quoted(name)}."
        require(stated, f"{cause} Give the training frame as data, or list them (--categories).")
        return stated
    return [content[start:stop].decode() for start, stop in pairwise(offsets)]
