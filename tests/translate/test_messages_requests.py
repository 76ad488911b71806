"""A Messages request on its way to a chat provider."""

import pytest

from shared.translate.registry import translator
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
    chunk,
    completion,
    read_messages_stream,
    run,
    sent,
    text,
    to_chat,
    tool,
    tool_result,
    tool_use,
    user,
)

IMAGE_PART = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
PDF = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBE"}}


def roles(request):
    return [message["role"] for message in request["messages"]]


def test_only_different_formats_have_a_translator():
    assert translator("chat", "chat") is None
    assert translator("embeddings", "messages") is None


def test_what_the_caller_left_out_stays_out():
    assert sent(to_chat(), None) == {"model": "swift-2", "messages": [{"role": "user", "content": "Hi"}]}


def test_settings_are_carried_and_the_held_limit_replaces_the_callers():
    request = sent(to_chat(stop_sequences=["END"], temperature=0, top_p=0.5, stream=True), 16)
    assert request.items() >= {"temperature": 0, "top_p": 0.5, "stream": True, "max_tokens": 16}.items()
    assert request["stop"] == ["END"]


def test_system_blocks_join_into_one_message_without_claude_codes_attribution():
    system = [text("x-anthropic-billing-header: cc_version=2.1;"), text("Be brief."), text("Be kind.")]
    assert sent(to_chat(system=system))["messages"][0] == {
        "role": "system",
        "content": "Be brief.\n\nBe kind.",
    }


def test_a_later_system_message_stays_in_place_and_leaves_the_prefix_alone():
    before = sent(to_chat([user("Hi")], system="Be brief."))["messages"]
    after = sent(to_chat([user("Hi"), {"role": "system", "content": "Use French."}], system="Be brief."))
    assert after["messages"][:2] == before
    assert roles(after) == ["system", "user", "user"]
    assert "Use French." in after["messages"][2]["content"]


def test_results_come_one_per_id_before_the_text():
    calls = assistant(tool_use("a", city="Dhaka"), tool_use("b"))
    request = sent(
        to_chat([user("Hi"), calls, user(text("Go on"), tool_result("a"), tool_result("b", "Wet"))])
    )
    assert request["messages"][1:] == [
        calling(call("a", arguments='{"city":"Dhaka"}'), call("b")),
        tool("a"),
        tool("b", "Wet"),
        user("Go on"),
    ]


def test_calls_and_results_split_over_several_turns_are_put_together():
    turns = [assistant(tool_use("a")), assistant(tool_use("b")), user(tool_result("a"), text("And"))]
    request = sent(to_chat([user("Hi"), *turns, {"role": "system", "content": "!"}, user(tool_result("b"))]))
    assert roles(request) == ["user", "assistant", "tool", "tool", "user", "user"]


def test_an_image_in_a_result_follows_the_whole_run_of_tool_messages():
    results = user(tool_result("a", [text("Blurred"), IMAGE], is_error=True), tool_result("b"))
    *_, first, second, attached = sent(to_chat([assistant(tool_use("a"), tool_use("b")), results]))[
        "messages"
    ]
    assert first["content"] == "Error: Blurred\n\n[The attachment is in the next user message.]"
    assert second == tool("b")
    assert attached == user(text("[Attached to the result of tool call a:]"), IMAGE_PART)


def test_a_found_tool_is_named_in_its_result():
    found = tool_result(content=[{"type": "tool_reference", "tool_name": "weather"}])
    assert "weather" in sent(to_chat([assistant(tool_use()), user(found)]))["messages"][-1]["content"]


def test_empty_text_beside_a_call_is_left_out():
    assert sent(to_chat([assistant(text(""), tool_use())]))["messages"] == [calling(call())]


