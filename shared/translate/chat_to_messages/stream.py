"""Messages events as chat chunks."""

from dataclasses import dataclass, field
from io import StringIO

from msgspec import Struct, structs

from shared.translate.chat_to_messages.answer import (
    Block,
    ChatWriter,
    ProviderMessage,
    finish_reason,
    usage_of,
)
from shared.translate.reading import read_answer
from shared.translate.thinking_blocks import THINKING_TYPES
from shared.wire.json import Json
from shared.wire.usage import merge_usage


class Delta(Struct):
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    partial_json: str | None = None
    stop_reason: str | None = None


class Event(Struct):
    type: str
    index: int = 0
    message: ProviderMessage | None = None
    content_block: Block | None = None
    delta: Delta | None = None
    usage: Json | None = None


@dataclass(slots=True)
class _Call:
    block: Block
    number: int  # chat counts calls, where Messages counts all blocks
    has_arguments: bool = False

    def add(self, delta: Delta) -> Json | None:
        if not delta.partial_json:
            return None
        self.has_arguments = True
        return self._arguments(delta.partial_json)

    def close(self) -> Json | None:
        return None if self.has_arguments else self._arguments(self.block.arguments)

    def _arguments(self, text: str) -> Json:
        return {"tool_calls": [{"index": self.number, "function": {"arguments": text}}]}


@dataclass(slots=True)
class _Thinking:
    """Its signature covers its whole text, so the two go out together when the block ends."""

    block: Block
    number: int
    text: StringIO = field(default_factory=StringIO)
    signature: str = ""

    def add(self, delta: Delta) -> Json | None:
        self.signature += delta.signature or ""
        self.text.write(delta.thinking or "")
        return {"reasoning_content": delta.thinking} if delta.thinking else None

    def close(self) -> Json:
        signature = self.signature or self.block.signature
        whole = structs.replace(self.block, thinking=self.text.getvalue(), signature=signature)
        return {"reasoning_details": [whole.detail(self.number)]}


class ChunksFromMessages:
    def __init__(self, writer: ChatWriter) -> None:
        self._writer = writer
        self._envelope: Json = {}
        self._open: dict[int, _Call | _Thinking] = {}
        self._calls = 0
        self._thoughts = 0
        self._stop_reason: str | None = None
        self._usage: Json = {}

    def feed(self, event: Json) -> list[Json]:
        read = read_answer(event, Event)
        chunks = [] if self._envelope else self._start(read.message)
        if delta := self._delta(read):
            chunks.append(self._chunk(delta))
        return chunks

    def finish(self) -> list[Json]:
        chunks = [] if self._envelope else self._start(None)
        chunks += [self._chunk(delta) for block in self._open.values() if (delta := block.close())]
        chunks.append(self._chunk({}, finish_reason(self._stop_reason, called=self._calls > 0)))
        if self._writer.wants_usage:
            chunks.append(self._envelope | {"choices": [], "usage": usage_of(self._usage)})
        return chunks

    def _start(self, message: ProviderMessage | None) -> list[Json]:
        self._envelope = self._writer.envelope("chat.completion.chunk", message.id if message else None)
        self._usage = (message and message.usage) or {}
        return [self._chunk({"role": "assistant", "content": ""})]

    def _delta(self, event: Event) -> Json | None:
        if event.type == "content_block_delta" and event.delta:
            if event.delta.text:
                return {"content": event.delta.text}
            # A block that is not open here is a server tool's, which the caller must not run.
            return self._open[event.index].add(event.delta) if event.index in self._open else None
        if event.type == "content_block_start" and event.content_block:
            return self._begin(event.index, event.content_block)
        if event.type == "content_block_stop" and event.index in self._open:
            return self._open.pop(event.index).close()
        if event.type == "message_delta":
            self._stop_reason = (event.delta and event.delta.stop_reason) or self._stop_reason
            self._usage = merge_usage(self._usage, event.usage)
        return None

    def _begin(self, index: int, block: Block) -> Json | None:
        if block.type == "tool_use":
            call = self._open[index] = _Call(block, self._calls)
            self._calls += 1
            return {"tool_calls": [{"index": call.number} | self._writer.tool_call(block, "")]}
        if block.type in THINKING_TYPES and self._writer.reasons:
            thinking = self._open[index] = _Thinking(block, self._thoughts)
            self._thoughts += 1
            return thinking.add(Delta(thinking=block.thinking))
        return {"content": block.text} if block.type == "text" and block.text else None

    def _chunk(self, delta: Json, reason: str | None = None) -> Json:
        return self._envelope | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
