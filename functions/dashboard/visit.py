"""One request for a customer's page: who is signed in, what they may open, and their currency."""

from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Response
from starlette.datastructures import QueryParams

from functions.dashboard.frame import Frame
from functions.dashboard.guards import Form
from shared.billing.account import Account
from shared.billing.member import Member
from shared.billing.money import to_usd
from shared.billing.standing import Standing
from shared.operations.actor import Actor
from shared.operations.sign_in import SignedIn, read_session
from shared.operations.wording import money

SESSION_COOKIE = "tokens_session"
_CURRENCY_COOKIE = "tokens_currency"
_YEAR_S = 365 * 24 * 3600


class SignedOut(Exception):
    pass


class Visit(Frame):
    session_cookie = SESSION_COOKIE

    @cached_property
    def signed_in(self) -> SignedIn | None:
        return read_session(self.deployment, self.session_token) if self.session_token else None

    def require_session(self) -> SignedIn:
        if self.signed_in is None:
            raise SignedOut
        return self.signed_in

    @property
    def account(self) -> Account:
        return self.require_session().account

    @property
    def member(self) -> Member:
        return self.require_session().member

    @property
    def actor(self) -> Actor:
        return Actor(self.deployment, member=self.member)

    @cached_property
    def standing(self) -> Standing:
        return Standing(self.account, self.catalog, self.now)

    @cached_property
    def rates(self) -> dict[str, Decimal]:
        return self.catalog.rates

    @cached_property
    def currency(self) -> str:
        asked = self.request.query_params.get("currency") or self.request.cookies.get(_CURRENCY_COOKIE, "")
        return asked.upper() if asked.upper() in self.rates else "USD"

    def price(self, usd: Decimal) -> str:
        return money(usd * self.rates[self.currency], self.currency, exact=True)

    def amount(self, nanos: int) -> str:
        return money(to_usd(nanos) * self.rates[self.currency], self.currency)

    def page(self, template: str, status: int = 200, **context: Any) -> Response:
        response = super().page(template, status, **context)
        if "currency" in self.request.query_params and status == 200:
            self.set_cookie(response, _CURRENCY_COOKIE, self.currency, _YEAR_S)
        return response


Anyone = Annotated[Visit, Depends(Visit)]


def _customer(visit: Anyone) -> Visit:
    visit.require_session()
    return visit


Customer = Annotated[Visit, Depends(_customer)]  # an owner or a member


def _owner(visit: Customer) -> Visit:
    if not visit.member.is_owner:
        raise HTTPException(403, "Only an owner of this account can do that.")
    return visit


Owner = Annotated[Visit, Depends(_owner)]


def _signed_form(visit: Customer, form: Form) -> QueryParams:
    visit.check_csrf(form)
    return form


SignedForm = Annotated[QueryParams, Depends(_signed_form)]
