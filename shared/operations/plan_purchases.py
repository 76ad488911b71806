"""Buying a plan from the wallet."""

import dataclasses
from dataclasses import dataclass
from decimal import Decimal

from msgspec.structs import replace

from shared.billing.account import Account, Subscription, subscribe
from shared.billing.ledger import Credit
from shared.billing.money import dollars, to_nanos, to_usd
from shared.billing.standing import ActivePlan, Standing
from shared.catalog.price_groups import catalog_for
from shared.catalog.schema import Catalog, Plan
from shared.operations.actor import Actor
from shared.operations.credits import balances, release_expired_holds, require_free_funds
from shared.operations.errors import Conflict, Invalid
from shared.operations.plans import GrantedPlan, grant_once, plan_settings
from shared.operations.typed import parse_reference
from shared.operations.wording import time_text
from shared.store.accounts import AccountChange
from shared.store.directory import Directory
from shared.store.grants import PlanGrant, PlanGrants
from shared.store.ledger import Ledger


@dataclass(frozen=True, slots=True)
class PlanOffer:
    """What buying one period of a plan would cost and do, as the account stands."""

    plan_id: str
    plan: Plan
    price_nanos: int
    subscription: Subscription  # after the purchase
    current: ActivePlan | None

    @property
    def replaced(self) -> ActivePlan | None:
        """The other plan whose remaining time would be lost."""
        return self.current if self.current and self.current.subscription.plan != self.plan_id else None

    @property
    def fingerprint(self) -> str:
        """Changes when the price does, or the plan that the purchase would extend or replace."""
        now = self.current.subscription if self.current else None
        return f"{self.price_nanos} {now.plan} {now.ends}" if now else str(self.price_nanos)


def plans_for_sale(catalog: Catalog, account: Account) -> dict[str, Plan]:
    """At the prices of the account's group. A plan with no price, or a price of zero, is not sold."""
    offered = catalog_for(catalog, account.terms.price_group).plans
    return {plan_id: plan for plan_id, plan in offered.items() if plan.price}


def offer_plan(catalog: Catalog, account: Account, plan_id: str, now: float) -> PlanOffer:
    plan = plans_for_sale(catalog, account).get(plan_id)
    if plan is None or plan.price is None:
        raise Invalid(f"The plan '{plan_id[:100]}' is not for sale.", "plan")
    standing = Standing(account, catalog, now)
    subscription = subscribe(account.terms.subscription, plan_id, plan.period, 1, standing.minute)
    return PlanOffer(plan_id, plan, to_nanos(plan.price), subscription, standing.active)


def buy_plan(
    actor: Actor,
    account_id: str,
    plan_id: str,
    reference: str,
    *,
    renews: bool | None = None,
    fingerprint: str | None = None,
) -> GrantedPlan:
    """Buys one period, once per reference. With `renews` None, an extension keeps its setting.

    `fingerprint` is that of the offer that the customer saw. If the offer has changed, nothing is bought.
    """
    reference = parse_reference(reference)

    def purchase(account: Account) -> AccountChange:
        offer = current_offer(actor, account, plan_id)
        if fingerprint not in (None, offer.fingerprint):
            raise Conflict("Nothing was bought, because the price or your current plan has changed.")
        return purchase_change(actor, account, offer, reference, renews)

    release_expired_holds(actor, account_id)
    return grant_once(actor, account_id, reference, purchase, plan=plan_id, periods=1, from_wallet=True)


def purchase_reference(unique_id: str) -> str:
    """The prefix keeps a customer's purchases apart from payments and from the operator's references."""
    return f"plan_{unique_id}"


def purchase_change(
    actor: Actor, account: Account, offer: PlanOffer, reference: str, renews: bool | None
) -> AccountChange:
    """The payment and the plan are one transaction, which fails if requests hold the funds meanwhile."""
    if account.terms.suspended:
        raise Conflict("This account is suspended, so it cannot buy a plan.")
    price_nanos, now = offer.price_nanos, actor.now()
    require_free_funds(account, price_nanos, f"and the plan costs {dollars(price_nanos)}", "plan")
    granted = offer.subscription if renews is None else replace(offer.subscription, renews=renews)
    terms = replace(account.terms, subscription=granted)
    grant = PlanGrant(
        account.id, reference, offer.plan_id, 1, granted.ends, now, account.revision + 1, price_nanos, True
    )
    note = f"{offer.plan.name} plan, until {time_text(granted.ends * 60)}"
    credit = Credit("plan", reference, -price_nanos, -to_usd(price_nanos), "USD", Decimal(1), now, note)
    listed = Directory(actor.table).writes(account.id, account.terms, terms)
    old, new = balances(account, -price_nanos)
    settings = plan_settings(account.terms) | old, plan_settings(terms) | new
    record = actor.record_change("plan.buy", account.id, *settings, plan=offer.plan_id, reference=reference)
    writes = [*PlanGrants(actor.table).writes(grant), *listed, *record]
    return dataclasses.replace(Ledger(actor.table).posting(account, credit, writes), terms=terms)


def current_offer(actor: Actor, account: Account, plan_id: str) -> PlanOffer:
    return offer_plan(actor.deployment.catalogs.read(), account, plan_id, actor.now())
