"""What the report's template shows."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from treecomp.audit import picture
from treecomp.audit.importance import importances
from treecomp.audit.layout import branches_of, colours
from treecomp.audit.report import charts, verdict
from treecomp.audit.report.gaps import gap_rows
from treecomp.audit.rule_table import RuleTable
from treecomp.emit.compiler import compile_job
from treecomp.emit.sql import SqlOptions
from treecomp.emit.target import Job
from treecomp.emit.trained import Shown
from treecomp.ir import notation
from treecomp.ir.body import Body
from treecomp.ir.ensemble import Ensemble
from treecomp.ir.outputs import Request
from treecomp.ir.pruning import Pruning
from treecomp.ir.schema import Rule
from treecomp.ir.spelling import MISSING_WORDS
from treecomp.ir.tree import Tree
from treecomp.predict.metrics import Figures
from treecomp.rules.writer import RuleText
from treecomp.support.errors import counted, listing, quoted
from treecomp.support.rendering import render

if TYPE_CHECKING:
    from treecomp.predict.recount import Recount

_LARGEST_MATRIX, _MOST_LEAVES_TO_TRY = 30, 200_000
_OPEN_LINES, _MOST_LINES, _DEEPEST = 48, 4_000, 100  # Browsers flatten what nests much deeper.


@dataclass
class Report:
    body: Body
    rules: RuleText
    pruning: Pruning | None = None
    recount: Recount | None = None
    facts: Mapping[str, str] = field(default_factory=dict)  # They tell where the model came from.
    comments: Mapping[int | None, list[str]] = field(default_factory=dict)  # None is for the whole.
    is_edited: bool = False  # Its counts are then those of other rules.

    def __post_init__(self) -> None:
        self.tree = tree = self.body if isinstance(self.body, Tree) else None
        is_counted = tree and not self.is_edited and any(rule.rows for rule in tree.rules)
        self.then = Figures.of_training(tree) if tree and is_counted else None
        self.now = self.recount and self.recount.figures()
        self.is_weighted = bool(tree and any(rule.weights for rule in tree.rules))
        self.is_weighted |= bool(self.body.target.weights)
        sets = {"training": self.then, "new": self.now}
        self.labelled = {name: own for name, own in sets.items() if own and own.weight}

    def html(self) -> str:
        body, classes = self.body, self.body.target.classes
        ranked = sorted(importances(body).items(), key=lambda item: -item[1])
        gaps = self.recount.scan.gaps if self.recount else {}
        context = {
            "tree": self.tree,
            "target": body.target.name,
            "classes": [notation.visible(str(label)) for label in classes],
            "colour_of": dict(zip(classes, colours(len(classes)), strict=True)),
            "fingerprint": self.rules.fingerprint,
            "facts": {**self.facts, "Report made": date.today().isoformat()},
            "verdict": {title: list(lines) for title, lines in self._verdict().items()},
            "notes": self.comments.get(None, []),
            "then": self.then,
            "now": self.now,
            "is_weighted": self.is_weighted,
            "figures": self._figures(),
            "charts": list(filter(None, self._charts())),
            "confusions": {name: _confusion(own) for name, own in self.labelled.items() if classes},
            "importances": [] if self.is_edited else [item for item in ranked if item[1] > 0],
            "gaps": gap_rows(
                body, {key: n / self.recount.scan.rows for key, n in gaps.items() if self.recount}
            ),
            "usual_words": list(map(notation.literal, MISSING_WORDS)),
            "share_text": notation.share_text,
            "trial": self._trial() if body.n_leaves <= _MOST_LEAVES_TO_TRY and body.used else None,
        }
        return render(
            "report/report.html", context | (self._of_tree(self.tree) if self.tree else {})
        )

    @cached_property
    def _changes(self) -> dict[int, verdict.Change]:
        """By the index of the rule, where it has training rows to compare with."""
        if not (self.tree and self.then and self.now) or self.now.psi() is None:
            return {}
        return {i: verdict.change(self.then, self.now, i) for i in range(len(self.tree.rules))}

    def _verdict(self) -> dict[str, Iterator[str]]:
        titles = "What it is", "How well it does", "What changed", "What to look at"
        parts = self._nature(), self._quality(), self._change(), self._concerns()
        return dict(zip(titles, parts, strict=True))

    def _nature(self) -> Iterator[str]:
        body, target = self.body, self.body.target
        answer = f"one of {listing(target.classes)}" if target.classes else "a number"
        if isinstance(body, Ensemble):
            lead = f"{body.description()}. It"
        else:
            assert self.tree
            form = "A list" if self.tree.first_match else "A tree"
            lead = f"{form} of {counted(len(self.tree.rules), 'rule')} that"
        features = counted(len(body.used), "feature")
        yield f"{lead} predicts {quoted(target.name)}, {answer}, from {features}."
        if target.cutoff is not None:
            yield f"It predicts {quoted(target.positive)} from a probability of {target.cutoff:g}."

    def _quality(self) -> Iterator[str]:
        if "new" in self.labelled and self.recount:
            yield verdict.quality(self.labelled["new"], "new row", self.recount.weighted)
        elif self.now:
            yield f"None of the {counted(self.now.rows, 'new row')} has a label."
        if "training" in self.labelled:
            told = verdict.quality(self.labelled["training"], "training row", self.is_weighted)
            yield told + " Training rows flatter a model." * ("new" not in self.labelled)
        if not (self.labelled or self.now):
            yield "Nothing here tells. Make the report with a file of labelled rows."

    def _change(self) -> Iterator[str]:
        if self._changes and self.now:
            yield verdict.stability(self.now.psi() or 0.0)
        elif self.now:
            yield "This cannot be told, since the model has no training counts to compare with."

    def _concerns(self) -> Iterator[str]:
        if self.is_edited:
            yield (
                "The rules were edited after their rows were counted, so those counts are left out "
                "here. They still give the probabilities. Count again with treecomp refresh."
            )
        if len(self.labelled) == 2:
            yield from verdict.falls(*self.labelled.values())
        ids = [rule.id for rule in self.tree.rules] if self.tree else []
        for place, what in enumerate(("share of the rows has moved", "answers are clearly worse")):
            if found := [ids[index] for index, own in self._changes.items() if own[place]]:
                yield f"For {'rules' if found[1:] else 'rule'} {listing(found)}, the {what}."
        yield from self.body.cautions()
        yield from self.recount.remarks() if self.recount else ()

    def _figures(self) -> list[list[str]]:
        metrics = [own.metrics() for own in self.labelled.values()]
        rows = [["", *(f"{name.capitalize()} rows" for name in self.labelled)]]
        rows.append(["Rows with a label", *(f"{own.labelled:,}" for own in self.labelled.values())])
        for name, title in verdict.FIGURES.items():
            values = [own.get(name, np.nan) for own in metrics]
            if not np.isnan(values).all():
                rows.append(
                    [title, *(verdict.figure_text(name, x) if x == x else "" for x in values)]
                )
        return rows if self.labelled else []

    def _charts(self) -> Iterator[charts.Chart | None]:
        yield from charts.ranking_charts(self.labelled)
        if self.recount and "new" in self.labelled and self.recount.residuals:
            yield charts.residual_chart(np.concatenate(self.recount.residuals))
        elif self.tree and self.then:
            yield charts.spread_chart(self.tree)
        if self.pruning:
            yield charts.pruning_chart(self.pruning, self.is_weighted)

    def _trial(self) -> dict[str, Any]:
        """The form runs the very JavaScript that `compile` writes."""
        body = self.body
        outputs = [
            "prediction",
            *["probability"] * bool(body.target.classes),
            *["rule"] * bool(self.tree),
        ]
        code = compile_job(Job(Request.of(body, outputs), self.rules, SqlOptions()), "javascript")
        fields = [
            (
                body.features[i],
                [
                    v if isinstance(v, str) else notation.literal(v)
                    for v in body.categories.get(i, ())[:200]
                ],
            )
            for i in body.used
        ]
        return {"code": code, "fields": fields}

    def _of_tree(self, tree: Tree) -> dict[str, Any]:
        drawn = _without_counts(tree) if self.is_edited else tree
        cells = RuleTable(Shown(tree)).readable()
        rules = [
            {
                "rule": rule,
                "cells": own,
                "comments": self.comments.get(rule.id, []),
                "new": self._new(index),
            }
            | {"change": self._changes.get(index, verdict.Change(False, False))}
            for index, (rule, own) in enumerate(zip(tree.rules, cells, strict=True))
        ]
        return {"picture": picture.svg(Shown.of(drawn), linked=True), "rules": rules} | _outline(
            drawn
        )

    def _new(self, index: int) -> list[str]:
        if not (now := self.now):
            return []
        rows, quality = int(now.tally.rows[index]), verdict.rule_quality(now, index)
        form = notation.share_text if now.classes else notation.rounded
        cells = [f"{rows:,}", notation.share_text(rows / now.rows)]
        return [*cells, "" if quality is None else form(quality)] if now.weight else cells


def _without_counts(tree: Tree) -> Tree:
    rules = (Rule(rule.id, rule.prediction, conditions=rule.conditions) for rule in tree.rules)
    return replace(tree, rules=tuple(rules))


def _confusion(figures: Figures) -> dict[str, Any]:
    *matrix, unknown = [list(map(round, row)) for row in figures.confusion.tolist()]
    cells = ((a, p, count) for a, row in enumerate(matrix) for p, count in enumerate(row))
    mistakes = [(a, p, count) for a, p, count in cells if count and a != p]
    return {
        "unknown": sum(unknown),
        "matrix": matrix if len(matrix) <= _LARGEST_MATRIX else None,
        "mistakes": sorted(mistakes, key=lambda mistake: -mistake[2])[:20],
    }


def _outline(tree: Tree) -> dict[str, Any]:
    """Every route, in lines that fold. Each says how many levels end after it."""
    branches = branches_of(Shown(tree))
    per_depth = Counter(branch.item.depth for branch in branches)
    lines = list(accumulate(per_depth[depth] for depth in range(len(per_depth))))
    opened = max(1, bisect_right(lines, _OPEN_LINES) - 1)
    deepest = min(_DEEPEST, max(1, bisect_right(lines, _MOST_LINES) - 1))
    drawn = [branch for branch in branches if branch.item.depth <= deepest]
    after = [branch.item.depth for branch in drawn[1:]] + [0]
    closes = (max(b.item.depth - depth, 0) for b, depth in zip(drawn, after, strict=True))
    return {"branches": list(zip(drawn, closes, strict=True)), "opened": opened, "deepest": deepest}
