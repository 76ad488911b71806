"""Builders for what a Responses provider says, and for the translations that reach one."""

from shared.catalog.profiles import traits_of
from shared.translate.registry import translator
from shared.translate.translation import Target
from tests.translate.support import EVERYTHING, user

SUMMARY = [{"type": "summary_text", "text": "First"}, {"type": "summary_text", "text": "Second"}]
REASONING = {"type": "reasoning", "id": "rs_1", "summary": SUMMARY, "encrypted_content": "gAAAAA-secret"}
OPEN_REASONING = {
    "type": "reasoning",
    "id": "r1",
    "summary": [],
    "content": [{"type": "reasoning_text", "text": "Hm"}],
}
FUNCTION_CALL = {
    "type": "function_call",
    "id": "fc_1",
    "call_id": "call_1",
    "name": "weather",
    "arguments": '{"city":"Dhaka"}',
}
USAGE = {
    "input_tokens": 100,
    "input_tokens_details": {"cached_tokens": 60},
    "output_tokens": 30,
    "output_tokens_details": {"reasoning_tokens": 20},
    "total_tokens": 130,
}


def chat_caller(messages=None, **fields):
    return _translation("chat", messages, **fields)


def messages_caller(messages=None, **fields):
    return _translation("messages", messages, max_tokens=100, **fields)


def said(words):
    part = {"type": "output_text", "text": words, "annotations": []}
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}


def response(*output, status="completed", **fields):
    return {
        "id": "resp_1",
        "object": "response",
        "status": status,
        "output": list(output),
        "usage": USAGE,
    } | fields


def response_events(answer):
    """The answer as OpenAI streams it, one character to a delta."""
    yield {
        "type": "response.created",
        "response": answer | {"status": "in_progress", "output": [], "usage": None},
    }
    for index, item in enumerate(answer["output"]):
        at = {"output_index": index}
        empty = {"content": [], "summary": [], "arguments": "", "input": "", "encrypted_content": None}
        opening = item | {name: value for name, value in empty.items() if name in item}
        yield {"type": "response.output_item.added", "item": opening, **at}
        for kind, words, fields in _texts(item):
            delta = {"type": f"response.{kind}.delta", "item_id": item["id"], **at, **fields}
            yield from (delta | {"delta": letter} for letter in words)
        yield {"type": "response.output_item.done", "item": item, **at}
    yield {"type": f"response.{answer['status']}", "response": answer}


def _texts(item):
    for index, part in enumerate(item.get("summary", ())):
        yield "reasoning_summary_text", part["text"], {"summary_index": index}
    for part in item.get("content", ()):
        yield part["type"], part.get("text") or part["refusal"], {}
    if item["type"] == "function_call":
        yield "function_call_arguments", item["arguments"], {}
    if item["type"] == "custom_tool_call":
        yield "custom_tool_call_input", item["input"], {}


def _translation(caller, messages, *, model="swift-2", provider="acme", capabilities=EVERYTHING, **fields):
    body = {"model": "alias", "messages": messages or [user("Hi")], **fields}
    return translator(caller, "responses")(
        body, Target(model, capabilities, provider=provider, traits=traits_of(model))
    )
