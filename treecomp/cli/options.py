"""Arguments and options that several commands share."""

import csv
import inspect
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import treecomp
from treecomp.support.errors import TreecompError, quoted, require

Group = Mapping[str, tuple[Any, str, str]]  # Each name has a type, a placeholder and a help text.


def option(placeholder: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=placeholder, help=text, show_default=False)


def argument(placeholder: str, text: str) -> Any:
    return typer.Argument(metavar=placeholder, help=text, show_default=False)


def names_in(package: str) -> str:
    """The files of a package, without the cost of importing them."""
    folder = Path(treecomp.__file__).parent.joinpath(*package.split("."))
    return ", ".join(module.name for module in pkgutil.iter_modules([str(folder)]))


DATA_HELP = "A table, such as a CSV, Excel, Parquet, ARFF or SPSS file; or - for standard input."
ModelFile = Annotated[
    str, argument("MODEL", "A .json or a .rules file, or one of XGBoost, LightGBM or CatBoost.")
]
Data = Annotated[str, argument("DATA", DATA_HELP)]
OptionalData = Annotated[str | None, argument("[DATA]", DATA_HELP)]
TargetColumn = Annotated[list[str], option("COLUMN", "The column to predict.", "--target", "-t")]
Out = Annotated[
    str | None, option("FILE", "Write to this file, not to standard output.", "--out", "-o")
]
ModelOut = Annotated[
    str | None, option("MODEL", "Save the model, as .json or .rules.", "--out", "-o")
]
Outputs = Annotated[
    list[str] | None,
    option(
        "NAMES",
        "prediction (default), probability, rule, score, contributions, reasons; or several.",
        "--output",
    ),
]
Label = Annotated[
    str | None, option("CLASS", "The one class that probabilities or reasons are about.")
]
Dialect = Annotated[str | None, option("NAME", f"One of: {names_in('emit.dialects')}.")]
Names = Annotated[
    list[str] | None,
    option(
        "NAME",
        "The name of the answer's column, or as in rule=segment. Java, C#: the class.",
        "--name",
    ),
]
Columns = Annotated[
    list[str] | None,
    option("FEATURE=COLUMN", "A feature's name in the database. Repeatable.", "--column"),
]
Database = Annotated[
    str | None,
    option(
        "URL", "duckdb:///file, sqlite:///file, postgresql://user@host/name, mysql://… or spark://."
    ),
]
Positive = Annotated[str | None, option("CLASS", "The class of interest. Default: the model's.")]
Weights = Annotated[
    str | None, option("COLUMN", "The rows' weights. Default: the column that training had.")
]
Unweighted = Annotated[bool, option(None, "Count every row as 1.", "--unweighted")]
EveryRoute = Annotated[
    bool, option(None, "Also show routes that no training row took.", "--every-route")
]
AsJson = Annotated[bool, option(None, "Print JSON, for use in CI.", "--json")]

READING: Group = {
    "sheet": (str, "NAME", "The sheet of a workbook. Default: the one with the data."),
    "encoding": (str, "NAME", "Such as utf-8, cp1252 or gbk. Default: detected."),
    "delimiter": (str, "CHAR", "A character, tab or space. Default: detected."),
    "decimal": (str, "MARK", 'The decimal mark, "." or ",". Default: detected.'),
    "header": (bool, "", "Whether the table has a header row. Default: detected."),
    "na": (
        list[str],
        "WORDS",
        "What else than a blank cell is missing. Default: NA,N/A,NULL,NaN,#N/A,?",
    ),
}
LEARNING: Group = {
    "algorithm": (str, "NAME", "cart (default), c45, id3, or rules for a list."),
    "task": (str, "NAME", "classification or regression. Default: by the target's values."),
    "criterion": (str, "NAME", "gini, entropy, gain_ratio or squared_error."),
    "prune": (str, "NAME", "none, cost_complexity, error_based or reduced_error."),
    "prune_on": (str, "COST", "misclassification, impurity, log_loss or auc."),
    "alpha": (float, "PRICE", "Prune at this price per leaf, without cross-validation."),
    "max_depth": (int, "N", "Grow no deeper."),
    "max_leaves": (int, "N", "Grow at most so many leaves, the best first."),
    "max_rules": (int, "N", "With --algorithm rules: the longest list."),
    "min_leaf": (str, "N", "The fewest rows in a leaf, or their share, as in 2%."),
    "min_category": (int, "N", "Of many values, one needs so many rows to be named. Default: 10."),
    "min_gain": (float, "GAIN", "The least that a split must score."),
    "features": (list[str], "COLUMNS", "Use only these columns."),
    "ignore": (list[str], "COLUMNS", "Leave these columns out."),
    "categorical": (list[str], "COLUMNS", "Treat these columns as categories."),
    "numeric": (list[str], "COLUMNS", "Read these as numbers, although they look like codes."),
    "ordered": (list[str], "ORDER", "A column's order, as in grade=A,B,C. Repeatable."),
    "dates": (
        list[str],
        "COLUMN",
        "Use this column as dates; or as in opened=%d/%m/%Y. Repeatable.",
    ),
    "weights": (str, "COLUMN", "The column with each row's weight."),
    "counts": (str, "COLUMN", "In a frequency table, the column with each row's count."),
    "positive": (str, "CLASS", "The class of interest. Default: one under 20% of two."),
    "cutoff": (float, "CHANCE", "Predict the positive class from this probability on."),
    "costs": (list[str], "COSTS", "The cost of missing each class, as in fraud=10,ok=1."),
    "class_weight": (list[str], "WEIGHTS", "balanced, or as in fraud=10,ok=1."),
    "monotone": (list[str], "TRENDS", "As in income=decreasing,debt=increasing."),
    "steps": (list[str], "STEPS", "Round the thresholds, as in income=1000."),
    "start": (Path, "MODEL", "Keep this model's rules, and grow below them."),
    "keep": (list[str], "RULES", "With --start: grow nothing below these rules."),
    "seed": (int, "N", "For the folds of cross-validation. Default: 0."),
    "threads": (int, "N", "Default: all cores."),
}


