import math
import pickle
import random

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as prep
from sklearn import tree as trees
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import treecomp
from treecomp import TreecompError
from treecomp.audit.probes import probe_rows
from treecomp.ir.nodes import Cut
from treecomp.sklearn import TreeClassifier, TreeRegressor

NATIVE_CATEGORIES = "categorical_features" in trees.DecisionTreeClassifier().get_params()


def table(seed, rows=150):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "a": rng.normal(size=rows) * 10.0 ** rng.integers(-3, 6),
            "b": rng.integers(0, 60, rows) * 1.0,
            "s": rng.choice(
                ["east", "north", "south", "west", "rare"], rows, p=[0.3, 0.3, 0.2, 0.17, 0.03]
            ),
            "c": rng.choice([3.0, 5.0, 8.0], rows),
        }
    )
    signal = (
        data.a / data.a.std() + data.b / 20 + (data.s < "o") + (data.c == 5) + rng.normal(size=rows)
    )
    return data.mask(rng.random(data.shape) < [0.1, 0, 0.1, 0.05]), signal


def random_pipeline(rng, signal):
    scalers = [
        prep.StandardScaler(),
        prep.MinMaxScaler(clip=rng.random() < 0.5),
        prep.MaxAbsScaler(),
        prep.RobustScaler(),
        "passthrough",
    ]
    imputers = [
        SimpleImputer(strategy=rng.choice(["mean", "median"]), add_indicator=rng.random() < 0.5),
        "passthrough",
    ]
    encoders = [
        prep.OneHotEncoder(
            handle_unknown="ignore", sparse_output=False, drop=rng.choice([None, "first"])
        ),
        prep.OneHotEncoder(
            handle_unknown="infrequent_if_exist", min_frequency=10, sparse_output=False
        ),
        prep.OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=rng.choice([-1, np.nan])
        ),
    ]
    columns = make_column_transformer(
        (make_pipeline(rng.choice(imputers), rng.choice(scalers)), ["a"]),
        (
            make_pipeline(
                rng.choice([SimpleImputer(strategy="most_frequent"), "passthrough"]),
                rng.choice(encoders),
            ),
            ["s"],
        ),
        (rng.choice(encoders), ["c"]),
        remainder=rng.choice(["passthrough", "drop"]),
    )
    estimator, answers = random_estimator(rng, signal)
    return make_pipeline(columns, rng.choice(scalers), estimator), answers


def random_estimator(rng, signal, **options):
    options |= {"max_leaf_nodes": rng.choice([None, 12]), "random_state": 0}
    if rng.random() < 0.3:
        return rng.choice([trees.DecisionTreeRegressor, trees.ExtraTreeRegressor])(
            **options
        ), signal
    labels = rng.choice(
        [[False, True], ["no", "yes"], [2, 5], [0.0, 1.0], ["x", "y", "z"]][
            : 4 if "categorical_features" in options else 5
        ]
    )
    kind = rng.choice([trees.DecisionTreeClassifier, trees.ExtraTreeClassifier])
    return kind(class_weight=rng.choice([None, "balanced"]), **options), np.array(labels)[
        pd.qcut(signal, len(labels), labels=False)
    ]


def accepts(estimator, rows):
    try:
        estimator.predict(rows)
    except ValueError:  # A logarithm has made a number infinite.
        return False
    return True


def assert_agrees(estimator, data, engine):
    model = treecomp.from_sklearn(estimator)
    usual = data.dropna().iloc[0].to_dict()
    rows = [usual | row for row in probe_rows(model.tree, [rule.id for rule in model.tree.rules])]
    rows = [
        row
        for row in rows
        if all(not isinstance(cell, float) or abs(cell) < 1e30 for cell in row.values())
    ]
    for node in model.tree.nodes:
        if isinstance(node, Cut) and math.isfinite(node.threshold):
            name, single = model.tree.features[node.feature].name, np.float32(node.threshold)
            at = [row for row in rows if row[name] == node.threshold][:1]
            rows += [
                row | {name: float(np.nextafter(single, np.float32(to)))}
                for row in at
                for to in (-np.inf, single, np.inf)
            ]
    trials = pd.concat([data, pd.DataFrame(rows).astype(data.dtypes)], ignore_index=True)
    trials = trials.where(trials.notna(), np.nan)  # To an imputer, None is a value.
    trials = (
        trials[[accepts(estimator, trials[n:][:1]) for n in range(len(trials))]]
        if not accepts(estimator, trials)
        else trials
    )
    expected, rows = (
        estimator.predict(trials).tolist(),
        trials.astype(object).where(trials.notna(), None).to_dict("records"),
    )
    assert model.predict(trials).tolist() == expected
    if model.classes:
        np.testing.assert_array_equal(model.predict_proba(trials), estimator.predict_proba(trials))
    exec(model.to_python(), namespace := {})
    assert list(map(namespace["predict"], rows)) == expected
    engine.load({name: "text" if name == "s" else "number" for name in data}, rows)
    assert engine.answers(model.to_sql(engine.name)) == expected
    short = treecomp.from_sklearn(estimator, data)
    groups = (own.predict_rule(data).factorize()[0].tolist() for own in (short, model))
    assert next(groups) == next(groups) and short.predict(data).equals(model.predict(data))
    assert treecomp.parse_rules(model.to_rules()).fingerprint == model.fingerprint


