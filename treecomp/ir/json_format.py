"""The JSON model file. docs/model-file.md describes it field by field."""

import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from treecomp.ir.body import NEWEST_FORMAT, Body
from treecomp.ir.ensemble import Ensemble, Member
from treecomp.ir.kinds import KINDS, Kind
from treecomp.ir.nodes import Choice, Cut, Leaf, Node
from treecomp.ir.pruning import Pruning, PruningRow
from treecomp.ir.schema import Feature, Rule, Target
from treecomp.ir.spelling import MISSING_WORDS, Spelling
from treecomp.ir.tree import Tree
from treecomp.support.errors import TreecompError, require, unknown

_EVIDENCE = ("rows", "counts", "weights", "shares", "spread")


class Document(NamedTuple):
    """A learned tree is kept as nodes; written rules are kept as their text."""

    content: Body | str
    pruning: Pruning | None = None
    reading: Mapping[str, Any] = {}  # Only format 1 has this.
    origin: Mapping[str, str] = {}  # It names the training data and the options.


def dumps(document: Document, version: int) -> str:
    fields: dict[str, Any] = {"format": version}
    if isinstance(tree := document.content, str):
        fields["text"] = tree.split("\n")
    else:
        fields["target"] = _stated(tree.target) | {"classes": tree.target.classes}
        fields["features"] = [_stated(feature) for feature in tree.features]
        fields |= _shape(tree) if isinstance(tree, Tree) else _ensemble_fields(tree)
    if document.reading:
        fields["reading"] = document.reading
    if document.origin:
        fields["origin"] = document.origin
    if pruning := document.pruning:
        fields["pruning"] = {
            "cost": pruning.cost,
            "chosen": pruning.chosen,
            "table": [row._asdict() for row in pruning.table],
            **_shape(pruning.largest),
            "collapses": [
                {"node": node, "row": row, "rule": _rule_fields(rule)}
                for node, (row, rule) in pruning.collapses.items()
            ],
        }
    return _one_item_a_line(fields, "") + "\n"


def _one_item_a_line(fields: Mapping[str, Any], indent: str) -> str:
    """Laid out so that a change to one node is a change to one line."""
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    entries = []
    for key, value in fields.items():
        if key == "pruning":
            text = _one_item_a_line(value, indent + "  ")
        elif isinstance(value, list) and value:
            text = (
                "[\n"
                + ",\n".join(f"{indent}    {encode(item)}" for item in value)
                + f"\n{indent}  ]"
            )
        else:
            text = encode(value)
        entries.append(f'{indent}  "{key}": {text}')
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"


def _present(item: object, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(item, name)) is not None}


def _stated(record: Any) -> dict[str, Any]:
    """The fields of a record that differ from their defaults."""
    stated: dict[str, Any] = {}
    for item in dataclasses.fields(record):
        value = getattr(record, item.name)
        if isinstance(value, Kind):
            stated[item.name] = value.name
        elif value != item.default:
            stated[item.name] = _stated(value) if isinstance(value, Spelling) else value
    return stated


def _record(record_type: Any, item: Mapping[str, Any]) -> Any:
    """The inverse of `_stated`."""
    values: dict[str, Any] = {}
    for name, value in item.items():
        if name == "kind":
            if value not in KINDS:
                raise unknown("kind of feature", value, KINDS)
            value = KINDS[value]
        elif name == "spelling":
            value = _record(Spelling, value)
        elif name in ("categories", "classes", "missing", "unlike"):
            value = _tuple(value)
        elif name == "costs":
            value = _floats(value)
        elif name == "cutoff":
            value = _float(value)
        values[name] = value
    return record_type(**values)


def _rule_fields(rule: Rule) -> dict[str, Any]:
    return _present(rule, "id", "prediction", *_EVIDENCE)


def _node_fields(nodes: Sequence[Node]) -> list[dict[str, Any]]:
    items = [_present(node, *type(node).__slots__) for node in nodes]
    for item in items:
        if math.isinf(item.get("threshold", 0)):
            item["threshold"] = repr(item["threshold"])  # JSON has no infinity.
    return items


def _shape(tree: Tree) -> dict[str, Any]:
    return {"nodes": _node_fields(tree.nodes), "rules": [_rule_fields(rule) for rule in tree.rules]}


def _ensemble_fields(ensemble: Any) -> dict[str, Any]:
    trees = [vars(member) | {"nodes": _node_fields(member.nodes)} for member in ensemble.members]
    return _present(ensemble, "base", "link", "scale", "mean") | {"trees": trees}


