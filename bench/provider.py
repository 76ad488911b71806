"""A loopback provider that sends one prepared answer, so that its own work is no part of a measurement."""

import asyncio
import re
import socket
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from multiprocessing import Pipe, get_context
from multiprocessing.connection import Connection

import uvloop


@dataclass(frozen=True)
class Answer:
    """One JSON body, or events that each go in an HTTP chunk of their own."""

    body: bytes = b""
    events: tuple[bytes, ...] = ()
    gap_s: float = 0  # between events; with none they are written at once

    @cached_property
    def writes(self) -> list[bytes]:
        kind = b"text/event-stream" if self.events else b"application/json"
        head = b"HTTP/1.1 200 OK\r\ncontent-type: %s\r\ntransfer-encoding: chunked\r\n\r\n" % kind
        chunks = [b"%x\r\n%s\r\n" % (len(part), part) for part in self.events or [self.body]]
        chunks[0] = head + chunks[0]
        chunks[-1] += b"0\r\n\r\n"
        return chunks if self.gap_s else [b"".join(chunks)]


class Provider:
    """It has a process of its own, so that many streams do not delay the store in the benchmark's."""

    def __init__(self) -> None:
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._answers, theirs = Pipe()
        get_context("spawn").Process(target=_run, args=(listener, theirs), daemon=True).start()

    def _set_answer(self, answer: Answer) -> None:
        self._answers.send(answer)
        self._answers.recv()

    answer = property(fset=_set_answer)


def _run(listener: socket.socket, answers: Connection) -> None:
    answer = Answer()

    async def respond(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            # LiteLLM asks for a list of models as it starts. That request has no body, and gets no answer.
            while length := re.search(rb"(?i)content-length: *(\d+)", await reader.readuntil(b"\r\n\r\n")):
                await reader.readexactly(int(length[1]))
                for piece in answer.writes:
                    writer.write(piece)
                    await asyncio.sleep(answer.gap_s)
                    await writer.drain()

    async def serve() -> None:
        server = await asyncio.start_server(respond, sock=listener, backlog=1024)
        await server.serve_forever()

    threading.Thread(target=uvloop.run, args=(serve(),), daemon=True).start()
    with suppress(EOFError):  # the benchmark has finished with this provider
        while True:
            answer = answers.recv()
            answers.send("ready")
