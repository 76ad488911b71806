"""Chat and Messages requests as a Responses provider gets them."""

import pytest

from tests.translate.responses_route import FUNCTION_CALL, REASONING, chat_caller, messages_caller, response
from tests.translate.support import (
    CHAT_TOOLS,
    IMAGE,
    MESSAGES_TOOLS,
    PNG,
    SCHEMA,
    THINKING,
    assistant,
    call,
    calling,
    sent,
    text,
    tool,
    tool_result,
    tool_use,
    user,
)

PNG_URL = f"data:image/png;base64,{PNG}"
PDF_URL = "data:application/pdf;base64,JVBERg=="
INPUT_IMAGE = {"type": "input_image", "image_url": PNG_URL, "detail": "auto"}
GRAMMAR = {"syntax": "lark", "definition": 'start: "patch"'}
PATCH = {"type": "custom", "custom": {"name": "patch", "format": {"type": "grammar", "grammar": GRAMMAR}}}


def said(role, content, **fields):
    return {"type": "message", "role": role, "content": content, **fields}


def kinds(translation):
    return [item["type"] for item in sent(translation)["input"]]


def test_a_plain_request_gains_nothing_but_its_limit():
    assert sent(chat_caller(), 50) == {
        "model": "swift-2",
        "input": [said("user", "Hi")],
        "max_output_tokens": 50,
    }


def test_a_tool_loop_becomes_items_in_order():
    history = [
        {"role": "developer", "content": "Be brief"},
        user("Weather?"),
        calling(call("a"), call("b", arguments=""), content="Looking."),
        tool("a"),
        tool("b", "Rain"),
    ]
    assert sent(chat_caller(history))["input"] == [
        said("developer", "Be brief"),
        said("user", "Weather?"),
        said("assistant", "Looking."),
        {"type": "function_call", "call_id": "a", "name": "weather", "arguments": "{}"},
        {"type": "function_call", "call_id": "b", "name": "weather", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": "Sunny"},
        {"type": "function_call_output", "call_id": "b", "output": "Rain"},
    ]


@pytest.mark.parametrize("call_id", ["", "call_0", "x" * 200])
def test_repeated_empty_and_overlong_call_ids_become_unique_and_stay_paired(call_id):
    turn = [calling(call(call_id)), tool(call_id)]
    ids = [item["call_id"] for item in sent(chat_caller(turn * 2))["input"]]
    assert ids[0] == ids[1] != ids[2] == ids[3]
    assert all(0 < len(each) <= 64 for each in ids)


def test_a_tool_is_strict_only_if_the_caller_said_so():
    strict = {"type": "function", "function": {"name": "exact", "parameters": SCHEMA, "strict": True}}
    tools = sent(chat_caller(tools=[*CHAT_TOOLS, strict]))["tools"]
    assert [(each["name"], each["strict"]) for each in tools] == [("weather", False), ("exact", True)]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("required", "required"),
        ({"type": "function", "function": {"name": "weather"}}, {"type": "function", "name": "weather"}),
        ({"type": "custom", "custom": {"name": "patch"}}, {"type": "custom", "name": "patch"}),
        (
            {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": CHAT_TOOLS}},
            {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "weather"}]},
        ),
    ],
)
def test_the_tool_choice_is_carried(choice, expected):
    assert sent(chat_caller(tools=[*CHAT_TOOLS, PATCH], tool_choice=choice))["tool_choice"] == expected


@pytest.mark.parametrize(
    "replayed",
    [
        {"id": "a", "type": "custom", "custom": {"name": "patch", "input": "*** x"}},
        call("a", "patch", "*** x"),
    ],
)
def test_a_custom_tool_keeps_its_grammar_and_its_plain_text(replayed):
    request = sent(chat_caller([calling(replayed), tool("a")], tools=[PATCH]))
    assert request["tools"] == [{"type": "custom", "name": "patch", "format": {"type": "grammar", **GRAMMAR}}]
    assert request["input"] == [
        {"type": "custom_tool_call", "call_id": "a", "name": "patch", "input": "*** x"},
        {"type": "custom_tool_call_output", "call_id": "a", "output": "Sunny"},
    ]


