"""SQL in its forms: an expression, a SELECT, a view, a function, and one rule's WHERE clause."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from treecomp.emit.context import Lowered, Request, Step
from treecomp.emit.dialects import DIALECTS, Dialect, dialect_name
from treecomp.emit.program import Test
from treecomp.emit.rendering import render
from treecomp.emit.syntax import Syntax, identifiers
from treecomp.errors import TreecompError, quoted, require, unknown
from treecomp.ir.boxes import undecided
from treecomp.ir.schema import OTHERWISE, check_text
from treecomp.ir.tree import Tree

Name = str | Sequence[str]  # dots part a text into schema and table; a sequence gives the parts
_BULK = 100  # nodes, past which the speed of a CASE matters more than its plainness
_WORTH_SHARING = 8  # uses of one operand
_SMALLER = "Learn a smaller tree (max_leaves), or pick a smaller row of its pruning table."


@dataclass(frozen=True)
class SqlOptions:
    dialect: str | None = None
    table: Name | None = None
    view: Name | None = None
    function: Name | None = None
    columns: Mapping[str, str] | None = None


def qualified(name: Name, dialect: Dialect) -> str:
    parts = name.split(".") if isinstance(name, str) else name
    for part in parts:
        check_text(part, "Each part of a name in SQL")
    return ".".join(map(dialect.name, parts))


class SqlWriter:
    def __init__(self, tree: Tree, options: SqlOptions, nan_free: bool = False) -> None:
        self.tree, self.options = tree, options
        self.engine = dialect_name(options.dialect)
        plain = DIALECTS[self.engine].nan_free() if nan_free else DIALECTS[self.engine]
        self._plain = plain
        self.dialect = replace(plain, **plain.in_bulk) if len(tree.nodes) > _BULK else plain
        names, mapped = [feature.name for feature in tree.features], options.columns or {}
        for name, column in mapped.items():
            if name not in names:
                raise unknown("feature", name, names)
            check_text(column, f"The column for {quoted(name)}")
        self.columns = [mapped.get(name, name) for name in names]
        require(options.table or not options.view, "A view needs the table that it reads.")
        require(
            not (options.function and options.table), "Ask for a function or a table, not both."
        )

    def subjects(self, used: Sequence[int]) -> dict[int, str]:
        owner: dict[object, int] = {}
        for index in used:
            first = owner.setdefault(self.dialect.name_key(self.columns[index]), index)
            if first != index:
                pair = f"{quoted(self.columns[first])} and {quoted(self.columns[index])}"
                raise TreecompError(
                    f"To {self.engine}, {pair} are one name. Map one to another column."
                )
        return {index: self.dialect.name(self.columns[index]) for index in used}

    def expression(self, request: Request) -> str:
        lowered = Lowered(request, self.dialect)
        return self._case(lowered, self.subjects(lowered.used), request)

    def statement(self, request: Request, fingerprint: str) -> str:
        options, classes = self.options, self.tree.target.classes
        context: dict[str, Any] = {"table": None}
        if options.table:
            context |= self._select(request)
            if not (self.dialect.renames_repeats and (options.view or context["lookups"])):
                context["reserved"] = []
            context["table"] = qualified(options.table, self.dialect)
            context["view"] = options.view and qualified(options.view, self.dialect)
        else:
            require(
                len(request.outputs) == 1,
                "An expression has one value. For several outputs, name a table.",
            )
            if request.per_class:
                require(
                    len(classes) <= 2,
                    "An expression has one value. Name the label, or a table for all.",
                )
                request = replace(request, label=classes[-1])
            context["body"] = (
                self._function(request) if options.function else self.expression(request)
            )
        text = render("sql", context | {"stamp": request.stamp(fingerprint, self.engine)})
        size, most = len(text.encode()), self.dialect.most_bytes
        if most and size > most:
            raise TreecompError(
                f"This SQL has {size:,} bytes, and {self.engine} takes {most:,}. {_SMALLER}"
            )
        return text

    def where(self, rule_id: int) -> str:
        index = self.tree.rule_index(rule_id)
        box = undecided(self.tree.conditions[index], {})
        # Earlier rules take rows from these; and SQLite joins at most 998 terms.
        if self.tree.first_match or rule_id == OTHERWISE or box is None or len(box) > 200:
            return f"{self.expression(Request(self.tree, ('rule',)))} = {rule_id}"
        tests = [Test(*condition) for condition in box.items()]
        text = self._plain.condition(tests, self.tree.features, self.subjects(list(box)))
        return f"({text})" if len(tests) == 1 else text or "1 = 1"

    def _case(self, lowered: Lowered, subjects: Mapping[int, str], request: Request) -> str:
        steps, arms = lowered.steps(subjects), [0] * self.dialect.nesting
        for step in steps:
            arms[step.depth] = 1 if step.first else arms[step.depth] + 1
            self._check_arms(arms[step.depth])
        context = {"steps": steps, "output": request.outputs[0], "literal": self.dialect.literal}
        shared = self._shared(steps, subjects, lowered.syntax)
        return render("case", context | {"shared": shared}).rstrip()

    def _shared(self, steps: list[Step], subjects: Mapping[int, str], syntax: Syntax) -> list[str]:
        """The operands that many tests compute. DuckDB computes once what the first arm names."""
        if not self.dialect.shares_operands:
            return []
        forms = (syntax.unguarded, syntax.negated or "{x}", syntax.operand["text"])
        uses = Counter(
            operand
            for step in steps
            for test in step.tests
            for form in forms
            if form != "{x}"
            and (operand := form.format(x=subjects[test.feature])) in step.condition
        )
        return [operand for operand, count in uses.items() if count >= _WORTH_SHARING]

    def _select(self, request: Request) -> dict[str, Any]:
        """With several values, the tree finds the rule, and each value is looked up from that."""
        if not request.per_class and len(request.outputs) == 1:
            [alias] = map(self.dialect.name, self.aliases(request))
            return self._scan(request) | {"alias": alias, "lookups": [], "reserved": [alias]}
        rest = replace(request, outputs=tuple(name for name in request.outputs if name != "rule"))
        alias, *aliases = map(
            self.dialect.name, self.aliases(replace(rest, outputs=("rule", *rest.outputs)))
        )
        columns = zip(*rest.flat_answers(), strict=True)
        lookups = [
            (name, *self._lookup(column)) for name, column in zip(aliases, columns, strict=True)
        ]
        names = {"alias": alias, "lookups": lookups, "reserved": [alias, *aliases]}
        return self._scan(Request(self.tree, ("rule",))) | names

    def _scan(self, request: Request) -> dict[str, Any]:
        """The CASE of a SELECT, and any columns that a subquery cleans for it."""
        cleaning = self.dialect.without_nan
        if cleaning is None:
            return {"body": self.expression(request), "cleaned": {}}
        lowered = Lowered(request, self.dialect.nan_free())
        subjects, cleaned = self.subjects(lowered.used), {}
        numeric = [i for i in lowered.used if self.tree.features[i].kind in ("number", "code")]
        names = identifiers((f"known_{self.columns[index]}" for index in numeric), self.columns)
        for index, name in zip(numeric, map(self.dialect.name, names), strict=True):
            cleaned[name], subjects[index] = cleaning.format(x=subjects[index]), name
        return {"body": self._case(lowered, subjects, request), "cleaned": cleaned}

    def aliases(self, request: Request) -> list[str]:
        """They differ from the inputs, since on ClickHouse an alias hides a column of its name."""
        return identifiers(request.column_names(), [*self.columns, self.tree.target.name])

    def _lookup(self, values: Sequence[Any]) -> tuple[list[tuple[int, str]], str]:
        """For a simple CASE, which names the rule once: engines may inline the tree at each use."""
        [(commonest, _)], literal = Counter(values).most_common(1), self.dialect.literal
        pairs = zip(self.tree.rules, values, strict=True)
        arms = [(rule.id, literal(value)) for rule, value in pairs if value != commonest]
        self._check_arms(len(arms))
        return arms, literal(commonest)

    def _check_arms(self, count: int) -> None:
        if (most := self.dialect.most_arms) and count > most:
            raise TreecompError(f"{self.engine} stalls past {most:,} arms in a CASE. {_SMALLER}")

    def _function(self, request: Request) -> str:
        dialect, features, used = self.dialect, self.tree.features, self.tree.used
        if dialect.function is None or self.options.function is None:
            raise TreecompError(f"{self.engine} has no SQL functions. Ask for a view.")
        plain = identifiers((self.columns[index] for index in used), ascii_only=True)
        names = dict(zip(used, map(dialect.parameter_name or dialect.name, plain), strict=True))
        parameters = (
            dialect.parameter.format(name=names[i], type=dialect.types[features[i].kind])
            for i in used
        )
        kinds = {"prediction": self.tree.target.kind, "probability": "number", "rule": "code"}
        body = self._case(Lowered(request, dialect), names, request)
        return dialect.function.format(
            name=qualified(self.options.function, dialect),
            parameters=", ".join(parameters),
            returns=dialect.types[kinds[request.outputs[0]]],
            body=dialect.text(body) if dialect.quoted_body else body,
        )
