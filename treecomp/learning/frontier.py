"""The rows at the open nodes of a growing tree, in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from treecomp import limits
from treecomp.errors import require
from treecomp.jit import Workers
from treecomp.learning.entries import Manner, Rows, Tally
from treecomp.learning.partition import Moves, Plan, move_entries, move_rows, tally_rows
from treecomp.learning.search import FIELDS, KNOWN, PLACE, search
from treecomp.walk import Columns, Floats, Ints


class Division(NamedTuple):
    """A level's splits. Values are named by tokens, which the frontier can look up."""

    children: Ints  # how many each split has
    details: Ints  # see Moves
    listed: Ints


class Frontier(Protocol):
    """What the grower needs of the data, wherever that lives."""

    tally: Tally

    def search(self, nodes: Ints) -> Floats:
        """The best candidate by column and node."""

    def divide(self, nodes: Ints, columns: Ints, candidates: Floats) -> Division:
        """Split these nodes, and make their children the frontier."""

    def values(self, columns: Ints, tokens: Ints) -> Floats: ...


@dataclass(frozen=True)
class Layout:
    """What stays the same from level to level."""

    columns: Sequence[Floats]
    levels: Ints
    width: int  # of a count table
    manner: Manner
    close: tuple[Ints, Floats]


def tally_of(rows: Rows, starts: Ints, width: int, logarithmic: bool, workers: Workers) -> Tally:
    count = len(starts) - 1
    tally = Tally(np.zeros((count, width)), np.zeros(count), np.zeros(count))
    workers.stripe(tally_rows, len(rows.origin), rows, starts, logarithmic, tally)
    return tally


def look_up(columns: Columns, features: Ints, rows: Ints) -> Floats:
    values, order = np.empty(len(rows)), np.argsort(features, kind="stable")
    used, starts = np.unique(features[order], return_index=True)
    for feature, chosen in zip(used.tolist(), np.split(order, starts[1:]), strict=False):
        values[chosen] = columns[feature][rows[chosen]]
    return values


class SortedFrontier:
    """It rearranges the entries that it is given."""

    def __init__(
        self,
        layout: Layout,
        entries: Ints,
        rows: Rows,
        workers: Workers,
        starts: Ints | None = None,
    ) -> None:
        self.layout, self.entries, self.workers = layout, entries, workers
        self._unmoved: tuple[Ints, Plan, Moves] | None = None
        self._enter(rows, np.array([0, len(rows.origin)]) if starts is None else starts)

    def _enter(self, rows: Rows, starts: Ints) -> None:
        self.rows, self.starts = rows, starts
        self.tally = tally_of(
            rows, starts, self.layout.width, self.layout.manner.logarithmic, self.workers
        )

    def search(self, nodes: Ints) -> Floats:
        layout, work = self.layout, len(self.entries) * len(self.rows.origin)
        if self._unmoved:  # put off until now, because the last level and leaves need no entries
            old_starts, plan, moves = self._unmoved
            wanted = np.zeros(len(plan.node), bool)
            wanted[plan.first_child.searchsorted(nodes, side="right") - 1] = True
            target = self.entries
            if (np.diff(plan.first_row) > np.diff(old_starts)[plan.node]).any():
                target = np.empty((len(target), len(self.rows.origin)), np.uint32)
            self.workers.stripe(
                move_entries,
                work,
                self.entries,
                old_starts,
                plan,
                moves,
                wanted.nonzero()[0],
                target,
            )
            self.entries, self._unmoved = target, None
        found = np.zeros((len(self.entries), len(nodes), FIELDS))
        self.workers.stripe(
            search,
            work,
            self.entries,
            layout.levels,
            layout.close,
            self.rows,
            self.starts,
            self.tally,
            nodes,
            layout.manner,
            found,
        )
        return found

    def divide(self, nodes: Ints, columns: Ints, candidates: Floats) -> Division:
        layout, size = self.layout, len(self.rows.origin)
        categorical = layout.levels[columns] > 0
        children, lengths = np.full(len(nodes), 2), self.starts[nodes + 1] - self.starts[nodes]
        if layout.manner.multiway:
            branches = np.where(categorical, candidates[:, PLACE], 2).astype(np.int64)
            known = candidates[:, KNOWN].astype(np.int64)
            lengths = known + (lengths - known) * branches
            children = branches + categorical  # the last one is for unseen values
        plan = Plan(nodes, columns, candidates, _starts(children), _starts(lengths))
        total = int(plan.first_row[-1])
        require(
            total <= size or total * (len(self.entries) + 10) <= limits.FRACTIONAL_CELLS,
            "Sharing rows with missing values among so many branches passes the limit of "
            f'{limits.FRACTIONAL_CELLS:,} cells. Use algorithm "cart", or ignore '
            "the many-valued columns.",
        )
        moves = Moves(
            self.rows.blank(total),
            np.full(plan.first_child[-1] + 1, total),
            np.empty(size, np.int32),
            np.empty(size, np.int32),
            np.zeros((len(nodes), 4), np.int32),
            np.full((size * bool(categorical.any()), 3), -1, np.int32),
        )
        self.workers.stripe(
            move_rows,
            size * 2,
            self.entries,
            layout.levels,
            self.rows,
            self.starts,
            self.tally,
            layout.manner,
            plan,
            moves,
        )
        self._unmoved = self.starts, plan, moves
        self._enter(moves.rows, moves.starts)
        return Division(children, moves.details, moves.listed[moves.listed[:, 0] >= 0])

    @property
    def branch_taken(self) -> Ints:
        """Just after `divide`, the branch of each former row; -1 if it was shared."""
        assert self._unmoved
        return self._unmoved[2].branch

    def values(self, columns: Ints, tokens: Ints) -> Floats:
        return look_up(self.layout.columns, columns, tokens)


def _starts(lengths: Ints) -> Ints:
    starts = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=starts[1:])
    return starts
