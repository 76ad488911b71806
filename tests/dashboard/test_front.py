import pytest
from pydantic import ValidationError

from tests.dashboard.support import new_member, signed_in, words
from tests.support.catalog import make_catalog


def test_the_front_page_has_the_operators_name_logo_and_terms(stack):
    site = {"name": "Acme <AI>", "headline": "Models for less", "logo": "https://example.com/logo.png"}
    stack.change_catalog(site=site, links={"terms": "https://example.com/terms"})
    page = stack.http.get("/")
    assert "Models for less · Acme <AI>" in words(page)
    assert "<AI>" not in page.text
    assert '<img src="https://example.com/logo.png"' in page.text
    assert 'href="https://example.com/terms"' in page.text


def test_plans_show_their_price_and_limits_in_either_currency(stack):
    windows = [
        {"type": "session_5h", "unit": "usd", "limit": "5"},
        {"type": "weekly", "unit": "requests", "limit": "5000"},
    ]
    stack.change_catalog(
        plans={"pro": {"price": "20", "windows": windows, "model_limits": {"test/chat": "60"}}}
    )
    assert (
        "Pro $20.00 a month 2 models included $5.00 of use per 5-hour session 5,000 requests per week "
        "Up to $60.00 a month on Test Chat 120 requests a minute, 10 at once"
    ) in words(stack.http.get("/"))
    assert "৳2,500.00 a month" in words(stack.http.get("/?currency=BDT"))


def test_sign_up_is_offered_only_where_it_works(stack):
    assert "Create an account" not in stack.http.get("/").text
    stack.change_catalog(sign_up=True)
    assert "Create an account" in stack.http.get("/").text
    del stack.settings["TOKENS_PUBLIC_URL"]
    assert "Create an account" not in stack.http.get("/").text


def test_another_method_at_the_root_is_the_apis_404(stack):
    assert stack.http.post("/").json()["error"]["code"] == "unsupported_endpoint"


@pytest.mark.parametrize("logo", ["logo.png", "http://example.com/logo.png", "javascript:alert(1)"])
def test_a_logo_that_a_browser_would_not_show_is_refused(logo):
    with pytest.raises(ValidationError, match="logo"):
        make_catalog(site={"logo": logo})


def test_a_member_is_not_offered_the_billing_pages_that_they_cannot_open(customer):
    assert "/dashboard/billing/top-up" in signed_in(customer).get("/").text
    assert "/dashboard/billing" not in signed_in(customer, new_member(customer).id).get("/").text
