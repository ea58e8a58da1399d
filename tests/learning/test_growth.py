import itertools
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from random_models import matches, mixed_table
from sklearn.tree import DecisionTreeClassifier

import treecomp
from treecomp.ir.nodes import Leaf
from treecomp.learning.grow.entries import IS_MISSING, NEW_VALUE, ROW_SHIFT
from treecomp.learning.grow.sorting import sorted_entries
from treecomp.support import jit
from treecomp.support.thresholds import short_thresholds


def impurity(rows, criterion):
    """Times the weight."""
    weight = rows.w.sum()
    if criterion == "squared_error":
        return (rows.w * (rows.y - np.average(rows.y, weights=rows.w)) ** 2).sum()
    shares = np.bincount(rows.y, rows.w) / weight
    return weight * (
        1 - (shares**2).sum()
        if criterion == "gini"
        else -sum(p * math.log2(p) for p in shares if p)
    )


def every_split(rows):
    for name in "xn":
        for threshold, missing in itertools.product(rows[name].dropna().unique(), (False, True)):
            yield (rows[name] <= threshold) | (rows[name].isna() & missing)
    for name in "sb":
        cells = rows[name].astype(str).fillna("missing")
        for size in range(1, cells.nunique() // 2 + 1):
            yield from (
                cells.isin(subset) for subset in itertools.combinations(cells.unique(), size)
            )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("criterion", "classes"),
    [("gini", 2), ("gini", 4), ("entropy", 2), ("entropy", 3), ("squared_error", 0)],
)
def test_each_split_is_as_good_as_brute_force(seed, criterion, classes):
    data, weighted, least = mixed_table(seed, classes=classes), seed % 2, 1 + seed // 2 * 2
    data["w"] = data.w if weighted else 1.0
    tree = treecomp.learn(
        data,
        "y",
        criterion=criterion,
        prune="none",
        min_leaf=least,
        features=list("xnsb"),
        weights="w" if weighted else None,
    ).tree
    records = data.astype(object).where(data.notna(), None).to_dict("records")
    rows_at = {
        index: data[[matches(tree.features, box, row) for row in records]]
        for index, _, box in tree.paths()
    }
    for index, node in enumerate(tree.nodes):
        rows = rows_at[index]
        costs = [
            impurity(rows[left], criterion) + impurity(rows[~left], criterion)
            for left in every_split(rows)
            if least <= left.sum() <= len(rows) - least
        ]
        if isinstance(node, Leaf):
            assert rows.y.nunique() == 1 or not costs
        else:
            assert sum(impurity(rows_at[child], criterion) for child in node.children) == approx(
                min(costs), abs=1e-9
            )


def test_many_levels_are_parted_exactly_for_two_classes_and_well_for_more():
    levels = [f"v{index:02}" for index in range(40)] * 10
    for classes in (2, 5):
        data = pd.DataFrame({"s": levels, "y": [int(level[1:]) * 7 % classes for level in levels]})
        model = treecomp.learn(data, "y", prune="none")
        assert (model.n_leaves, model.predict(data).tolist()) == (classes, data.y.tolist())


def test_the_partition_is_scikit_learns():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(20_000, 6)).astype(np.float32)
    labels = table[:, 0] * table[:, 1] + table[:, 2] + rng.normal(size=20_000) > 0
    theirs = (
        DecisionTreeClassifier(max_depth=4, min_samples_leaf=50).fit(table, labels).apply(table)
    )
    ours = treecomp.learn(table, labels, prune="none", max_depth=4, min_leaf=50).predict_rule(table)
    assert len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs))


CONFIGURATIONS = [
    {},
    {"prune": "none"},
    {"prune": "reduced_error"},
    {"prune": "error_based"},
    {"algorithm": "c45"},
    {"algorithm": "id3"},
    {"algorithm": "c45", "prune": "cost_complexity"},
    {"algorithm": "id3", "prune": "reduced_error"},
    {"algorithm": "c45", "max_leaves": 7},
    {"criterion": "gain_ratio"},
    {"algorithm": "c45", "criterion": "gini", "class_weight": "balanced"},
]


