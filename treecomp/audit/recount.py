"""Counting new data by rule, and writing those counts into rule text."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from treecomp.data.table import Table, loosely
from treecomp.emit.rule_text import evidence
from treecomp.errors import listing, require
from treecomp.ir.schema import Rule
from treecomp.model import Model
from treecomp.rules.reader import RuleSet
from treecomp.walk import Floats


class Recount:
    """By rule: all rows, and of those with a target, the count of each label or the residuals."""

    def __init__(self, model: Model, data: Any, options: Mapping[str, Any]) -> None:
        self.model, size = model, len(model.tree.rules)
        self.rows = np.zeros(size, np.int64)
        self.oddities: Counter[tuple[str, str]] = Counter()
        self.labelled = False
        self.strays: set[Any] = set()  # labels that the target does not list
        self.counts = np.zeros((size, len(model.classes) + 1), np.int64)  # last: labels of no class
        self.moments = np.zeros((3, size))  # count, sum and sum of squares
        self.residuals: list[Floats] = []
        with model.predictor.tables(data, options) as tables:
            for table in tables:
                self._add(table)
        require(self.rows.sum(), "The data has no rows.")

    def _add(self, table: Table) -> None:
        tree = self.model.tree
        rules = self.model.predictor.rules(table, self.oddities)
        self.rows += np.bincount(rules, minlength=len(self.rows))
        self.labelled = loosely(tree.target.name) in map(loosely, table.names)
        if not self.labelled:
            return
        answers = table.column(
            table.locate([tree.target.name])[0], tree.target.kind, tree.target.classes
        )
        known, classes = ~np.isnan(answers.values), tree.target.classes
        if classes:
            index_of = {label: index for index, label in enumerate(classes)}
            self.strays.update(set(answers.rows(known).categories) - set(classes))
            labels = answers.recoded(
                [index_of.get(label, len(classes)) for label in answers.categories]
            )
            np.add.at(self.counts, (rules[known], labels[known].astype(int)), 1)
        else:
            require(
                not np.isinf(answers.values).any(),
                f"{table.title}: a regression target must be finite.",
            )
            residuals = (answers.values - self.model.predictor.predictions(rules))[known]
            self.moments += [
                np.bincount(rules[known], residuals**power, len(self.rows)) for power in range(3)
            ]
            self.residuals.append(residuals)

    def rules(self) -> list[Rule]:
        """The same answers with the new evidence. The spread is about the rule's own prediction."""
        result, target = [], self.model.tree.target
        for rule, counts, (rows, _, squares) in zip(
            self.model.tree.rules,
            self.counts[:, :-1].tolist(),
            self.moments.T.tolist(),
            strict=True,
        ):
            fresh = Rule(
                rule.id, rule.prediction, sum(counts) + int(rows), conditions=rule.conditions
            )
            if not target.classes:
                result.append(
                    replace(fresh, spread=float(f"{(squares / rows) ** 0.5:.6g}") if rows else None)
                )
            elif any(counts):
                result.append(replace(fresh, counts=tuple(counts)))
            else:  # without rows, it keeps the probabilities that it had
                result.append(
                    replace(
                        fresh, shares=rule.probabilities(target) if rule.rows is not None else None
                    )
                )
        return result


def with_new_counts(model: Model, data: Any, options: Mapping[str, Any]) -> str:
    recount, original = Recount(model, data, options), model.source or model.to_rules()
    require(
        recount.labelled,
        f'Counting needs the target, and the data has no column "{model.tree.target.name}".',
    )
    require(
        not recount.counts[:, -1].any(),
        f"The target does not list {listing(sorted(recount.strays))}. Add that to its line.",
    )
    rule_set = RuleSet(original)
    text, pieces, done = rule_set.source.text, [], 0
    for rule in recount.rules():
        start, end = rule_set.places[rule.id].evidence
        comments = "".join(
            f"  {line[line.index('#') :]}\n"
            for line in _without_strings(text[start:end]).split("\n")
            if "#" in line
        )
        pieces += [
            text[done:start],
            "  " * (start == end),
            comments,
            evidence(rule, model.tree.target),
        ]
        done = end
    return "".join([*pieces, text[done:]]).replace("\n", "\r\n" if "\r\n" in original else "\n")


def _without_strings(brackets: str) -> str:
    return re.sub(r'(#[^\n]*)|"(?:[^"\\]|\\.)*"', lambda found: found[1] or "", brackets)
