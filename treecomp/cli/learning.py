"""The commands that learn: learn, explain, prune, simplify and imitate."""

import math
import os
from pathlib import Path
from typing import Annotated, Any

import treecomp
from treecomp.cli import options as shared
from treecomp.cli.options import LEARNING, READING, library_options, option, taking
from treecomp.cli.terminal import TEXT, check_destination, deliver, progress_bar, tell
from treecomp.ir.notation import visible
from treecomp.support.errors import TreecompError, counted, require
from treecomp.support.text_tables import aligned

_MOST_TREE_LINES = 120
_SERVERS = ("postgres", "mysql", "mariadb")


@taking(LEARNING, READING)
def learn(
    target: shared.TargetColumn,
    data: shared.OptionalData = None,
    out: shared.ModelOut = None,
    db: shared.Database = None,
    table: Annotated[str | None, option("NAME", "With --db: the table to learn from.")] = None,
    query: Annotated[str | None, option("SQL", "With --db: a SELECT to learn from.")] = None,
    in_place: Annotated[
        bool, option(None, "With --db: fetch no rows, however few.", "--in-place")
    ] = False,
    **options: Any,
) -> None:
    """Learn a tree from a file or a database.

    \b
      treecomp learn penguins.csv --target species -o model.json
      treecomp learn --db duckdb:///sales.duckdb --table orders --target churned
    """
    from treecomp.api.model import MODEL_SUFFIXES

    require(
        (data is None) != (db is None), "Name a DATA file, or a database with --db; one of the two."
    )
    check_destination(out, MODEL_SUFFIXES, data, options["start"] and str(options["start"]))
    if db or "://" in str(data):
        _keep_what_a_database_may_read(out, db or str(data))
    with progress_bar("Learning") as advance:
        from treecomp.api.task import Task

        place = {
            "target": shared.one_target(target),
            "table": table,
            "query": query,
            "in_place": in_place,
        }
        model = Task.of(library_options(options) | place).learn(db or data, advance)
    _present(model, out)


def _present(model: treecomp.Model, out: str | None) -> None:
    from treecomp.emit.outline import drawing
    from treecomp.emit.trained import Shown

    if out:
        model.save(out)
    summary, tree = model.summary, drawing(Shown.of(model.tree), _MOST_TREE_LINES)
    print(summary.data, tree, summary.score, sep="\n\n", flush=True)
    tell([*summary.notices, f"Saved {out}." if out else "To keep this model, add -o model.json."])


def _keep_what_a_database_may_read(out: str | None, url: str) -> None:
    """A pattern, a query or a view can read any file, so only a model is safe to replace."""
    if out and os.path.isfile(out) and os.path.getsize(out) and not url.startswith(_SERVERS):
        try:
            treecomp.load(out)
        except TreecompError:
            cause = f"{out} is no model, and may be an input of this command"
            raise TreecompError(f"{cause}, so it will not be overwritten.") from None


@taking(LEARNING, READING)
def explain(
    data: shared.Data,
    target: shared.TargetColumn,
    rule: Annotated[
        int | None, option("N", "With --start: rank the splits below this rule.")
    ] = None,
    out: shared.Out = None,
    **options: Any,
) -> None:
    """Show the working: every candidate at every split.

    The winner is marked with *, and candidates that tie with it with =.
    """
    check_destination(out, TEXT, data, options["start"] and str(options["start"]))
    table = treecomp.explain(data, shared.one_target(target), rule=rule, **library_options(options))
    impurity, *figures = table.columns[5:10]
    sections = []
    for _, node in table.groupby("node"):
        records = node.to_dict("records")
        rows = [
            ["*" if row["winner"] else "=" if row["tie"] else "", visible(row["feature"])]
            + [_figure(row[name]) for name in (*figures, "score")]
            + ["\n".join(filter(None, [row["branches"], _remark(row)]))]
            for row in records
        ]
        header = ["", "feature", *(name.replace("_", " ") for name in figures), "score", "branches"]
        first, tied = records[0], [visible(row["feature"]) for row in records if row["tie"]]
        title = (
            f"Node {first['node']}: {first['path']}  ({round(first['rows'], 2):.10g} rows, "
            f"{impurity} {_figure(first[impurity])})"
        )
        tie = f"\nA tie of {', '.join(tied)}: the first column wins." if tied else ""
        sections.append(f"{title}\n{aligned(header, rows, left=(0, 1, 7))}{tie}")
    deliver("\n\n".join(sections) or "There is nothing to split.", out)


