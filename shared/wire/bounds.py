"""The limits that keep a provider's bill within what was held for the request."""

from dataclasses import dataclass

from shared.wire.json import Json, decode, encode
from shared.wire.request import parts_of
from shared.wire.tools import DEFAULT_TOOL_USES, TAKING_MAX_USES, declared_tools, name_of

_DEFAULT_FETCHED_TOKENS = 100_000


@dataclass(frozen=True, slots=True)
class Bounds:
    output_limit: int | None = None  # None for a request that runs no model
    tool_uses: int | None = None  # None unless the provider runs a tool that takes a bound


def with_max_tool_calls(request: Json, most_uses: int) -> Json:
    """Responses has one bound for all of a request's tools."""
    return request | {"max_tool_calls": _lowered(request.get("max_tool_calls"), most_uses)}


def with_max_uses(request: Json, most_uses: int) -> Json:
    """Messages has a bound on each tool."""
    # A tool can be declared at any depth, and the caller's request must stay as it is for other routes.
    bounded: Json = decode(encode(request))
    for tool in declared_tools(bounded, parts_of(bounded)):
        if (name := name_of(tool)) in TAKING_MAX_USES:
            tool["max_uses"] = _lowered(tool.get("max_uses"), most_uses)
        if name == "web_fetch" and tool.get("max_content_tokens") is None:
            tool["max_content_tokens"] = _DEFAULT_FETCHED_TOKENS
    return bounded


def _lowered(asked: int | None, most: int) -> int:
    return min(DEFAULT_TOOL_USES if asked is None else int(asked), most)
