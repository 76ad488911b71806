"""The Billing section: the wallet, paying in, plans, receipts and statements. It is for owners."""

from fastapi import APIRouter

from functions.dashboard.billing import overview, plans, records, top_up

router = APIRouter(prefix="/dashboard")
for pages in (overview, top_up, plans, records):
    router.include_router(pages.router)
