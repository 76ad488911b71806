import json

import pytest

from shared.translate.responses_to_chat.own_items import without_our_items
from tests.translate.responses_bridge.support import (
    FILES,
    HI,
    PATCH,
    SEARCH,
    WEATHER,
    answered,
    bridged,
    outline,
    output,
    streamed,
)
from tests.translate.support import call, chunk, completion, events_of, message, run, text, tool_use


@pytest.fixture(params=["whole", "streamed"])
def respond(request):
    """The response to one chat message, sent whole or as a single chunk."""

    def respond(translation, finish_reason="stop", **reply):
        if request.param == "whole":
            return answered(translation, completion(finish_reason, **reply))
        return streamed(translation, [chunk(finish_reason, **reply)])

    return respond


def fragment(index, arguments, id=None, name=None):
    return chunk(tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}])


def test_text_has_the_whole_event_sequence():
    events = run(bridged(), [chunk(content="A"), chunk(content="B"), chunk("stop")])
    assert [event["type"].removeprefix("response.") for event in events] == [
        *("created", "in_progress", "output_item.added", "content_part.added"),
        *("output_text.delta", "output_text.delta", "output_text.done"),
        *("content_part.done", "output_item.done", "completed"),
    ]


def test_no_delta_waits_for_a_later_chunk():
    stream = bridged().stream()
    for each in (chunk(reasoning="x"), chunk(content="x"), fragment(0, "x", "a", "f"), fragment(0, "x")):
        assert stream.feed(each)[-1]["delta"] == "x"


def test_reasoning_text_and_a_call_in_one_reply_all_arrive(respond):
    response = respond(bridged(), reasoning_content="Hm", content="So", tool_calls=[call(arguments="")])
    assert outline(response) == [("reasoning", "Hm"), ("message", "So"), ("function_call", "{}")]
    assert (response["model"], response["status"], response["store"]) == ("alias", "completed", False)


def test_a_whole_call_is_done_before_the_next_begins():
    stream = bridged().stream()
    stream.feed(fragment(0, '{"a":1}', "a", "f"))
    items = [
        (event["type"], event["item"]["call_id"])
        for event in stream.feed(fragment(1, "{", "b", "g"))
        if "item" in event
    ]
    assert items == [("response.output_item.done", "a"), ("response.output_item.added", "b")]


def test_interleaved_calls_keep_their_own_arguments():
    chunks = [
        fragment(0, '{"a"', "a", "f"),
        fragment(1, '{"b"', "b", "g"),
        fragment(0, ":1}"),
        fragment(1, ":2}"),
    ]
    assert outline(streamed(bridged(), chunks)) == [
        ("function_call", '{"a":1}'),
        ("function_call", '{"b":2}'),
    ]


def test_a_call_opens_only_once_it_has_a_name():
    (item,) = streamed(bridged(), [fragment(0, "{", "a"), fragment(0, "}", name="f")])["output"]
    assert (item["call_id"], item["name"], item["arguments"]) == ("a", "f", "{}")


@pytest.mark.parametrize("arguments", ['{"input": "a\\nb"}', '{"patch": "a\\nb"}', "a\nb"])
def test_a_custom_call_is_unwrapped(arguments, respond):
    response = respond(bridged(tools=[PATCH]), tool_calls=[call(name="apply_patch", arguments=arguments)])
    assert outline(response) == [("custom_tool_call", "a\nb")]


def test_a_search_call_has_an_object_for_arguments(respond):
    (item,) = respond(bridged(tools=[SEARCH]), tool_calls=[call("s", "tool_search", '{"q":1}')])["output"]
    assert (item["type"], item["execution"], item["arguments"]) == ("tool_search_call", "client", {"q": 1})


def test_long_clashing_and_namespaced_names_are_restored(respond):
    translation = bridged(tools=[WEATHER | {"name": "w" * 70}, WEATHER | {"name": "files__weather"}, FILES])
    names = [each["function"]["name"] for each in translation.request(9)["tools"]]
    items = respond(translation, tool_calls=[call(name, name) for name in names])["output"]
    assert max(map(len, names)) == 64
    assert [(item.get("namespace"), item["name"]) for item in items] == [
        (None, "w" * 70),
        (None, "files__weather"),
        ("files", "weather"),
        ("files", "apply_patch"),
    ]


