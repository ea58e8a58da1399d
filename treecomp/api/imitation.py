"""`imitate`: a small tree that answers like a larger model."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from treecomp.api.learning import read_table
from treecomp.api.model import Model, Summary, model_of
from treecomp.api.task import Task, features_in_file, kinds_as_options
from treecomp.data.frames import as_frame
from treecomp.data.header import Header, name_by_position
from treecomp.data.options import ReadArguments
from treecomp.data.readers.opening import is_path
from treecomp.learning.mixing import mixed_rows
from treecomp.predict.recount import Recount
from treecomp.support.errors import TreecompError, counted, require

_SYNTHETIC_ROWS = 40_000
_FEWEST_ROWS, _MOST_HELD_OUT = 10, 2_000
_LIKELIEST = 3  # A row teaches the probabilities of so many classes.


def imitate(
    teacher: Any,
    data: Any,
    *,
    max_leaves: int = 16,
    target: str | None = None,
    seed: int = 0,
    **read_options: Unpack[ReadArguments],
) -> Model:
    """Fit a tree to a teacher's probabilities or values. Its summary tells its fidelity.

    Args:
        teacher: A treecomp model or its file, or any object with `predict_proba` or `predict`.
        data: Real rows, as a frame, an array or a file. They need no labels.
        max_leaves: The size of the tree.
        target: The column of true answers, if there is one. The rules then count those.
        seed: It picks the held-out rows, and mixes the synthetic ones.
    """
    teacher = _Teacher(model_of(teacher) if is_path(teacher) else teacher)
    if is_path(data):
        table = read_table(
            data,
            target=target,
            categorical=teacher.kinds["categorical"],
            numeric=teacher.kinds["numeric"],
            **read_options,
        )
    else:
        table = _frame(data)
    require(len(table) >= _FEWEST_ROWS, f"Imitating needs {_FEWEST_ROWS} real rows at least.")
    name = target or (teacher.model.body.target.name if teacher.model else "label")
    Header("The data", list(table.columns)).locate([target] if target else [])
    real, random = teacher.inputs(table, name), np.random.RandomState(seed % 2**32)
    is_held_out = random.permutation(len(real)) < min(len(real) // 5, _MOST_HELD_OUT)
    seen = real[~is_held_out]
    rows = pd.concat([seen, mixed_rows(seen, _SYNTHETIC_ROWS, random)], ignore_index=True)
    lesson, answers, weights, task = teacher.lesson(rows)
    options = {"features": list(real), "task": task, "prune": "none", **teacher.kinds}
    arguments = {"target": pd.Series(answers, name=name), "weights": weights}
    tree = Task.of(options | arguments | {"max_leaves": max_leaves}).learn(lesson).tree
    said = teacher.answers(real)
    if is_path(data):  # The spellings come from the file itself.
        spelt = features_in_file(data, tree.features, said, {"task": task, **read_options})
        pairs = zip(tree.features, spelt, strict=True)
        tree = replace(tree, features=tuple(replace(f, spelling=own.spelling) for f, own in pairs))
    student = Model(tree)
    fidelity = student.evaluate(real.assign(**{name: said})[is_held_out]).metrics
    labelled = real.assign(**{name: table.get(name, said)})
    recounted = Recount(student.predictor, {}, weights=False).read(labelled).rules()
    rules = tuple(
        replace(new, shares=_shares(old.probabilities(tree.target)))
        for old, new in zip(tree.rules, recounted, strict=True)
    )
    tree = replace(tree, rules=rules)
    measure, figure = ("agreement", "accuracy") if tree.target.classes else ("R²", "r2")
    told = Summary(
        f"Learned from {counted(len(seen), 'real row')} and {_SYNTHETIC_ROWS:,} synthetic ones.",
        f"{counted(len(rules), 'leaf', 'leaves')}, depth {tree.depth}; fidelity ({measure} with "
        f"the teacher) {fidelity[figure]:.3f} on {counted(int(fidelity['rows']), 'held-out row')}.",
        tuple(tree.cautions()),
    )
    return Model(tree, summary=told)


def _frame(data: Any) -> pd.DataFrame:
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return pd.DataFrame(data, columns=list(map(name_by_position, range(data.shape[1]))))
    data = data.collect() if type(data).__name__ == "LazyFrame" else data
    frame = data.to_pandas() if hasattr(data, "to_pandas") else as_frame(data)
    return frame.rename(columns=str).reset_index(drop=True)


def _shares(chances: tuple[float, ...]) -> tuple[float, ...] | None:
    return tuple(float(f"{chance:.6g}") for chance in chances) if len(chances) else None


class _Teacher:
    def __init__(self, given: Any) -> None:
        can_answer = hasattr(given, "predict_proba") or hasattr(given, "predict")
        require(
            can_answer,
            f"A teacher needs predict_proba or predict, and a {type(given).__name__} has neither.",
        )
        self.given, self.model = given, given if isinstance(given, Model) else None
        tested = [self.model.body.features[i] for i in self.model.body.used] if self.model else []
        self.names = (
            [f.name for f in tested] if self.model else getattr(given, "feature_names_in_", None)
        )
        self.kinds = kinds_as_options(tested)
        self.has_chances = (
            bool(self.model.classes) if self.model else hasattr(given, "predict_proba")
        )

    def inputs(self, table: pd.DataFrame, target: str) -> pd.DataFrame:
        if self.names is None:
            return table.drop(columns=target, errors="ignore")
        require(len(self.names), "The teacher tests no feature, so there is nothing to imitate.")
        places = Header("The data", list(table.columns)).locate(list(self.names))
        return table.iloc[:, places].set_axis(list(self.names), axis=1)

    def _ask(self, method: str, rows: pd.DataFrame) -> Any:
        """scikit-learn warns if an estimator that was fitted without names is given some."""
        is_nameless = self.names is None and hasattr(self.given, "n_features_in_")
        try:
            answers = getattr(self.given, method)(rows.to_numpy() if is_nameless else rows)
        except (ValueError, TypeError, KeyError) as error:
            cause = str(error).partition("\n")[0]
            raise TreecompError(f"The teacher cannot answer for these rows: {cause}") from error
        return np.asarray(answers)

    def _classes(self, count: int) -> Any:
        own = self.model.classes if self.model else getattr(self.given, "classes_", range(count))
        return np.array(list(own), object)

    def answers(self, rows: pd.DataFrame) -> Any:
        if self.has_chances and not hasattr(self.given, "predict"):
            chances = self._ask("predict_proba", rows)
            return self._classes(chances.shape[1])[chances.argmax(axis=1)]
        answers = self._ask("predict", rows)
        require(answers.size == len(rows), "The teacher must give one answer for each row.")
        return answers.ravel()

    def lesson(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, Any, Any, str]:
        """Rows, answers, weights and the task. A row comes once for each of its likely classes."""
        if not self.has_chances:
            answers = self.answers(rows)
            return (
                rows,
                answers,
                None,
                "regression" if answers.dtype.kind == "f" else "classification",
            )
        chances = self._ask("predict_proba", rows)
        least = np.sort(chances, axis=1)[:, -min(_LIKELIEST, chances.shape[1]), None]
        is_taught = (chances >= least) & (chances > 0)
        is_taught[0] = True  # Thus every class is one of the tree's.
        row, label = np.nonzero(is_taught)
        lesson = rows.take(row).reset_index(drop=True)
        return lesson, self._classes(chances.shape[1])[label], chances[row, label], "classification"
