"""Whether a request may run, who pays for it and how long its answer may be.

`decide` judges one snapshot of the account. The store then places the hold on condition that the
reasons for the decision still stand, so an old snapshot can cost a retry but never money.
"""

from dataclasses import dataclass

from shared.billing import refusals
from shared.billing.account import Account, Hold, Key
from shared.billing.pricing import Estimate, WorstCost, quote
from shared.billing.standing import Quota, Standing
from shared.catalog.schema import Model

DEFAULT_OUTPUT_TOKENS = 8192
MIN_OUTPUT_TOKENS = 16
_SHARES = 10  # a request with no output limit may hold one tenth of the funds


@dataclass(frozen=True, slots=True)
class Approval:
    """An admission, and all that must still be true when its hold is written."""

    standing: Standing
    nanos: int
    output_limit: int  # the most that the provider may be told
    needs_limit: bool  # False when the caller set none and the model's maximum is held
    from_wallet: bool
    rate: Quota
    cap: Quota | None
    plan_quotas: tuple[Quota, ...] = ()  # the windows and the allowance, when the plan pays
    overflows: Quota | None = None  # the full one, when the wallet pays in the plan's place
    # Where the funds set the output limit, they must stay in the range that gives the same limit.
    funds_from_nanos: int = 0
    funds_below_nanos: int | None = None
    scarcest: Quota | None = None  # the meter that has those funds; None for the wallet

    @property
    def counters(self) -> tuple[str, ...]:
        return tuple(quota.counter for quota in (*self.plan_quotas, self.cap) if quota)

    @property
    def opens_session(self) -> bool:
        sessions = ("usd:session_5h:", "requests:session_5h:")
        return not self.standing.session_is_open and any(name.startswith(sessions) for name in self.counters)

    @property
    def needs_free_nanos(self) -> int:
        """An empty wallet pays for nothing, even where the model is free."""
        return max(self.nanos, self.funds_from_nanos, 1)

    def needs_room(self, quota: Quota) -> int:
        """A cap must cover the hold. A window or an allowance need only not be full."""
        least = self.nanos if quota is self.cap else 1
        return max(least, self.funds_from_nanos) if quota.unit == "usd" else least

    def hold(self, attempt: int, expires_at: int) -> Hold:
        return Hold(attempt, expires_at, self.nanos, self.from_wallet, self.counters)


def check_access(account: Account, key: Key, digest: str, now: float) -> None:
    if key.revoked_at is not None or key.digest != digest:
        raise refusals.key_inactive(key)
    if key.expired(max(now, account.current_minute(now) * 60)):
        raise refusals.key_expired(key)
    if account.terms.suspended:
        raise refusals.account_suspended()


def check_model(key: Key, alias: str) -> None:
    if not key.allows(alias):
        raise refusals.model_not_allowed(key, alias)


def check_rate(standing: Standing, subject: str) -> Quota:
    rate = standing.rate(subject)
    if rate.full:
        raise refusals.rate_limited(standing, rate)
    return rate


def decide(standing: Standing, key: Key, alias: str, estimate: Estimate) -> Approval:
    """Grants the request or raises its refusal. Running requests are blamed when all else is well."""
    account, model = standing.account, standing.catalog.models[alias]
    check_model(key, alias)
    rate = check_rate(standing, "paid")
    if account.balance_nanos < 0:
        raise refusals.outstanding_debt(standing)

    plan_quotas, overflows = _plan_quotas(standing, alias)
    from_wallet = overflows is not None or not standing.plan_covers(alias)
    if from_wallet and account.balance_nanos == 0:
        raise refusals.empty_wallet(standing, alias, overflows)

    worst = quote(model.price, estimate)
    cap = standing.cap(key)
    funds, scarcest = _least_funds(account, from_wallet, (*plan_quotas, cap))
    wanted, unlimited = _wanted_limit(model, estimate, worst, funds)
    limit = _affordable_limit(standing, worst, wanted) if from_wallet else wanted
    if cap and cap.used + worst.nanos(limit) > cap.limit:
        raise refusals.cap_exceeded(cap, worst.nanos(limit))

    lowered, added = limit < wanted, estimate.output_limit is None
    funds_below_nanos = None
    if lowered:
        funds_below_nanos, scarcest = account.free_nanos + 1, None
    elif added and not unlimited and funds is not None:
        funds_below_nanos = max(funds + 1, _SHARES * worst.nanos(limit + 1))
    approval = Approval(
        standing,
        nanos=worst.nanos(limit),
        output_limit=min(limit, _context_room(model, estimate)) if added else limit,
        needs_limit=lowered or not unlimited,
        from_wallet=from_wallet,
        rate=rate,
        cap=cap,
        plan_quotas=plan_quotas,
        overflows=overflows,
        funds_from_nanos=_SHARES * worst.nanos(limit) if added and limit > DEFAULT_OUTPUT_TOKENS else 0,
        funds_below_nanos=funds_below_nanos,
        scarcest=scarcest,
    )
    _check_running_requests(approval)
    return approval


