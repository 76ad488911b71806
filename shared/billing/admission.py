"""Whether a request may run, who pays for it and how long its answer may be.

`decide` judges one snapshot of the account. The store then places the hold on condition that the
reasons for the decision still stand, so an old snapshot can cost a retry but never money.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from shared.billing import refusals
from shared.billing.account import Account, Hold, Key
from shared.billing.counters import CounterId, spend_counters
from shared.billing.member import Member
from shared.billing.output_limit import OutputLimit, choose_output_limit, lowest_limit
from shared.billing.payer import Payer, choose_payer
from shared.billing.pricing import Estimate, quote
from shared.billing.standing import Quota, Standing, Wallet


@dataclass(frozen=True, slots=True)
class Condition:
    """What must be true of the wallet's or a quota's room when the hold is written."""

    reason: str  # the simulation removes each condition by this name, to show that it is needed
    funds: Wallet | Quota
    min_room: int | None = None
    max_room: int | None = None


@dataclass(frozen=True, slots=True)
class Approval:
    """An admission, and all that must still be true when its hold is written."""

    standing: Standing
    payer: Payer
    key_counters: tuple[CounterId, ...]  # those of the key and of its member
    rates: tuple[Quota, ...]  # each counts this request once
    output_limit: int  # what the provider is told
    nanos: int
    conditions: tuple[Condition, ...]

    @property
    def needs_limit(self) -> bool:
        return True

    @property
    def counters(self) -> tuple[CounterId, ...]:
        """Those that the hold claims, and that the charge is added to."""
        return (*(quota.counter for quota in self.payer.quotas), *self.key_counters)

    @property
    def opens_session(self) -> bool:
        return not self.standing.session_is_open and any(counter.is_session for counter in self.counters)

    def hold(self, attempt: int, expires_at: int) -> Hold:
        return Hold(attempt, expires_at, self.nanos, self.payer.from_wallet, tuple(map(str, self.counters)))


def check_access(account: Account, key: Key, digest: str, now: float) -> None:
    if key.revoked_at is not None or key.digest != digest:
        raise refusals.key_inactive(key)
    if key.expired(max(now, account.current_minute(now) * 60)):
        raise refusals.key_expired(key)
    if account.terms.suspended:
        raise refusals.account_suspended()


def check_model(standing: Standing, key: Key, alias: str) -> None:
    if alias not in standing.catalog.models:
        raise refusals.model_not_found(alias)
    if not key.allows(alias):
        raise refusals.model_not_allowed(standing, key, alias)


def check_rates(standing: Standing, key: Key, subject: str) -> tuple[Quota, ...]:
    rates = standing.rates(key, subject)
    for rate in rates:
        if rate.full:
            raise refusals.rate_limited(standing, rate)
    return rates


def decide(
    standing: Standing, key: Key, alias: str, estimate: Estimate, member: Member | None = None
) -> Approval:
    """Approves the request or raises its refusal. Running requests are the last reason to refuse."""
    check_model(standing, key, alias)
    rates = check_rates(standing, key, "paid")
    model = standing.catalog.models[alias]
    worst = quote(model.price, estimate)
    least_nanos = worst.nanos(lowest_limit(model, estimate))

    payer, caps = choose_payer(standing, alias, least_nanos), standing.caps(key, member)
    _check_funds(standing, payer, caps, least_nanos)

    # The wallet and the caps are never passed. A plan's limit may be, by one request's hold at most.
    exact: list[Wallet | Quota] = [standing.wallet, *caps] if payer.from_wallet else [*caps]
    paced = [quota for quota in payer.quotas if quota.unit == "usd"]
    max_hold_nanos = min([*(it.left for it in exact), *(it.limit for it in paced)], default=None)
    funds = [*exact, *paced]
    free_nanos = min((it.room for it in funds), default=None)
    limit = choose_output_limit(model, estimate, worst, max_hold_nanos, free_nanos)

    nanos = worst.nanos(limit.tokens)
    conditions = (*_room_conditions(standing, payer, caps, nanos), *_same_limit_conditions(limit, funds))
    _check_running_requests(standing, conditions)
    conditions += _key_slot_conditions(standing, key)
    return Approval(
        standing, payer, _key_counters(standing, key, caps), rates, limit.tokens, nanos, conditions
    )


def _key_counters(standing: Standing, key: Key, caps: tuple[Quota, ...]) -> tuple[CounterId, ...]:
    """A spend counter goes on counting after its limit is removed, so that the limit can be put back."""
    limited = {cap.counter for cap in caps}
    spend = spend_counters(key.id, key.member_id, standing.minute)
    counters = [counter for counter in spend if counter in limited or counter in standing.account.counters]
    slots = standing.key_slots(key)
    return (*counters, slots[0].counter) if slots else tuple(counters)


def _key_slot_conditions(standing: Standing, key: Key) -> tuple[Condition, ...]:
    if (slots := standing.key_slots(key)) is None:
        return ()
    this_month, last_month = slots
    if this_month.room < 1:
        raise refusals.too_many_at_once("key", this_month.limit + last_month.limit)
    return Condition("key slot", this_month, min_room=1), Condition("key slot", last_month, min_room=0)


def _check_funds(standing: Standing, payer: Payer, caps: tuple[Quota, ...], least_nanos: int) -> None:
    if payer.from_wallet and standing.wallet.left < least_nanos:
        raise refusals.insufficient_credits(standing, least_nanos)
    for cap in caps:
        if cap.left < least_nanos:
            raise refusals.cap_exceeded(cap, least_nanos)


def _room_conditions(
    standing: Standing, payer: Payer, caps: tuple[Quota, ...], nanos: int
) -> Iterator[Condition]:
    """The wallet and each cap must cover the hold. A window or an allowance need only not be full."""
    if payer.from_wallet:
        yield Condition("funds", standing.wallet, min_room=max(nanos, 1))
    if payer.full_quota:
        yield Condition("still full", payer.full_quota, max_room=0)
    for cap in caps:
        yield Condition("cap", cap, min_room=nanos)
    for quota in payer.quotas:
        yield Condition("window", quota, min_room=1)


def _same_limit_conditions(limit: OutputLimit, funds: list[Wallet | Quota]) -> Iterator[Condition]:
    """A limit that was chosen from an old snapshot must be the one that a fresh snapshot would give.

    A lowered limit needs no condition here. Within one revision, settled funds can only fall, and the
    hold then no longer fits.
    """
    if limit.min_free_nanos is not None:
        yield from (Condition("still ample", it, min_room=limit.min_free_nanos) for it in funds)
    if limit.max_free_nanos is not None:
        yield Condition("still scarce", min(funds, key=lambda it: it.room), max_room=limit.max_free_nanos)


def _check_running_requests(standing: Standing, conditions: tuple[Condition, ...]) -> None:
    if len(standing.account.holds) >= standing.concurrency:
        raise refusals.too_many_at_once("account", standing.concurrency)
    for condition in conditions:
        if condition.min_room is not None and condition.funds.room < condition.min_room:
            raise refusals.held_by_running_requests(condition.funds)
