"""Synthetic rows, each a mixture of a real row and a neighbour (after Buciluǎ et al., 2006)."""

from typing import Any

import numpy as np
import pandas as pd

from treecomp.support.arrays import Floats, Ints

_BLOCK, _POOL = 1_000, 200  # Each block of rows seeks its neighbours in a random pool of others.


def mixed_rows(frame: pd.DataFrame, count: int, random: np.random.RandomState) -> pd.DataFrame:
    """Each cell comes from one of the two rows or, if it is a fraction, from between them."""
    own = random.randint(len(frame), size=count)
    near, columns = _neighbours(frame, own, random), dict[Any, Any]()
    for name, column in frame.items():
        is_swapped = random.random_sample(count) < 0.5
        cells = column.iloc[np.where(is_swapped, near, own)].reset_index(drop=True)
        if column.dtype in (np.float64, np.float32) and (column % 1 > 0).any():
            other = column.to_numpy()[np.where(is_swapped, own, near)]
            with np.errstate(invalid="ignore"):
                between = cells + (other - cells) * random.random_sample(count) / 2
            cells = between.where(np.isfinite(between), cells).astype(column.dtype)
        columns[name] = cells
    return pd.DataFrame(columns)


def _neighbours(frame: pd.DataFrame, rows: Ints, random: np.random.RandomState) -> Ints:
    """Numbers are as far apart as their ranks. Categories are equal, or far apart."""
    places = [(_ranks(column), column.dtype.kind in "fiu") for _, column in frame.items()]
    near = np.empty_like(rows)
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        pool = random.choice(len(frame), min(_POOL, len(frame) // 2 + 1), replace=False)
        distance = np.where(block[:, None] == pool, np.inf, 0).astype(np.float32)
        for ranks, is_number in places:
            apart = np.abs(ranks[block][:, None] - ranks[pool])
            distance += apart if is_number else (apart > 0) * np.float32(0.5)
        near[start : start + _BLOCK] = pool[distance.argmin(axis=1)]
    return near


def _ranks(column: pd.Series[Any]) -> Floats:
    if column.dtype.kind not in "fiu":
        return pd.factorize(column)[0].astype(np.float32)
    return column.rank(pct=True).fillna(-0.25).to_numpy(np.float32)
