"""Calls to providers.

Requests go straight to httpx's transport. Its client would add a cookie jar for all callers to share,
and redirects that could carry the operator's credential elsewhere.
"""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from shared.catalog.schema import Provider
from shared.errors import GatewayError
from shared.providers.credentials import Credentials
from shared.wire.failures import ProviderFailure
from shared.wire.format import ApiFormat
from shared.wire.json import decode

# Below the idle limits of load balancers and NAT gateways, which drop a connection without a word.
_KEEP_ALIVE_S = 50
_DEAD_CONNECTION_S = 1  # a connection that fails later than this was alive, and the provider may have begun
_MAX_ERROR_BYTES = 2**20
_HEADERS = {"content-type": "application/json", "accept-encoding": "identity", "user-agent": "tokens-gateway"}
_REQUEST_ID_HEADERS = ("request-id", "x-request-id", "x-amzn-requestid", "apim-request-id")
_PASSED_HEADERS = ("cache-control", "retry-after")
_NETWORK_ERRORS = (httpx.HTTPError, aiohttp.ClientError, OSError)

_parse_url = lru_cache(maxsize=1024)(httpx.URL)


class Unreachable(GatewayError):
    """No connection was made, so the request cannot be the cause."""


class ProviderResponse:
    """A provider's response, whose body is still to be read. It must be closed."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self.status = response.status_code

    @property
    def request_id(self) -> str | None:
        return next(filter(None, map(self._header, _REQUEST_ID_HEADERS)), None)

    @property
    def passed_headers(self) -> dict[str, str]:
        return {name: value for name in _PASSED_HEADERS if (value := self._header(name))}

    async def chunks(self) -> AsyncGenerator[bytes, None]:
        try:
            async for chunk in self._response.aiter_bytes():
                yield chunk
        except _NETWORK_ERRORS as error:
            raise _timeout() if isinstance(error, httpx.TimeoutException) else cut_short() from None

    async def read(self, max_bytes: int) -> bytearray:
        body = bytearray()
        async with aclosing(self.chunks()) as chunks:
            async for chunk in chunks:
                body += chunk
                if len(body) > max_bytes:
                    message = f"The provider's answer is over {max_bytes // 2**20} MB. Ask for less at once."
                    raise GatewayError("upstream_error", message)
        return body

    async def failure(self) -> ProviderFailure:
        """The status alone tells enough where the body is a proxy's page, or does not arrive."""
        report = None
        with suppress(GatewayError, ValueError, RecursionError):
            report = decode(await self.read(_MAX_ERROR_BYTES))
        return ProviderFailure(report, self.status, _seconds(self._header("retry-after")))

    async def aclose(self) -> None:
        await self._response.aclose()

    def _header(self, name: str) -> str | None:
        value: str = self._response.headers.get(name, "")
        return value if 0 < len(value) <= 200 and value.isascii() and value.isprintable() else None


class Providers:
    def __init__(self, secrets: Callable[[str], str | None], connect_s: float, silence_s: float) -> None:
        self._credentials = Credentials(secrets)
        self._timeouts = {"timeout": {"connect": connect_s, "read": silence_s}}
        self._pool: _Pool | None = None

    async def call(
        self, provider: Provider, api_format: ApiFormat, body: bytes, headers: dict[str, str]
    ) -> ProviderResponse:
        url = provider.base_url.rstrip("/") + api_format.path
        anthropic = "anthropic-version" in headers
        headers = (
            _HEADERS | headers | await self._credentials.headers(provider, url, body, anthropic=anthropic)
        )
        request = httpx.Request(
            "POST", _parse_url(url), headers=headers, content=body, extensions=self._timeouts
        )
        if self._pool is None or self._pool.loop is not asyncio.get_running_loop():
            self._pool = _Pool()
        try:
            return ProviderResponse(await self._pool.send(request))
        except _NETWORK_ERRORS as error:
            if _never_connected(error):
                raise Unreachable(
                    "upstream_unreachable", "The provider cannot be reached. Try again."
                ) from None
            if isinstance(error, httpx.TimeoutException):
                raise _timeout() from None
            raise GatewayError(
                "upstream_unreachable", "The provider hung up unanswered. Try again."
            ) from None


class _Pool:
    """The connections of one event loop."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        limits = httpx.Limits(max_connections=None, keepalive_expiry=_KEEP_ALIVE_S)
        self._transport = AiohttpTransport(limits=limits)
        self._lifetime: AsyncGenerator[None, None] | None = None
        self._used: set[bytes] = set()  # the hosts to which a connection may be open

    async def send(self, request: httpx.Request) -> httpx.Response:
        """A connection can die while Lambda has the process frozen. That shows at once, and is no failure."""
        if self._lifetime is None:
            self._lifetime = self._until_the_loop_ends()
            await anext(self._lifetime)
        host, started = request.url.netloc, time.monotonic()
        try:
            response = await self._transport.handle_async_request(request)
        except httpx.ConnectError as error:
            was_used = host in self._used
            self._used.discard(host)
            if not was_used or _never_connected(error) or time.monotonic() > started + _DEAD_CONNECTION_S:
                raise
            response = await self._transport.handle_async_request(request)
        self._used.add(host)
        return response

    async def _until_the_loop_ends(self) -> AsyncGenerator[None, None]:
        """A loop closes its suspended generators as it shuts down, which needs no help from a server."""
        try:
            yield
        finally:
            await self._transport.aclose()


def cut_short() -> GatewayError:
    return GatewayError("upstream_error", "The provider's answer broke off before its end. Try again.")


def _timeout() -> GatewayError:
    return GatewayError("upstream_timeout", "The provider was silent for too long. Try again.")


def _never_connected(error: Exception) -> bool:
    return isinstance(error, httpx.ConnectTimeout) or isinstance(
        error.__cause__, aiohttp.ClientConnectorError
    )


def _seconds(retry_after: str | None) -> int | None:
    """`Retry-After` is a number of seconds or a date."""
    if retry_after is None:
        return None
    with suppress(ValueError, OverflowError):
        return max(1, math.ceil(float(retry_after)))
    with suppress(ValueError, OverflowError):
        return max(1, math.ceil(parsedate_to_datetime(retry_after).timestamp() - time.time()))
    return None