def test_images_and_files_are_carried():
    parts = [
        {"type": "image_url", "image_url": {"url": PNG_URL, "detail": "low"}},
        {"type": "file", "file": {"file_data": PDF_URL}},
        {"type": "file", "file": {"file_data": "data:text/plain;base64,SGk=", "filename": "a.txt"}},
    ]
    assert sent(chat_caller([user(*parts)]))["input"][0]["content"] == [
        INPUT_IMAGE | {"detail": "low"},
        {"type": "input_file", "filename": "document.pdf", "file_data": PDF_URL},
        {"type": "input_text", "text": "a.txt\n\nHi"},
    ]


def test_what_cannot_be_carried_is_named():
    pdf = {"type": "file", "file": {"file_data": PDF_URL, "filename": "a.pdf"}}
    history = [user(pdf, text("Read it", cache_control={"type": "ephemeral"}))]
    translation = chat_caller(history, capabilities=(), seed=1, reasoning_effort="high", prompt_cache_key="k")
    request = sent(translation)
    assert set(translation.dropped) == {"file", "cache_control", "seed", "reasoning_effort"}
    assert ("a.pdf" in request["input"][0]["content"], request["prompt_cache_key"]) == (True, "k")


def test_structured_output_is_carried_from_both_formats():
    chat = chat_caller(
        response_format={"type": "json_schema", "json_schema": {"name": "w", "schema": SCHEMA}}
    )
    messages = messages_caller(output_config={"format": {"type": "json_schema", "schema": SCHEMA}})
    schema = {"type": "json_schema", "schema": SCHEMA}
    assert sent(chat)["text"] == {"format": schema | {"name": "w", "strict": False}}
    assert sent(messages)["text"] == {"format": schema | {"name": "output", "strict": True}}


def test_a_messages_result_keeps_its_image_and_a_linked_pdf_stays_a_link():
    pdf = {"type": "document", "source": {"type": "url", "url": "https://example.com/a.pdf"}}
    history = [user(pdf), assistant(tool_use()), user(tool_result(content=[IMAGE], is_error=True))]
    asked, _, result = sent(messages_caller(history))["input"]
    assert asked["content"] == [{"type": "input_file", "file_url": "https://example.com/a.pdf"}]
    assert result["output"] == [{"type": "input_text", "text": "Error: "}, INPUT_IMAGE]


def test_the_newest_models_keep_reasoning_beside_tools_and_get_each_messages_phase():
    history = [user("Hi"), assistant("Hello"), user("Weather?"), assistant(text("Looking."), tool_use())]
    translation = messages_caller(history, model="gpt-6.1-sol", tools=MESSAGES_TOOLS, thinking=THINKING)
    request = sent(translation)
    assert (request["reasoning"], list(translation.dropped)) == ({"effort": "low", "summary": "auto"}, [])
    assert [item.get("phase") for item in request["input"]] == [
        None,
        "final_answer",
        None,
        "commentary",
        None,
    ]


@pytest.mark.parametrize("other", [{"model": "swift-3"}, {"provider": "another-account"}])
def test_reasoning_goes_back_only_to_the_route_that_made_it(other):
    answered = chat_caller().answer(response(REASONING, FUNCTION_CALL))["choices"][0]["message"]
    moved = chat_caller([answered, tool()], **other)
    assert kinds(chat_caller([answered, tool()])) == ["reasoning", "function_call", "function_call_output"]
    assert kinds(moved) == ["function_call", "function_call_output"]
    assert "reasoning_details" in moved.dropped


def test_each_reasoning_entry_has_its_own_id_since_clients_remove_repeats():
    answers = [chat_caller().answer(response(REASONING, REASONING, FUNCTION_CALL)) for _ in range(2)]
    details = [each for answer in answers for each in answer["choices"][0]["message"]["reasoning_details"]]
    assert len({each["id"] for each in details}) == 4


def test_reasoning_that_nothing_followed_is_not_sent_back():
    cut_short = chat_caller().answer(response(REASONING, status="incomplete"))["choices"][0]["message"]
    assert kinds(chat_caller([user("Hi"), cut_short, user("Go on")])) == ["message", "message"]


@pytest.mark.parametrize(("model", "effort"), [("gpt-6.1-sol", "xhigh"), ("swift-2", "high")])
def test_an_effort_above_high_is_kept_where_the_models_levels_are_known(model, effort):
    translation = messages_caller(model=model, output_config={"effort": "xhigh"})
    assert sent(translation)["reasoning"]["effort"] == effort
