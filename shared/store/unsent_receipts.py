"""The receipts whose mail was refused, kept so that it can be sent again."""

from collections.abc import Iterator

from msgspec import Struct

from shared.billing.ledger import Credit
from shared.store.documents import Documents
from shared.store.table import Table
from shared.store.totals import USAGE_PREFIX

_LIST = "unsent receipts"


class UnsentReceipt(Struct, frozen=True):
    account_id: str
    credit: Credit

    @property
    def position(self) -> str:
        return f"{self.account_id}#{self.credit.revision:012}"


class UnsentReceipts:
    def __init__(self, table: Table) -> None:
        self._receipts = Documents(table, USAGE_PREFIX, UnsentReceipt)

    def add(self, receipt: UnsentReceipt) -> None:
        self._receipts.put(_LIST, receipt.position, receipt)

    def remove(self, receipt: UnsentReceipt) -> None:
        self._receipts.delete(_LIST, receipt.position)

    def all(self) -> Iterator[UnsentReceipt]:
        return self._receipts.starting(_LIST, "acct_")
