"""The record of who changed what in an account, in words for its owners."""

from collections.abc import Iterator
from typing import NamedTuple

from functions.dashboard.keys import key_labels
from functions.dashboard.visit import Visit
from shared.operations.keys import list_keys
from shared.store.operators import Action, Actions

_SUMMARIES = {
    "account.sign_up": "Opened the account",
    "account.update": "Changed the account",
    "key.create": "Created the key",
    "key.update": "Edited the key",
    "key.rotate": "Rotated the key",
    "key.revoke": "Revoked the key",
    "member.invite": "Invited",
    "member.update": "Edited",
    "member.remove": "Removed",
    "payment.order": "Began a payment",
    "plan.buy": "Bought a plan",
    "plan.renewal": "Changed the plan's renewal",
    "voucher.redeem": "Redeemed a voucher",
    "sign_in_link.create": "Made a sign-in link for",
}
_SETTINGS = {
    "monthly_budget_usd": "Monthly budget, USD",
    "monthly_spend_cap_usd": "Monthly cap, USD",
    "rpm": "Requests a minute",
    "concurrency": "Requests at once",
}
# An operator's other actions can hold notes and prices that are not for the customer.
_OPERATOR_ACTIONS_SHOWN = ("key.", "member.")


class Change(NamedTuple):
    id: str
    at: float
    by: str
    summary: str
    subject: str
    details: list[str]


def recent_changes(visit: Visit, before: str, page_size: int) -> Iterator[Change]:
    """Newest first. `before` is the id of the last change on the previous page, or empty."""
    labels = key_labels(list_keys(visit.actor, visit.account.id))
    for action in Actions(visit.deployment.table).newest_first(visit.account.id, before or None, page_size):
        if action.member_id is not None or action.action.startswith(_OPERATOR_ACTIONS_SHOWN):
            key_id = str(action.details.get("key_id", ""))
            yield Change(
                action.id,
                action.at,
                "The operator" if action.member_id is None else action.operator,
                _SUMMARIES.get(action.action) or _words(action.action),
                labels.get(key_id, key_id) or str(action.details.get("email") or ""),
                list(_details(action)),
            )


def _details(action: Action) -> Iterator[str]:
    before = action.details.get("before")
    for name, value in action.details.items():
        setting = _SETTINGS.get(name) or _words(name)
        if isinstance(before, dict) and name in before:
            yield f"{setting}: {_text(before[name])} → {_text(value)}"
        elif value is not None and name not in ("before", "email", "name") and not name.endswith("_id"):
            yield f"{setting}: {_text(value)}"


def _words(name: str) -> str:
    return name.replace("_", " ").replace(".", " ").capitalize()


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return ", ".join(value) if isinstance(value, list) else "none" if value is None else str(value)
