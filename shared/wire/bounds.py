"""The limits that keep a provider's bill within what was held for the request."""

from dataclasses import dataclass

from shared.catalog.schema import Format
from shared.wire.json import Json, decode, encode
from shared.wire.request import parts_of
from shared.wire.tools import DEFAULT_TOOL_USES, TAKING_MAX_USES, declared_tools, name_of

_DEFAULT_FETCHED_TOKENS = 100_000


@dataclass(frozen=True, slots=True)
class Bounds:
    output_limit: int | None = None  # None for a request that runs no model
    tool_uses: int | None = None  # None unless the provider runs a tool that takes a bound

    def applied_to(self, body: Json, format_name: Format) -> Json:
        """A provider's request with every bound but the output limit, which its format sets."""
        if self.tool_uses is None:
            return body
        if format_name == "responses":
            return body | {"max_tool_calls": _lowered(body.get("max_tool_calls"), self.tool_uses)}
        # A tool can be declared at any depth, and the caller's request must stay as it is for other routes.
        bounded: Json = decode(encode(body))
        for tool in declared_tools(bounded, parts_of(bounded)):
            if (name := name_of(tool)) in TAKING_MAX_USES:
                tool["max_uses"] = _lowered(tool.get("max_uses"), self.tool_uses)
            if name == "web_fetch" and tool.get("max_content_tokens") is None:
                tool["max_content_tokens"] = _DEFAULT_FETCHED_TOKENS
        return bounded


def _lowered(asked: int | None, most: int) -> int:
    return min(DEFAULT_TOOL_USES if asked is None else int(asked), most)
