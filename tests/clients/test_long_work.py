"""Compaction, subagents and tools that are loaded on demand."""

import json
import re
import threading

import pytest

from tests.clients.model import Overlong
from tests.support.provider import PATIENCE_S, Reply, ToolCall

both_routes = pytest.mark.parametrize("alias", ["test/chat", "test/messages"])


@both_routes
def test_claude_code_compacts_after_an_overlong_prompt(alias, workplace, scripted, account):
    pages = [workplace.project / f"page{number}.txt" for number in range(4)]
    for page in pages:
        page.write_text(f"A line of {page.name}\n" * 200)
    refused = []

    def script(prompt):
        if "<summary>" in json.dumps(prompt.body["messages"][-2:]):
            return Reply("<summary>Four pages were read, and all are dull.</summary>")
        if "all are dull" in prompt.text:
            return Reply("Finished from the summary.")
        if len(prompt.results) < len(pages):
            return Reply("", [ToolCall("Read", {"file_path": str(pages[len(prompt.results)])})])
        refused.append(prompt)
        return Overlong(tokens=200_500, limit=200_000)

    scripted.script = script

    output = workplace.claude_code(account, alias, "Read every page.")

    assert scripted.refusals == []
    assert "Finished from the summary." in output
    assert len(refused) == 1
    assert "A line of page0" not in scripted.answered[-1][0].text
    assert account.spent_usd() == scripted.cost_usd()


@both_routes
def test_five_parallel_subagents_finish_within_a_five_dollar_window(alias, workplace, scripted, gateway):
    account = gateway.account(plan="pro")
    all_in_flight = threading.Barrier(5, timeout=PATIENCE_S)
    task = {"subagent_type": "general-purpose", "description": "Count", "run_in_background": False}

    def script(prompt):
        if errand := re.search(r"Errand (\d)", json.dumps(prompt.body["messages"][:2])):
            all_in_flight.wait()
            return Reply(f"Report {errand[1]}")
        if prompt.results:
            return Reply("Heard: " + " ".join(sorted(set(re.findall(r"Report (\d)", prompt.text)))))
        return Reply("", [ToolCall("Agent", task | {"prompt": f"Errand {number}"}) for number in range(5)])

    scripted.script = script

    output = workplace.claude_code(account, alias, "Send out five subagents.")

    assert scripted.refusals == []
    assert "Heard: 0 1 2 3 4" in output
    (window,) = account.usage()["windows"]
    assert (window["limit"], window["used"]) == (5, scripted.cost_usd())


def in_order(*calls):
    def script(prompt):
        waiting = [call for call in calls if call.id not in prompt.results]
        return Reply("", waiting[:1]) if waiting else Reply("All done.")

    return script


def test_claude_codes_web_search_runs_within_a_five_dollar_window(workplace, scripted, gateway):
    account, searches = gateway.account(plan="pro"), []
    find = ToolCall("ToolSearch", {"query": "select:WebSearch"}, "call_find")
    main = in_order(find, ToolCall("WebSearch", {"query": "tides in Khulna"}, "call_search"))

    def script(prompt):
        declared = [tool for tool in prompt.body.get("tools", ()) if tool["name"] == "web_search"]
        searches.extend(declared)
        return Reply("High tide is at noon.") if declared else main(prompt)

    scripted.script = script

    workplace.claude_code(account, "test/messages", "Look up the tides.", "--allowedTools", "WebSearch")

    last, _ = scripted.answered[-1]
    assert "High tide is at noon." in last.results["call_search"]
    assert [tool["max_uses"] >= 5 for tool in searches] == [True]


@both_routes
def test_claude_code_loads_a_deferred_tool(alias, workplace, scripted, account):
    scripted.script = in_order(ToolCall("ToolSearch", {"query": "select:NotebookEdit"}, "call_find"))

    output = workplace.claude_code(account, alias, "Find the notebook tool.")

    assert scripted.refusals == []
    assert "All done." in output
    last, _ = scripted.answered[-1]
    assert "NotebookEdit" in last.results["call_find"]
    assert "NotebookEdit" in last.tools or '"input_schema"' in last.text


@pytest.mark.parametrize("alias", ["chat/gpt-5.5", "messages/gpt-5.5"])
def test_codex_searches_for_a_tool_and_calls_it_in_its_namespace(alias, workplace, scripted, account):
    scripted.script = in_order(
        ToolCall("tool_search", {"query": "get_goal"}, "call_find"),
        ToolCall("goals__get_goal", {}, "call_use"),
    )

    output = workplace.codex(account, alias, "Is there a goal?")

    assert scripted.refusals == []
    assert "All done." in output
    last, _ = scripted.answered[-1]
    assert "goals__get_goal" in last.tools
    assert json.loads(json.loads(last.results["call_use"]))["goal"] is None


def test_codex_runs_code_and_briefs_a_subagent(workplace, scripted, account):
    lead = in_order(
        ToolCall("exec", {"input": "text(6 * 7)"}, "call_code"),
        ToolCall(
            "collaboration__spawn_agent",
            {"task_name": "counter", "message": "Count the herons.", "fork_turns": "none"},
            "call_spawn",
        ),
        ToolCall("collaboration__wait_agent", {}, "call_wait"),
    )

    def script(prompt):
        if "Delegate." in prompt.text:
            return lead(prompt)
        return Reply("Nine herons." if "Count the herons." in prompt.text else "I was told nothing.")

    scripted.script = script

    workplace.codex(account, "chat/gpt-6-sol", "Delegate.")

    assert scripted.refusals == []
    last, _ = scripted.answered[-1]
    assert "42" in last.results["call_code"]
    assert "Nine herons." in last.text
    assert account.spent_usd() == scripted.cost_usd()


@both_routes
def test_opencode_compacts_after_an_overlong_prompt(alias, workplace, scripted, account):
    page = workplace.project / "page.txt"
    page.write_text("A dull line\n")

    def script(prompt):
        if not prompt.tools:
            return Reply("One page was read, and it is dull.")
        if "it is dull" in prompt.text:
            return Reply("Finished from the summary.")
        if not prompt.results:
            return Reply("", [ToolCall("read", {"filePath": str(page)})])
        return Overlong(tokens=200_500, limit=200_000)

    scripted.script = script

    # It recovers, but its exit status remembers the refusal.
    output = workplace.opencode(account, alias, "Read the page.", status=1)

    assert "Finished from the summary." in output
    assert account.spent_usd() == scripted.cost_usd()


@pytest.mark.parametrize("alias", ["test/chat", "test/older-messages"])
def test_codex_compacts_as_the_window_fills(alias, workplace, scripted, account):
    def script(prompt):
        if "it was dull" in prompt.text:
            return Reply("Finished from the summary.")
        if prompt.results:
            return Reply("A command ran, and it was dull.")
        return Reply("", [ToolCall("exec_command", {"cmd": "true"})], input_tokens=190_000)

    scripted.script = script

    output = workplace.codex(account, alias, "Run a command.")

    assert scripted.refusals == []
    assert "Finished from the summary." in output
    assert account.spent_usd() == scripted.cost_usd()
