"""The names of the accounts that a list mentions."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from functions.console.visit import ConsoleVisit
from shared.store.accounts import Accounts

_READERS = 16


def account_names(visit: ConsoleVisit, account_ids: Iterable[str]) -> dict[str, str]:
    with ThreadPoolExecutor(_READERS) as readers:
        accounts = readers.map(Accounts(visit.deployment.table).read, set(account_ids))
        return {account.id: account.terms.name for account in accounts}
