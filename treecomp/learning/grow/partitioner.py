"""From a level's chosen splits to the child of each row."""

from typing import Any, NamedTuple

import numpy as np

from treecomp.learning.grow.entries import (
    KNOWN,
    MISSING_LOW,
    NEW_VALUE,
    PLACE,
    ROW_SHIFT,
    Rows,
    Stats,
)
from treecomp.learning.grow.splitter import Layout
from treecomp.learning.grow.subsets import RARE
from treecomp.support.arrays import Floats, Ints, ranges, starts_of
from treecomp.support.jit import Workers, kernel

LOWER, UPPER, MISSING_BRANCH, UNSEEN_BRANCH = range(4)
NO_CHILD = -1  # Such a row is shared, or its node is not split.


class Division(NamedTuple):
    """A level's splits. Values are named by tokens, which the frontier can look up."""

    children: Ints  # Each split has so many.
    details: Ints  # Each split has the tokens beside its cut, and its two routes.
    listed: Ints  # Each category has its split, its token, and its branch.


class Runs(NamedTuple):
    """Stretches of entries that take one branch: the sides of a cut, a category, or the gaps."""

    split: Ints
    start: Ints
    stop: Ints
    branch: Ints


class Partition:
    """Places count through the entries of all columns, as if these lay end to end."""

    def __init__(
        self,
        layout: Layout,
        entries: Ints,
        sides: Ints,
        start: Ints,
        stop: Ints,
        columns: Ints,
        candidates: Floats,
    ) -> None:
        """Each split has its rows' start and stop, its column, and what the splitter found."""
        self.multiway, self.entries = layout.settings.multiway, entries.ravel()
        self.first = columns * entries.shape[1] + start
        self.end = self.first + stop - start
        place, known, missing_low = candidates[:, [PLACE, KNOWN, MISSING_LOW]].T.astype(np.int64)
        self.cut, self.first_gap = self.first + place, self.first + known
        is_cut = layout.levels[columns] == 0
        self.cuts, self.children = is_cut.nonzero()[0], np.full(len(columns), 2)
        self.missing_branch, self.rare_branch = 1 - missing_low, np.full(len(columns), -1)
        self.named = Runs(*np.zeros((4, 0), np.int64))
        runs = [self._beside_cuts(self.cuts)]
        if len(self.cuts) < len(columns):
            runs.append(self._by_category((~is_cut).nonzero()[0], sides.ravel()))
            if self.multiway:  # The last branch is for unseen values.
                self.children[~is_cut] = place[~is_cut] + 1
        self.first_child = starts_of(self.children)
        self.gappy = gappy = (self.first_gap < self.end).nonzero()[0]
        if len(gappy) and not self.multiway:
            runs.append(
                Runs(gappy, self.first_gap[gappy], self.end[gappy], self.missing_branch[gappy])
            )
        self.runs = Runs(*map(np.concatenate, zip(*runs, strict=True))) if runs[1:] else runs[0]
        self.run_child = self.first_child[self.runs.split] + self.runs.branch
        lengths = self.runs.stop - self.runs.start
        self.lengths = np.bincount(self.run_child, lengths, self.first_child[-1]).astype(np.int64)

    def _beside_cuts(self, splits: Ints) -> Runs:
        edges = np.concatenate([self.first[splits], self.cut[splits], self.first_gap[splits]])
        branch = np.arange(2).repeat(len(splits))
        return Runs(
            np.concatenate([splits, splits]), edges[: len(branch)], edges[len(splits) :], branch
        )

    def _by_category(self, splits: Ints, sides: Ints) -> Runs:
        known = self.first_gap[splits] - self.first[splits]
        places = ranges(self.first[splits], known)
        found = (self.entries.take(places) & NEW_VALUE).astype(np.bool_).nonzero()[0]
        bounds, start = found.searchsorted(starts_of(known)), places[found]
        levels, stop = bounds[1:] - bounds[:-1], start + np.diff(found, append=len(places))
        split, level = splits.repeat(levels), np.arange(len(found)) - bounds[:-1].repeat(levels)
        if self.multiway:
            self.named = Runs(split, start, stop, level)
            return self.named
        side = sides[self.first[split] + level]
        # Missing values are the level after the known ones.
        self.missing_branch[splits] = sides.take(self.first[splits] + levels, mode="clip") & 1
        runs, is_rare = Runs(split, start, stop, side & 1), side >= RARE
        self.rare_branch[split[is_rare]] = runs.branch[is_rare]
        self.named = Runs(*(array[~is_rare] for array in runs))
        return runs

    @property
    def shares_rows(self) -> bool:
        return self.multiway and len(self.gappy) > 0

    def child_of_rows(self, rows: int, workers: Workers) -> Ints:
        child = np.full(rows, NO_CHILD, np.int32)
        workers.stripe(
            _mark, 2 * rows, self.entries, self.runs.start, self.runs.stop, self.run_child, child
        )
        return child

    def division(self, rows: Rows, children: Stats) -> Division:
        """A token is a row of the table."""

        def token(places: Ints) -> Any:
            return rows.origin[self.entries[places] >> ROW_SHIFT]

        firsts, weight = self.first_child[:-1], children.weight
        most = np.maximum.reduceat(weight, firsts).repeat(self.children)
        heavy = (weight * (1 + 1e-12) >= most).nonzero()[0]
        details, cuts = np.zeros((len(firsts), 4), np.int64), self.cut[self.cuts]
        details[:, MISSING_BRANCH:] = (heavy[heavy.searchsorted(firsts)] - firsts)[:, None]
        details[self.cuts, LOWER], details[self.cuts, UPPER] = token(cuts - 1), token(cuts)
        if self.multiway:
            details[:, UNSEEN_BRANCH] = self.children - 1
        elif len(self.gappy) or len(self.cuts) < len(firsts):
            gappy, gaps = self.gappy, self.end - self.first_gap
            details[gappy, MISSING_BRANCH] = self.missing_branch[gappy]
            # No category passes the test "is missing". Rare ones have no name, so count as unseen.
            gaps_alone = (self.missing_branch == 1) & (self.lengths[firsts + 1] == gaps)
            details[gaps_alone, UNSEEN_BRANCH] = 0
            np.copyto(details[:, UNSEEN_BRANCH], self.rare_branch, where=self.rare_branch >= 0)
        named = self.named
        return Division(
            self.children, details, np.array([named.split, token(named.start), named.branch]).T
        )


def by_child(child: Ints, children: int, weights: Floats | None = None) -> Any:
    """The number of rows that each child takes, or their weight."""
    return np.bincount(child - NO_CHILD, weights, children + 1)[1:]


@kernel
def _mark(
    first: int, stride: int, entries: Ints, start: Ints, stop: Ints, run_child: Ints, child: Ints
) -> None:
    for run in range(first, len(start), stride):
        own = run_child[run]
        for place in range(np.uint64(start[run]), np.uint64(stop[run])):
            child[entries[place] >> ROW_SHIFT] = own
