"""What the replay tests use: our own cases, and any in the folder that TOKENS_RECORDINGS names."""

import json
import os
from pathlib import Path

from tests.replay.cases import chat, embeddings, messages, responses

_OWN = {"chat": chat, "messages": messages, "responses": responses, "embeddings": embeddings}
_ANSWER_FIELDS = ("choices", "stop_reason", "output")
FOLDER = os.environ.get("TOKENS_RECORDINGS")


def recordings(format):
    with (Path(FOLDER) / f"{format}.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def traffic(format):
    return _OWN[format].CASES + (recordings(format) if FOLDER else [])


def answers(format):
    """Each successful answer as its name, and its events or its whole body."""
    for recording in traffic(format):
        response = recording["response"]
        if recording["status"] == 200 and recording["stream"]:
            lines = [
                line[5:] for line in response.split("\n") if line.startswith("data:") and "[DONE]" not in line
            ]
            events = [json.loads(line) for line in lines]
            if not any(event.get("error") for event in events):
                yield recording["name"], events
        elif recording["status"] == 200 and any(f'"{name}"' in response for name in _ANSWER_FIELDS):
            yield recording["name"], json.loads(response)


def said_in_chat(replies):
    """The text and the parsed arguments of a message, or of its deltas."""
    words, calls = "", {}
    for reply in replies:
        content = reply.get("content") or reply.get("refusal") or ""
        words += content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        for position, each in enumerate(reply.get("tool_calls") or ()):
            index = position if "role" in reply and len(replies) == 1 else each["index"]
            calls[index] = calls.get(index, "") + (each["function"].get("arguments") or "")
    return words, [json.loads(arguments or "{}") or {} for arguments in calls.values()]


def said_in_messages(content):
    words = "".join(block["text"] for block in content if block["type"] == "text")
    return words, [block["input"] for block in content if block["type"] == "tool_use"]


def said_in_responses(answer):
    output = (answer[-1]["response"] if isinstance(answer, list) else answer)["output"]
    parts = [part for item in output if item["type"] == "message" for part in item["content"]]
    calls = [item for item in output if item["type"] == "function_call"]
    return "".join(part["text"] for part in parts), [json.loads(each["arguments"] or "{}") for each in calls]


def blocks_in(events):
    blocks, inputs = [], {}
    for event in events:
        if event["type"] == "content_block_start":
            blocks.append(dict(event["content_block"]))
        elif "text" in event.get("delta", {}):
            blocks[event["index"]]["text"] += event["delta"]["text"]
        elif "partial_json" in event.get("delta", {}):
            inputs[event["index"]] = inputs.get(event["index"], "") + event["delta"]["partial_json"]
    return [block | {"input": json.loads(inputs.get(index) or "{}")} for index, block in enumerate(blocks)]
