"""One request's page: how it ended, and how its charge was worked out."""

from decimal import Decimal
from typing import NamedTuple

from fastapi import Response

from functions.dashboard import history
from functions.dashboard.usage_names import names_for
from functions.dashboard.visit import Visit
from shared.operations.errors import NotFound
from shared.operations.requests import NotKept

_COUNT_LABELS = {
    "input": "Input, not cached",
    "cache_read": "Input, read from the cache",
    "cache_write": "Input, written to the cache",
    "cache_write_1h": "Input, cached for an hour",
    "cache_write_12h": "Input, cached for 12 hours",
    "output": "Output",
}
# The caller's own message for these may quote their request, so it was not kept.
_REASONS = {
    "invalid_request": "The request was not valid. The error that the caller received says why.",
    "endpoint_not_supported_for_model": "The model does not serve this endpoint.",
    "model_not_found": "The request named a model that does not exist.",
    "request_entity_too_large": "The request's body was too large.",
}


class ChargeRow(NamedTuple):
    label: str
    quantity: int
    rate: Decimal | None  # None where the ledger did not keep it
    per: str


def request_page(visit: Visit, request_id: str) -> Response:
    try:
        line = history.find(visit, request_id)
    except NotFound as missing:
        title = (
            "No details of this request"
            if isinstance(missing, NotKept)
            else "No such request on this account"
        )
        return visit.page("request.html", 404, line=None, asked=request_id, title=title, why=missing.message)
    reason = line.message or _REASONS.get(line.error_code or "") if line.payer is None else None
    return visit.page(
        "request.html", line=line, asked=request_id, names=names_for(visit), rows=_rows(line), reason=reason
    )


def _rows(line: history.Line) -> list[ChargeRow]:
    token_rates, fees = (line.rates.per_million_tokens, line.rates.per_use) if line.rates else ({}, {})
    tokens = [
        ChargeRow(label, count, token_rates.get(name), "per million")
        for name, label in _COUNT_LABELS.items()
        if (count := getattr(line.usage, name))
    ]
    tools = [
        ChargeRow(tool.replace("_", " ").capitalize(), count, fees.get(tool), "each")
        for tool, count in line.usage.uses_by_tool().items()
    ]
    return tokens + tools
