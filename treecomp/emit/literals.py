"""Text and numbers, written so that each language reads back the very same value."""

import json
import math
from fractions import Fraction

from treecomp.errors import TreecompError, quoted
from treecomp.ir.notation import visible


def without_nul(text: str) -> str:
    if "\0" in text:
        raise TreecompError(
            f"{quoted(text)} holds a NUL, which this target cannot. Clean the data."
        )
    return text


def python_text(text: str) -> str:
    escaped = (c if c.isprintable() else repr(c)[1:-1] for c in text.replace("\\", "\\\\"))
    return '"' + "".join(escaped).replace('"', '\\"') + '"'


def javascript_text(text: str) -> str:
    # A page that inlines the script would end it at "</script>".
    plain = visible(json.dumps(text, ensure_ascii=False))
    return plain.replace("</", "<\\/").replace("<!", "\\u003c!")


def c_text(text: str) -> str:
    # Octal escapes end after three digits, and "?" could start a trigraph.
    escaped = (
        f"\\{chr(byte)}" if byte in b'"\\?' else chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"
        for byte in without_nul(text).encode()
    )
    return '"' + "".join(escaped) + '"'


def c_number(number: float) -> str:
    """C99 lets a compiler round a decimal constant either way; a hexadecimal one is exact."""
    return repr(number) if Fraction(repr(number)) == number else f"{number.hex()} /* {number!r} */"


def dot_text(text: str) -> str:
    escaped = visible(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'"{escaped}"'


def mermaid_text(text: str) -> str:
    escaped = (c if c.isalnum() or c in " .,=()" else f"#{ord(c)};" for c in visible(text))
    return '"' + "".join(escaped) + '"'


def enclosed(text: str, marks: str) -> str:
    """Between two marks, with the closing one doubled inside: SQL's usual quoting."""
    return marks[0] + without_nul(text).replace(marks[-1], marks[-1] * 2) + marks[-1]


def backslashed(text: str, mark: str = "'") -> str:
    escaped = without_nul(text).replace("\\", "\\\\").replace(mark, "\\" + mark)
    return mark + escaped.replace("\n", "\\n").replace("\r", "\\r") + mark


def standard_text(text: str, character: str, prefix: str = "") -> str:
    """For engines without escapes. Editors and git rewrite raw line ends, so those go by number."""
    whole = prefix + enclosed(text, "'")
    if "\n" not in text and "\r" not in text:
        return whole
    for line_end in "\r\n":
        whole = whole.replace(line_end, f"'{character.format(ord(line_end))}{prefix}'")
    return f"({whole})"


def postgres_text(text: str) -> str:
    # E'' means the same whatever standard_conforming_strings says.
    if set(text).isdisjoint("\\\n\r"):
        return enclosed(text, "'")
    escaped = text.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")
    return "E" + enclosed(escaped, "'")


def mysql_text(text: str) -> str:
    # Hex depends neither on NO_BACKSLASH_ESCAPES nor on the connection's character set.
    if text.isascii() and text.isprintable() and "\\" not in text:
        return enclosed(text, "'")
    return f"_utf8mb4 X'{without_nul(text).encode().hex().upper()}'"


def spark_text(text: str) -> str:
    return backslashed(text).replace("${", "\\u0024{")  # Spark substitutes ${name} in any text


def spark_name(name: str) -> str:
    if "${" in name:
        raise TreecompError(
            f"Spark rewrites ${{ in {quoted(name)}. Map the column to another name."
        )
    return enclosed(name, "``")


def exponent_number(number: float) -> str:
    """Without an exponent, most engines read a DECIMAL."""
    text = repr(number)
    return text if "e" in text else text.removesuffix(".0") + "e0"


def sqlite_number(number: float) -> str:
    """SQLite 3.40 scales digits by a power of ten in long double, and so rounds twice."""
    text = repr(number)
    if number == 0:
        return text
    if len(text) <= 16 and "e" not in text:
        numerator, denominator = number.as_integer_ratio()
        scale = 10 ** len(text.partition(".")[2])
        error = abs(int(text.replace(".", "")) * denominator - numerator * scale) / (
            denominator * scale
        )
        if error < 0.49 * math.ulp(
            math.nextafter(number, 0)
        ):  # too far from a tie to round wrongly
            return text
    if 1e-9 < abs(number) < 1e17:
        return f"{number:.16e}"
    mantissa, exponent = math.frexp(number)
    exponent -= 53
    steps = [62] * (abs(exponent) // 62) + [abs(exponent) % 62]
    scaling = "".join(f" {'*' if exponent > 0 else '/'} {2**step}" for step in steps)
    return f"({int(mantissa * 2**53)} * 1.0{scaling} /* {text} */)"
