"""The endpoints that call a model. `Inference._generate` is the whole path of a paid request."""

import asyncio
from concurrent.futures import Executor
from functools import partial

import httpx
from fastapi import FastAPI

from shared.billing.ledger import Outcome
from shared.billing.money import usd_text
from shared.deployment import Deployment
from shared.gateway.app import api_app
from shared.gateway.billing import Caller
from shared.gateway.context import RequestContext
from shared.gateway.forwarding import Forwarded, Forwarder, Outgoing
from shared.gateway.gateway import Endpoint, Gateway
from shared.gateway.holding import hold
from shared.gateway.model_request import ModelRequest, check_request
from shared.gateway.settlement import Settlement
from shared.gateway.stopping import is_stopping
from shared.gateway.timing import Timing
from shared.providers.client import Providers
from shared.providers.cooldowns import Cooldowns
from shared.providers.credentials import Credentials
from shared.wire.bounds import Bounds
from shared.wire.estimate import rough_count
from shared.wire.format import ApiFormat
from shared.wire.json import encode
from shared.wire.request import parse
from shared.wire.usage_meter import ExpectedUsage

_COUNT_S = 20  # a provider that counts more slowly than this is not worth waiting for
_LAST_WRITE_S = 0.2  # how long a gateway that is stopping waits for a caller to read


class Inference:
    """`transport` replaces the network to providers, and `executor` the threads that call the store."""

    def __init__(
        self,
        deployment: Deployment,
        transport: httpx.AsyncBaseTransport | None = None,
        executor: Executor | None = None,
    ) -> None:
        self._gateway = Gateway(deployment, executor)
        self._timing = timing = Timing.from_settings(deployment.settings)
        credentials = Credentials(deployment.secrets, deployment.secret_is_cached)
        providers = Providers(credentials, timing.connect_s, timing.silence_s, transport)
        cooldowns = Cooldowns(deployment.clock, timing.rest_s)
        self._forwarder = Forwarder(providers, cooldowns, self._gateway.monitor)

    def app(self, routes: dict[str, ApiFormat]) -> FastAPI:
        """Serves each format at its path."""
        endpoints = {("POST", path): self._endpoint(api_format) for path, api_format in routes.items()}
        return api_app(self._gateway, endpoints)

    def _endpoint(self, api_format: ApiFormat) -> Endpoint:
        handle = partial(self._generate if api_format.billed else self._count, api_format)
        return Endpoint(self._gateway, api_format.name, handle, api_format.error_body)

    async def _generate(self, api_format: ApiFormat, context: RequestContext) -> None:
        gateway, timing, response = self._gateway, self._timing, context.response
        caller, request = await self._read(api_format, context)

        deadline = timing.deadline(context.incoming.scope)
        held = await hold(gateway, caller, request, context.request_id, gateway.wall_time(deadline.final))

        outgoing = Outgoing(
            context.request_id,
            caller.key.account_id,
            request.calls,
            held.bounds,
            held.expected,
            deadline.for_answer,
        )
        response.stream = api_format.new_stream(request.body) if api_format.streams(request.body) else None
        with response.kept_alive(timing.first_byte_s, timing.ping_s):
            forwarded = await self._forwarder.forward(outgoing, response)

        entry = held.admission.entry(_outcome(context, forwarded))
        context.attempts, context.error, context.entry = forwarded.attempts, forwarded.error, entry
        async with Settlement(gateway, entry, deadline.for_settling, timing.settle_retry_s):
            response.headers["x-tokens-cost-usd"] = usd_text(entry.charge_nanos)  # too late for a stream
            await _finish(context, forwarded)

    async def _count(self, api_format: ApiFormat, context: RequestContext) -> None:
        """Free. If no provider can count now, the gateway estimates, unless a provider rejects the prompt."""
        gateway = self._gateway
        caller, request = await self._read(api_format, context)
        await gateway.in_thread(gateway.billing.count, caller, request.catalog, request.alias)
        deadline = asyncio.get_running_loop().time() + _COUNT_S
        outgoing = Outgoing(
            context.request_id, caller.key.account_id, request.calls, Bounds(), ExpectedUsage(), deadline
        )
        forwarded = await self._forwarder.forward(outgoing, context.response)
        context.attempts = forwarded.attempts
        if forwarded.error and forwarded.error.status not in (400, 413):
            context.response.headers["x-tokens-estimated"] = "true"
            forwarded = Forwarded(None, encode({"input_tokens": rough_count(request.body, request.parts)}))
        if forwarded.error:
            raise forwarded.error
        await _finish(context, forwarded)

    async def _read(self, api_format: ApiFormat, context: RequestContext) -> tuple[Caller, ModelRequest]:
        caller = await self._gateway.authenticate(context)
        body = parse(await context.incoming.json_body())
        catalog = await self._gateway.catalog()
        context.alias = body["model"] if body["model"] in catalog.active_models else None
        return caller, check_request(api_format, catalog, body, context.incoming.anthropic_headers())


def _outcome(context: RequestContext, forwarded: Forwarded) -> Outcome:
    error, first_output_at = forwarded.error, forwarded.first_output_at
    return Outcome(
        context.endpoint,
        error.status if error else 200,
        forwarded.usage,
        estimated=forwarded.estimated,
        error_code=error.code if error else None,
        streamed=context.response.stream is not None,
        duration_ms=context.duration_ms,
        attempts=forwarded.attempts,
        finish_reason=forwarded.finish_reason,
        first_output_ms=None if first_output_at is None else context.ms_until(first_output_at),
    )


async def _finish(context: RequestContext, forwarded: Forwarded) -> None:
    """Sends the end of the response. Then raises the cancellation that was put off, if there was one."""
    ending = context.fail(forwarded.error) if forwarded.error else context.response.end(forwarded.ending)
    if not is_stopping():
        return await ending
    await asyncio.gather(asyncio.wait_for(ending, _LAST_WRITE_S), return_exceptions=True)
    raise asyncio.CancelledError
