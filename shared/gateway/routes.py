"""Which of a model's routes can serve a format."""

from shared.catalog.schema import Catalog, Model, Route
from shared.catalog.traits import Traits
from shared.translate.registry import translation_targets
from shared.wire.format import ApiFormat
from shared.wire.formats import FORMATS
from shared.wire.json import Json, as_object


def routes_for(catalog: Catalog, model: Model, api_format: ApiFormat) -> list[tuple[Route, ApiFormat]]:
    """Each route that can serve this format, with the format to speak there. Native ones come first."""
    if catalog.embeds(model) != api_format.embeds:
        return []
    targets = translation_targets(api_format.name, model) if api_format.translatable else []
    formats = (api_format, *(FORMATS[name] for name in targets))
    best = [
        (route, spoken)
        for route in model.routes
        if (spoken := next((each for each in formats if each.name in catalog.speaks(route)), None))
    ]
    return sorted(best, key=lambda pair: pair[1] is not api_format)


def needs_responses(request: Json, traits: Traits) -> bool:
    """Whether chat would refuse this chat or Messages request, or serve it only without reasoning."""
    if not traits.serves_chat:
        return True
    if traits.tools_in_chat == "always" or not request.get("tools"):
        return False
    if traits.tools_in_chat == "never":
        return True
    if effort := request.get("reasoning_effort") or as_object(request.get("output_config")).get("effort"):
        return bool(effort != "none")
    thinks = as_object(request.get("thinking")).get("type") in ("enabled", "adaptive")
    return thinks or traits.tools_in_chat == "without_reasoning"
