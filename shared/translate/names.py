"""Tool names and call ids that are portable: only letters, digits, `_` and `-`, as providers demand."""

import re
import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from hashlib import sha256

_FOREIGN = re.compile(r"[^A-Za-z0-9_-]")
_DIGEST_LENGTH = 10


class Renaming:
    """Gives a portable name to each name that is not portable, and remembers the original.

    The new name depends only on the original. So it is the same on every turn, and the prompt cache hits.
    """

    def __init__(self, max_length: int = 64) -> None:
        self._max_length = max_length
        self._originals: dict[str, str] = {}

    def for_provider(self, name: str) -> str:
        if is_portable(name) and len(name) <= self._max_length:
            return name
        stem = _FOREIGN.sub("_", name[: self._max_length - _DIGEST_LENGTH - 1])
        renamed = f"{stem}_{sha256(name.encode()).hexdigest()[:_DIGEST_LENGTH]}"
        self._originals[renamed] = name
        return renamed

    def for_caller(self, name: str) -> str:
        return self._originals.get(name, name)


def is_portable(name: str) -> bool:
    return bool(name) and not _FOREIGN.search(name)


def made_up_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)


def pack(data: bytes) -> str:
    """Encodes any bytes as portable text."""
    return urlsafe_b64encode(data).decode().rstrip("=")


def unpack(text: str) -> bytes:
    """Raises ValueError on text that `pack` cannot have made."""
    return urlsafe_b64decode(text + "==")
