"""What each family of models is sent, natively and after a translation."""

import re

import pytest

from tests.profiles.routes import HI, send, tool, tool_loop

BOTH = ["chat", "responses"]
ARN = "arn:aws:bedrock:us-east-1:111122223333:application-inference-profile/a1b2c3"
CLAUDE_TOOLS = [{"name": "weather", "input_schema": {"type": "object"}}]
ADAPTIVE = {"type": "adaptive"}


def test_an_unknown_model_at_an_unknown_provider_gets_the_request_as_it_is():
    request = {"messages": tool_loop("functions.Bash:0"), "tools": [tool({"type": "array"})], "stop": "x"}
    request |= {
        "temperature": 2,
        "reasoning_effort": "max",
        "tool_choice": "required",
        "max_completion_tokens": 9,
    }
    sent = send("swift-2", request)
    assert (sent.body, sent.dropped) == ({**request, "model": "swift-2"}, [])


@pytest.mark.parametrize(
    ("model", "caller", "fields", "spoken"),
    [
        ("gpt-6.1-sol", "chat", {}, "chat"),
        ("gpt-6.1-sol", "chat", {"tools": [tool()]}, "responses"),
        ("gpt-6-astra", "chat", {"tools": [tool()], "reasoning_effort": "none"}, "responses"),
        ("gpt-6.3-astra", "messages", {"tools": CLAUDE_TOOLS}, "responses"),
        ("gpt-6-luna", "chat", {"tools": [tool()]}, "responses"),
        ("gpt-6-luna", "chat", {"tools": [tool()], "reasoning_effort": "none"}, "chat"),
        ("gpt-5.4-mini", "chat", {"tools": [tool()]}, "chat"),
        ("gpt-5.4-mini", "messages", {"tools": CLAUDE_TOOLS, "thinking": ADAPTIVE}, "responses"),
        ("gpt-5.2-pro", "chat", {}, "responses"),
        ("gpt-5", "chat", {"tools": [tool()], "reasoning_effort": "high"}, "chat"),
        ("openai/gpt-6.1-sol", "chat", {"tools": [tool()]}, "chat"),
    ],
)
def test_tools_go_to_responses_where_chat_would_refuse_them_or_not_reason(model, caller, fields, spoken):
    assert send(model, fields, caller=caller, speaks=BOTH).format == spoken


def test_a_model_that_always_reasons_gets_its_lowest_effort_in_place_of_none():
    sent = send("gpt-6.1-sol", {"tools": [tool()], "reasoning_effort": "none"}, speaks=BOTH)
    assert sent.body["reasoning"]["effort"] == "low"
    assert "reasoning.effort" in sent.dropped


@pytest.mark.parametrize(
    ("caller", "fields"),
    [
        ("chat", {"tools": [tool()], "reasoning_effort": "high"}),
        ("messages", {"tools": CLAUDE_TOOLS, "thinking": ADAPTIVE}),
        ("responses", {"tools": [{"type": "function", "name": "f"}], "reasoning": {"effort": "high"}}),
    ],
)
@pytest.mark.parametrize("model", ["gpt-5.4", "gpt-5.5", "gpt-6-luna"])
def test_on_a_route_with_only_chat_tools_are_kept_and_reasoning_is_not(model, caller, fields):
    sent = send(model, fields, caller=caller, speaks=["chat"])
    assert (sent.body["reasoning_effort"], len(sent.body["tools"])) == ("none", 1)
    assert "reasoning_effort" in sent.dropped


@pytest.mark.parametrize(
    ("model", "asked", "effort"),
    [
        ("o3", "minimal", "low"),
        ("gpt-5", "none", "minimal"),
        ("gpt-5.4", "minimal", "low"),
        ("gpt-5.4", "max", "xhigh"),
        ("gemini-3.8-flash", "none", "low"),
        ("grok-4.5", "xhigh", "high"),
        ("grok-4.5", "a-new-level", "a-new-level"),
    ],
)
def test_an_effort_becomes_the_nearest_that_the_model_takes(model, asked, effort):
    assert send(model, {"reasoning_effort": asked}).body["reasoning_effort"] == effort


@pytest.mark.parametrize(
    ("model", "reasoning", "kept"),
    [("gpt-6.1-sol", {}, False), ("gpt-5.4", {}, True), ("gpt-5.6-sol", {"effort": "none"}, True)],
)
def test_on_responses_temperature_is_dropped_only_while_the_model_reasons(model, reasoning, kept):
    sent = send(model, {"temperature": 0.2, "reasoning": reasoning}, caller="responses")
    assert ("temperature" in sent.body, sent.dropped) == (kept, [] if kept else ["temperature"])


