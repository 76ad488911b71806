"""Finding requests in the ledger, and charging one whose settlement failed."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice

from shared.billing.ids import NO_ACCOUNT, account_of, time_of
from shared.billing.ledger import Entry, Refusal
from shared.billing.money import usd_text
from shared.operations.actor import Actor
from shared.operations.errors import Invalid, NotFound
from shared.store.accounts import Accounts, NoSuchAccount
from shared.store.holds import Holds, NeverHeld
from shared.store.ledger import Ledger
from shared.store.totals import Totals

_RECOUNTED_AT_ONCE = 500
_SLACK_S = 0.002  # an id keeps its time to the millisecond


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of one account's requests."""

    account_id: str
    since: float = 0
    until: float | None = None
    after: str | None = None  # the last request that was seen, in the order of reading
    newest_first: bool = False


def find_request(actor: Actor, request_id: str) -> Entry | Refusal:
    account_id = _account_of(request_id)
    ledger = Ledger(actor.table)
    if found := ledger.find(request_id) or ledger.find_refusal(request_id):
        return found
    if account_id == NO_ACCOUNT:
        raise NotFound("That request had no valid API key, so nothing was kept of it.")
    with suppress(NoSuchAccount):  # the id may be another gateway's
        if request_id in Accounts(actor.table).read(account_id).holds:
            raise NotFound("That request holds funds and has not been settled. It may still be running.")
    raise NotFound("No request has that id. Free calls are not kept, and refusals only for a day at most.")


def list_requests(ledger: Ledger, span: Span, page_size: int) -> Iterator[Entry]:
    """One entry for each request: a late charge takes the place of the free entry before it."""
    for entries in _by_request(ledger, span, page_size):
        yield max(entries, key=lambda entry: entry.revision is not None)


def recount(actor: Actor, span: Span) -> tuple[int, int, str | None]:
    """Offers some entries to the daily totals: how many requests, how many were new, and where to go on."""
    requests = list(islice(_by_request(Ledger(actor.table), span, _RECOUNTED_AT_ONCE), _RECOUNTED_AT_ONCE))
    added = Totals(actor.table).add(entry for entries in requests for entry in entries)
    return (
        len(requests),
        len(added),
        requests[-1][0].request_id if len(requests) == _RECOUNTED_AT_ONCE else None,
    )


def replay_request(actor: Actor, request_id: str, entry: Entry) -> Entry:
    """Charges it once, however often this is called."""
    if (entry.request_id, entry.account_id) != (request_id, _account_of(request_id)):
        raise Invalid(f"The entry is not that of {request_id}.", "unsettled_entry")
    if entry.charge_nanos < 0:
        raise Invalid("The entry's charge is negative.", "unsettled_entry")
    charge_usd = usd_text(entry.charge_nanos)
    record = actor.record("request.replay", entry.account_id, request_id=request_id, cost_usd=charge_usd)
    # Ending a hold is no transaction, so the record goes first: no charge can go unrecorded.
    if record and _awaits_charge(actor, entry):
        actor.table.transact(record)
    try:
        return Holds(actor.table).replay(entry)
    except NeverHeld:
        raise NotFound("This gateway never held funds for that request as the entry describes.") from None


def _awaits_charge(actor: Actor, entry: Entry) -> bool:
    """Whether its hold still stands, or has expired and left a free entry."""
    if Accounts(actor.table).read(entry.account_id).holds.get(entry.request_id) == entry.hold:
        return True
    recorded = Ledger(actor.table).find(entry.request_id)
    return recorded is not None and recorded.abandoned and recorded.hold == entry.hold


def _account_of(request_id: str) -> str:
    account_id = account_of(request_id)
    if account_id is None:
        raise NotFound("That is not a request id. One begins with 'req_', and comes in x-tokens-request-id.")
    return account_id


def _by_request(ledger: Ledger, span: Span, page_size: int) -> Iterator[list[Entry]]:
    """The ledger is cut by time, so this resumes a moment early and skips what has been seen."""
    start, end, after = span.since, span.until, span.after
    if after is not None and account_of(after) != span.account_id:
        raise Invalid("`after` must be the `next` of an earlier page.", "after")
    if after and span.newest_first:
        end = min(time_of(after) + _SLACK_S, end or math.inf)
    elif after:
        start = max(time_of(after) - _SLACK_S, start)
    if end is not None and end <= start:
        return
    entries = ledger.entries(
        span.account_id, start, end, newest_first=span.newest_first, page_size=page_size + 2
    )
    for request_id, same in groupby(entries, key=lambda entry: entry.request_id):
        if after is None or (request_id < after if span.newest_first else request_id > after):
            yield list(same)
