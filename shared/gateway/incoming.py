"""What the gateway reads of a caller's HTTP request."""

import asyncio

from starlette.requests import ClientDisconnect, Request

from shared.errors import GatewayError
from shared.gateway.compression import unpack
from shared.wire.request import MAX_BODY_BYTES, NO_MODEL

_MAX_ECHOED = 512


class Incoming(Request):
    def header(self, name: str) -> str:
        return self.headers.get(name, "").strip()

    @property
    def path(self) -> str:
        path: str = self.scope["path"]
        return path

    @property
    def speaks_anthropic(self) -> bool:
        return bool(self.header("anthropic-version")) or f"{self.path}/".startswith("/v1/messages/")

    @property
    def secret(self) -> str:
        scheme, _, token = self.header("authorization").partition(" ")
        if secret := (token.strip() if scheme.lower() == "bearer" else "") or self.header("x-api-key"):
            return secret
        raise GatewayError(
            "missing_api_key",
            "No API key was sent. Send it as 'Authorization: Bearer <key>' or in 'x-api-key'.",
        )

    @property
    def echoed(self) -> dict[str, str]:
        value = self.header("x-request-id")
        return {"x-request-id": value} if 0 < len(value) <= _MAX_ECHOED and is_plain(value) else {}

    def anthropic_headers(self) -> dict[str, str]:
        """The only headers of a caller that ever reach a provider."""
        headers = {
            "anthropic-version": self.header("anthropic-version"),
            "anthropic-beta": ",".join(self.headers.getlist("anthropic-beta")).strip(),
        }
        headers = {name: value for name, value in headers.items() if value}
        for name, value in headers.items():
            if not is_plain(value):
                raise GatewayError("invalid_request", f"The '{name}' header must be printable ASCII.")
        return headers

    async def json_body(self) -> bytes:
        media_type = self.header("content-type").partition(";")[0].strip().lower()
        if media_type != "application/json" and not media_type.endswith("+json"):
            message = f"{NO_MODEL}, but its body was not read: it lacks 'Content-Type: application/json'."
            raise GatewayError("invalid_request", message)
        body = await self._sent_body()
        encoding = self.header("content-encoding").lower()
        # API Gateway unpacks gzip itself, and may leave the header in place.
        if encoding in ("", "identity") or body[:100].lstrip().startswith(b"{"):
            return body
        body = await asyncio.to_thread(unpack, body, encoding, MAX_BODY_BYTES + 1)
        if len(body) > MAX_BODY_BYTES:
            raise _too_large()
        return body

    async def _sent_body(self) -> bytes:
        stated = self.header("content-length")
        if stated.isdecimal() and int(stated[:20]) > MAX_BODY_BYTES:
            raise _too_large()
        chunks, size = [], 0
        try:
            async for chunk in self.stream():
                chunks.append(chunk)
                size += len(chunk)
                if size > MAX_BODY_BYTES:
                    raise _too_large()
        except ClientDisconnect:
            raise GatewayError("invalid_request", "The connection closed before the body's end.") from None
        return b"".join(filter(None, chunks))  # a body that came in one chunk is not copied


def is_plain(value: str) -> bool:
    return value.isascii() and value.isprintable()


def _too_large() -> GatewayError:
    message = (
        f"The body is over the limit of {MAX_BODY_BYTES // 2**20} MB. Send less, or link to large files."
    )
    return GatewayError("request_entity_too_large", message)
