"""Many streams at once, from one event loop."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

import aiohttp
import uvloop

from bench.work import Work


@dataclass(frozen=True)
class Caller:
    url: str
    headers: dict[str, str]


def run_streams(callers: Sequence[Caller], work: Work, spread_s: float) -> list[float]:
    """Starts a stream for each caller, evenly over `spread_s`. Returns the waits for their first events."""

    async def stream(session: aiohttp.ClientSession, caller: Caller, delay_s: float) -> float:
        await asyncio.sleep(delay_s)
        began = time.perf_counter()
        async with session.post(caller.url + work.path, data=work.body, headers=caller.headers) as response:
            first = await response.content.readany()
            wait_s = time.perf_counter() - began
            work.check(caller.url, response.status, first + await response.read())
        return wait_s

    async def run() -> list[float]:
        step_s = spread_s / len(callers)
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            return await asyncio.gather(
                *(stream(session, each, n * step_s) for n, each in enumerate(callers))
            )

    return uvloop.run(run())
