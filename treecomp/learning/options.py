"""The options of learning, and the presets that fill them in."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

from treecomp.ir.pruning import COSTS
from treecomp.ir.schema import Target
from treecomp.support import limits
from treecomp.support.errors import quoted, require, unknown

CHOICES = {
    "algorithm": ("cart", "c45", "id3", "rules"),
    "criterion": ("gini", "entropy", "gain_ratio", "squared_error"),
    "prune": ("none", "cost_complexity", "error_based", "reduced_error"),
    "prune_on": COSTS,
    "task": ("classification", "regression"),
}
_LEAST = {
    "max_depth": 0,
    "max_leaves": 1,
    "max_rules": 1,
    "min_leaf": 1,
    "min_category": 1,
    "seed": 0,
    "threads": 1,
}
_PRESETS = {
    "cart": ("gini", "cost_complexity"),
    "c45": ("gain_ratio", "error_based"),
    "id3": ("entropy", "none"),
}
FEWEST_ROWS_TO_PRUNE = 50
_ROWS_TO_NAME_A_CATEGORY = 10
_SHARE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*")


@dataclass(frozen=True)
class LearnOptions:
    algorithm: str = "cart"
    task: str | None = None
    criterion: str | None = None
    prune: str | None = None
    prune_on: str | None = None
    alpha: float | None = None
    max_depth: int | None = None
    max_leaves: int | None = None
    max_rules: int | None = None
    min_leaf: Any = None  # It may be a share, until it is resolved.
    min_category: int | None = None
    min_gain: float = 0.0
    positive: Any = None
    cutoff: float | None = None
    costs: Mapping[Any, float] | None = None
    class_weight: Mapping[Any, float] | str | None = None
    monotone: Mapping[str, str] = field(default_factory=dict)
    steps: Mapping[str, float] = field(default_factory=dict)
    seed: int = 0
    threads: int | None = None
    as_list: bool = False  # The algorithm "rules" is "cart" with this.
    loosens_leaves: bool = False  # The least leaf is a default, which a strong signal overrules.

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) is not None or name == "algorithm":
                spelt = str(value).lower().replace("-", "_").replace(".", "")
                if spelt not in choices:
                    raise unknown(name, value, choices)
                object.__setattr__(self, name, spelt)
        for name, least in _LEAST.items():
            value, is_leaf = getattr(self, name), name == "min_leaf"
            if value is not None and not (is_leaf and self._leaf_share):
                whole = isinstance(value, Integral) and not isinstance(value, bool)
                wanted = f"a whole number, {least} or more" + (', or as in "2%"' if is_leaf else "")
                require(
                    whole and least <= value < 2**63,
                    f"{name} must be {wanted}, not {quoted(value)}.",
                )
        for name, most in (("alpha", math.inf), ("min_gain", math.inf), ("cutoff", 1)):
            if (value := getattr(self, name)) is not None:
                finite = isinstance(value, Real) and 0 <= float(value) <= min(most, 1.7e308)
                wanted = "a finite number, 0 or more" if most > 1 else "a probability, from 0 to 1"
                require(finite, f"{name} must be {wanted}, not {quoted(value)}.")
        for name in ("monotone", "steps"):
            require(isinstance(getattr(self, name), Mapping), f"{name} needs an entry by feature.")
        for name, step in self.steps.items():
            sound = isinstance(step, Real) and 1e-15 <= float(step) <= 1e15
            require(sound, f"The step of {quoted(name)} must be a number from 1e-15 to 1e15.")
        if self.algorithm == "rules":
            object.__setattr__(self, "algorithm", "cart")
            object.__setattr__(self, "as_list", True)
        require(self.as_list or self.max_rules is None, 'max_rules is for the algorithm "rules".')
        if self.alpha is not None or self.prune_on is not None:
            usable = self.prune in (None, "cost_complexity")
            require(usable, 'alpha and prune_on go with prune "cost_complexity".')
            object.__setattr__(self, "prune", "cost_complexity")
        if self.criterion == "squared_error" and not self.task:
            object.__setattr__(self, "task", "regression")

    @property
    def _leaf_share(self) -> Fraction | None:
        found = _SHARE.fullmatch(str(self.min_leaf))
        return Fraction(found[1]) / 100 if found and float(found[1]) <= 100 else None

    @property
    def ranks(self) -> bool:
        """Whether the tree is chosen for its probabilities."""
        return self.prune_on in ("auc", "log_loss")

    def class_weights(self, target: Target) -> tuple[float, ...] | None:
        """Costs weigh each class's rows. In a tree that ranks, they only set the labels."""
        return None if self.ranks else target.costs

    def pruning_for(self, rows: int) -> str:
        is_too_small = self.algorithm == "cart" and rows < FEWEST_ROWS_TO_PRUNE
        return self.prune or ("none" if is_too_small else _PRESETS[self.algorithm][1])

    def resolved(self, target: Target, totals: Sequence[float], rows: int) -> LearnOptions:
        """`totals` is the weight of each class."""
        self._refuse_what_suits_another_task(bool(target.classes))
        criterion, prune = _PRESETS[self.algorithm][0], self.pruning_for(rows)
        is_cart, is_large = self.algorithm == "cart", rows >= FEWEST_ROWS_TO_PRUNE
        prune_on = self.prune_on
        if is_cart and prune == "cost_complexity" and target.positive is not None:
            prune_on = prune_on or ("auc" if self.alpha is None else "log_loss")
        require(prune_on != "auc" or target.positive is not None, "AUC needs a positive class.")
        require(prune_on != "auc" or self.alpha is None, 'With alpha, prune on "log_loss".')
        # Leaves of one row only add noise to a classifier that is going to be pruned.
        is_pruned = bool(target.classes) and prune != "none" and is_large
        min_leaf = 2 if self.algorithm == "c45" or (is_cart and is_pruned) else 1
        if prune_on in ("auc", "log_loss"):
            criterion, rarest = "entropy", rows * min(filter(None, totals)) / sum(totals)
            min_leaf = max(min_leaf, math.ceil(min(rows / 100, rarest / 10)))
        share, sizes = self._leaf_share, [self.max_leaves]
        if self.as_list:
            keeps_leaves = target.positive is not None or not target.classes
            sizes += [limits.CELLS_TO_SIMPLIFY, self.max_rules if keeps_leaves else None]
        return replace(
            self,
            criterion=self.criterion or (criterion if target.classes else "squared_error"),
            prune=prune,
            max_leaves=min(filter(None, sizes), default=None),
            prune_on=prune_on,
            min_leaf=math.ceil(share * rows) if share else self.min_leaf or min_leaf,
            min_category=self.min_category
            or (_ROWS_TO_NAME_A_CATEGORY if is_cart and is_large else 1),
            loosens_leaves=self.min_leaf is None and min_leaf > 2,
        )

    def _refuse_what_suits_another_task(self, classes: bool) -> None:
        one_category = self.algorithm == "cart" or (self.min_category or 1) == 1
        require(one_category, 'min_category is for "cart". The others give each value its branch.')
        if classes:
            require(
                self.criterion != "squared_error",
                'The criterion "squared_error" is for regression.',
            )
            return
        remedy = 'If its numbers are classes, give task "classification".'
        require(
            self.algorithm == "cart",
            f'The target calls for regression, which only "cart" does. {remedy}',
        )
        require(
            self.criterion in (None, "squared_error"),
            f'Regression needs the criterion "squared_error". {remedy}',
        )
        require(
            self.prune != "error_based" and self.prune_on in (None, "impurity"),
            "That pruning counts wrong classes, and regression has none.",
        )
