"""Counting in SQL: the tree so far becomes a CASE, and one GROUP BY counts all its nodes."""

from dataclasses import replace

import numpy as np

from treecomp.database.in_place.binning import Binned
from treecomp.database.in_place.counting import Counted
from treecomp.emit.sql import SqlOptions, SqlWriter
from treecomp.ir.kinds import CODE, NUMBER
from treecomp.ir.outputs import Request
from treecomp.ir.schema import Feature, Target
from treecomp.learning.conversion import Conversion
from treecomp.learning.fitting import Part
from treecomp.learning.grow.grown import Grown
from treecomp.learning.schema import Schema
from treecomp.support.arrays import Ints

_ROWS_OF = {Part.ALL: "n", Part.GROWING: "(n - held)", Part.HELD_OUT: "held"}


class Grouping:
    def __init__(self, binned: Binned) -> None:
        self.binned, self.database = binned, binned.survey.database
        self.relation = f"({binned.query()}{binned.survey.counting.fence})"

    def count(self, grown: Grown | None, part: Part, nodes: Ints | None, weighted: bool) -> Counted:
        binned, (leaf, node_of_rule) = self.binned, self._leaf(grown)
        counting, size = binned.survey.counting, _ROWS_OF[part]
        bins, key = "0", "leaf"
        if nodes is not None:
            places = enumerate(zip(binned.features, binned.offsets, strict=False))
            listed = (f"COALESCE(b{i}, {own.bins}) + {offset}" for i, (own, offset) in places)
            bins = counting.each_of.format(values=", ".join(listed))
            # Finished leaves share id 0. As a filter, this would have the bins computed twice.
            open_rules = ", ".join(map(str, np.flatnonzero(np.isin(node_of_rule, nodes)) + 1))
            key = f"CASE WHEN leaf IN ({open_rules}) THEN leaf ELSE 0 END"
        base = f"CAST({key} - 1 AS BIGINT) * {binned.cells * max(binned.classes, 1)}"
        carried, sums = [f"{bins} AS bin", f"{size} AS size"], ["sum(size)"]
        for index, amount in enumerate(binned.amounts(weighted)):
            carried.append(f"{counting.product.format(amount, size)} AS a{index}")
            sums.append(self.database.dialect.cast(f"sum(a{index})", float))
        if binned.classes:
            base += f" + y * {binned.cells}"
        else:
            carried.append("y")
            sums += ["min(y)", "max(y)"]
        routed = f"SELECT *, {leaf} AS leaf FROM {self.relation} AS binned{counting.fence}"
        wanted = f"{size} > 0 AND w > 0" if weighted else f"{size} > 0"
        found = self.database.rows(
            f"SELECT base + bin, {', '.join(sums)} FROM (SELECT {base} AS base, "
            f"{', '.join(carried)} FROM ({routed}) AS routed WHERE {wanted}) AS cells "
            "GROUP BY base + bin"
        )
        table = np.array(found, np.float64).reshape(len(found), 1 + len(sums))
        return Counted(table[table[:, 0] >= 0], node_of_rule)

    def _leaf(self, grown: Grown | None) -> tuple[str, Ints]:
        """The tree over bins, as SQL for a rule's id; and the node of each rule."""
        if grown is None:
            return "1", np.zeros(1, np.int64)
        sources, thresholds = self.binned.features, grown.routes.threshold.copy()
        for node in np.flatnonzero(grown.is_split & (thresholds < np.inf)).tolist():
            cuts = sources[grown.routes.feature[node]].cuts
            thresholds[node] = np.searchsorted(cuts, thresholds[node], side="right") - 1
        features = [
            Feature(f"b{index}", NUMBER)
            if source.kind.ordered
            else Feature(f"b{index}", CODE, tuple(range(source.bins)) or None)
            for index, source in enumerate(sources)
        ]
        shape = replace(grown, routes=grown.routes._replace(threshold=thresholds))
        conversion = Conversion(shape, Schema(Target("y"), features))  # Its answers do not matter.
        tree = conversion.tree()
        options = SqlOptions(
            self.database.dialect.name, types={f.name: "integer" for f in features}
        )
        return SqlWriter(tree, options).expression(Request(tree, ("rule",))), conversion.leaves
