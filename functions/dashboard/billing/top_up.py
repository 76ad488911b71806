"""Adding credit: an online payment or a voucher."""

from typing import Literal

from fastapi import APIRouter, Response
from starlette.datastructures import QueryParams

from functions.dashboard.visit import Anyone, Owner, SignedForm, Visit
from shared.operations.actor import Actor
from shared.operations.errors import OperationError
from shared.operations.orders import create_order, payable_currencies, read_order
from shared.operations.vouchers import redeem_voucher
from shared.payments.registry import PROVIDER_TYPES
from shared.store.ledger import Ledger

router = APIRouter()


@router.get("/billing/top-up")
def top_up_page(visit: Owner) -> Response:
    return _page(visit)


@router.post("/billing/top-up")
def order(visit: Owner, form: SignedForm) -> Response:
    try:
        made = create_order(visit.actor, visit.account.id, form.get("amount", ""), form.get("currency", ""))
    except OperationError as error:
        return _page(visit, {"amount": error}, form)
    return visit.redirect(f"/dashboard/payments/{made.id}")


@router.post("/billing/vouchers")
def redeem(visit: Owner, form: SignedForm) -> Response:
    try:
        credit, already_applied = redeem_voucher(visit.actor, visit.account.id, form.get("code", ""))
    except OperationError as error:
        return _page(visit, {"code": error}, form)
    outcome = "repeated" if already_applied else "applied"
    return visit.redirect(f"/dashboard/billing/receipts/{credit.revision}", outcome=outcome)


@router.get("/payments/{order_id}")
def order_page(
    visit: Anyone, order_id: str, provider: Literal["", "checked", "unavailable"] = ""
) -> Response:
    """Anyone who has this URL can pay without signing in, so the page does not name the account."""
    order = read_order(Actor(visit.deployment), order_id)
    is_owner = bool(visit.signed_in and visit.account.id == order.account_id and visit.member.is_owner)
    return visit.page(
        "billing/order.html",
        order=order,
        label=PROVIDER_TYPES[order.provider].label,
        provider=provider,
        is_owner=is_owner,
        credit=Ledger(visit.deployment.table).find_credit(order.account_id, order.id),
    )


def _page(
    visit: Visit, errors: dict[str, OperationError] | None = None, typed: QueryParams | None = None
) -> Response:
    """`errors` are by the field that they are shown beside."""
    errors, typed = errors or {}, typed or QueryParams()
    payable = payable_currencies(visit.catalog)
    wanted = typed.get("currency", visit.currency)
    currency = wanted if wanted in payable else next(iter(payable), None)
    provider, limits = payable[currency] if currency else (None, None)
    return visit.page(
        "billing/top_up.html",
        next((error.status for error in errors.values()), 200),
        currencies=list(payable),
        currency=currency,
        label=provider and PROVIDER_TYPES[provider].label,
        limits=limits,
        errors=errors,
        typed=typed,
    )
