"""Compiling to any target by name."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from treecomp.emit import literals
from treecomp.emit.context import Lowered, Request
from treecomp.emit.dialects import DIALECTS
from treecomp.emit.languages import LANGUAGES, PLAIN, Language
from treecomp.emit.outline import outline
from treecomp.emit.rendering import render, render_file
from treecomp.emit.rule_text import RuleText
from treecomp.emit.sql import SqlOptions, SqlWriter
from treecomp.emit.syntax import Syntax, identifiers
from treecomp.errors import TreecompError, listing, require, unknown
from treecomp.files import PathLike
from treecomp.ir.tree import Tree

DIAGRAMS = {"graphviz": literals.dot_text, "mermaid": literals.mermaid_text}
TARGETS = ("python", "sql", "rules", "javascript", "c", *DIAGRAMS)
ALIASES = {"py": "python", "js": "javascript", "c99": "c", "dot": "graphviz"}
_MERMAID_EDGES, _MERMAID_CHARACTERS = 500, 50_000  # its default maxEdges and maxTextSize


def compile_tree(
    tree: Tree,
    rules: RuleText,
    target: str | None,
    template: PathLike | None,
    output: str | Sequence[str],
    label: Any,
    sql: SqlOptions,
) -> str:
    require(target or template, f"Name a target ({listing(TARGETS)}) or a template.")
    name = ALIASES.get(str(target).lower(), str(target).lower()) if target else None
    if name in DIALECTS:
        raise TreecompError(f'"{name}" is a dialect. Compile to "sql" with that dialect.')
    if name and name not in TARGETS:
        raise unknown("target", target, TARGETS)
    for option, value in vars(sql).items():
        require(name == "sql" or not value, f'The option "{option}" is for the target "sql" only.')
    request = Request.of(tree, output, label)
    if template:
        writer = SqlWriter(tree, sql) if name == "sql" else None
        syntax = writer.dialect if writer else LANGUAGES.get(name or "", PLAIN)
        context = _code_context(request, syntax, rules.fingerprint, writer)
        return render_file(template, _as_plain_data(context, tree))
    if name == "sql":
        return SqlWriter(tree, sql).statement(request, rules.fingerprint)
    if name in LANGUAGES:
        return render(name, _code_context(request, LANGUAGES[name], rules.fingerprint))
    return _diagram(tree, name, rules.fingerprint) if name in DIAGRAMS else rules.text


def _diagram(tree: Tree, name: str, fingerprint: str) -> str:
    text = render(
        name, {"fingerprint": fingerprint, "nodes": outline(tree), "literal": DIAGRAMS[name]}
    )
    if name == "mermaid" and (
        len(tree.nodes) > _MERMAID_EDGES + 1 or len(text) > _MERMAID_CHARACTERS
    ):
        raise TreecompError(
            f"Mermaid draws {_MERMAID_EDGES} edges and {_MERMAID_CHARACTERS:,} characters at most. "
            "Use graphviz or the report for this tree."
        )
    return text


def variables(tree: Tree, language: Language) -> dict[int, str]:
    names = [tree.features[index].name for index in tree.used]
    if language.ascii_names:  # upper-case names could be macros of the standard headers
        names = [name.lower() for name in names]
    return dict(
        zip(
            tree.used,
            identifiers(names, language.reserved.split(), language.ascii_names),
            strict=True,
        )
    )


def _code_context(
    request: Request, syntax: Syntax, fingerprint: str, sql: SqlWriter | None = None
) -> dict[str, Any]:
    tree, lowered = request.tree, Lowered(request, syntax)
    names = (
        sql.subjects(tree.used)
        if sql
        else variables(tree, syntax if isinstance(syntax, Language) else PLAIN)
    )
    subjects = {index: syntax.subject.format(name) for index, name in names.items()}
    features = {
        index: {
            "name": tree.features[index].name,
            "kind": tree.features[index].kind,
            "variable": name,
        }
        for index, name in names.items()
    }
    return {
        "fingerprint": fingerprint,
        "stamp": request.stamp(fingerprint, sql.engine if sql else None),
        "target": {
            "name": tree.target.name,
            "kind": tree.target.kind,
            "classes": tree.target.classes,
        },
        "outputs": request.outputs,
        "per_class": request.per_class,
        "features": list(features.values()),
        "tested": [features[index] for index in lowered.used],
        "steps": lowered.steps(subjects),
        "literal": lru_cache(maxsize=None, typed=True)(syntax.literal),
    }


def _as_plain_data(context: dict[str, Any], tree: Tree) -> dict[str, Any]:
    """Users' templates get each test spelt out, and none of our own objects."""
    features = dict(zip(tree.used, context["features"], strict=True))
    steps = [
        step._asdict()
        | {
            "tests": [
                {
                    "feature": features[feature],
                    "missing": values.missing,
                    "comparisons": [c._asdict() for c in values.comparisons()]
                    if values.has_values
                    else None,
                }
                for feature, values, _ in step.tests
            ]
        }
        for step in context["steps"]
    ]
    return context | {"steps": steps}
