"""The names of the accounts that a list mentions."""

from collections.abc import Iterable

from functions.console.visit import ConsoleVisit
from shared.store.accounts import Accounts


def account_names(visit: ConsoleVisit, account_ids: Iterable[str]) -> dict[str, str]:
    accounts = Accounts(visit.deployment.table).read_many(set(account_ids))
    return {account.id: account.terms.name for account in accounts}