@pytest.mark.parametrize("caller", ["chat", "messages"])
@pytest.mark.parametrize(
    ("model", "asked", "carried"),
    [
        ("claude-sonnet-4-20250514", {"temperature": 0, "top_p": 0.5}, {"temperature": 0, "top_p": 0.5}),
        ("claude-haiku-4-5", {"temperature": 0, "top_p": 0.5}, {"temperature": 0}),
        ("anthropic.claude-sonnet-4-6", {"temperature": 1, "top_p": 0.5}, {"top_p": 0.5}),
        ("claude-opus-5", {"temperature": 0.2}, {}),
    ],
)
def test_claude_gets_only_the_sampling_settings_that_it_takes(model, asked, carried, caller):
    sent = send(model, asked, caller=caller, speaks=["messages"])
    assert {name: sent.body[name] for name in asked if name in sent.body} == carried
    assert set(sent.dropped) == asked.keys() - carried.keys()


@pytest.mark.parametrize(
    ("model", "thinking", "limit", "repaired"),
    [
        ("claude-haiku-4-5", ADAPTIVE, 8000, {"type": "enabled", "budget_tokens": 4000}),
        ("claude-haiku-4-5", ADAPTIVE, 1500, None),
        ("claude-opus-4-6", ADAPTIVE, 8000, ADAPTIVE),
        (
            "claude-opus-5",
            {"type": "enabled", "budget_tokens": 2048},
            8000,
            ADAPTIVE | {"display": "summarized"},
        ),
        ("claude-opus-5", {"type": "disabled"}, 8000, {"type": "disabled"}),
        ("claude-opus-5-6", {"type": "disabled"}, 8000, None),
    ],
)
def test_thinking_takes_the_form_that_this_claude_accepts(model, thinking, limit, repaired):
    sent = send(model, {"thinking": thinking}, caller="messages", limit=limit)
    assert sent.body.get("thinking") == repaired
    assert ("thinking" in sent.dropped) == (repaired is None)


@pytest.mark.parametrize(
    ("model", "config"),
    [
        ("claude-haiku-4-5", None),
        ("claude-opus-4-6", {"effort": "high"}),
        ("claude-opus-5", {"effort": "xhigh"}),
    ],
)
def test_claude_gets_an_effort_that_it_has(model, config):
    sent = send(model, {"output_config": {"effort": "xhigh"}}, caller="messages")
    assert sent.body.get("output_config") == config


@pytest.mark.parametrize("caller", ["chat", "messages"])
@pytest.mark.parametrize(("model", "choice"), [("claude-haiku-5-5", "any"), ("claude-opus-5-5", "auto")])
def test_a_forced_call_is_kept_where_claude_takes_it(model, choice, caller):
    fields = {
        "chat": {"tools": [tool()], "tool_choice": "required"},
        "messages": {"tools": CLAUDE_TOOLS, "tool_choice": {"type": "any"}},
    }
    sent = send(model, fields[caller], caller=caller, speaks=["messages"])
    assert sent.body["tool_choice"] == {"type": choice}
    assert sent.dropped == ([] if choice == "any" else ["tool_choice"])


def test_a_claude_that_takes_no_prefill_is_asked_to_continue_but_a_paused_turn_is_left():
    begun = [*HI, {"role": "assistant", "content": "Well"}]
    paused = [*HI, {"role": "assistant", "content": [{"type": "server_tool_use", "id": "srvtoolu_1"}]}]
    assert (
        send("claude-opus-5", {"messages": begun}, caller="messages").body["messages"][-1]["role"] == "user"
    )
    assert send("claude-opus-5", {"messages": paused}, caller="messages").body["messages"] == paused
    assert send("claude-haiku-4-5", {"messages": begun}, caller="messages").body["messages"] == begun


@pytest.mark.parametrize("told_by", [{"alias": "aws/claude-opus-5"}, {"route": {"family": "claude-opus-5"}}])
def test_an_arn_gets_the_traits_that_the_catalog_tells(told_by):
    sent = send(ARN, {"reasoning_effort": "high"}, "bedrock", speaks=["messages"], **told_by)
    assert (sent.body["model"], sent.body["thinking"]["type"]) == (ARN, "adaptive")


