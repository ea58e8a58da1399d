"""Database URLs, as the standard library parses them."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from treecomp.support.errors import TreecompError, require, suggestion


def server_url(url: str) -> SplitResult:
    """No message shows any of the URL: if it parses wrongly, any part may be of the password."""
    try:
        parts = urlsplit(url)
        sound = parts.port != 0 and "@" not in parts.path + parts.fragment
        sound &= bool(parts.path or "@" not in parts.query)
    except ValueError:
        sound = False
    require(sound, "The database URL is malformed. In a password, write / ? # as %2F %3F %23.")
    return parts


def login(parts: SplitResult) -> dict[str, Any]:
    given = {"user": parts.username, "password": parts.password}
    return {name: unquote(value) for name, value in given.items() if value}


def database_file(url: str) -> Path | None:
    """None stands for a database in memory."""
    path = url.partition("://")[2].partition("?")[0].removeprefix("/")
    if path in ("", ":memory:"):
        return None
    require(Path(path).is_file(), f"{path}: no such file. An absolute path takes four slashes.")
    return Path(path)


def url_options(url: str, known: Mapping[str, Callable[[str], Any]]) -> dict[str, Any]:
    """Drivers take "false" for true, so each option is converted or refused."""
    options = {}
    for name, text in parse_qsl(url.partition("?")[2], keep_blank_values=True):
        require(name in known, f"The database URL has an unknown option. {suggestion(name, known)}")
        try:
            options[name] = known[name](text)
        except KeyError, ValueError:
            raise TreecompError(f"The database URL has a wrong value for {name}.") from None
    return options


def truth(text: str) -> bool:
    return {"true": True, "1": True, "false": False, "0": False}[text.lower()]
