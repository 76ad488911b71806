"""One request and its reply, with all that is learned on the way for the ledger and the log."""

import time
from dataclasses import dataclass, field

from shared.billing.ledger import Attempt, Entry
from shared.errors import GatewayError
from shared.gateway.billing import Caller
from shared.gateway.incoming import Incoming
from shared.gateway.response_writer import JSON, BrokenBody, ResponseWriter
from shared.wire.errors import ErrorShape, error_headers
from shared.wire.json import encode


@dataclass(slots=True)
class RequestContext:
    endpoint: str
    incoming: Incoming
    response: ResponseWriter
    error_shape: ErrorShape
    request_id: str = ""
    caller: Caller | None = None
    alias: str | None = None  # only one that the catalog knows: any other is the caller's text
    attempts: list[Attempt] = field(default_factory=list)
    entry: Entry | None = None
    error: GatewayError | None = None
    started_at: float = field(default_factory=time.monotonic)

    @property
    def duration_ms(self) -> int:
        return round((time.monotonic() - self.started_at) * 1000)

    def name(self, request_id: str) -> None:
        self.request_id = self.response.headers["x-tokens-request-id"] = request_id

    async def fail(self, error: GatewayError) -> None:
        self.error = error
        if self.response.started:
            raise BrokenBody(self.request_id) from None
        self.response.headers |= {"content-type": JSON, **error_headers(error)}
        await self.response.end(encode(self.error_shape(error, self.request_id)), error.status)
