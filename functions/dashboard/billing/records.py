"""Receipts and monthly statements, both fit to print."""

from datetime import timedelta
from typing import Literal

from fastapi import APIRouter, Response

from functions.dashboard.visit import Owner
from shared.billing.daily_totals import day_of
from shared.operations.receipts import KIND_LABELS, read_receipt
from shared.operations.statements import read_statement

router = APIRouter(prefix="/billing")


@router.get("/receipts/{revision}")
def receipt_page(visit: Owner, revision: int, outcome: Literal["", "applied", "repeated"] = "") -> Response:
    receipt = read_receipt(visit.actor, visit.account.id, min(revision, 10**12))
    return visit.page("billing/receipt.html", receipt=receipt, outcome=outcome)


@router.get("/statement")
def statement_page(visit: Owner, month: str = "") -> Response:
    month = month or f"{day_of(visit.now):%Y-%m}"
    statement = read_statement(visit.actor, visit.account.id, month)
    opened_on = day_of(visit.account.terms.created_at)
    return visit.page(
        "billing/statement.html",
        statement=statement,
        kind_labels=KIND_LABELS,
        earlier=statement.first - timedelta(1) if opened_on < statement.first else None,
        later=statement.last + timedelta(1) if statement.is_over else None,
    )
