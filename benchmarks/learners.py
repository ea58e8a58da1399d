"""Learning and predicting, against scikit-learn, XGBoost, YDF, LightGBM and Weka."""

import os
import re
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import Run, flights, in_turns, measure, report, synthetic
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treecomp
from treecomp.ir.nodes import Leaf

DEPTH = 10


def untied_differences(model, estimator, features, labels):
    """Walk both trees. Count the splits that match, that tie, and where ours is worse or better."""
    values, targets, theirs = features.to_numpy().T, np.asarray(labels), estimator.tree_
    targets = np.eye(len(model.classes))[targets] if model.classes else targets[:, None]

    def purity(rows, left):
        return sum(
            (targets[side].sum(axis=0) ** 2).sum() / len(side) for side in (rows[left], rows[~left])
        )

    counts, stack = (
        dict.fromkeys(["same", "tied", "better", "worse"], 0),
        [(0, 0, np.arange(len(labels)))],
    )
    while stack:
        index, other, rows = stack.pop()
        node = model.tree.nodes[index]
        if isinstance(node, Leaf) or theirs.feature[other] < 0:
            assert isinstance(node, Leaf) == (theirs.feature[other] < 0), (
                "only one of the trees splits here"
            )
            continue
        left, their_left = (
            values[node.feature, rows] <= node.threshold,
            values[theirs.feature[other], rows] <= theirs.threshold[other],
        )
        if (left == their_left).all():
            counts["same"] += 1
            stack += [
                (node.low, theirs.children_left[other], rows[left]),
                (node.high, theirs.children_right[other], rows[~left]),
            ]
        else:
            lead = purity(rows, left) / purity(rows, their_left) - 1
            counts["tied" if abs(lead) < 1e-9 else "better" if lead > 0 else "worse"] += 1
    assert not counts["worse"], counts
    return "splits: " + ", ".join(f"{count} {name}" for name, count in counts.items() if count)


def against_sklearn(work, features, labels, depth=DEPTH):
    task, peer = (
        ("regression", DecisionTreeRegressor)
        if labels.dtype == float
        else ("classification", DecisionTreeClassifier)
    )
    ours, theirs = in_turns(
        lambda: treecomp.learn(features, labels, task=task, prune="none", max_depth=depth),
        lambda: peer(max_depth=depth, random_state=0).fit(features, labels),
    )
    report(
        work,
        ours,
        "scikit-learn",
        theirs,
        untied_differences(ours.result, theirs.result, features, labels),
    )
    return ours, theirs


def tall():
    import xgboost
    import ydf

    features, labels = synthetic(1_000_000)
    theirs = against_sklearn("CART, 1M x 20, depth 10, one run", features, labels)[1]
    ours = measure(lambda: treecomp.learn(features, labels, prune="none", max_depth=DEPTH))
    report("  the best of five", ours, "scikit-learn", theirs)
    shared = {
        "max_depth": DEPTH,
        "learning_rate": 1,
        "reg_lambda": 0,
        "min_child_weight": 0,
        "n_estimators": 1,
    }
    peers = {
        "XGBoost exact": lambda: xgboost.XGBRegressor(tree_method="exact", **shared).fit(
            features, labels
        ),
        "YDF CART": lambda: ydf.CartLearner(
            "y", max_depth=DEPTH + 1, min_examples=1, validation_ratio=0.0
        ).train(features.assign(y=labels), verbose=0),
    }
    accuracy = (ours.result.predict(features) == labels).mean()
    for name, train in peers.items():
        peer = measure(train)
        their_accuracy = ((peer.result.predict(features) > 0.5) == labels).mean()
        assert abs(accuracy - their_accuracy) < 0.005
        report(
            "  the same", ours, name, peer, f"accuracy {accuracy:.4f} against {their_accuracy:.4f}"
        )


def lightgbm():
    """The peer always gets labels of 0 and 1, since it takes a second to encode text."""
    from lightgbm import LGBMClassifier

    features, labels = synthetic(1_000_000)
    noise = np.random.default_rng(0).normal(size=features.shape) / 1e4
    peer = LGBMClassifier(
        max_depth=DEPTH,
        num_leaves=2**DEPTH,
        n_estimators=1,
        learning_rate=1,
        min_child_samples=1,
        verbose=-1,
    )
    for name, x, y in [
        ("float64, text labels", features + noise, labels.map({0: "no", 1: "yes"})),
        ("float32", features.astype("float32"), labels),
    ]:
        ours, theirs = in_turns(
            partial(treecomp.learn, x, y, prune="none", max_depth=DEPTH),
            partial(peer.fit, x, labels),
        )
        scores = (ours.result.predict(x) == y).mean(), (peer.predict(x) == labels).mean()
        assert abs(scores[0] - scores[1]) < 0.005
        report(f"CART, 1M x 20, {name}", ours, "LightGBM", theirs)


