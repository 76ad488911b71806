"""One request's page: how it ended, and how its charge was worked out."""

from fastapi import Response

from functions.dashboard import history
from functions.dashboard.charge_rows import charge_rows
from functions.dashboard.usage_names import names_for
from functions.dashboard.visit import Visit
from shared.operations.errors import NotFound
from shared.operations.requests import NotKept

# The error message for these codes may quote the request, so it is not stored.
_REASONS = {
    "invalid_request": "The request was not valid. The error that the caller received says why.",
    "endpoint_not_supported_for_model": "The model does not serve this endpoint.",
    "model_not_found": "The request named a model that does not exist.",
    "request_entity_too_large": "The request's body was too large.",
}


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
        "request.html",
        line=line,
        asked=request_id,
        names=names_for(visit),
        rows=charge_rows(line.usage, line.rates),
        reason=reason,
    )
