"""The embedded table, with the ways into it that only tests need."""

import msgspec
from moto.core.exceptions import JsonRESTError
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tokens_cli.dev.items import key_of
from tokens_cli.dev.store import EmbeddedStore

_MEDIA_TYPE = "application/x-amz-json-1.0"


class InspectableStore(EmbeddedStore):
    def items(self):
        with self._lock:
            rows = self._items._database.execute("SELECT item FROM items ORDER BY pk, sk")
            return [msgspec.msgpack.decode(packed) for (packed,) in rows]

    def load(self, items):
        """Puts many items at once, unchecked."""
        with self._lock:
            self._items.write({key_of(item): item for item in items})


def store_api(store: EmbeddedStore) -> ASGIApp:
    """Serves the table by DynamoDB's own protocol, for functions that run in other processes."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        operation = request.headers.get("x-amz-target", "").rpartition(".")[2]
        body = msgspec.json.decode(await request.body() or "{}")
        try:
            response = Response(msgspec.json.encode(store.answer(operation, body)), media_type=_MEDIA_TYPE)
        except JsonRESTError as error:
            response = Response(error.description, 400, media_type=_MEDIA_TYPE)
        await response(scope, receive, send)

    return app
