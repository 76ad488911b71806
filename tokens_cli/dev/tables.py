"""The table that `tokens dev` runs on: the embedded one, or a stand-in elsewhere."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from shared.operations.batches import AccountsFailed, for_each_account
from shared.store.accounts import Accounts
from shared.store.connection import to_stand_in
from shared.store.directory import Directory
from shared.store.holds import Holds
from shared.store.table import StoreUnavailable, Table
from tokens_cli.dev.folder import TABLE_FILE
from tokens_cli.dev.items import UnreadableData
from tokens_cli.dev.template import TABLE_NAME, table_definition
from tokens_cli.failure import ExitCode, Failure
from tokens_cli.output import aside

_AWS_HOSTS = (".amazonaws.com", ".amazonaws.com.cn", ".aws")
_WAIT_S = 0.05
_MOST_WAITS = 200


@contextmanager
def embedded_table(folder: Path) -> Iterator[Table]:
    from tokens_cli.dev.store import EmbeddedStore  # moto is slow to import

    try:
        store = EmbeddedStore(folder / TABLE_FILE)
    except UnreadableData as error:
        raise Failure(f"{error} It was left as it is. Pass another --data to start afresh.") from None
    with closing(store):
        _end_holds(store.table())
        yield store.table()


def _end_holds(table: Table) -> None:
    """No other process can use this table, so any hold in it is from a run that was killed."""
    accounts, holds = Accounts(table), Holds(table)
    try:
        for_each_account(
            [listing.account_id for listing in Directory(table).accounts()],
            lambda account_id: holds.clear_expired(accounts.read(account_id), now=math.inf),
        )
    except AccountsFailed as failure:
        aside(f"Warning: Holds from an earlier run could not be released. {failure}")


def stand_in_table(url: str) -> Table:
    """Creates the table if the stand-in has none."""
    _check_stand_in(url)
    table = Table(TABLE_NAME, to_stand_in(url))
    try:
        _create(table)
        for _ in range(_MOST_WAITS):
            if table.call("DescribeTable")["Table"]["TableStatus"] == "ACTIVE":
                break
            table.sleep(_WAIT_S)
    except StoreUnavailable as error:
        raise Failure(f"No DynamoDB stand-in answers at {url} ({error}).", ExitCode.UNREACHABLE) from None
    return table


def _create(table: Table) -> None:
    try:
        table.call_once("CreateTable", **table_definition())
    except StoreUnavailable as error:
        if "ResourceInUse" not in str(error):
            raise


def _check_stand_in(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise Failure("--aws-endpoint takes a URL such as http://127.0.0.1:8000.", ExitCode.USAGE)
    if (parts.hostname or "").rstrip(".").endswith(_AWS_HOSTS):
        raise Failure("--aws-endpoint names a stand-in: `tokens dev` never calls AWS.", ExitCode.USAGE)
