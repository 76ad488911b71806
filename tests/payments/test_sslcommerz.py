"""SSLCommerz's notifications, of which only what its validation API confirms is believed."""

import pytest

from tests.support.payments import credits_of


@pytest.fixture
def order(providers, customer):
    return providers.order(customer, "2500", "BDT")


def test_a_notification_that_sslcommerz_does_not_confirm_credits_nothing(providers, order, customer):
    cheap = providers.order(customer, "10", "BDT").pay()
    for val_id in ("made-up", cheap["val_id"]):
        forged = {"status": "VALID", "tran_id": order.id, "val_id": val_id, "amount": "2500.00"}
        assert order.notify(forged).status_code == 400
    assert (credits_of(customer), order.view()["status"]) == ([], "open")


def test_the_validated_amount_counts_and_not_the_notifications(order, customer):
    order.notify(order.pay() | {"amount": "250000.00"})
    assert credits_of(customer) == [("payment", "2500")]


def test_a_failed_attempt_changes_nothing_before_or_after_the_payment(order, customer):
    failed = {"status": "FAILED", "tran_id": order.id}
    assert [order.notify(it).status_code for it in (failed, order.pay(), failed)] == [200] * 3
    assert credits_of(customer) == [("payment", "2500")]


def test_a_stripe_order_cannot_be_paid_through_sslcommerz(providers, customer):
    order = providers.order(customer)
    providers.send_form(
        providers.sslcommerz.pay({"tran_id": order.id, "total_amount": "20", "currency": "USD"})
    )
    assert credits_of(customer) == []


@pytest.mark.parametrize(
    "change",
    [{"amount": "25.00"}, {"currency_amount": "25.00"}, {"currency": "USD"}, {"currency_type": "USD"}],
)
def test_another_amount_or_currency_waits_for_the_operator(order, customer, change):
    transaction = order.pay()
    transaction.update(change)
    order.notify(transaction)
    assert (credits_of(customer), order.view()["status"]) == ([], "review")


@pytest.mark.parametrize(
    ("decision", "other", "balance"), [("release", "reject", 20), ("reject", "release", 0)]
)
def test_a_risky_payment_waits_for_the_operators_decision(
    stack, order, customer, capsys, decision, other, balance
):
    def in_review():
        return [it["id"] for it in stack.admin.get("/admin/payments?in_review=true").json()["data"]]

    transaction = order.pay()
    transaction["risk_level"] = "1"
    order.notify(transaction)
    transaction["risk_level"] = "0"
    order.notify(transaction)
    order.come_back()
    assert (credits_of(customer), in_review()) == ([], [order.id])
    assert capsys.readouterr().out.count('"PaymentsInReview":') == 1

    calls = [stack.admin.post(f"/admin/payments/{order.id}/{it}") for it in (decision, decision, other)]
    order.notify(transaction)
    assert [call.status_code for call in calls] == [200, 200, 409]
    assert (customer.balance(), in_review()) == (balance, [])


def test_the_password_is_not_logged_when_sslcommerz_does_not_answer(providers, order, caplog):
    caplog.set_level("INFO")
    transaction = order.pay()
    providers.close()
    assert order.notify(transaction).status_code == 503
    assert "did not answer" in caplog.text
    assert providers.sslcommerz.password not in caplog.text


def test_the_operator_records_a_refund_and_a_chargeback_at_the_orders_rate(stack, order, customer, post):
    order.complete()
    stack.change_catalog(currencies={"BDT": "100"})
    customer.chat()
    post("refunds", amount="500", currency="BDT", reference="r", payment=order.id)
    debited = post("chargebacks", amount="2000", currency="BDT", reference="c", payment=order.id)
    assert (debited["rate"], debited["balance_usd"]) == ("125", "-0.00002")
    assert len(credits_of(customer)) == 3
