"""Estimators for scikit-learn. They take frames with text and missing values as they are."""

from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from treecomp.api.task import Task
from treecomp.data.header import name_by_position
from treecomp.support.arrays import Floats, Ints
from treecomp.support.errors import needs_extra, require

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

__all__ = ["TreeClassifier", "TreeRegressor"]


class _Tree(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        prune: str | None = None,
        alpha: float | None = None,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        min_leaf: int | str | None = None,
        min_category: int | None = None,
        min_gain: float = 0.0,
        features: Any = None,
        ignore: Any = None,
        categorical: Any = None,
        numeric: Any = None,
        ordered: Any = None,
        dates: Any = None,
        monotone: Any = None,
        steps: Any = None,
        start: Any = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def _keep(self, parameters: dict[str, Any]) -> None:
        """scikit-learn reads parameters from each signature, and wants them kept as they came."""
        for name in parameters.keys() - {"self"}:
            setattr(self, name, parameters[name])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """As is usual in scikit-learn, columns count by position, and must keep their names."""
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            frame: pd.DataFrame = X if isinstance(X, pd.DataFrame) else pa.table(X).to_pandas()
        else:
            # In a plain array, numbers beside text would become text.
            cells = np.array(X, object) if isinstance(X, list) else X
            cells = validate_data(self, cells, reset=reset, dtype=None, ensure_all_finite=False)
            frame = pd.DataFrame(cells, copy=False)
        return frame.set_axis(self._names(), axis=1)

    def _names(self) -> list[str]:
        return list(
            getattr(self, "feature_names_in_", map(name_by_position, range(self.n_features_in_)))
        )

    def _learn(
        self, X: Any, answers: Any, y: Any, sample_weight: Any, counts: Any, task: str
    ) -> Self:
        frame, options = self._frame(X, reset=True), self.get_params()
        names = self._names()
        for role in ("features", "ignore", "categorical", "numeric"):
            if options[role] is not None and not isinstance(options[role], str):
                options[role] = [
                    name if isinstance(name, str) else names[name] for name in options[role]
                ]
        for role in ("ordered", "monotone", "steps"):
            if isinstance(own := options[role], dict):
                options[role] = {n if isinstance(n, str) else names[n]: v for n, v in own.items()}
        if options["features"] is None and not hasattr(self, "feature_names_in_"):
            options["features"] = names  # An array holds what is meant, and no names to judge by.
        weights = sample_weight
        if weights is not None:
            weights = check_array(weights, ensure_2d=False, input_name="sample_weight")
        target = pd.Series(answers, name=getattr(y, "name", None))
        frame = frame.reset_index(drop=True)
        options |= {"target": target, "task": task, "weights": weights}
        options["counts"] = None if counts is None else np.asarray(counts)
        self.model_ = Task.of(options).learn(frame)
        return self

    def _rules(self, X: Any) -> Ints:
        check_is_fitted(self)
        rules: Ints = self.model_.tree_predictor.score(self._frame(X, reset=False))[0]
        return rules

    def apply(self, X: Any) -> Ints:
        """The id of each row's rule."""
        rules = self._rules(X)
        return self.model_.tree_predictor.ids(rules)

    @property
    def feature_importances_(self) -> Floats:
        check_is_fitted(self)
        importances = self.model_.feature_importances()
        return np.array([importances.get(name, 0.0) for name in self._names()])


def _target(y: Any, dtype: Any) -> Any:
    require(y is not None, "This estimator requires y to be passed, but the target y is None.")
    return column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)


class TreeClassifier(ClassifierMixin, _Tree):  # type: ignore[misc]
    """The parameters are those of `treecomp.learn`. After `fit`, `model_` is the model."""

    class_weight: Any

    def __init__(
        self,
        algorithm: str = "cart",
        *,
        criterion: str | None = None,
        max_rules: int | None = None,
        positive: Any = None,
        cutoff: float | None = None,
        costs: Any = None,
        class_weight: Any = None,
        prune_on: str | None = None,
        prune: str | None = None,
        alpha: float | None = None,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        min_leaf: int | str | None = None,
        min_category: int | None = None,
        min_gain: float = 0.0,
        features: Any = None,
        ignore: Any = None,
        categorical: Any = None,
        numeric: Any = None,
        ordered: Any = None,
        dates: Any = None,
        monotone: Any = None,
        steps: Any = None,
        start: Any = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, counts: Any = None) -> Self:
        labels = _target(y, None)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        require(
            not any(label == "" for label in self.classes_.tolist()),
            "y holds empty text, which counts as missing.",
        )
        return self._learn(X, labels, y, sample_weight, counts, "classification")

    def predict(self, X: Any) -> Any:
        rules, model = self._rules(X), self.model_
        labels = [model.classes.index(rule.prediction) for rule in model.tree.rules]
        return self.classes_[labels][rules]

    def predict_proba(self, X: Any) -> Floats:
        """As is usual in scikit-learn, but not in `model_`, class weights move these."""
        rules, target = self._rules(X), self.model_.tree.target
        chances = self.model_.tree_predictor.probabilities(rules)
        if self.class_weight is None:
            return chances
        weighted = chances * target.costs
        total = weighted.sum(axis=1, keepdims=True)
        np.divide(weighted, total, out=chances, where=total > 0)
        return chances


class TreeRegressor(RegressorMixin, _Tree):  # type: ignore[misc]
    """The parameters are those of `treecomp.learn`. After `fit`, `model_` is the model."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, counts: Any = None) -> Self:
        return self._learn(X, _target(y, np.float64), y, sample_weight, counts, "regression")

    def predict(self, X: Any) -> Any:
        rules = self._rules(X)
        return self.model_.tree_predictor.predictions(rules)
