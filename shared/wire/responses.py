"""OpenAI's Responses, kept stateless: nothing is stored, so each request carries its whole conversation."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from shared.billing.pricing import Usage
from shared.errors import GatewayError
from shared.wire.errors import openai_error
from shared.wire.failures import ProviderFailure
from shared.wire.format import ApiFormat, RouteOptions, Stream, for_caller, under_alias
from shared.wire.json import Json, as_object, decode, objects_in
from shared.wire.sse import named
from shared.wire.usage import has_counts, read_openai_usage, tiers_in
from shared.wire.usage_meter import UsageMeter

_ENCRYPTED_REASONING = "reasoning.encrypted_content"
_TERMINAL = ("response.completed", "response.incomplete", "response.failed", "response.done")


class _PlainEvent(Struct, gc=False):
    """An event about one item. One about the whole response fails to decode as this."""

    type: str
    output_index: int
    sequence_number: int | None = None
    delta: object = None
    response: None = None
    error: None = None


_skim = msgspec.json.Decoder(_PlainEvent).decode


class ResponsesStream(Stream):
    def __init__(self, request: Json, usage_meter: UsageMeter) -> None:
        super().__init__(request, usage_meter)
        self._response: Json = {"object": "response", "model": self.alias, "output": []}
        self._sequence = -1  # of the last event sent
        self._last: Json | None = None
        self._announced = False  # whether the provider sent an `error` event

    def read(self, name: bytes, data: bytes) -> bytes:
        try:
            event = _skim(data)
        except msgspec.DecodeError:
            return self._read_closely(name, data)
        if isinstance(event.delta, str):
            self.usage_meter.wrote(len(event.delta))
        self._sequence = event.sequence_number or self._sequence + 1
        return named(event.type.encode(), data)

    @property
    def complete(self) -> bool:
        return self._last is not None

    def ending(self, usage: Usage) -> bytes:
        return self.frame(self._last) if self._last else b""

    def failing(self, error: GatewayError, request_id: str) -> bytes:
        """The SDKs raise on an `error` event, and Codex waits for a failed response."""
        body = openai_error(error, request_id)
        told = {"code": error.code, "message": error.message}
        events = [
            {"type": "error", **told, "param": error.param, **body},
            {"type": "response.failed", "response": self._response | {"status": "failed", "error": told}},
        ]
        # A provider's own failed response needs no announcement, unless the provider made one.
        if self._last and not self._announced:
            del events[0]
        return b"".join(self.frame(event | {"sequence_number": self._sequence + 1}) for event in events)

    def ping(self) -> bytes:
        """Codex gives up on a stream of comments. OpenAI's own event for this may not come first."""
        if self._sequence < 0:
            return super().ping()
        return self.frame({"type": "keepalive", "sequence_number": self._sequence})

    def frame(self, event: Json) -> bytes:
        self._response = as_object(event.get("response")) or self._response
        number = event.get("sequence_number")
        self._sequence = number if type(number) is int else self._sequence + 1
        return super().frame(event)

    def _read_closely(self, name: bytes, data: bytes) -> bytes:
        if data.strip() == b"[DONE]":
            self.ended = True
            return b""
        event: Json = {"type": name.decode()} | for_caller(as_object(decode(data or b"{}")), self.alias)
        if name == b"error" or event["type"] in ("error", "response.error") or event.get("error"):
            # A failed response may follow, with the usage.
            self.failure, self._announced = ProviderFailure(event), True
            return b""
        if isinstance(event.get("delta"), str):
            self.usage_meter.wrote(len(event["delta"]))
        if not (response := as_object(event.get("response"))):
            return self.frame(event)
        event["response"] = under_alias(response, self.alias) | {"error": None}
        if event["type"] not in _TERMINAL:
            return self.frame(event)
        self.ended, self._last, self._response = True, event, event["response"]
        if event["type"] == "response.failed" or response.get("error"):
            self.failure = self.failure or ProviderFailure(response)
        self.usage_meter.report(_usage(response), final=True, failed=self.failure is not None)
        return b""


class Responses(ApiFormat):
    name = "responses"
    path = "/responses"
    answer_field = "output"
    limit_fields = ("max_output_tokens",)
    stream = ResponsesStream

    def fit(self, request: Json, options: RouteOptions) -> Json:
        fitted: Json = super().fit(request, options) | {"store": False}
        include = fitted.get("include") or []
        reasons = options.reasons or options.reasoning_parameters
        if reasons and isinstance(include, list) and _ENCRYPTED_REASONING not in include:
            fitted["include"] = [*include, _ENCRYPTED_REASONING]
        if any(map(_is_stored_reasoning, objects_in(fitted.get("input")))):
            fitted["input"] = [_unlinked(item) for item in fitted["input"] if not _is_stored_reasoning(item)]
        return fitted

    def present(self, answer: Json, request: Json) -> Json:
        presented = super().present(answer, request)
        if answer.get("error"):
            error = ProviderFailure(answer).masked(request)
            presented["error"] = {"code": error.code, "message": error.message}
        return presented

    def _failed(self, answer: Json) -> bool:
        """A response that failed after using tokens is still an answer, and is charged."""
        usage = _usage(answer) or Usage()
        failed = answer.get("error") or answer.get("status") == "failed"
        return bool(failed) and not (usage.prompt or usage.output)

    def _usage(self, answer: Json) -> Usage | None:
        return _usage(answer)


def _usage(response: Json) -> Usage | None:
    if not has_counts(response.get("usage")):
        return None
    usage = read_openai_usage(response["usage"])
    # Opening a page and finding in it are calls of the same tool, but are not billed as searches.
    searches = sum(
        item.get("type") == "web_search_call"
        and item.get("status") != "failed"
        and as_object(item.get("action")).get("type", "search") == "search"
        for item in objects_in(response.get("output"))
    )
    return replace(usage, searches=usage.searches or searches, service_tiers=tiers_in(response))


def _is_stored_reasoning(item: object) -> bool:
    return as_object(item).get("type") == "reasoning" and not as_object(item).get("encrypted_content")


def _unlinked(item: object) -> object:
    """By its id the provider would tie an item to the reasoning that was dropped, and refuse it."""
    if isinstance(item, dict) and item.get("type", "message") in ("message", "function_call"):
        return {name: value for name, value in item.items() if name != "id"}
    return item


RESPONSES = Responses()
