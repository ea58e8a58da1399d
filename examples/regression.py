"""A regression tree for a penguin's weight."""

from pathlib import Path

import treecomp

model = treecomp.learn(Path(__file__).with_name("penguins.csv"), target="body_mass_g")
print(model, model.summary.score, sep="\n")
