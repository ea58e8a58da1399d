"""Seeded models of the real libraries, on rows with gaps, zeros and each threshold's neighbours."""

import json
import math
import pickle

import engines
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble as forests
from sklearn import preprocessing as prep
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import treecomp
from treecomp import TreecompError
from treecomp.audit.ensemble_probes import ensemble_probes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NUMBERS = ["a b", "count", "sparse"]
TINY = [0.0, -0.0, 1e-36, -1e-36, 1.0000000180025095e-35, -1.0000000180025095e-35, 1e-34, -1e-34]


@pytest.fixture
def catboost():
    return engines.module("catboost")


def table(seed=0, rows=600):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "a b": rng.normal(size=rows) * 1000,
            "city": pd.Categorical(rng.choice(list("pqrstuvw"), rows)),
            "count": rng.integers(-2, 9, rows) * 1.0,
            "shop": pd.Categorical(rng.choice([3, 5, 40], rows)),
            "sparse": rng.normal(size=rows) * (rng.random(rows) < 0.5),
        }
    )
    signal = data["a b"] / 900 + data.city.isin(["q", "t"]) + (data.shop == 5) + data["count"] / 4
    signal += (data["sparse"] == 0) - data["sparse"] + rng.normal(size=rows) / 2
    gaps = rng.random(data.shape) < [0.1, 0.05, 0, 0, 0.05]
    return data.mask(gaps), signal + gaps[:, 0]


def answers_for(task, signal):
    if task in (2, 3):
        return pd.qcut(signal, task, labels=False)
    return np.exp(signal / 3) if task == "positive" else signal


def hard_rows(model, data, gaps=True):
    """The data, and rows at each test's edges, in both widths of float."""
    rows = pd.DataFrame(ensemble_probes(model.body)[0])
    rows = pd.concat([data[:1].astype(object), rows], ignore_index=True)[list(data)]
    numbers = [name for name in data if data[name].dtype == float]
    rows[numbers] = rows[numbers].astype(float).clip(-1e30, 1e30)
    singles = rows[numbers].astype(np.float32)
    near = [np.nextafter(singles, np.float32(to)) for to in (-np.inf, np.inf)] + [singles]
    more = [rows.assign(**dict(own.astype(float))) for own in near]
    more += [data[:20].assign(**{name: x}) for name in numbers for x in [*TINY, -999.0]]
    rows = pd.concat([part.astype(object) for part in [data, rows, *more]], ignore_index=True)
    for name, dtype in data.dtypes.items():
        known = (
            rows[name].where(rows[name].isin(dtype.categories))
            if dtype == "category"
            else rows[name]
        )
        rows[name] = known.where(known.notna(), np.nan).astype(dtype)
    return rows if gaps else rows.dropna()


def assert_agrees(model, estimator, rows, tolerance=1e-12, scores=None):
    close = {"rtol": tolerance, "atol": tolerance}
    if scores is not None:
        np.testing.assert_allclose(model.predict_score(rows), scores, **close)
    if not model.classes:
        np.testing.assert_allclose(model.predict(rows), estimator.predict(rows), **close)
        return
    chances = estimator.predict_proba(rows)
    np.testing.assert_allclose(model.predict_proba(rows), chances, **close)
    is_clear = np.diff(np.sort(chances)[:, -2:]).ravel() > 2 * tolerance
    assert is_clear.mean() > 0.7
    assert (model.predict(rows).to_numpy() == np.ravel(estimator.predict(rows)))[is_clear].all()


def assert_round_trips(model, tmp_path):
    for name in ("model.json", "model.rules"):
        model.save(tmp_path / name)
        assert treecomp.load(tmp_path / name).body == model.body


