"""A Messages answer as a chat answer."""

import time
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from shared.translate.chat_to_messages.reasoning import redacted_detail, signed_detail
from shared.translate.names import Renaming, made_up_id
from shared.translate.reading import given, read_answer
from shared.translate.thinking_blocks import THINKING_TYPES
from shared.wire.json import Json, encode
from shared.wire.usage import chat_usage, read_messages_usage, reasoning_tokens

_FINISH_REASONS: dict[str | None, str] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "stop",  # as any `stop`, it becomes `tool_calls` when there are calls
    "pause_turn": "stop",
    "compaction": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "server_timeout": "length",
    "refusal": "content_filter",
    "schema_enforcement_failed": "content_filter",  # chat's only way to say that an answer is not to be used
}


class Block(Struct):
    type: str
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None

    @property
    def arguments(self) -> str:
        return encode(self.input or {}).decode()

    def detail(self, index: int) -> Json:
        if self.type == "redacted_thinking":
            return redacted_detail(self.data or "", index)
        return signed_detail(self.thinking or "", self.signature or "", index)


class ProviderMessage(Struct):
    content: list[Block]
    id: str | None = None
    stop_reason: str | None = None
    usage: Json | None = None


@dataclass(frozen=True, slots=True)
class ChatWriter:
    """What the request said about the answer that it expects."""

    alias: str
    names: Renaming
    reasons: bool
    wants_usage: bool  # at the end of a stream

    def envelope(self, kind: str, message_id: str | None) -> Json:
        completion_id = f"chatcmpl-{message_id}" if message_id else made_up_id("chatcmpl-")
        return {"id": completion_id, "object": kind, "created": int(time.time()), "model": self.alias}

    def tool_call(self, block: Block, arguments: str) -> Json:
        function = {"name": self.names.for_caller(block.name or ""), "arguments": arguments}
        return {"id": block.id or made_up_id("call_"), "type": "function", "function": function}


def whole_answer(body: Json, writer: ChatWriter) -> Json:
    answer = read_answer(body, ProviderMessage)
    text = "".join(block.text or "" for block in answer.content if block.type == "text")
    calls = [writer.tool_call(block, block.arguments) for block in answer.content if block.type == "tool_use"]
    thoughts = [block for block in answer.content if writer.reasons and block.type in THINKING_TYPES]
    message = {"role": "assistant", "content": text or (None if calls else ""), "refusal": None} | given(
        tool_calls=calls or None,
        reasoning_content="".join(block.thinking or "" for block in thoughts) or None,
        reasoning_details=[block.detail(index) for index, block in enumerate(thoughts)] or None,
    )
    reason = finish_reason(answer.stop_reason, called=bool(calls))
    return writer.envelope("chat.completion", answer.id) | {
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": reason}],
        "usage": usage_of(answer.usage or {}),
    }


def finish_reason(stop_reason: str | None, *, called: bool) -> str:
    reason = _FINISH_REASONS.get(stop_reason, "stop")
    return "tool_calls" if called and reason == "stop" else reason


def usage_of(messages_usage: Json) -> Json:
    return chat_usage(read_messages_usage(messages_usage), reasoning_tokens(messages_usage))
