"""A stream of OpenAI's Responses events."""

import msgspec
from msgspec import Struct

from shared.billing.pricing import Usage
from shared.errors import GatewayError
from shared.wire import tool_uses
from shared.wire.error_shapes import openai_error
from shared.wire.failures import ProviderFailure
from shared.wire.for_caller import for_caller, under_alias
from shared.wire.from_events import responses_answer
from shared.wire.json import Json, as_object
from shared.wire.responses_reading import meter_item, meter_response
from shared.wire.sse import named
from shared.wire.stream import Stream
from shared.wire.usage import responses_usage
from shared.wire.usage_meter import UsageMeter

_TERMINAL = ("response.completed", "response.incomplete", "response.failed", "response.done")


class _DeltaEvent(Struct, gc=False):
    """Nearly every event of a stream. Any other event fails to decode as this."""

    type: str
    output_index: int
    delta: str
    sequence_number: int | None = None
    response: None = None
    error: None = None


_decode_delta = msgspec.json.Decoder(_DeltaEvent).decode


class ResponsesStream(Stream):
    def __init__(self, request: Json, meter: UsageMeter) -> None:
        super().__init__(request, meter)
        self._response: Json = {"object": "response", "model": self.alias, "output": []}
        self._sequence = -1  # of the last event sent
        self._last: Json | None = None
        self._had_error_event = False

    def relay(self, name: bytes, data: bytes) -> bytes:
        try:
            plain = _decode_delta(data)
        except ValueError:
            event = self.read(name, data)
            return b"" if event is None else self.frame(event)
        self.meter.wrote(len(plain.delta))
        self._sequence = plain.sequence_number or self._sequence + 1
        return named(plain.type.encode(), data)

    @property
    def complete(self) -> bool:
        return self._last is not None

    def closing_events(self, usage: Usage) -> list[Json]:
        if self._last is None:
            return []
        if self.meter.is_exact:
            return [self._last]
        return [self._last | {"response": self._last["response"] | {"usage": responses_usage(usage)}}]

    def as_answer(self, events: list[Json]) -> Json:
        return responses_answer(events)

    def error_ending(self, error: GatewayError, request_id: str) -> bytes:
        """The SDKs raise on an `error` event, and Codex waits for a failed response."""
        body = openai_error(error, request_id)
        told = {"code": error.code, "message": error.message}
        events = [
            {"type": "error", **told, "param": error.param, **body},
            {"type": "response.failed", "response": self._response | {"status": "failed", "error": told}},
        ]
        # A provider that sent only a failed response is passed on in the same way.
        if self._last and not self._had_error_event:
            del events[0]
        return b"".join(self.frame(event | {"sequence_number": self._sequence + 1}) for event in events)

    def ping(self) -> bytes:
        """Codex gives up on a stream of comments, so it gets OpenAI's own event, which cannot come first."""
        if self._sequence < 0:
            return super().ping()
        return self.frame({"type": "keepalive", "sequence_number": self._sequence})

    def frame(self, event: Json) -> bytes:
        self._response = as_object(event.get("response")) or self._response
        number = event.get("sequence_number")
        self._sequence = number if type(number) is int else self._sequence + 1
        return super().frame(event)

    def _read(self, name: bytes, event: Json) -> Json | None:
        kind = event.setdefault("type", name.decode())
        if name == b"error" or kind in ("error", "response.error") or event.get("error"):
            # The stream goes on being read, because a failed response with the usage may follow.
            self.failure, self._had_error_event = ProviderFailure(event), True
            return None
        if isinstance(delta := event.get("delta"), str):
            self.meter.wrote(len(delta))
            return event
        if kind == "response.output_item.added":
            meter_item(as_object(event.get("item")), self.meter)
        elif kind == "response.output_item.done":
            self.meter.tool_uses.update(tool_uses.in_responses_item(as_object(event.get("item"))))
        event = for_caller(event, self.alias)
        if response := as_object(event.get("response")):
            event["response"] = under_alias(response, self.alias) | {"error": None}
        if not response or kind not in _TERMINAL:
            return event
        self.ended, self._last, self._response = True, event, event["response"]
        if kind == "response.failed" or response.get("error"):
            self.failure = self.failure or ProviderFailure(response)
        meter_response(response, self.meter)
        return None
