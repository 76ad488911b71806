"""An HTTP client that is signed in to the console."""

from tests.dashboard.support import Visitor, hidden_fields


class Operator(Visitor):
    def use(self, link):
        return self.http.post("/console/sign-in", data={"token": link.partition("token=")[2]})

    def csrf(self):
        return hidden_fields(self.get("/console/vouchers"))["csrf"]

    @property
    def is_signed_in(self):
        return self.get("/console/accounts").status_code == 200


def console_link(admin):
    """`admin` is an HTTP client with an admin key."""
    return admin.post("/admin/console/links").raise_for_status().json()["url"]


def in_console(stack, link=None):
    operator = Operator(stack)
    assert operator.use(link or console_link(stack.admin)).status_code == 303
    return operator


def listed_customer(stack, name="Northwind", usd="10", **fields):
    """An account that is opened through the admin API, and so is in the list of accounts."""
    account = stack.admin.post("/admin/accounts", json={"name": name, **fields}).raise_for_status().json()
    customer = stack.key(account["id"])
    if usd:
        customer.credit(usd)
    return customer
