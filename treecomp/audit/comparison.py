"""Where two models disagree, decided exactly."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from treecomp.ir import notation
from treecomp.ir.boxes import Box, Budget, joined, undecided
from treecomp.ir.json_format import as_read_from_files
from treecomp.ir.kinds import ORDERED, TEXT
from treecomp.ir.outputs import Output, Request
from treecomp.ir.regions import Region, RegionWalker, leaf_pairs
from treecomp.ir.schema import Feature
from treecomp.ir.tree import Tree, example_row
from treecomp.ir.values import Value
from treecomp.support.collector import collector_paused
from treecomp.support.errors import TreecompError, counted, quoted, require

_MOST_TO_JOIN = 5_000
_MOST_SHOWN = 100
_STEPS_FOR_AN_EXAMPLE = 1_000


@dataclass(frozen=True)
class Difference:
    conditions: str
    unless: tuple[str, ...]  # Earlier rules take these rows, by `first match` or `otherwise`.
    old: Any
    new: Any
    row: dict[str, Value]
    rows: int | None = None  # So many rows of the data lie there, if data was given.

    def __str__(self) -> str:
        lines = ["always" if self.conditions == "always" else f"if {self.conditions}"]
        lines += [f"  unless {exception}" for exception in self.unless]
        rows = "" if self.rows is None else f"  [{counted(self.rows, 'row')}]"
        return "\n".join([*lines, f"  {shown(self.old)} → {shown(self.new)}{rows}"])


def shown(answer: Any) -> str:
    if isinstance(answer, dict):
        return "{" + ", ".join(f"{key}: {shown(value)}" for key, value in answer.items()) + "}"
    return notation.literal(answer)


@dataclass(frozen=True)
class Diff:
    """It is true if there are differences."""

    differences: Sequence[Difference]
    compared: tuple[str, ...]
    spellings: tuple[str, ...] = ()  # Each tells of a column that the two read differently.
    total_rows: int | None = None
    differing_rows: int | None = None

    @property
    def equivalent(self) -> bool:
        return not (self.differences or self.spellings)

    def __bool__(self) -> bool:
        return not self.equivalent

    def __len__(self) -> int:
        return len(self.differences)

    def __iter__(self) -> Iterator[Difference]:
        return iter(self.differences)

    def __str__(self) -> str:
        if self.equivalent:
            return f"Equivalent: the same {' and '.join(self.compared)} on every possible row."
        ways = [f"in {counted(len(self), 'region')}"] if self.differences else []
        ways += ["in how they read cells"] if self.spellings else []
        lead = f"The models disagree {' and '.join(ways)}"
        if self.total_rows is not None:
            lead += f", on {self.differing_rows:,} of {counted(self.total_rows, 'row')}"
        parts = [lead + ".", *self.spellings, *map(str, self.differences[:_MOST_SHOWN])]
        if len(self) > _MOST_SHOWN:
            hint = ", and with some data the fullest come first" * (self.total_rows is None)
            more = counted(len(self) - _MOST_SHOWN, "more region")
            parts.append(f"And {more}. --json lists them all{hint}.")
        return "\n\n".join(parts)

    def as_dict(self) -> dict[str, Any]:
        return {"equivalent": self.equivalent, **asdict(replace(self, differences=tuple(self)))}


Leaves = tuple[int, int]  # They are a leaf of the old tree, and one of the new.
Found = tuple[Region, list[Leaves]]


class _Differences(Sequence[Difference]):
    """Large trees differ in very many regions, so each is put into words only when it is read."""

    def __init__(self, found: list[Found], describe: Callable[[Found], Difference]) -> None:
        self._found, self._describe = found, describe

    def __len__(self) -> int:
        return len(self._found)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return tuple(map(self._describe, self._found[place]))
        return self._describe(self._found[place])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and tuple(self) == tuple(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'difference')}>"


class Comparison:
    def __init__(self, old: Tree, new: Tree, output: Output) -> None:
        self.trees, self.budget = (old, new), Budget()
        require(
            bool(old.target.classes) == bool(new.target.classes),
            "One model classifies and the other is a regression.",
        )
        self.features, numbering = _united_features(old, new)
        self.walkers = RegionWalker(old), RegionWalker(new, numbering)
        self.requests = [Request.of(tree, output) for tree in self.trees]
        self.answers = [[_plain(r, i) for i in range(len(r.tree.rules))] for r in self.requests]
        # To Python, though not to us, true equals 1.
        self.keys = [list(map(repr, answers)) for answers in self.answers]

    def diff(self, readings: Sequence[Mapping[str, Any]], rows: Counter[Leaves] | None) -> Diff:
        """`rows` counts the rows of some data by the leaves that they reach."""
        found, outputs = self._regions(), self.requests[0].outputs
        spellings = tuple(self._spellings(readings))
        differences = _Differences(found, partial(self._difference, rows))
        if rows is None:
            return Diff(differences, outputs, spellings)
        found.sort(key=lambda own: -sum(rows[pair] for pair in own[1]))
        differing = sum(count for pair, count in rows.items() if len(set(self._keys(pair))) > 1)
        return Diff(differences, outputs, spellings, rows.total(), differing)

    def _keys(self, leaves: Leaves) -> tuple[str, str]:
        (old, new), (first, second) = leaves, self.walkers
        return self.keys[0][first.rule_at(old)], self.keys[1][second.rule_at(new)]

    @collector_paused()
    def _regions(self) -> list[Found]:
        plain: dict[tuple[str, str], list[tuple[Region, Leaves]]] = {}
        found = []
        for old, new, region in leaf_pairs(self.walkers, (0, 0), Region({}), self.budget):
            keys = self._keys((old, new))
            if keys[0] == keys[1] or region.witness_with_gaps(self.budget) is None:
                continue
            self.budget.spend(1 + len(region.unless))
            unless = tuple(left for box in region.unless if (left := undecided(box, region.box)))
            if unless:
                found.append((Region(region.box, unless), [(old, new)]))
            else:
                plain.setdefault(keys, []).append((region, (old, new)))
        for group in plain.values():
            for box, parts in joined([region.box for region, _ in group], _MOST_TO_JOIN):
                found.append((Region(box), [group[part][1] for part in parts]))
        return found

    def _difference(self, rows: Counter[Leaves] | None, found: Found) -> Difference:
        region, pairs = found
        conditions, *unless = notation.phrases([region.box, *region.unless], self.features)
        row = example_row(_example(region), self.features)
        sides = zip(self.answers, self.walkers, pairs[0], strict=True)
        old, new = (answers[walker.rule_at(leaf)] for answers, walker, leaf in sides)
        count = None if rows is None else sum(rows[pair] for pair in pairs)
        return Difference(conditions, tuple(unless), old, new, row, count)

    def _spellings(self, readings: Sequence[Mapping[str, Any]]) -> Iterator[str]:
        old, new = (
            {tree.features[i].name: _reading_of(tree.features[i], reading) for i in tree.used}
            for tree, reading in zip(self.trees, readings, strict=True)
        )
        for name in old:
            if new.get(name, old[name]) != old[name]:
                yield f"{notation.name(name)}: {old[name]} → {new[name]}"


def _example(region: Region) -> Box:
    """It has no needless gaps, if such a box is quick to find."""
    with suppress(TreecompError):
        return region.witness(Budget(_STEPS_FOR_AN_EXAMPLE)) or {}
    return region.witness_with_gaps(Budget()) or {}


def _reading_of(feature: Feature, reading: Mapping[str, Any]) -> str:
    """What decides the value of a cell. How its column is found does not."""
    spelling = replace(as_read_from_files(feature, reading).spelling, header="", unlike=())
    spelling = replace(spelling, missing=tuple(sorted(spelling.missing)))
    return ", ".join(notation.spelling_words(spelling)) or "plain cells"


def _plain(request: Request, index: int) -> Any:
    answer = request.answer(index)
    if request.per_class:
        pairs = zip(request.tree.target.classes, answer["probability"], strict=True)
        answer["probability"] = {str(label): chance for label, chance in sorted(pairs) if chance}
    return answer if len(answer) > 1 else answer[request.outputs[0]]


def _united_features(old: Tree, new: Tree) -> tuple[tuple[Feature, ...], list[int]]:
    """The features of both, and where the new model's lie among them."""
    features, numbering = list(old.features), []
    place_of = {feature.name: index for index, feature in enumerate(features)}
    for index, feature in enumerate(new.features):
        place = place_of.setdefault(feature.name, len(features))
        if place == len(features):
            features.append(feature)
        elif features[place].kind.type is feature.kind.type is str:
            if not (feature.kind is ORDERED and features[place].categories == feature.categories):
                features[place] = replace(features[place], kind=TEXT, trend=None)
        elif features[place].kind != feature.kind and index in new.used:
            kinds = (
                f"{features[place].kind.name} in the old model and {feature.kind.name} in the new"
            )
            require(
                place not in old.used, f"{quoted(feature.name)} is {kinds}, so no row suits both."
            )
            features[place] = feature
        numbering.append(place)
    return tuple(features), numbering
