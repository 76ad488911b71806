"""A chat caller's custom tools on a Messages route, which has only functions."""

from tests.translate.support import calling, events_of, message, run, sent, to_messages, tool, tool_use

GRAMMAR = {"type": "grammar", "grammar": {"syntax": "lark", "definition": 'start: "patch"'}}
PATCH = {"type": "custom", "custom": {"name": "patch", "format": GRAMMAR}}
CALL = {"id": "call_1", "type": "custom", "custom": {"name": "patch", "input": 'a\n"b"'}}
USE = tool_use(name="patch", input='a\n"b"')


def test_the_provider_gets_a_function_of_one_string():
    request = sent(to_messages([calling(CALL), tool()], tools=[PATCH]))
    (function,) = request["tools"]
    assert (function["input_schema"]["required"], request["messages"][1]["content"]) == (["input"], [USE])
    assert 'start: "patch"' in function["description"]


def test_the_caller_gets_the_plain_text_back():
    translation, answer = to_messages(tools=[PATCH]), message(USE, stop_reason="tool_use")
    _, start, text, _ = (chunk["choices"][0]["delta"] for chunk in run(translation, events_of(answer)))
    assert translation.answer(answer)["choices"][0]["message"]["tool_calls"] == [CALL]
    assert start["tool_calls"] == [CALL | {"index": 0, "custom": {"name": "patch", "input": ""}}]
    assert text["tool_calls"] == [{"index": 0, "custom": {"input": 'a\n"b"'}}]
