"""Messages answers."""

from tests.replay.cases.case import failure, streamed, whole
from tests.translate.support import (
    IMAGE,
    MESSAGES_TOOLS,
    THINKING,
    assistant,
    events_of,
    text,
    tool_result,
    tool_use,
    user,
)

USAGE = {"input_tokens": 21, "output_tokens": 8}
CACHED = USAGE | {
    "cache_read_input_tokens": 900,
    "cache_creation_input_tokens": 70,
    "cache_creation": {"ephemeral_5m_input_tokens": 30, "ephemeral_1h_input_tokens": 40},
}
COMPACTED = USAGE | {
    "iterations": [
        {"type": "compaction", "input_tokens": 5000, "output_tokens": 300},
        {"type": "message", **USAGE},
    ]
}
SIGNED = {"type": "thinking", "thinking": "Monsoon.", "signature": "c2ln"}
REDACTED = {"type": "redacted_thinking", "data": "c2VjcmV0"}
SEARCH = [
    {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "rain"}},
    {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []},
]
SUMMARY = {"type": "compaction", "content": "They asked about rain."}
HI = {"model": "m", "max_tokens": 4000, "messages": [user("Will it rain?")]}
ODD_HISTORY = HI | {
    "system": [text("Be brief.", cache_control={"type": "ephemeral"})],
    "thinking": THINKING,
    "tools": [*MESSAGES_TOOLS, {"type": "web_search_20250305", "name": "web_search"}],
    "messages": [
        user({"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Wet."}}),
        assistant(SUMMARY, SIGNED, *SEARCH, tool_use()),
        user(tool_result(content=[IMAGE]), text("And so?")),
    ],
}


def answer(*content, stop_reason="end_turn", usage=USAGE):
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
    return head | {"content": list(content), "stop_reason": stop_reason, "usage": usage}


def stream(name, message):
    """The input is reported at the start, and the final output count at the end. A ping comes between."""
    start, *blocks, ending, stop = events_of(message)
    start["message"]["usage"] = message["usage"] | {"output_tokens": 1}
    ending["usage"] = {"output_tokens": message["usage"]["output_tokens"]}
    return streamed(name, HI, start, {"type": "ping"}, *blocks, ending, stop)


_SHAPES = {
    "signed and redacted thinking, then a call with no input": answer(
        SIGNED, REDACTED, tool_use(city="Khulna"), tool_use("call_2"), stop_reason="tool_use"
    ),
    "a server tool's call between two texts": answer(text("I will look. "), *SEARCH, text("Yes.")),
    "a turn that the provider paused": answer(text("Looking."), SEARCH[0], stop_reason="pause_turn"),
    "a stop sequence, and both kinds of cache write": answer(
        text("Yes"), stop_reason="stop_sequence", usage=CACHED
    ),
}

CASES = [
    *(whole(name, HI, message) for name, message in _SHAPES.items()),
    *(stream(f"{name}, streamed", message) for name, message in _SHAPES.items()),
    whole(
        "a compaction, counted only in the iterations",
        ODD_HISTORY,
        answer(SUMMARY, text("Yes."), usage=COMPACTED),
    ),
    failure("a rejected field", HI, 400, "colour: means nothing here", type="invalid_request_error"),
    failure("an unknown model", HI, 404, "No model is called m.", type="not_found_error"),
]
