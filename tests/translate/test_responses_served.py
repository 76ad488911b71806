"""Chat and Messages on a Responses route, through the real request path and the official SDKs."""

from decimal import Decimal

import pytest

from tests.support.answers import accepted, events
from tests.support.catalog import model
from tests.support.provider import DROP, Raw, Reply, Stream
from tests.support.stack import HELLO
from tests.translate.responses_route import (
    FUNCTION_CALL,
    OPEN_REASONING,
    REASONING,
    response,
    response_events,
    said,
)
from tests.translate.support import CHAT_TOOLS, MESSAGES_TOOLS, THINKING, completion, tool, tool_result, user

pytestmark = pytest.mark.usefixtures("responses_only")

ALIAS = "test/responses"
ANSWER_USD = Decimal("0.000106")  # 40 fresh, 60 cached and 30 output tokens


@pytest.mark.parametrize("reasoning", [REASONING, OPEN_REASONING])
def test_openais_sdk_finishes_a_tool_loop_with_its_reasoning(reasoning, customer, provider):
    provider.queue(Raw(response(reasoning, FUNCTION_CALL)), Raw(response(said("Sunny in Dhaka."))))
    create = customer.openai.chat.completions.create
    calling = create(model=ALIAS, messages=HELLO, tools=CHAT_TOOLS).choices[0].message
    answer = create(model=ALIAS, messages=[*HELLO, calling, tool()], tools=CHAT_TOOLS)

    kinds = [item["type"] for item in provider.last.body["input"]]
    assert kinds == ["message", "reasoning", "function_call", "function_call_output"]
    assert (provider.last.body["store"], provider.last.body["include"]) == (
        False,
        ["reasoning.encrypted_content"],
    )
    assert (answer.choices[0].message.content, customer.balance()) == ("Sunny in Dhaka.", 10 - 2 * ANSWER_USD)


def test_anthropics_sdk_finishes_a_streamed_tool_loop_with_its_reasoning(customer, provider):
    def turn(messages, *output):
        provider.queue(Stream(response_events(response(*output))))
        settings = {"model": ALIAS, "max_tokens": 4000, "tools": MESSAGES_TOOLS, "thinking": THINKING}
        with customer.anthropic.messages.stream(messages=messages, **settings) as stream:
            return stream.get_final_message()

    calling = turn(HELLO, REASONING, FUNCTION_CALL)
    answer = turn(
        [*HELLO, {"role": "assistant", "content": calling.content}, user(tool_result())], said("Sunny.")
    )

    assert (calling.content[0].thinking, calling.content[1].input) == ("First\n\nSecond", {"city": "Dhaka"})
    assert provider.last.body["input"][1]["encrypted_content"] == REASONING["encrypted_content"]
    assert (answer.content[0].text, answer.usage.cache_read_input_tokens) == ("Sunny.", 60)
    assert customer.balance() == 10 - 2 * ANSWER_USD


@pytest.mark.parametrize("ending", [DROP, {"type": "response.failed", "response": response(status="failed")}])
def test_a_stream_that_fails_ends_in_an_error_and_not_in_success(ending, customer, provider):
    provider.queue(Stream([*list(response_events(response(said("Half"))))[:-2], ending]))
    *_, last = events(customer.messages(ALIAS, stream=True).text)
    assert last["type"] == "error"


@pytest.mark.parametrize(("asked", "sent"), [(1, 16), (16, 16), (100, 100)])
def test_a_limit_that_openai_would_refuse_is_raised_to_the_lowest_it_takes(asked, sent, customer, provider):
    answer = accepted(customer.messages(ALIAS, max_tokens=asked))
    assert provider.last.body["max_output_tokens"] == sent
    assert answer.headers.get("x-tokens-max-tokens") == ("16" if asked < 16 else None)


def test_a_native_route_gets_the_callers_limit_although_more_was_held_for_a_fallback(
    stack, customer, provider
):
    routes = [{"provider": "chat", "model": "first"}, {"provider": "responses", "model": "second"}]
    stack.change_catalog(models={"test/both": model("chat", routes=routes)})
    provider.fail(500)
    accepted(customer.chat("test/both", max_tokens=1))
    native, translated = provider.requests
    assert (native.body["max_tokens"], translated.body["max_output_tokens"]) == (1, 16)


@pytest.mark.parametrize(
    ("alias", "field", "limit"), [("test/chat", "max_tokens", 1), (ALIAS, "max_output_tokens", 16)]
)
def test_warming_the_cache_sends_the_prompt_and_returns_no_content(alias, field, limit, customer, provider):
    answer = accepted(customer.messages(alias, max_tokens=0)).json()
    assert (answer["content"], answer["stop_reason"], provider.last.body[field]) == ([], "max_tokens", limit)


@pytest.mark.parametrize(
    ("alias", "reasoned"),
    [
        (
            "test/chat",
            completion("length", content="") | {"usage": {"prompt_tokens": 9, "completion_tokens": 1}},
        ),
        (ALIAS, response(status="incomplete", incomplete_details={"reason": "max_output_tokens"})),
    ],
)
def test_warming_succeeds_when_hidden_reasoning_used_the_whole_limit(alias, reasoned, customer, provider):
    provider.queue(Raw(reasoned))
    assert accepted(customer.messages(alias, max_tokens=0)).json()["content"] == []


def test_a_stop_sequence_is_obeyed_although_responses_has_none(customer, provider):
    provider.default = Reply("One. END Two.")
    chat, messages = customer.chat(ALIAS, stop="END"), customer.messages(ALIAS, stop_sequences=["END"])
    assert chat.json()["choices"][0]["message"]["content"] == messages.json()["content"][0]["text"] == "One. "
    assert "x-tokens-dropped" not in {**chat.headers, **messages.headers}


def test_encrypted_reasoning_is_removed_when_the_conversation_moves_to_a_chat_route(customer, provider):
    provider.queue(Raw(response(REASONING, FUNCTION_CALL)))
    calling = customer.chat(ALIAS, tools=CHAT_TOOLS).json()["choices"][0]["message"]
    accepted(customer.chat("test/chat", messages=[*HELLO, calling, tool()], tools=CHAT_TOOLS))
    secret = REASONING["encrypted_content"]
    assert (secret in str(calling), secret in str(provider.last.body)) == (True, False)
