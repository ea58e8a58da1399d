"""The commands that use a model: show, compile and predict."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from treecomp.cli import options as shared
from treecomp.cli.options import READING, items, library_options, option, pairs, taking
from treecomp.cli.terminal import check_destination, deliver, progress_bar, tell
from treecomp.errors import counted, require
from treecomp.files import writing


def show(model: shared.ModelFile, out: shared.Out = None) -> None:
    """Draw a model's tree."""
    from treecomp.model import load

    check_destination(out, model)
    loaded = load(model)
    deliver(
        f"{loaded}\n\n{counted(loaded.n_leaves, 'leaf', 'leaves')}, depth {loaded.depth}, "
        f"fingerprint {loaded.fingerprint}.",
        out,
    )


def compile_model(
    model: shared.ModelFile,
    to: Annotated[
        str | None, option("TARGET", "python, sql, rules, javascript, c, graphviz or mermaid.")
    ] = None,
    dialect: shared.Dialect = None,
    output: shared.Outputs = None,
    label: shared.Label = None,
    table: Annotated[
        str | None, option("NAME", "SQL: a SELECT from this table, not a bare expression.")
    ] = None,
    view: Annotated[str | None, option("NAME", "SQL: CREATE VIEW over --table.")] = None,
    function: Annotated[str | None, option("NAME", "SQL: create a function or macro.")] = None,
    column: shared.Columns = None,
    template: Annotated[str | None, option("FILE", "Your own Jinja template.")] = None,
    out: shared.Out = None,
) -> None:
    """Compile a model to code, rule text or a diagram.

    \b
      treecomp compile model.json --to python -o model.py
      treecomp compile model.json --to sql --dialect duckdb --table birds
    """
    from treecomp.model import load

    check_destination(out, model, template)
    loaded, outputs = load(model), items(output) or ["prediction"]
    sql = {
        "dialect": dialect,
        "table": table,
        "view": view,
        "function": function,
        "columns": pairs(column, "age=AGE_YEARS"),
    }
    deliver(loaded.compile(to, template=template, output=outputs, label=label, **sql), out)
    tell(loaded.tree.cautions() if outputs == ["prediction"] else ())


@taking(READING)
def predict(
    model: shared.ModelFile,
    data: shared.Data,
    output: shared.Outputs = None,
    label: shared.Label = None,
    why: Annotated[bool, option(None, "Add each row's rule id and conditions.", "--why")] = False,
    out: Annotated[
        str | None, option("FILE", "Write a .csv, .tsv or .parquet file.", "--out", "-o")
    ] = None,
    **options: Any,
) -> None:
    """Score a table: its rows in order, with the answers added."""
    from treecomp.emit.context import Request
    from treecomp.model import load
    from treecomp.scoring import FORMATS, Scoring

    check_destination(out, model, data)
    loaded, suffix = load(model), Path(out or "").suffix.lower()
    require(suffix in FORMATS, f"{out}: predictions are written as .csv, .tsv or .parquet.")
    request = Request.of(loaded.tree, [*(items(output) or ["prediction"]), *["rule"] * why], label)
    scoring, to_file = Scoring(loaded, request, why, FORMATS[suffix]), out not in (None, "-")
    bar = progress_bar("Scoring", drawn=to_file or not sys.stdout.isatty())
    with bar as advance, writing(str(out)) if to_file else nullcontext(sys.stdout.buffer) as file:
        scoring.write(
            data,
            library_options(options),
            file,
            lambda rows: advance(None, f"Scored {rows:,} rows"),
        )
        file.flush()
    tell(scoring.notices())
