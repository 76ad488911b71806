"""An HTTP response, parsed by httptools as its bytes arrive."""

import httptools


class HttpResponse:
    """The parser calls the `on_` methods."""

    def __init__(self) -> None:
        self.status = 0
        self.headers: dict[str, str] = {}
        self.parts: list[bytes] = []  # of the body
        self.complete = False
        self.keeps_connection = False
        self.on_body = self.parts.append
        self._parser = httptools.HttpResponseParser(self)

    def feed(self, received: bytes) -> None:
        self._parser.feed_data(received)
        if self.complete:
            del self._parser  # it refers back to this object, which would keep a large body in memory

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode().lower()] = value.decode()

    def on_headers_complete(self) -> None:
        self.status = self._parser.get_status_code()

    def on_message_complete(self) -> None:
        self.complete = self.status >= 200  # a response such as `100 Continue` is followed by the real one
        self.keeps_connection = self.complete and self._parser.should_keep_alive()
