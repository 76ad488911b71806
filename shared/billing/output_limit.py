"""How long an answer may be: what the caller asked for, or a default, lowered to what the funds buy."""

from dataclasses import dataclass

from shared.billing.pricing import Estimate, WorstCost
from shared.catalog.schema import Model

DEFAULT_OUTPUT_TOKENS = 8192
MIN_OUTPUT_TOKENS = 16
SHARES = 10  # a request with no output limit may hold one tenth of the free funds


@dataclass(frozen=True, slots=True)
class OutputLimit:
    tokens: int
    lowered: bool = False
    # Where a tenth of the free funds set the limit, any funds in this range would set the same one.
    min_free_nanos: int | None = None
    max_free_nanos: int | None = None


def highest_limit(model: Model, estimate: Estimate) -> int:
    """The limit that a caller with ample funds gets."""
    asked = estimate.output_limit
    return min(model.max_output_tokens, _context_room(model, estimate) if asked is None else asked)


def lowest_limit(model: Model, estimate: Estimate) -> int:
    """A request that cannot pay for this much is refused."""
    return min(highest_limit(model, estimate), MIN_OUTPUT_TOKENS)


def choose_output_limit(
    model: Model, estimate: Estimate, worst: WorstCost, max_hold_nanos: int | None, free_nanos: int | None
) -> OutputLimit:
    """`max_hold_nanos` ignores running requests, so they never lower a limit. None means unlimited funds."""
    highest = highest_limit(model, estimate)
    usual = highest if estimate.output_limit is not None else min(highest, DEFAULT_OUTPUT_TOKENS)
    if max_hold_nanos is not None and (affordable := worst.buys(max_hold_nanos, usual)) < usual:
        return OutputLimit(affordable, lowered=True)
    if usual == highest or free_nanos is None:
        return OutputLimit(highest)
    tokens = max(usual, worst.buys(free_nanos // SHARES, highest))
    return OutputLimit(
        tokens,
        min_free_nanos=SHARES * worst.nanos(tokens) if tokens > usual else None,
        max_free_nanos=max(free_nanos, SHARES * worst.nanos(tokens + 1) - 1) if tokens < highest else None,
    )


def _context_room(model: Model, estimate: Estimate) -> int:
    """Near the window's end the upper estimate leaves no room, so half of the likely room is used."""
    likely_room = (model.context_window - estimate.likely_input_tokens) // 2
    return max(
        model.context_window - estimate.input_tokens,
        min(likely_room, DEFAULT_OUTPUT_TOKENS),
        MIN_OUTPUT_TOKENS,
    )
