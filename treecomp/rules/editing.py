"""Changing rule text in place, so that its author's comments and layout stay."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from treecomp.ir import notation
from treecomp.ir.schema import Rule
from treecomp.rules.reader import RuleSet
from treecomp.rules.writer import evidence


def with_evidence(original: str, rules: Sequence[Rule], columns: Mapping[str, Any]) -> str:
    """`columns` has what the new figures took for weights and counts. Those lines follow it."""
    rule_set = RuleSet(original)
    text, pieces, done = rule_set.source.text, [], 0
    for role, (start, end) in sorted(rule_set.settings.items(), key=lambda item: item[1]):
        if (column := columns[role]) != getattr(rule_set.target, role):
            pieces += [text[done:start], f"{role} {notation.name(column)}" if column else ""]
            done = end
    for rule in rules:
        start, end = rule_set.places[rule.id].evidence
        found = re.findall(r'(#[^\n]*)|"(?:[^"\\]|\\.)*"', text[start:end])
        comments = "".join(f"  {comment}\n" for comment in found if comment)
        gap = "  " if start == end else ""
        pieces += [text[done:start], gap, comments, evidence(rule, rule_set.target)]
        done = end
    return "".join([*pieces, text[done:]]).replace("\n", "\r\n" if "\r\n" in original else "\n")
