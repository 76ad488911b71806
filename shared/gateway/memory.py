"""Bounds the memory of the requests that one process runs at once, by making large ones wait their turn.

A request takes memory in three steps: while its body arrives, once that is parsed, and for a large answer.
Each step has a limit of its own and they are taken in that order, so no two requests wait for each other.
"""

import asyncio
import gc
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager

from shared.errors import GatewayError
from shared.gateway.incoming import Incoming
from shared.gateway.shared_limit import SharedLimit
from shared.wire.format import ApiFormat
from shared.wire.json import Json
from shared.wire.request import MAX_BODY_BYTES, MAX_VALUES, most_values, parse

_DEFAULT_MB = 256
_SMALL_BYTES = 2**16  # a body up to this size never waits
_WAIT_S = 30  # at each step
_UPLOAD_S = 120
_COLLECT_EVERY_BYTES = 64 * 2**20

_COPIES = 3  # of a body: parsed, encoded for the provider, and in the socket's buffer
_BYTES_PER_VALUE = 100
_BYTES_PER_VECTOR = 80_000  # 3,072 numbers, as text


class RequestMemory:
    def __init__(self, settings: Mapping[str, str]) -> None:
        total = int(settings.get("TOKENS_REQUEST_MEMORY_MB", _DEFAULT_MB)) * 2**20
        self._arriving = SharedLimit(total // 4, per_account=total // 8)
        self._parsed = SharedLimit(total, per_account=total // 2)
        self._answers = SharedLimit(total, per_account=total // 2)
        self._uncollected_bytes = 0

    @asynccontextmanager
    async def parsed_body(
        self, incoming: Incoming, account_id: str, api_format: ApiFormat
    ) -> AsyncIterator[Json]:
        """Reads and parses the body once there is room for it. The room is kept until the block ends."""

        async def take(limit: SharedLimit, size_bytes: int, until: ExitStack) -> None:
            if size_bytes:
                await limit.take(account_id, size_bytes, _WAIT_S)
                until.callback(limit.release, account_id, size_bytes)

        with ExitStack() as request:
            with ExitStack() as upload:
                await take(self._arriving, _arriving_bytes(incoming), until=upload)
                raw = await _upload(incoming)
                parsed_bytes = _parsed_bytes(raw)
                await take(self._parsed, parsed_bytes, until=request)
            self._collect_garbage_before(parsed_bytes)
            body = parse(raw)
            del raw
            if api_format.embeds and isinstance(inputs := body.get("input"), list):
                await take(self._answers, len(inputs) * _BYTES_PER_VECTOR, until=request)
            yield body

    def _collect_garbage_before(self, new_bytes: int) -> None:
        """A failed request's body stays in a reference cycle with its traceback.

        Python collects cycles by the number of objects and not by their size, so large ones would pile up.
        """
        self._uncollected_bytes += new_bytes
        if self._uncollected_bytes > _COLLECT_EVERY_BYTES:
            self._uncollected_bytes = 0
            gc.collect()


async def _upload(incoming: Incoming) -> bytes:
    """A caller who stops sending must not keep its room."""
    try:
        async with asyncio.timeout(_UPLOAD_S):
            return await incoming.json_body()
    except TimeoutError:
        raise GatewayError(
            "invalid_request", f"The body did not arrive within {_UPLOAD_S} seconds."
        ) from None


def _arriving_bytes(incoming: Incoming) -> int:
    """A compressed body, or one of no stated length, may turn out to be as large as any."""
    stated = incoming.header("content-length")
    if not stated.isdecimal() or incoming.header("content-encoding"):
        return MAX_BODY_BYTES
    size = int(stated[:20])
    return size if _SMALL_BYTES < size <= MAX_BODY_BYTES else 0  # a larger one is refused unread


def _parsed_bytes(raw: bytes) -> int:
    if len(raw) <= _SMALL_BYTES:
        return 0
    return _COPIES * len(raw) + _BYTES_PER_VALUE * min(most_values(raw), MAX_VALUES)
