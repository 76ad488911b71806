"""Usage, revenue and margin, summed from the daily totals.

Totals are kept by account, so a report on all of them walks the directory. It stops when it has
many rows or little time, and says where to go on; the rows of its pages add up.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import chain, islice
from typing import Literal, NamedTuple

from shared.billing.daily_totals import AMOUNTS, DailyTotal
from shared.operations.actor import Actor
from shared.operations.errors import Invalid
from shared.store.accounts import Accounts
from shared.store.directory import Directory
from shared.store.grants import PlanGrants
from shared.store.keys import Keys
from shared.store.totals import Totals

Dimension = Literal["account", "key", "model", "provider", "plan", "day"]
Labels = dict[Dimension, str]
Share = tuple[Labels, dict[str, int]]

MAX_ROWS = 2000  # a page has about twice this many at most, and a row is under 1.5 KB
_READERS = 16


@dataclass(frozen=True, slots=True)
class Question:
    by: tuple[Dimension, ...]
    first: date
    last: date
    account_id: str | None = None

    @property
    def counts_sales(self) -> bool:
        """A plan is sold to an account on a day, and to no key, model or provider."""
        return set(self.by) <= {"account", "plan", "day"}


@dataclass(frozen=True, slots=True)
class Report:
    rows: dict[tuple[str, ...], Counter[str]]  # by the labels that `Question.by` names
    names: dict[str, str]  # of accounts and keys, by id
    accounts: int  # how many were read to their end
    next: str | None


class _Start(NamedTuple):
    account_id: str
    position: str = ""  # among its totals
    name: str | None = None  # where the directory gave it, which saves reading the account


def usage_report(
    actor: Actor, question: Question, after: str | None, out_of_time: Callable[[], bool]
) -> Report:
    if question.first > question.last:
        raise Invalid(f"The period begins on {question.first}, after its end on {question.last}.", "since")
    rows: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    names: dict[str, str] = {}
    accounts = 0
    with ThreadPoolExecutor(_READERS) as readers:
        starts = _starts(actor, question, after)
        while batch := list(islice(starts, _READERS * 2)):
            read = readers.map(lambda start: _read(actor, question, start), batch)
            for (account_id, *_), (shares, named, rest) in zip(batch, read, strict=True):
                if accounts and (len(rows) >= MAX_ROWS or out_of_time()):
                    return Report(rows, names, accounts, f"{account_id}/")
                names |= named
                for labels, amounts in shares:
                    rows[tuple(labels[dimension] for dimension in question.by)].update(amounts)
                if rest:
                    return Report(rows, names, accounts, f"{account_id}/{rest}")
                accounts += 1
    return Report(rows, names, accounts, None)


def _starts(actor: Actor, question: Question, after: str | None) -> Iterator[_Start]:
    first_id, _, position = (after or "").partition("/")
    if position and not str(question.first) <= position[:10] <= str(question.last):
        raise Invalid("`after` must be the `next` of an earlier page of this report.", "after")
    if question.account_id:
        return iter([_Start(question.account_id, position)])
    others = (_Start(it.account_id, name=it.name) for it in Directory(actor.table).accounts(first_id))
    return chain([_Start(first_id, position)] if first_id else [], others)


def _read(actor: Actor, question: Question, start: _Start) -> tuple[list[Share], dict[str, str], str | None]:
    account_id, position, _ = start
    totals = Totals(actor.table).between(account_id, question.first, question.last, start=position)
    shares = [_share(account_id, total) for total in islice(totals, MAX_ROWS)]
    if question.counts_sales and not position:
        shares += _sales(actor, question, account_id)
    rest = next(totals, None)
    return shares, _names(actor, question, start) if shares else {}, rest.position if rest else None


def _names(actor: Actor, question: Question, start: _Start) -> dict[str, str]:
    account_id, _, name = start
    names = (
        {key.id: key.name for key in Keys(actor.table).of_account(account_id)} if "key" in question.by else {}
    )
    if "account" in question.by:
        names[account_id] = name or Accounts(actor.table).read(account_id).terms.name
    return names


def _share(account_id: str, total: DailyTotal) -> Share:
    labels: Labels = {
        "account": account_id,
        "key": total.key_id,
        "model": total.model,
        "provider": total.provider,
        "plan": total.plan,
        "day": total.day.isoformat(),
    }
    amounts = {name: getattr(total, name) for name in AMOUNTS}
    if total.plan:
        amounts |= {"plan_charge_nanos": total.charge_nanos, "plan_cost_nanos": total.provider_cost_nanos}
    return labels, amounts


def _sales(actor: Actor, question: Question, account_id: str) -> Iterator[Share]:
    for grant in PlanGrants(actor.table).of_account(account_id):
        day = datetime.fromtimestamp(grant.at, UTC).date()
        if day < question.first:
            return
        if day <= question.last and grant.price_nanos is not None:
            yield (
                {"account": account_id, "plan": grant.plan, "day": day.isoformat()},
                {"sales_nanos": grant.price_nanos},
            )
