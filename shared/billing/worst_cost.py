"""The most that a request can cost."""

from dataclasses import dataclass
from decimal import Decimal

from shared.billing.money import to_nanos
from shared.billing.pricing import Estimate, rates_up_to, scaled_nanos
from shared.catalog.schema import Model, Price


@dataclass(frozen=True, slots=True)
class WorstCost:
    """A request's worst cost in nano-dollars: (`fixed` + `per_token` * its output limit) / `divisor`."""

    fixed: int
    per_token: int
    divisor: int

    def nanos(self, output_limit: int) -> int:
        return -(-(self.fixed + self.per_token * output_limit) // self.divisor)

    def buys(self, nanos: int, at_most: int) -> int:
        """The highest output limit that `nanos` covers. Negative when it does not cover the input."""
        spare = nanos * self.divisor - self.fixed
        if spare < 0:
            return -1
        return min(at_most, spare // self.per_token) if self.per_token else at_most


def worst_cost(model: Model, estimate: Estimate) -> WorstCost:
    """Prices every token at the highest rate that could apply, since providers write to caches unasked."""
    price = model.price
    input_tokens, rereadings = _input_over_all_rounds(model, estimate)
    most_output = min(estimate.output_limit or model.max_output_tokens, model.max_output_tokens)
    tiers = rates_up_to(price, input_tokens + rereadings * most_output)
    input_rate = max(
        rate or Decimal(0)
        for rates in tiers
        for rate in (
            rates.input,
            rates.cache_read,
            rates.cache_write,
            rates.cache_write_1h if estimate.caches_for_an_hour or estimate.caches_for_12_hours else None,
            rates.cache_write_12h if estimate.caches_for_12_hours else None,
        )
    )
    output_rate = estimate.choices * max(rates.output or Decimal(0) for rates in tiers)
    # A provider may serve the standard tier in place of a cheaper one.
    factors = [
        factor for tier in estimate.service_tiers if (factor := price.service_tiers.get(tier, Decimal(1))) > 1
    ]
    fixed, divisor = scaled_nanos(
        input_tokens * input_rate + estimate.unlimited_output_tokens * output_rate, factors
    )
    per_token, _ = scaled_nanos(output_rate + rereadings * input_rate, factors)
    return WorstCost(fixed + _fees_nanos(price, estimate) * divisor, per_token, divisor)


def _input_over_all_rounds(model: Model, estimate: Estimate) -> tuple[int, int]:
    """The prompt and the tools' results, summed over every round, and how often the output is read again."""
    total = size = estimate.input_tokens
    full = max(size, model.context_window)
    results = [
        full if tool.result_tokens is None else tool.result_tokens
        for tool in estimate.server_tools
        for _ in range(tool.uses)
    ]
    # A model that has used up a bound usually tries once more, is refused, and reads everything again.
    results += [0 for tool in estimate.server_tools if tool.bound]
    rereadings = 0
    for result in sorted(results, reverse=True):  # the earlier a result comes, the more often it is read
        size = min(full, size + result)
        total += size
        rereadings += size < full  # a full window includes the output so far
    return total, rereadings


def _fees_nanos(price: Price, estimate: Estimate) -> int:
    return sum(
        tool.uses * max((to_nanos(price.tool_fee(name) or Decimal(0)) for name in tool.names), default=0)
        for tool in estimate.server_tools
    )
