"""A customer's API keys."""

import secrets
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from fastapi import APIRouter, Response
from starlette.datastructures import QueryParams

from functions.dashboard.visit import Customer, SignedForm, Visit
from shared.billing.account import Key
from shared.operations.errors import Conflict, NotFound, OperationError
from shared.operations.keys import IssuedKey, create_key, list_keys, revoke_key, rotate_key
from shared.operations.sign_in import SESSION_S
from shared.operations.typed import parse_time, parse_usd
from shared.store.sign_ins import SignIns
from shared.store.totals import Totals

router = APIRouter(prefix="/dashboard/keys")


@router.get("")
def keys_page(visit: Customer, revoked: str = "") -> Response:
    return _page(visit, revoked_id=revoked)


@router.post("")
def create(visit: Customer, form: SignedForm) -> Response:
    cap, expiry = (form.get(name, "").strip() for name in ("monthly_spend_cap_usd", "expires_at"))
    try:
        _refuse_repeat(visit, form)
        issued = create_key(
            visit.actor,
            visit.account.id,
            form.get("name", ""),
            monthly_cap_nanos=parse_usd(cap, "monthly_spend_cap_usd") if cap else None,
            allowed_models=form.getlist("allowed_models") or None,
            expires_at=parse_time(expiry, "expires_at") if expiry else None,
        )
    except OperationError as error:
        return _page(visit, error=error, typed=form)
    return _page(visit, issued=issued)


@router.post("/{key_id}/rotate")
def rotate(visit: Customer, form: SignedForm, key_id: str) -> Response:
    key = next((key for key in list_keys(visit.actor, visit.account.id) if key.id == key_id), None)
    if key is None:
        raise NotFound("This account has no key with that id.")
    # Sending the form twice would end the secret that was just copied.
    if form.get("hint", key.hint) != key.hint:
        return _page(visit, error=Conflict(f"The key '{key.name}' was already rotated, and is unchanged."))
    return _page(visit, issued=rotate_key(visit.actor, visit.account.id, key_id))


@router.post("/{key_id}/revoke")
def revoke(visit: Customer, _: SignedForm, key_id: str) -> Response:
    return visit.redirect("/dashboard/keys", revoked=revoke_key(visit.actor, visit.account.id, key_id).id)


def key_labels(keys: Sequence[Key]) -> dict[str, str]:
    """What to call each key, by id. Keys whose names look alike also get the end of their secret."""
    names = Counter(_as_seen(key.name) for key in keys)
    return {
        key.id: key.name if names[_as_seen(key.name)] == 1 else f"{key.name} (…{key.hint})" for key in keys
    }


def _as_seen(name: str) -> str:
    return "".join(filter(str.isprintable, "".join(name.casefold().split())))


def _refuse_repeat(visit: Visit, form: QueryParams) -> None:
    """Each showing of the form has its own id, so the same fields again are a reload or a double click."""
    if "form_id" in form and not SignIns(visit.deployment.table).use_up(str(form), visit.now + SESSION_S):
        raise Conflict("This form was already sent, so no further key was made.")


def _page(
    visit: Visit,
    *,
    issued: IssuedKey | None = None,
    revoked_id: str = "",
    error: OperationError | None = None,
    typed: QueryParams | None = None,
) -> Response:
    keys = list_keys(visit.actor, visit.account.id)
    today = datetime.fromtimestamp(visit.now, UTC).date()
    spent_nanos: Counter[str] = Counter()
    for total in Totals(visit.deployment.table).between(visit.account.id, today.replace(day=1), today):
        spent_nanos[total.key_id] += total.charge_nanos
    working = [key for key in keys if key.works(visit.now)]
    return visit.page(
        "keys.html",
        error.status if error else 200,
        working=working,
        ended=[key for key in keys if key not in working],
        spent_nanos=spent_nanos,
        issued=issued,
        revoked=next((key for key in keys if key.id == revoked_id and key.revoked_at is not None), None),
        error=error,
        typed=typed or QueryParams(),
        form_id=secrets.token_hex(8),
    )
