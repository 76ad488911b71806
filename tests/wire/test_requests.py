import base64
import json
import random
import string
import struct

import pytest

from shared.catalog.profiles import traits_of
from shared.errors import GatewayError
from shared.wire.chat import CHAT, COMPLETIONS
from shared.wire.embeddings import EMBEDDINGS
from shared.wire.estimate import estimate_usage, rough_count
from shared.wire.format import LIMIT_FIELDS, RouteOptions
from shared.wire.isolation import check_isolation
from shared.wire.json import MAX_DEPTH, encode
from shared.wire.messages import MESSAGES
from shared.wire.request import MAX_VALUES, parse, parts_of
from shared.wire.responses import RESPONSES
from shared.wire.usage_meter import ExpectedUsage, UsageMeter
from tests.support.catalog import make_catalog

MODEL = make_catalog().models["test/chat"]


def demand(wire=CHAT, content="Hi", **fields):
    request = {"model": "alias", "messages": [{"role": "user", "content": content}], **fields}
    return estimate_usage(wire, request, parts_of(request), MODEL)


def nested(depth):
    return b'{"model": "m", "x": %b1%b}' % (b"[" * (depth - 1), b"]" * (depth - 1))


def test_a_body_saved_with_a_byte_order_mark_reads_the_same():
    assert parse(b'\xef\xbb\xbf{"model": "m"}\r\n') == {"model": "m"}


def test_half_an_emoji_is_named_as_the_cause():
    with pytest.raises(GatewayError, match="ud83d is half of a character"):
        parse(json.dumps({"model": "m", "whole": "\U0001f9ea", "cut": "\ud83d"}).encode())


@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 100_000])
def test_nesting_is_refused_just_past_its_limit(depth):
    assert parse(nested(MAX_DEPTH))["model"] == "m"
    with pytest.raises(GatewayError, match="nested more than 128"):
        parse(nested(depth))


@pytest.mark.parametrize("value", [0, "", {}])
def test_too_many_values_are_refused_unparsed(value):
    with pytest.raises(GatewayError, match="more than 500,000 JSON values"):
        parse(encode({"model": "m", "x": [value] * MAX_VALUES}))