@pytest.mark.parametrize(
    ("task", "options"),
    [
        (2, {}),
        (2, {"sigmoid": 2.5}),
        (2, {"zero_as_missing": True}),
        (2, {"use_missing": False}),
        (2, {"objective": "cross_entropy"}),
        (2, {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}),
        (3, {}),
        (3, {"objective": "multiclassova"}),
        (3, {"boosting_type": "dart"}),
        ("any", {"zero_as_missing": True}),
        ("any", {"reg_sqrt": True}),
        ("any", {"min_child_samples": 1000}),
        ("positive", {"objective": "tweedie"}),
    ],
    ids=str,
)
def test_lightgbm(task, options, tmp_path):
    data, signal = table()
    kind = lightgbm.LGBMClassifier if task in (2, 3) else lightgbm.LGBMRegressor
    usual = {"n_estimators": 12, "num_leaves": 12, "min_data_per_group": 5, "verbose": -1}
    estimator = kind(**usual | options).fit(data, answers_for(task, signal))
    model = treecomp.from_lightgbm(estimator)
    rows = hard_rows(model, data.rename(columns={"a b": "a_b"})).rename(columns={"a_b": "a b"})
    assert_agrees(model, estimator, rows)
    assert model.n_trees == estimator.booster_.num_trees()
    estimator.booster_.save_model(tmp_path / "booster.txt")
    assert treecomp.load(tmp_path / "booster.txt").predict(rows).equals(model.predict(rows))
    assert_round_trips(model, tmp_path)


def test_lightgbm_categories_by_order_by_code_and_unseen():
    data, signal = table()
    grades = pd.Categorical(pd.cut(data["count"], 3, labels=["low", "mid", "high"]), ordered=True)
    data = data.assign(flag=(signal > 1) * 1, count=grades, even=signal.round() % 2 == 0)
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(data, signal), 20)
    rows = pd.concat(
        [data, data.assign(city=pd.Categorical(["new"] * len(data)))], ignore_index=True
    )
    rows = rows.astype({"city": "category"})
    for model in (treecomp.from_lightgbm(booster), treecomp.from_lightgbm(booster, data)):
        assert model.predict(rows).tolist() == booster.predict(rows).tolist()
    assert model.body.features[0].name == "a b" and '"high"' in model.to_rules()

    codes = np.column_stack([data.city.cat.codes, data["a b"]])
    booster = lightgbm.train(
        {"verbose": -1}, lightgbm.Dataset(codes, signal, categorical_feature=[0]), 5
    )
    codes[:3, 0] = 99, -1, math.nan
    assert (
        treecomp.from_lightgbm(booster).predict(codes).tolist() == booster.predict(codes).tolist()
    )
    named = treecomp.from_lightgbm(
        booster, feature_names=["city", "a b"], categories={"city": list("pqrstuvw")}
    )
    assert named.predict(data[3:]).tolist() == booster.predict(codes[3:]).tolist()


@pytest.mark.parametrize(
    ("task", "options"),
    [
        (2, {}),
        (2, {"missing": 0.0}),
        (2, {"booster": "dart", "rate_drop": 0.3}),
        (2, {"tree_method": "approx", "gamma": 3}),
        (3, {}),
        (3, {"num_parallel_tree": 2, "subsample": 0.7}),
        ("any", {"missing": -999, "max_cat_to_onehot": 20}),
        ("positive", {"objective": "count:poisson"}),
    ],
    ids=str,
)
def test_xgboost(task, options, tmp_path):
    data, signal = table(1)
    kind = xgboost.XGBClassifier if task in (2, 3) else xgboost.XGBRegressor
    estimator = kind(n_estimators=10, max_depth=4, enable_categorical=True, **options)
    estimator.fit(data, answers_for(task, signal))
    hints = {"missing": options.get("missing")}
    model = treecomp.from_xgboost(estimator)
    rows = hard_rows(model, data)
    assert_agrees(model, estimator, rows, 1e-5, estimator.predict(rows, output_margin=True))
    for name in ("booster.json", "booster.ubj"):
        estimator.save_model(tmp_path / name)
        assert treecomp.from_xgboost(tmp_path / name, **hints).body == model.body
    assert_round_trips(model, tmp_path)


