"""The bytes behind Arrow's text, for checks that must not cost as much as reading did."""

from typing import Any

import numpy as np

from treecomp.walk import Ints


def raw_text(chunk: Any) -> tuple[Ints, Ints]:
    """Where each cell starts, with the end of the last; and the bytes that these offsets index."""
    _, offsets, content = chunk.buffers()
    starts = np.frombuffer(offsets, np.int32)[chunk.offset : chunk.offset + len(chunk) + 1]
    return starts, np.frombuffer(content or b"", np.uint8)


def joined_bytes(texts: Any) -> list[bytes]:
    """The cells run together, chunk by chunk."""
    parts = (raw_text(chunk) for chunk in getattr(texts, "chunks", [texts]) if len(chunk))
    return [content[offsets[0] : offsets[-1]].tobytes() for offsets, content in parts]


def holds_any(texts: Any, characters: bytes) -> bool:
    return any(character in part for part in joined_bytes(texts) for character in characters)
