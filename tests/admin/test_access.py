import json
import re
from pathlib import Path

import pytest

from functions.admin import create_app
from tests.support.stack import http_client

DOCUMENT = Path(__file__).parents[2] / "docs" / "admin-openapi.json"
CALLS = [(method, path) for path, item in create_app(None).openapi()["paths"].items() for method in item]


def statuses(client, account="/accounts/acct_000000000001"):
    def status(method, path):
        path = re.sub(r"\{\w+\}", "x", path.replace("/accounts/{account_id}", account))
        return client.request(method, path, json={}).status_code

    return {(method, path): status(method, path) for method, path in CALLS}


def test_with_no_admin_key_made_nothing_opens_it(stack):
    for key in (None, "tok_admin_", "tok_admin_" + "0" * 48):
        assert set(statuses(stack.closing(http_client(stack.url, key))).values()) == {401}
    assert stack.http.get("/admin/openapi.json").status_code == 401


def test_a_customers_key_never_opens_it_and_an_admin_key_buys_nothing(stack, customer):
    assert stack.admin.get("/v1/models").status_code == 401
    assert set(statuses(customer.http).values()) == {401}


def test_a_payments_key_can_only_post_money(stack, admin, account):
    key = admin("POST", "/admin-keys", name="webhook", role="payments")
    webhook = stack.closing(http_client(stack.url, key["secret"]))
    allowed = {call for call, status in statuses(webhook, account).items() if status != 403}
    posts = ("credits", "refunds", "chargebacks", "checkouts", "redemptions", "plan")
    assert allowed == {
        *(("post", f"/admin/accounts/{{account_id}}/{what}") for what in posts),
        ("get", "/admin/payments/{order_id}"),
        ("get", "/admin/credit-references"),
    }

    assert (
        webhook.post(
            f"/admin{account}/credits", json={"amount": "5", "currency": "USD", "reference": "p"}
        ).status_code
        == 200
    )
    assert admin("GET", "/actions")["data"][0]["operator"] == f"{key['id']} (webhook)"
    admin("DELETE", f"/admin-keys/{key['id']}")
    assert (
        webhook.post(
            f"/admin{account}/credits", json={"amount": "5", "currency": "USD", "reference": "q"}
        ).status_code
        == 401
    )


def test_actions_are_listed_newest_first_in_pages_and_by_account(admin, account):
    admin("POST", f"{account}/credits", amount="5", currency="USD", reference="p")
    admin("POST", "/admin-keys", name="second")
    admin("POST", f"{account}/sign-in-links")

    first = admin("GET", "/actions", params={"limit": 2})
    actions = first["data"] + admin("GET", "/actions", params={"after": first["next"]})["data"]
    assert [it["action"] for it in actions] == [
        "sign_in_link.create",
        "admin_key.create",
        "wallet.credit",
        "account.create",
    ]
    assert actions[2]["details"] == {
        "amount": "5",
        "currency": "USD",
        "reference": "p",
        "balance_usd": "5",
        "before": {"balance_usd": "0"},
    }
    assert len(admin("GET", "/actions", params={"account_id": account.rpartition("/")[2]})["data"]) == 3


@pytest.mark.parametrize("account_id", ["acct_000000000001", "x" * 3000])
def test_an_unknown_account_is_not_found_by_any_call(stack, account_id):
    answers = statuses(stack.admin, f"/accounts/{account_id}")
    assert {status for (_, path), status in answers.items() if "{account_id}" in path} == {404}


@pytest.mark.parametrize(
    ("content", "content_type", "status", "says"),
    [
        (b'{"name": ', "application/json", 400, "not valid JSON"),
        (b"[" * 100_000, "application/json", 400, "not valid JSON"),
        (b"\xff\xfe\xfd", "application/json", 400, "not valid JSON"),
        (b"[]", "application/json", 400, "JSON object"),
        (b'{"name": "\\ud800"}', "application/json", 400, "name"),
        (b'{"name": "a", "plan": "\\ud800"}', "application/json", 400, "plan"),
        (b'{"name": "a"}', "application/x-www-form-urlencoded", 400, "Content-Type"),
        (b" " * 2_000_001, "application/json", 413, "2,000,000 bytes"),
    ],
    ids=range(8),
)
def test_a_bad_body_gets_a_clear_refusal(stack, content, content_type, status, says):
    response = stack.admin.post("/admin/accounts", content=content, headers={"content-type": content_type})
    assert response.status_code == status
    assert says in response.json()["error"]["message"]
    assert response.json()["error"]["request_id"] == response.headers["x-tokens-request-id"]


def test_an_unknown_call_is_an_unsupported_endpoint(admin):
    assert (
        admin("PUT", "/accounts", 404)["code"]
        == admin("GET", "/nothing", 404)["code"]
        == "unsupported_endpoint"
    )


def test_it_stays_closed_while_the_store_is_down(stack, admin, account):
    stack.store_down = True
    assert admin("GET", account, 503)["code"] == "store_unavailable"


def test_the_published_document_is_the_one_served(admin):
    """To bring it up to date: tokens openapi --dev > docs/admin-openapi.json"""
    assert admin("GET", "/openapi.json") == json.loads(DOCUMENT.read_bytes())