@pytest.mark.parametrize("options", CONFIGURATIONS, ids=str)
@pytest.mark.parametrize("seed", range(8))
def test_rules_count_exactly_the_training_rows_that_they_match(options, seed):
    data = mixed_table(seed, rows=300, classes=2 + seed % 2, levels=3 + seed * 2)
    data.loc[::9, "w"] = 0
    options = options | ({"weights": "w"} if seed % 3 == 0 else {"ignore": "w"})
    model = treecomp.learn(data, "y", **options)
    counts = pd.crosstab(model.predict_rule(data), data.y)
    assert {rule.id: list(rule.counts) for rule in model.tree.rules if rule.rows} == dict(
        zip(counts.index, counts.values.tolist(), strict=True)
    )
    assert treecomp.check(model) == []
    assert treecomp.parse_rules(model.to_rules()).to_rules() == model.to_rules()
    table = treecomp.explain(data, "y", **options)
    assert table[table.node == 1].rows.min() >= 170


@pytest.mark.parametrize(
    "options",
    [{}, {"algorithm": "c45"}, {"target": "x"}, {"weights": "w", "criterion": "entropy"}],
    ids=str,
)
def test_interpreted_kernels_give_the_same_model(options, monkeypatch):
    data, options = mixed_table(1, rows=150, classes=3, levels=14), {"target": "y"} | options
    compiled = treecomp.learn(data, **options)
    monkeypatch.setattr(jit, "COMPILE_AFTER_CELLS", math.inf)
    assert treecomp.learn(data, **options).to_json() == compiled.to_json()


@pytest.mark.parametrize(
    "options",
    [{"max_depth": 9}, {"algorithm": "c45", "max_depth": 5}, {"target": "x", "max_depth": 6}],
    ids=str,
)
def test_threads_do_not_change_the_model(options):
    data = mixed_table(0, rows=60_000, classes=3)
    assert (
        len(
            {
                treecomp.learn(data, **{"target": "y"} | options, threads=threads).to_json()
                for threads in (1, 2, 5)
            }
        )
        == 1
    )


