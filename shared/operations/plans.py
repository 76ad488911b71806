"""Granting, renewing and ending plans."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from shared.billing.account import Account, AccountTerms, Subscription, subscribe
from shared.billing.money import to_nanos
from shared.billing.periods import iso
from shared.catalog.price_groups import catalog_for
from shared.operations.actor import Actor
from shared.operations.errors import Conflict, Invalid
from shared.operations.parsing import parse_choice, parse_reference
from shared.store.accounts import AccountChange, Accounts
from shared.store.directory import Directory
from shared.store.grants import PlanGrant, PlanGrants
from shared.store.ledger import Ledger
from shared.store.table import Item

_MAX_YEARS_AHEAD = 100
MAX_PERIODS = 1000


class GrantedPlan(NamedTuple):
    grant: PlanGrant
    already_applied: bool  # by an earlier call with the same reference


def grant_plan(actor: Actor, account_id: str, plan: str, periods: int, reference: str) -> GrantedPlan:
    """Once per reference. A renewal extends from the current end; another plan starts now, in its place."""
    reference = parse_reference(reference)
    if not 1 <= periods <= MAX_PERIODS:
        raise Invalid(f"The number of periods must be from 1 to {MAX_PERIODS:,}.", "periods")
    details = {"plan": plan, "periods": periods, "reference": reference}

    def grant(account: Account) -> AccountChange:
        terms, writes = terms_with_plan(actor, account, plan, periods, reference, account.revision + 1)
        listed = Directory(actor.table).writes(account_id, account.terms, terms)
        settings = plan_settings(account.terms), plan_settings(terms)
        record = actor.record_change("plan.grant", account_id, *settings, **details)
        return AccountChange(terms, writes=[*writes, *listed, *record])

    return grant_once(actor, account_id, reference, grant, plan=plan, periods=periods, from_wallet=False)


def grant_once(
    actor: Actor,
    account_id: str,
    reference: str,
    grant: Callable[[Account], AccountChange],
    *,
    plan: str,
    periods: int,
    from_wallet: bool,
) -> GrantedPlan:
    """Applies `grant` unless the reference is used. A repeat must ask for what the first call did."""
    grants = PlanGrants(actor.table)

    def change(account: Account) -> AccountChange | None:
        if grants.find(account_id, reference):
            return None
        credit = Ledger(actor.table).find_credit(account_id, reference)
        # A "plan" credit here is a purchase made since the read above. Our write will fail and be retried.
        if credit and credit.kind != "plan":
            message = f"The reference '{reference}' was already used ({credit.kind} of {credit.amount:f} "
            raise Conflict(f"{message}{credit.currency}). Use a new reference for a plan.", "reference")
        return grant(account)

    earlier = grants.find(account_id, reference)
    if earlier is None:
        Accounts(actor.table).amend(account_id, change)
    stored = earlier or grants.find(account_id, reference)
    assert stored is not None
    if (stored.plan, stored.periods, stored.from_wallet) != (plan, periods, from_wallet):
        verb = "bought" if stored.from_wallet else "granted"
        message = f"The reference '{reference}' already {verb} {stored.periods} period(s) of '{stored.plan}'."
        raise Conflict(f"{message} Use a new reference for another grant.", "reference")
    return GrantedPlan(stored, already_applied=earlier is not None)


def end_plan(actor: Actor, account_id: str) -> None:
    """The wallet pays from the account's next request on."""
    accounts = Accounts(actor.table)
    ending = accounts.read(account_id).terms.subscription

    def change(account: Account) -> AccountChange | None:
        # A plan that was granted since is not the one that the operator meant.
        if ending is None or account.terms.subscription != ending:
            return None
        terms = replace(account.terms, subscription=None)
        old_end = {"ends_at": iso(ending.end_minute * 60)}
        record = actor.record_change("plan.end", account_id, old_end, {"ends_at": None}, plan=ending.plan)
        return AccountChange(
            terms, writes=[*Directory(actor.table).writes(account_id, account.terms, terms), *record]
        )

    accounts.amend(account_id, change)


def plan_settings(terms: AccountTerms) -> dict[str, object]:
    """The plan's settings, for `Actor.record_change`."""
    granted = terms.subscription
    return {
        "plan": granted.plan if granted else None,
        "ends_at": iso(granted.end_minute * 60) if granted else None,
        "renews": bool(granted and granted.renews),
    }


def terms_with_plan(
    actor: Actor, account: Account, plan_id: str, periods: int, reference: str, revision: int
) -> tuple[AccountTerms, list[Item]]:
    """The account's terms with the plan, and the writes that record the grant."""
    catalog = actor.deployment.catalogs.read()
    plans = catalog_for(catalog, account.terms.price_group).plans
    if actor.operator and plan_id in catalog.plans and plan_id not in plans:
        groups = ", ".join(catalog.plans[plan_id].offered_to or ())
        raise Invalid(f"The plan '{plan_id}' is offered only to these price groups: {groups}.", "plan")
    plan = plans[parse_choice(plan_id, plans, "plan", "plan")]
    now = actor.now()
    minute = account.current_minute(now)
    granted = subscribe(account.terms.subscription, plan_id, plan.period, periods, minute)
    if granted.end_minute - minute > _MAX_YEARS_AHEAD * 366 * 24 * 60:
        raise Invalid(f"A plan can run at most {_MAX_YEARS_AHEAD} years ahead.", "periods")
    price_nanos = None if plan.price is None else to_nanos(plan.price) * periods
    starts = first_added_minute(account.terms.subscription, granted)
    grant = PlanGrant(
        account.id,
        reference,
        plan_id,
        periods,
        granted.end_minute,
        now,
        revision,
        price_nanos,
        start_minute=starts,
    )
    return replace(account.terms, subscription=granted), PlanGrants(actor.table).writes(grant)


def first_added_minute(before: Subscription | None, after: Subscription) -> int:
    """When the periods that a grant adds begin."""
    return (
        before.end_minute
        if before and (before.plan, before.start_minute) == (after.plan, after.start_minute)
        else after.start_minute
    )
