"""The `treecomp` command: its subcommands, and how it ends."""

import io
import os
import re
import sys
from typing import Annotated

import typer

import treecomp
from treecomp.cli import auditing, learning, using
from treecomp.errors import TreecompError

BAD_INPUT, INTERRUPTED, CLOSED_PIPE = 2, 130, 141

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    learning.learn,
    using.show,
    using.compile_model,
    using.predict,
    learning.explain,
    learning.prune,
    auditing.check,
    auditing.diff,
    auditing.verify,
    auditing.rules,
    auditing.refresh,
    auditing.report,
):
    app.command(command.__name__.removesuffix("_model"))(command)


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Learn a decision tree, and compile it to code that gives the same answer on every row.

    \b
      treecomp learn penguins.csv --target species -o model.json
      treecomp compile model.json --to sql --dialect postgres

    Exit status: 0 for success, 1 when check, diff or verify finds something, 2 for bad input.
    """
    if version or context.invoked_subcommand is None:
        print(f"treecomp {treecomp.__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> None:
    sys.exit(run(sys.argv[1:]))


def run(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # compiled code is UTF-8 under any locale
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status = app(arguments, prog_name="treecomp", standalone_mode=False)
        sys.stdout.flush()
        return int(status or 0)
    except (BrokenPipeError, SystemExit):  # Typer exits by itself only on a closed pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CLOSED_PIPE
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except typer.TyperException as error:
        message = " ".join(error.format_message().split())
        message += "" if "?" in message or "Possible" in message else " See --help."
    except TreecompError as error:
        message = str(error)
    except MemoryError:
        message = "Out of memory. Use fewer rows or columns, or learn in the database (--db)."
    except OSError as error:
        message = f"{error.strerror or error}."
    # A URL in the wrong place would be echoed, with its password.
    print(
        "error:",
        re.sub(r"(://[^:/@\s]*:).*(?=@)|(password=)[^&\s]*", r"\1\2***", message),
        file=sys.stderr,
    )
    return BAD_INPUT
