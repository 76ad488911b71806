"""A provider's stream on its way to the caller: bytes in, bytes out."""

from itertools import chain

from shared.billing.pricing import Usage
from shared.errors import GatewayError
from shared.providers.client import AnswerTooLarge, cut_short
from shared.translate.translation import StreamTranslator
from shared.wire.failures import SHAPE_ERRORS, ProviderFailure, unreadable
from shared.wire.sse import MAX_EVENT_BYTES, Event, EventSplitter, EventTooLarge
from shared.wire.stop_sequences import StopFilter
from shared.wire.stream import Stream


class Relay:
    """Passes events on in the provider's own format."""

    def __init__(self, source: Stream, stop_filter: StopFilter | None = None) -> None:
        self.caller_stream = source
        self.ended = False
        self._source = source
        self._stop_filter = stop_filter
        self._splitter = EventSplitter()
        self._fault: GatewayError | None = None

    @property
    def failure(self) -> ProviderFailure | GatewayError | None:
        return self._source.failure or self._fault

    @property
    def complete(self) -> bool:
        return self._source.complete

    def feed(self, chunk: bytes) -> bytes:
        """All that can be sent now. The events before a faulty one are still sent."""
        sendable: list[bytes] = []
        try:
            self._pass_on(self._splitter.feed(chunk), sendable)
        except EventTooLarge:
            self._source.meter.wrote(MAX_EVENT_BYTES)
            self._fault = AnswerTooLarge("event", MAX_EVENT_BYTES, MAX_EVENT_BYTES)
        except (*SHAPE_ERRORS, GatewayError):
            self._fault = unreadable()
        self.ended = self._source.ended or self._fault is not None
        return self._cut(b"".join(sendable))

    def flush(self) -> bytes:
        """Reads a last event that lacks its blank line. If that event is cut off, it is ignored."""
        if self.ended:
            return b""
        sendable = self.feed(b"\n\n\n")
        self._fault = None
        return sendable

    def check(self) -> None:
        """Raises unless the answer was whole."""
        if failure := self.failure:
            raise failure
        if not self.complete:
            raise cut_short()

    def ending(self, usage: Usage) -> bytes:
        return self._cut(self._ending(usage))

    def _cut(self, events: bytes) -> bytes:
        return self._stop_filter.cut_stream(events) if self._stop_filter else events

    def _ending(self, usage: Usage) -> bytes:
        return self._source.ending(usage)

    def _pass_on(self, events: list[Event], sendable: list[bytes]) -> None:
        source = self._source
        for name, data in events:
            sendable.append(source.relay(name, data))
            if source.ended:
                break


class TranslatingRelay(Relay):
    """Meters the provider's events as they are, then passes on their translation."""

    def __init__(
        self,
        source: Stream,
        translator: StreamTranslator,
        caller_stream: Stream,
        stop_filter: StopFilter | None = None,
    ) -> None:
        super().__init__(source, stop_filter)
        self.caller_stream = caller_stream
        self._translator = translator

    def _ending(self, usage: Usage) -> bytes:
        closing = map(self._translator.feed, self._source.closing_events(usage))
        events = [*chain.from_iterable(closing), *self._translator.finish()]
        return b"".join(map(self.caller_stream.frame, events)) + self.caller_stream.terminator

    def _pass_on(self, events: list[Event], sendable: list[bytes]) -> None:
        source, translate, frame = self._source, self._translator.feed, self.caller_stream.frame
        for name, data in events:
            if (event := source.read(name, data)) is not None and name != b"ping":
                sendable += map(frame, translate(event))
            if source.ended:
                break
