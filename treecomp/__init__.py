"""A compiler for decision trees: the same answer on every row, in every target."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from treecomp.errors import TreecompError

if TYPE_CHECKING:
    from treecomp.audit.api import check, diff, verify
    from treecomp.importing.estimators import from_sklearn
    from treecomp.learning_api import explain, learn, read_table
    from treecomp.model import Model, from_dict, load, parse_rules

__version__ = "0.1.0"
__all__ = [
    "Model",
    "TreecompError",
    "check",
    "diff",
    "explain",
    "from_dict",
    "from_sklearn",
    "learn",
    "load",
    "parse_rules",
    "read_table",
    "verify",
]

# Loaded on first use, so that compiling and checking start without pandas or Numba.
_HOMES = {
    "audit.api": ("check", "diff", "verify"),
    "importing.estimators": ("from_sklearn",),
    "learning_api": ("explain", "learn", "read_table"),
    "model": ("Model", "from_dict", "load", "parse_rules"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "sklearn":
            return import_module("treecomp.sklearn")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"treecomp.{home}"), name)
        raise AttributeError(f"module 'treecomp' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
