"""uvicorn's set-up, and a server that runs an app on loopback from a thread of its own."""

import asyncio
import socket
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Self

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from tokens_cli.failure import ExitCode, Failure

HOST = "127.0.0.1"
_KEEP_ALIVE_S = 600  # longer than clients keep an idle connection, so none is closed as it is reused
_LAST_WRITE_S = 0.5  # for a cancelled request to settle and tell its caller


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        message = f"Cannot listen on {host}, port {port}: {cause}. Pass another --port."
        raise Failure(message, ExitCode.CONFLICT) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def uvicorn_config(app: ASGIApp, **options: Any) -> uvicorn.Config:
    """The apps write their own log lines, so uvicorn writes only its errors."""
    return uvicorn.Config(
        app,
        interface="asgi3",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        **options,
    )


class Server:
    """The port is taken at once, so that `url` is known before the app is made. Port 0 picks a free one."""

    def __init__(self, port: int = 0) -> None:
        self._socket = listen(HOST, port)
        self.url = url_of(self._socket)
        self._thread: threading.Thread | None = None
        self._stopping: Future[float] = Future()

    def start(self, app: ASGIApp) -> Self:
        config = uvicorn_config(_quiet_when_cancelled(app), lifespan="off")  # as on Lambda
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
