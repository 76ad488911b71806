"""A chat request on its way to a Messages provider."""

import re
from base64 import b64encode

import pytest

from shared.errors import GatewayError
from tests.translate.support import (
    CHAT_TOOLS,
    MESSAGES_TOOLS,
    PNG,
    SCHEMA,
    assistant,
    call,
    calling,
    sent,
    text,
    to_messages,
    tool,
    tool_result,
    tool_use,
    user,
)

CACHE = {"type": "ephemeral"}


def image(url):
    return {"type": "image_url", "image_url": {"url": url}}


def file(data_url):
    return {"type": "file", "file": {"file_data": data_url, "filename": "notes"}}


def blocks_of(request, kind):
    return [block for turn in request["messages"] for block in turn["content"] if block["type"] == kind]


def test_no_default_is_added_beyond_the_limit():
    assert sent(to_messages(), 16) == {"model": "swift-2", "messages": [user(text("Hi"))], "max_tokens": 16}


def test_more_than_one_choice_is_refused():
    with pytest.raises(GatewayError, match="one choice") as refusal:
        to_messages(n=2)
    assert (refusal.value.status, refusal.value.param) == (400, "n")


def test_sampling_is_brought_into_anthropics_range():
    request = sent(to_messages(temperature=1.5, top_p=0.5))
    assert (request["temperature"], request["top_p"]) == (1, 0.5)


def test_stop_becomes_a_list_without_blank_sequences():
    assert sent(to_messages(stop="END"))["stop_sequences"] == ["END"]
    translation = to_messages(stop=["\n", "END"])
    assert (sent(translation)["stop_sequences"], translation.dropped) == (["END"], ["stop"])


def test_leading_instructions_are_the_system_prompt_and_later_ones_stay_in_place():
    opening = [
        {"role": "system", "content": "Be brief."},
        {"role": "developer", "content": "Be kind."},
        user("Hi"),
    ]
    request = sent(
        to_messages([*opening, assistant("Hello"), {"role": "system", "content": "French."}, user("?")])
    )
    assert request["system"] == [text("Be brief."), text("Be kind.")]
    assert request["messages"][:1] == sent(to_messages(opening))["messages"]
    assert request["messages"][2] == user(text("<system-reminder>\nFrench.\n</system-reminder>"), text("?"))


def test_all_results_come_first_in_the_next_user_turn():
    history = [user("Hi"), calling(call("a"), call("b")), tool("a"), user("Go on"), tool("b", "Wet")]
    assert sent(to_messages(history))["messages"][1:] == [
        assistant(tool_use("a"), tool_use("b")),
        user(tool_result("a"), tool_result("b", "Wet"), text("Go on")),
    ]


def test_call_ids_become_portable_and_unique_and_still_match_their_results():
    ids = ["functions.Bash:0", "functions:Bash.0", "functions_Bash_0", "", ""]
    turn = [calling(*map(call, ids)), *map(tool, ids)]
    request = sent(to_messages([user("Hi"), *turn, *turn]))
    called = [block["id"] for block in blocks_of(request, "tool_use")]
    assert called == [block["tool_use_id"] for block in blocks_of(request, "tool_result")]
    assert len(set(called)) == 10
    assert all(re.fullmatch(r"[A-Za-z0-9_-]+", each) for each in called)
    assert request["messages"][:3] == sent(to_messages([user("Hi"), *turn]))["messages"]


@pytest.mark.parametrize("content", ["", " \n", None, [text("")]])
def test_empty_text_beside_a_call_is_left_out(content):
    request = sent(to_messages([user("Hi"), calling(call(), content=content), tool(content="")]))
    assert request["messages"][1:] == [
        assistant(tool_use()),
        user({"type": "tool_result", "tool_use_id": "call_1"}),
    ]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [("", {}), ("null", {}), ('{"a": 1', {"INVALID_JSON": '{"a": 1'}), ("[1]", {"INVALID_JSON": "[1]"})],
)
def test_arguments_that_are_no_object_do_not_end_the_conversation(arguments, expected):
    request = sent(to_messages([user("Hi"), calling(call(arguments=arguments)), tool()]))
    assert blocks_of(request, "tool_use")[0]["input"] == expected