def test_a_long_tool_name_is_shortened_everywhere_and_restored():
    long, twin = "n" * 70, "n" * 69 + "x"
    translation = to_chat(
        [assistant(tool_use(name=long))],
        tools=[{"name": name, "input_schema": SCHEMA} for name in (long, twin)],
        tool_choice={"type": "tool", "name": long},
    )
    request = sent(translation)
    short, other = (each["function"]["name"] for each in request["tools"])
    assert len(short) == 64
    assert short != other
    assert request["tool_choice"]["function"]["name"] == short
    assert request["messages"][0]["tool_calls"][0]["function"]["name"] == short
    assert translation.answer(completion(tool_calls=[call(name=short)]))["content"][0]["name"] == long
    streamed = read_messages_stream(run(translation, [chunk(tool_calls=[call(name=other)])]))
    assert streamed["content"][0]["name"] == twin


@pytest.mark.parametrize(("kind", "expected"), [("auto", "auto"), ("any", "required"), ("none", "none")])
def test_tool_choice_is_carried(kind, expected):
    request = sent(to_chat(tools=MESSAGES_TOOLS, tool_choice={"type": kind}))
    assert (request["tools"], request["tool_choice"]) == (CHAT_TOOLS, expected)
    assert "parallel_tool_calls" not in request


def test_the_parallel_switch_is_carried_only_with_tools():
    choice = {"type": "auto", "disable_parallel_tool_use": True}
    assert sent(to_chat(tools=MESSAGES_TOOLS, tool_choice=choice))["parallel_tool_calls"] is False
    assert sent(to_chat(tools=[], tool_choice=choice)).keys() == {"model", "messages", "max_tokens"}


def test_a_server_tool_becomes_a_function_and_is_reported():
    translation = to_chat(tools=[{"type": "web_search_20250305", "name": "web_search"}])
    assert sent(translation)["tools"][0]["function"]["name"] == "web_search"
    assert translation.dropped == ["web_search_20250305"]


@pytest.mark.parametrize(("schema", "strict"), [(SCHEMA, True), (SCHEMA | {"required": []}, False)])
def test_structured_output_is_strict_where_openai_can_enforce_it(schema, strict):
    translation = to_chat(output_config={"format": {"type": "json_schema", "schema": schema}})
    request = sent(translation)
    assert translation.dropped == ([] if strict else ["strict"])
    assert request["response_format"]["json_schema"] == {"name": "output", "schema": schema, "strict": strict}


def test_a_call_forced_with_no_tool_to_call_is_listed():
    assert to_chat(tool_choice={"type": "any"}).dropped == ["tool_choice"]


def test_a_text_document_is_carried_as_text():
    source = {"type": "text", "media_type": "text/plain", "data": "Rain all week."}
    document = {"type": "document", "title": "Forecast", "source": source}
    assert sent(to_chat([user(document)]))["messages"] == [user("Forecast\n\nRain all week.")]


def test_a_pdf_is_carried_where_the_model_reads_one():
    [part] = sent(to_chat([user(PDF)]))["messages"][0]["content"]
    assert part["file"]["file_data"] == "data:application/pdf;base64,JVBE"


def test_a_note_takes_the_place_of_a_pdf_that_the_model_cannot_read():
    translation = to_chat([user(PDF)], capabilities=())
    assert "A PDF was attached" in sent(translation)["messages"][0]["content"]
    assert translation.dropped == ["document"]


def test_every_field_left_out_is_listed_once():
    cached = text("Hi", cache_control={"type": "ephemeral"}, citations=None)
    translation = to_chat(
        [user(cached, cached)], top_k=5, metadata={"user_id": "u"}, thinking=THINKING, capabilities=()
    )
    assert sorted(translation.dropped) == ["cache_control", "metadata", "thinking", "top_k"]


def test_dropped_names_are_fit_for_a_header():
    translation = to_chat(**{"a\r\nset-cookie: x": 1, "নাম": 1}, **{f"field{n}": 1 for n in range(1000)})
    assert translation.dropped[:2] == ["other", "field0"]
    assert len(translation.dropped) == 32
