import re
from decimal import Decimal

import pytest

from shared.store.vouchers import Vouchers
from tests.dashboard.support import hidden_fields, signed_in, words
from tests.support.payments import PaymentProviders, credits_of


def shown_reference(page):
    return re.search(r'name="reference" value="(.*?)"', page.text)[1]


@pytest.mark.parametrize(("form", "balance"), [("credit", 12), ("refund", 8)])
def test_a_money_form_that_is_sent_twice_is_applied_once(operator, customer, own, form, balance):
    reference = shown_reference(operator.get(f"{own}/{form}"))
    fields = {"amount": "৳250", "currency": "BDT", "reference": reference}
    first, second = (operator.submit(f"{own}/{form}", **fields) for _ in range(2))

    assert customer.balance() == balance
    assert "The wallet is changed" in words(operator.http.get(first.headers["location"]))
    assert "nothing more was changed" in words(operator.http.get(second.headers["location"]))
    assert operator.submit(f"{own}/{form}", **fields | {"amount": "500"}).status_code == 409
    assert shown_reference(operator.get(f"{own}/{form}")) != reference


def test_a_grant_that_is_sent_twice_gives_its_periods_once(operator, customer, own):
    fields = {"plan": "pro", "periods": "2", "reference": shown_reference(operator.get(f"{own}/plan"))}
    operator.submit(f"{own}/plan", **fields)
    granted = customer.account().terms.subscription
    operator.submit(f"{own}/plan", **fields)
    assert customer.account().terms.subscription == granted
    assert 59 <= (granted.end_minute - granted.start_minute) / (24 * 60) <= 62


def test_a_refund_of_a_payment_uses_that_payments_rate(stack, operator, customer, own):
    operator.submit(f"{own}/credit", amount="2500", currency="BDT", reference="invoice 7")
    stack.change_catalog(currencies={"BDT": "130"})
    assert "৳2,500.00 on" in operator.read(f"{own}/refund")
    operator.submit(f"{own}/refund", amount="2500", currency="BDT", reference="r", payment="invoice 7")
    assert customer.balance() == 10


@pytest.mark.parametrize(
    ("form", "fields", "field", "says"),
    [
        ("credit", {"amount": "ten"}, "amount", "ten"),
        ("credit", {"amount": "-1"}, "amount", "Only an adjustment can be negative"),
        ("credit", {"reference": " "}, "reference", "The reference is empty"),
        ("refund", {"amount": "11"}, "amount", "The wallet has $10.00"),
        ("refund", {"kind": "chargeback"}, "payment", "must name its payment"),
        ("plan", {"periods": "0"}, "periods", "from 1 to 1,000"),
        ("plan", {"plan": "gone"}, "plan", "no plan 'gone'"),
        ("limits", {"rpm": "many"}, "rpm", "many"),
        ("limits", {"price_group": "gone"}, "price_group", "no price group 'gone'"),
    ],
)
def test_a_mistake_is_named_at_its_field_and_changes_nothing(
    operator, customer, own, form, fields, field, says
):
    good = {"amount": "1", "currency": "USD", "reference": "r", "plan": "pro", "periods": "1"}
    before = customer.account()
    answer = operator.submit(f"{own}/{form}", **good | fields)
    assert answer.status_code in (400, 409)
    assert says in words(answer)
    assert re.search(rf'name="{field}"[^>]*aria-invalid', answer.text)
    assert customer.account() == before


def test_limits_and_a_price_group_hold_from_the_next_request(stack, operator, customer, own):
    stack.change_catalog(price_groups={"partner": {"factor": "0.5"}})
    operator.submit(f"{own}/limits", rpm="1", price_group="partner")
    assert [customer.chat().status_code for _ in range(2)] == [200, 429]
    assert customer.balance() == 10 - Decimal("0.00001")


def test_the_limits_form_leaves_alone_what_someone_else_changed_meanwhile(stack, operator, customer, own):
    operator.submit(f"{own}/limits", rpm="5")
    shown = hidden_fields(operator.get(f"{own}/limits"))
    stack.admin.patch(f"/admin/accounts/{customer.account_id}", json={"concurrency": 9})
    operator.submit(f"{own}/limits", **shown, rpm="", concurrency="")
    assert (customer.account().terms.rpm, customer.account().terms.concurrency) == (None, 9)


def test_a_suspension_refuses_keys_until_it_is_lifted(operator, customer, own):
    operator.submit(f"{own}/suspend")
    assert customer.chat().json()["error"]["code"] == "account_suspended"
    operator.submit(f"{own}/resume")
    assert customer.chat().status_code == 200


def test_an_old_page_does_not_end_a_plan_that_was_renewed_since(operator, customer, own):
    operator.submit(f"{own}/plan", plan="pro", periods="1", reference="first")
    shown = hidden_fields(operator.get(own))
    operator.submit(f"{own}/plan", plan="pro", periods="1", reference="second")
    assert operator.submit(f"{own}/plan/end", **shown).status_code == 409
    assert operator.submit(f"{own}/plan/end", **hidden_fields(operator.get(own))).status_code == 303
    assert customer.account().terms.subscription is None


def test_a_voucher_form_that_is_sent_twice_makes_one_batch(stack, operator, customer):
    fields = hidden_fields(operator.get("/console/vouchers")) | {
        "amount": "5",
        "currency": "USD",
        "count": "3",
    }
    first, second = (operator.submit("/console/vouchers", **fields) for _ in range(2))
    codes = re.search(r'id="codes"[^>]*>(.*?)<', first.text, re.DOTALL)[1].split()

    assert len(codes) == 3
    assert (second.status_code, len(list(Vouchers(stack.table).batches()))) == (409, 1)
    signed_in(customer).submit("/dashboard/billing/vouchers", code=codes[0])
    assert customer.balance() == 15
    listing = operator.read("/console/vouchers")
    assert "1 of 3" in listing
    assert codes[1] not in listing


def test_a_voucher_form_with_a_mistake_can_be_corrected_and_sent_again(operator):
    fields = {"amount": "5", "currency": "USD"}
    refused = operator.submit("/console/vouchers", **fields, count="0", form_id="first")
    assert refused.status_code == 400
    assert (
        operator.submit("/console/vouchers", **fields, count="1", **hidden_fields(refused)).status_code == 200
    )


def test_a_risky_payment_that_is_released_twice_is_credited_once(stack, operator, customer):
    order = PaymentProviders(stack).order(customer, "2500", "BDT")
    notification = order.pay()
    notification["risk_level"] = "1"
    order.notify(notification)
    assert "1 payment to review" in operator.read("/console")
    assert "marked this payment as risky" in operator.read("/console/payments")
    for _ in range(2):
        assert operator.submit(f"/console/payments/{order.id}/release").status_code == 303
    assert operator.submit(f"/console/payments/{order.id}/reject").status_code == 409
    assert credits_of(customer) == [("credit", "10"), ("payment", "2500")]
