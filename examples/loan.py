"""CART on the loan table, its pruning table, and another tree from that table."""

from pathlib import Path

import treecomp

model = treecomp.learn(Path(__file__).with_name("loan.csv"), "拖欠贷款", prune="cost_complexity")
print(model.pruning_table())
print(model.pruned(row=0))
