"""Work on many accounts, where a failure in one must not stop the others."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

_ACCOUNTS_NAMED = 5


class AccountsFailed(Exception):
    """The work was done for every account but these."""

    def __init__(self, failures: dict[str, BaseException]) -> None:
        named = [f"{account_id}: {error!r}" for account_id, error in failures.items()][:_ACCOUNTS_NAMED]
        super().__init__("; ".join(named))
        self.account_ids = list(failures)


def for_each_account(account_ids: Iterable[str], work: Callable[[str], object], at_once: int = 16) -> None:
    """Raises `AccountsFailed` only after it has tried them all."""
    with ThreadPoolExecutor(at_once) as pool:
        futures = {account_id: pool.submit(work, account_id) for account_id in account_ids}
    failures = {account_id: error for account_id, future in futures.items() if (error := future.exception())}
    if failures:
        raise AccountsFailed(failures) from next(iter(failures.values()))
