"""Rows that reach each test of an ensemble with the values at its edge.

One row can serve many trees. To pack them quickly, each feature gets a short list of values, and
a set of those is the bits of an integer.
"""

import random
from collections import defaultdict
from functools import cache
from math import inf, isfinite
from typing import Any, NamedTuple

from treecomp.audit.probes import Row, loadable, near_misses
from treecomp.ir.ensemble import Ensemble
from treecomp.ir.nodes import Leaf, first_test
from treecomp.ir.schema import Feature
from treecomp.ir.values import Categories, Numbers, ValueSet

MOST_TESTS = 60_000
_MOST_WORK = 30_000_000  # This is rows times trees.
_TRIES = 24
_Test = tuple[int, ValueSet]
_Masks = dict[int, int]  # Each feature has the values that it may take.


class _Fork(NamedTuple):
    test: _Test
    parent: _Fork | None
    is_first: bool  # It lies on the side where its parent's test holds.


def ensemble_probes(ensemble: Ensemble) -> tuple[list[Row], int, int]:
    """The rows, the number of tests that they probe, and the number of all tests."""
    forks = _forks(ensemble)
    chosen = random.Random(0).sample(forks, min(len(forks), MOST_TESTS))
    if len(forks) > MOST_TESTS:
        del chosen[MOST_TESTS // 10 :]  # Deep trees share few thresholds, so their rows pack badly.
    packer, most = _Packer(ensemble, chosen), max(_MOST_WORK // len(ensemble.members), 3_000)
    done = 0
    while done < len(chosen) and len(packer.rows) < most:
        packer.add(chosen[done])
        done += 1
    return packer.finished(), done, len(forks)


def _forks(ensemble: Ensemble) -> list[_Fork]:
    forks = []
    for member in ensemble.members:
        above: dict[int, tuple[_Fork | None, bool]] = {0: (None, True)}
        for index, node in enumerate(member.nodes):
            if not isinstance(node, Leaf):
                forks.append(fork := _Fork(first_test(node, ensemble.features), *above[index]))
                above |= zip(node.children, [(fork, True), (fork, False)], strict=True)
    return forks


class _Packer:
    def __init__(self, ensemble: Ensemble, forks: list[_Fork]) -> None:
        self.features, self.random = ensemble.features, random.Random(0)
        self.edges, self.mask = cache(self._edges), cache(self._mask)
        self.places: dict[int, dict[Any, int]] = {index: {None: 0} for index in ensemble.used}
        for fork in forks:
            for (feature, values), _ in [(fork.test, True), *_path(fork)]:
                for value in self.edges(feature, values):
                    self.places[feature].setdefault(value, 0)
        for feature, places in self.places.items():
            ordered = [None, *sorted(value for value in places if value is not None)]
            self.places[feature] = {value: place for place, value in enumerate(ordered)}
        self.rows: list[_Masks] = []
        self.rows_with: dict[tuple[int, int], list[_Masks]] = defaultdict(list)

    def _edges(self, feature: int, values: ValueSet) -> list[Any]:
        if isinstance(values, Numbers):
            other = ~values
            ends = [end for span in values.spans + other.spans for end in span if isfinite(end)]
            return [None, *(ends or ([0.0] if values.whole else [-inf, 0.0, inf]))]
        assert isinstance(values, Categories)
        listed, known = sorted(values.listed), self.features[feature].known
        unseen = Categories(values.type, values.listed | known, True).example()
        rest = (~values).listed if values.type is bool else sorted(known - values.listed)[:2]
        near = [] if values.type is bool else [unseen, *near_misses((listed or [unseen])[0])[:2]]
        return [None, *listed, *rest, *near]

    def _mask(self, feature: int, values: ValueSet) -> int:
        places = self.places[feature]
        if isinstance(values, Categories):
            return sum(1 << place for value, place in places.items() if value in values)
        assert isinstance(values, Numbers)
        ends = (
            (places.get(low, 1), places.get(high, len(places) - 1)) for low, high in values.spans
        )
        return sum((2 << last) - (1 << first) for first, last in ends) | values.missing

    def add(self, fork: _Fork) -> None:
        box: _Masks = {}
        for (feature, values), holds in _path(fork):
            mask = self.mask(feature, values)
            box[feature] = box.get(feature, (1 << len(self.places[feature])) - 1) & (
                mask if holds else ~mask
            )
        feature = fork.test[0]
        for value in self.edges(*fork.test):
            place = self.places[feature][value]
            wanted = box | {feature: box.get(feature, -1) & (1 << place)}
            if all(wanted.values()):
                self._place(wanted, self.rows_with[feature, place])

    def _place(self, wanted: _Masks, alike: list[_Masks]) -> None:
        """`alike` has the rows that hold the value already."""
        for number, row in enumerate(alike[-_TRIES:] + self.rows[-_TRIES:]):
            for feature, mask in wanted.items():
                if not row.get(feature, -1) & mask:
                    break
            else:
                row.update(
                    (feature, row.get(feature, -1) & mask) for feature, mask in wanted.items()
                )
                alike += [row] if number >= min(len(alike), _TRIES) else []
                return
        self.rows.append(wanted)
        alike.append(wanted)

    def finished(self) -> list[Row]:
        values = {feature: list(places) for feature, places in self.places.items()}
        return [
            {
                self.features[feature].name: self._value(
                    self.features[feature], own, row.get(feature)
                )
                for feature, own in values.items()
            }
            for row in self.rows or [{}]
        ]

    def _value(self, feature: Feature, values: list[Any], mask: int | None) -> Any:
        place = self.random.randrange(len(values)) if mask is None else mask.bit_length() - 1
        return loadable(feature.kind.value(values[place]), feature)


def _path(fork: _Fork) -> list[tuple[_Test, bool]]:
    tests = []
    while fork.parent:
        tests.append((fork.parent.test, fork.is_first))
        fork = fork.parent
    return tests
