import os
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from engines import module, program
from random_models import mixed_table

import treecomp
from treecomp import TreecompError
from treecomp.database import fetching
from treecomp.database.in_place import binning, spark, survey

KINDS = {"x": "number", "n": "code", "s": "text", "b": "boolean", "y": "code", "w": "number"}


@pytest.fixture(params=["duckdb", "postgres", "spark"])
def counting_engine(request, engine_named):
    return engine_named(request.param)


def load(engine, data, kinds=KINDS):
    data = data.astype({name: "Int64" for name, kind in kinds.items() if kind == "code"})
    engine.load(kinds, data.astype(object).where(data.notna(), None).to_dict("records"))
    return {"data": engine.connection, "table": "t", "target": "y", "in_place": True}


def awkward(seed, **shape):
    data = mixed_table(seed, **shape)
    return data.assign(s=data.s.replace({"v0": "it's", "v1": "V2", "v3": "v2 ", "v4": ""}))


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {}),
        (4, {"weights": "w", "criterion": "entropy", "categorical": ["n"]}),
        (3, {"class_weight": "balanced", "max_leaves": 9, "min_leaf": 5}),
        (0, {"min_leaf": 3}),
        (0, {"weights": "w"}),
    ],
    ids=str,
)
def test_in_place_gives_the_rules_of_the_learner_in_memory(counting_engine, classes, options):
    data = awkward(classes, rows=500, classes=classes, levels=6 + 4 * classes)
    options = options | {
        "prune": "none",
        "features": list("xnsb"),
        "max_depth": 4 if counting_engine.name == "spark" else None,
    }
    model = treecomp.learn(
        **load(counting_engine, data, KINDS | {"y": "code" if classes else "number"}), **options
    )
    assert model.to_rules() == treecomp.learn(data, "y", **options).to_rules()
    assert "in place" in model.summary.data


def continuous(rows, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "a": rng.normal(size=rows),
            "b": rng.lognormal(size=rows) * (rng.random(rows) < 0.6),
            "c": rng.random(rows),
        }
    )
    data["y"] = data.a + np.log1p(data.b) + rng.normal(size=rows) * 0.5 > 0.5
    return data.assign(a=data.a.mask(rng.random(rows) < 0.05))


def test_continuous_columns_lose_next_to_nothing(counting_engine, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 10_000)
    monkeypatch.setattr(binning, "_ALWAYS_GROUPED", 0)
    data, test = continuous(120_000, 0), continuous(200_000, 1)
    source = load(counting_engine, data, dict.fromkeys("abc", "number") | {"y": "boolean"})
    model = treecomp.learn(**source, ignore="row_id", max_depth=6)
    assert (model.predict(test) == test.y).mean() > (
        treecomp.learn(data, "y", max_depth=6).predict(test) == test.y
    ).mean() - 0.003
    assert model.predict_rule(data).value_counts().to_dict() == {
        rule.id: rule.rows for rule in model.tree.rules
    }


@pytest.mark.parametrize(
    "options",
    [
        {"in_place": True},
        {"in_place": True, "prune": "reduced_error"},
        {"in_place": True, "target": "c", "weights": "b"},
        {},
    ],
    ids=str,
)
def test_the_order_of_rows_does_not_matter(options):
    data, texts = continuous(5000, 0), set()
    for seed in range(3):
        with duckdb.connect() as connection:
            connection.register("t", data.sample(frac=1, random_state=seed))
            texts.add(
                treecomp.learn(
                    connection, **{"target": "y", "table": "t", "max_depth": 6} | options
                ).to_json()
            )
    assert len(texts) == 1


def test_repeated_rows_are_held_out_on_both_sides(engine_named):
    data = pd.DataFrame({"s": list("abcdefgh") * 50, "y": list(range(8)) * 50})
    model = treecomp.learn(**load(engine_named("duckdb"), data, {"s": "text", "y": "code"}))
    assert model.n_leaves == 8 and "1.000 on a held-out" in model.summary.score
    assert 'Left out "row_id": a running row number' in str(model.summary)


def test_each_level_costs_one_scan_and_only_counts_leave(engine_named):
    engine, sizes = engine_named("duckdb"), []
    source = load(engine, awkward(0, rows=50_000))

    class Watched:
        def cursor(self):
            return self

        def execute(self, sql):
            assert sql.startswith("SELECT")
            self.rows = engine.connection.execute(sql).fetchall()
            self.description = engine.connection.description
            sizes.append(len(self.rows))

        def fetchall(self):
            return self.rows

        def close(self):
            pass

    Watched.__module__, scans = "duckdb", []
    for depth in (2, 5):
        sizes.clear()
        treecomp.learn(**source | {"data": Watched()}, prune="none", max_depth=depth)
        scans.append(len(sizes))
    assert scans[1] - scans[0] == 3 and max(sizes) < 5000


