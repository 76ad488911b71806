"""A provider's stream on its way to the caller: bytes in, bytes out."""

from itertools import chain

from shared.billing.pricing import Usage
from shared.errors import GatewayError
from shared.providers.client import cut_short
from shared.translate.translation import StreamTranslator
from shared.wire.failures import MISSHAPEN, unreadable
from shared.wire.format import Stream
from shared.wire.json import decode
from shared.wire.sse import MAX_EVENT_BYTES, Event, EventSplitter, EventTooLarge


class Relay:
    """Passes events on in the provider's own format."""

    def __init__(self, source: Stream) -> None:
        self._source = source
        self._splitter = EventSplitter()
        self._fault: GatewayError | None = None

    @property
    def ended(self) -> bool:
        return self._source.ended or self._fault is not None

    def feed(self, chunk: bytes) -> bytes:
        """All that can be sent now. The events before a faulty one still count."""
        sendable: list[bytes] = []
        try:
            self._pass_on(self._splitter.feed(chunk), sendable)
        except EventTooLarge:
            message = f"The provider sent an event over {MAX_EVENT_BYTES // 2**20} MB. Try again."
            self._fault = GatewayError("upstream_error", message)
        except (*MISSHAPEN, GatewayError):
            self._fault = unreadable()
        return b"".join(sendable)

    def flush(self) -> bytes:
        """Reads a last event that lacks its blank line. One that was cut off is only a stream cut short."""
        if self.ended:
            return b""
        sendable = self.feed(b"\n\n\n")
        self._fault = None
        return sendable

    def check(self, broke_off: GatewayError | None = None) -> None:
        """Raises unless the answer was whole. What happens to the connection after that does not matter."""
        if self._source.failure:
            raise self._source.failure
        if self._fault:
            raise self._fault
        if not self._source.complete:
            raise broke_off or cut_short()

    def ending(self, usage: Usage) -> bytes:
        return self._source.ending(usage)

    def _pass_on(self, events: list[Event], sendable: list[bytes]) -> None:
        source = self._source
        for name, data in events:
            sendable.append(source.read(name, data))
            if source.ended:
                break


class TranslatingRelay(Relay):
    """Meters the provider's events as they are, then passes on their translation."""

    def __init__(self, source: Stream, translator: StreamTranslator, target: Stream) -> None:
        super().__init__(source)
        self._translator = translator
        self._target = target

    def ending(self, usage: Usage) -> bytes:
        """Agents compact by the usage that they are told, so an estimate is passed on as a report."""
        report = [] if self._source.usage_meter.final else self._source.missing_report(usage)
        events = [*chain.from_iterable(map(self._translator.feed, report)), *self._translator.finish()]
        return b"".join(map(self._target.frame, events)) + self._target.terminator

    def _pass_on(self, events: list[Event], sendable: list[bytes]) -> None:
        source, translate, frame = self._source, self._translator.feed, self._target.frame
        for name, data in events:
            source.read(name, data)
            if source.ended:
                break
            if name != b"ping":
                sendable += map(frame, translate(decode(data)))
