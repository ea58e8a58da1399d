"""Which raw column each output of a fitted pipeline comes from."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from treecomp.importing.fitted import is_missing
from treecomp.support.errors import TreecompError, require

_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)
_CURVES = (
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.Binarizer,
)
_SUPPORTED = "encoders, imputers, scalers, bins, selectors, samplers and functions of one column"


@dataclass(frozen=True)
class Origin:
    raw: int
    categories: tuple[Any, ...] | None = None  # The first encoder on the way has these.
    imputed: tuple[Any, ...] = ()  # Imputers before it took these for missing.
    scaled: bool = False
    function: str | None = None  # This step might not keep the order of its input.
    is_binned: bool = False
    edges: tuple[float, ...] = ()  # It may jump at these raw numbers.

    def encoded(self, categories: Any) -> Origin:
        """Bins are numbers still."""
        if self.categories is not None or self.is_binned:
            return self
        require(
            not self.scaled, "Cannot fold an encoder that follows a scaler. Encode the raw column."
        )
        values = np.asarray(categories, object).tolist()
        stand_ins = [
            value for value in self.imputed if not is_missing(value) and value not in values
        ]
        return replace(self, categories=(*values, *stand_ins))


def traced(step: Any, inputs: list[Origin]) -> list[Origin]:
    """Exact types only: a subclass could compute anything."""
    kind = type(step)
    if (
        step is None
        or step == "passthrough"
        or (kind is preprocessing.FunctionTransformer and step.func is None)
    ):
        return inputs
    if hasattr(step, "fit_resample"):
        return inputs
    if kind is FeatureUnion and not step.transformer_weights:
        parts = (traced(inner, inputs) for _, inner in step.transformer_list if inner != "drop")
        return [origin for part in parts for origin in part]
    if isinstance(step, SelectorMixin):
        return [
            origin for origin, is_kept in zip(inputs, step.get_support(), strict=True) if is_kept
        ]
    if kind is preprocessing.FunctionTransformer:
        return _through_function(step, inputs)
    if kind is preprocessing.KBinsDiscretizer:
        return [
            replace(origin, is_binned=True, edges=(*origin.edges, *edges[1:-1]))
            for origin, edges in zip(inputs, step.bin_edges_, strict=True)
            for _ in range(1 if step.encode == "ordinal" else len(edges) - 1)
        ]
    if kind is preprocessing.TargetEncoder:
        width = len(step.classes_) if step.target_type_ == "multiclass" else 1
        return [
            o
            for o in map(Origin.encoded, inputs, step.categories_, strict=True)
            for _ in range(width)
        ]
    if kind is MissingIndicator and pd.isna(step.missing_values):
        return [inputs[index] for index in step.features_]
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            inputs = traced(inner, inputs)
        return inputs
    if kind is ColumnTransformer:
        require(
            not step.transformer_weights,
            "Cannot fold a ColumnTransformer with transformer_weights.",
        )
        taken = step._transformer_to_input_indices
        parts = (
            traced(inner, [inputs[i] for i in taken[name]])
            for name, inner, _ in step.transformers_
            if inner != "drop" and taken[name]
        )
        return [origin for part in parts for origin in part]
    if kind in (*_SCALERS, *_CURVES):
        return [replace(origin, scaled=True) for origin in inputs]
    if kind is SimpleImputer:
        return _imputed(step, inputs)
    if kind is preprocessing.OrdinalEncoder:
        return list(map(Origin.encoded, inputs, step.categories_, strict=True))
    if kind is preprocessing.OneHotEncoder:
        return [
            origin.encoded(step.categories_[i])
            for i, origin in enumerate(inputs)
            for _ in range(_one_hot_width(step, i))
        ]
    raise TreecompError(
        f"Cannot fold {kind.__name__} into rules, which test one raw column at a time. "
        f"The steps that can be folded are {_SUPPORTED}."
    )


def _through_function(step: Any, inputs: list[Origin]) -> list[Origin]:
    """A cell's result must stay the same when the other columns and rows change."""
    name = f"FunctionTransformer({getattr(step.func, '__name__', 'func')})"

    def results(cells: Any) -> Any:
        labels = getattr(step, "feature_names_in_", None)
        with np.errstate(all="ignore"):
            table = step.transform(cells if labels is None else pd.DataFrame(cells, columns=labels))
        return np.asarray(table.toarray() if hasattr(table, "toarray") else table, float)

    random = np.random.default_rng(0)
    cells, others = 10 ** random.uniform(-2, 5, (2, 40, len(inputs)))
    try:
        usual = results(cells)
        is_own = usual.shape == cells.shape and np.allclose(
            results(cells[:5]), usual[:5], 1e-12, 0, True
        )
        for column in range(len(inputs) if is_own else 0):
            mixed = results(np.where(np.arange(len(inputs)) == column, cells, others))
            is_own &= np.array_equal(mixed[:, column], usual[:, column], equal_nan=True)
    except Exception as error:  # It is the user's own code.
        raise TreecompError(
            f"Cannot fold {name} into rules. On numbers it fails: {error}"
        ) from None
    require(is_own, f"Cannot fold {name} into rules, since it mixes columns or rows.")
    if np.array_equal(usual, cells):
        return [replace(origin, function=name) for origin in inputs]
    return [replace(origin, scaled=True, function=name) for origin in inputs]


def _imputed(imputer: Any, inputs: list[Origin]) -> list[Origin]:
    stand_in = imputer.missing_values
    is_number = isinstance(stand_in, Real) and not pd.isna(stand_in)
    require(
        not is_number or not any(o.scaled and o.categories is None for o in inputs),
        f"Cannot fold a SimpleImputer for {stand_in!r} that follows a scaler. Impute first.",
    )
    marked = [
        origin
        if origin.categories is not None
        else replace(
            origin,
            imputed=(*origin.imputed, stand_in),
            edges=(*origin.edges, *[stand_in] * is_number),
        )
        for origin in inputs
    ]
    kept = [
        origin
        for origin, fill in zip(marked, imputer.statistics_, strict=True)
        if imputer.keep_empty_features or fill == fill
    ]
    return kept + [
        marked[index] for index in (imputer.indicator_.features_ if imputer.add_indicator else ())
    ]


def _one_hot_width(encoder: Any, index: int) -> int:
    infrequent = getattr(encoder, "infrequent_categories_", None)
    merged = 0 if infrequent is None or infrequent[index] is None else len(infrequent[index]) - 1
    dropped = encoder.drop_idx_ is not None and encoder.drop_idx_[index] is not None
    return len(encoder.categories_[index]) - merged - dropped
