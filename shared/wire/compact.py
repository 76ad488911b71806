"""OpenAI's `/responses/compact`, which shortens a conversation. Routes that speak Responses serve it."""

from shared.wire.format import RouteOptions
from shared.wire.json import Json
from shared.wire.responses import Responses

# It shares most fields with Responses, but takes none of these.
_UNKNOWN_FIELDS = ("store", "include", "stream")


class Compact(Responses):
    """It takes no output limit, so the model's maximum is held for it."""

    path = "/responses/compact"
    limit_fields = ()
    stream = None
    translatable = False

    def fit(self, request: Json, options: RouteOptions) -> Json:
        fitted = super().fit(request, options)
        return {name: value for name, value in fitted.items() if name not in _UNKNOWN_FIELDS}


COMPACT = Compact()
