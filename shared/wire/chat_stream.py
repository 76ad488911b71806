"""A stream of chat or completions chunks."""

import re

import msgspec
from msgspec import Struct

from shared.billing.pricing import Usage
from shared.errors import GatewayError
from shared.wire.chat_reading import cites_the_web, error_in, holds_error, usage_in
from shared.wire.errors import openai_error
from shared.wire.failures import ProviderFailure
from shared.wire.format import Stream, under_alias
from shared.wire.json import Json, as_object, decode, encode, objects_in
from shared.wire.sse import unnamed
from shared.wire.usage import chat_usage, tiers_in
from shared.wire.usage_meter import UsageMeter, characters_in


class _Function(Struct, gc=False):
    arguments: str | None = None


class _Call(Struct, gc=False):
    function: _Function


class _Delta(Struct, gc=False):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: tuple[_Call, ...] | None = None
    refusal: None = None
    annotations: None = None


class _Choice(Struct, gc=False):
    delta: _Delta
    index: int = 0
    finish_reason: None = None
    error: None = None


class _PlainChunk(Struct, gc=False):
    """A chunk that only carries some of the answer. Any other fails to decode as this."""

    model: str
    choices: tuple[_Choice]
    usage: None = None
    x_groq: None = None
    error: None = None
    cost: None = None


_skim = msgspec.json.Decoder(_PlainChunk).decode


class ChatStream(Stream):
    terminator = unnamed(b"[DONE]")

    def __init__(self, request: Json, usage_meter: UsageMeter) -> None:
        super().__init__(request, usage_meter)
        self._wants_usage = bool(as_object(request.get("stream_options")).get("include_usage"))
        self._owes_usage = self._wants_usage
        self._head: Json = {}  # what all chunks share, for those that we add
        self._provider_model: str | None = None
        self._renaming = (b"", b"")
        self._finished: dict[int, bool] = {}  # by choice
        self._calling: set[int] = set()
        self._tiers: tuple[str, ...] = ()
        self._cited = False
        self._latest_usage: tuple[Usage, int] | None = None  # with how many pieces it covers

    def read(self, name: bytes, data: bytes) -> bytes:
        try:
            chunk = _skim(data)
        except msgspec.DecodeError:
            return self._read_closely(name, data)
        if chunk.model != self._provider_model or self._renaming[0] not in data:
            return self._read_closely(name, data)
        choice = chunk.choices[0]
        delta = choice.delta
        written = len(delta.content or delta.reasoning_content or delta.reasoning or "")
        if delta.tool_calls:
            self._calling.add(choice.index)
            written += sum(len(call.function.arguments or " ") for call in delta.tool_calls)
        self.usage_meter.wrote(written)
        self._finished.setdefault(choice.index, False)
        return unnamed(data.replace(*self._renaming))

    @property
    def complete(self) -> bool:
        return bool(self._finished) and (self.ended or all(self._finished.values()))

    def ending(self, usage: Usage) -> bytes:
        """Agents wait for a finish reason, which a few providers never give."""
        unfinished: list[Json] = [
            {"index": index, "delta": {}, "finish_reason": "tool_calls" if index in self._calling else "stop"}
            for index, finished in self._finished.items()
            if not finished
        ]
        added: list[Json] = [{"choices": unfinished}] if unfinished else []
        if self._owes_usage:
            added += self.missing_report(usage)
        return b"".join(self.frame(self._head | chunk) for chunk in added) + self.terminator

    def missing_report(self, usage: Usage) -> list[Json]:
        return [{"choices": [], "usage": chat_usage(usage)}]

    def failing(self, error: GatewayError, request_id: str) -> bytes:
        return self.frame(openai_error(error, request_id))

    def frame(self, event: Json) -> bytes:
        return unnamed(encode(event))

    def _read_closely(self, name: bytes, data: bytes) -> bytes:
        if data.strip() == b"[DONE]":
            self.ended = True
            self._meter(None)
            return b""
        chunk = as_object(decode(data or b"{}"))
        choices = objects_in(chunk.get("choices"))
        failed = name == b"error" or holds_error(chunk)
        if not failed:
            for choice in choices:
                self._read_choice(choice)
        self._tiers = tiers_in(chunk) or self._tiers
        usage = usage_in(chunk, self._tiers, cited=self._cited)
        if failed:
            self.ended, self.failure = True, ProviderFailure(error_in(chunk))
            self.usage_meter.report(usage if self.usage_meter.pieces else None, final=True, failed=True)
            return b""
        self._meter(usage)
        return self._present(chunk, data)

    def _meter(self, usage: Usage | None) -> None:
        """Usage may come with, after or just before the finish. It is final if no output follows it.

        Some providers pad every chunk with zeros, so zeros never replace an earlier report.
        """
        if usage and (usage.prompt or usage.output or not self._latest_usage):
            self._latest_usage = usage, self.usage_meter.pieces
        if self._latest_usage:
            usage, pieces_then = self._latest_usage
            self.usage_meter.report(usage, final=self.complete and pieces_then == self.usage_meter.pieces)

    def _read_choice(self, choice: Json) -> None:
        index = choice["index"] if type(choice.get("index")) is int else 0
        delta = as_object(choice.get("delta"))
        self.usage_meter.wrote(characters_in(delta or choice))
        self._finished[index] = self._finished.get(index, False) or bool(choice.get("finish_reason"))
        self._cited = self._cited or cites_the_web(delta)
        if delta.get("tool_calls"):
            self._calling.add(index)

    def _present(self, chunk: Json, data: bytes) -> bytes:
        model = chunk.get("model")
        if model != self._provider_model and isinstance(model, str):
            self._learn_renaming(model, data)
        chunk = under_alias(chunk, self.alias)
        self._head |= {name: chunk[name] for name in ("id", "object", "created", "model") if name in chunk}
        if not chunk.get("usage"):
            return self.frame(chunk)
        if self._wants_usage:
            self._owes_usage = bool(chunk.get("choices")) and not self.usage_meter.final
            return self.frame(chunk)
        del chunk["usage"]
        return self.frame(chunk) if chunk.get("choices") else b""

    def _learn_renaming(self, model: str, data: bytes) -> None:
        """From here on the name is swapped in the bytes. Text cannot match: its quotes are escaped."""
        if field := re.search(rb'"model"\s*:\s*' + re.escape(encode(model)), data):
            self._provider_model, self._renaming = model, (field[0], b'"model":' + encode(self.alias))
