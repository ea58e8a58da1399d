"""Rows with gaps, where sharing them exactly among all branches would be too much."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from random_models import mixed_table

import treecomp
from treecomp.learning.grow import frontier, sharing
from treecomp.support import jit


def shops(rows, seed=0):
    """A shop for every ten rows, which mostly decides the class."""
    rng = np.random.default_rng(seed)
    shop = rng.integers(rows // 10, size=rows)
    names = pd.Series(shop).map("s{}".format).mask(rng.random(rows) < 0.05)
    labels = np.where(rng.random(rows) < 0.9, shop % 2, rng.integers(2, size=rows))
    return pd.DataFrame({"shop": names, "x": rng.normal(size=rows), "y": labels})


@pytest.mark.parametrize("algorithm", ["c45", "id3"])
def test_copies_grow_with_the_gaps_and_not_with_the_branches(algorithm, monkeypatch):
    data, levels, enter = shops(30_000), [], frontier.SortedFrontier._enter

    def watched(self, rows, starts):
        enter(self, rows, starts)
        levels.append((len(rows.origin), self.stats.masses.sum(axis=0)))

    monkeypatch.setattr(frontier.SortedFrontier, "_enter", watched)
    model = treecomp.learn(data, "y", algorithm=algorithm)
    assert max(rows for rows, _ in levels) <= len(data) + data.shop.isna().sum() / sharing.FAINTEST
    assert levels[1][1] == approx(levels[0][1]) and model.n_leaves > 2900
    assert (model.predict(data) == data.y).mean() > 0.92


@pytest.mark.parametrize("seed", range(5))
def test_each_branch_gets_its_share_of_the_pieces(seed):
    weights = np.random.default_rng(seed).lognormal(size=40)
    received = np.zeros(len(weights))
    for turn in range(2000):
        for piece in range(3):
            branch, share = sharing.place_piece(piece, 3, turn, weights, weights.cumsum())
            received[branch] += share
    assert received == approx(2000 * weights / weights.sum(), abs=2)


@pytest.mark.parametrize("seed", range(6))
def test_pieces_give_a_sound_model_compiled_or_not(seed, monkeypatch):
    monkeypatch.setattr(frontier, "MOST_FRACTIONS", 0)
    data = mixed_table(seed, rows=200, classes=3, levels=30)
    options = {"algorithm": ["c45", "id3"][seed % 2], "weights": "w" if seed < 3 else None}
    model = treecomp.learn(data, "y", **options)
    counts = {rule.id: rule.rows for rule in model.tree.rules if rule.rows}
    assert counts == model.predict_rule(data).value_counts().to_dict()
    monkeypatch.setattr(jit, "COMPILE_AFTER_CELLS", math.inf)
    assert treecomp.learn(data, "y", **options).to_json() == model.to_json()
