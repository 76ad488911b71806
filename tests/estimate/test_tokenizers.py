import gzip
import hashlib
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiktoken_ext import openai_public

from shared.catalog.profiles import traits_of
from shared.estimate.text import most_tokens
from shared.estimate.tokenizers import VOCABULARIES, tokenizer
from tests.estimate.judges import ENCODINGS, judge


@pytest.mark.parametrize("name", ENCODINGS)
def test_what_ships_is_what_tiktoken_would_download(name, monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda _, expected_hash: expected_hash)
    published = getattr(openai_public, name)()

    vocabulary = gzip.decompress((VOCABULARIES / f"{name}.tiktoken.gz").read_bytes())
    assert hashlib.sha256(vocabulary).hexdigest() == published["mergeable_ranks"]
    assert (VOCABULARIES / f"{name}.pattern").read_text().strip() == published["pat_str"]


@pytest.mark.parametrize("name", ENCODINGS)
@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.text(min_size=1, max_size=50), st.sampled_from([1, 700]))
def test_the_shipped_tokenizer_never_counts_too_low(name, text, times):
    assert tokenizer(name)(text * times) >= judge(name)(text * times)


@pytest.mark.parametrize("text", ["\ufdfa" * 100, "\u09df" * 100, "a\U0001d160\uff0c" * 100, "plain"])
@pytest.mark.parametrize("form", ["NFC", "NFKC"])
def test_the_quick_bound_covers_text_that_grows_when_it_is_normalised(text, form):
    assert most_tokens(text.encode()) >= len(unicodedata.normalize(form, text).encode())


@pytest.mark.parametrize(
    ("encoding", "ids"),
    [
        ("o200k_base", ["gpt-4o-mini", "gpt-4.1", "gpt-5.4-mini", "o3", "openai/gpt-oss-120b"]),
        ("cl100k_base", ["gpt-4", "gpt-4-turbo", "gpt-35-turbo", "text-embedding-3-small"]),
        (None, ["gpt-7", "claude-haiku-4-5", "marco-o1", "text-embedding-004", "gpt-j"]),
    ],
)
def test_a_tokenizer_is_used_only_for_the_models_known_to_have_it(encoding, ids):
    assert [traits_of(model_id).encoding for model_id in ids] == [encoding] * len(ids)
