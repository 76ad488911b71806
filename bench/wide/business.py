"""Signing up, paying, buying a plan, and the admin API's calls for payments and members."""

from secrets import token_hex

from bench.wide.sites import PLAN, this_month
from bench.wide.visitor import Visitor
from tests.dashboard.support import hidden_fields


def business_tour(visitor: Visitor) -> None:
    _new_customer(visitor)
    _operators_money(visitor)
    _members(visitor)


def _new_customer(visitor: Visitor) -> None:
    ask, stripe = visitor.ask, visitor.site.checkout.stripe
    link = {"token": next(visitor.sign_up_tokens)}
    ask("GET /dashboard/sign-in?token={token}", link)
    ask("POST /dashboard/sign-in (sign-up)", data=link)
    form = {"csrf": hidden_fields(ask("GET /dashboard/keys (new account)"))["csrf"]}
    ordered = ask("POST /dashboard/billing/top-up", data=form | {"amount": "50", "currency": "USD"})
    order = {"order": ordered.headers["location"].rpartition("/")[2]}
    ask("GET /dashboard/payments/{order}", order)
    checkout_url = ask("GET /payments/checkouts/{order}", order).headers["location"]
    body, headers = stripe.signed(stripe.pay(stripe.sessions[checkout_url.rpartition("/")[2]]))
    ask("POST /payments/stripe", content=body, headers=headers)
    ask("GET /payments/checkouts/{order}/return", order)
    offer = hidden_fields(ask(f"GET /dashboard/billing/plans/buy?plan={PLAN}"))
    ask("POST /dashboard/billing/plans/buy", data=offer)
    ask("POST /dashboard/billing/renewal", data=form | {"renewal": "on"})


def _operators_money(visitor: Visitor) -> None:
    ask, reference = visitor.ask, token_hex()
    for path in ("payments", "vouchers", f"accounts/{{account}}/statements/{this_month()}"):
        ask(f"GET /admin/{path}")
    in_review = ask("GET /admin/payments?in_review=true").json()["data"]
    for decision, order in zip(("release", "reject"), in_review, strict=False):
        ask("GET /admin/payments/{id}", order)
        ask(f"POST /admin/payments/{{id}}/{decision}", order)
    batch = ask("POST /admin/vouchers (1,000)", json={"amount": "5", "currency": "USD", "count": 1000}).json()
    ask("POST /admin/accounts/{account}/redemptions", json={"code": batch["codes"][0]})
    ask("DELETE /admin/vouchers/{id}", batch)
    paid = {"amount": "1", "currency": "USD", "reference": reference}
    ask("POST /admin/accounts/{account}/credits", json=paid)
    taken_back = paid | {"reference": token_hex(), "payment": reference}
    ask("POST /admin/accounts/{account}/chargebacks", json=taken_back)
    ask("GET /admin/credit-references?reference={reference}", {"reference": reference})


def _members(visitor: Visitor) -> None:
    ask, members = visitor.ask, "/admin/accounts/{account}/members"
    member = ask(f"POST {members}", json={"email": "member@example.com"}).json()
    ask(f"GET {members}")
    ask(f"PATCH {members}/{{id}}", member, json={"monthly_budget_usd": "5"})
    ask(f"POST {members}/{{id}}/sign-in-links", member)
    ask(f"DELETE {members}/{{id}}", member)