@pytest.mark.parametrize(
    "values",
    [
        1e15 + np.arange(3000.0),
        1 + np.arange(3000) * 2.0**-52,
        np.arange(-1500, 1500) * 5e-324,
        np.arange(-1500, 1500) * 1e305,
        np.array([-math.inf, -1, 0, math.inf]),
        np.array([-math.inf, math.inf]),
    ],
    ids=["large", "adjacent", "tiny", "huge", "infinite", "only infinite"],
)
def test_values_of_any_size_are_told_apart(values):
    order = np.random.default_rng(0).permutation(len(values))
    data = pd.DataFrame({"x": values[order], "y": (order * min(4, len(values)) // len(values)) % 2})
    model = treecomp.learn(data, "y", prune="none")
    assert (model.n_leaves, model.predict(data).tolist()) == (min(4, len(values)), data.y.tolist())


def test_hundreds_of_classes():
    data = pd.DataFrame({"x": np.arange(900) // 3 + 0.5, "y": [f"c{n // 3}" for n in range(900)]})
    assert treecomp.learn(data, "y", prune="none").predict(data).tolist() == data.y.tolist()


def test_negative_zero_is_zero():
    assert treecomp.learn({"x": [-0.0, 0.0, 0.0, 1.0], "y": list("abbb")}, "y").n_leaves == 2


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1, 1e200])
def test_regression_at_any_scale(scale):
    data = pd.DataFrame(
        {"x": [0.5, 1.5, 2.5, 3.5] * 20, "y": np.array([1.25, 1.25, 7.5, 7.5] * 20) * scale}
    )
    assert treecomp.learn(data, "y", task="regression").predict(data).tolist() == approx(
        data.y.tolist(), rel=1e-5, abs=0
    )


def test_regression_values_have_six_digits_of_the_spread():
    model = treecomp.learn({"x": [1, 1, 1, 5], "y": [1000.1, 1000.1, 1000.2, 1100.5]}, "y")
    assert [rule.prediction for rule in model.tree.rules] == [1000.1333, 1100.5]


@pytest.mark.parametrize(
    ("lower", "upper", "whole", "threshold"),
    [
        (0.36, 0.403, False, 0.38),
        (18.8, 19.0, False, 18.9),
        (3, 4, True, 3),
        (3, 4, False, 3.5),
        (95, 100, True, 97),
        (-1, 2, True, 0),
        (0.9, 1.3, False, 1),
        (1, 1 + 2**-52, False, 1),
        (2e300, 4e300, False, 3e300),
    ],
)
def test_short_thresholds(lower, upper, whole, threshold):
    assert (
        short_thresholds(np.array([lower], float), np.array([upper], float), np.array([whole]))[0]
        == threshold
    )


@given(st.integers(-(10**6), 10**6), st.integers(1, 3000), st.integers(-30, 30))
def test_a_threshold_is_the_shortest_decimal_in_the_middle_half(start, gap, exponent):
    unit = Fraction(10) ** exponent
    middle, reach = (start + Fraction(gap, 2)) * unit, gap * unit / 4
    for step in (unit * Fraction(10) ** power for power in range(8, -3, -1)):
        if inside := [
            n * step
            for n in (middle // step, middle // step + 1)
            if abs(n * step - middle) <= reach
        ]:
            break
    expected = min(inside, key=lambda decimal: abs(decimal - middle))
    assert short_thresholds(
        np.array([float(start * unit)]), np.array([float((start + gap) * unit)]), np.array([False])
    )[0] == float(expected)


@pytest.mark.parametrize("algorithm", ["cart", "c45", "id3"])
@pytest.mark.parametrize("label", "ab")
def test_missing_values_go_where_they_suit_the_training_rows(algorithm, label):
    model = treecomp.learn(
        {"x": [1, 2, 8, 9, None, None], "y": [*"aabb", label, label]}, "y", algorithm=algorithm
    )
    assert model.predict({"x": [None, 1, 9]}).tolist() == [label, "a", "b"]


def test_missing_and_unseen_values_take_the_heavier_side_if_training_had_none():
    assert (
        treecomp.learn({"x": [1.5, 2, 3, 9], "y": list("aaab")}, "y").predict({"x": [None]})[0]
        == "a"
    )
    model = treecomp.learn({"s": ["red", "blue", "red"], "y": list("bab")}, "y")
    assert model.predict({"s": ["green", None, ""]}).tolist() == list("bbb")


@pytest.mark.parametrize("cells", [[1, 2, None, None, None], ["u", "v", "", None, None]])
def test_missing_values_may_be_split_off_alone(cells):
    model = treecomp.learn({"x": cells, "y": list("aabbb")}, "y")
    assert [model.conditions(1), model.conditions(2)] == ["x is not missing", "x is missing"]


def test_only_c45_declines_a_split_without_gain():
    xor = pd.DataFrame(
        {"a": [False, False, True, True] * 3, "b": [False, True] * 6, "y": [0, 1, 1, 0] * 3}
    )
    sizes = [
        len(treecomp.learn(xor, "y", algorithm=name).tree.rules) for name in ("cart", "id3", "c45")
    ]
    assert sizes == [4, 4, 1]


def test_limits_on_growth(penguins):
    def grown(**limits):
        return treecomp.learn(penguins, "body_mass_g", prune="none", **limits)

    assert (grown(max_depth=3).depth, grown(max_depth=0).n_leaves) == (3, 1)
    assert min(rule.rows for rule in grown(min_leaf=20).tree.rules) == 20
    assert (grown(min_gain=430_000).n_leaves, grown(min_gain=2e5).n_leaves) == (1, 2)


@pytest.mark.parametrize("leaves", [1, 2, 7, 30])
def test_max_leaves_grows_best_first(leaves):
    rng = np.random.default_rng(leaves)
    table = rng.normal(size=(5000, 4)).astype(np.float32)
    labels = np.sin(table[:, 0] * 3) + table[:, 1] + rng.normal(size=5000) > 0
    model = treecomp.learn(table, labels, prune="none", max_leaves=leaves, min_leaf=30)
    theirs = (
        DecisionTreeClassifier(max_leaf_nodes=leaves, min_samples_leaf=30)
        .fit(table, labels)
        .apply(table)
        if leaves > 1
        else labels * 0
    )
    assert len(set(zip(model.predict_rule(table), theirs, strict=True))) == model.n_leaves == leaves


def test_whole_weights_act_as_repeated_rows():
    data = mixed_table(3, rows=200).assign(w=lambda table: table.w.round().astype(int))
    weighted = treecomp.learn(data, "y", weights="w", prune="none")
    repeated = treecomp.learn(data.loc[data.index.repeat(data.w)], "y", ignore="w", prune="none")
    assert treecomp.diff(weighted, repeated, output="probability").equivalent


def test_labels_keep_their_type_and_one_class_is_a_target():
    for labels in (["a", "b"], [3, 7], [False, True], [True, True], ["only", "only"]):
        predictions = (
            treecomp.learn({"x": [0.5, 1.5], "y": labels}, "y").predict({"x": [0.5, 1.5]}).tolist()
        )
        assert [(type(label), label) for label in predictions] == [
            (type(label), label) for label in labels
        ]


def test_a_very_deep_tree_grows_without_recursion():
    data = pd.DataFrame({"x": np.arange(1500) + 0.5, "y": np.arange(1500) % 2})
    model = treecomp.learn(data, "y", prune="none")
    assert (model.depth, model.predict(data).tolist()) == (1499, data.y.tolist())
    assert str(model).count("→") == 1500


@pytest.mark.parametrize("seed", range(20))
def test_sorted_entries_follow_the_values(seed):
    rng = np.random.default_rng(seed)
    centres = [
        0.0,
        -0.0,
        5e-324,
        -5e-324,
        1.0,
        -1.0,
        0.1,
        -0.1,
        1e308,
        math.inf,
        -math.inf,
        math.nan,
    ]
    values = rng.choice(rng.choice(centres, 6), 300)
    values = np.where(rng.random(300) < seed % 2 / 2, np.nextafter(values, 0.5), values)
    [entries] = sorted_entries([values], len(values), jit.Workers(1))
    found = values[entries >> ROW_SHIFT]
    assert sorted(entries >> ROW_SHIFT) == list(range(300))
    np.testing.assert_array_equal(found, np.sort(values))
    assert (entries & NEW_VALUE).nonzero()[0].tolist() == sorted(np.unique(found, True)[1])
    assert ((entries & IS_MISSING > 0) == np.isnan(found)).all()


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8", "uint64"])
@pytest.mark.parametrize("order", "CF")
def test_a_narrow_number_counts_as_its_exact_value(dtype, order):
    cells = np.array([[0.1, 3], [0.3, 1], [2, 1], [100, 0]] * 5000).astype(dtype, order)
    model = treecomp.parse_rules(
        "target y: number feature column_1: number feature column_2: number first match "
        "rule 1: if column_1 <= 0.1 then 1 rule 2: if column_1 <= 0.3 then 2 "
        "rule 3: if column_2 > 0.5 then 3 otherwise 4"
    )
    right = [1 if a <= 0.1 else 2 if a <= 0.3 else 3 if b > 0.5 else 4 for a, b in cells.tolist()]
    assert model.predict(cells).tolist() == right


@pytest.mark.parametrize("dtype", ["float32", "float64", ">f8"])
@pytest.mark.parametrize(
    "view",
    [
        lambda cells: cells,
        np.asfortranarray,
        lambda cells: cells[7::2, ::-1],
        lambda cells: cells[::-1],
        lambda cells: np.broadcast_to(cells[3], cells.shape),
        lambda cells: pd.DataFrame(cells, columns=["column_3", "column_1", "column_2"], copy=False)[
            5:
        ],
    ],
)
def test_views_of_one_array_are_scored_as_copies_are(dtype, view):
    rng = np.random.default_rng(0)
    cells = np.where(rng.random((50_000, 3)) < 0.1, np.nan, rng.normal(size=(50_000, 3)))
    model = treecomp.learn(cells[:500], rng.normal(size=500), prune="none")
    rows = view(cells.astype(dtype))
    names = getattr(rows, "columns", ["column_1", "column_2", "column_3"])
    copies = pa.table(list(np.asarray(rows, float).T.copy()), list(names))
    assert model.predict(rows).tolist() == model.predict(copies).tolist()
