"""Asks a provider to count a prompt's tokens, which Anthropic and OpenAI do for free."""

import asyncio
from dataclasses import dataclass, replace

from shared.errors import GatewayError
from shared.gateway.route_calls import RouteCall
from shared.providers.client import ProviderRequest, Providers
from shared.translate.registry import translation_targets
from shared.wire.bounds import Bounds
from shared.wire.failures import ProviderFailure
from shared.wire.format import ApiFormat
from shared.wire.json import Json, as_object, decode, encode, objects_in
from shared.wire.messages import MESSAGES
from shared.wire.responses import RESPONSES
from shared.wire.tools import runs_at_provider

_TIMEOUT_S = 10
_MAX_COUNT = 10**9
_MAX_ANSWER_BYTES = 2**16
_ANY_OUTPUT_LIMIT = 32_000  # a translation needs one, and leaves thinking out below 1,024


@dataclass(frozen=True, slots=True)
class _Counter:
    path: str  # below the format's own
    fields: tuple[str, ...]  # it refuses the others


_SHARED_FIELDS = ("model", "tools", "tool_choice")
_COUNTERS: dict[ApiFormat, _Counter] = {
    MESSAGES: _Counter(
        "/count_tokens",
        (*_SHARED_FIELDS, "messages", "system", "thinking", "output_config", "output_format"),
    ),
    RESPONSES: _Counter(
        "/input_tokens",
        (*_SHARED_FIELDS, "input", "instructions", "reasoning", "text", "parallel_tool_calls"),
    ),
}


def counting_call(call: RouteCall) -> RouteCall | None:
    """The same request in the format that this route can count, if there is one."""
    speaks = call.route.speaks or call.provider.speaks
    if call.api_format is MESSAGES:
        return call if "count_tokens" in speaks else None
    if call.provider.profile_name != "openai" or "responses" not in speaks:
        return None
    if call.api_format is RESPONSES:
        return call
    translatable = RESPONSES.name in translation_targets(call.caller_format.name, call.model)
    return replace(call, api_format=RESPONSES) if translatable else None


async def count_at_provider(providers: Providers, call: RouteCall) -> int | None:
    """None if the provider cannot count now, or cannot count this. The caller has a safe bound without it."""
    try:
        async with asyncio.timeout(_TIMEOUT_S), providers.call(_counting_request(call)) as answer:
            body = await answer.read(_MAX_ANSWER_BYTES)
            count = as_object(decode(body)).get("input_tokens") if answer.status == 200 else None
    except (GatewayError, ProviderFailure, TimeoutError, ValueError):
        return None
    return count if type(count) is int and 0 < count < _MAX_COUNT else None


def _counting_request(call: RouteCall) -> ProviderRequest:
    counter, sent = _COUNTERS[call.api_format], call.build(Bounds(_ANY_OUTPUT_LIMIT)).sent
    body: Json = {name: value for name, value in decode(sent.body).items() if name in counter.fields}
    # A counter may refuse a tool that the provider runs, so the caller allows for those separately.
    if any(map(runs_at_provider, tools := objects_in(body.get("tools")))):
        body["tools"] = [tool for tool in tools if not runs_at_provider(tool)]
        body.pop("tool_choice", None)
        for tool in body["tools"]:
            tool.pop("defer_loading", None)  # a tool search may load it during this request
    address, mark, query = sent.url.partition("?")
    return replace(sent, url=f"{address}{counter.path}{mark}{query}", body=encode(body))
