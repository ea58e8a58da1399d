"""The programming languages that a tree compiles to. Each has a template of the same name."""

import keyword
from dataclasses import dataclass

from treecomp.emit import literals
from treecomp.emit.syntax import Syntax
from treecomp.ir import notation


@dataclass(frozen=True, kw_only=True)
class Language(Syntax):
    reserved: str = ""  # words that a variable must not be named, its template's among them
    ascii_names: bool = False


# In all three, a missing number is NaN, which fails every comparison but "not equal".
PYTHON = Language(
    text=literals.python_text,
    infinity=("-math.inf", "math.inf"),
    booleans=("False", "True"),
    conjunction=" and ",
    disjunction=" or ",
    membership={
        "*": ("{x} == {v}", "{x} != {v}", "{x} in {{{v}}}", "{x} not in {{{v}}}"),
        "boolean": ("{x} is {v}", "{x} is not {v}", "{x} in {{{v}}}", "{x} not in {{{v}}}"),
    },
    missing={"*": "{x} is None", "number": "math.isnan({x})"},
    present={"*": "{x} is not None", "number": "not math.isnan({x})"},
    blank=dict.fromkeys(("text", "code", "boolean"), ("None", None)),
    guards={"not in": "not math.isnan({x})"},
    reserved=" ".join(keyword.kwlist) + " row math type float str int bool l O I",
)

JAVASCRIPT = Language(
    text=literals.javascript_text,
    infinity=("-Infinity", "Infinity"),
    booleans=("false", "true"),
    conjunction=" && ",
    disjunction=" || ",
    membership={"*": ("{x} === {v}", "{x} !== {v}", "[{v}].includes({x})", "![{v}].includes({x})")},
    missing={"*": "{x} === null", "number": "Number.isNaN({x})"},
    present={"*": "{x} !== null", "number": "!Number.isNaN({x})"},
    blank=dict.fromkeys(("text", "code", "boolean"), ("null", None)),
    guards={"not in": "!Number.isNaN({x})"},
    reserved=(
        "arguments await break case catch class const continue debugger default delete do else "
        "enum eval export extends false finally for function if implements import in instanceof "
        "interface let new null package private protected public return static super switch this "
        "throw true try typeof undefined var void while with yield Infinity NaN Number row read"
    ),
)

C = Language(
    text=literals.c_text,
    number=literals.c_number,
    infinity=("-INFINITY", "INFINITY"),
    booleans=("0", "1"),
    conjunction=" && ",
    disjunction=" || ",
    membership={
        "*": (
            "{x} == {v}",
            "{x} != {v}",
            "number_in({x}, {n}, (const double[]){{{v}}})",
            "!number_in({x}, {n}, (const double[]){{{v}}})",
        ),
        "text": (
            "text_is({x}, {v})",
            "!text_is({x}, {v})",
            "text_in({x}, {n}, (const char *const[]){{{v}}})",
            "!text_in({x}, {n}, (const char *const[]){{{v}}})",
        ),
    },
    missing={"*": "isnan({x})", "text": 'text_is({x}, "")'},
    present={"*": "!isnan({x})", "text": '!text_is({x}, "")'},
    blank={"text": ('""', None)},
    guards={"not in": "!isnan({x})"},
    reserved=(
        "asm auto bool break case char const continue default do double else enum errno extern "
        "false float for goto if inline int linux long math_errhandling register restrict return "
        "short signed sizeof static struct switch true typedef typeof union unix unsigned void "
        "volatile while"
    ),
    ascii_names=True,
    subject="row->{}",
)

# What a user's template gets unless it borrows another target's syntax.
PLAIN = Language(
    text=notation.literal,
    number=notation.literal,
    infinity=("-inf", "inf"),
    booleans=("false", "true"),
    conjunction=" and ",
    disjunction=" or ",
    membership={"*": ("{x} = {v}", "{x} != {v}", "{x} in ({v})", "{x} not in ({v})")},
    missing={"*": "{x} is missing"},
    present={"*": "{x} is not missing"},
)

LANGUAGES = {"python": PYTHON, "javascript": JAVASCRIPT, "c": C}
