"""Daily totals of the ledger: a small item for each account, day and set of labels.

Requests arrive at least once, in any order and in batches cut anywhere. To count each only once, the
transaction that adds some requests also writes a receipt that lists them. Receipts are filed under the
minute in which their requests began, and are numbered. A writer reads the minute's receipts and takes
the next number. If another writer took it first, it reads them again. Receipts are never rewritten and
never expire, so any request may be offered again at any time.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from typing import TypeVar

from msgspec.structs import replace

from shared.billing.daily_totals import AMOUNTS, LABEL_COUNT, DailyTotal, shares_of
from shared.billing.ids import time_of
from shared.billing.ledger import Entry, Refusal
from shared.billing.periods import minute_of
from shared.store.documents import FORMAT_VERSION, Documents, checked, key, number
from shared.store.table import ConditionFailed, Item, StoreBusy, Table

R = TypeVar("R", bound=Entry | Refusal)

USAGE_PREFIX = "USAGE#"

_MAX_ROWS = 99  # a transaction takes 100 writes, and one is the receipt
_MAX_MARKS = 1000  # on one receipt: about 16 KB
_MAX_RACES = 100


class Totals:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._receipts = Documents(table, USAGE_PREFIX, list[str])

    def add(self, requests: Iterable[R]) -> list[R]:
        """Counts those that have not been counted, and returns them."""
        minutes: dict[tuple[str, int], dict[str, R]] = defaultdict(dict)
        for request in requests:
            late = isinstance(request, Entry) and request.revision is not None
            mark = _mark(request.request_id) + ("+" if late else "")
            minutes[request.account_id, minute_of(request.at)][mark] = request
        return [added for place, marked in minutes.items() for added in self._add_minute(*place, marked)]

    def has_counted(self, account_id: str, request_id: str) -> bool:
        receipts = self._read_receipts(account_id, minute_of(time_of(request_id)))
        return any(_mark(request_id) in receipt for receipt in receipts)

    def between(
        self, account_id: str, first: date, last: date, *, start: str = "", newest_first: bool = False
    ) -> Iterator[DailyTotal]:
        """Both days are included. `start`, a position to resume at, takes the place of `first`."""
        lowest, highest = f"day#{start or first}", f"day#{last}~"
        if lowest > highest:
            return iter(())
        items = self._table.query(
            KeyConditionExpression="pk = :pk AND sk BETWEEN :first AND :last",
            ExpressionAttributeValues={
                ":pk": {"S": USAGE_PREFIX + account_id},
                ":first": {"S": lowest},
                ":last": {"S": highest},
            },
            ScanIndexForward=not newest_first,
        )
        totals = map(_total_from, items)
        return (total for total in totals if total.requests or total.refused or total.provider_cost_nanos)

    def _read_receipts(self, account_id: str, minute: int) -> list[list[str]]:
        return list(self._receipts.starting(account_id, f"receipt#{minute}#"))

    def _add_minute(self, account_id: str, minute: int, marked: dict[str, R]) -> list[R]:
        added: list[R] = []
        races = 0
        while marked:
            receipts = self._read_receipts(account_id, minute)
            counted = {mark for receipt in receipts for mark in receipt}
            marked = {mark: request for mark, request in marked.items() if mark not in counted}
            marks, rows = _one_transaction(marked)
            if not marks:
                break
            receipt = self._receipts.write(
                account_id, f"receipt#{minute}#{len(receipts)}", marks, if_absent=True
            )
            additions = [
                {"Update": addition(USAGE_PREFIX + account_id, f"day#{position}", amounts)}
                for position, amounts in rows.items()
            ]
            try:
                self._table.transact([receipt, *additions])
            except ConditionFailed:
                if (races := races + 1) == _MAX_RACES:
                    raise StoreBusy("The totals kept changing.") from None
                self._table.pause(races)
            else:
                added += [marked.pop(mark) for mark in marks]
        return added


def addition(pk: str, sk: str, amounts: Counter[str], **attributes: Item) -> Item:
    """The update that adds `amounts` to an item's numbers and sets its `attributes`. It creates the item."""
    values = {name: number(amount) for name, amount in amounts.items() if amount}
    attributes = {"v": number(FORMAT_VERSION), **attributes}
    places = {name: index for index, name in enumerate(attributes | values)}
    sets = ", ".join(f"#{places[name]} = :{places[name]}" for name in attributes)
    adds = ", ".join(f"#{places[name]} :{places[name]}" for name in values)
    return {
        "Key": key(pk, sk),
        "UpdateExpression": f"SET {sets} ADD {adds}" if adds else f"SET {sets}",
        "ExpressionAttributeNames": {f"#{index}": name for name, index in places.items()},
        "ExpressionAttributeValues": {f":{places[name]}": it for name, it in (attributes | values).items()},
    }


def _mark(request_id: str) -> str:
    """Tells a request from the others of its account and minute: its millisecond and its random part."""
    return request_id[11:15] + request_id[-9:]


def _one_transaction(marked: dict[str, R]) -> tuple[list[str], dict[str, Counter[str]]]:
    """As many of the first requests as fit in a transaction, and their sums by position."""
    marks: list[str] = []
    rows: dict[str, Counter[str]] = defaultdict(Counter)
    for mark, request in marked.items():
        shares = shares_of(request)
        if marks and (len(marks) == _MAX_MARKS or len(rows) + len(shares) > _MAX_ROWS):
            break
        marks.append(mark)
        for share in shares:
            rows[share.position].update(share.amounts())
    return marks, rows


def _total_from(item: Item) -> DailyTotal:
    _, day, *labels = checked(item)["sk"]["S"].split("#", LABEL_COUNT)
    amounts = {name: int(item[name]["N"]) for name in AMOUNTS if name in item}
    return replace(DailyTotal(date.fromisoformat(day), *labels), **amounts)