@pytest.mark.parametrize("objective", ["binary:hinge", "binary:logitraw", "reg:logistic"])
def test_xgboost_boosters_and_their_contributions(objective):
    data, signal = table(2)
    rows = xgboost.DMatrix(data[NUMBERS], signal > 2)
    booster = xgboost.train({"objective": objective, "max_depth": 3}, rows, 8)
    model = treecomp.from_xgboost(booster)
    np.testing.assert_allclose(model.predict(data), booster.predict(rows), atol=1e-5)
    theirs = booster.predict(rows, pred_contribs=True, approx_contribs=True)
    np.testing.assert_allclose(model.contributions(data)[[*NUMBERS, "base"]], theirs, atol=1e-5)


def test_early_stopping_is_that_of_the_object(tmp_path):
    data, signal = table(3)
    data, held_out = data[NUMBERS], [(data[NUMBERS][400:], signal[400:])]
    wrapper = xgboost.XGBRegressor(early_stopping_rounds=5).fit(
        data[:400], signal[:400], eval_set=held_out, verbose=0
    )
    booster, stopped = wrapper.get_booster(), treecomp.from_xgboost(wrapper)
    assert stopped.n_trees == treecomp.from_xgboost(booster).n_trees - 5
    assert_agrees(stopped, wrapper, data, 1e-5)
    wrapper.save_model(tmp_path / "wrapper.json")
    assert treecomp.load(tmp_path / "wrapper.json") == stopped
    light = lightgbm.LGBMRegressor(learning_rate=0.5, early_stopping_round=3, verbose=-1)
    light.fit(data[:400], signal[:400], eval_X=data[400:], eval_y=signal[400:])
    assert treecomp.from_lightgbm(light).n_trees == light.best_iteration_ < 100


@pytest.mark.parametrize(
    ("task", "options"),
    [
        (2, {}),
        (2, {"nan_mode": "Max", "grow_policy": "Depthwise"}),
        (3, {}),
        (3, {"loss_function": "MultiClassOneVsAll"}),
        (3, {"grow_policy": "Lossguide"}),
        ("any", {}),
        ("positive", {"loss_function": "Poisson"}),
    ],
    ids=str,
)
def test_catboost(catboost, task, options, tmp_path):
    data, signal = table(4)
    data["city"] = data.city.cat.add_categories(["none", "unseen"]).fillna("none")
    answers = answers_for(task, signal)
    answers = np.array(["x", "b", "k"])[answers] if task in (2, 3) else answers
    kind = catboost.CatBoostClassifier if task in (2, 3) else catboost.CatBoostRegressor
    usual = {"iterations": 12, "depth": 4, "verbose": 0, "allow_writing_files": False}
    pool = catboost.Pool(data, answers, cat_features=["city", "shop"])
    estimator = kind(one_hot_max_size=255, **usual | options).fit(pool)
    model = treecomp.from_catboost(estimator, data)
    rows = hard_rows(model, data).fillna({"city": "unseen", "shop": 3})
    assert_agrees(model, estimator, rows, scores=estimator.predict(rows, "RawFormulaVal"))
    estimator.save_model(str(tmp_path / "cat.json"), "json", pool=pool)
    assert treecomp.load(tmp_path / "cat.json") == model
    assert_round_trips(model, tmp_path)


@pytest.mark.parametrize("labels", [[False, True], [2, 7], [0.0, 1.0]], ids=str)
def test_catboost_keeps_the_type_of_its_labels(catboost, labels):
    data, signal = table(4)
    estimator = catboost.CatBoostClassifier(5, verbose=0, allow_writing_files=False)
    estimator.fit(data[NUMBERS].to_numpy(), np.array(labels)[(signal > 2) * 1])
    estimator.set_probability_threshold(0.6)
    model = treecomp.from_catboost(estimator, feature_names=NUMBERS)
    assert model.predict(data).tolist() == estimator.predict(data[NUMBERS].to_numpy()).tolist()
    assert isinstance(model.classes[0], bool) == isinstance(labels[0], bool)


