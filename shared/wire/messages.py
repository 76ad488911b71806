"""Anthropic's Messages, and its count of a prompt's tokens."""

import msgspec
from msgspec import Struct

from shared.billing.pricing import Usage
from shared.errors import GatewayError
from shared.wire.errors import anthropic_error
from shared.wire.failures import ProviderFailure, unreadable
from shared.wire.format import ApiFormat, RouteOptions, Stream, for_caller, under_alias
from shared.wire.json import Json, as_object, decode
from shared.wire.sse import named
from shared.wire.usage import has_counts, merge_usage, read_messages_usage
from shared.wire.usage_meter import UsageMeter, characters_in

DEFAULT_VERSION = "2023-06-01"
MIN_THINKING_BUDGET = 1024


class _Delta(Struct, gc=False):
    text: str = ""
    thinking: str = ""
    partial_json: str = ""


class _BlockDelta(Struct, gc=False, tag="content_block_delta"):
    """Nearly all of a stream. Any other event fails to decode as this."""

    index: int
    delta: _Delta


_skim = msgspec.json.Decoder(_BlockDelta).decode


class MessagesStream(Stream):
    def __init__(self, request: Json, usage_meter: UsageMeter) -> None:
        super().__init__(request, usage_meter)
        self._usage: Json = {}
        self._started = False
        self._stopped = False
        self._last: Json = {"type": "message_stop"}

    def read(self, name: bytes, data: bytes) -> bytes:
        try:
            delta = _skim(data).delta
        except msgspec.DecodeError:
            return self._read_closely(name, data)
        self.usage_meter.wrote(len(delta.text or delta.thinking or delta.partial_json))
        return named(b"content_block_delta", data)

    @property
    def complete(self) -> bool:
        return self._stopped or (self._started and self.ended)

    def ending(self, usage: Usage) -> bytes:
        return self.frame(self._last)

    def failing(self, error: GatewayError, request_id: str) -> bytes:
        return self.frame(anthropic_error(error, request_id))

    def ping(self) -> bytes:
        return self.frame({"type": "ping"})

    def _read_closely(self, name: bytes, data: bytes) -> bytes:
        if data.strip() == b"[DONE]":
            self.ended = True
            return b""
        event: Json = {"type": name.decode()} | for_caller(as_object(decode(data or b"{}")), self.alias)
        match "error" if name == b"error" or event.get("error") else event["type"]:
            case "error":
                self.ended, self.failure = True, ProviderFailure(event)
                return b""
            case "message_start":
                self._started = True
                event["message"] = under_alias(event["message"], self.alias)
                self._report(event["message"].get("usage"), final=False)
            case "content_block_start":
                self.usage_meter.wrote(characters_in(event.get("content_block")))
            case "message_delta":
                self._stopped = self._stopped or bool(as_object(event.get("delta")).get("stop_reason"))
                usage = as_object(event.get("usage"))
                self._report(usage, final=usage.get("output_tokens") is not None)
            case "message_stop":
                self.ended, self._last = True, event
                return b""
        return self.frame(event)

    def _report(self, usage: object, *, final: bool) -> None:
        self._usage = merge_usage(self._usage, usage)
        if has_counts(self._usage):
            self.usage_meter.report(read_messages_usage(self._usage), final=final or self.usage_meter.final)


class _Anthropic(ApiFormat):
    def error_body(self, error: GatewayError, request_id: str) -> Json:
        return anthropic_error(error, request_id)

    def _usage(self, answer: Json) -> Usage | None:
        return read_messages_usage(answer["usage"]) if has_counts(answer.get("usage")) else None


class Messages(_Anthropic):
    name = "messages"
    path = "/messages"
    answer_field = "content"
    limit_fields = ("max_tokens",)
    stream = MessagesStream

    def output_limit(self, request: Json) -> int:
        limit = super().output_limit(request)
        if limit is None or request.get("max_tokens") is None:
            message = "'max_tokens' is required, as a positive integer."
            raise GatewayError("invalid_request", message, param="max_tokens")
        return limit

    def fit(self, request: Json, options: RouteOptions) -> Json:
        """A thinking budget must stay below a limit that we lowered."""
        fitted = super().fit(request, options)
        limit, thinking = fitted["max_tokens"], as_object(request.get("thinking"))
        budget = thinking.get("budget_tokens")
        if type(budget) is int and limit <= budget and limit < request["max_tokens"]:
            smaller = thinking | {"budget_tokens": max(MIN_THINKING_BUDGET, limit // 2)}
            fitted["thinking"] = smaller if limit > MIN_THINKING_BUDGET else {"type": "disabled"}
        return fitted


class CountTokens(_Anthropic):
    name = "count_tokens"
    path = "/messages/count_tokens"
    answer_field = "input_tokens"

    def present(self, answer: Json, request: Json) -> Json:
        if type(answer["input_tokens"]) is not int:
            raise unreadable()
        return for_caller(answer, request["model"])


MESSAGES = Messages()
COUNT_TOKENS = CountTokens()
