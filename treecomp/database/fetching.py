"""Which columns of a table in a database take part in learning, and fetching them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from treecomp.data.frames import frame_of
from treecomp.data.roles import Assignment, Roles, is_name
from treecomp.database.relation import Relation
from treecomp.learning.summary import CAST_FIRST
from treecomp.support.errors import listing, quoted, require

MOST_FETCHED_ROWS, MOST_FETCHED_CELLS = 1_000_000, 10_000_000
_UNUSABLE = {"date": "dates", "other": "an unusable type" + CAST_FIRST}


class Selection(NamedTuple):
    places: Assignment
    names: list[str]  # These are the names of all the table's columns.
    left_out: dict[str, str]

    @staticmethod
    def of(relation: Relation, roles: Roles) -> Selection:
        require(
            all(r is None or is_name(r) for r in (roles.target, roles.weights, roles.counts)),
            "In a database, the target, the weights and the counts are columns. Name them.",
        )
        places, names = Assignment.of(relation.header, roles), list(relation.types)
        types = enumerate(relation.types.values())
        unusable = {index: _UNUSABLE[stored] for index, stored in types if stored in _UNUSABLE}
        unusable = {i: r for i, r in unusable.items() if r != "dates" or i not in places.insisted}
        for index, reason in unusable.items():
            needed = index in (places.target, places.weights, places.counts, *places.insisted)
            require(not needed, f"{quoted(names[index])} holds {reason}.")
        left_out = {names[index]: unusable[index] for index in places.features if index in unusable}
        usable = [index for index in places.features if index not in unusable]
        require(
            usable,
            f"{relation.title} has no column to learn from but {listing(left_out)}{CAST_FIRST}.",
        )
        return Selection(places._replace(features=usable), names, left_out)

    @property
    def needed(self) -> list[int]:
        places = self.places
        special = places.target, places.weights, places.counts
        return [index for index in (*places.features, *special) if index is not None]

    def roles_once_fetched(self, roles: Roles) -> Roles:
        """Only the needed columns are there by then."""
        features = [self.names[index] for index in self.places.features]
        categorical = [self.names[i] for i in self.needed if i in self.places.categorical]
        asked = None if roles.features is None else features
        return replace(roles, features=asked, ignore=(), categorical=categorical)

    def is_small(self, rows: int) -> bool:
        return rows <= MOST_FETCHED_ROWS and rows * len(self.needed) <= MOST_FETCHED_CELLS


def fetched(relation: Relation, names: Sequence[str]) -> pd.DataFrame:
    """Sorted, so that the folds of cross-validation do not depend on the engine's order."""
    query = f"SELECT {', '.join(map(relation.value, names))} FROM {relation.sql}"
    frame = frame_of(names, relation.database.rows(query))
    keys = [frame[name] if relation.types[name] else frame[name].map(_sort_key) for name in names]
    ranks = [pd.factorize(key, sort=True)[0] for key in reversed(keys)]
    return frame.iloc[np.lexsort(ranks)].reset_index(drop=True)


def _sort_key(cell: Any) -> Any:
    return cell.hex() if isinstance(cell, bytes) else cell
