"""The same predictions as a short first-match list.

A model parts all rows into cells, each a box with one answer. A rule of the list starts as a cell,
and loses every condition that only keeps out cells which earlier rules have taken.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce
from itertools import accumulate
from math import fsum, hypot, inf, sqrt
from operator import and_
from typing import Any, NamedTuple

from treecomp.ir.boxes import Box, Budget, uncovered
from treecomp.ir.nodes import Leaf
from treecomp.ir.regions import RegionWalker
from treecomp.ir.schema import OTHERWISE, Rule
from treecomp.ir.tree import Tree
from treecomp.ir.values import Numbers, ValueSet
from treecomp.support import limits
from treecomp.support.errors import quoted, require
from treecomp.transform.arrange import Arrangement
from treecomp.transform.monotone import scores

_CANDIDATES = 40  # Each step tries so many of the cells that are left, the simplest first.


def count_conditions(tree: Tree) -> int:
    """A range, or a list of values, counts as one."""
    return sum(map(len, tree.conditions))


def simplified(tree: Tree) -> Tree:
    """The tree itself, if no list is shorter."""
    answers = {rule.prediction for rule in tree.rules}
    require(
        len(answers) > 1 or len(tree.rules) == 1 or not tree.target.classes,
        f"Every rule predicts {quoted(tree.rules[0].prediction)}, so their rates are what matters, "
        "and a list would lose them. For fewer rules, use prune.",
    )
    rules = shortest_list(tree)
    if sum(len(rule.conditions or {}) for rule in rules) >= count_conditions(tree):
        return tree
    # A trend of a classifier is about probabilities, which the list does not keep.
    features = [replace(f, trend=None) if tree.target.classes else f for f in tree.features]
    return Arrangement(features, rules).tree(tree.target, len(rules) > 2)


def shortest_list(tree: Tree) -> list[Rule]:
    cells = _Cells(tree, lambda rule: rule.prediction)
    bulkiest = max(cells.of_answer, key=lambda answer: cells.conditions_in(cells.of_answer[answer]))
    lists = (cells.without_idle(cells.covered(spared)) for spared in (bulkiest, None))
    steps = min(lists, key=lambda steps: (sum(len(step.box) for step in steps), len(steps)))
    return list(cells.rules(steps))


def ranked_list(tree: Tree) -> list[Rule]:
    """A learned tree's own rules, from the highest probability or number down."""
    cells, rules = _Cells(tree, lambda rule: rule.id), list[Rule]()
    score = dict(zip((rule.id for rule in tree.rules), scores(tree), strict=True))
    left = cells.all
    for place in sorted(_members(left), key=lambda place: -score[cells.origins[place].id]):
        box, left = cells.widened(place, left, []).box, left & ~(1 << place)
        number = len(rules) + 1 if left else OTHERWISE
        rules.append(replace(cells.origins[place], id=number, conditions=box))
    return rules


class _Step(NamedTuple):
    box: Box
    answer: Any
    touched: int  # These are sets of cells, a bit for each: those that it takes rows from,
    held: int  # and those that it takes whole.


