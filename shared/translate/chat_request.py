"""The pieces of a request to a chat provider, and what particular providers insist on."""

import re
from collections.abc import Callable

from shared.translate import notes
from shared.wire.json import Json


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def user_message(parts: list[Json]) -> Json:
    """Text alone goes as a string, the one form that every provider takes."""
    plain = all(part["type"] == "text" for part in parts)
    return {"role": "user", "content": joined(parts) if plain else parts}


def tool_message(call_id: str, parts: list[Json], *, chained: bool) -> tuple[Json, list[Json]]:
    """The tool message, and the parts for a user message that must follow all the tool messages.

    A chat provider takes only text in a tool message. The format after a chained translation takes any part.
    """
    attachments = [part for part in parts if part["type"] != "text"]
    if attachments and chained:
        return {"role": "tool", "tool_call_id": call_id, "content": parts}, []
    text = "\n\n".join(part.get("text", notes.ATTACHMENT_FOLLOWS) for part in parts)
    label = [text_part(notes.attachments_of(call_id))] if attachments else []
    return {"role": "tool", "tool_call_id": call_id, "content": text}, label + attachments


def joined(parts: list[Json]) -> str:
    return "\n\n".join(part["text"] for part in parts if part["type"] == "text")


def calls_tools_only_without_reasoning(model: str) -> bool:
    """In chat, these refuse function tools unless `reasoning_effort` is `none`."""
    return bool(re.match(r"gpt-(5\.[4-9]|6(?!\d))", model))


def fit_history(model: str, messages: list[Json]) -> list[Json]:
    """Meets a provider's own demands on a history that another model began, or that a client trimmed."""
    for pattern, adapt in _DEMANDS:
        if re.match(pattern, model):
            return adapt(messages)
    return messages


def _with_reasoning_content(messages: list[Json]) -> list[Json]:
    for message in messages:
        if "tool_calls" in message:
            message.setdefault("reasoning_content", "")
    return messages


def _with_thought_signatures(messages: list[Json]) -> list[Json]:
    """Google documents this value for calls that Gemini did not make."""
    unsigned = {"google": {"thought_signature": "skip_thought_signature_validator"}}
    for message in messages:
        if "tool_calls" in message and not message.keys() & {"reasoning_details", "extra_content"}:
            message["tool_calls"][0].setdefault("extra_content", unsigned)
    return messages


def _with_no_user_after_a_tool(messages: list[Json]) -> list[Json]:
    spaced: list[Json] = []
    for message in messages:
        if message["role"] == "user" and spaced and spaced[-1]["role"] == "tool":
            spaced.append({"role": "assistant", "content": "OK"})
        spaced.append(message)
    return spaced


# By the maker's own model ids. Other hosts of the same weights name them differently, and may refuse these.
_DEMANDS: tuple[tuple[str, Callable[[list[Json]], list[Json]]], ...] = (
    (r"deepseek-(reasoner|v[4-9])", _with_reasoning_content),
    (r"(models/|google/)?gemini-[3-9]", _with_thought_signatures),
    (r"(mistral|ministral|magistral|devstral|codestral|pixtral)-", _with_no_user_after_a_tool),
)