@pytest.mark.parametrize("seed", range(25))
def test_random_trees(seed, engine_named):
    data, signal = table(seed)
    estimator, answers = random_estimator(random.Random(seed), signal)
    assert_agrees(
        estimator.fit(data.drop(columns="s"), answers),
        data.drop(columns="s"),
        engine_named("sqlite"),
    )


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("seed", range(25))
def test_random_pipelines(seed, engine_named):
    data, signal = table(seed)
    pipeline, answers = random_pipeline(random.Random(seed), signal)
    assert_agrees(pipeline.fit(data, answers), data, engine_named("duckdb"))


@pytest.mark.skipif(not NATIVE_CATEGORIES, reason="native categories came with scikit-learn 1.10")
@pytest.mark.parametrize("seed", range(15))
def test_native_categories(seed, engine_named):
    data, signal = table(seed)
    estimator, answers = random_estimator(
        random.Random(seed), signal, categorical_features=["s", "c"]
    )
    assert_agrees(estimator.fit(data, answers), data, engine_named("sqlite"))


def curves():
    function, bins = prep.FunctionTransformer, prep.KBinsDiscretizer
    return {
        "log1p": [function(np.log1p)],
        "log, scaled": [function(lambda x: np.log(x + 5)), prep.StandardScaler()],
        "falling": [function(np.negative)],
        "abs": [function(np.abs)],
        "clipped": [function(np.clip, kw_args={"a_min": 1, "a_max": 40})],
        "bins": [SimpleImputer(), bins(4, encode="ordinal", strategy="uniform")],
        "one-hot bins": [SimpleImputer(), prep.StandardScaler(), bins(5, strategy="uniform")],
        "stand-in": [SimpleImputer(), SimpleImputer(missing_values=7)],
        "power": [prep.PowerTransformer()],
        "quantiles": [prep.QuantileTransformer(n_quantiles=20)],
        "selected": [SimpleImputer(), SelectKBest(k=2)],
    }


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", curves())
def test_steps_that_keep_columns_apart_are_folded(name, engine_named):
    data, signal = table(3)
    data = data.drop(columns="s").assign(a=data.a / data.a.std())
    pipeline = make_pipeline(*curves()[name], trees.DecisionTreeClassifier(random_state=0))
    pipeline.fit(data, signal > 2)
    edges = [-3.0, -0.5, 0.0, 7.0, math.nextafter(7, 8), 100.0]
    more = [data.assign(**{column: edge})[:10] for column in data for edge in edges]
    assert_agrees(pipeline, pd.concat([data, *more]), engine_named("sqlite"))


@pytest.mark.parametrize("classes", [2, 3])
def test_target_encoding_becomes_sets_of_categories(classes, engine_named):
    data, signal = table(1)
    columns = make_column_transformer((prep.TargetEncoder(), ["s", "c"]), remainder="passthrough")
    pipeline = make_pipeline(columns, trees.DecisionTreeClassifier(random_state=0))
    np.random.seed(0)  # The encoder shuffles its folds by NumPy's global generator.
    pipeline.fit(data, pd.qcut(signal, classes, labels=False))
    assert_agrees(pipeline, data, engine_named("sqlite"))
    assert " s in (" in treecomp.from_sklearn(pipeline).to_rules()