def test_json_inside_a_string_is_one_value():
    request = {"model": "m\\", "x": '{"a":[1,"\\"]}' * (MAX_VALUES // 2)}

    assert parse(encode(request)) == request


@pytest.mark.parametrize("field", ["Model", "MAX_TOKENS", "previous_re\u017fponse_id"])
def test_a_guarded_field_in_another_case_is_refused(field):
    with pytest.raises(GatewayError, match="must be spelled"):
        check_isolation({"model": "m", field: "x", "Other": 1}, [], "chat", MODEL.price)


def test_two_limits_become_one_which_is_held_for_each_choice():
    request = {"max_tokens": 1, "max_completion_tokens": 9000, "n": 4}
    held = demand(**request)

    assert (held.output_limit, held.choices) == (9000, 4)
    assert CHAT.fit(request, RouteOptions("m", 9000)) == {"model": "m", "n": 4, "max_completion_tokens": 9000}


@pytest.mark.parametrize("wire", [CHAT, COMPLETIONS, MESSAGES, RESPONSES])
def test_no_limit_under_another_name_gets_past_the_one_that_was_held(wire):
    own = {wire.limit_fields[0]: 5}
    request = dict.fromkeys(LIMIT_FIELDS, 9000) | own

    fitted = wire.fit(request, RouteOptions("m", wire.output_limit(request)))

    assert {name: value for name, value in fitted.items() if name in LIMIT_FIELDS} == own


def test_a_limit_under_another_formats_name_is_obeyed():
    assert demand(max_output_tokens=7).output_limit == demand(RESPONSES, max_tokens=7).output_limit == 7
    assert CHAT.fit({"max_output_tokens": 7}, RouteOptions("m", 7)) == {"model": "m", "max_tokens": 7}


def test_a_completions_hold_covers_each_prompt_and_each_discarded_choice():
    held = demand(COMPLETIONS, prompt=["a", "b", "c"], n=2, best_of=5)

    assert (held.output_limit, held.choices) == (16, 15)
    assert demand(COMPLETIONS, prompt=[1, 2, 3]).choices == 1
    assert demand(CHAT, best_of=5).choices == 5


def test_reasoning_models_are_known_by_their_ids():
    yes = ["o1", "o3-mini", "openai/o4-mini", "gpt-5", "gpt-5.6-sol", "openai.gpt-6", "gpt-10"]
    no = ["gpt-4o", "gpt-4.1", "gpt-35-turbo", "gpt-oss-120b", "olmo-2", "marco-o1x", "solo3"]

    assert [name for name in yes + no if traits_of(name).is_openai_reasoning_model] == yes


@pytest.mark.parametrize(
    ("limit", "thinking"),
    [
        (20_000, {"type": "enabled", "budget_tokens": 10_000}),
        (8000, {"type": "enabled", "budget_tokens": 4000}),
        (1025, {"type": "enabled", "budget_tokens": 1024}),
        (1024, {"type": "disabled"}),
    ],
)
def test_a_thinking_budget_shrinks_to_fit_a_lowered_limit(limit, thinking):
    request = {"max_tokens": 32_000, "thinking": {"type": "enabled", "budget_tokens": 10_000}}

    assert MESSAGES.fit(request, RouteOptions("m", limit))["thinking"] == thinking


def test_a_responses_request_needs_nothing_that_is_stored():
    sealed = {"type": "reasoning", "id": "rs_2", "encrypted_content": "abc"}
    items = [
        {"type": "reasoning", "id": "rs_1"},
        {"type": "function_call", "id": "fc_1", "call_id": "c"},
        sealed,
    ]

    assert RESPONSES.fit({"input": items, "store": True}, RouteOptions("m", None, reasons=True)) == {
        "model": "m",
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "input": [{"type": "function_call", "call_id": "c"}, sealed],
    }


def test_the_hold_covers_bengali_at_a_token_for_each_byte():
    text = "আমি বাংলায় গান গাই" * 500

    assert demand(content=text).input_tokens >= len(text.replace(" ", "").encode())


@pytest.mark.parametrize("alphabet", [string.ascii_lowercase, "acgt", "acdefghiklmnpqrstvwy"])
def test_the_hold_covers_letters_that_make_no_words(alphabet):
    """OpenAI's tokenizers take up to 0.54 tokens for each."""
    text = "".join(random.Random(0).choices(alphabet, k=100_000))

    assert demand(content=text).input_tokens >= 0.54 * len(text)


@pytest.mark.parametrize(
    "image",
    [
        lambda data: {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}},
        lambda data: {"type": "input_image", "image_url": f"data:image/png;base64,{data}"},
        lambda data: {"type": "tool_result", "content": [{"type": "image", "source": {"data": data}}]},
    ],
)
def test_an_image_is_not_priced_as_text(image):
    part = image("Ab3/" * 10**6)

    assert 1600 < demand(content=[part]).input_tokens < 13_000
    assert part == image("Ab3/" * 10**6)


def test_a_text_document_is_priced_as_text():
    document = {"type": "document", "source": {"type": "text", "data": "word " * 10**6}}

    assert demand(MESSAGES, [document], max_tokens=1).input_tokens > 10**6


def test_searches_and_hour_long_caching_are_held_only_where_asked_for():
    cached = [{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral", "ttl": "1h"}}]
    asked = demand(MESSAGES, cached, max_tokens=1, tools=[{"type": "web_search_20250305", "max_uses": 2}])

    assert (asked.searches, asked.caches_for_an_hour) == (2, True)
    assert (demand().searches, demand().caches_for_an_hour) == (0, False)


def test_a_rough_count_is_about_four_characters_a_token():
    request = {"model": "m", "messages": [{"role": "user", "content": "word" * 1000}]}

    assert 1000 < rough_count(request, parts_of(request)) < 1020


@pytest.mark.parametrize("sent", ["float", "base64"])
@pytest.mark.parametrize("asked", ["float", "base64", None])
def test_embeddings_come_in_the_encoding_that_was_asked_for(sent, asked):
    forms = {"float": [0.5, -2.0], "base64": base64.b64encode(struct.pack("<2f", 0.5, -2)).decode()}
    body = json.dumps({"data": [{"index": 0, "embedding": forms[sent]}]}).encode()
    answer = EMBEDDINGS.read_answer(body, UsageMeter(EMBEDDINGS.read_usage, ExpectedUsage(7)))

    presented = json.loads(encode(EMBEDDINGS.present(answer, {"model": "alias", "encoding_format": asked})))

    assert presented.pop("usage") == {"prompt_tokens": 7, "total_tokens": 7}
    assert presented == {"model": "alias", "data": [{"index": 0, "embedding": forms[asked or "float"]}]}
