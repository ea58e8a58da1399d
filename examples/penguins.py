"""Learn which species a penguin is, and print the tree as rules, SQL and Python."""

from pathlib import Path

import treecomp

model = treecomp.learn(Path(__file__).with_name("penguins.csv"), target="species", max_leaves=4)

print(model, model.summary.score, sep="\n\n", end="\n\n")
print(model.to_rules())
print(model.to_sql("sqlite", table="penguins"))
print(model.to_python())
