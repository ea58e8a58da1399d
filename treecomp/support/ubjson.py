"""Universal Binary JSON, as far as XGBoost writes it. No library for it is still kept up."""

import io
import struct
from typing import Any

_NUMBERS = {b"i": "b", b"U": "B", b"I": "h", b"l": "i", b"L": "q", b"d": "f", b"D": "d"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def loads(content: bytes) -> Any:
    stream = io.BytesIO(content)
    try:
        return _value(stream, stream.read(1))
    except struct.error, KeyError:
        raise ValueError(f"the UBJSON breaks at byte {stream.tell():,}") from None


def _numbers(stream: io.BytesIO, marker: bytes, count: int) -> list[Any]:
    form = f">{count}{_NUMBERS[marker]}"
    return list(struct.unpack(form, stream.read(struct.calcsize(form))))


def _text(stream: io.BytesIO, marker: bytes) -> str:
    return stream.read(_numbers(stream, marker, 1)[0]).decode()


def _value(stream: io.BytesIO, marker: bytes) -> Any:
    if marker == b"{":
        keys = (_text(stream, first) for first in iter(lambda: stream.read(1), b"}"))
        return {key: _value(stream, stream.read(1)) for key in keys}
    if marker == b"[":
        kind = stream.read(2)[:1] if stream.read(1) == b"$" else None  # "#" and a count follow.
        count = _numbers(stream, stream.read(1), 1)[0]
        if kind:
            return _numbers(stream, kind, count)
        return [_value(stream, stream.read(1)) for _ in range(count)]
    if marker == b"S":
        return _text(stream, stream.read(1))
    return _CONSTANTS[marker] if marker in _CONSTANTS else _numbers(stream, marker, 1)[0]
