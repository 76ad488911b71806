"""The alerts about keys' caps and members' budgets. They go to the owners, and to the member concerned."""

from collections.abc import Iterator, Sequence

from shared.billing.ledger import Entry, Refusal
from shared.billing.standing import Quota, Standing
from shared.operations.notices import Notice, level_reached
from shared.operations.wording import time_text, use_of
from shared.store.keys import Keys
from shared.store.members import Members
from shared.store.table import Table


def cap_alerts(
    table: Table, standing: Standing, entries: Sequence[Entry], capped: Sequence[Refusal]
) -> list[Notice]:
    """The alerts that these requests have triggered. `capped` are those that a cap or a budget refused."""
    account = standing.account
    requests: list[Entry | Refusal] = [*entries, *capped]
    counted = {counter.subject for counter in account.counters if counter.kind in ("key", "member")}
    refused_keys = {refusal.key_id for refusal in capped}
    alerts: dict[str, Notice] = {}  # by name, since several keys can share a budget
    for key_id in sorted({it.key_id for it in requests if counted & {it.key_id, it.member_id}}):
        if (key := Keys(table).get(account.id, key_id)) is None:
            continue
        member = Members(table).get(account.id, key.member_id) if key.member_id else None
        email = member.email if member and member.joined_at and member.removed_at is None else None
        caps = standing.caps(key, member)
        for cap in caps:
            # A refusal does not name its limit, but the one with the least left is sure to have refused.
            refused = key_id in refused_keys and cap.left == min(it.left for it in caps)
            alerts |= {alert.name: alert for alert in _alerts_of(cap, email, refused=refused)}
    return list(alerts.values())


def _alerts_of(cap: Quota, email: str | None, *, refused: bool) -> Iterator[Notice]:
    if not (level := level_reached(cap)):
        return
    is_budget = cap.counter.kind == "member"
    who, their, limit = (
        (cap.label, "their", "budget") if is_budget else (f'The key "{cap.label}"', "its", "cap")
    )
    text = (
        f"{who} has spent {use_of(cap)}. A request that could pass the {limit} is refused. "
        f"The {limit} resets on {time_text(cap.end_minute * 60)}."
    )
    if is_budget:
        text += " An owner of the account can raise it, under Members."
    subject = f"{who} has used {level}% of {their} monthly {limit}"
    yield Notice(f"{cap.counter}:{level}", cap.end_minute, subject, text, "keys", email)
    # A cap refuses any request that could exceed it, so spending usually stops before 100%.
    if refused and level < 100:
        subject = f"{who} had a request refused by {their} monthly {limit}"
        yield Notice(f"{cap.counter}:refused", cap.end_minute, subject, text, "keys", email)
