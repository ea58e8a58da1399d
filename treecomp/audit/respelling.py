"""The same rows, written in the other ways that compiled code must understand."""

import math
from datetime import date
from functools import lru_cache
from typing import Any

from treecomp.audit.running import Rows
from treecomp.ir.body import Body
from treecomp.ir.dates import ISO, day_text
from treecomp.ir.kinds import NUMBER
from treecomp.ir.schema import Feature


def with_other_gaps(rows: Rows, body: Body, nan: bool, spelt: bool = True) -> Rows:
    """The rows, and those with a gap again for each other typed value that means missing."""
    gaps = {feature.name: _gaps(feature, nan, spelt) for feature in body.features}
    gapped = [row for row in rows if None in row.values()]
    result = list(rows)
    for turn in range(
        max((len(gaps[body.features[index].name]) for index in body.used), default=0)
    ):
        for row in gapped:
            other = {n: gaps[n][turn] for n, v in row.items() if v is None and turn < len(gaps[n])}
            if other:
                result.append({**row, **other})
    return result


def _gaps(feature: Feature, nan: bool, spelt: bool) -> list[Any]:
    if feature.kind.type is str:
        return ["", *feature.spelling.missing] if spelt else [""]
    if feature.kind is not NUMBER:
        return []
    return [math.nan, *feature.spelling.sentinels] if nan else [*feature.spelling.sentinels]


def as_cells(rows: Rows, body: Body) -> Rows:
    """Each value as text, the way the training file had it."""
    features = {feature.name: feature for feature in body.features}
    spelt = lru_cache(None, typed=True)(lambda name, value: _cell(value, features[name]))

    def cell(name: str, value: Any, turn: int) -> str:
        if value is None or value != value:  # The words for missing take turns.
            words = ["", *features[name].spelling.missing]
            value = words[turn % len(words)]
        return spelt(name, value)

    return [
        {name: cell(name, value, turn) for name, value in row.items()}
        for turn, row in enumerate(rows)
    ]


def _cell(value: Any, feature: Feature) -> str:
    spelling, text = feature.spelling, str(value)
    if isinstance(value, date):
        text = day_text(value, spelling.written or ISO)
    elif isinstance(value, float):
        text = format(value, "_").replace(".", spelling.mark).replace("_", spelling.thousands[:1])
        text = text.replace("-", spelling.minus or "-") + spelling.unit
        text = f"({text[1:]})" if spelling.brackets and value < 0 else text
    return spelling.trimmed + text + spelling.trimmed
