"""Blocking POSTs to one address, over connections that are kept open.

Every request makes three store calls. With urllib3 in place of this, they took over a quarter of a small
request's CPU. This follows no redirect, and never sends a request twice.
"""

import select
import socket
import ssl
from collections import deque
from contextlib import suppress
from urllib.parse import urlsplit
from weakref import finalize

from shared.http_response import HttpResponse

_CONNECT_S = 1
_SILENCE_S = 3
_READ_BYTES = 2**16


class SocketPool:
    """Safe in threads. It has as many connections as there have been calls at once."""

    def __init__(self, url: str, ca_file: str | None = None) -> None:
        parts = urlsplit(url)
        self.host, self.path = parts.netloc, parts.path or "/"
        self._tls = ssl.create_default_context(cafile=ca_file) if parts.scheme == "https" else None
        self._address = parts.hostname, parts.port or (443 if self._tls else 80)
        self._idle: deque[socket.socket] = deque()
        finalize(self, _close_all, self._idle)

    def post(self, headers: dict[str, str], body: bytes) -> HttpResponse:
        """Raises `OSError` or `httptools.HttpParserError`."""
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        head = f"POST {self.path} HTTP/1.1\r\n{lines}content-length: {len(body)}\r\n\r\n"
        connection, response = self._connection(), HttpResponse()
        try:
            connection.sendall(head.encode() + body)
            while not response.complete and (received := connection.recv(_READ_BYTES)):
                response.feed(received)
        finally:
            if response.keeps_connection:
                self._idle.append(connection)
            else:
                connection.close()
        if not response.status:
            raise ConnectionResetError("The server hung up unanswered.")
        return response

    def _connection(self) -> socket.socket:
        with suppress(IndexError):  # none is idle
            while _was_closed(connection := self._idle.pop()):
                connection.close()
            return connection
        connection = socket.create_connection(self._address, _CONNECT_S)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            connection = self._tls.wrap_socket(connection, server_hostname=self._address[0])
        connection.settimeout(_SILENCE_S)
        return connection


def _was_closed(idle: socket.socket) -> bool:
    """An idle connection has something to read only if the server has closed it."""
    poll = select.poll()
    poll.register(idle, select.POLLIN)
    return bool(poll.poll(0))


def _close_all(connections: deque[socket.socket]) -> None:
    for connection in connections:
        connection.close()
