"""What is read in the same way from a Responses answer and from its stream."""

from shared.wire.json import Json, as_object, objects_in
from shared.wire.usage import tiers_in
from shared.wire.usage_meter import UsageMeter, characters_in


def meter_item(item: Json, meter: UsageMeter) -> None:
    """Any item but an empty message is output, even reasoning that is hidden."""
    meter.wrote(characters_in(item) or item.get("type", "message") != "message")


def meter_response(response: Json, meter: UsageMeter) -> None:
    """Meters a response that has ended. Its items are counted here unless a stream has counted them."""
    items = objects_in(response.get("output"))
    if not meter.pieces:
        for item in items:
            meter_item(item, meter)
    meter.searches = sum(map(_is_search, items))
    meter.service_tiers = tiers_in(response)
    meter.finished(as_object(response.get("incomplete_details")).get("reason") or response.get("status"))
    meter.record(response.get("usage"))


def _is_search(item: Json) -> bool:
    """Opening a page and finding in it are calls of the same tool, but are not billed as searches."""
    return (
        item.get("type") == "web_search_call"
        and item.get("status") != "failed"
        and as_object(item.get("action")).get("type", "search") == "search"
    )
