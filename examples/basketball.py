"""Why does the tree split on temperature first? Show the gain ratio of every candidate."""

from pathlib import Path

import treecomp

table = Path(__file__).with_name("basketball.csv")
options = {"target": "是否打篮球", "algorithm": "id3", "criterion": "gain_ratio"}

working = treecomp.explain(table, **options)
print(working[["path", "feature", "gain", "gain_ratio", "winner", "tie"]].round(4).to_string())
print(treecomp.learn(table, **options).to_dict())
