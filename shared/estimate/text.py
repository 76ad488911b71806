"""How many tokens some text can be."""

import string
import unicodedata
from itertools import repeat

from shared.estimate.tokenizers import CountTokens

_ASCII = bytes(range(128))
_LOWER_CASE_AS_A = bytes.maketrans(string.ascii_lowercase.encode(), b"a" * 26)
_TOKENS_PER_VALUE = 1  # the punctuation that a template puts around it


def most_tokens(utf8: bytes) -> int:
    """A bound for any tokenizer: each token covers at least one byte of the normalised text."""
    if utf8.isascii():
        return len(utf8)
    others = utf8.translate(None, _ASCII).decode()
    growth = {character: extra for character in set(others) if (extra := _growth_bytes(character))}
    return len(utf8) + (sum(map(growth.get, others, repeat(0))) if growth else 0)


def generous_tokens(utf8: bytes) -> int:
    """More than most real text has, but not a bound. It assumes that only words and indentation merge."""
    classes = utf8.translate(_LOWER_CASE_AS_A)
    merging = classes.count(b"a") + classes.count(b" a") + 2 * classes.count(b"  ")
    return len(utf8) - merging * 7 // 10


def tokens_in_json(value: object, count: CountTokens) -> int:
    """Counts each string by itself, since the model never sees JSON's quotes and escapes."""
    match value:
        case str():
            return count(value) + _TOKENS_PER_VALUE
        case dict():
            return sum(count(name) + tokens_in_json(inner, count) for name, inner in value.items()) + 1
        case list():
            return sum(tokens_in_json(inner, count) for inner in value) + 1
        case _:
            return count(f", {value}")


def _growth_bytes(character: str) -> int:
    """Some tokenizers normalise text first, which turns the 3 bytes of U+FDFA into 33."""
    forms = (character, unicodedata.normalize("NFC", character), unicodedata.normalize("NFKC", character))
    return max(len(form.encode()) for form in forms) - len(character.encode())