def test_rules_speak_of_the_raw_columns():
    data = pd.DataFrame(
        {"region": ["east", "north", "south", "west"] * 2, "age": [30] * 4 + [31] * 4}
    )
    pipeline = make_pipeline(
        make_column_transformer(
            (prep.OrdinalEncoder(), ["region"]), remainder=prep.StandardScaler()
        ),
        trees.DecisionTreeClassifier(),
    )
    search = GridSearchCV(pipeline, {"decisiontreeclassifier__max_depth": [1]}, cv=2).fit(
        data, data.region < "o"
    )
    assert (
        'region in ("south", "west")'
        in treecomp.from_sklearn(search).rule_table().conditions.tolist()
    )
    stump = trees.DecisionTreeClassifier().fit(data[["age"]].to_numpy(), data.age > 30)
    assert (
        treecomp.from_sklearn(stump, feature_names=["age"]).conditions(1)
        == "age <= 30.500000953674316"
    )
    assert treecomp.from_sklearn(stump, data[["age"]]).conditions(1) == "age <= 30"


def test_sparse_one_hot_output_and_dummy_columns(penguins):
    data = penguins.dropna()
    pipeline = make_pipeline(prep.OneHotEncoder(), trees.DecisionTreeClassifier()).fit(
        data[["island", "sex", "year"]], data.species
    )
    assert (
        treecomp.from_sklearn(pipeline).predict(data).tolist()
        == pipeline.predict(data[["island", "sex", "year"]]).tolist()
    )
    dummies = pd.get_dummies(data.drop(columns="species"))
    assert (
        treecomp.from_sklearn(trees.DecisionTreeClassifier().fit(dummies, data.species))
        .predict(dummies)
        .tolist()
        == data.species.tolist()
    )


def test_what_cannot_be_imported_is_refused_by_name():
    numbers, labels, tree = [[0.0, 1], [1, 0], [2, 2]], [0, 1, 1], trees.DecisionTreeClassifier
    mixed = np.array([[None], [np.nan], ["a"]], object)
    for estimator, message in [
        (AdaBoostClassifier().fit(numbers, labels), "AdaBoostClassifier"),
        (make_pipeline(PCA(), tree()).fit(numbers, labels), "PCA"),
        *(
            (make_pipeline(prep.FunctionTransformer(f), tree()).fit(numbers, labels), message)
            for f, message in [
                (np.sin, r"FunctionTransformer\(sin\).* rises and falls"),
                (lambda x: np.divide(x, np.sum(x, axis=1, keepdims=True)), "mixes columns"),
                (lambda x: np.subtract(x, np.mean(x, axis=0)), "mixes columns or rows"),
            ]
        ),
        (make_pipeline(prep.OneHotEncoder(), tree()).fit(mixed, labels), "tells None from nan"),
        (tree().fit(numbers, [[0, 1]] * 3), "2 targets"),
        (tree(), "not fitted"),
    ]:
        with pytest.raises(TreecompError, match=message):
            treecomp.from_sklearn(estimator)


@parametrize_with_checks([TreeClassifier(), TreeRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_estimators_take_frames_as_they_are(penguins, model):
    features, species = penguins.drop(columns="species"), penguins.species
    fitted = pickle.loads(
        pickle.dumps(make_pipeline("passthrough", TreeClassifier()).fit(features, species))
    )
    assert (
        fitted[-1].model_ == model
        and fitted.predict(features).tolist() == model.predict(features).tolist()
    )
    assert features.columns[fitted[-1].feature_importances_.argmax()] == "flipper_length_mm"
    assert (
        GridSearchCV(TreeClassifier(), {"algorithm": ["cart", "c45"], "max_depth": [1, 4]})
        .fit(features, species)
        .best_params_["max_depth"]
        == 4
    )
    known = penguins.dropna(subset="body_mass_g").sample(frac=1, random_state=0)
    assert (
        cross_val_score(
            TreeRegressor(), known.drop(columns="body_mass_g"), known.body_mass_g
        ).mean()
        > 0.8
    )


def test_samplers_act_only_in_training(engine_named):
    imblearn = pytest.importorskip("imblearn")
    data, signal = table(3)
    data, sampler = data.drop(columns="s"), imblearn.over_sampling.SMOTE(random_state=0)
    steps = SimpleImputer(), sampler, trees.DecisionTreeClassifier(random_state=0)
    pipeline = imblearn.pipeline.make_pipeline(*steps).fit(data, signal > 2)
    assert_agrees(pipeline, data, engine_named("sqlite"))