@pytest.mark.parametrize(
    ("finish", "reason"),
    [
        ("length", "max_output_tokens"),
        ("model_context_window_exceeded", "max_output_tokens"),
        ("content_filter", "content_filter"),
    ],
)
def test_an_answer_cut_short_is_incomplete(finish, reason, respond):
    response = respond(bridged(), finish, content="A")
    assert (response["status"], response["incomplete_details"]) == ("incomplete", {"reason": reason})
    assert response["output"][0]["status"] == "incomplete"


def test_a_refusal_stays_one(respond):
    assert respond(bridged(), refusal="No")["output"][0]["content"] == [{"type": "refusal", "refusal": "No"}]


def test_usage_after_the_finish_is_in_the_last_event():
    usage = {"prompt_tokens": 10, "completion_tokens": 4, "prompt_tokens_details": {"cached_tokens": 7}}
    counts = streamed(bridged(), [chunk("stop", content="A"), {"choices": [], "usage": usage}])["usage"]
    assert (counts["total_tokens"], counts["input_tokens_details"]["cached_tokens"]) == (14, 7)


def test_a_messages_stream_reports_its_cache_as_part_of_the_input():
    answer = message(text("A"), input_tokens=3, cache_read_input_tokens=7, output_tokens=4)
    assert streamed(bridged(to="messages", stream=True), events_of(answer))["usage"]["input_tokens"] == 10


@pytest.mark.parametrize("capabilities", [["reasoning"], []])
def test_a_chat_provider_gets_its_reasoning_back(capabilities, respond):
    signed = call(extra_content={"google": {"thought_signature": "sig"}})
    response = respond(bridged(capabilities=capabilities), reasoning_content="Hm", tool_calls=[signed])
    items = [item | {"summary": []} if "summary" in item else item for item in response["output"]]
    said = bridged([HI, *items, output()], capabilities=capabilities).request(9)["messages"][1]
    assert (said["reasoning_content"], said["tool_calls"]) == ("Hm", [signed])


def test_a_model_not_listed_as_reasoning_shows_none(respond):
    assert outline(respond(bridged(capabilities=[]), reasoning="Hm", content="A")) == [("message", "A")]


@pytest.mark.parametrize("stream", [False, True])
def test_anthropic_gets_its_signed_thinking_back(stream):
    fields = {"to": "messages", "tools": [WEATHER], "reasoning": {"effort": "low"}, "stream": stream}
    thinking = [
        {"type": "thinking", "thinking": "Hm", "signature": "s"},
        {"type": "redacted_thinking", "data": "d"},
    ]
    answer = message(*thinking, text("So"), tool_use(city="Dhaka"), stop_reason="tool_use")
    first = bridged(**fields)
    response = streamed(first, events_of(answer)) if stream else answered(first, answer)
    second = bridged([HI, *response["output"], output()], **fields).request(4096)
    assert second["messages"][1]["content"] == answer["content"]
    assert second["thinking"]["type"] == "enabled"


def test_another_providers_reasoning_is_dropped_by_name():
    theirs = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAA"}
    translation = bridged([HI, theirs, {"role": "assistant", "content": "A"}, HI])
    assert "gAAAA" not in json.dumps(translation.request(9))
    assert translation.dropped == ["encrypted_content"]


def test_our_items_reach_a_native_route_without_our_reasoning_or_ids(respond):
    ours = respond(bridged(), reasoning="Hm", content="So", tool_calls=[call()])["output"]
    theirs = {"type": "reasoning", "id": "rs_1", "encrypted_content": "gAAAA"}
    kept = without_our_items({"input": [theirs, *ours, 5]})["input"]
    assert [(item["type"], item.get("id")) for item in kept[:-1]] == [
        ("reasoning", "rs_1"),
        ("message", None),
        ("function_call", None),
    ]


@pytest.mark.parametrize("body", [{}, {"input": "Hi"}, {"input": [None, {"id": 5}, {"id": "msg_1"}]}])
def test_a_native_request_with_nothing_of_ours_is_untouched(body):
    assert without_our_items(body) is body
