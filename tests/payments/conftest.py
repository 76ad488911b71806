import pytest

from tests.support.payments import PaymentProviders


@pytest.fixture
def providers(stack):
    return PaymentProviders(stack)


@pytest.fixture
def customer(stack):
    return stack.customer("0", email="owner@example.com")


@pytest.fixture(params=[("20", "USD"), ("2500", "BDT")], ids=["stripe", "sslcommerz"])
def order(request, providers, customer):
    """An order worth $20, at each provider in turn."""
    return providers.order(customer, *request.param)


@pytest.fixture
def post(stack, customer):
    """Calls the admin API under the customer's account, checks the status and returns the answer."""

    def call(path, status=200, account_id=None, **body):
        answer = stack.admin.post(f"/admin/accounts/{account_id or customer.account_id}/{path}", json=body)
        assert answer.status_code == status, answer.text
        if status != 200:
            return answer.json()["error"]["message"]
        return answer.json() | {"already_applied": "x-tokens-already-applied" in answer.headers}

    return call