def taking[Command: Callable[..., Any]](*groups: Group) -> Callable[[Command], Command]:
    """Declare the groups' options to Typer. The command receives them as keywords."""

    def declare(command: Command) -> Command:
        own = [
            p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD
        ]
        for name, (kind, placeholder, text) in (item for group in groups for item in group.items()):
            annotation: Any = Annotated[kind | None, option(placeholder or None, text)]
            own.append(
                inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
                )
            )
            command.__annotations__[name] = annotation
        command.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
        return command

    return declare


def one_target(given: list[str]) -> str:
    require(len(set(given)) == 1, "One model has one target. Learn a model for each.")
    return given[0]


def items(given: Iterable[str] | None) -> list[str]:
    """An option may be repeated, or list its items with commas. Quotes keep a comma in an item."""
    return [item.strip() for row in csv.reader(given or ()) for item in row if item.strip()]


def pairs(given: Iterable[str] | None, example: str) -> dict[str, str]:
    result = {}
    for item in items(given):
        require("=" in item, f"{quoted(item)} is no pair. Write it as in {example}.")
        name, _, value = item.rpartition("=")
        result[name.strip()] = value.strip()
    return result


def output_names(given: list[str] | None) -> str | dict[str, str] | None:
    if given and len(given) == 1 and "=" not in given[0]:
        return given[0]
    return pairs(given, "prediction=answer") or None


def library_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """As the library takes them."""
    given = {name: value for name, value in options.items() if value is not None}
    return {
        name: _READERS[name](value)
        if name in _READERS
        else items(value)
        if isinstance(value, list)
        else value
        for name, value in given.items()
    }


def _numbers(given: list[str], example: str) -> dict[str, float]:
    try:
        return {name: float(text) for name, text in pairs(given, example).items()}
    except ValueError:
        raise TreecompError(f"Give pairs with numbers, as in {example}.") from None


def _class_weights(given: list[str]) -> Any:
    return "balanced" if given == ["balanced"] else _numbers(given, "fraud=10,ok=1, or balanced")


def lists(given: list[str]) -> dict[str, list[str]]:
    require(all("=" in text for text in given), "Write a column's values as in grade=A,B,C.")
    return {name.strip(): items([order]) for name, order in (t.split("=", 1) for t in given)}


def _dates(given: list[str]) -> dict[str, str | None]:
    forms = dict(text.rsplit("=", 1) for text in given if "=%" in text)
    return {**dict.fromkeys(items(text for text in given if "=%" not in text)), **forms}


def _whole(text: str) -> Any:
    """The library refuses any other text, in its own words."""
    return int(text) if text.isascii() and text.lstrip("-").isdigit() and len(text) < 20 else text


_READERS: dict[str, Callable[[Any], Any]] = {
    "min_leaf": _whole,
    "keep": lambda given: list(map(_whole, items(given))),
    "ordered": lists,
    "dates": _dates,
    "costs": _class_weights,
    "class_weight": _class_weights,
    "monotone": lambda given: pairs(given, "income=decreasing"),
    "steps": lambda given: _numbers(given, "income=1000"),
}
