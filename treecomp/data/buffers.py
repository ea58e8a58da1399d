"""The bytes behind Arrow's text, for checks that must not cost as much as reading did."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from treecomp.walk import Ints


def raw_text(chunk: Any) -> tuple[Ints, Ints]:
    """Where each cell starts, with the end of the last; and the bytes that these offsets index."""
    _, offsets, content = chunk.buffers()
    width = np.int64 if chunk.type == "large_string" else np.int32
    starts = np.frombuffer(offsets, width)[chunk.offset : chunk.offset + len(chunk) + 1]
    return starts, np.frombuffer(content or b"", np.uint8)


def joined_bytes(texts: Any) -> Iterator[bytes]:
    """The cells run together, chunk by chunk."""
    parts = (raw_text(chunk) for chunk in getattr(texts, "chunks", [texts]) if len(chunk))
    return (content[offsets[0] : offsets[-1]].tobytes() for offsets, content in parts)


def holds_any(texts: Any, characters: bytes) -> bool:
    return any(character in part for part in joined_bytes(texts) for character in characters)


def are_plain_words(texts: Any) -> bool:
    """Whether each cell that is not null starts with a letter, and is trimmed ASCII without $."""
    for chunk in texts.chunks:
        offsets, content = raw_text(chunk)
        if chunk.null_count:
            offsets = offsets[np.append(chunk.is_valid(), True)]
        if (
            content.take(offsets[:-1], mode="clip").min(initial=255) < ord("A")
            or content.max(initial=0) > 127
        ):
            return False
        if content.min(initial=255) <= ord("$") and (
            b"$" in content.tobytes() or content.take(offsets[1:] - 1).min(initial=255) <= ord(" ")
        ):
            return False
    return True
