"""Streaming loops as Lambda runs them, each in a process of its own, all on one store."""

import json
import threading

from starlette.responses import JSONResponse

from tests.runtime.sandbox import Sandbox, proxy_event
from tests.support.catalog import SECRETS
from tests.support.stack import HELLO
from tests.support.store import store_api
from tokens_cli.dev.server import Server
from tokens_cli.dev.template import TABLE_NAME


class Loops:
    def __init__(self, store, directory):
        self.store_fails = False
        self.store_failures = threading.Semaphore(0)
        self._store_api = store_api(store)
        self.store_server = Server().start(self._serve_store)
        self._directory = directory
        self._started = []

    def start(self, function="chat", **settings):
        variables = {"TOKENS_TABLE": TABLE_NAME, "TOKENS_STORE_ENDPOINT": self.store_server.url}
        log = self._directory / f"loop-{len(self._started)}.log"
        self._started.append(
            Sandbox(f"functions.{function}.handler", log, **variables, **SECRETS, **settings)
        )
        return self._started[-1]

    def close(self):
        for loop in self._started:
            loop.close()
        self.store_server.stop()

    async def _serve_store(self, scope, receive, send):
        if not self.store_fails:
            return await self._store_api(scope, receive, send)
        self.store_failures.release()
        return await JSONResponse({"__type": "InternalServerError"}, 500)(scope, receive, send)


def chat(customer, **fields):
    """An event for a streamed request that holds $0.10."""
    body = {"model": "test/chat", "messages": HELLO, "max_tokens": 100, "stream": True, **fields}
    return proxy_event("/v1/chat/completions", body, customer.secret)


def error_of(invocation):
    return invocation.status, json.loads(invocation.body)["error"]["code"]


def request_id(invocation):
    return invocation.prelude["headers"]["x-tokens-request-id"]


def logged(loop):
    return [json.loads(line) for line in loop.log.read_text().splitlines() if line.startswith("{")]
