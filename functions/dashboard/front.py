"""The front page: what the operator sells, at what prices, and the way in."""

from fastapi import APIRouter, Response

from functions.dashboard.examples import examples, first_model
from functions.dashboard.models import offers_of
from functions.dashboard.visit import Anyone

MODELS_SHOWN = 8
_PERIOD_NOUNS = {"daily": "day", "weekly": "week", "monthly": "month", "yearly": "year"}
_WINDOW_NOUNS = {"session_5h": "5-hour session", "weekly": "week", "monthly": "month"}

router = APIRouter()


@router.get("/")
def front_page(visit: Anyone) -> Response:
    catalog = visit.offered
    alias = first_model(catalog, catalog.active_models)
    return visit.page(
        "front.html",
        offers=offers_of(catalog, list(catalog.active_models)[:MODELS_SHOWN]),
        model_count=len(catalog.active_models),
        examples=examples(catalog, alias, visit.base_url) if alias else {},
        period_nouns=_PERIOD_NOUNS,
        window_nouns=_WINDOW_NOUNS,
    )
