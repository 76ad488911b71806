"""The one search box: it finds accounts, and opens a request or a payment by its id."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from functions.console.visit import ACCOUNT_ID, Operator
from shared.billing.orders import ORDER_ID
from shared.billing.standing import Standing
from shared.operations.accounts import search_accounts
from shared.operations.orders import read_order
from shared.store.accounts import Accounts

ACCOUNTS_PER_PAGE = 25

router = APIRouter()


@router.get("/accounts")
def search_page(
    visit: Operator, q: Annotated[str, Query(max_length=300)] = "", page: Annotated[int, Query(ge=1)] = 1
) -> Response:
    text = q.strip().strip("\"'`<>.,")  # what comes along when an id or an address is copied from a message
    if (as_id := text.lower()).startswith("req_") and as_id.isidentifier():
        return visit.redirect(f"/console/requests/{as_id}")
    if ACCOUNT_ID.fullmatch(as_id):
        return visit.redirect(f"/console/accounts/{as_id}")
    if ORDER_ID.fullmatch(as_id):
        return visit.redirect(
            f"/console/accounts/{read_order(visit.actor, as_id).account_id}", fragment="payments"
        )

    is_secret = as_id.startswith(("tok_live_", "tok_admin_"))  # so it is not shown again
    found = [] if is_secret else sorted(search_accounts(visit.actor, text), key=lambda it: it.name.casefold())
    shown = found[(page - 1) * ACCOUNTS_PER_PAGE : page * ACCOUNTS_PER_PAGE]
    accounts = Accounts(visit.deployment.table).read_many(it.account_id for it in shown)
    return visit.page(
        "console/accounts.html",
        searched="" if is_secret else text,
        is_secret=is_secret,
        count=len(found),
        standings=[Standing(account, visit.catalog, visit.now) for account in accounts],
        page=page,
        has_more=len(found) > page * ACCOUNTS_PER_PAGE,
    )