def _plan_quotas(standing: Standing, alias: str) -> tuple[tuple[Quota, ...], Quota | None]:
    """The meters that pace this request, or else the full one that sends it to the wallet."""
    if not standing.plan_covers(alias):
        return (), None
    allowance = standing.allowance(alias)
    quotas = tuple(quota for quota in (*(quota for _, quota in standing.windows()), allowance) if quota)
    # The caller must wait for the last of them to reset.
    full = max((quota for quota in quotas if quota.full), key=lambda quota: quota.ends, default=None)
    if full is None:
        return quotas, None
    if standing.account.terms.overflow:
        return (), full
    raise (refusals.model_limit_reached if full is allowance else refusals.window_exhausted)(standing, full)


def _least_funds(
    account: Account, from_wallet: bool, quotas: tuple[Quota | None, ...]
) -> tuple[int | None, Quota | None]:
    """The least that the payer and the cap have left, if they have limits, and the meter that has it."""
    in_usd = (quota for quota in quotas if quota and quota.unit == "usd")
    scarcest = min(in_usd, key=lambda quota: quota.room, default=None)
    if scarcest and not (from_wallet and account.free_nanos < scarcest.room):
        return scarcest.room, scarcest
    return account.free_nanos if from_wallet else None, None


def _wanted_limit(model: Model, estimate: Estimate, worst: WorstCost, funds: int | None) -> tuple[int, bool]:
    """The output limit to hold if the wallet allows, and whether the provider can then go without one."""
    most = model.max_output_tokens
    if estimate.output_limit is not None:
        return min(estimate.output_limit, most), False
    a_tenth_buys = most if funds is None else worst.buys(funds // _SHARES, most)
    wanted = min(most, max(DEFAULT_OUTPUT_TOKENS, a_tenth_buys))
    return (most, True) if wanted == most else (min(wanted, _context_room(model, estimate)), False)


def _affordable_limit(standing: Standing, worst: WorstCost, wanted: int) -> int:
    """Running requests may cost nothing, so the balance says whether to lower, and free funds how far."""
    account = standing.account
    least = min(wanted, MIN_OUTPUT_TOKENS)
    affordable = worst.buys(account.balance_nanos, wanted)
    if affordable < least:
        raise refusals.insufficient_credits(standing, worst.nanos(least))
    return wanted if affordable == wanted else max(least, worst.buys(account.free_nanos, wanted))


def _context_room(model: Model, estimate: Estimate) -> int:
    """Near the window's end the upper estimate leaves no room, so half of the likely room serves."""
    likely_room = (model.context_window - estimate.likely_input_tokens) // 2
    return max(
        model.context_window - estimate.input_tokens,
        min(likely_room, DEFAULT_OUTPUT_TOKENS),
        MIN_OUTPUT_TOKENS,
    )


def _check_running_requests(approval: Approval) -> None:
    standing = approval.standing
    account = standing.account
    if len(account.holds) >= standing.concurrency:
        raise refusals.too_many_at_once(standing)
    if approval.from_wallet and account.free_nanos < approval.needs_free_nanos:
        raise refusals.held_by_running_requests("the wallet")
    if approval.cap and approval.cap.room < approval.needs_room(approval.cap):
        raise refusals.held_by_running_requests("this key's monthly cap")
    if any(quota.room < approval.needs_room(quota) for quota in approval.plan_quotas):
        raise refusals.held_by_running_requests("the plan's limit")
