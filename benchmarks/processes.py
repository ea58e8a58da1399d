"""Reading files, and whole commands with their start-up."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import flights, in_turns, measure, report, synthetic

import treecomp

EXAMPLES = Path(__file__).parent.parent / "examples"


def _process(*arguments, **environment):
    return lambda: subprocess.run(
        [sys.executable, *map(str, arguments)],
        check=True,
        capture_output=True,
        env=os.environ | environment,
    )


def _command(*arguments, **environment):
    return _process("-m", "treecomp", *arguments, **environment)


def reading():
    features, labels = synthetic(1_000_000, 10)
    rng = np.random.default_rng(0)
    mixed = features.round(3).assign(
        x0=(features.x0 * 100).astype(int),
        x1=features.x1.mask(features.x1 > 2),
        x2=rng.choice(["north", "south", "east", "west"], len(labels)),
        x3=rng.choice([f"product {number}" for number in range(1000)], len(labels)),
        x4=features.x4 > 0,
    )
    small_numbers = (features * 10).astype(int)
    with tempfile.TemporaryDirectory() as folder:
        for name, table in [
            ("nycflights13", pd.concat([flights()] * 3)[: len(labels)].convert_dtypes()),
            ("17 digits", features.assign(y=labels)),
            ("4 decimals", features.round(4).assign(y=labels)),
            ("whole numbers", small_numbers.assign(y=labels)),
            ("mixed", mixed.assign(y=labels)),
        ]:
            table.to_csv(path := f"{folder}/table.csv", index=False)
            os.sync()  # or writing it out would take a core
            ours, theirs = in_turns(partial(treecomp.read_table, path), partial(pd.read_csv, path))
            pd.testing.assert_frame_equal(ours.result, theirs.result)
            report(f"read CSV, 1M x {table.shape[1]}, {name}", ours, "pandas", theirs)
        model = f"{folder}/m.json"
        report(
            "command: learn that file, depth 10",
            measure(
                _command(
                    "learn", path, "-t", "y", "--prune", "none", "--max-depth", 10, "-o", model
                )
            ),
        )
        report(
            "command: predict that file",
            measure(_command("predict", model, path, "-o", f"{folder}/scored.csv")),
        )


def startup():
    with tempfile.TemporaryDirectory() as folder:
        learn, rules = (
            ("learn", EXAMPLES / "penguins.csv", "-t", "species", "-o"),
            f"{folder}/m.rules",
        )
        report(
            "command: learn penguins, no compiled kernels",
            measure(_command(*learn, rules, NUMBA_CACHE_DIR=folder), 1),
        )
        report("command: learn penguins", measure(_command(*learn, rules)))
        report("command: --help", measure(_command("--help")))
        report(
            "command: compile",
            measure(_command("compile", rules, "--to", "sql", "--dialect", "sqlite")),
        )
        report("command: check", measure(_command("check", rules)))
        report("the README's example", measure(_process(EXAMPLES / "penguins.py")))


_FIT = """
import sys, pandas
table = pandas.read_csv(sys.argv[1])
labels = table.pop("y")
"""
_OURS = _FIT + "import treecomp; treecomp.learn(table, labels)"
_THEIRS = (
    _FIT
    + "import sklearn.tree as t; t.DecisionTreeClassifier().fit(pandas.get_dummies(table), labels)"
)


def first_run():
    """Whole processes. Each of ours starts with an empty cache of kernels."""
    features, labels = synthetic(20_000)
    mixed = features.assign(x1=pd.qcut(features.x1, 12).astype(str), y=labels * (features.x0 > 1))
    with tempfile.TemporaryDirectory() as folder:
        for name, table in [("numbers", features.assign(y=labels)), ("text, a rare class", mixed)]:
            table.to_csv(path := f"{folder}/table.csv", index=False)

            def cold(path=path):
                return _process("-c", _OURS, path, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))()

            ours, theirs = in_turns(cold, _process("-c", _THEIRS, path), patience=40)
            report(f"first learn, 20,000 x 20, {name}", ours, "scikit-learn", theirs)
            later = measure(_process("-c", _OURS, path, NUMBA_CACHE_DIR=folder), 3, patience=30)
            report("  a later one", later, "scikit-learn", theirs)
