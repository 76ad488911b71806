"""Which of a model's routes can serve a format."""

from shared.catalog.schema import Catalog, Format, Model, Route
from shared.wire.chat import CHAT
from shared.wire.format import ApiFormat
from shared.wire.messages import MESSAGES

_TRANSLATED_TO: dict[Format, tuple[ApiFormat, ...]] = {
    "chat": (MESSAGES,),
    "messages": (CHAT,),
    "responses": (CHAT, MESSAGES),
}


def routes_for(catalog: Catalog, model: Model, api_format: ApiFormat) -> list[tuple[Route, ApiFormat]]:
    """Each route that can serve this format, with the format to speak there. Native ones come first."""
    if catalog.embeds(model) != (api_format.name == "embeddings"):
        return []
    translates = api_format.name != "responses" or model.bridge_responses
    wires = (api_format, *(_TRANSLATED_TO.get(api_format.name, ()) if translates else ()))
    best = [
        (route, spoken)
        for route in model.routes
        if (spoken := next((each for each in wires if each.name in catalog.speaks(route)), None))
    ]
    return sorted(best, key=lambda pair: pair[1] is not api_format)
