"""Every feature, from files to files, through the library and as a command, small and large."""

import os
import tempfile
from contextlib import chdir
from functools import partial

import numpy as np
import pandas as pd
from growth import command
from harness import measure

import treecomp
from treecomp import learn, load

SIZES = {"small": (2_000, 20, 10), "large": (200_000, 2_000, 500)}  # rows, leaves and trees
TARGETS = ["python", "javascript", "c", "java", "go", "csharp", "r", "polars", "pmml"]


def loans(rows, seed):
    """Numbers, money, text, dates and gaps, with an outcome of about 8%."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 8)).round(3), columns=list("abcdefgh"))
    income, branch = rng.lognormal(10, 1, rows).round(), rng.zipf(1.5, rows) % 200
    risk = (
        table.a + table.b * table.c - np.log(income) / 2 + branch % 3 / 2 + rng.logistic(size=rows)
    )
    table["income"] = [f"${amount:,.0f}" for amount in income]
    table["branch"] = [f"branch {number}" for number in branch]
    table["opened"] = np.datetime64("2020-01-01") + rng.integers(1500, size=rows)
    table = table.mask(rng.random(table.shape) < 0.03)
    return table.assign(y=np.where(risk > risk.quantile(0.92), "bad", "good"))


def prepare(rows, leaves, trees):
    from lightgbm import LGBMClassifier

    (table := loans(rows, 0)).to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    table[: rows // 10].to_excel("t.xlsx", index=False)
    tree = learn("t.csv", "y", prune="none", max_leaves=leaves)
    tree.save("m.json"), tree.save("m.rules")
    learn(loans(rows, 1), "y", prune="none", max_leaves=leaves // 10, features=list("abc")).save(
        "few.json"
    )
    learn("t.csv", "y").save("pruned.json")
    peer = LGBMClassifier(n_estimators=trees, verbose=-1).fit(
        table[list("abcdefgh")], table.y == "bad"
    )
    peer.booster_.save_model("booster.txt")
    load("booster.txt").save("e.json")


def learning(words, **options):
    return f"learn t.csv -t y {words}", partial(learn, "t.csv", "y", **options)


def features():
    """By name: the command's arguments, and the library's call."""
    return {
        "learn": learning(""),
        "learn, Parquet": ("learn t.parquet -t y", lambda: learn("t.parquet", "y")),
        "learn, a workbook of a tenth the rows": (
            "learn t.xlsx -t y",
            lambda: learn("t.xlsx", "y"),
        ),
        "learn, c45": learning("--algorithm c45", algorithm="c45"),
        "learn, rules": learning("--algorithm rules", algorithm="rules"),
        "learn, dates and a trend": learning(
            "--dates opened --monotone a=increasing", dates="opened", monotone={"a": "increasing"}
        ),
        "learn, from a start": learning("--start pruned.json", start="pruned.json"),
        "learn, in place in DuckDB": (
            "learn --db duckdb:// --table t.parquet -t y --in-place --ignore income",
            lambda: learn(
                db="duckdb://", table="t.parquet", target="y", in_place=True, ignore="income"
            ),
        ),
        "explain": ("explain t.csv -t y", lambda: treecomp.explain("t.csv", "y")),
        "prune": ("prune pruned.json", lambda: load("pruned.json").pruning_table()),
        "simplify": (
            "simplify m.json -o o.rules",
            lambda: load("m.json").simplified().save("o.rules"),
        ),
        "imitate": ("imitate e.json t.csv", lambda: treecomp.imitate(load("e.json"), "t.csv")),
        "predict": ("predict m.json t.csv -o o.csv", lambda: load("m.json").predict("t.csv")),
        "evaluate": ("evaluate m.json t.csv", lambda: str(load("m.json").evaluate("t.csv"))),
        "refresh": ("refresh m.rules t.csv -o o.rules", lambda: load("m.rules").refreshed("t.csv")),
        "rules": ("rules m.json", lambda: load("m.json").rule_table()),
        "check": ("check m.rules", lambda: treecomp.check("m.rules")),
        "diff": ("diff m.json few.json", lambda: str(treecomp.diff("m.json", "few.json"))),
        "verify": ("verify m.json", lambda: treecomp.verify("m.json")),
        "verify, with the file": (
            "verify pruned.json t.csv",
            lambda: treecomp.verify("pruned.json", data="t.csv"),
        ),
        "show, SVG": ("show m.json -o o.svg", lambda: load("m.json").draw("o.svg")),
        "show, PNG": ("show pruned.json -o o.png", lambda: load("pruned.json").draw("o.png")),
        "report": ("report m.json t.csv -o o.html", lambda: load("m.json").report("t.csv")),
        "compile, SQL": (
            "compile m.json --to sql --dialect postgres",
            lambda: load("m.json").to_sql("postgres"),
        ),
        "compile, Excel": ("compile m.json -o o.xlsx", lambda: load("m.json").to_excel("o.xlsx")),
        **{
            f"compile, {to}": (
                f"compile m.json --to {to}",
                lambda to=to: load("m.json").compile(to),
            )
            for to in TARGETS
        },
        "ensemble, import": (
            "import booster.txt -o o.json",
            lambda: load("booster.txt").save("o.json"),
        ),
        "ensemble, predict": (
            "predict e.json t.csv -o o.csv",
            lambda: load("e.json").predict("t.csv"),
        ),
        "ensemble, reasons": (
            "predict e.json t.csv --output reasons -o o.csv",
            lambda: load("e.json").reasons("t.csv"),
        ),
        "ensemble, compile": (
            "compile e.json --to sql --dialect duckdb --table t",
            lambda: load("e.json").to_sql("duckdb", table="t"),
        ),
        "ensemble, verify": ("verify e.json", lambda: treecomp.verify("e.json")),
    }


def everything():
    """$ONLY may hold a part of the names to run."""
    for size, shape in SIZES.items():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            prepare(*shape)
            for name, (arguments, call) in features().items():
                if os.environ.get("ONLY", "") in name:
                    library, whole = measure(call, 2, 2), command(*arguments.split())
                    print(
                        f"{name + ', ' + size:48} library {library.seconds:7.3f} s | "
                        f"command {whole.seconds:6.2f} s {whole.mebibytes:5.0f} MiB",
                        flush=True,
                    )
