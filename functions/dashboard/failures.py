"""The page for each way in which a visit can fail."""

import logging

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from functions.dashboard.frame import StaleForm
from functions.dashboard.visit import SignedOut, Visit
from shared.operations.errors import OperationError
from shared.store.table import StoreUnavailable

SHOWN = (SignedOut, StaleForm, HTTPException, OperationError, RequestValidationError, StoreUnavailable)

_TITLES = {404: "Page not found", 429: "Too many tries", 503: "Briefly unavailable"}
_log = logging.getLogger(__name__)


def show(request: Request, error: Exception) -> Response:
    visit = Visit(request)
    if isinstance(error, SignedOut):
        return visit.redirect("/dashboard/sign-in")
    status, message = _explain(error)
    # The page reads nothing from the store, which may be what failed.
    return visit.page("failure.html", status, title=_TITLES.get(status, "That did not work"), message=message)


def _explain(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException(status_code=404 | 405):
            return 404, "There is nothing at this address."
        case StaleForm():
            return 403, "Nothing was changed, because that form is from an earlier session."
        case HTTPException():
            return error.status_code, error.detail
        case OperationError():
            return error.status, error.message
        case RequestValidationError():
            return 400, f"The '{error.errors()[0]['loc'][-1]}' in this page's address is not valid."
    _log.error("The store did not answer: %s", error)
    return 503, "We could not reach our records. Reload the page in a moment to see how things stand."