def _remark(row: Any) -> str:
    midpoint = row.get("midpoint", math.nan)
    remarks = [f"midpoint {midpoint:.12g}" if math.isfinite(midpoint) else "", row["note"]]
    return f"({'; '.join(filter(None, remarks))})" if any(remarks) else ""


def _figure(number: float) -> str:
    return "" if number != number else f"{number:.4f}" if abs(number) < 1e6 else f"{number:.5g}"


def prune(
    model: shared.ModelFile,
    row: Annotated[int | None, option("N", "Pick this row of the table.")] = None,
    leaves: Annotated[
        int | None, option("N", "Pick the largest tree with at most so many leaves.")
    ] = None,
    alpha: Annotated[
        float | None, option("PRICE", "Pick the best tree at this price per leaf.")
    ] = None,
    out: shared.ModelOut = None,
) -> None:
    """Show the pruning table, or pick another tree from it.

    \b
      treecomp prune model.json
      treecomp prune model.json --leaves 4 -o small.json
    """
    from treecomp.api.model import MODEL_SUFFIXES, load

    check_destination(out, MODEL_SUFFIXES, model)
    loaded = load(model)
    if out or (row, leaves, alpha) != (None, None, None):
        chosen = loaded.pruned(row, leaves=leaves, alpha=alpha)
        if out:
            chosen.save(out)
        print(chosen)
        return
    pruning = loaded.pruning_or_error()
    rows = [
        ["*" if index == pruning.chosen else "", str(index), f"{price:.10g}", f"{size:,}"]
        + ["" if error is None else _figure(error) for error in errors]
        for index, (price, size, *errors) in enumerate(pruning.table)
    ]
    print(aligned(["", "row", "alpha", "leaves", "training error", "held-out error"], rows, [2]))
    measure = (
        "Errors are 1 - AUC"
        if pruning.cost == "auc"
        else f"Errors and alpha measure {pruning.cost}"
    )
    tell([f"{measure}. The model's own row is marked with *."])


@taking(READING)
def simplify(
    model: shared.ModelFile,
    data: shared.OptionalData = None,
    out: shared.ModelOut = None,
    **options: Any,
) -> None:
    """Rewrite a model as a shorter list with the same predictions.

    With DATA, the new rules count its rows.
    """
    from treecomp.api.model import MODEL_SUFFIXES, load
    from treecomp.transform.simplify import count_conditions

    check_destination(out, MODEL_SUFFIXES, model, data)
    with progress_bar("Simplifying"):
        old = load(model)
        new = old.simplified(data, **library_options(options))
    if out:
        new.save(out)
    else:
        deliver(new.source or new.to_rules(), None)
    before, after = (
        f"{counted(len(tree.rules), 'rule')} with {counted(count_conditions(tree), 'condition')}"
        for tree in (old.tree, new.tree)
    )
    notices = [
        f"No list is shorter than its {before}." if new is old else f"{before} became {after}."
    ]
    if new is not old and any(rule.rows is None for rule in new.tree.rules):
        notices.append("Rules without counts give a probability of 1. To count them, name DATA.")
    tell(notices)


@taking(READING)
def imitate(
    teacher: Annotated[Path, shared.argument("TEACHER", "A .json or a .rules file.")],
    data: shared.Data,
    max_leaves: Annotated[int, option("N", "The size of the tree. Default: 16.")] = 16,
    seed: Annotated[int, option("N", "For the synthetic rows. Default: 0.")] = 0,
    out: shared.ModelOut = None,
    **options: Any,
) -> None:
    """Fit a small tree to a larger model's answers."""
    from treecomp.api.model import MODEL_SUFFIXES

    check_destination(out, MODEL_SUFFIXES, str(teacher), data)
    with progress_bar("Imitating"):
        model = treecomp.imitate(
            teacher, data, max_leaves=max_leaves, seed=seed, **library_options(options)
        )
    _present(model, out)


COMMANDS = learn, explain, prune, simplify, imitate
