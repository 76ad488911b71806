"""Cursor sends chat requests with the spellings of Responses and Messages in them."""

import pytest

from shared.translate.respelling.request import respell_chat
from tests.support.answers import accepted, assert_untouched, events, refusal
from tests.support.provider import Reply, ToolCall
from tests.translate.mutations import codes_when_spoiled
from tests.translate.support import (
    CHAT_TOOLS,
    IMAGE,
    MESSAGES_TOOLS,
    PNG,
    SCHEMA,
    assistant,
    call,
    calling,
    text,
    tool,
    tool_result,
    tool_use,
    user,
)

PNG_PART = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
GRAMMAR = {"syntax": "lark", "definition": 'start: "patch"'}
FLAT_WEATHER = {"type": "function", **CHAT_TOOLS[0]["function"]}
FLAT_PATCH = {"type": "custom", "name": "ApplyPatch", "format": {"type": "grammar", **GRAMMAR}}
PATCH = {
    "type": "custom",
    "custom": {"name": "ApplyPatch", "format": {"type": "grammar", "grammar": GRAMMAR}},
}
WEATHER_CHOICE = {"type": "function", "function": {"name": "weather"}}
AS_RESPONSES = {
    "instructions": "Be brief",
    "input": [
        {"role": "user", "content": [{"type": "input_text", "text": "Fix it"}]},
        {"type": "reasoning", "summary": [], "encrypted_content": "gAAAAA"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
        {"type": "function_call", "call_id": "a", "name": "weather", "arguments": "{}"},
        {"type": "custom_tool_call", "call_id": "b", "name": "ApplyPatch", "input": "*** x"},
        {
            "type": "function_call_output",
            "call_id": "a",
            "output": [{"type": "input_image", "image_url": PNG_PART["image_url"]["url"]}],
        },
        {"type": "custom_tool_call_output", "call_id": "b", "output": "Done"},
    ],
    "tools": [FLAT_WEATHER, FLAT_PATCH],
    "max_output_tokens": 50,
    "reasoning": {"effort": "high", "summary": "auto"},
    "text": {"format": {"type": "json_schema", "name": "w", "schema": SCHEMA}},
    "include": ["reasoning.encrypted_content"],
}
AS_MESSAGES = {
    "system": [text("Be brief")],
    "messages": [
        user(text("Weather?"), IMAGE),
        assistant(text("Looking."), tool_use("a"), tool_use("b")),
        user(tool_result("a"), tool_result("b", [text("No such city")], is_error=True), text("Thanks")),
    ],
    "tools": MESSAGES_TOOLS,
    "tool_choice": {"type": "auto", "disable_parallel_tool_use": True},
}


def test_an_ordinary_request_is_not_touched():
    thought = {"type": "thinking", "thinking": [text("Mistral's own part")]}
    request = {
        "messages": [user(text("Hi"), PNG_PART), assistant(thought), calling(call()), tool()],
        "tools": [*CHAT_TOOLS, PATCH, {"type": "web_search_20250305", "name": "web_search"}],
        "tool_choice": WEATHER_CHOICE,
        "reasoning": {"effort": "low"},
    }
    assert respell_chat(request)[0] is request


def test_a_responses_body_becomes_a_chat_body():
    request, dropped = respell_chat(AS_RESPONSES)
    *opening, first_result, second_result, attachment = request.pop("messages")
    custom_call = {"id": "b", "type": "custom", "custom": {"name": "ApplyPatch", "input": "*** x"}}
    assert opening == [
        {"role": "system", "content": "Be brief"},
        user(text("Fix it")),
        calling(call("a"), custom_call, content=[text("Looking.")]),
    ]
    assert (first_result["tool_call_id"], second_result) == ("a", tool("b", "Done"))
    assert (attachment["role"], attachment["content"][-1]) == ("user", PNG_PART)
    assert request == {
        "tools": [*CHAT_TOOLS, PATCH],
        "max_tokens": 50,
        "reasoning_effort": "high",
        "response_format": {"type": "json_schema", "json_schema": {"name": "w", "schema": SCHEMA}},
    }
    assert dropped == ["reasoning", "include"]


def test_messages_blocks_become_calls_and_tool_messages():
    assert respell_chat(AS_MESSAGES)[0] == {
        "messages": [
            {"role": "system", "content": [text("Be brief")]},
            user(text("Weather?"), PNG_PART),
            calling(call("a"), call("b"), content=[text("Looking.")]),
            tool("a"),
            tool("b", "Error: No such city"),
            user(text("Thanks")),
        ],
        "tools": CHAT_TOOLS,
        "tool_choice": "auto",
        "parallel_tool_calls": False,
    }


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        ({"messages": [calling(call(), content=[])]}, {"messages": [calling(call())]}),
        ({"input": "Hi"}, {"messages": [user("Hi")]}),
        ({"tools": [*CHAT_TOOLS, FLAT_PATCH]}, {"tools": [*CHAT_TOOLS, PATCH]}),
        ({"tools": [PATCH | {"custom": FLAT_PATCH}]}, {"tools": [PATCH]}),
        ({"tool_choice": {"type": "any"}}, {"tool_choice": "required"}),
        ({"tool_choice": {"type": "tool", "name": "weather"}}, {"tool_choice": WEATHER_CHOICE}),
        ({"tool_choice": {"type": "function", "name": "weather"}}, {"tool_choice": WEATHER_CHOICE}),
    ],
)
def test_one_odd_spelling_is_enough(sent, expected):
    assert respell_chat(sent) == (expected, [])


@pytest.mark.parametrize("body", [AS_RESPONSES, AS_MESSAGES])
def test_a_malformed_body_is_passed_on_or_refused_with_a_cause(body):
    assert codes_when_spoiled(body, respell_chat) == {"invalid_request"}


@pytest.mark.parametrize("alias", ["test/chat", "test/messages", "test/responses"])
@pytest.mark.parametrize("body", [AS_RESPONSES, AS_MESSAGES])
def test_the_answer_is_a_chat_stream_on_every_route(alias, body, customer, provider, responses_only):
    provider.queue(Reply("", [ToolCall("weather", {"city": "Dhaka"})]))
    response = customer.http.post("/v1/chat/completions", json=body | {"model": alias, "stream": True})
    *chunks, done = events(accepted(response).text)
    assert (chunks[-1]["choices"][0]["finish_reason"], done) == ("tool_calls", "[DONE]")
    assert ("include" in response.headers.get("x-tokens-dropped", "")) == ("include" in body)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "input.0"),
        ({"input": [user({"type": "input_file", "file_id": "file_1"})]}, "file_id"),
        ({"tools": [{"type": "file_search", "vector_store_ids": ["vs_1"]}]}, "vector_store_ids"),
    ],
)
def test_another_spelling_reaches_nothing_stored_at_the_provider(fields, named, customer, provider):
    response = customer.http.post(
        "/v1/chat/completions", json={"model": "test/chat", "input": "Hi", **fields}
    )
    assert named in refusal(response, 400, "invalid_request")
    assert provider.requests == []
    assert_untouched(customer)
