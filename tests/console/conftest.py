import pytest

from tests.console.support import in_console, listed_customer


@pytest.fixture
def operator(stack):
    return in_console(stack)


@pytest.fixture
def customer(stack):
    return listed_customer(stack, email="boss@example.com")


@pytest.fixture
def own(customer):
    """The path of the customer's page."""
    return f"/console/accounts/{customer.account_id}"