def test_a_conversation_begins_with_the_user_and_no_turn_is_empty():
    request = sent(to_messages([assistant("Welcome"), user(""), assistant(""), user(" ")]))
    assert request["messages"] == [
        user(text("(no content)")),
        assistant(text("Welcome")),
        user(text("(no content)")),
    ]


def test_an_answer_that_the_caller_began_is_continued():
    history = [user("Hi"), assistant("Well, ")]
    assert sent(to_messages(history))["messages"][-1] == assistant(text("Well,"))
    assert sent(to_messages(history, model="claude-opus-5"))["messages"][-1] == user(text("Continue."))


def test_an_image_is_given_the_type_of_its_data():
    request = sent(
        to_messages([user(image(f"data:image/jpg;base64,{PNG}"), image("https://example.com/a.png"))])
    )
    assert [block["source"] for block in blocks_of(request, "image")] == [
        {"type": "base64", "media_type": "image/png", "data": PNG},
        {"type": "url", "url": "https://example.com/a.png"},
    ]


def test_files_are_carried_as_documents():
    saved_on_windows = b64encode("\ufeffবৃষ্টি".encode()).decode()
    parts = file("data:application/pdf;base64,JVBE"), file(f"data:text/csv;base64,{saved_on_windows}")
    assert [block["source"] for block in blocks_of(sent(to_messages([user(*parts)])), "document")] == [
        {"type": "base64", "media_type": "application/pdf", "data": "JVBE"},
        {"type": "text", "media_type": "text/plain", "data": "বৃষ্টি"},
    ]


def test_a_note_takes_the_place_of_what_the_model_cannot_read():
    parts = file("data:application/pdf;base64,JVBE"), {"type": "input_audio", "input_audio": {}}
    translation = to_messages([user(*parts)], capabilities=())
    assert ["cannot read it" in block["text"] for block in blocks_of(sent(translation), "text")] == [
        True,
        True,
    ]
    assert translation.dropped == ["file", "input_audio"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"tool_choice": "required"}, {"type": "any"}),
        ({"tool_choice": "none", "parallel_tool_calls": False}, {"type": "none"}),
        (
            {"tool_choice": {"type": "function", "function": {"name": "weather"}}},
            {"type": "tool", "name": "weather"},
        ),
        ({"parallel_tool_calls": False}, {"type": "auto", "disable_parallel_tool_use": True}),
        ({"parallel_tool_calls": True}, None),
    ],
)
def test_tool_choice_and_the_parallel_switch_are_carried(fields, expected):
    request = sent(to_messages(tools=CHAT_TOOLS, **fields))
    assert (request["tools"], request.get("tool_choice")) == (MESSAGES_TOOLS, expected)


def test_only_the_allowed_tools_are_offered():
    other = {"type": "function", "function": {"name": "clock"}}
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [other]}}
    request = sent(to_messages(tools=[*CHAT_TOOLS, other], tool_choice=choice))
    assert request["tools"] == [{"name": "clock", "input_schema": {"type": "object", "properties": {}}}]
    assert request["tool_choice"] == {"type": "any"}


def test_an_empty_list_of_tools_is_no_tools():
    assert sent(to_messages(tools=[], tool_choice="auto")) == sent(to_messages())


def test_a_model_that_refuses_a_forced_call_is_asked_for_it():
    choice = {"type": "function", "function": {"name": "weather"}}
    translation = to_messages(tools=CHAT_TOOLS, tool_choice=choice, model="claude-opus-5-5")
    request = sent(translation)
    assert (request["tool_choice"], translation.dropped) == ({"type": "auto"}, ["tool_choice"])
    assert "calling the tool weather" in request["messages"][-1]["content"][-1]["text"]


def test_structured_output_is_carried():
    asked = {"type": "json_schema", "json_schema": {"name": "place", "schema": SCHEMA, "strict": True}}
    assert sent(to_messages(response_format=asked))["output_config"] == {
        "format": {"type": "json_schema", "schema": SCHEMA}
    }


def test_a_schema_is_closed_and_its_bounds_are_put_into_words():
    schema = {"type": "object", "properties": {"minimum": {"type": "integer", "minimum": 1}}}
    request = sent(to_messages(response_format={"type": "json_schema", "json_schema": {"schema": schema}}))
    assert request["output_config"]["format"]["schema"] == {
        "type": "object",
        "properties": {"minimum": {"type": "integer", "description": "(minimum: 1)"}},
        "additionalProperties": False,
    }


