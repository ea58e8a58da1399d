"""The first `learn` after installing, which compiles the kernels side by side."""

import os
import subprocess
import sys

import numba
import numpy as np
import pandas as pd
import pytest

import treecomp
from treecomp.learning import rehearsal
from treecomp.support import jit


def signatures(calls):
    return {(kernel, *map(numba.typeof, arguments)) for kernel, arguments in calls}


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("even", {"features": ["a", "b"]}),
        ("even", {"weights": "w", "monotone": {"a": "increasing"}, "steps": {"b": 0.1}}),
        ("even", {"algorithm": "c45"}),
        ("even", {"algorithm": "id3"}),
        ("even", {"prune": "reduced_error", "counts": "w"}),
        ("rare", {"min_leaf": "2%"}),
        ("three", {"class_weight": "balanced"}),
        ("amount", {}),
    ],
)
def test_the_toy_table_needs_the_kernels_of_the_real_one(target, options, monkeypatch):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((200, 2)), columns=["a", "b"])
    data["c"], data["w"] = rng.choice(list("uvw"), 200), rng.integers(1, 4, 200)
    amount = data.a + data.b + (data.c == "u")
    targets = {"even": amount > 1.3, "rare": amount > 2.1, "three": amount.astype(int).astype(str)}
    data.loc[::9, "b"] = np.nan
    foreseen = []
    monkeypatch.setattr(jit, "cores", lambda: 2)
    monkeypatch.setattr(rehearsal, "has_empty_cache", lambda _: True)
    monkeypatch.setattr(rehearsal, "precompile", lambda calls, _: foreseen.extend(calls))
    with jit.rehearsing() as calls:
        treecomp.learn(data.assign(y=targets.get(target, amount)), "y", max_depth=3, **options)
    assert calls and signatures(foreseen) == signatures(calls)


SCRIPT = """
import sys, numpy as np, treecomp
from treecomp.support import jit
jit.cores = lambda: 2
sys.executable = sys.argv[1]
x, stages = np.random.default_rng(0).random((60_000, 4)), []
tell = lambda _, *stage: stages.extend(stage)
model = treecomp.learn(x, x.sum(axis=1) > 2, max_depth=3, prune="none", threads=8, progress=tell)
print(model.fingerprint, sum("Compiling the learner" in stage for stage in stages))
"""


def test_it_compiles_only_what_it_needs_with_or_without_help(tmp_path):
    def learned(cache, python=sys.executable):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        command = [sys.executable, "-c", SCRIPT, python]
        fingerprint, steps = subprocess.check_output(command, env=environment, timeout=300).split()
        kernels = sorted(path.name.split("-")[0] for path in (tmp_path / cache).rglob("*.nbc"))
        return (fingerprint, kernels), int(steps)

    (helped, some), (again, none) = learned("one"), learned("one")
    alone, every = learned("other", str(tmp_path / "python"))
    assert helped == again == alone and 0 == none < some < every
    assert [name for name in helped[1] if "find_" in name] == ["cuts.find_plain_cuts"]
