"""The limits that keep a provider's bill within what was held for the request."""

from dataclasses import dataclass

from shared.wire.json import Json


@dataclass(frozen=True, slots=True)
class Bounds:
    output_limit: int | None = None  # None for a request that runs no model

    def applied_to(self, body: Json) -> Json:
        """A provider's request with every bound but the output limit, which its format sets."""
        return body
