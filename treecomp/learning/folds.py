"""Dealing rows into folds."""

import numpy as np

from treecomp.learning.fitting import Part
from treecomp.learning.grow.entries import Rows


class Folds:
    """Each class, or stretch of the target, is dealt out evenly.

    Of a row that stands for many, each copy draws its own fold. Dealing those evenly would make
    every fold a small likeness of the others, in which nothing could look overfitted.
    """

    def __init__(self, rows: Rows, count: int, seed: int) -> None:
        random = np.random.RandomState(seed % 2**32)  # NumPy has frozen this stream.
        targets, self.rows = rows.labels if len(rows.labels) else rows.values, rows
        if len(rows.sizes):
            left, self.copies = rows.sizes.astype(np.int64), []
            for others in range(count, 0, -1):
                self.copies.append(random.binomial(left, 1 / others))
                left -= self.copies[-1]
            return
        shuffled = random.permutation(len(targets))
        self.fold_of = np.empty(len(targets), np.int8)
        self.fold_of[shuffled[np.argsort(targets[shuffled], kind="stable")]] = (
            np.arange(len(targets)) % count
        )

    def divides(self, fold: int) -> bool:
        """Whether there are rows both in the fold and outside it."""
        return not len(self.rows.sizes) or bool(0 < self.copies[fold].sum() < self.rows.sizes.sum())

    def part(self, fold: int, part: Part) -> Rows:
        rows, held_out = self.rows, part is Part.HELD_OUT
        if not len(rows.sizes):
            return rows.taken(np.flatnonzero((self.fold_of == fold) == held_out))
        sizes = self.copies[fold].astype(float) if held_out else rows.sizes - self.copies[fold]
        shared = rows._replace(weights=rows.weights / rows.sizes * sizes, sizes=sizes)
        return shared.taken(np.flatnonzero(sizes))