def test_a_small_table_is_fetched(engine, penguins):
    if engine.name == "clickhouse":
        pytest.skip("the tests' own ClickHouse driver is unknown to treecomp")
    data = penguins.astype({"flipper_length_mm": float})
    kinds = {
        name: "text" if data[name].dtype.kind == "O" else "code" if name == "year" else "number"
        for name in data
    }
    load(engine, data, kinds)
    model = treecomp.learn(
        engine.url or engine.connection, "species", query="SELECT * FROM t;", algorithm="c45"
    )
    assert model.to_rules() == treecomp.learn(data, "species", algorithm="c45").to_rules()
    assert "fetched and learned exactly" in model.summary.data


def test_a_large_table_is_learned_in_place_from_the_command_line(cli, monkeypatch):
    monkeypatch.setattr(fetching, "MOST_FETCHED_ROWS", 100)
    with duckdb.connect("d.duckdb") as connection:
        connection.from_df(
            continuous(2000, 0).assign(
                day=pd.Timestamp("2024"), name=[f"n{i}" for i in range(2000)]
            )
        ).create("t")
        connection.execute("COPY t TO 't.parquet'")
    before = Path("d.duckdb").read_bytes()
    for source, out in [
        ("duckdb:///d.duckdb --table t", "a.rules"),
        ("duckdb:// --table t.parquet", "b.rules"),
    ]:
        status, told, notices = cli(
            "learn", "--db", *source.split(), "--target", "y", "--max-depth", "3", "-o", out
        )
        assert (
            status == 0
            and "in place" in told
            and '"day": dates' in notices
            and '"name": an identifier' in notices
        )
    assert (
        Path("a.rules").read_text() == Path("b.rules").read_text()
        and Path("d.duckdb").read_bytes() == before
    )
    for option, name in [
        ("--algorithm", "c45"),
        ("--algorithm", "id3"),
        ("--prune", "error_based"),
    ]:
        status, _, err = cli(
            "learn", "--db", "duckdb:///d.duckdb", "--table", "t", "--target", "y", option, name
        )
        assert status == 2 and f'"{name}"' in err and "in place" in err


def test_a_lost_connection_is_a_clear_error(engine_named):
    engine = engine_named("postgres")
    load(engine, awkward(0, rows=200))

    def cut_off(_, stage):
        if "Level 2" in stage:
            engine.rows(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE "
                "pid <> pg_backend_pid() AND usename = 'tester' AND datname = 'postgres'"
            )

    with pytest.raises(TreecompError, match=r"query on postgres failed.*connection"):
        treecomp.learn(db=engine.url, table="t", target="y", in_place=True, progress=cut_off)


def test_spark_counts_alike_in_sparse_tables_and_many_partitions(engine_named, monkeypatch):
    source = load(engine_named("spark"), awkward(0, rows=400, classes=0), KINDS | {"y": "number"})
    options = {"weights": "w", "max_depth": 2, "ignore": "row_id"}
    usual = treecomp.learn(**source, **options)
    monkeypatch.setattr(spark, "_MOST_DENSE", 0)
    frame = source["data"].table("t").repartition(5)
    assert treecomp.learn(frame, "y", in_place=True, **options).to_json() == usual.to_json()


def test_spark_connect_needs_no_treecomp_on_its_executors(tmp_path):
    module("pyspark"), module("grpc"), program("java")
    (tmp_path / "treecomp.py").write_text("raise ImportError('not on an executor')")
    (python := tmp_path / "python").write_text(
        f'#!/bin/sh\ncd "{tmp_path}" && exec "{sys.executable}" "$@"\n'
    )
    python.chmod(0o755)
    (data := awkward(0, rows=300)).to_parquet(tmp_path / "t.parquet")
    script = f"""
import treecomp
from pyspark.sql import SparkSession
options = {{"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}}
session = SparkSession.builder.remote("local[2]").config(map=options).getOrCreate()
assert "connect" in type(session).__module__
frame = session.read.parquet("{tmp_path}/t.parquet")
treecomp.learn(frame, "y", in_place=True, max_depth=2, prune="none").save("{tmp_path}/m.json")
session.stop()
"""
    environment = os.environ | {"PYSPARK_PYTHON": str(python), "SPARK_LOCAL_IP": "127.0.0.1"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    in_memory = treecomp.learn(data, "y", max_depth=2, prune="none")
    assert treecomp.load(tmp_path / "m.json").to_rules() == in_memory.to_rules()


def test_a_spark_frame_is_learned_from_and_scored_natively(engine_named):
    engine, data = engine_named("spark"), awkward(0, rows=300)
    load(engine, data)
    frame, views = engine.connection.table("t"), engine.connection.catalog.listTables()
    model = treecomp.learn(frame, "y", in_place=True, max_depth=2, prune="none")
    scored = frame.withColumn("answer", model.to_spark()).orderBy("row_id")
    assert [row.answer for row in scored.collect()] == model.predict(data).tolist()
    assert "Python" not in scored._jdf.queryExecution().executedPlan().toString()
    assert engine.connection.catalog.listTables() == views
