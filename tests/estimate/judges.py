"""Real tokenizers, whole, to judge the gateway's bounds by.

`python -m tests.estimate.judges NAME...` also judges the quick bound by tokenizers from Hugging Face.
That needs `pip install "tokenizers<1"`, and the network.
"""

import gzip
import sys
from base64 import b64decode
from functools import cache

from tiktoken import Encoding

from shared.estimate.text import most_tokens
from shared.estimate.tokenizers import VOCABULARIES, tokenizer
from tests.estimate.samples import TEXTS

ENCODINGS = ("o200k_base", "cl100k_base")


@cache
def judge(name):
    with gzip.open(VOCABULARIES / f"{name}.tiktoken.gz") as lines:
        ranks = {b64decode(token): int(rank) for token, rank in map(bytes.split, lines)}
    pattern = (VOCABULARIES / f"{name}.pattern").read_text().strip()
    encoding = Encoding(name, pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return lambda text: len(encoding.encode_ordinary(text))


def _downloaded(name):
    from tokenizers import Tokenizer

    loaded = Tokenizer.from_pretrained(name)
    return lambda text: len(loaded.encode(text, add_special_tokens=False))


def _print_row(label, bound, real):
    print(f"| {label} | {' | '.join(f'{bound(text) / real(text):.2f}' for text in TEXTS.values())} |")


if __name__ == "__main__":
    print(f"| Bound over real count | {' | '.join(TEXTS)} |")
    for name in ENCODINGS:
        _print_row(f"Counted, `{name}`", tokenizer(name), judge(name))
    for name in (*ENCODINGS, *sys.argv[1:]):
        real = judge(name) if name in ENCODINGS else _downloaded(name)
        _print_row(f"Quick, `{name}`", lambda text: most_tokens(text.encode()), real)
