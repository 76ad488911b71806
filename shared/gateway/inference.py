"""The one path of a request to a model: authenticate, hold, forward, meter, settle."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial

from fastapi import FastAPI

from shared.billing.pricing import Estimate, Usage
from shared.catalog.schema import Catalog, Model
from shared.deployment import Deployment
from shared.errors import GatewayError
from shared.gateway.app import api_app
from shared.gateway.billed_request import BilledRequest
from shared.gateway.billing import Caller
from shared.gateway.context import RequestContext
from shared.gateway.forwarding import Forwarding, OutputLimit
from shared.gateway.gateway import Endpoint, Gateway
from shared.gateway.route_calls import RouteCall, route_calls_for
from shared.gateway.timing import Timing
from shared.providers.client import Providers
from shared.providers.cooldowns import Cooldowns
from shared.wire.estimate import estimate_usage, rough_count
from shared.wire.format import ApiFormat
from shared.wire.isolation import check_isolation, check_server_tools
from shared.wire.json import Json, encode
from shared.wire.messages import COUNT_TOKENS
from shared.wire.request import parse, parts_of

_COUNT_S = 20  # a provider that counts more slowly than this is not worth waiting for


@dataclass(frozen=True, slots=True)
class ParsedRequest:
    """A request that is well formed, from a known caller, for a known model."""

    caller: Caller
    catalog: Catalog
    alias: str
    model: Model
    request: Json
    parts: list[Json]
    calls: list[RouteCall]


class Inference:
    def __init__(self, deployment: Deployment) -> None:
        self._gateway = Gateway(deployment)
        self._timing = Timing.from_settings(deployment.settings)
        self._cooldowns = Cooldowns(deployment.clock, self._timing.rest_s)
        self._providers = Providers(deployment.secrets, self._timing.connect_s, self._timing.silence_s)

    def app(self, routes: dict[str, ApiFormat]) -> FastAPI:
        """Serves each format at its path."""
        endpoints = {("POST", path): self._endpoint(api_format) for path, api_format in routes.items()}
        return api_app(self._gateway, endpoints)

    def _endpoint(self, api_format: ApiFormat) -> Endpoint:
        async def handle(context: RequestContext) -> None:
            parsed = await self._parse(context, api_format)
            if api_format is COUNT_TOKENS:
                await self._count(context, parsed)
            else:
                await self._run_billed(context, api_format, parsed)

        return Endpoint(self._gateway, api_format.name, handle, api_format.error_body)

    async def _parse(self, context: RequestContext, api_format: ApiFormat) -> ParsedRequest:
        caller = await self._gateway.authenticate(context)
        request = parse(await context.incoming.json_body())
        catalog = await self._gateway.catalog()
        alias = request["model"]
        if (model := catalog.active_models.get(alias)) is None:
            message = (
                f"There is no model named {alias[:100]!r}. GET /v1/models lists those that this key can call."
            )
            raise GatewayError("model_not_found", message, param="model")
        context.alias = alias
        calls = route_calls_for(catalog, model, api_format, request, context.incoming.anthropic_headers())
        if not calls and (api_format is not COUNT_TOKENS or catalog.embeds(model)):
            message = (
                f"{alias} does not serve /v1{api_format.path}. GET /v1/models lists each model's endpoints."
            )
            raise GatewayError("endpoint_not_supported_for_model", message, param="model")
        parts = parts_of(request)
        check_isolation(request, parts, api_format.name, model.price)
        return ParsedRequest(caller, catalog, alias, model, request, parts, calls)

    async def _count(self, context: RequestContext, parsed: ParsedRequest) -> None:
        """Free. A provider that cannot count now is no reason to fail, but one that rejects the prompt is."""
        gateway, response = self._gateway, context.response
        await gateway.in_thread(gateway.billing.count, parsed.caller, parsed.catalog, parsed.alias)
        forwarding = Forwarding(self._providers, self._cooldowns, context, parsed.calls, OutputLimit())
        try:
            async with aclosing(forwarding), asyncio.timeout(_COUNT_S):
                await forwarding.run(parsed.caller.key.account_id)
            count = forwarding.ending(Usage())
        except (GatewayError, TimeoutError) as error:
            if isinstance(error, GatewayError) and error.status in (400, 413):
                raise
            response.headers["x-tokens-estimated"] = "true"
            count = encode({"input_tokens": rough_count(parsed.request, parsed.parts)})
        await response.end(count)

    async def _run_billed(
        self, context: RequestContext, api_format: ApiFormat, parsed: ParsedRequest
    ) -> None:
        gateway, deadline = self._gateway, self._timing.deadline(context.incoming.scope)
        estimate = _estimate(api_format, parsed)
        ends_at = gateway.deployment.clock() + deadline.final - asyncio.get_running_loop().time()
        admit = partial(
            gateway.billing.admit, parsed.caller, context.request_id, parsed.catalog, parsed.alias
        )
        admission = await gateway.in_thread(admit, estimate, ends_at)
        approval = admission.approval
        limit = OutputLimit(
            approval.output_limit, approval.needs_limit, api_format.output_limit(parsed.request)
        )
        forwarding = Forwarding(self._providers, self._cooldowns, context, parsed.calls, limit)
        async with aclosing(forwarding):
            await BilledRequest(gateway, self._timing, deadline, context, admission, estimate).run(forwarding)


def _estimate(api_format: ApiFormat, parsed: ParsedRequest) -> Estimate:
    estimate = estimate_usage(api_format, parsed.request, parsed.parts, parsed.model)
    # Making the translation here refuses a malformed request before anything is held or counted.
    if parsed.calls[0].translation:
        return replace(estimate, searches=0)
    check_server_tools(parsed.request)
    return estimate
