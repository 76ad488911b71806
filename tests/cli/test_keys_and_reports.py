import csv
import re

import pytest

from tests.support.stack import Customer


@pytest.fixture
def key(tokens, stack):
    stack.change_catalog(price_groups={"partner": {"factor": "0.5"}})
    tokens("accounts create Acme --price-group partner")
    tokens("credits add Acme 5")
    issued = tokens("keys create Acme app --project Search --rpm 1 --cap 2 --json")
    return Customer(stack, issued["account_id"], issued["id"], issued["secret"])


def test_a_key_is_edited_and_its_settings_are_cleared(tokens, key):
    changed = tokens(
        f"keys update Acme {key.key_id} --name web --concurrency 2 --clear cap --clear rpm --json"
    )
    fields = "name", "concurrency", "monthly_spend_cap_usd", "rpm", "project"
    assert [changed[field] for field in fields] == ["web", 2, None, None, "Search"]
    assert "name app -> web, monthly_spend_cap_usd $2.00 -> -, rpm 1 -> -" in tokens("actions").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [("", "Give something"), ("--clear name", "--clear takes one of"), ("--cap 1 --clear cap", "not both")],
)
def test_an_edit_that_is_empty_or_contradicts_itself_is_refused(tokens, key, options, message):
    assert message in tokens(f"keys update Acme {key.key_id} {options}", code=2).stderr


def test_requests_are_listed_with_refusals_and_shown_with_their_rates(tokens, stack, key):
    served, refused = (key.chat().headers["x-tokens-request-id"] for _ in range(2))
    stack.count_refusals(1)
    assert all(request_id in tokens("requests list Acme").stdout for request_id in (served, refused))
    assert re.search(r"output +5 +\$1.00 per million", tokens(f"requests show {served}").stdout)
    assert "This key's limit of 1 request a minute" in tokens(f"requests show {refused}").stdout


def test_refusals_make_no_row_among_providers(tokens, stack, key):
    key.chat(), key.chat()
    stack.count_refusals(1)
    assert [row["provider"] for row in tokens("margin --json")["rows"]] == ["chat"]


def test_a_report_by_project_matches_the_exported_ledger(tokens, stack, key):
    key.chat()
    assert tokens("accounts update Acme --json", "--price-group", "")["price_group"] is None
    stack.clock.advance(60)
    key.chat()
    stack.feed.flush()
    (row,) = tokens("usage --by project,member --json")["rows"]
    exported = list(csv.DictReader(tokens("export requests -").stdout.lstrip("\ufeff").splitlines()))
    assert (row["project"], row["input_tokens"], row["revenue_usd"]) == ("Search", 20, "0.00003")
    assert [(it["project"], it["input_tokens"], it["wallet_usd"]) for it in exported] == [
        ("Search", "10", "0.00001"),
        ("Search", "10", "0.00002"),
    ]
