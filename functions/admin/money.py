"""Credits and plans: the calls that a payment webhook makes."""

import math
from typing import Annotated, Self

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from functions.admin.access import NamedAccount, Operator, PaymentsOperator
from functions.admin.accounts import AccountView
from functions.admin.shapes import Amount, Body, Limit, Page, Reference, Since, Until, first_page, usd_or_none
from shared.billing.ledger import Credit, CreditKind
from shared.billing.money import usd_text
from shared.billing.periods import iso
from shared.operations import plans
from shared.operations.actor import Actor
from shared.operations.credits import Kind, post_credit
from shared.operations.typed import parse_period
from shared.store.accounts import Accounts
from shared.store.grants import PlanGrant, PlanGrants
from shared.store.ledger import Ledger

router = APIRouter(prefix="/accounts/{account_id}", tags=["credits and plans"])

AfterRevision = Annotated[int | None, Query(description="The `next` of the page before.")]


class NewCredit(Body):
    amount: Amount
    currency: str = Field(description="USD, or one that the catalog has a rate for.")
    reference: Reference
    note: str = Field("", description="The customer sees it.")


class NewGrant(Body):
    plan: str
    periods: int = 1
    reference: Reference


class CreditView(BaseModel):
    account_id: str
    kind: CreditKind
    reference: str
    amount: str = Field(description="Negative where money left the wallet.")
    currency: str
    rate: str = Field(description="Units of the currency per USD.")
    amount_usd: str
    note: str
    at: str

    @classmethod
    def of(cls, account_id: str, credit: Credit) -> Self:
        return cls(
            account_id=account_id,
            kind=credit.kind,
            reference=credit.reference,
            amount=f"{credit.amount:f}",
            currency=credit.currency,
            rate=f"{credit.rate:f}",
            amount_usd=usd_text(credit.nanos),
            note=credit.note,
            at=iso(credit.at),
        )


class PostedCredit(CreditView):
    balance_usd: str = Field(description="The wallet now.")


class GrantView(BaseModel):
    account_id: str
    reference: str
    plan: str
    periods: int
    price_usd: str | None
    ends_at: str
    at: str

    @classmethod
    def of(cls, grant: PlanGrant) -> Self:
        return cls(
            account_id=grant.account_id,
            reference=grant.reference,
            plan=grant.plan,
            periods=grant.periods,
            price_usd=usd_or_none(grant.price_nanos),
            ends_at=iso(grant.ends * 60),
            at=iso(grant.at),
        )


@router.post("/credits")
def add_credit(actor: PaymentsOperator, account: NamedAccount, body: NewCredit) -> PostedCredit:
    """Adds to the wallet, once per reference. The same reference with another amount gets 409."""
    return _post(actor, account.id, "credit", body)


@router.post("/refunds")
def refund(actor: PaymentsOperator, account: NamedAccount, body: NewCredit) -> PostedCredit:
    """Takes out of the wallet what was paid back to the customer. More than it has free gets 409."""
    return _post(actor, account.id, "refund", body)


@router.post("/adjustments")
def adjust(actor: Operator, account: NamedAccount, body: NewCredit) -> PostedCredit:
    """Corrects the wallet by an amount of either sign."""
    return _post(actor, account.id, "adjustment", body)


@router.get("/credits")
def list_credits(
    actor: Operator,
    account: NamedAccount,
    since: Since = None,
    until: Until = None,
    newest_first: bool = True,
    after: AfterRevision = None,
    limit: Limit = 100,
) -> Page[CreditView]:
    """Credits, refunds and adjustments."""
    start, end = parse_period(since, until)
    unseen = (
        credit
        for credit in Ledger(actor.table).credits(account.id, newest_first=newest_first)
        if start <= credit.at < (end or math.inf)
        and (after is None or (credit.revision < after if newest_first else credit.revision > after))
    )
    page, rest = first_page(unseen, limit, lambda credit: str(credit.revision))
    return Page(data=[CreditView.of(account.id, credit) for credit in page], next=rest)


@router.post("/plan")
def grant_plan(actor: PaymentsOperator, account: NamedAccount, body: NewGrant) -> GrantView:
    """Once per reference. A renewal extends from the current end. Another plan starts now, in its place."""
    return GrantView.of(plans.grant_plan(actor, account.id, body.plan, body.periods, body.reference))


@router.delete("/plan")
def end_plan(actor: Operator, account: NamedAccount) -> AccountView:
    plans.end_plan(actor, account.id)
    return AccountView.of(actor, Accounts(actor.table).read(account.id))


@router.get("/plan/grants")
def list_grants(
    actor: Operator, account: NamedAccount, after: AfterRevision = None, limit: Limit = 100
) -> Page[GrantView]:
    """Newest first."""
    grants = PlanGrants(actor.table).of_account(account.id)
    unseen = (grant for grant in grants if after is None or grant.revision < after)
    page, rest = first_page(unseen, limit, lambda grant: str(grant.revision))
    return Page(data=list(map(GrantView.of, page)), next=rest)


def _post(actor: Actor, account_id: str, kind: Kind, body: NewCredit) -> PostedCredit:
    credit = post_credit(actor, account_id, **body.model_dump(), kind=kind)
    balance_nanos = Accounts(actor.table).read(account_id).balance_nanos
    return PostedCredit(**dict(CreditView.of(account_id, credit)), balance_usd=usd_text(balance_nanos))