class _Cells:
    def __init__(self, tree: Tree, answer_of: Callable[[Rule], Any]) -> None:
        self.answer_of = answer_of
        walker, budget = RegionWalker(tree), Budget(limits.SEARCH_STEPS + len(tree.nodes))
        found = [
            (box, tree.rules[walker.rule_at(index)])
            for index, region in walker.regions(budget)
            if isinstance(tree.nodes[index], Leaf)
            for box in uncovered(region.box, region.unless, budget)
        ]
        require(
            len(found) <= limits.CELLS_TO_SIMPLIFY,
            f"The limit for simplifying is {limits.CELLS_TO_SIMPLIFY:,} leaves. Prune it first.",
        )
        self.boxes, self.origins = zip(*sorted(found, key=lambda cell: len(cell[0])), strict=True)
        self.all = (1 << len(found)) - 1
        self.of_answer: dict[Any, int] = {}
        self.by_values: dict[int, dict[ValueSet, int]] = {index: {} for index in tree.used}
        for place, (box, rule) in enumerate(zip(self.boxes, self.origins, strict=True)):
            self.of_answer[answer_of(rule)] = self.of_answer.get(answer_of(rule), 0) | 1 << place
            for index, groups in self.by_values.items():
                values = box[index] if index in box else tree.features[index].kind.everything()
                groups[values] = groups.get(values, 0) | 1 << place
        self._reach = cache(self._find_reach)

    def _find_reach(self, feature: int, values: ValueSet) -> tuple[int, int]:
        """The cells of which some rows pass one condition, and those of which all do."""
        touched = held = 0
        for own, cells in self.by_values[feature].items():
            if common := own & values:
                touched, held = touched | cells, held | cells * (common == own)
        return touched, held

    def conditions_in(self, cells: int) -> int:
        return sum(len(self.boxes[place]) for place in _members(cells))

    def widened(self, place: int, left: int, obstacles: list[int]) -> _Step:
        """A cell's box, as wide as it can be without taking rows of another answer.

        `obstacles` gets each set of cells that kept it from being wider.
        """
        answer, box = self.answer_of(self.origins[place]), dict(self.boxes[place])
        rivals = left & ~self.of_answer[answer]
        touched = {feature: self._reach(feature, values)[0] for feature, values in box.items()}

        def let_in(feature: int) -> int:
            return reduce(and_, (cells for f, cells in touched.items() if f != feature), rivals)

        for feature in list(box):
            if obstacle := let_in(feature):
                obstacles.append(obstacle)
            else:
                del box[feature], touched[feature]
        for feature in box:
            for wider in _half_open(box[feature]):
                cells = self._reach(feature, wider)[0]
                if not (obstacle := let_in(feature) & cells):
                    box[feature], touched[feature] = wider, cells
                    break
                obstacles.append(obstacle)
        held = (self._reach(feature, values)[1] for feature, values in box.items())
        return _Step(
            box, answer, reduce(and_, touched.values(), self.all), reduce(and_, held, self.all)
        )

    def covered(self, spared: Any) -> list[_Step]:
        """Greedily, by the cells taken for each condition. The `spared` answer comes last."""
        steps, left, known = list[_Step](), self.all, dict[int, tuple[_Step, list[int]]]()

        def widest(place: int) -> _Step:
            """It stays the same for as long as some cell of each obstacle is left."""
            if place not in known or not all(map(left.__and__, known[place][1])):
                obstacles: list[int] = []
                known[place] = self.widened(place, left, obstacles), obstacles
            return known[place][0]

        while left:
            wanted = left & ~self.of_answer.get(spared, 0) or left
            places = zip(range(_CANDIDATES), _members(wanted), strict=False)
            candidates = [widest(place) for _, place in places]
            worth = [
                (step.held & left).bit_count() / (len(step.box) or 1e-9) for step in candidates
            ]
            steps.append(candidates[worth.index(max(worth))])
            left &= ~steps[-1].held
        last = steps.pop()
        return [*steps, _Step({}, last.answer, self.all, self.all)]

    def without_idle(self, steps: list[_Step]) -> list[_Step]:
        """A step is idle if those after it answer its cells rightly."""
        lefts = accumulate((~step.held for step in steps[:-1]), and_, initial=self.all)
        kept = steps[-1:]
        for step, left in reversed(list(zip(steps[:-1], lefts, strict=False))):
            if not self._is_right(kept, step.held & left):
                kept.insert(0, step)
        return kept

    def _is_right(self, steps: Sequence[_Step], left: int) -> bool:
        for step in steps:
            if reached := step.touched & left:
                if reached & ~self.of_answer[step.answer]:
                    return False
                left &= ~step.held
        return True

    def rules(self, steps: Sequence[_Step]) -> Iterator[Rule]:
        """A rule has counts if it is made of whole rules of the model, and of nothing else."""
        left, sources = self.all, []
        for step in steps:
            sources.append(
                {self.origins[p].id: self.origins[p] for p in _members(step.touched & left)}
            )
            left &= ~step.held
        takers = Counter(rule_id for own in sources for rule_id in own)
        for number, (step, own) in enumerate(zip(steps, sources, strict=True), 1):
            rule = Rule(number if step.box else OTHERWISE, step.answer, conditions=step.box)
            is_exact = all(
                takers[rule_id] == 1 and own[rule_id].rows is not None for rule_id in own
            )
            yield _with_sums(rule, list(own.values())) if is_exact else rule


def _members(cells: int) -> Iterator[int]:
    while cells:
        lowest = cells & -cells
        yield lowest.bit_length() - 1
        cells ^= lowest


def _half_open(values: ValueSet) -> list[ValueSet]:
    """A range without its lower end, and without its upper one."""
    if not isinstance(values, Numbers) or len(values.spans) != 1:
        return []
    [(low, high)] = values.spans
    spans = [(-inf, high), (low, inf)] if -inf < low < high < inf else []
    return [replace(values, spans=(span,)) for span in spans]


def _with_sums(rule: Rule, parts: Sequence[Rule]) -> Rule:
    parts = [part for part in parts if part.rows]
    rule = replace(rule, rows=sum(part.rows or 0 for part in parts))
    if parts and all(part.spread is not None for part in parts):
        root = hypot(*(sqrt(part.rows or 0) * (part.spread or 0) for part in parts))
        return replace(rule, spread=float(f"{root / sqrt(rule.rows or 1):.6g}"))
    if not (parts and all(part.counts for part in parts)):
        return rule
    counts = tuple(map(sum, zip(*(part.counts or () for part in parts), strict=True)))
    masses = zip(*(part.weights or part.counts or () for part in parts), strict=True)
    weights = tuple(float(f"{fsum(mass):.10g}") for mass in masses)
    return replace(rule, counts=counts, weights=None if weights == counts else weights)
