"""An account's item: reading it, creating it, and the changes that raise its revision."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from shared.billing.account import Account, AccountTerms, Hold
from shared.billing.counters import CounterId, counter_named
from shared.store.documents import IS_ABSENT, checked, new_item, number, read_item, text
from shared.store.table import ConditionFailed, Item, StoreBusy, Table
from shared.store.update import ACCOUNT_PREFIX, ACCOUNT_SK, AccountUpdate

_NUMBERS = ("revision", "sequence", "balance_nanos", "free_nanos", "minute", "session_ends")
_MAX_RACES = 100

_decode_terms = msgspec.json.Decoder(AccountTerms).decode
_decode_hold = msgspec.json.Decoder(Hold).decode


class NoSuchAccount(LookupError):
    pass


@dataclass(frozen=True, slots=True)
class AccountChange:
    """A change to an account, and the writes that must land with it."""

    terms: AccountTerms | None = None
    wallet_nanos: int = 0
    counts: Mapping[CounterId, int] = field(default_factory=dict)
    writes: Sequence[Item] = ()
    removed_counters: Sequence[CounterId] = ()
    caps: Mapping[CounterId, int] = field(default_factory=dict)  # that `counts` must stay within
    before_minute: int | None = None  # once the account reaches this minute, the change is worked out again


class Accounts:
    def __init__(self, table: Table) -> None:
        self._table = table

    def read(self, account_id: str) -> Account:
        item = read_item(self._table, ACCOUNT_PREFIX + account_id, ACCOUNT_SK)
        if item is None:
            raise NoSuchAccount(account_id)
        return account_from(item)

    def create(self, account_id: str, terms: AccountTerms, *also: Item) -> Account:
        zeros = dict.fromkeys(_NUMBERS, number(0))
        item = new_item(
            ACCOUNT_PREFIX + account_id,
            ACCOUNT_SK,
            terms=text(terms),
            counters={"M": {}},
            holds={"M": {}},
            **zeros,
        )
        try:
            self._table.transact([{"Put": {"Item": item, "ConditionExpression": IS_ABSENT}}, *also])
        except ConditionFailed:
            # The id is new, so an account that has it is ours, from a send whose reply was lost.
            return self.read(account_id)
        return account_from(item)

    def amend(self, account_id: str, change: Callable[[Account], AccountChange | None]) -> None:
        """Applies what `change` makes of the account, as the next revision, or nothing if it returns None.

        Amendments take turns, so what `change` reads after the account still holds when it lands. It is
        called again after a race or a lost reply, and must then recognise its own earlier work.
        """
        for race in range(_MAX_RACES):
            account = self.read(account_id)
            amendment = change(account)
            if amendment is None:
                return None
            try:
                return self._table.transact([{"Update": _update(account, amendment)}, *amendment.writes])
            except ConditionFailed:
                self._table.pause(race)
        raise StoreBusy("The account kept changing.")


def account_from(item: Item) -> Account:
    return Account(
        id=checked(item)["pk"]["S"].removeprefix(ACCOUNT_PREFIX),
        terms=_decode_terms(item["terms"]["S"]),
        counters={counter_named(name): int(count["N"]) for name, count in item["counters"]["M"].items()},
        holds={request_id: _decode_hold(hold["S"]) for request_id, hold in item["holds"]["M"].items()},
        **{name: int(item[name]["N"]) for name in _NUMBERS},
    )


def _update(account: Account, amendment: AccountChange) -> Item:
    update = AccountUpdate(account.id)
    update.require("turn", f"{update.path('revision')} = {update.value(account.revision)}")
    if 0 < -amendment.wallet_nanos <= account.free_nanos:
        # Requests do not wait their turn, so funds that covered a withdrawal may have gone since.
        free = update.path("free_nanos")
        update.require("still covered", f"{free} >= {update.value(-amendment.wallet_nanos)}")
    for counter, cap in amendment.caps.items():
        update.require_at_most("still covered", counter, cap - amendment.counts[counter])
    if amendment.before_minute is not None:
        update.require("turn", f"{update.path('minute')} < {update.value(amendment.before_minute)}")
    update.add("revision", 1)
    if amendment.terms is not None:
        update.set(update.path("terms"), text(amendment.terms))
    update.add("balance_nanos", amendment.wallet_nanos)
    update.add("free_nanos", amendment.wallet_nanos)
    for counter, amount in amendment.counts.items():
        update.count(counter, amount)
    for counter in amendment.removed_counters:
        update.remove("counters", str(counter))
    return update.request()
