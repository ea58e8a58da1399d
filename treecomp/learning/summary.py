"""What learning read and found, in words."""

from collections.abc import Iterator, Mapping, Sequence

from treecomp.data.column import Column
from treecomp.data.screening import CAST_FIRST
from treecomp.data.training import TrainingSet
from treecomp.errors import counted, listing, quoted
from treecomp.ir import notation
from treecomp.ir.schema import Target
from treecomp.learning.fitting import Fit
from treecomp.learning.options import FEWEST_ROWS_TO_PRUNE, LearnOptions

_MOST_COLUMNS_SHOWN = 60


def description(
    source: str,
    rows: int,
    target: Target,
    used: Sequence[tuple[str, str]],
    left_out: Mapping[str, str],
) -> str:
    columns = [*used, *((name, f"left out: {reason}") for name, reason in left_out.items())]
    task = f"classification into {listing(target.classes)}" if target.classes else "regression"
    lines = [f"Read {counted(rows, 'row')}{source}.", f"Target {quoted(target.name)}: {task}."]
    shown = [(notation.visible(name), text) for name, text in columns[:_MOST_COLUMNS_SHOWN]]
    width = max((notation.width(name) for name, _ in shown), default=0)
    lines += [f"  {name}{' ' * (width - notation.width(name))}  {text}" for name, text in shown]
    if len(columns) > len(shown):
        lines.append(f"  and {len(columns) - len(shown):,} more columns")
    return "\n".join(lines)


def column_lines(data: TrainingSet) -> list[tuple[str, str]]:
    return [(column.name, _about(column)) for column in data.features]


def _about(column: Column) -> str:
    text = column.kind + (
        f", {counted(len(column.categories), 'value')}" if column.kind in ("text", "code") else ""
    )
    if not column.missing:
        return text
    spellings = ", ".join(
        f"{quoted(word) if word else 'empty'} {count:,}"
        for word, count in column.missing_spellings.items()
    )
    return f"{text}, {column.missing:,} missing" + (f" ({spellings})" if spellings else "")


def about_data(data: TrainingSet) -> Iterator[str]:
    yield from data.notices
    yield from about_dropping(data.dropped, data.target.name, data.left_out)
    if words := sorted(
        {word for column in data.features for word in column.missing_spellings if word}
    ):
        yield (
            f"Cells with {listing(words)} were read as missing. Compiled code "
            "needs them as NULL or None."
        )


def about_dropping(rows: int, target: str, left_out: Mapping[str, str]) -> Iterator[str]:
    if rows:
        yield f"Dropped {counted(rows, 'row')} without a value for {quoted(target)}."
    for reason in dict.fromkeys(left_out.values()):
        names = [name for name, why in left_out.items() if why == reason]
        way_back = (
            ""
            if reason in ("empty", "constant") or reason.endswith(CAST_FIRST)
            else " To use such a column, name it in features or categorical."
        )
        yield f"Left out {listing(names)}: {reason}.{way_back}"


def about_pruning(asked: LearnOptions, options: LearnOptions) -> Iterator[str]:
    if asked.prune is None and options.algorithm == "cart" and options.prune == "none":
        yield f"Not pruned: under {FEWEST_ROWS_TO_PRUNE} rows are too few to cross-validate."


def score(fit: Fit, held_out: str, weighted: bool) -> str:
    name = "accuracy" if fit.tree.target.classes else "R²"
    name = f"weighted {name}" if weighted else name
    text = f"{counted(fit.tree.n_leaves, 'leaf', 'leaves')}, depth {fit.tree.depth}; {name} "
    if fit.held_out_score is not None:
        text += f"{fit.held_out_score:.3f} {held_out}, "
    return text + f"{fit.training_score:.3f} on the training rows."
