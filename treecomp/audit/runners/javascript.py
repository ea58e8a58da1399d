"""Running compiled JavaScript, with Node.js."""

import json
from typing import Any

from treecomp.audit.running import Answer, Rows, Runner, answer_lines, flat_answer
from treecomp.ir.outputs import Request
from treecomp.support.rendering import render


def run(source: str, request: Request, rows: Rows) -> list[Answer]:
    # JSON has no NaN or infinity, and a key "__proto__" in a literal would be no key.
    entries = json.dumps([list(row.items()) for row in rows], default=str)
    script = render("runners/javascript", {"source": source, "entries": entries})
    lines = answer_lines({"main.cjs": script}, [["node", "main.cjs"]], len(rows))
    return [_answer(json.loads(line), request) for line in lines]


def _answer(result: dict[str, Any], request: Request) -> Answer:
    try:
        return result.get("error") or flat_answer(result["value"], request, _key)
    except KeyError, TypeError, AttributeError:
        return json.dumps(result.get("value"))


def _key(label: Any) -> str:
    return label if isinstance(label, str) else json.dumps(label)


RUNNER = Runner(run, "node", takes_text_cells=True)
