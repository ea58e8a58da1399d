"""Giving parsed statements their meaning: a target, features, and rules with their conditions."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from datetime import date
from typing import Any

from lark import Token

from treecomp.ir import notation
from treecomp.ir.body import NEWEST_FORMAT
from treecomp.ir.dates import ISO, day_in
from treecomp.ir.ensemble import Ensemble, Member
from treecomp.ir.kinds import BOOLEAN, CODE, KINDS, NUMBER, TEXT, Kind
from treecomp.ir.nodes import laid_out
from treecomp.ir.schema import OTHERWISE, TRENDS, Feature, Rule, Target, check_categories
from treecomp.ir.spelling import CLEAN, Spelling
from treecomp.ir.values import Numbers, ValueSet
from treecomp.rules.comments import complete_names
from treecomp.rules.syntax import Phrase, RuleTextError, Source, statements
from treecomp.support.collector import collector_paused
from treecomp.support.errors import TreecompError, quoted, require, suggestion

_SPELLINGS = [field.name for field in fields(Spelling)]
_OF_ENSEMBLES = ("ensemble", "base", "link", "tree")
_MIRRORED = str.maketrans("<>", "><")


@dataclass(frozen=True)
class Place:
    line: int
    evidence: tuple[int, int]  # The brackets lie between these offsets, or would go there.


class RuleSet:
    """Rule text whose statements each make sense. Whether they fit together is not yet known."""

    target: Target

    @collector_paused()
    def __init__(self, text: str, file: str | None = None) -> None:
        self.settings: dict[str, tuple[int, int]] = {}  # The weights and the counts stand here.
        self.source = Source(re.sub(r"\r\n?", "\n", text), file)
        self.features: list[Feature] = []
        self.rules: list[Rule] = []
        self.places: dict[int, Place] = {}  # They are keyed by rule id.
        self.first_match = False
        self._index_of: dict[str, int] = {}
        self._complete = complete_names(self.source.text)
        self._known_tests: dict[tuple[Any, ...], tuple[int, ValueSet]] = {}
        self.linking: dict[str, Any] = {}  # These are fields of an ensemble.
        self.members: list[Member] = []
        self.ensemble: Ensemble | None = None
        parsed = statements(self.source)
        for kind, parts in parsed:
            getattr(self, f"_{kind}")(*parts)
        if self.members or self.linking:
            first = next(parts[0] for kind, parts in parsed if kind in _OF_ENSEMBLES)
            with self._at(first):
                require(not self.rules, "A model has rules, or trees; not both.")
                require("mean" in self.linking, 'Begin an ensemble with "ensemble sum" or "mean".')
                fields = self.target, tuple(self.features), tuple(self.members)
                self.ensemble = Ensemble(*fields, **self.linking)
        elif not self.rules:
            end = self.source.text.rstrip().count("\n") + 1
            raise self.source.error_at(
                end, 1, 'There are no rules. Write one, as in: rule 1: always "a"'
            )

    @contextmanager
    def _at(self, token: Token) -> Iterator[None]:
        try:
            yield
        except RuleTextError:
            raise
        except TreecompError as error:
            raise self.source.error(token, str(error)) from None

    def _format(self, version: Token) -> None:
        if version not in map(str, range(1, NEWEST_FORMAT + 1)):
            message = f"This treecomp reads up to format {NEWEST_FORMAT}. Upgrade it."
            raise self.source.error(version, message)

    def _first_match(self, *_: Token) -> None:
        self.first_match = True

    def _target(self, keyword: Token, name: Token, *items: Token | Phrase) -> None:
        if hasattr(self, "target"):
            raise self.source.error(keyword, "The target is declared twice.")
        tokens = [item for item in items if isinstance(item, Token)]
        classes = []
        if len(tokens) > 1 or tokens[0].type != "NUMBER_KIND":
            kind = {"TRUE": BOOLEAN, "FALSE": BOOLEAN, "NUMBER": CODE}.get(tokens[0].type, TEXT)
            classes = [self._value(token, kind, name) for token in tokens]
        with self._at(name):
            spelling = self._spelling([item for item in items if isinstance(item, Phrase)])
            self.target = Target(self._name(name), tuple(classes), spelling)

    def _weights(self, keyword: Token, name: Token) -> None:
        self._set(keyword, lambda: self._name(name))
        self.settings[keyword.lower()] = keyword.start_pos or 0, name.end_pos or 0

    _counts = _weights

    def _positive(self, keyword: Token, label: Token) -> None:
        self._set(keyword, lambda: self._answer(label))

    def _cutoff(self, keyword: Token, number: Token) -> None:
        self._set(keyword, lambda: float(number))

    def _costs(self, keyword: Token, given: Phrase) -> None:
        self._set(keyword, lambda: self._masses(given.parts, NUMBER, 1.0))

    def _set(self, keyword: Token, read: Callable[[], Any]) -> None:
        """Each of these statements is named for a field of the target."""
        self._require_target(keyword)
        with self._at(keyword):
            self.target = replace(self.target, **{keyword.lower(): read()})

    def _require_target(self, keyword: Token) -> None:
        if not hasattr(self, "target"):
            raise self.source.error(keyword, 'Declare the target first, as in: target y: "a", "b"')

    def _spelling(self, phrases: Sequence[Phrase]) -> Spelling:
        stated: dict[str, Any] = {}
        for word, given in (phrase.parts for phrase in phrases):
            field = word.lower()
            if field not in _SPELLINGS:
                hint = suggestion(word, _SPELLINGS)
                raise self.source.error(word, f"{word} is no part of a spelling. {hint}")
            if field in stated:
                raise self.source.error(word, f"{word} is stated twice.")
            if given is None:
                stated[field] = " " if field == "trimmed" else True
            elif isinstance(given, Phrase):
                stated[field] = tuple(self._value(token, TEXT, word) for token in given.parts)
            else:
                stated[field] = self._value(given, TEXT, word)
            expected = type(getattr(CLEAN, field))
            if type(stated[field]) is not expected:
                form = {bool: "", str: ' "…"', tuple: ' ("…", "…")'}[expected]
                raise self.source.error(word, f"Write it as: {field}{form}")
        return Spelling(**stated)

    def _feature(
        self, _: Token, name: Token, kind_word: Token, known: Phrase | None, *spelling: Phrase
    ) -> None:
        kind = KINDS[kind_word.lower()]
        categories = tuple(self._value(t, kind, name) for t in known.parts) if known else None
        trends = [p for p in spelling if p.parts[0].lower() in TRENDS and p.parts[1] is None]
        trend = trends[0].parts[0].lower() if trends else None
        with self._at(name):
            spelt = self._spelling([phrase for phrase in spelling if phrase not in trends[:1]])
            feature = Feature(
                self._name(name),
                kind,
                categories,
                spelt,
                trend,
                notation.name(self._name(name)) in self._complete,
            )
        if self._index_of.setdefault(feature.name, len(self.features)) < len(self.features):
            raise self.source.error(name, f"Feature {quoted(feature.name)} is declared twice.")
        self.features.append(feature)

    def _ensemble(self, keyword: Token, word: Token) -> None:
        self._require_target(keyword)
        if word.lower() not in ("sum", "mean"):
            raise self.source.error(word, 'An ensemble is a "sum" or a "mean".')
        self.linking["mean"] = word.lower() == "mean"
        classes = len(self.target.classes)
        self.linking.setdefault("base", (0.0,) * (classes if classes > 2 else 1))

    def _base(self, _: Token, *numbers: Token) -> None:
        self.linking["base"] = tuple(float(number) + 0.0 for number in numbers)

    def _link(self, _: Token, word: Token, scale: Token | None) -> None:
        self.linking |= {"link": word.lower(), "scale": float(scale or 1)}

    def _tree(self, keyword: Token, _: Token, __: Any, label: Token | None, top: Phrase) -> None:
        self._require_target(keyword)
        if label and len(self.linking.get("base", ())) < 2:
            raise self.source.error(label, "There is one score, so a tree names no class.")
        score = self.target.classes.index(self._answer(label)) if label else 0
        nodes, leaves = laid_out(top, self._fork)
        for word in (leaf.parts[-3] for leaf in leaves):
            if word and word.lower() != "weight":
                raise self.source.error(word, "Write it as: [weight 40]")
        values = tuple(tuple([float(n) + 0.0 for n in leaf.parts[:-4]]) for leaf in leaves)
        if not label and len(values[0]) == 1 < len(self.linking.get("base", ())):
            raise self.source.error(keyword, 'Name its class, as in: tree 1 for "a":')
        weights = tuple(float(leaf.parts[-2] or 1) for leaf in leaves)
        self.members.append(Member(nodes, values, weights, score))

    def _fork(self, branch: Phrase) -> tuple[int, ValueSet, Phrase, Phrase] | None:
        if branch.kind == "leaf":
            return None
        tests, yes, keyword, no = branch.parts
        (feature, values), *others = map(self._test, tests.parts)
        for other, more in others:
            if other != feature:
                raise self.source.error(keyword, "In a tree, each if tests one feature.")
            values &= more
        if not (values and ~values):
            raise self.source.error(keyword, "No row takes one of the sides of this if.")
        return feature, values, yes, no

    def _rule(self, keyword: Token, number: Token, *parts: Any) -> None:
        rule_id = self._value(number, CODE, "A rule's id")
        if rule_id <= OTHERWISE:
            raise self.source.error(number, 'Rule ids start at 1; rule 0 is "otherwise".')
        conditions: dict[int, ValueSet] = {}
        for test in parts[0].parts if len(parts) == 3 else ():
            if "outside" in (test.kind, getattr(test.parts[0], "kind", None)):
                raise self.source.error(keyword, '"not between" is for ensembles. Write two rules.')
            feature, values = self._test(test)
            conditions[feature] = conditions[feature] & values if feature in conditions else values
        self._add(keyword, Rule(rule_id, None, conditions=conditions), *parts[-2:])

    def _otherwise(self, keyword: Token, answer: Token, evidence: Phrase | None) -> None:
        self._add(keyword, Rule(OTHERWISE, None, conditions={}), answer, evidence)

    def _add(self, keyword: Token, rule: Rule, answer: Token, evidence: Phrase | None) -> None:
        self._require_target(keyword)
        if OTHERWISE in self.places:
            raise self.source.error(keyword, 'Nothing may follow "otherwise".')
        if earlier := self.places.get(rule.id):
            raise self.source.error(keyword, f"Rule {rule.id} is already on line {earlier.line}.")
        stated = self._evidence(evidence.parts[2:-1]) if evidence else {}
        rule = replace(rule, prediction=self._answer(answer), **stated)
        if fault := rule.fault(self.target):
            raise self.source.error(
                evidence.parts[0] if evidence else answer, f"In this rule, {fault}."
            )
        end = (evidence.parts[-1] if evidence else answer).end_pos or 0
        start = evidence.parts[0].start_pos if evidence else end
        self.places[rule.id] = Place(keyword.line or 1, (start, end))
        self.rules.append(rule)

    def _answer(self, token: Token) -> Any:
        target = self.target
        value = self._value(token, target.kind, target.name)
        if target.classes and value not in target.classes:
            hint = suggestion(value, target.classes)
            raise self.source.error(token, f"{quoted(value)} is not a class of the target. {hint}")
        return value

    def _evidence(self, parts: list[Any]) -> dict[str, Any]:
        stated = {"rows": self._value(parts[0], CODE, "rows")}
        rest = parts[1:]
        if rest and isinstance(rest[0], Token):
            rest[:2] = [Phrase("extra", rest[:2])]
        for kind, items in rest:
            if kind == "masses":
                stated["counts"] = self._masses(items, CODE)
            elif items[0].type == "SPREAD":
                stated["spread"] = float(items[1])
            else:
                key = "weights" if items[0].type == "WEIGHTS" else "shares"
                stated[key] = self._masses(items[1].parts, NUMBER)
        return stated

    def _masses(self, tokens: list[Token], kind: Kind, default: float = 0) -> tuple[Any, ...]:
        if not self.target.classes:
            raise self.source.error(
                tokens[0], "Regression has no classes: write [rows 9, spread 1.5]."
            )
        given = {}
        for label, amount in zip(tokens[::2], tokens[1::2], strict=True):
            if (key := self._answer(label)) in given:
                raise self.source.error(label, "This class is listed twice.")
            given[key] = self._value(amount, kind, "A count")
        return tuple(given.get(label, kind.type(default)) for label in self.target.classes)

    def _test(self, test: Phrase) -> tuple[int, ValueSet]:
        kind, parts = test
        if kind == "or_missing":
            index, values = self._test(parts[0])
            if parts[1] is not None and self._feature_at(parts[1]) != index:
                raise self.source.error(parts[1], '"or missing" must be about the same feature.')
            return index, self.features[index].closed(values.with_missing(True))
        # The rules of a tree repeat their tests many times over.
        key = kind, *map(str, (*parts[:2], *parts[2].parts) if kind == "member" else parts)
        if key not in self._known_tests:
            index = self._feature_at(parts[2 if kind == "range" else 0])
            feature = self.features[index]
            self._known_tests[key] = index, feature.closed(self._values(feature, kind, parts))
        return self._known_tests[key]

    def _values(self, feature: Feature, kind: str, parts: list[Any]) -> ValueSet:
        if kind == "missing":
            return ~feature.kind.only_missing() if parts[1] else feature.kind.only_missing()
        if kind in ("bound", "range", "outside"):
            if not feature.kind.ordered:
                cause = f"{quoted(feature.name)} is {feature.kind.name}, which has no order."
                message = f"{cause} Use = or in."
                raise self.source.error(parts[1], message)
            if kind == "outside":
                below, above = map(self._compared, [feature] * 2, "<>", parts[3:], strict=True)
                return below | above
            if kind == "bound":
                return self._compared(feature, parts[1], parts[2])
            span = self._compared(feature, parts[1].translate(_MIRRORED), parts[0])
            if parts[3] and parts[3][0] != parts[1][0]:
                raise self.source.error(parts[3], "The signs of a range must point the same way.")
            return span & self._compared(feature, parts[3], parts[4]) if parts[3] else span
        listed = [
            self._category(t, feature) for t in (parts[2].parts if kind == "member" else parts[1:])
        ]
        values = feature.kind.among(listed)
        negated = kind == "unequal" or (kind == "member" and parts[1])
        return ~values.with_missing(True) if negated else values

    def _compared(self, feature: Feature, operator: str, token: Token) -> ValueSet:
        bound, order = self._category(token, feature), feature.categories
        if order is None:
            return feature.kind.compared(operator, bound)
        places = Numbers.compared(operator, order.index(bound))
        return feature.kind.among([value for place, value in enumerate(order) if place in places])

    def _category(self, token: Token, feature: Feature) -> Any:
        value = self._value(token, feature.kind, feature.name)
        if feature.categories and value not in feature.known:
            hint = suggestion(value, feature.categories)
            message = f"{quoted(value)} is not a listed value of {quoted(feature.name)}. {hint}"
            raise self.source.error(token, message)
        return value

    def _feature_at(self, token: Token) -> int:
        name = self._name(token)
        if name not in self._index_of:
            hint = suggestion(name, self._index_of)
            raise self.source.error(token, f"No feature {quoted(name)} is declared. {hint}")
        return self._index_of[name]

    def _name(self, token: Token) -> str:
        if token.type != "QUOTED_NAME":
            return str(token)
        inner = token[1:-1].replace("``", "`")
        escaped = re.sub(r'\\.|"', lambda found: '\\"' if found[0] == '"' else found[0], inner)
        return self._unescaped(f'"{escaped}"', token)

    def _unescaped(self, text: str, token: Token) -> str:
        if "\\" not in text:
            return text[1:-1]
        try:
            return str(json.loads(text, strict=False))
        except ValueError:
            raise self.source.error(
                token, r"A backslash starts an escape. For itself, write \\."
            ) from None

    def _value(self, token: Token, kind: Kind, owner: str) -> Any:
        value: Any = token.type == "TRUE"
        if token.type == "STRING":
            value = self._unescaped(str(token), token)
        elif token.type == "NUMBER":
            whole = kind is CODE and len(token) < 30 and token.lstrip("+-").isdigit()
            value = int(token) if whole else float(token) + 0.0
        elif token.type == "DAY" and not (value := day_in(token, ISO)):
            raise self.source.error(token, f"{token} is no day of the calendar.")
        if type(value) is not kind.type:
            forms = {str: 'text in "quotes"', date: "a date without quotes, as in 2024-03-31"}
            wanted = forms.get(kind.type, kind.wanted)
            raise self.source.error(token, f"{owner} takes {wanted}, not {token[:40]}.")
        if value == "":
            raise self.source.error(
                token, 'Empty text counts as missing. Test it with "is missing".'
            )
        if not kind.continuous and not (len(token) < 15 and token.isascii() and "\\" not in token):
            with self._at(token):
                check_categories([value], kind, str(owner))
        return value
