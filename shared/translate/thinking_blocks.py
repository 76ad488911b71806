"""Anthropic's rules for the thinking blocks in a conversation's history."""

from typing import Any

from shared.translate.reading import without
from shared.translate.reasoning_state import is_ours
from shared.wire.json import Json, as_object, objects_in

THINKING_TYPES = ("thinking", "redacted_thinking")


def without_our_thinking(body: Json) -> Json:
    """Removes the thinking blocks that a translation made earlier, which Anthropic would reject."""
    messages = body.get("messages")
    if not isinstance(messages, list) or not any(map(_has_ours, messages)):
        return body
    kept = []
    for message in messages:
        if not _has_ours(message):
            kept.append(message)
        elif content := [block for block in message["content"] if not _is_ours(as_object(block))]:
            kept.append(message | {"content": content})
    body = body | {"messages": kept}
    if as_object(body.get("thinking")).get("type") == "enabled" and loop_lacks_thinking(kept):
        return with_thinking_off(body)
    return body


def loop_lacks_thinking(messages: list[Any]) -> bool:
    """Whether a tool loop is running that began without thinking. Thinking cannot start partway."""
    opening: list[Json] | None = None
    for message in reversed(objects_in(messages)):
        blocks = objects_in(message.get("content"))
        if message.get("role") == "assistant":
            opening = blocks
        elif message.get("role") == "user" and all(block.get("type") != "tool_result" for block in blocks):
            break
    return opening is not None and not any(map(is_thinking, opening[:1]))


def forces_a_call(body: Json) -> bool:
    """Whether a Messages request forces a tool call, which Anthropic refuses beside a thinking budget."""
    return as_object(body.get("tool_choice")).get("type") in ("any", "tool")


def is_thinking(block: Json) -> bool:
    return block.get("type") in THINKING_TYPES


def _has_ours(message: object) -> bool:
    message = as_object(message)
    return message.get("role") == "assistant" and any(map(_is_ours, objects_in(message.get("content"))))


def _is_ours(block: Json) -> bool:
    return is_thinking(block) and is_ours(block.get("signature") or block.get("data"))


def with_thinking_off(body: Json) -> Json:
    """Also removes any edit that clears old thinking, which Anthropic refuses when thinking is off."""
    body = without(body, "thinking")
    management = as_object(body.get("context_management"))
    if edits := objects_in(management.get("edits")):
        others = [edit for edit in edits if not str(edit.get("type")).startswith("clear_thinking")]
        body["context_management"] = management | {"edits": others}
    return body
