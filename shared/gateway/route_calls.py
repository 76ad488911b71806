"""The ways in which a request can reach its model: each route, natively or through a translation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from shared.catalog.schema import Catalog, Format, Model, Provider, Route
from shared.errors import GatewayError
from shared.gateway.relay import Relay, TranslatingRelay
from shared.gateway.routes import routes_for
from shared.providers.cooldowns import RouteId
from shared.translate.registry import translator
from shared.translate.responses_to_chat.replay import without_our_items
from shared.translate.thinking_blocks import without_our_thinking
from shared.translate.translation import Target, Translation
from shared.wire.chat import takes_reasoning_parameters
from shared.wire.failures import MISSHAPEN, ProviderFailure
from shared.wire.format import ApiFormat, RouteOptions, Stream
from shared.wire.json import Json
from shared.wire.messages import DEFAULT_VERSION
from shared.wire.usage_meter import UsageMeter

# Reasoning that a translation made in an earlier turn, which a native provider would refuse.
_WITHOUT_OURS: dict[Format, Callable[[Json], Json]] = {
    "messages": without_our_thinking,
    "count_tokens": without_our_thinking,
    "responses": without_our_items,
}


@dataclass
class RouteCall:
    model: Model
    route: Route
    provider: Provider
    caller_format: ApiFormat
    api_format: ApiFormat  # the provider's
    request: Json  # the caller's
    anthropic_headers: dict[str, str]  # the caller's

    @property
    def native(self) -> bool:
        return self.api_format is self.caller_format

    @property
    def route_id(self) -> RouteId:
        return self.route.provider, self.provider.base_url, self.route.model, self.api_format.name

    @cached_property
    def translation(self) -> Translation | None:
        """Made only when asked for, so a route that is never needed costs nothing."""
        if self.native or (translate := translator(self.caller_format.name, self.api_format.name)) is None:
            return None
        with _blaming_the_request():
            target = Target(self.route.model, self.model.capabilities, self.model.cache_breakpoints)
            return translate(self.request, target)

    def provider_request(self, output_limit: int | None) -> Json:
        if self.translation:
            with _blaming_the_request():
                request = self.translation.request(output_limit)
        else:
            request = _WITHOUT_OURS.get(self.api_format.name, dict)(self.request)
        stated = self.route.reasoning_parameters
        options = RouteOptions(
            self.route.model,
            output_limit,
            reasons="reasoning" in self.model.capabilities,
            reasoning_parameters=takes_reasoning_parameters(self.route.model) if stated is None else stated,
        )
        return self.api_format.fit(request, options)

    def caller_stream(self, usage_meter: UsageMeter) -> Stream | None:
        """None where the answer comes in one piece."""
        stream = self.caller_format.stream
        return stream(self.request, usage_meter) if stream and self.request.get("stream") else None

    def relay(self, caller_stream: Stream) -> Relay:
        if self.translation and self.api_format.stream:
            source = self.api_format.stream(self.request, caller_stream.usage_meter)
            return TranslatingRelay(source, self.translation.stream(), caller_stream)
        return Relay(caller_stream)

    def present(self, answer: Json) -> Json:
        if self.translation:
            return self.translation.answer(answer)
        return self.api_format.present(answer, self.request)

    def provider_headers(self) -> dict[str, str]:
        if self.api_format.name not in ("messages", "count_tokens"):
            return {}
        version = {"anthropic-version": DEFAULT_VERSION}
        return version | self.anthropic_headers if self.native else self.anthropic_headers | version

    def dropped(self) -> list[str]:
        """What the last `provider_request` left out."""
        if self.translation is None:
            return []
        unsent = self.anthropic_headers.keys() - {"anthropic-version", *self.provider_headers()}
        return sorted({*self.translation.dropped, *unsent})

    def masked(self, failure: ProviderFailure) -> GatewayError:
        # A translation moves things, so only the top of a path means the same to the caller.
        fields = self.request if self.native else dict.fromkeys(self.request)
        betas = self.anthropic_headers.get("anthropic-beta", "")
        return failure.masked(fields, betas if self.caller_format.name == "messages" else None)


def route_calls_for(
    catalog: Catalog, model: Model, api_format: ApiFormat, request: Json, headers: dict[str, str]
) -> list[RouteCall]:
    return [
        RouteCall(model, route, catalog.providers[route.provider], api_format, spoken, request, headers)
        for route, spoken in routes_for(catalog, model, api_format)
    ]


@contextmanager
def _blaming_the_request() -> Iterator[None]:
    try:
        yield
    except MISSHAPEN:
        message = (
            "The request cannot be translated for this model: a field does not have its documented shape."
        )
        raise GatewayError("invalid_request", message) from None
