"""Trees held as arrays, as the learner grows them and the walk takes them."""

from typing import Any, NamedTuple

import numpy as np

from treecomp.support.arrays import Floats, Ints
from treecomp.support.jit import helper

UNSEEN = 0  # This is its place in Routes.next.


class Routes(NamedTuple):
    feature: Ints  # A leaf has -1.
    threshold: Floats
    next: Ints  # Each node has a child for low (or unseen), high and missing values.
    listed: Ints  # Each node's categories start and stop here, in the two arrays below.
    category: Ints  # They ascend within a node.
    goes: Ints

    @staticmethod
    def of(feature: Any, threshold: Any, next_nodes: Any, lists: Any) -> Routes:
        """`lists` has a row (node, category, child) for each category that a node names."""
        lists = np.asarray(lists, np.int32).reshape(-1, 3)
        owner, category, goes = lists[np.lexsort((lists[:, 1], lists[:, 0]))].T.copy()
        bounds = np.searchsorted(owner, np.arange(len(feature) + 1)).astype(np.int32)
        return Routes(
            np.asarray(feature, np.int32),
            np.asarray(threshold, np.float64),
            np.ascontiguousarray(next_nodes, np.int32),
            np.column_stack([bounds[:-1], bounds[1:]]),
            category,
            goes,
        )


@helper
def child_for(routes: Routes, node: int, value: float) -> Any:
    is_cut = not len(routes.category) or routes.listed[node, 0] == routes.listed[node, 1]
    if is_cut or value != value:
        way = int(value > routes.threshold[node]) + 2 * int(value != value)
        return routes.next[node, np.uint32(way)]
    start, count = routes.listed[node, 0], routes.listed[node, 1] - routes.listed[node, 0]
    while count > 1:
        half = count >> 1
        start += half * (routes.category[start + half] <= value)
        count -= half
    return routes.goes[start] if routes.category[start] == value else routes.next[node, UNSEEN]


def compacted(routes: Routes) -> tuple[Routes, list[int]]:
    """The routes with their features numbered from 0, and the features that those stand for."""
    splits = routes.feature >= 0
    used, renumbered = np.unique(routes.feature[splits], return_inverse=True)
    feature = routes.feature.copy()
    feature[splits] = renumbered
    return routes._replace(feature=feature), used.tolist()
