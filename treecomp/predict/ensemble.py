"""What an ensemble answers: its sums by the one walk, and then the formulas of its plan."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa

from treecomp.ir.ensemble import Ensemble
from treecomp.ir.formulas import Formula, Term, Variable, variables_in
from treecomp.ir.nodes import Leaf
from treecomp.ir.outputs import MOST_REASONS, Request, flattened
from treecomp.ir.plan import Plan
from treecomp.predict.predictor import Answers, Batch, Predictor
from treecomp.predict.routing import RouteBuilder
from treecomp.predict.walk import Amounts, Walk
from treecomp.support.arrays import Floats
from treecomp.support.jit import Workers


def _pick(key: Any, *rest: Any) -> Any:
    return np.select([key == value for value in rest[:-1:2]], rest[1::2], rest[-1])


_CHAINED = {"+": np.add, "max": np.maximum, "min": np.minimum}
_OPERATIONS: dict[str, Any] = {
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    ">": np.greater,
    ">=": np.greater_equal,
    "negate": np.negative,
    "exp": np.exp,
    "log": np.log,
    "abs": np.abs,
    "if": np.where,
    "pick": _pick,
}


class EnsemblePredictor(Predictor):
    body: Ensemble

    def __init__(self, body: Ensemble) -> None:
        super().__init__(body)
        builder = RouteBuilder([member.nodes for member in body.members], self.index_of)
        self.walk = Walk(builder.routes, builder.roots)
        self._amounts: dict[int | None, Amounts] = {}

    def answers(self, request: Request, batch: Batch) -> Answers:
        plan = Plan(request)
        known = dict(zip(plan.sums, self._sums(plan, batch), strict=True))
        return Answers(self._columns(plan, known, batch.size), np.arange(batch.size))

    def from_scores(self, request: Request, scores: Floats) -> list[Any]:
        plan = Plan(request)
        return self._columns(plan, dict(zip(plan.scores, scores, strict=True)), scores.shape[1])

    def _sums(self, plan: Plan, batch: Batch) -> Floats:
        """A row for each of the plan's sums."""
        key = plan.explained if plan.features else None
        if key not in self._amounts:
            by_node: dict[int, dict[int, float]] = {}
            for root, member in zip(self.walk.roots.tolist(), self.body.members, strict=True):
                leaves = (i for i, node in enumerate(member.nodes, root) if isinstance(node, Leaf))
                by_node.update(zip(leaves, plan.amounts(member), strict=True))
            self._amounts[key] = Amounts.of(by_node, len(self.walk.map.nodes))
        sums = np.repeat(np.array(plan.starts)[:, None], batch.size, axis=1)
        with Workers() as workers:
            self.walk.add(batch.columns, self._amounts[key], sums, workers)
        return sums

    def _columns(self, plan: Plan, known: dict[Variable, Any], size: int) -> list[Any]:
        """An Arrow array for each of the request's columns."""
        classes = self.body.target.classes

        def computed(terms: list[Term]) -> list[Any]:
            for variable in variables_in(terms, known):
                known[variable] = self._value(variable.term, known)
            return [np.broadcast_to(self._value(term, known), size) for term in terms]

        columns = []
        for output in plan.request.outputs:
            if output == "reasons":
                pushes = np.array([*computed(list(plan.pushes.values())), np.zeros(size)])
                columns += _reasons(list(plan.pushes), pushes)
            elif output == "prediction" and classes:
                columns += map(pa.array(classes).take, computed([plan.answer[output]]))
            else:
                columns += map(pa.array, computed(flattened({output: plan.answer[output]})))
        return columns

    def _value(self, term: Term, known: Mapping[Variable, Any]) -> Any:
        """A class goes by its index."""
        if isinstance(term, Variable):
            return known[term]
        if not isinstance(term, Formula):
            return term if isinstance(term, float) else self.body.target.classes.index(term)
        operands = [self._value(operand, known) for operand in term.operands]
        if term.operator in _CHAINED:
            return reduce(_CHAINED[term.operator], operands)
        return _OPERATIONS[term.operator](*operands)


def _reasons(names: list[str], pushes: Floats) -> list[Any]:
    """Of equal pushes, that of the earlier feature comes first."""
    columns, rows = [], np.arange(pushes.shape[1])
    for _ in range(MOST_REASONS):
        best = pushes.argmax(axis=0)
        columns.append(
            pa.array(names, pa.string()).take(pa.array(best, mask=pushes[best, rows] <= 0))
        )
        pushes[best, rows] = 0
    return columns
