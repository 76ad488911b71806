"""A request's trip to its provider, and on to the next route while nothing has been answered."""

from contextlib import aclosing
from dataclasses import dataclass

from msgspec.structs import replace

from shared.billing.ledger import Attempt
from shared.billing.pricing import Usage
from shared.errors import GatewayError
from shared.gateway.context import RequestContext
from shared.gateway.relay import Relay
from shared.gateway.route_calls import RouteCall
from shared.providers.client import ProviderResponse, Providers, Unreachable
from shared.providers.cooldowns import Cooldowns
from shared.wire.failures import MISSHAPEN, ProviderFailure, unreadable
from shared.wire.json import encode
from shared.wire.usage_meter import UsageMeter


@dataclass(frozen=True, slots=True)
class OutputLimit:
    """The output limit that was held, beside the one that the caller set."""

    held: int = 0
    needed: bool = False
    asked: int | None = None

    def on(self, call: RouteCall) -> int | None:
        return (self.held or None) if self.needed or call.api_format.name == "messages" else None


class Forwarding:
    """Sends all of an answer but its end, which must wait for the settlement. It must be closed."""

    def __init__(
        self,
        providers: Providers,
        cooldowns: Cooldowns,
        context: RequestContext,
        calls: list[RouteCall],
        limit: OutputLimit,
    ) -> None:
        self.usage_meter = UsageMeter()
        self.stream = calls[0].caller_stream(self.usage_meter) if calls else None
        self.call: RouteCall | None = None  # the one that answered
        self._calls = calls
        self._providers = providers
        self._cooldowns = cooldowns
        self._context = context
        self._limit = limit
        self._answer: ProviderResponse | None = None
        self._relay: Relay | None = None
        self._body = b""

    async def run(self, account_id: str) -> None:
        error: GatewayError | None = None
        for call in sorted(
            self._calls, key=lambda call: self._cooldowns.is_cooling_down(call.route_id, account_id)
        ):
            try:
                body = self._prepare(call)
            except GatewayError as untranslatable:
                error = error or untranslatable
                continue
            try:
                await self._try(call, body)
            except (GatewayError, ProviderFailure) as failure:
                error = call.masked(failure) if isinstance(failure, ProviderFailure) else failure
                self._amend_attempt(error_code=error.code)
                if self.call or error.status in (400, 413):
                    break
                self._cooldowns.failed(call.route_id, account_id, surely_the_route=_surely_the_route(failure))
                await self.aclose()
            else:
                self._cooldowns.answered(call.route_id)
                return
        raise error or GatewayError("no_upstream_available", "This model has no route for this request.")

    def ending(self, usage: Usage) -> bytes:
        try:
            return self._relay.ending(usage) if self._relay else self._body
        except MISSHAPEN:
            raise unreadable() from None

    async def aclose(self) -> None:
        if self._answer:
            await self._answer.aclose()
            self._answer = None

    def _prepare(self, call: RouteCall) -> bytes:
        """The provider's request. The reply's headers say what it changes, in place of an earlier route's."""
        limit, response = self._limit.on(call), self._context.response
        body = encode(call.provider_request(limit))
        told = {
            "x-tokens-max-tokens": str(limit) if limit and limit != self._limit.asked else "",
            "x-tokens-dropped": ", ".join(call.dropped()),
        }
        response.headers = {name: value for name, value in (response.headers | told).items() if value}
        return body

    async def _try(self, call: RouteCall, body: bytes) -> None:
        self._context.attempts.append(Attempt(call.route.provider, call.route.model))
        headers = call.provider_headers()
        answer = self._answer = await self._providers.call(call.provider, call.api_format, body, headers)
        self._amend_attempt(status=answer.status, provider_request_id=answer.request_id)
        if not 200 <= answer.status < 300:
            raise await answer.failure()
        if self.stream is None:
            self._body = self._present(call, await answer.read(call.api_format.max_answer_bytes))
        self.call = call
        self._context.response.headers |= answer.passed_headers
        if self.stream:
            await self._pass_on(answer, call.relay(self.stream))

    def _present(self, call: RouteCall, body: bytearray) -> bytes:
        """An answer that cannot be handed over is not metered: the next route's may be."""
        try:
            answer = call.api_format.read_answer(body)
            presented = encode(call.present(answer))
            call.api_format.meter(answer, self.usage_meter)
        except MISSHAPEN:
            raise unreadable() from None
        return presented

    async def _pass_on(self, answer: ProviderResponse, relay: Relay) -> None:
        self._relay, response, broke_off = relay, self._context.response, None
        await response.write(b"")
        try:
            async with aclosing(answer.chunks()) as chunks:
                async for chunk in chunks:
                    if sendable := relay.feed(chunk):
                        await response.write(sendable)
                    if relay.ended:
                        break
        except GatewayError as error:
            broke_off = error
        await response.write(relay.flush())
        relay.check(broke_off)

    def _amend_attempt(self, **learned: object) -> None:
        attempts = self._context.attempts
        attempts[-1] = replace(attempts[-1], **learned)


def _surely_the_route(failure: GatewayError | ProviderFailure) -> bool:
    return failure.status == 401 if isinstance(failure, ProviderFailure) else isinstance(failure, Unreachable)
