"""An ASGI app on a loopback port, served from a thread of its own."""

import asyncio
import socket
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Self

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

HOST = "127.0.0.1"
_KEEP_ALIVE_S = 600  # longer than clients keep an idle connection, so none is closed as it is reused
_LAST_WRITE_S = 0.5  # for a cancelled request to settle and tell its caller


class Server:
    """The port is taken at once, so that `url` is known before the app is made. Port 0 picks a free one."""

    def __init__(self, port: int = 0) -> None:
        self._socket = socket.create_server((HOST, port))
        self.url = f"http://{HOST}:{self._socket.getsockname()[1]}"
        self._thread: threading.Thread | None = None
        self._stopping: Future[float] = Future()

    def start(self, app: ASGIApp) -> Self:
        config = uvicorn.Config(
            _quiet_when_cancelled(app),
            interface="asgi3",
            lifespan="off",  # as on Lambda
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_S,
        )
        config.load()
        self._thread = threading.Thread(target=self._run, args=(config,), daemon=True)
        self._thread.start()
        return self

    def stop(self, grace_s: float = 0) -> None:
        """Requests that are running get `grace_s` to end."""
        if not self._stopping.done():
            self._stopping.set_result(grace_s)
        if self._thread:
            self._thread.join()
        self._socket.close()

    def _run(self, config: uvicorn.Config) -> None:
        with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
            runner.run(self._serve(config))

    async def _serve(self, config: uvicorn.Config) -> None:
        # uvicorn's own `serve` polls and sleeps its way to a stop, which would cost each test 0.2 s.
        server = uvicorn.Server(config)
        server.lifespan = config.lifespan_class(config)
        await server.startup([self._socket])
        grace_s = await asyncio.wrap_future(self._stopping)
        for listener in server.servers:
            listener.close()
        running = server.server_state.tasks
        await _wait(running, grace_s)
        for request in running:
            request.cancel()
        await _wait(running, _LAST_WRITE_S)
        # This also frees a request that is waiting to write to a caller who has stopped reading.
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        await _wait(running, None)


async def _wait(requests: set[asyncio.Task[None]], most_s: float | None) -> None:
    if requests:
        await asyncio.wait(requests, timeout=most_s)


def _quiet_when_cancelled(app: ASGIApp) -> ASGIApp:
    """Only `stop` cancels a request, and uvicorn would log that as a crash."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(asyncio.CancelledError):
            await app(scope, receive, send)

    return serve
