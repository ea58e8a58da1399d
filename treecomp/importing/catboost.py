"""CatBoost, from its JSON. It compares in float32, and knows categories by their hashes."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from treecomp.importing.fitted import Fitted, Given, Shape, Test, refusal, through_float32, up_to
from treecomp.ir.kinds import CODE, NUMBER, TEXT
from treecomp.ir.schema import Feature, Target
from treecomp.ir.values import Categories
from treecomp.support.errors import quoted, require

_SCORES = "RMSE MAE MAPE Quantile Huber Lq Expectile LogCosh YetiRank PairLogit QueryRMSE"
_LINKS = {
    **dict.fromkeys(_SCORES.split(), "identity"),
    **dict.fromkeys(("Poisson", "Tweedie"), "exp"),
    **dict.fromkeys(("Logloss", "CrossEntropy", "MultiClassOneVsAll"), "logistic"),
    "MultiClass": "softmax",
}


def from_file(content: bytes, given: Given) -> Fitted:
    if content.startswith(b"CBM1"):
        raise refusal("a .cbm file", 'Save it with save_model(name, format="json", pool=pool).')
    return _Reader(json.loads(content), given).fitted()


def from_object(model: Any, given: Given) -> Fitted:
    """Only rows that hold a category can tell its name."""
    import catboost

    require(model.is_fitted(), f"{type(model).__name__} is not fitted. Call fit first.")
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise refusal("text or embedding features", "Train without them.")
    pool, coded = given.data, model.get_cat_feature_indices()
    if coded and pool is not None and not isinstance(pool, catboost.Pool):
        has_names = set(model.feature_names_) <= set(getattr(pool, "columns", ()))
        pool = catboost.Pool(pool[model.feature_names_] if has_names else pool, cat_features=coded)
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(
            str(path := Path(folder, "model.json")), "json", pool=pool if coded else None
        )
        return from_file(path.read_bytes(), given)


class _Reader:
    def __init__(self, model: Any, given: Given) -> None:
        self.model, self.given, info = model, given, model["features_info"]
        if info.get("ctrs"):
            raise refusal(
                "CTR features, which count by category", "Train with one_hot_max_size=255."
            )
        if info.get("text_features") or info.get("embedding_features"):
            raise refusal("text or embedding features", "Train without them.")
        self.numeric, self.coded = (
            info.get("float_features", []),
            info.get("categorical_features", []),
        )
        self.words = {item["hash"]: item["value"] for item in info.get("cat_features_hash", ())}
        columns = sorted(self.numeric + self.coded, key=lambda item: item["flat_feature_index"])
        own = [item.get("feature_id", "") for item in columns]
        has_names = all(own) and own != list(map(str, range(len(own))))
        names = given.names(own if has_names else None, len(own))
        self.features = list(map(self._feature, names, columns, strict=True))
        self.scale, self.base = model.get("scale_and_bias", [1, [0]])

    def _feature(self, name: str, column: Any) -> Feature:
        if column in self.numeric:
            return Feature(name, NUMBER)
        hashes = [code & 0xFFFFFFFF for code in column.get("values", ())]
        require(
            self.words.keys() >= set(hashes),
            f"CatBoost keeps only hashes of the categories of {quoted(name)}. Give rows that "
            "hold them all as data, or save it with pool=. In a pipeline, encode the column first.",
        )
        if (dtype := self.given.dtype(name)) is not None:
            is_code = (dtype.categories.dtype if dtype == "category" else dtype).kind in "iu"
        else:
            is_code = all(re.fullmatch("0|-?[1-9][0-9]*", self.words[code]) for code in hashes)
        return Feature(name, CODE if is_code and hashes else TEXT)

    def fitted(self) -> Fitted:
        info = self.model["model_info"]
        objective = info["params"]["loss_function"]["type"]
        if objective not in _LINKS:
            raise refusal(f"the loss {objective}", f"Train with one of: {', '.join(_LINKS)}.")
        link, classes = _LINKS[objective], info.get("class_params", {})
        own = classes.get("class_names") or classes.get("class_to_label") or [0, 1]
        if classes.get("class_label_type") == "Boolean" or own == ["False", "True"]:
            own = [False, True]
        labels = self.given.labels(own if link in ("logistic", "softmax") else ())
        require(
            len(self.base) in (1, len(labels)),
            "This model has several targets, and one model has one.",
        )
        target, cutoff = (
            Target(self.given.target, labels),
            info.get("binclass_probability_threshold"),
        )
        if cutoff is not None and float(cutoff) != 0.5:
            target = Target(target.name, labels, positive=labels[1], cutoff=float(cutoff))
        trees = self.model.get("trees") or map(self._unfolded, self.model["oblivious_trees"])
        return Fitted(self.features, list(map(self._shape, trees)), target, self.base, link)

    def _unfolded(self, tree: Any) -> Any:
        """An oblivious tree in the nested form. Split d gives bit d of the leaf's index."""
        weights, values = tree["leaf_weights"], tree["leaf_values"]
        width = len(values) // len(weights)
        level = [{"value": values[n * width :][:width], "weight": w} for n, w in enumerate(weights)]
        for split in reversed(tree["splits"] or ()):
            half = len(level) // 2
            pairs = zip(level[:half], level[half:], strict=True)
            level = [{"split": split, "left": left, "right": right} for left, right in pairs]
        return level[0]

    def _shape(self, tree: Any) -> Shape:
        nodes, tests, children, known = [tree], {}, list[tuple[int, int]](), dict[int, Test]()
        for index, node in enumerate(nodes):  # The list grows as it is read.
            children.append((len(nodes), len(nodes) + 1))
            if split := node.get("split"):
                tests[index] = known[id(split)] = known.get(id(split)) or self._test(split)
                nodes += [node["left"], node["right"]]
        weights = [node.get("weight", 0) for node in nodes]
        for index in reversed(tests):
            weights[index] = sum(weights[child] for child in children[index])
        values = (node.get("value", 0) for node in nodes)
        scaled = [
            [self.scale * x for x in (own if isinstance(own, list) else [own])] for own in values
        ]
        return Shape(tests, children, scaled, weights)

    def _test(self, split: Any) -> Test:
        if split["split_type"] == "FloatFeature":
            column = self.numeric[split["float_feature_index"]]
            bound = through_float32([np.float32(split["border"])]).item()
            return column["flat_feature_index"], up_to(
                bound, column["nan_value_treatment"] != "AsTrue"
            )
        index = self.coded[split["cat_feature_index"]]["flat_feature_index"]
        word, kind = self.words[split["value"] & 0xFFFFFFFF], self.features[index].kind
        # An equal value goes right. To us, empty text is missing.
        return index, Categories(
            kind.type, frozenset([kind.type(word)] if word else []), True, bool(word)
        )
