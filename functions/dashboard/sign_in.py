"""Asking for a sign-in link, using one, and signing out."""

import asyncio

from fastapi import APIRouter, Response

from functions.dashboard.guards import Form
from functions.dashboard.visit import SESSION_COOKIE, Anyone, Customer, SignedForm, Visit
from shared.operations import sign_in
from shared.operations.errors import Invalid
from shared.operations.typed import parse_email

# Sending takes time, and a quick answer would show that there was nobody to send to.
LEAST_ANSWER_S = 1.5

router = APIRouter(prefix="/dashboard")


@router.get("")
@router.get("/")
def home(visit: Customer) -> Response:
    return visit.redirect("/dashboard/keys")


@router.get("/sign-in")
def sign_in_page(visit: Anyone, token: str = "", signed_out: bool = False) -> Response:
    if token:
        found = sign_in.read_link(visit.deployment, token)
        return visit.page("confirm.html", account=found.account, token=token) if found else _dead_link(visit)
    if visit.signed_in:
        return visit.redirect("/dashboard/keys")
    return _ask(visit, notice="You are signed out." if signed_out else "")


@router.post("/sign-in")
def use_link(visit: Anyone, form: Form, token: str = "") -> Response:
    session_token = sign_in.start_session(visit.deployment, form.get("token", token))
    if session_token is None:
        return _dead_link(visit)
    if visit.session_token:
        sign_in.end_session(visit.deployment, visit.session_token)
    response = visit.redirect("/dashboard/keys")
    visit.set_cookie(response, SESSION_COOKIE, session_token, sign_in.SESSION_S)
    return response


@router.post("/sign-in/email")
async def mail_link(visit: Anyone, form: Form) -> Response:
    mailing = asyncio.to_thread(_mail_link, visit, form.get("email", ""))
    response, _ = await asyncio.gather(mailing, asyncio.sleep(LEAST_ANSWER_S))
    return response


@router.post("/sign-out")
def sign_out(visit: Customer, _: SignedForm) -> Response:
    sign_in.end_session(visit.deployment, visit.session_token)
    response = visit.redirect("/dashboard/sign-in", signed_out=1)
    visit.set_cookie(response, SESSION_COOKIE, "", 0)
    return response


def _mail_link(visit: Visit, typed: str) -> Response:
    mailer, base_url, client = visit.deployment.mailer, visit.trusted_url, visit.request.client
    if mailer is None or base_url is None:
        return _ask(visit, 400, error="This gateway does not send mail.")
    try:
        email = parse_email(typed)
        sign_in.mail_links(visit.deployment, mailer, email, client.host if client else "", base_url)
    except Invalid as error:
        # What was typed may be an API key, so it is not shown again.
        message = "That is not an email address. An API key cannot sign in." if typed else error.message
        return _ask(visit, 400, error=message)
    except sign_in.TooManyTries as error:
        minutes = -(-error.retry_after_s // 60)
        response = _ask(visit, 429, error=f"Too many links were asked for. Try again in {minutes} min.")
        response.headers["retry-after"] = str(error.retry_after_s)
        return response
    return visit.page("link_sent.html", minutes=sign_in.LINK_S // 60)


def _dead_link(visit: Visit) -> Response:
    return _ask(visit, 400, error="This link has expired or was already used. You need a new one.")


def _ask(visit: Visit, status: int = 200, *, notice: str = "", error: str = "") -> Response:
    mails = visit.deployment.mailer is not None and visit.trusted_url is not None
    return visit.page("sign_in.html", status, mails=mails, notice=notice, error=error)
