"""The pool of connections to providers."""

import asyncio
import socket
import time
from collections.abc import AsyncGenerator

import aiohttp
import httpx
from aiohttp import AddrInfoType
from httpx_aiohttp import AiohttpTransport

# Load balancers and NAT gateways silently drop an idle connection. This is below their limits.
_KEEP_ALIVE_S = 50
# A connection is silent while a model thinks. Probes keep it open, and find a dead one in two minutes.
_TCP_PROBES = {"TCP_KEEPIDLE": _KEEP_ALIVE_S, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}
_DEAD_CONNECTION_S = 1  # a connection that fails later than this was alive, and the provider may have begun


class ConnectionPool(httpx.AsyncBaseTransport):
    def __init__(self) -> None:
        self._current: _LoopPool | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        """Connections belong to one event loop, and a buffered runtime may start another."""
        if self._current is None or self._current.loop is not asyncio.get_running_loop():
            self._current = _LoopPool()
        return await self._current.send(request)


class _LoopPool:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        tls = httpx.create_ssl_context()
        connector = aiohttp.TCPConnector(
            limit=0, keepalive_timeout=_KEEP_ALIVE_S, ssl=tls, socket_factory=_probing_socket
        )
        session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
        self._transport = AiohttpTransport(verify=tls, client=session)
        self._lifetime: AsyncGenerator[None, None] | None = None
        self._used: set[bytes] = set()  # the hosts to which a connection may be open

    async def send(self, request: httpx.Request) -> httpx.Response:
        """Sends again if a pooled connection fails at once: it died while Lambda had the process frozen."""
        if self._lifetime is None:
            self._lifetime = self._close_with_the_loop()
            await anext(self._lifetime)
        host, started = request.url.netloc, time.monotonic()
        try:
            response = await self._transport.handle_async_request(request)
        except httpx.ConnectError as error:
            was_used = host in self._used
            self._used.discard(host)
            if not was_used or never_connected(error) or time.monotonic() > started + _DEAD_CONNECTION_S:
                raise
            response = await self._transport.handle_async_request(request)
        self._used.add(host)
        return response

    async def _close_with_the_loop(self) -> AsyncGenerator[None, None]:
        """An event loop closes its suspended generators when it shuts down, under any server."""
        try:
            yield
        finally:
            await self._transport.aclose()


def never_connected(error: Exception) -> bool:
    return isinstance(error, httpx.ConnectTimeout) or isinstance(
        error.__cause__, aiohttp.ClientConnectorError
    )


def _probing_socket(address: AddrInfoType) -> socket.socket:
    family, kind, protocol, *_ = address
    opened = socket.socket(family, kind, protocol)
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _TCP_PROBES.items():
        if hasattr(socket, option):  # macOS has no TCP_KEEPIDLE
            opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return opened
