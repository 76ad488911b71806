"""An account's ledger: one append-only partition, ordered by time."""

import zlib
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from shared.billing.account import Account
from shared.billing.ids import account_of, first_request_id, time_of
from shared.billing.ledger import Credit, Entry, Refusal
from shared.store.accounts import AccountChange, Accounts
from shared.store.documents import Documents
from shared.store.table import Item, Table

LEDGER_PREFIX = "LEDGER#"
REFUSAL_SLOTS = 1024
REFUSAL_TTL_S = 24 * 3600


class Ledger:
    def __init__(self, table: Table) -> None:
        self._accounts = Accounts(table)
        self._entries = Documents(table, LEDGER_PREFIX, Entry)
        self._credits = Documents(table, LEDGER_PREFIX, Credit)
        self._refusals = Documents(table, LEDGER_PREFIX, Refusal)

    def record(self, entry: Entry) -> Entry:
        """Writes the entry unless its request already has one. Returns the entry that is stored."""
        return self._entries.put_if_absent(entry.account_id, entry.request_id, entry)

    def late_write(self, entry: Entry) -> Item:
        """The charge of a request that was first recorded as abandoned. It sorts just after that record."""
        return self._entries.write(entry.account_id, f"{entry.request_id}#late", entry)

    def find(self, request_id: str) -> Entry | None:
        account_id = account_of(request_id)
        return (
            next(self._entries.starting(account_id, request_id, backward=True), None) if account_id else None
        )

    def entries(
        self,
        account_id: str,
        since: float = 0,
        until: float | None = None,
        *,
        newest_first: bool = False,
        page_size: int | None = None,
    ) -> Iterator[Entry]:
        last = "req_g" if until is None else first_request_id(until)
        return self._entries.between(
            account_id, first_request_id(since), last, backward=newest_first, page_size=page_size
        )

    def credit(
        self, account_id: str, credit: Credit, also: Callable[[Account], list[Item]] = lambda _: []
    ) -> Credit:
        """Applies the credit unless its reference is used. Returns the credit stored under the reference.

        `also` sees the account that the credit will change. It may refuse by raising, or add writes.
        """
        stored = credit

        def post(account: Account) -> AccountChange | None:
            nonlocal stored
            earlier = self.find_credit(account_id, credit.reference)
            stored = earlier or replace(credit, revision=account.revision + 1)
            return None if earlier else self.posting(account, credit, also(account))

        self._accounts.amend(account_id, post)
        return stored

    def posting(self, account: Account, credit: Credit, also: Sequence[Item] = ()) -> AccountChange:
        """The change that applies a credit and records it. Its reference must be unused."""
        credit = replace(credit, revision=account.revision + 1)
        sort_keys = f"reference#credit#{credit.reference}", _credit_sk(credit.revision)
        writes = [self._credits.write(account.id, sk, credit) for sk in sort_keys]
        return AccountChange(wallet_nanos=credit.nanos, writes=[*writes, *also])

    def find_credit(self, account_id: str, reference: str) -> Credit | None:
        return self._credits.get(account_id, f"reference#credit#{reference}")

    def credit_at(self, account_id: str, revision: int) -> Credit | None:
        return self._credits.get(account_id, _credit_sk(revision))

    def credits(
        self, account_id: str, *, newest_first: bool = False, page_size: int | None = None
    ) -> Iterator[Credit]:
        return self._credits.starting(account_id, "credit#", backward=newest_first, page_size=page_size)

    def note_refusal(self, account_id: str, refusal: Refusal) -> None:
        """Refusals share a fixed number of slots, so new ones overwrite old ones and storage is bounded."""
        expires_at = time_of(refusal.request_id) + REFUSAL_TTL_S
        self._refusals.put(account_id, _slot(refusal.request_id), refusal, expires_at=expires_at)

    def find_refusal(self, request_id: str) -> Refusal | None:
        account_id = account_of(request_id)
        refusal = self._refusals.get(account_id, _slot(request_id)) if account_id else None
        return refusal if refusal and refusal.request_id == request_id else None

    def refusals(self, account_id: str) -> Iterator[Refusal]:
        """In no order."""
        return self._refusals.starting(account_id, "refusal#")


def _credit_sk(revision: int) -> str:
    return f"credit#{revision:012}"


def _slot(request_id: str) -> str:
    return f"refusal#{zlib.crc32(request_id.encode()) % REFUSAL_SLOTS:04}"
