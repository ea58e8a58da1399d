"""Jobs that could cost more than their size calls for, each at one and at ten times a size.

Each is a whole command, so its memory is the process's peak.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
from harness import Run, flights, report, synthetic

import treecomp

_MEASURED = """
import atexit, re, runpy, sys
status = lambda: re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
atexit.register(lambda: print(status(), file=sys.stderr))
runpy.run_module("treecomp", run_name="__main__")
"""


def command(*arguments):
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _MEASURED, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
    return Run(time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024, done.stdout)


def many_classes(folder, rows):
    features, labels = synthetic(rows, 5, classes=250)
    model = treecomp.learn(
        features[:50_000], labels[:50_000], task="classification", prune="none", max_depth=8
    )
    model.save(folder / "m.json")
    features.round(3).to_csv(folder / "t.csv", index=False)
    return (
        "predict",
        folder / "m.json",
        folder / "t.csv",
        "--output",
        "probability",
        "-o",
        folder / "o.csv",
    )


def many_categories(folder, rows):
    """A category for every ten rows, and 3% gaps."""
    rng, (features, labels) = np.random.default_rng(0), synthetic(rows, 5)
    shop = rng.integers(rows // 10, size=rows)
    features["shop"] = pd.Series(shop).map("s{}".format).mask(rng.random(rows) < 0.03)
    labels = np.where(rng.random(rows) < 0.9, shop % 2, labels)
    features.round(3).assign(y=labels).to_csv(folder / "t.csv", index=False)
    return "learn", folder / "t.csv", "-t", "y", "--algorithm", "c45"


def all_flights(folder, rows):
    table = flights().sample(rows, random_state=0)
    table.assign(late=table.pop("arr_delay") > 15).to_csv(folder / "t.csv", index=False)
    return "learn", folder / "t.csv", "-t", "late", "--algorithm", "c45"


def first_match(folder, rules):
    """Each rule has three random ranges, of ten features."""
    rng = np.random.default_rng(0)
    lines = [
        'target y: "a", "b", "c"',
        *(f"feature x{i}: number" for i in range(10)),
        "first match",
    ]
    for number in range(1, rules + 1):
        ranges = zip(rng.choice(10, 3, replace=False), rng.integers(80, size=3), strict=True)
        tests = " and ".join(f"x{i} > {low} and x{i} <= {low + 20}" for i, low in ranges)
        lines.append(f'rule {number}: if {tests} then "{rng.choice(list("abc"))}"')
    (folder / "m.rules").write_text("\n".join([*lines, 'otherwise "a"']))
    return "verify", folder / "m.rules"


def _saved_tree(path, leaves, seed):
    treecomp.learn(*synthetic(leaves * 15, seed=seed), prune="none", max_leaves=leaves).save(path)
    return path


def large_tree(folder, leaves):
    return "verify", _saved_tree(folder / "m.json", leaves, 0)


def two_trees(folder, leaves):
    return "diff", *(_saved_tree(folder / f"{seed}.json", leaves, seed) for seed in (0, 1))


def stray_cell(folder, row):
    workbook, (features, labels) = openpyxl.Workbook(), synthetic(200, 5)
    for cells in [[*features, "y"], *features.assign(y=labels).to_numpy().tolist()]:
        workbook.active.append(cells)
    workbook.active[f"Z{row}"] = "x"
    workbook.save(folder / "t.xlsx")
    return "learn", folder / "t.xlsx", "-t", "y"


JOBS = {
    many_classes: (30_000, 300_000),
    many_categories: (80_000, 800_000),
    all_flights: (33_678, 336_776),
    first_match: (30, 300),
    large_tree: (350, 3_500),
    two_trees: (350, 3_500),
    stray_cell: (104_858, 1_048_576),
}


def growth():
    for job, sizes in JOBS.items():
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                report(f"{job.__name__}, {size:,}", command(*job(Path(folder), size)))
