"""Writing a tree as rule text, and the fingerprint that this text defines."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from treecomp.emit.rendering import render
from treecomp.ir import notation
from treecomp.ir.schema import Rule, Target
from treecomp.ir.tree import Tree


class RuleText(NamedTuple):
    body: str  # without comments
    fingerprint: str

    @property
    def text(self) -> str:
        return (
            f"# treecomp model {self.fingerprint}, as written. Any edit gives it "
            f"a new fingerprint.\n{self.body}"
        )


def rule_text(tree: Tree) -> RuleText:
    target = tree.target
    labels = [notation.literal(label) for label in target.classes]
    tests = notation.all_tests(tree.conditions, tree.features)
    context = {
        "format": notation.RULES_FORMAT,
        "target": notation.name(target.name),
        "classes": labels,
        "features": [
            (
                notation.name(f.name),
                f.kind,
                [notation.literal(value) for value in f.categories or ()],
            )
            for f in tree.features
        ],
        "first_match": tree.first_match,
        "rules": [
            (rule.id, texts, notation.literal(rule.prediction), _brackets(rule, labels))
            for rule, texts in zip(tree.rules, tests, strict=True)
        ],
    }
    body = render("rules", context)
    return RuleText(body, hashlib.sha256(body.encode()).hexdigest()[:16])


def evidence(rule: Rule, target: Target) -> str:
    return _brackets(rule, [notation.literal(label) for label in target.classes])


def _brackets(rule: Rule, labels: Sequence[str]) -> str:
    if rule.rows is None:
        return ""
    text = f"rows {rule.rows}"
    if rule.spread is not None:
        text += f", spread {notation.literal(rule.spread)}"
    for lead, masses in (
        ("", rule.counts),
        ("; weights", rule.weights),
        ("; probabilities", rule.shares),
    ):
        if masses and any(masses):
            pairs = zip(labels, masses, strict=True)
            text += f"{lead}: " + ", ".join(
                [f"{label} {notation.literal(mass)}" for label, mass in pairs if mass]
            )
    return f"[{text}]"