def predicting():
    (features, labels), fresh = synthetic(200_000), synthetic(1_000_000, seed=1)[0]
    for name, form in [
        ("a frame", lambda frame: frame),
        ("a frame of float32", lambda frame: frame.astype("float32")),
        ("an array by rows", np.ascontiguousarray),
    ]:
        peer = DecisionTreeClassifier(max_depth=DEPTH).fit(form(features), labels)
        model, rows = treecomp.from_sklearn(peer), form(fresh)
        ours, theirs = in_turns(partial(model.predict, rows), partial(peer.predict, rows))
        assert (ours.result == theirs.result).all()
        report(f"predict, 1M x 20, {name}", ours, "scikit-learn", theirs)


def shapes():
    against_sklearn("CART, 200,000 x 20, depth 10", *synthetic(200_000))
    against_sklearn("regression, 200,000 x 20, depth 10", *synthetic(200_000, classes=0))
    against_sklearn("30 classes, 200,000 x 20, depth 10", *synthetic(200_000, classes=30))
    against_sklearn("wide, 5,000 x 2,000, depth 10", *synthetic(5_000, 2_000))
    against_sklearn("fully grown, 10,000 x 20", *synthetic(10_000), depth=None)
    against_sklearn("tiny, 150 x 5", *synthetic(150, 5), depth=None)
    features, labels = synthetic(100_000)
    ours, theirs = in_turns(
        lambda: treecomp.learn(features, labels),
        lambda: DecisionTreeClassifier().fit(features, labels),
    )
    fresh, truth = synthetic(100_000, seed=1)
    scores = [(run.result.predict(fresh) == truth).mean() for run in (ours, theirs)]
    report(
        "default, with pruning, 100,000 x 20",
        ours,
        "scikit-learn",
        theirs,
        "new rows: {:.3f} against {:.3f}".format(*scores),
    )


def text():
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    table = flights()
    words = ["carrier", "tailnum", "origin", "dest"]
    features, late = (
        table[[*words, "month", "day", "dep_time", "sched_dep_time", "air_time", "distance"]],
        table.arr_delay > 15,
    )
    ours = measure(lambda: treecomp.learn(features, late, prune="none", max_depth=DEPTH))
    pipeline = make_pipeline(
        make_column_transformer((OrdinalEncoder(), words), remainder="passthrough"),
        DecisionTreeClassifier(max_depth=DEPTH),
    )
    theirs = measure(lambda: pipeline.fit(features, late))
    mine, peer = in_turns(lambda: ours.result.predict(features), lambda: pipeline.predict(features))
    scores = [(run.result == late).mean() for run in (mine, peer)]
    report(
        "flights, text with gaps, 336,776 x 10",
        ours,
        "scikit-learn",
        theirs,
        "accuracy {:.3f} against {:.3f}".format(*scores),
    )
    report("  predict", mine, "scikit-learn", peer)


def scaling():
    runs = []
    for rows in (1_000_000, 10_000_000):
        features, labels = synthetic(rows)
        runs.append(
            measure(
                lambda x=features, y=labels: treecomp.learn(x, y, prune="none", max_depth=DEPTH),
                patience=15,
            )
        )
        note = (
            f"{runs[-1].mebibytes * 2**20 / (rows * 20 * 8):.2f} times the "
            f"table; {runs[-1].seconds / runs[0].seconds:.1f} times the time"
        )
        report(f"CART, {rows:,} x 20, depth 10", runs[-1], note=note)
    features, labels = synthetic(1_000_000)
    run = measure(lambda: treecomp.learn(features, labels), repeats=1)
    report(
        "default, with pruning, 1,000,000 x 20",
        run,
        note=f"{run.mebibytes * 2**20 / features.size / 8:.2f} times the table",
    )


def _against_weka(algorithm, peer, runs, tolerance):
    if "TREECOMP_DATA" not in os.environ or not Path("/usr/share/java/weka.jar").exists():
        print(f"{algorithm}: skipped. It needs Debian's weka, and $TREECOMP_DATA.")
        return
    for name in ("adult", "letter"):
        data = treecomp.read_table(Path(os.environ["TREECOMP_DATA"], "public", f"{name}.csv"))
        ours = measure(lambda d=data: treecomp.learn(d, d.columns[-1], algorithm=algorithm))
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(path := f"{folder}/{name}.csv", index=False, na_rep="?")
            weka = ["java", "-cp", "/usr/share/java/weka.jar", f"weka.classifiers.{peer}"]
            command = [*weka, "-t", path, "-no-cv"]
            outputs = [
                subprocess.check_output(command, text=True, stderr=subprocess.STDOUT)
                for _ in range(runs)
            ]
        seconds = min(float(re.search(r"build model: ([\d.]+)", output)[1]) for output in outputs)
        accuracy = (ours.result.predict(data) == data.iloc[:, -1]).mean()
        theirs = float(re.search(r"Correctly Classified \D+\d+ +([\d.]+)", outputs[0])[1]) / 100
        assert abs(accuracy - theirs) < tolerance
        note = f"training accuracy {accuracy:.4f} against {theirs:.4f}"
        report(f"{algorithm} on {name}", ours, peer, Run(seconds, float("nan"), None), note)


def c45():
    _against_weka("c45", "trees.J48", runs=3, tolerance=0.005)


def rules():
    _against_weka("rules", "rules.JRip", runs=1, tolerance=0.05)
