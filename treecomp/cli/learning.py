"""The commands that learn: learn, explain and prune."""

from typing import Annotated, Any

from treecomp.cli import options as shared
from treecomp.cli.options import LEARNING, READING, library_options, option, taking
from treecomp.cli.terminal import aligned, check_destination, deliver, progress_bar, tell
from treecomp.errors import require
from treecomp.ir.notation import visible

_MOST_TREE_LINES = 120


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
    from treecomp.emit.outline import drawing
    from treecomp.model import model_suffix

    require(
        (data is None) != (db is None), "Name a DATA file, or a database with --db; one of the two."
    )
    check_destination(out, data)
    if out:
        model_suffix(out)
    with progress_bar("Learning") as advance:
        from treecomp.learning_api import learn_quietly

        where = {"db": db, "table": table, "query": query, "in_place": in_place}
        model = learn_quietly(data, target, library_options(options) | where, advance)
    if out:
        model.save(out)
    print(
        model.summary.data,
        drawing(model.tree, _MOST_TREE_LINES),
        model.summary.score,
        sep="\n\n",
        flush=True,
    )
    tell(
        [
            *model.summary.notices,
            f"Saved {out}." if out else "To keep this model, add -o model.json.",
        ]
    )


@taking(LEARNING, READING)
def explain(
    data: shared.Data, target: shared.TargetColumn, out: shared.Out = None, **options: Any
) -> None:
    """Show the working: every candidate at every split.

    The winner is marked with *, and candidates that tie with it with =.
    """
    from treecomp.learning_api import explain as explanation

    check_destination(out, data)
    table = explanation(data, target, **library_options(options))
    impurity, *figures = table.columns[5:10]
    sections = []
    for _, node in table.groupby("node"):
        records = node.to_dict("records")
        rows = [
            ["*" if row["winner"] else "=" * row["tie"], visible(row["feature"])]
            + [_figure(row[name]) for name in (*figures, "score")]
            + ["\n".join(filter(None, [row["branches"], row["note"] and f"({row['note']})"]))]
            for row in records
        ]
        header = ["", "feature", *(name.replace("_", " ") for name in figures), "score", "branches"]
        first, tied = records[0], [visible(row["feature"]) for row in records if row["tie"]]
        title = (
            f"Node {first['node']}: {first['path']}  ({round(first['rows'], 2):.10g} rows, "
            f"{impurity} {_figure(first[impurity])})"
        )
        sections.append(
            f"{title}\n{aligned(header, rows, left=(0, 1, 7))}"
            + f"\nA tie of {', '.join(tied)}: the first column wins." * bool(tied)
        )
    deliver("\n\n".join(sections) or "There is nothing to split.", out)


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
    from treecomp.model import load

    check_destination(out, model)
    loaded = load(model)
    if out or (row, leaves, alpha) != (None, None, None):
        chosen = loaded.pruned(row, leaves=leaves, alpha=alpha)
        if out:
            chosen.save(out)
        print(chosen)
        return
    pruning = loaded.pruning_or_error()
    rows = [
        ["*" * (index == pruning.chosen), str(index), f"{entry.alpha:.10g}", f"{entry.leaves:,}"]
        + [
            "" if error is None else _figure(error)
            for error in (entry.training_error, entry.cv_error)
        ]
        for index, entry in enumerate(pruning.table)
    ]
    print(
        aligned(["", "row", "alpha", "leaves", "training error", "held-out error"], rows, left=(2,))
    )
    tell([f"Errors and alpha measure {pruning.cost}. The model's own row is marked with *."])
