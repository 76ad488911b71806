"""Replayed traffic through the translations for chat and Messages callers."""

import json

import pytest

from shared.translate.registry import translator
from shared.translate.translation import Target
from tests.translate.recordings import (
    answers,
    blocks_in,
    said_in_chat,
    said_in_messages,
    said_in_responses,
    traffic,
)
from tests.translate.responses_route import chat_caller, messages_caller
from tests.translate.support import (
    EVERYTHING,
    MESSAGES_TOOLS,
    THINKING,
    read_chat_stream,
    read_completion,
    read_message,
    read_messages_stream,
    run,
    sent,
    to_chat,
    to_messages,
)


@pytest.mark.parametrize(
    ("caller", "provider"),
    [("chat", "messages"), ("messages", "chat"), ("chat", "responses"), ("messages", "responses")],
)
@pytest.mark.parametrize("capabilities", [EVERYTHING, ()])
def test_every_request_translates_into_the_other_sdks_type(caller, provider, capabilities):
    for recording in traffic(caller):
        if '"file_id"' not in json.dumps(recording["request"]):  # a stored file is refused on every route
            request = sent(
                translator(caller, provider)(recording["request"], Target("swift-2", capabilities))
            )
            assert request.get("messages") or request["input"], recording["name"]


@pytest.mark.parametrize("thinking", [THINKING, None])
def test_every_chat_answer_says_the_same_as_messages(thinking):
    translation = to_chat(tools=MESSAGES_TOOLS, thinking=thinking)
    for name, answer in answers("chat"):
        if isinstance(answer, list):
            replies = [choice.get("delta") or {} for event in answer for choice in event.get("choices") or ()]
            content = read_messages_stream(run(translation, answer))["content"]
        else:
            replies = [answer["choices"][0]["message"]]
            content = translation.answer(answer)["content"]
            read_message(translation.answer(answer))
        assert said_in_messages(content) == said_in_chat(replies), name
        assert thinking or content[0]["type"] in ("text", "tool_use"), name


def test_every_messages_answer_says_the_same_as_chat():
    translation = to_messages()
    for name, answer in answers("messages"):
        if isinstance(answer, list):
            content, completed = blocks_in(answer), read_chat_stream(run(translation, answer))
        else:
            content, completed = answer["content"], read_completion(translation.answer(answer))
        assert said_in_chat([completed["choices"][0]["message"]]) == said_in_messages(content), name


def test_every_responses_answer_says_the_same_as_chat_and_as_messages():
    chat, messages = chat_caller(), messages_caller(tools=MESSAGES_TOOLS, thinking=THINKING)
    for name, answer in answers("responses"):
        if isinstance(answer, list):
            completed, message = (
                read_chat_stream(run(chat, answer)),
                read_messages_stream(run(messages, answer)),
            )
        else:
            completed, message = read_completion(chat.answer(answer)), read_message(messages.answer(answer))
        assert said_in_chat([completed["choices"][0]["message"]]) == said_in_responses(answer), name
        assert said_in_messages(message["content"]) == said_in_responses(answer), name
