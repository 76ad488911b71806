"""An operator's change lands once, and never takes what requests hold."""

import pytest

from shared.billing.account import AccountTerms
from shared.billing.ids import new_account_id
from shared.operations.errors import Conflict
from shared.store.accounts import AccountChange, Accounts
from shared.store.ledger import Ledger
from shared.store.table import StoreBusy
from tests.billing.values import USD


def test_a_credit_whose_reply_was_lost_lands_once(shop):
    shop.lose_reply("TransactWriteItems")
    posted = shop.credit(1)
    assert list(Ledger(shop.table).credits(shop.id)) == [posted]
    assert shop.account().balance_nanos == USD


def test_a_credit_that_lands_after_its_retry_changes_nothing(shop):
    land = shop.delay("TransactWriteItems")
    shop.credit(1)
    land()
    assert shop.account().balance_nanos == USD


def test_a_credit_waits_out_conflicts_with_requests(shop):
    shop.fail("TransactWriteItems", times=40, error=StoreBusy)
    shop.credit(1)
    assert shop.account().balance_nanos == USD


def test_a_refund_cannot_take_funds_that_were_held_while_it_was_on_its_way(shop):
    shop.credit(1)
    shop.before("TransactWriteItems", shop.admit)
    with pytest.raises(Conflict):
        shop.credit(1, "refund")
    assert shop.account().balance_nanos == USD


def test_a_creation_that_lands_late_does_not_empty_the_account(shop):
    accounts, account_id = Accounts(shop.table), new_account_id()
    land = shop.delay("TransactWriteItems")
    accounts.create(account_id, AccountTerms("New", 0))
    accounts.amend(account_id, lambda _: AccountChange(wallet_nanos=5))
    land()
    assert accounts.read(account_id).balance_nanos == 5
