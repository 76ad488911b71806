"""Responses answers. The provider in a name is one that is known to send that shape."""

from tests.replay.cases.case import failure, streamed, whole
from tests.translate.responses_bridge.support import FILES, IMAGE, PDF, function_call, output
from tests.translate.responses_route import (
    FUNCTION_CALL,
    OPEN_REASONING,
    REASONING,
    response,
    response_events,
    said,
)

SEARCH = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search"}}
REMOTE_CALL = {"type": "mcp_call", "id": "mcp_1", "name": "lookup", "arguments": "{}", "server_label": "docs"}
TOOL_SEARCH = {
    "type": "tool_search_call",
    "id": "ts_1",
    "execution": "server",
    "arguments": {"paths": ["files"]},
}
COMPACTION = {"type": "compaction", "id": "cmp_1", "encrypted_content": "gAAAAA-summary"}
HI = {"model": "m", "input": "Will it rain?"}
ODD_HISTORY = HI | {
    "tools": [FILES, {"type": "web_search"}],
    "input": [
        {"role": "user", "content": [PDF]},
        REASONING,
        SEARCH,
        function_call(namespace="files"),
        output(output=[IMAGE]),
    ],
}


def with_reasoning_closed_last(events):
    created, opened, *rest, completed = events
    closed = next(event for event in rest if event["type"] == "response.output_item.done")
    return [created, opened, *(event for event in rest if event is not closed), closed, completed]


_SHAPES = {
    "a summary in two parts, commentary, then a call": response(
        REASONING, said("I will look.") | {"phase": "commentary"}, FUNCTION_CALL
    ),
    "server tools' calls, which the caller must not run": response(
        SEARCH, REMOTE_CALL, TOOL_SEARCH, said("Yes.")
    ),
    "DeepSeek: reasoning as plain text": response(OPEN_REASONING, FUNCTION_CALL),
    "an answer that ran out of tokens": response(
        said("It wi"), status="incomplete", incomplete_details={"reason": "max_output_tokens"}
    ),
}

CASES = [
    *(whole(name, HI, answer) for name, answer in _SHAPES.items()),
    *(streamed(f"{name}, streamed", HI, *response_events(answer)) for name, answer in _SHAPES.items()),
    whole("a compaction item before the answer", ODD_HISTORY, response(COMPACTION, said("Yes."))),
    streamed(
        "OpenRouter: the reasoning item ends after the message",
        HI,
        *with_reasoning_closed_last(response_events(response(OPEN_REASONING, said("Yes.")))),
        "data: [DONE]\n\n",
    ),
    failure("an unknown model, under a 400", HI, 400, "No model is called m.", code="model_not_found"),
    failure("a rejected file", HI, 400, "That kind of file cannot be read.", param="input"),
]