@pytest.mark.parametrize("scores", [{}, {"additionalProperties": {"type": "number"}}])
def test_a_schema_with_keys_of_any_name_is_asked_for_in_words(scores):
    schema = {"type": "object", "properties": {"scores": {"type": "object"} | scores}}
    translation = to_messages(response_format={"type": "json_schema", "json_schema": {"schema": schema}})
    request = sent(translation)
    assert '"scores"' in request["system"]
    assert (request.get("output_config"), translation.dropped) == (None, ["response_format"])


def test_json_without_a_schema_is_asked_for_in_words():
    translation = to_messages(response_format={"type": "json_object"})
    assert "JSON object" in sent(translation)["system"]
    assert translation.dropped == ["response_format"]


@pytest.mark.parametrize(
    ("most", "parameters"),
    [
        (20, SCHEMA),
        (12, {"properties": {"a": {"type": "string"}, "b": {"type": "string"}}}),
        (16, {"properties": {"a": {"type": ["string", "null"]}}, "required": ["a"]}),
    ],
    ids=["tools", "optional properties", "unions"],
)
def test_tools_are_strict_up_to_anthropics_limits(most, parameters):
    function = {"strict": True, "parameters": parameters}
    tools = [{"type": "function", "function": function | {"name": f"t{n}"}} for n in range(most + 1)]
    within, beyond = to_messages(tools=tools[:most]), to_messages(tools=tools)
    assert ({each.get("strict") for each in sent(within)["tools"]}, within.dropped) == ({True}, [])
    assert ({each.get("strict") for each in sent(beyond)["tools"]}, beyond.dropped) == ({None}, ["strict"])


def test_fields_that_messages_lacks_are_listed():
    translation = to_messages([user("Hi") | {"name": "a"}], seed=0, do_sample=False, user=None, n=1)
    assert sorted(translation.dropped) == ["do_sample", "name", "seed"]


def test_fields_left_out_of_a_nested_object_are_listed():
    image = {"type": "image_url", "image_url": {"url": "https://example.com/a.png", "detail": "low"}}
    history = [user(image), calling(call(index=0, extra_content={"google": {}})), tool()]
    translation = to_messages(history, tools=CHAT_TOOLS, reasoning={"exclude": True})
    assert sorted(translation.dropped) == ["detail", "exclude", "extra_content"]


def test_a_call_forced_with_no_tool_to_call_is_listed():
    assert to_messages(tools=[], tool_choice="required").dropped == ["tool_choice"]


@pytest.mark.parametrize("model", ["swift-2", "claude-test", "claude-test-9", "claude-70b"])
def test_an_unknown_model_gets_the_plain_mapping(model):
    history = [user("Hi"), assistant("Well")]
    translation = to_messages(
        history, model=model, temperature=0.5, top_p=0.9, tools=CHAT_TOOLS, tool_choice="required"
    )
    request = sent(translation)
    assert (request["temperature"], request["top_p"], request["tool_choice"]) == (0.5, 0.9, {"type": "any"})
    assert (request["messages"][-1], translation.dropped) == (assistant(text("Well")), [])


def test_the_callers_breakpoints_are_kept_with_their_ttl_and_none_is_added():
    hour = CACHE | {"ttl": "1h"}
    history = [
        user(text("Hi", cache_control=hour)),
        calling(call()),
        tool(content=[text("Sunny", cache_control=CACHE)]),
    ]
    request = sent(to_messages(history, tools=CHAT_TOOLS, breakpoints=True))
    assert request["messages"][0] == user(text("Hi", cache_control=hour))
    assert request["messages"][2] == user(tool_result(cache_control=CACHE))
    assert request["tools"] == MESSAGES_TOOLS


def test_the_switch_adds_four_breakpoints_at_most():
    history = [
        {"role": "system", "content": "Be brief."},
        user("1"),
        assistant("2"),
        user("3"),
        calling(call()),
        tool(),
    ]
    request = sent(to_messages(history, tools=CHAT_TOOLS, breakpoints=True))
    marked = [
        request["tools"][0],
        request["system"][0],
        *(request["messages"][n]["content"][0] for n in (2, 4)),
    ]
    assert [block["cache_control"] for block in marked] == [CACHE] * 4
    assert str(request).count("cache_control") == 4
    assert "cache_control" not in str(sent(to_messages(history, tools=CHAT_TOOLS)))
