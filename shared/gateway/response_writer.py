"""The response to a caller, who may have gone: the work goes on regardless."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from starlette.types import Message, Send

JSON = "application/json"
EVENTS = "text/event-stream; charset=utf-8"


class BrokenBody(Exception):
    """An unstreamed answer failed after its 200 had gone. A body that breaks off is the one way to say so."""


class ResponseWriter:
    def __init__(self, send: Send) -> None:
        self.headers = {"content-type": JSON}
        self.started = False
        self._send = send
        self._gone = False
        self._turn = asyncio.Lock()  # an answer and its pings come from two tasks
        self._time = asyncio.get_running_loop().time
        self._last_sent = self._time()

    async def write(self, body: bytes) -> None:
        """The first call fixes the status at 200, and sends the headers."""
        async with self._turn:
            await self._start(200)
            if body:
                await self._deliver({"type": "http.response.body", "body": body, "more_body": True})

    async def end(self, body: bytes, status: int = 200) -> None:
        if not self.started:
            self.headers["content-length"] = str(len(body))
        await self._start(status)
        await self._deliver({"type": "http.response.body", "body": body})

    @asynccontextmanager
    async def kept_alive(
        self, filler: Callable[[], bytes], first_byte_s: float, every_s: float
    ) -> AsyncIterator[None]:
        """Fills each silence. The first byte is put off for long, because it fixes the status."""

        async def fill_silences() -> None:
            while True:
                wait_s = self._last_sent + (every_s if self.started else first_byte_s) - self._time()
                await (asyncio.sleep(min(wait_s, every_s)) if wait_s > 0 else self.write(filler()))

        task = asyncio.create_task(fill_silences())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _start(self, status: int) -> None:
        if not self.started:
            self.started = True
            headers = [(name.encode(), value.encode()) for name, value in self.headers.items()]
            await self._deliver({"type": "http.response.start", "status": status, "headers": headers})

    async def _deliver(self, message: Message) -> None:
        self._last_sent = self._time()
        if self._gone:
            return
        try:
            await self._send(message)
        except OSError:
            self._gone = True
