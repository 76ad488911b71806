"""`tokens dev` when its disk, its data or a caller misbehaves."""

import sqlite3
import sys
from contextlib import closing, contextmanager

import psutil
import pytest

from shared.billing.ids import new_request_id
from shared.store.documents import key, text
from tests.dev.support import call, catalog_file, chat
from tests.processes.serving import endless_stream, open_stream
from tests.support.answers import accepted, refusal
from tests.support.catalog import SECRETS
from tests.support.dev import running_dev
from tests.support.stack import eventually
from tests.support.store import InspectableStore
from tokens_cli.dev.folder import TABLE_FILE, claimed
from tokens_cli.failure import Failure


def counted_requests(dev):
    return sum(row["requests"] for row in call(dev, "/admin/usage", dev.admin_key).json()["data"])


@pytest.mark.skipif(sys.platform != "linux", reason="It sets another process's limits.")
def test_a_full_disk_gives_503_and_the_totals_catch_up_afterwards(tmp_path):
    with running_dev(tmp_path) as dev:
        process = psutil.Process(dev.process.pid)
        unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
        accepted(chat(dev))
        process.rlimit(psutil.RLIMIT_FSIZE, (0, unlimited[1]))
        refusal(chat(dev), 503, "admission_error")
        process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
        accepted(chat(dev))
        eventually(lambda: counted_requests(dev) == 2)
    assert "Traceback" not in dev.output.whole()


def test_the_totals_feed_outlasts_a_failing_disk(stack, customer, store, monkeypatch, caplog):
    def full_disk(_):
        raise sqlite3.OperationalError("database or disk is full")

    accepted(customer.chat())
    with monkeypatch.context() as broken:
        broken.setattr(store._items, "write", full_disk)
        assert stack.feed
        eventually(lambda: "disk is full" in caplog.text)
    eventually(lambda: any(item["sk"]["S"].startswith("day#") for item in store.items()))


def test_a_read_only_folder_is_named(tmp_path, monkeypatch):
    def read_only(**_):
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr("tempfile.TemporaryFile", read_only)  # permissions do not bind root
    with pytest.raises(Failure, match=f"{tmp_path}: Read-only file system"), claimed(tmp_path):
        pass


@contextmanager
def stored_account(dev, account_id):
    """The account's item, to be changed while `tokens dev` is not running."""
    with closing(InspectableStore(dev.folder / TABLE_FILE)) as store:
        item = store.table().call("GetItem", Key=key(f"ACCOUNT#{account_id}", "account"))["Item"]
        yield item
        store.load([item])


def test_a_hold_too_large_for_dynamodb_is_released_at_the_next_start(tmp_path):
    too_large, window = 48 * 10**125, "usd:session_5h:29981891"  # as a `best_of` of 10**120 once held
    with running_dev(tmp_path) as first:
        request_id = new_request_id(0, first.account_id)
    with stored_account(first, first.account_id) as item:
        item["counters"]["M"][window] = {"N": str(too_large)}
        item["holds"]["M"][request_id] = text([0, 1, too_large, False, [window]])

    with running_dev(tmp_path) as second:
        accepted(chat(second))
    with stored_account(second, second.account_id) as item:
        assert item["holds"]["M"] == {}


def test_a_damaged_account_is_named_and_stops_no_other(tmp_path):
    with running_dev(tmp_path) as first:
        other = call(first, "/admin/accounts", first.admin_key, name="Other").json()["id"]
    with stored_account(first, other) as item:
        item["terms"] = text("not an account's terms")

    with running_dev(tmp_path) as second:
        accepted(chat(second))
        eventually(lambda: counted_requests(second) == 1)
    assert f"could not be released. {other}" in second.output.whole()


def test_it_stops_while_a_caller_has_stopped_reading(tmp_path, provider):
    provider.queue(endless_stream())
    with running_dev(tmp_path, "--catalog", catalog_file(tmp_path, provider), env=SECRETS) as dev:
        caller = open_stream(dev.url, dev.key)
        assert caller.recv(12) == b"HTTP/1.1 200"
    caller.close()
    assert (dev.process.returncode, '"estimated":true' in dev.output.whole()) == (0, True)
