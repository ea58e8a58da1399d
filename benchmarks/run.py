"""treecomp and its peers, side by side: python benchmarks/run.py [GROUP ...]

Each line gives our time and our rise in memory, the peer's, and the peer's time over ours.
An assertion stops the run if the answers disagree. "growth", "everything", "parquet" and "spark"
run only when named.
"""

import logging
import sys

import compiled
import databases
import growth
import learners
import processes
import risk
from features import everything
from harness import synthetic

import treecomp

USUAL = [
    learners.tall,
    learners.lightgbm,
    learners.predicting,
    learners.shapes,
    learners.text,
    learners.c45,
    learners.rules,
    learners.scaling,
    risk.ranking,
    compiled.python,
    compiled.sql,
    compiled.auditing,
    processes.reading,
    processes.startup,
    processes.first_run,
]
GROUPS = {
    group.__name__: group
    for group in [*USUAL, growth.growth, everything, databases.parquet, databases.spark]
}


def main(names):
    if unknown := set(names) - set(GROUPS):
        sys.exit(f"No group {', '.join(unknown)}. Choose from {', '.join(GROUPS)}.")
    logging.disable()
    features, labels = synthetic(50_000)
    for algorithm in ("cart", "c45"):  # compiling the kernels is timed by itself, under "startup"
        treecomp.learn(features, labels, algorithm=algorithm).predict(features)
    for group in map(GROUPS.get, names) if names else USUAL:
        group()


if __name__ == "__main__":
    main(sys.argv[1:])
