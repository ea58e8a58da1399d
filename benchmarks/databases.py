"""Learning in place: DuckDB over Parquet, and Spark against MLlib."""

import subprocess
import sys
import tempfile

import duckdb
from harness import measure, report

import treecomp

COLUMNS = [f"x{index}" for index in range(10)]
_LEARN = """
import resource, sys, treecomp
model = treecomp.learn(db="duckdb://", table=sys.argv[1], target="y", max_depth=8)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, model.summary.score)
"""


def write_parquet(path, rows):
    """Six continuous columns, and four of small whole numbers."""
    columns = ", ".join(
        f"{'random()' if index < 6 else '(random() * 20)::INT'} AS {name}"
        for index, name in enumerate(COLUMNS)
    )
    label = "(x0 + x1 * x2 + x6 / 40 + random() / 2 > 1.25)::INT AS y"
    duckdb.sql(
        f"SET enable_progress_bar = false; COPY (SELECT *, {label} FROM (SELECT "
        f"{columns} FROM range({rows}))) TO '{path}'"
    )


def parquet():
    with tempfile.TemporaryDirectory() as folder:
        write_parquet(path := f"{folder}/t.parquet", 50_000_000)
        run = measure(
            lambda: subprocess.run(
                [sys.executable, "-c", _LEARN, path], check=True, capture_output=True, text=True
            ),
            1,
        )
    peak, score = run.result.stdout.strip().split(" ", 1)
    report("DuckDB, 50M x 10 Parquet, depth 8", run._replace(mebibytes=float(peak)), note=score)


def spark():
    from pyspark.ml.classification import DecisionTreeClassifier
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    options = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "12g",
        "spark.sql.shuffle.partitions": "2",
    }
    with (
        SparkSession.builder.master("local[2]").config(map=options).getOrCreate() as session,
        tempfile.TemporaryDirectory() as folder,
    ):
        session.sparkContext.setLogLevel("OFF")
        # The first round warms the JVM, mostly at our cost.
        for rows in (2_000_000, 2_000_000, 20_000_000):
            write_parquet(path := f"{folder}/{rows}.parquet", rows)
            frame = session.read.parquet(path)
            vectors = VectorAssembler(inputCols=COLUMNS, outputCol="features").transform(frame)
            ours = measure(lambda f=frame: treecomp.learn(f, "y", max_depth=8, prune="none"), 1)
            theirs = measure(
                lambda v=vectors: DecisionTreeClassifier(labelCol="y", maxDepth=8, maxBins=256).fit(
                    v
                ),
                1,
            )
            scored = theirs.result.transform(vectors.limit(1_000_000)).withColumn(
                "ours", ours.result.to_spark()
            )
            scores = scored.selectExpr("avg(int(ours = y))", "avg(int(prediction = y))").first()
            assert abs(scores[0] - scores[1]) < 0.003
            report(
                f"Spark, {rows:,} x 10, depth 8",
                ours,
                "MLlib",
                theirs,
                "accuracy {:.4f} against {:.4f}".format(*scores),
            )
