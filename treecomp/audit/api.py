"""The public ways to audit: `check`, `diff` and `verify`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from treecomp.collector import collector_paused
from treecomp.files import PathLike, read_text
from treecomp.model import Model, is_json, load, parse_rules
from treecomp.rules.findings import Finding, Inspection
from treecomp.rules.reader import RuleSet

if TYPE_CHECKING:
    from treecomp.audit.comparison import Diff
    from treecomp.audit.verdict import Verification

ModelLike = Model | PathLike  # a model, a file's path, or rule text


def _is_rule_text(given: ModelLike) -> bool:
    return (
        isinstance(given, str)
        and not os.path.exists(given)
        and (not given or "\n" in given or ": " in given)
    )


def _model(given: ModelLike) -> Model:
    if isinstance(given, Model):
        return given
    return parse_rules(str(given)) if _is_rule_text(given) else load(given)


@collector_paused()
def check(rules: ModelLike) -> list[Finding]:
    """Every gap, overlap, rule that never fires, and rule that its own evidence contradicts."""
    if isinstance(rules, Model):
        return Inspection(RuleSet(rules.source or rules.to_rules())).findings()
    text, file = (str(rules), None) if _is_rule_text(rules) else (read_text(rules), str(rules))
    if file and is_json(file, text):
        return check(load(file))
    return Inspection(RuleSet(text, file)).findings()


def diff(
    old: ModelLike,
    new: ModelLike,
    data: Any = None,
    *,
    output: str | Sequence[str] = "prediction",
    **read_options: Any,
) -> Diff:
    """The regions where two models answer differently; with data, the most rows first."""
    from treecomp.audit.comparison import Comparison

    return Comparison(_model(old), _model(new), output).diff(data, read_options)


def verify(
    model: ModelLike,
    connection: Any = None,
    *,
    db: str | None = None,
    table: str | Sequence[str] | None = None,
    file: PathLike | None = None,
    targets: str | Sequence[str] = (),
    dialect: str | None = None,
    columns: Mapping[str, str] | None = None,
    output: str | Sequence[str] | None = None,
) -> Verification:
    """Run compiled code on rows that probe every test, and compare it with the model.

    By default that is Python and SQLite. Give a DB-API connection, a Spark session or a URL to run
    in your own database, `table` to try its real rows too, or `file` for code that is deployed.
    """
    from treecomp.audit.verification import verify_model

    languages = [targets] if isinstance(targets, str) else targets
    return verify_model(
        _model(model), db or connection, table, file, languages, dialect, columns, output
    )
