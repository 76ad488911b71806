"""Which accounts were credited under a reference. One bank transfer should not pay for two accounts."""

from shared.store.documents import Documents
from shared.store.keys import digest_of
from shared.store.table import Item, Table


class CreditReferences:
    def __init__(self, table: Table) -> None:
        self._accounts = Documents(table, "ADMIN#reference#", str)

    def accounts(self, reference: str) -> list[str]:
        return list(self._accounts.starting(digest_of(reference), "acct_"))

    def write(self, reference: str, account_id: str) -> Item:
        return self._accounts.write(digest_of(reference), account_id, account_id)
