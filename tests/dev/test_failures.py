"""`tokens dev` when its disk, its data or a caller misbehaves."""

import json
import socket
import sqlite3
import sys
from contextlib import closing
from itertools import repeat

import psutil
import pytest

from shared.store.documents import key
from tests.dev.support import call, catalog_file, chat
from tests.support.answers import accepted, refusal
from tests.support.catalog import SECRETS
from tests.support.dev import running_dev
from tests.support.provider import Stream
from tests.support.stack import HELLO, eventually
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


def test_it_starts_on_a_folder_with_a_hold_that_cannot_be_released(tmp_path):
    with running_dev(tmp_path) as first:
        other = call(first, "/admin/accounts", first.admin_key, name="Other").json()["id"]
    with closing(InspectableStore(first.folder / TABLE_FILE)) as store:
        item = store.table().call("GetItem", Key=key(f"ACCOUNT#{other}", "account"))["Item"]
        too_large, window = 48 * 10**125, "usd:session_5h:29981891"  # as a `best_of` of 10**120 once held
        item["counters"]["M"][window] = {"N": str(too_large)}
        beyond_dynamodb = {"S": json.dumps([0, 1, too_large, False, [window]], separators=(",", ":"))}
        item["holds"]["M"][f"req_{0:011}{other.removeprefix('acct_')}{0:09}"] = beyond_dynamodb
        store.load([item])

    with running_dev(tmp_path) as second:
        accepted(chat(second))
        eventually(lambda: counted_requests(second) == 1)
    assert f"could not be released. {other}" in second.output.whole()


def test_it_stops_while_a_caller_has_stopped_reading(tmp_path, provider):
    event = {"choices": [{"index": 0, "delta": {"content": "word " * 20_000}}]}
    provider.queue(Stream(repeat(event)))
    body = json.dumps({"model": "test/chat", "stream": True, "messages": HELLO})
    with socket.socket() as caller:
        with running_dev(tmp_path, "--catalog", catalog_file(tmp_path, provider), env=SECRETS) as dev:
            caller.connect(("127.0.0.1", int(dev.url.rpartition(":")[2])))
            caller.sendall(
                f"POST /v1/chat/completions HTTP/1.1\r\nhost: x\r\nx-api-key: {dev.key}\r\n"
                f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
            )
            assert caller.recv(12) == b"HTTP/1.1 200"
        assert dev.process.returncode == 0
    assert '"estimated":true' in dev.output.whole()
