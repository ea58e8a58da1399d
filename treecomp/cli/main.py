"""The `treecomp` command: its subcommands, and how it ends."""

import gc
import os
import signal
import sys
from typing import Annotated, Any

import typer

import treecomp
from treecomp.cli import auditing, learning, using
from treecomp.support.errors import TreecompError, without_passwords

BAD_INPUT, INTERRUPTED, CLOSED_PIPE = 2, 130, 141

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (*learning.COMMANDS, *using.COMMANDS, *auditing.COMMANDS):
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

    Exit status: 0 for success, 1 when an audit finds something, 2 for bad input.
    """
    if version or context.invoked_subcommand is None:
        print(f"treecomp {treecomp.__version__}" if version else context.get_help())
        raise typer.Exit


class Terminated(BaseException):
    """Unwinding the stack removes half-written files."""


def main() -> None:
    _reopen_streams()
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), _terminate)
    status = run(sys.argv[1:])
    gc.freeze()  # Collecting the libraries' objects would delay the exit by a third of a second.
    sys.exit(status)


def _terminate(number: int, _: Any) -> None:
    raise Terminated(128 + number)


def _reopen_streams() -> None:
    """Compiled code is UTF-8 under any locale, and only a buffer notices a cut-off write."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            # It was closed. Using it must fail, and no file opened later may take its place.
            os.dup2(os.open(os.devnull, os.O_RDONLY if number == 1 else os.O_WRONLY), number)
        settings: dict[str, Any] = {
            "encoding": "utf-8",
            "errors": "backslashreplace",
            "closefd": False,
        }
        buffering = 1 if name == "stderr" else -1
        setattr(sys, name, open(number, "w" if number else "r", buffering, **settings))  # noqa: SIM115


def run(arguments: list[str]) -> int:
    try:
        status = app(arguments, prog_name="treecomp", standalone_mode=False)
        sys.stdout.flush()
        return int(status or 0)
    except BrokenPipeError, SystemExit:  # Typer exits by itself only on a closed pipe.
        _discard_output()
        return CLOSED_PIPE
    except KeyboardInterrupt, typer.Abort:
        return INTERRUPTED
    except Terminated as error:
        return int(error.args[0])
    except TreecompError as error:
        message = str(error)
    except MemoryError:
        message = "Out of memory. Use fewer rows or columns, or learn in the database (--db)."
    except OSError as error:  # Errors of named files have become ours by now.
        _discard_output()
        message = f"Cannot write to standard output: {error.strerror or error}."
    except typer.TyperException as error:
        message = without_passwords(" ".join(error.format_message().split()))
        message += "" if "?" in message or "Possible" in message else " See --help."
    print("error:", message, file=sys.stderr)
    return BAD_INPUT


def _discard_output() -> None:
    """Python would try again to write what is left, as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
