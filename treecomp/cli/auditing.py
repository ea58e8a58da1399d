"""The commands that audit: check, diff, verify, rules, refresh and report."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import treecomp
from treecomp.cli import options as shared
from treecomp.cli.options import READING, argument, items, library_options, option, pairs, taking
from treecomp.cli.terminal import FOUND_SOMETHING, aligned, check_destination, deliver, progress_bar
from treecomp.errors import counted, unknown


def _as_json(content: Any) -> str:
    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [finite(item) for item in value]
        return repr(value) if isinstance(value, float) and math.isinf(value) else value

    return json.dumps(finite(content), ensure_ascii=False, indent=2)


def check(
    rules: Annotated[Path, argument("RULES", "A .rules file, or a .json model.")],
    as_json: shared.AsJson = False,
    out: shared.Out = None,
) -> int:
    """Find gaps, overlaps and rules that never fire."""
    check_destination(out, str(rules))
    findings = treecomp.check(rules)
    if as_json:
        deliver(
            _as_json({"ok": not findings, "findings": [asdict(finding) for finding in findings]}),
            out,
        )
    else:
        verdict = (
            f"{counted(len(findings), 'finding')}."
            if findings
            else "Every possible row has exactly one rule, and every rule can fire."
        )
        deliver("\n".join([*map(str, findings), verdict]), out)
    return FOUND_SOMETHING if findings else 0


@taking(READING)
def diff(
    old: Annotated[Path, argument("OLD", "A .json or a .rules file.")],
    new: Annotated[Path, argument("NEW", "Another.")],
    data: Annotated[
        str | None, argument("[DATA]", "Order the differences by their rows in this table.")
    ] = None,
    output: shared.Outputs = None,
    as_json: shared.AsJson = False,
    out: shared.Out = None,
    **options: Any,
) -> int:
    """Prove two models equivalent, or list where they disagree."""
    check_destination(out, str(old), str(new), data)
    result = treecomp.diff(
        old, new, data, output=items(output) or "prediction", **library_options(options)
    )
    deliver(_as_json(result.as_dict()) if as_json else str(result), out)
    return 0 if result.equivalent else FOUND_SOMETHING


def verify(
    model: shared.ModelFile,
    db: shared.Database = None,
    table: Annotated[
        str | None, option("NAME", "With --db: also check this table's types and rows.")
    ] = None,
    file: Annotated[
        str | None, option("FILE", "Run this deployed .py, .sql, .js or .c file.")
    ] = None,
    to: Annotated[
        list[str] | None, option("TARGETS", "python, javascript or c. Default: Python and SQLite.")
    ] = None,
    output: shared.Outputs = None,
    column: shared.Columns = None,
) -> int:
    """Run the compiled code and compare it with the model.

    It makes rows that reach every rule and probe every test. It changes nothing in a database.
    """
    with progress_bar("Verifying"):
        columns = pairs(column, "age=AGE_YEARS")
        result = treecomp.verify(
            Path(model),
            db=db,
            table=table,
            file=file,
            targets=items(to),
            columns=columns,
            output=items(output),
        )
    deliver(str(result), None)
    return 0 if result.ok else FOUND_SOMETHING


def rules(
    model: shared.ModelFile,
    label: Annotated[
        str | None, option("CLASS", "Only the rules that predict this class.", "--label", "--class")
    ] = None,
    sort: Annotated[str, option("ORDER", "id (default), support, accuracy or lift.")] = "id",
    form: Annotated[
        str | None,
        option("NAME", "text, csv or markdown. Default: by the file's name.", "--format"),
    ] = None,
    where: Annotated[
        int | None, option("RULE", "Print the SQL condition of this rule instead.")
    ] = None,
    dialect: shared.Dialect = None,
    column: shared.Columns = None,
    out: shared.Out = None,
) -> None:
    """List the rules as a table, or give one as a WHERE clause."""
    from treecomp.audit.rule_table import RuleTable

    check_destination(out, model)
    loaded = treecomp.load(model)
    if where is not None:
        deliver(loaded.where(where, dialect, columns=pairs(column, "age=AGE_YEARS")), out)
        return
    table = RuleTable(loaded.tree, label, sort)

    def text() -> str:
        header, *rows = (
            [cells[0], *cells[2:], cells[1]] for cells in [table.columns, *table.readable()]
        )
        return aligned(header, rows, left=(1, 6))

    forms = {"text": text, "csv": table.csv, "markdown": table.markdown}
    form = form or {".csv": "csv", ".md": "markdown"}.get(Path(out or "").suffix.lower(), "text")
    if form not in forms:
        raise unknown("format", form, forms)
    deliver(forms[form](), out)


@taking(READING)
def refresh(
    model: shared.ModelFile, data: shared.Data, out: shared.ModelOut = None, **options: Any
) -> None:
    """Count each rule's rows again, keeping the comments."""
    check_destination(out, model, data)
    refreshed = treecomp.load(model).refreshed(data, **library_options(options))
    if out:
        refreshed.save(out)
    else:
        deliver(str(refreshed.source), None)


@taking(READING)
def report(
    model: shared.ModelFile,
    data: shared.OptionalData = None,
    out: shared.Out = None,
    **options: Any,
) -> None:
    """Write one HTML page for an auditor.

    With DATA, it compares each rule in training with that new data.
    """
    check_destination(out, model, data)
    with progress_bar("Reporting"):
        page = treecomp.load(model).report(data, **library_options(options))
    deliver(page, out)
