"""A Responses provider's answers and streams, as chat and Messages callers get them."""

from functools import partial

import pytest

from shared.errors import GatewayError
from tests.translate.mutations import codes_when_spoiled
from tests.translate.responses_route import (
    FUNCTION_CALL,
    OPEN_REASONING,
    REASONING,
    chat_caller,
    messages_caller,
    response,
    response_events,
    said,
)
from tests.translate.support import (
    CHAT_TOOLS,
    MESSAGES_TOOLS,
    THINKING,
    assistant,
    read_chat_stream,
    read_completion,
    read_message,
    read_messages_stream,
    run,
    sent,
    tool,
    tool_result,
    user,
)

WITH_USAGE = {"stream_options": {"include_usage": True}}
SEARCH = {"type": "web_search_call", "id": "ws_1", "status": "completed"}
SECOND_CALL = FUNCTION_CALL | {"id": "fc_2", "call_id": "call_2", "arguments": ""}
REPLAYED = {
    "encrypted": (REASONING, {"encrypted_content": "gAAAAA-secret"}),
    "no summary": (REASONING | {"summary": []}, {"encrypted_content": "gAAAAA-secret"}),
    "plain text": (OPEN_REASONING, {"content": OPEN_REASONING["content"]}),
}


def without(*kinds):
    return lambda answer: [event for event in response_events(answer) if not event["type"].endswith(kinds)]


def without_indexes(answer):
    return [{k: v for k, v in event.items() if k != "output_index"} for event in response_events(answer)]


def all_at_index_0(answer):
    return [event | {"output_index": 0} for event in response_events(answer)]


def with_changing_ids(answer):
    return [event | {"item_id": str(number)} for number, event in enumerate(response_events(answer))]


DELIVERIES = {
    "whole": None,
    "streamed": response_events,
    "no deltas": without(".delta"),
    "no done events": without(".done"),
    "only the last event": without(".delta", ".done", ".added", ".created"),
    "no output indexes": without_indexes,
    "every output index is 0": all_at_index_0,
    "item ids that change": with_changing_ids,
}
deliveries = pytest.mark.parametrize("events", DELIVERIES.values(), ids=DELIVERIES)


def as_chat(answer, events, **fields):
    translation = chat_caller(**WITH_USAGE, **fields)
    if events:
        return read_chat_stream(run(translation, events(answer)))
    return read_completion(translation.answer(answer))


def as_messages(answer, events, **fields):
    translation = messages_caller(**fields)
    if events:
        return read_messages_stream(run(translation, events(answer)))
    return read_message(translation.answer(answer))


@deliveries
def test_a_chat_caller_gets_each_part_once(events):
    completion = as_chat(response(REASONING, SEARCH, said("Looking."), FUNCTION_CALL, SECOND_CALL), events)
    choice, usage = completion["choices"][0], completion["usage"]
    calls = [(each["id"], each["function"]["arguments"]) for each in choice["message"]["tool_calls"]]
    assert calls == [("call_1", '{"city":"Dhaka"}'), ("call_2", "{}")]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("Looking.", "tool_calls")
    assert (choice["message"]["reasoning_content"], completion["model"]) == ("First\n\nSecond", "alias")
    assert (usage["prompt_tokens"], usage["completion_tokens_details"]["reasoning_tokens"]) == (100, 20)


@deliveries
def test_a_messages_caller_gets_text_first_and_anthropics_counts(events):
    message = as_messages(response(REASONING, said("Hello")), events)
    usage = message["usage"]
    assert (message["content"], message["stop_reason"]) == ([{"type": "text", "text": "Hello"}], "end_turn")
    assert (usage["input_tokens"], usage["cache_read_input_tokens"], usage["output_tokens"]) == (40, 60, 30)


@deliveries
@pytest.mark.parametrize(("item", "replayed"), REPLAYED.values(), ids=REPLAYED)
def test_a_chat_tool_loop_returns_the_reasoning(item, replayed, events):
    message = as_chat(response(item, FUNCTION_CALL), events, tools=CHAT_TOOLS)["choices"][0]["message"]
    items = sent(chat_caller([message, tool()], tools=CHAT_TOOLS))["input"]
    assert items[0] == {"type": "reasoning", "summary": [], **replayed}
    assert [each["type"] for each in items[1:]] == ["function_call", "function_call_output"]


@deliveries
@pytest.mark.parametrize("thinking", [THINKING, THINKING | {"display": "omitted"}, None])
@pytest.mark.parametrize(("item", "replayed"), REPLAYED.values(), ids=REPLAYED)
def test_a_messages_tool_loop_returns_the_reasoning(item, replayed, thinking, events):
    settings = {"tools": MESSAGES_TOOLS, "thinking": thinking}
    content = as_messages(response(item, FUNCTION_CALL), events, **settings)["content"]
    translation = messages_caller([assistant(*content), user(tool_result())], **settings)
    items = sent(translation)["input"]
    assert items[0] == {"type": "reasoning", "summary": [], **replayed}
    assert ([each["type"] for each in items[1:]], translation.dropped) == (
        ["function_call", "function_call_output"],
        [],
    )


@pytest.mark.parametrize("events", [None, response_events])
@pytest.mark.parametrize(
    ("reason", "in_chat", "in_messages"),
    [
        ("max_output_tokens", "length", "max_tokens"),
        ("reasoning_deadline_exceeded", "length", "max_tokens"),
        ("content_filter", "content_filter", "refusal"),
    ],
)
def test_an_incomplete_answer_says_why(reason, in_chat, in_messages, events):
    answer = response(said("Half"), status="incomplete", incomplete_details={"reason": reason})
    assert as_chat(answer, events)["choices"][0]["finish_reason"] == in_chat
    assert as_messages(answer, events)["stop_reason"] == in_messages


@deliveries
def test_a_refusal_stays_a_refusal(events):
    answer = response(said("") | {"content": [{"type": "refusal", "refusal": "No."}]})
    assert as_chat(answer, events)["choices"][0]["message"]["refusal"] == "No."
    assert as_messages(answer, events)["stop_reason"] == "refusal"


def test_a_custom_call_keeps_its_plain_text():
    item = {"type": "custom_tool_call", "id": "c", "call_id": "call_1", "name": "patch", "input": "ab"}
    translation = chat_caller(tools=[{"type": "custom", "custom": {"name": "patch"}}])
    whole = read_completion(translation.answer(response(item)))["choices"][0]["message"]["tool_calls"]
    deltas = [each["choices"][0]["delta"] for each in run(translation, response_events(response(item)))]
    assert whole == [{"id": "call_1", "type": "custom", "custom": {"name": "patch", "input": "ab"}}]
    assert [delta["tool_calls"][0]["custom"]["input"] for delta in deltas[1:-1]] == ["", "a", "b"]


def test_a_failed_response_is_an_error_and_not_half_an_answer():
    with pytest.raises(GatewayError, match="failed while answering"):
        chat_caller().answer(response(said("Half"), status="failed"))


def test_a_malformed_answer_is_blamed_on_the_provider():
    answer, translation = response(REASONING, said("A"), SECOND_CALL), messages_caller(tools=MESSAGES_TOOLS)
    events = without(".delta")(answer)[-4:]
    assert codes_when_spoiled(answer, translation.answer) == {"upstream_error"}
    assert codes_when_spoiled(events, partial(run, translation)) == {"upstream_error"}