@pytest.mark.parametrize("task", [2, 3, "positive"])
@pytest.mark.parametrize(
    "family", ["RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting"]
)
def test_scikit_learn(family, task, tmp_path):
    data, signal = table(5, 300)
    kind = getattr(forests, family + ("Classifier" if task in (2, 3) else "Regressor"))
    is_native, takes_gaps = (
        "categorical_features" in kind().get_params(),
        family != "GradientBoosting",
    )
    options = (
        {"categorical_features": "from_dtype"}
        if is_native and (task != 3 or "Hist" in family)
        else {}
    )
    data = data if options else data[NUMBERS] if takes_gaps else data[NUMBERS].fillna(0)
    options |= {"max_iter": 8} if "Hist" in family else {"n_estimators": 5}
    options |= {
        ("GradientBoosting", 2): {"loss": "exponential"},
        ("HistGradientBoosting", "positive"): {"loss": "poisson"},
    }.get((family, task), {})
    estimator = kind(random_state=0, **options).fit(data, answers_for(task, signal))
    model = treecomp.from_sklearn(estimator)
    assert_agrees(model, estimator, hard_rows(model, data, takes_gaps))
    assert_round_trips(model, tmp_path)


@pytest.mark.parametrize(
    "estimator",
    [
        forests.RandomForestClassifier(5, random_state=0),
        forests.HistGradientBoostingClassifier(max_iter=5, categorical_features=[0]),
        lightgbm.LGBMClassifier(n_estimators=5, verbose=-1),
        xgboost.XGBClassifier(n_estimators=5),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_pipelines_fold_into_every_tree(estimator):
    """XGBoost takes the zeros of a sparse matrix for missing."""
    data, signal = table(6)
    data["city"] = data.city.astype(object)
    is_native = isinstance(estimator, forests.HistGradientBoostingClassifier)
    unknown = {"handle_unknown": "use_encoded_value", "unknown_value": np.nan}
    encoder = (
        prep.OrdinalEncoder(**unknown) if is_native else prep.OneHotEncoder(handle_unknown="ignore")
    )
    columns = make_column_transformer(
        (encoder, ["city"]),
        (make_pipeline(SimpleImputer(), prep.StandardScaler()), ["a b"]),
        (SimpleImputer(strategy="median"), ["sparse", "count"]),
        sparse_threshold=0 if isinstance(estimator, lightgbm.LGBMClassifier) else 1,
    )
    pipeline = make_pipeline(columns, estimator).fit(data, signal > 2)
    model = treecomp.from_sklearn(pipeline)
    assert [feature.name for feature in model.body.features] == list(data)
    assert_agrees(model, pipeline, hard_rows(model, data), 1e-6)


def test_the_rest_is_refused_by_name_with_a_remedy():
    data, signal = table()
    numbers = data[NUMBERS].fillna(0)
    for estimator, message in [
        (
            lightgbm.LGBMRegressor(n_estimators=3, linear_tree=True, verbose=-1).fit(
                numbers, signal
            ),
            "linear_tree=False",
        ),
        (lightgbm.LGBMRegressor(), "not fitted"),
        (xgboost.XGBRegressor(n_estimators=2, booster="gblinear").fit(numbers, signal), "gblinear"),
        (xgboost.XGBRegressor(n_estimators=2).fit(numbers, numbers), "3 targets"),
        (forests.GradientBoostingRegressor(init=LinearRegression()).fit(numbers, signal), "init="),
    ]:
        with pytest.raises(TreecompError, match=message):
            treecomp.from_sklearn(estimator)


def test_the_rest_of_catboost_is_refused_by_name_with_a_remedy(catboost):
    data, signal = table()
    numbers, quiet = data[NUMBERS].fillna(0), {"verbose": 0, "allow_writing_files": False}
    words = data[["city"]].astype(object).fillna("none")
    cat = catboost.CatBoostRegressor
    for estimator, message in [
        (cat(9, cat_features=["city"], **quiet).fit(words, signal), "one_hot_max_size"),
        (cat(2, cat_features=["city"], one_hot_max_size=99, **quiet).fit(words, signal), "pool="),
        (cat(2, loss_function="RMSEWithUncertainty", **quiet).fit(numbers, signal), "RMSEWithU"),
    ]:
        with pytest.raises(TreecompError, match=message):
            treecomp.from_sklearn(estimator)


def test_names_beyond_ascii_are_right_or_refused(tmp_path):
    data = pd.DataFrame({"city": pd.Categorical(["Zürich", "Åre", "Bern", "Gap"] * 9)})
    estimator = xgboost.XGBRegressor(enable_categorical=True).fit(data, data.city.cat.codes)
    np.testing.assert_allclose(
        treecomp.from_xgboost(estimator, data).predict(data), data.city.cat.codes, atol=0.01
    )
    saved = json.loads(estimator.get_booster().save_raw("json")) | {"version": [3, 3, 0]}
    (tmp_path / "older.json").write_text(json.dumps(saved))
    with pytest.raises(TreecompError, match="garbles"):
        treecomp.from_xgboost(tmp_path / "older.json")


def test_damaged_and_unsafe_files_get_a_message(tmp_path):
    data, signal = table()
    light = lightgbm.train({"verbose": -1}, lightgbm.Dataset(data, signal), 2).model_to_string()
    booster = xgboost.train({}, xgboost.DMatrix(data[NUMBERS], signal), 2)
    looped = json.loads(booster.save_raw("json"))
    looped["learner"]["gradient_booster"]["model"]["trees"][0]["left_children"][1] = 0
    for content, message in [
        (light[:900].encode(), "cut off"),
        (light.replace("split_feature=", "split_feature=9").encode(), "damaged|does not exist"),
        (booster.save_raw("json")[:500], "damaged"),
        (booster.save_raw("ubj")[:500], "damaged"),
        (json.dumps(looped).encode(), "do not form a tree"),
        (pickle.dumps(booster), "pickle"),
        (b"CBM1\0\0", 'format="json"'),
    ]:
        (path := tmp_path / "model.bin").write_bytes(content)
        with pytest.raises(TreecompError, match=message):
            treecomp.load(path)


@pytest.mark.parametrize(
    ("step", "dtype"),
    [
        (prep.StandardScaler(), "float32"),
        (prep.MinMaxScaler(), "float32"),
        (prep.StandardScaler(), "int16"),
        (prep.FunctionTransformer(np.log1p), "int16"),
    ],
)
def test_a_pipeline_rounds_as_it_did_on_narrow_training_columns(step, dtype):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 90, (400, 3)), columns=list("abc")).astype(dtype)
    pipeline = make_pipeline(step, xgboost.XGBClassifier(n_estimators=20))
    pipeline.fit(data, rng.integers(0, 2, 400))
    found = treecomp.from_xgboost(pipeline, data).predict_proba(data)
    assert found.to_numpy() == pytest.approx(pipeline.predict_proba(data), abs=1e-5)


def test_what_would_give_other_answers_unnoticed_is_refused():
    data = pd.DataFrame({"c": pd.Categorical(["", "a", None] * 50)})
    booster = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1)
    with pytest.raises(TreecompError, match="both empty text and gaps"):
        treecomp.from_lightgbm(booster.fit(data, [1, 0, 0] * 50), data)
    rows = np.arange(200.0).reshape(100, 2)
    booster.fit(rows, ["good"] * 50 + ["bad"] * 50)
    with pytest.raises(TreecompError, match='classes are "bad", "good", in this order'):
        treecomp.from_lightgbm(booster, classes=["good", "bad"])
    with pytest.raises(TreecompError, match="3 columns without names, and the model takes 2"):
        treecomp.from_lightgbm(booster).predict(np.c_[np.arange(100), rows])
