"""JSON as the wire formats and the translators handle it."""

import gc
from typing import Any

import msgspec

Json = dict[str, Any]

MAX_DEPTH = 128
_LARGE_BYTES = 2**16

decode = msgspec.json.Decoder().decode
encode = msgspec.json.Encoder().encode
_decode_one_level = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw] | str).decode


def decode_answer(data: bytes | bytearray | msgspec.Raw) -> Any:
    """Leaves long lists of log probabilities unparsed. Parsed, they take seven times their size."""
    if len(data) <= _LARGE_BYTES:
        return decode(data)
    level = _decode_one_level(data)
    if isinstance(level, dict):
        return {
            name: raw if name == "logprobs" and len(raw) > _LARGE_BYTES else decode_answer(raw)
            for name, raw in level.items()
        }
    return list(map(decode_answer, level)) if isinstance(level, list) else level


def as_object(value: object) -> Json:
    """For reading a field that may be absent, null or of another type."""
    return value if isinstance(value, dict) else {}


def objects_in(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def nests_too_deep(value: object) -> bool:
    # The garbage collector lists the contents of containers much faster than a Python loop could.
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = level and gc.get_referents(*level)
    return bool(level)
