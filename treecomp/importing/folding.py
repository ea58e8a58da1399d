"""Folding a pipeline's steps into the tests that follow them, so that these speak of raw columns.

Nothing of scikit-learn's arithmetic is written again here. Its own steps transform trial values:
each category, and for numbers a bisection over all floats.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, reduce
from math import inf, nan
from operator import or_
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context

from treecomp.importing.fitted import Fitted, Given, Test, feature_of, is_missing, refusal, with_gap
from treecomp.importing.preimages import Preimages
from treecomp.importing.provenance import Origin, traced
from treecomp.ir.kinds import BOOLEAN, NUMBER
from treecomp.ir.schema import Feature
from treecomp.ir.values import Categories, Numbers, ValueSet, before
from treecomp.support.errors import quoted, require

_NARROW = ("float32", "float16", "int16", "uint16", "int8", "uint8", "bool")


def folded(steps: Sequence[Any], fitted: Fitted, given: Given) -> Fitted:
    folding = _Folding(steps, fitted, given)
    if fitted.sparse_zeros_are_missing and folding.is_sparse:
        fitted = fitted.with_tests(
            lambda t: (t[0], with_gap(t[1], 0.0, 0.0)) if isinstance(t[1], Numbers) else t
        )
    folding.search({test for shape in fitted.shapes for test in shape.tests.values()})
    raw = fitted.with_tests(folding.raw_test)
    return replace(raw, features=folding.features, refused=folding.refused)


class _Folding:
    def __init__(self, steps: Sequence[Any], fitted: Fitted, given: Given) -> None:
        self.steps, self.labels = steps, getattr(steps[0], "feature_names_in_", None)
        count = getattr(steps[0], "n_features_in_", 0)
        require(count, f"{type(steps[0]).__name__} is not fitted. Call fit first.")
        names = given.names(self.labels, count)
        self.origins = [Origin(raw) for raw in range(count)]
        for step in steps:
            self.origins = traced(step, self.origins)
        fits = len(self.origins) == len(fitted.features)
        require(fits, "The pipeline's steps do not lead to the model's columns.")
        for column, values in fitted.categories().items():
            self.origins[column] = self.origins[column].encoded(values)
        self.origins_of = [[o for o in self.origins if o.raw == raw] for raw in range(count)]
        self.features = list(map(_feature, names, self.origins_of, strict=True))
        self.usual = [
            next((o.categories[0] for o in own if o.categories), 1.0) for own in self.origins_of
        ]
        self.singles: set[int] = set()  # The steps get these columns as float32.
        self._match_widths(given.data)
        self.is_sparse = hasattr(self._output({0: [self.usual[0]]}), "toarray")
        self.refused: dict[int, ValueSet] = {}
        self.preimages: Preimages
        self._row, self._known = cache(self._transformed_value), cache(self._transformed_known)

    def _match_widths(self, data: Any) -> None:
        """NumPy computes in float32 from narrow columns, which rounds to other sides of a cut."""
        if not isinstance(data, pd.DataFrame | np.ndarray):
            return
        rows = pd.DataFrame(data[:1000])
        if self.labels is not None and set(self.labels) <= set(rows.columns):
            rows = rows[self.labels]
        if rows.shape[1] != len(self.features):
            return
        types = {raw: str(dtype).lower() for raw, dtype in enumerate(rows.dtypes)}
        narrow = {
            r for r, own in types.items() if own in _NARROW and self.features[r].kind is NUMBER
        }
        if not narrow:
            return
        columns = [column for column, origin in enumerate(self.origins) if origin.raw in narrow]
        expected = _dense(self._through_steps(rows))[:, columns].astype(float)
        trials = {raw: rows.iloc[:, raw].to_numpy(float, na_value=nan) for raw in narrow}
        for singles in ({raw for raw in narrow if types[raw] == "float32"}, narrow):
            self.singles = singles
            if np.array_equal(self.transformed(trials)[:, columns].astype(float), expected, True):
                return
        raise refusal("a pipeline that rounds so coarsely", "Fit it on columns of float64.")

    def _output(self, trials: Mapping[int, Any]) -> Any:
        """The model's input, for raw columns that hold the trial values or else a usual one."""
        size = max(map(len, trials.values()))
        columns = {}
        for raw, usual in enumerate(self.usual):
            cells = trials.get(raw, [usual])
            text = isinstance(usual, str) or (isinstance(cells, list) and None in cells)
            dtype = object if text else np.asarray(cells).dtype
            dtype = np.float32 if raw in self.singles else dtype
            with np.errstate(over="ignore"):
                columns[raw] = pd.Series(np.resize(np.array(cells, dtype), size), dtype=dtype)
        return self._through_steps(pd.DataFrame(columns))

    def _through_steps(self, table: Any) -> Any:
        table = table.to_numpy() if self.labels is None else table.set_axis(self.labels, axis=1)
        with (
            warnings.catch_warnings(),
            np.errstate(all="ignore"),
            config_context(assume_finite=True),
        ):
            warnings.simplefilter("ignore")
            for step in self.steps:
                table = step.transform(table)
        return table

    def transformed(self, trials: Mapping[int, Any]) -> Any:
        return _dense(self._output(trials))

    def _transformed_value(self, raw: int, value: Any) -> list[Any] | None:
        """None if the pipeline refuses the value."""
        try:
            return [
                None if is_missing(x) else x for x in self.transformed({raw: [value]})[0].tolist()
            ]
        except ValueError, TypeError:
            return None

    def _transformed_known(self, raw: int) -> dict[Any, Any]:
        feature = self.features[raw]
        if feature.kind is BOOLEAN:  # An encoder may have seen only one of the two.
            return {truth: self._row(raw, truth) for truth in (False, True)}
        known = list(feature.categories or ())
        rows = self.transformed({raw: known}).tolist() if known else []
        return {
            value: [None if x != x else x for x in row]
            for value, row in zip(known, rows, strict=True)
        }

    def search(self, tests: set[Test]) -> None:
        """Find at once the raw numbers that lie below each bound in the tests."""
        bounds: dict[int, set[float]] = {}
        for column, left in tests:
            if isinstance(left, Numbers) and self.features[self.origins[column].raw].kind is NUMBER:
                ends = (
                    end for low, high in left.spans for end in (before(low), high)[low == -inf :]
                )
                bounds.setdefault(column, set()).update(ends)
        names = [feature.name for feature in self.features]
        self.preimages = Preimages(self.transformed, self.origins, names, bounds)

    def raw_test(self, test: Test) -> Test:
        column, left = test
        raw = self.origins[column].raw
        if self.features[raw].kind is NUMBER:
            assert isinstance(left, Numbers)
            parts = [self.preimages.within(column, *span) for span in left.spans]
            parts += [self.preimages.gaps[column]] if left.missing else []
            values = reduce(or_, parts) if parts else Numbers(())
        else:
            values = self._categories(raw, column, left)
        return raw, values.with_missing(self._takes_missing(raw, column, left))

    def _takes(self, raw: int, row: Any, column: int, left: ValueSet, meaning: ValueSet) -> bool:
        if row is None:
            self.refused[raw] = self.refused.get(raw, meaning) | meaning
        return row is not None and row[column] in left

    def _categories(self, raw: int, column: int, left: ValueSet) -> ValueSet:
        feature, others = self.features[raw], False
        if feature.kind is not BOOLEAN:
            unseen = Categories(feature.kind.type, feature.known, True)
            others = self._takes(raw, self._row(raw, unseen.example()), column, left, unseen)
        listed = (
            value
            for value, row in self._known(raw).items()
            if self._takes(raw, row, column, left, feature.kind.among([value])) != others
        )
        return Categories(feature.kind.type, frozenset(listed), others)

    def _takes_missing(self, raw: int, column: int, left: ValueSet) -> bool:
        feature, origins = self.features[raw], self.origins_of[raw]
        stated = (value for o in origins for value in (*o.imputed, *(o.categories or ())))
        spellings = {repr(value): value for value in stated if is_missing(value)}
        rows = (self._row(raw, value) for value in spellings.values() or [nan])
        sides = {self._takes(raw, row, column, left, feature.kind.only_missing()) for row in rows}
        require(
            len(sides) == 1,
            f"The pipeline tells {' from '.join(spellings)} in {quoted(feature.name)}, "
            "and to a rule they are all missing. Spell missing values one way, and fit it again.",
        )
        return sides.pop()


def _dense(table: Any) -> Any:
    return table.toarray() if hasattr(table, "toarray") else np.asarray(table)


def _feature(name: str, origins: list[Origin]) -> Feature:
    if all(origin.categories is None for origin in origins):
        return Feature(name, NUMBER)
    feature = feature_of(name, [value for origin in origins for value in origin.categories or ()])
    require(
        feature.kind is BOOLEAN or all(origin.categories is not None for origin in origins),
        f"The pipeline uses {quoted(name)} both as categories and as a number. Use it one way.",
    )
    return feature
