"""The page for each way in which a visit to the console can fail."""

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from functions.console.visit import ConsoleVisit
from functions.dashboard.base_visit import SignedOut, StaleForm
from functions.dashboard.failures import explain
from shared.operations.errors import NotFound, OperationError
from shared.store.accounts import NoSuchAccount
from shared.store.table import StoreUnavailable

SHOWN = (
    SignedOut,
    StaleForm,
    NoSuchAccount,
    HTTPException,
    OperationError,
    RequestValidationError,
    StoreUnavailable,
)


def show(request: Request, error: Exception) -> Response:
    visit, sent_form = ConsoleVisit(request), request.method == "POST"
    if isinstance(error, SignedOut):
        return visit.redirect("/console/sign-in", unchanged=int(sent_form))
    if isinstance(error, NoSuchAccount):
        error = NotFound("There is no account with that id.")
    explanation = explain(error, sent_form)
    return visit.page("console/failure.html", explanation.status, explanation=explanation)