def loads(text: str) -> Document:
    try:
        fields = json.loads(text, parse_float=_finite, parse_constant=_finite)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise TreecompError(f"The JSON breaks at {place}: {error.msg}.") from None
    except RecursionError, ValueError:
        raise TreecompError("The JSON nests too deeply, or holds a number out of range.") from None
    require(isinstance(fields, dict) and "format" in fields, 'It has no "format" field.')
    require(
        fields["format"] in range(1, NEWEST_FORMAT + 1),
        f"It has format {fields['format']!r:.20}, and this treecomp reads up to {NEWEST_FORMAT}.",
    )
    try:
        return _document(fields)
    except KeyError as error:
        raise TreecompError(f"The field {error} is absent.") from None
    except TreecompError:
        raise
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise TreecompError(f"A field has the wrong form: {error}.") from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _document(fields: dict[str, Any]) -> Document:
    reading = dict(fields.get("reading", {}))
    marks, spellings = dict(reading.get("decimal", {})).values(), _tuple(reading.get("na", []))
    require(
        set(marks) <= {".", ","} and all(isinstance(s, str) for s in spellings),
        'Its "reading" is damaged.',
    )
    origin = {str(name): str(text) for name, text in fields.get("origin", {}).items()}
    if "text" in fields:
        return Document("\n".join(_tuple(fields["text"])), None, reading, origin)
    target = _record(Target, fields["target"])
    features = tuple(_record(Feature, item) for item in fields["features"])
    if "trees" in fields:
        members, base = tuple(map(_member, fields["trees"])), _floats(fields["base"])
        linking = fields["link"], _float(fields["scale"]), fields["mean"] is True
        return Document(Ensemble(target, features, members, base, *linking))

    def tree_in(shape: dict[str, Any]) -> Tree:
        rules = tuple(_rule(item, target) for item in shape["rules"])
        return Tree(target, features, tuple(map(_node, shape["nodes"])), rules)

    pruning = None
    if kept := fields.get("pruning"):
        collapses = {c["node"]: (c["row"], _rule(c["rule"], target)) for c in kept["collapses"]}
        table = tuple(_pruning_row(**row) for row in kept["table"])
        pruning = Pruning(kept["cost"], table, kept["chosen"], tree_in(kept), collapses)
    return Document(tree_in(fields), pruning, reading, origin)


def _pruning_row(alpha: Any, leaves: Any, training_error: Any, cv_error: Any) -> PruningRow:
    held_out = None if cv_error is None else _finite(cv_error)
    return PruningRow(_finite(alpha), int(leaves), _finite(training_error), held_out)


def _tuple(items: Any) -> tuple[Any, ...]:
    if not isinstance(items, list):
        raise TypeError(f"{items!r:.40} is not a list")
    return tuple(items)


def _float(number: Any) -> Any:
    """Other JSON tools rewrite 2.0 as 2. Anything else is left for the tree to refuse."""
    return float(number) if type(number) is int or number in ("inf", "-inf") else number


def _floats(items: Any) -> tuple[Any, ...]:
    return tuple(map(_float, _tuple(items)))


def _member(item: dict[str, Any]) -> Member:
    nodes, values = tuple(map(_node, item["nodes"])), tuple(map(_floats, item["values"]))
    return Member(nodes, values, _floats(item["weights"]), item["score"])


def _node(item: dict[str, Any]) -> Node:
    if "rule" in item:
        return Leaf(item["rule"])
    if "threshold" in item:
        threshold = _float(item["threshold"])
        return Cut(item["feature"], threshold, item["low"], item["high"], item["missing"])
    groups, children = tuple(map(_tuple, item["groups"])), _tuple(item["children"])
    return Choice(item["feature"], groups, children, item.get("unseen"), item["missing"])


def _rule(item: dict[str, Any], target: Target) -> Rule:
    prediction = item["prediction"] if target.classes else _float(item["prediction"])
    counts = _tuple(item["counts"]) if "counts" in item else None
    weights, shares = (_floats(item[key]) if key in item else None for key in ("weights", "shares"))
    spread = _float(item.get("spread"))
    return Rule(item["id"], prediction, item.get("rows"), counts, weights, shares, spread)


def as_read_from_files(feature: Feature, reading: Mapping[str, Any]) -> Feature:
    """Format 1 kept a file's spellings beside the tree, for `predict` alone to apply."""
    spelling = feature.spelling
    if (words := tuple(reading.get("na", MISSING_WORDS))) != MISSING_WORDS:
        missing = tuple(filter(None, words))
        spelling = replace(spelling, missing=missing, trimmed=" \t\u00a0", verbatim=True)
    if feature.kind.numeric and reading.get("decimal", {}).get(feature.name) == ",":
        spelling = replace(spelling, decimal=",")
    return replace(feature, spelling=spelling)
