"""The console shows what each earlier release stored."""

import re

import pytest

from shared.billing.daily_totals import day_of
from shared.store.directory import Directory
from shared.store.documents import FORMAT_VERSION
from shared.store.totals import Totals
from tests.console.support import assert_agrees, in_console
from tests.store.formats import FOLDER, load


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_gateway_shows_whole(stack, store, version):
    sample = load(FOLDER / f"{version}.json")
    store.load(sample["items"])
    account_id, day = sample["known"]["account_id"], day_of(sample["known"]["now"])
    stack.clock.now = sample["known"]["now"] + 3600
    operator, own = in_console(stack), f"/console/accounts/{account_id}"

    assert_agrees(stack)
    requests = {
        it.account_id: sum(total.requests for total in Totals(stack.table).between(it.account_id, day, day))
        for it in Directory(stack.table).accounts()
    }
    assert f"Requests {sum(requests.values())} " in operator.read("/console")
    assert account_id in operator.read("/console/accounts")
    assert "Credited the wallet" in operator.read("/console/changes")
    for path in ("/wallet", "/charges", "/changes", "/refund", "/limits", "/plan"):
        assert "Shop" in operator.read(own + path)
    request_pages = re.findall(r"/console/requests/\w+", operator.get(own).text)
    assert len(request_pages) >= requests[account_id] > 0
    for path in request_pages:
        assert "Charge $" in operator.read(path)
