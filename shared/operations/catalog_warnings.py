"""Warnings about a catalog that is valid but probably has a mistake."""

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from shared.billing.pricing import Usage, applied_rates
from shared.catalog.price_groups import catalog_for
from shared.catalog.route_traits import family_id, is_of_a_known_family, route_traits
from shared.catalog.schema import Catalog, Model, Price, Route
from shared.catalog.tool_names import WEB_SEARCH, tool_name
from shared.wire.tools import needs_a_price

# A caller cannot ask for these cache lives unless the price has a rate for them.
_LONG_CACHES = ("cache_write_1h", "cache_write_12h")


class _Loss(NamedTuple):
    item: str  # a rate's name, or a tool's
    when: str
    price: Decimal
    cost: Decimal


def catalog_warnings(catalog: Catalog) -> list[str]:
    return [
        f"models.{alias}: {warning}"
        for alias, model in catalog.active_models.items()
        for route in model.routes
        for warning in (
            *_prices_below_cost(catalog, alias, route),
            *_route_mistakes(catalog, alias, model, route),
        )
    ]


def _prices_below_cost(catalog: Catalog, alias: str, route: Route) -> Iterator[str]:
    """One warning for the list price, and one for each price group that has further losses."""
    if route.cost is None:
        return
    model, provider = catalog.models[alias], catalog.providers[route.provider]
    searches = route_traits(alias, model, route, provider).always_searches
    lost_at_list_price: set[str] = set()
    for group in (None, *catalog.price_groups):
        if (offered := catalog_for(catalog, group).models.get(alias)) is None:
            continue
        first: dict[str, _Loss] = {}
        for loss in (
            *_token_losses(offered.price, route.cost),
            *_tool_losses(offered.price, route.cost, searches),
        ):
            if loss.item not in lost_at_list_price:
                first.setdefault(loss.item, loss)
        if first:
            whose = f"the price for the group {group}" if group else "the price"
            yield f"{whose} is below the cost at {route.provider}: {'; '.join(map(_words, first.values()))}."
        if group is None:
            lost_at_list_price.update(first)


def _token_losses(price: Price, cost: Price) -> Iterator[_Loss]:
    """Compares the rates that a request would really meet, in each service tier and for each prompt size."""
    long_caches = {name: 1 for name in _LONG_CACHES if getattr(price, name) is not None}
    thresholds = sorted({tier.above for tier in (*price.long_context, *cost.long_context)})
    for tier in (None, *price.service_tiers):
        factors = [each.service_tiers.get(tier or "", Decimal(1)) for each in (price, cost)]
        for above in (0, *thresholds):
            # One token of each other kind brings the prompt to just above the threshold.
            plain = max(1, above - 1 - len(long_caches))
            usage = Usage(plain, output=1, cache_read=1, cache_write=1, **long_caches)  # type: ignore[arg-type]
            charged, paid = (applied_rates(each, usage).per_million_tokens for each in (price, cost))
            when = (f" above {above:,} tokens" if above else "") + (f" in the tier {tier}" if tier else "")
            for item, rate in charged.items():
                if rate * factors[0] < paid[item] * factors[1]:
                    yield _Loss(item, when, rate * factors[0], paid[item] * factors[1])


def _tool_losses(price: Price, cost: Price, always_searches: bool) -> Iterator[_Loss]:
    """A tool that has no price loses nothing if the gateway refuses it."""
    for tool in dict.fromkeys((WEB_SEARCH, *cost.tools)):
        fee, paid = price.tool_fee(tool), cost.tool_fee(tool) or Decimal(0)
        refused = (
            fee is None and needs_a_price(tool_name(tool)) and not (tool == WEB_SEARCH and always_searches)
        )
        if not refused and (fee or 0) < paid:
            yield _Loss(tool, "", fee or Decimal(0), paid)


def _words(loss: _Loss) -> str:
    return f"{loss.item}{loss.when} sells for {loss.price.normalize():f} and costs {loss.cost.normalize():f}"


def _route_mistakes(catalog: Catalog, alias: str, model: Model, route: Route) -> Iterator[str]:
    provider, speaks = catalog.providers[route.provider], catalog.speaks(route)
    if route.family and not is_of_a_known_family(route.family):
        yield f"no traits are known for the family '{route.family}'. Check its spelling."
    if route.model.startswith("arn:") and family_id(alias, model, route, provider) is None:
        yield f"nothing says which model the ARN at {route.provider} is. Set the route's `family` to its id."
    traits = route_traits(alias, model, route, provider)
    refused = not traits.serves_chat or (traits.tools_in_chat == "never" and "tools" in model.capabilities)
    if refused and "chat" in speaks and "responses" not in speaks:
        yield f"{route.model} takes tools only on Responses. Add `responses` to what {route.provider} speaks."
