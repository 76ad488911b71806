"""What usage costs, and the most that a request can cost."""

import math
from dataclasses import dataclass
from decimal import Decimal

from msgspec import Struct

from shared.billing.money import NANOS_PER_USD, to_nanos
from shared.catalog.schema import LongContextRates, Price, Rates
from shared.catalog.tool_names import WEB_SEARCH

# A rate is read as nano-dollars per million tokens, so a sum of counts times rates is a whole number.
_MILLION = 10**6


class Usage(Struct, frozen=True, omit_defaults=True):
    """Disjoint counts: a token is in exactly one of them."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    searches: int = 0
    service_tiers: tuple[str, ...] = ()  # as served; one that the price does not list costs nothing extra
    tool_uses: dict[str, int] = {}  # of the provider's tools other than web search, by `tool_name`
    base_rates: bool = False  # no long-context rate applies: set on the estimate after a provider's failure

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_1h

    def uses_by_tool(self) -> dict[str, int]:
        """Includes web search, and leaves out the tools that were not used."""
        uses = {**self.tool_uses, WEB_SEARCH: self.searches + self.tool_uses.get(WEB_SEARCH, 0)}
        return {tool: count for tool, count in uses.items() if count}


@dataclass(frozen=True, slots=True)
class Estimate:
    """What a request may use, as far as can be told before it runs."""

    input_tokens: int  # an upper estimate
    likely_input_tokens: int  # a middling one, for fitting an added limit into the context window
    output_limit: int | None  # the caller's; 0 for embeddings
    choices: int = 1
    caches_for_an_hour: bool = False
    searches: int = 0
    service_tiers: tuple[str, ...] = ()


class AppliedRates(Struct, frozen=True, omit_defaults=True):
    """The parts of a price that one request's usage was charged by. Amounts are USD."""

    per_million_tokens: dict[str, Decimal] = {}  # by the name of the count in `Usage`
    per_use: dict[str, Decimal] = {}  # by tool
    service_tiers: dict[str, Decimal] = {}  # factors on the token rates
    above_tokens: int | None = None  # where the long-context tier begins, if the prompt reached one


def applied_rates(price: Price, usage: Usage) -> AppliedRates:
    rates = price if usage.base_rates else _rates_up_to(price, usage.prompt)[-1]
    cache_write = _first(rates.cache_write, rates.input)
    by_count = {
        "input": rates.input,
        "cache_read": _first(rates.cache_read, rates.input),
        "cache_write": cache_write,
        "cache_write_1h": _first(rates.cache_write_1h, cache_write),
        "output": rates.output or Decimal(0),
    }
    return AppliedRates(
        {count: rate for count, rate in by_count.items() if getattr(usage, count)},
        {tool: price.tool_fee(tool) or Decimal(0) for tool in usage.uses_by_tool()},
        {tier: price.service_tiers[tier] for tier in usage.service_tiers if tier in price.service_tiers},
        rates.above if isinstance(rates, LongContextRates) else None,
    )


def cost_nanos(price: Price, usage: Usage) -> int:
    return charge_nanos(applied_rates(price, usage), usage)


def charge_nanos(rates: AppliedRates, usage: Usage) -> int:
    """Exact, then rounded up once to a whole nano-dollar."""
    tokens = sum((getattr(usage, name) * rate for name, rate in rates.per_million_tokens.items()), Decimal(0))
    factors = [rates.service_tiers[tier] for tier in usage.service_tiers if tier in rates.service_tiers]
    nanos, per = _scaled(tokens, factors)
    fees = sum(count * to_nanos(rates.per_use[tool]) for tool, count in usage.uses_by_tool().items())
    return -(-nanos // per) + fees


@dataclass(frozen=True, slots=True)
class WorstCost:
    """A request's worst cost as a straight line over its output limit, in `per`-ths of a nano-dollar."""

    fixed: int
    per_token: int
    per: int

    def nanos(self, output_limit: int) -> int:
        return -(-(self.fixed + self.per_token * output_limit) // self.per)

    def buys(self, nanos: int, at_most: int) -> int:
        """The highest output limit that `nanos` covers. Negative when it does not cover the input."""
        spare = nanos * self.per - self.fixed
        if spare < 0:
            return -1
        return min(at_most, spare // self.per_token) if self.per_token else at_most


def quote(price: Price, estimate: Estimate) -> WorstCost:
    """Prices every token at the dearest rate that it could meet: providers write to their caches unasked."""
    tiers = _rates_up_to(price, estimate.input_tokens)
    input_rate = max(
        rate or Decimal(0)
        for rates in tiers
        for rate in (
            rates.input,
            rates.cache_read,
            rates.cache_write,
            rates.cache_write_1h if estimate.caches_for_an_hour else None,
        )
    )
    output_rate = max(rates.output or Decimal(0) for rates in tiers)
    # A provider may serve the standard tier in place of a cheaper one.
    factors = [
        factor for tier in estimate.service_tiers if (factor := price.service_tiers.get(tier, Decimal(1))) > 1
    ]
    fixed, per = _scaled(estimate.input_tokens * input_rate, factors)
    per_token, _ = _scaled(estimate.choices * output_rate, factors)
    fees = estimate.searches * _fee_nanos(price, WEB_SEARCH)
    return WorstCost(fixed + fees * per, per_token, per)


def _fee_nanos(price: Price, tool: str) -> int:
    return to_nanos(price.tool_fee(tool) or Decimal(0))


def _rates_up_to(price: Price, prompt_tokens: int) -> list[Rates]:
    """The base rates, then those of each long-context tier that the prompt has reached."""
    reached = [tier for tier in price.long_context if prompt_tokens > tier.above]
    return [price, *sorted(reached, key=lambda tier: tier.above)]


def _scaled(tokens_times_rate: Decimal, factors: list[Decimal]) -> tuple[int, int]:
    """Nano-dollars as a numerator and a denominator that depends on the factors alone."""
    ratios = [factor.as_integer_ratio() for factor in factors]
    return (
        int(tokens_times_rate * NANOS_PER_USD) * math.prod(top for top, _ in ratios),
        _MILLION * math.prod(bottom for _, bottom in ratios),
    )


def _first(rate: Decimal | None, fallback: Decimal) -> Decimal:
    return fallback if rate is None else rate
