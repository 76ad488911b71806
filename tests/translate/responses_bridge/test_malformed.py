import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.errors import GatewayError
from shared.translate.registry import translator
from shared.translate.responses_to_chat.own_items import without_our_items
from shared.translate.translation import Target
from shared.wire.json import encode
from tests.translate.mutations import WRONG, codes_when_spoiled, json_values, mutated, places
from tests.translate.responses_bridge.support import (
    FILES,
    IMAGE,
    PDF,
    SEARCH,
    WEATHER,
    bridged,
    function_call,
    output,
)
from tests.translate.support import EVERYTHING, SCHEMA, chunk, completion, run
from tests.translate.test_malformed import REPLY

PARTS = [{"type": "input_text", "text": "A"}, IMAGE, PDF]
REQUEST = {
    "model": "alias",
    "instructions": "A",
    "input": [
        {"role": "user", "content": PARTS},
        *bridged().answer(completion(**REPLY))["output"],
        function_call("b", namespace="files"),
        {"type": "custom_tool_call", "call_id": "c", "name": "apply_patch", "input": "A"},
        {"type": "tool_search_call", "call_id": "d", "execution": "client", "arguments": {"a": 1}},
        *(output(output=PARTS), output("b"), output("c")),
        {"type": "tool_search_output", "call_id": "d", "execution": "client", "tools": [WEATHER]},
        {"role": "developer", "content": "A"},
    ],
    "tools": [WEATHER | {"strict": True}, FILES, SEARCH],
    "tool_choice": {
        "type": "allowed_tools",
        "mode": "auto",
        "tools": [{"type": "namespace", "name": "files"}],
    },
    "text": {"format": {"type": "json_schema", "name": "n", "schema": SCHEMA}},
    "reasoning": {"effort": "low", "summary": "auto"},
    "include": ["reasoning.encrypted_content"],
    "temperature": 0.5,
    "service_tier": "flex",
    "stream": True,
}
routes = pytest.mark.parametrize("route", ["chat", "messages"])


def refusal_of(route, body):
    before = copy.deepcopy(body)
    encode(without_our_items(body))
    try:
        encode(translator("responses", route)(body, Target("swift-2", EVERYTHING, True)).request(4096))
    except GatewayError as error:
        return error
    assert body == before
    return None


@routes
def test_a_wrong_value_in_any_place_is_carried_or_refused_by_its_own_name(route):
    assert refusal_of(route, REQUEST) is None
    for place in places(REQUEST):
        for wrong in WRONG:
            if error := refusal_of(route, mutated(REQUEST, place, wrong)):
                assert error.code == "invalid_request"
                assert place[0] in error.message, (place, wrong)


@routes
@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(data=st.data())
def test_no_mutation_of_a_request_escapes_as_another_error(route, data):
    body = REQUEST
    for _ in range(data.draw(st.integers(1, 3))):
        body = mutated(body, data.draw(st.sampled_from(list(places(body)))), data.draw(json_values))
    error = refusal_of(route, body)
    assert error is None or error.code == "invalid_request"


@pytest.mark.parametrize(
    ("place", "wrong"),
    [
        (("input", 0, "content", 0, "text"), 5),
        (("input", 0, "content", 1, "image_url"), "data:image/bmp;base64,Qk0="),
        (("tools", 1, "tools", 0, "parameters"), "x"),
        (("text", "format", "type"), "yaml"),
    ],
)
def test_a_refusal_gives_the_exact_place(place, wrong):
    assert refusal_of("messages", mutated(REQUEST, place, wrong)).param == ".".join(map(str, place))


def test_a_wrong_value_in_any_place_of_an_answer_is_carried_or_the_providers_fault():
    translation = bridged()
    answer = completion(**REPLY) | {"usage": {"prompt_tokens": 1}}
    stream = [chunk(**REPLY), chunk("stop", **REPLY)]
    codes = codes_when_spoiled(answer, translation.answer)
    codes |= codes_when_spoiled(stream, lambda chunks: run(translation, chunks))
    assert codes == {"upstream_error"}
