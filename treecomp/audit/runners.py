"""Running compiled Python, JavaScript and C on rows. Each answer comes back as a flat list."""

import json
import math
import runpy
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from treecomp.emit.context import Request, flattened
from treecomp.emit.languages import C
from treecomp.emit.rendering import render
from treecomp.emit.targets import variables
from treecomp.errors import TreecompError

Rows = Sequence[Mapping[str, Any]]
Answer = list[Any] | str  # text describes a failure
_SECONDS = 600


class BrokenCode(TreecompError):
    """The code does not run at all."""


def run_python(source: str, request: Request, rows: Rows) -> list[Answer]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "compiled.py")).write_text(source, encoding="utf-8")
        try:
            predict = runpy.run_path(str(path))["predict"]
        except (Exception, SystemExit) as error:  # it may have been edited in any way
            raise BrokenCode(f"The Python does not load: {type(error).__name__}: {error}") from None
    answers: list[Answer] = []
    for row in rows:
        try:
            answers.append(_flat(predict(dict(row)), request, lambda label: label))
        except Exception as error:
            answers.append(f"{type(error).__name__}: {error}")
    return answers


def _flat(result: Any, request: Request, key: Callable[[Any], Any]) -> list[Any]:
    answer = {
        name: result[name] if len(request.outputs) > 1 else result for name in request.outputs
    }
    if request.per_class:
        answer["probability"] = tuple(
            answer["probability"].get(key(label)) for label in request.tree.target.classes
        )
    return flattened(answer)


def run_javascript(source: str, request: Request, rows: Rows) -> list[Answer]:
    # JSON has no NaN or infinity, and a key "__proto__" in a literal would be no key.
    entries = json.dumps([list(row.items()) for row in rows])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.cjs").write_text(
            render("run_javascript", {"source": source, "entries": entries}), encoding="utf-8"
        )
        _run(folder, ["node", "main.cjs"])
        results = _written_answers(folder, json.loads, len(rows))
    answers: list[Answer] = []
    for result in results:
        try:
            answers.append(
                result.get("error")
                or _flat(
                    result["value"],
                    request,
                    lambda label: label if isinstance(label, str) else json.dumps(label),
                )
            )
        except (KeyError, TypeError, AttributeError):
            answers.append(json.dumps(result.get("value")))
    return answers


def run_c(source: str, request: Request, rows: Rows) -> list[Answer]:
    tree = request.tree
    fields = {name: tree.features[index] for index, name in variables(tree, C).items()}

    def cell(value: Any, kind: str) -> str:
        if value is None or value != value:
            return "NULL" if kind == "text" else "NAN"
        return C.literal(value if kind == "text" else float(value))

    cells = [
        [f".{name} = {cell(row[feature.name], feature.kind)}" for name, feature in fields.items()]
        for row in rows
    ]
    plain = len(request.outputs) == 1 and not request.per_class
    by_class = tuple(f".probability[{index}]" for index in range(len(tree.target.classes)))
    members = flattened(
        {
            name: by_class
            if name == "probability" and request.per_class
            else ""
            if plain
            else f".{name}"
            for name in request.outputs
        }
    )
    is_text = [
        tree.target.kind == "text" and name == "prediction" for name in request.column_names()
    ]
    with tempfile.TemporaryDirectory() as folder:
        context = {
            "source": source,
            "rows": cells,
            "members": list(zip(members, is_text, strict=True)),
        }
        Path(folder, "main.c").write_text(render("run_c", context), encoding="utf-8")
        _run(folder, ["cc", "-std=c99", "-o", "main", "main.c", "-lm"])
        _run(folder, [str(Path(folder, "main"))])
        lines = _written_answers(folder, str.splitlines, len(rows))
    return [
        [
            bytes.fromhex(word[1:]).decode(errors="replace")
            if word[0] == "x"
            else float.fromhex(word)
            for word in line.split()
        ]
        for line in lines
    ]


def _written_answers(folder: str, parse: Callable[[str], list[Any]], count: int) -> list[Any]:
    """They come through a file, since edited code may print anything."""
    path = Path(folder, "answers")
    answers = parse(path.read_text(encoding="utf-8")) if path.exists() else []
    if len(answers) != count:
        raise BrokenCode("The code stopped before it had answered every row.")
    return answers


def _run(folder: str, command: list[str]) -> None:
    if not shutil.which(command[0]):
        raise TreecompError(f"To run this code, install {command[0]}.")
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise BrokenCode(f"The code did not finish in {_SECONDS} seconds.") from None
    if done.returncode:
        reason = next(
            (line for line in done.stderr.splitlines() if "error" in line.lower()),
            f"exit status {done.returncode}",
        )
        raise BrokenCode(f"The code does not run: {reason[:300]}")


RUNNERS = {"python": run_python, "javascript": run_javascript, "c": run_c}


def spellings_of_missing(rows: Rows, request: Request, nan: bool) -> list[Mapping[str, Any]]:
    """The rows, and again with NaN and empty text for None."""
    kinds = {feature.name: feature.kind for feature in request.tree.features}
    other = {"text": "", "number": math.nan if nan else None}
    again = (
        {name: other.get(kinds[name]) if value is None else value for name, value in row.items()}
        for row in rows
    )
    return [*rows, *(new for new, row in zip(again, rows, strict=True) if new != row)]