def test_an_alias_says_nothing_of_a_model_that_has_an_id_of_its_own():
    assert send("llama-3.3", {"temperature": 0.2}, alias="gpt-5").body["temperature"] == 0.2


@pytest.mark.parametrize(
    ("model", "least"), [("deepseek-flash", ""), ("deepseek-reasoner", ""), ("kimi-k3", " ")]
)
def test_a_replayed_call_that_lost_its_reasoning_gets_a_stand_in(model, least):
    assert send(model, {"messages": tool_loop()}).body["messages"][1]["reasoning_content"] == least
    kept = tool_loop(reasoning_content="Hm")
    assert send(model, {"messages": kept}).body["messages"] == kept


def test_gemini_gets_its_documented_stand_in_for_a_lost_signature():
    (call,) = send("gemini-3-pro", {"messages": tool_loop()}).body["messages"][1]["tool_calls"]
    assert call["extra_content"] == {"google": {"thought_signature": "skip_thought_signature_validator"}}


def test_mistral_gets_no_user_message_straight_after_a_tool_message():
    messages = send("devstral-2", {"messages": [*tool_loop(), *HI]}).body["messages"]
    assert [each["role"] for each in messages] == ["user", "assistant", "tool", "assistant", "user"]


@pytest.mark.parametrize(
    ("model", "foreign", "pattern"),
    [("mistral-large-4", "call_PTLP8xhu3uwZk4l3", "[A-Za-z0-9]{9}"), ("gpt-4o", "c" * 70, ".{1,40}")],
)
def test_a_foreign_call_id_is_replaced_alike_in_the_call_and_its_result(model, foreign, pattern):
    _, calling, result = send(model, {"messages": tool_loop(foreign)}).body["messages"]
    assert re.fullmatch(pattern, result["tool_call_id"])
    assert calling["tool_calls"][0]["id"] == result["tool_call_id"]


def test_a_foreign_call_id_is_replaced_for_claude():
    messages = [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "functions.Bash:0", "name": "f", "input": {}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "functions.Bash:0"}]},
    ]
    use, result = send("claude-opus-5", {"messages": messages}, caller="messages").body["messages"]
    assert use["content"][0]["id"] == result["content"][0]["tool_use_id"]
    assert use["content"][0]["id"].isalnum()


@pytest.mark.parametrize(
    ("model", "repaired"),
    [
        ("claude-haiku-4-5", True),
        ("us.anthropic.claude-3-7-sonnet-20250219-v1:0", True),
        ("claude-opus-4-8", False),
        ("claude-opus-5-6", False),
    ],
)
def test_a_system_turn_becomes_user_text_in_its_place_for_an_older_claude(model, repaired):
    block = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    turn = {"role": "system", "content": [block]}
    marked = {
        "role": "user",
        "content": [block | {"text": "<system-reminder>\nBe brief.\n</system-reminder>"}],
    }
    sent = send(model, {"messages": [*HI, turn]}, caller="messages")
    assert sent.body["messages"] == [*HI, marked if repaired else turn]


@pytest.mark.parametrize("model", ["mistral-large-latest", "llama3.2:3b", "qwen3:latest"])
def test_an_id_tells_the_name_of_the_limit_at_an_unknown_host(model):
    sent = send(model, {"max_completion_tokens": 9}, limit=9).body
    assert (sent["max_tokens"], "max_completion_tokens" in sent) == (9, False)


def test_gemini_behind_an_unknown_host_gets_no_store_and_simple_schemas():
    sent = send("gemini-3.8-flash", {"store": False, "tools": [tool({"propertyNames": {}})]})
    assert sent.dropped == ["store", "tools.propertyNames"]


def test_an_older_bedrock_claude_behind_an_unknown_host_gets_the_old_version():
    headers = {"anthropic-version": "2026-10-21"}
    models = ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "anthropic.claude-opus-5-6")
    sent = [send(model, {}, caller="messages", headers=headers).headers for model in models]
    assert [each["anthropic-version"] for each in sent] == ["2023-06-01", "2026-10-21"]


def test_a_request_that_is_moved_to_responses_keeps_its_effort_with_no_capabilities_listed(monkeypatch):
    monkeypatch.setattr("tests.profiles.routes.CAPABILITIES", [])
    sent = send("gpt-6.1-sol", {"tools": [tool()], "reasoning_effort": "high"}, speaks=BOTH)
    assert (sent.format, sent.body["reasoning"]["effort"]) == ("responses", "high")
