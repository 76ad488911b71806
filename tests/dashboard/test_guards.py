import re

import pytest

from tests.dashboard.support import link_for, signed_in, words

PAGES = ["/dashboard/keys", "/dashboard/usage", "/dashboard/billing", "/dashboard/members"]
EXPORTS = ["/dashboard/usage/requests.csv", "/dashboard/usage/daily.csv", "/dashboard/usage/daily/parts"]


@pytest.mark.parametrize("stage", ["/live"])
def test_every_link_keeps_the_stage_and_leads_somewhere(stack, customer):
    customer.chat()
    stack.feed.flush()
    visitor = signed_in(customer)
    pages = "".join(visitor.get(path).text for path in [*PAGES, "/", "/models", "/models/test/chat"])
    assert all(
        url.startswith(("/live/", "?", "#")) for url in re.findall(r' (?:href|src|action)="(.*?)"', pages)
    )
    for url in set(re.findall(r'(?:href|src)="/live(.*?)"', pages)):
        assert visitor.get(url).status_code in (200, 303), url


def test_a_form_after_the_session_ended_says_that_nothing_changed_and_leads_back(stack, customer):
    visitor = signed_in(customer)
    csrf = visitor.csrf()
    stack.clock.advance(days=8)
    answer = visitor.http.post("/dashboard/members", data={"csrf": csrf, "email": "ana@example.com"})
    assert "Nothing was changed" in visitor.read(answer.headers["location"])
    assert visitor.use(link_for(customer)).headers["location"] == "/dashboard/members"


@pytest.mark.parametrize("csrf", ["", "৫", "0" * 64])
def test_a_form_from_another_session_says_that_nothing_changed_and_links_to_its_page(customer, csrf):
    answer = signed_in(customer).http.post(f"/dashboard/keys/{customer.key_id}/revoke", data={"csrf": csrf})
    assert (answer.status_code, "Nothing was changed" in words(answer)) == (403, True)
    assert 'href="/dashboard/keys">Open the page again' in answer.text


@pytest.mark.parametrize("path", [*PAGES, "/models", "/models/test/chat"])
def test_a_trailing_slash_opens_the_page(customer, path):
    visitor = signed_in(customer)
    assert visitor.read(f"{path}/") == visitor.read(path)


@pytest.mark.parametrize(
    "headers",
    [
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
        {"origin": "https://other.example"},
        {"origin": "http://["},
    ],
)
def test_another_site_cannot_sign_a_browser_in(stack, customer, headers):
    token = link_for(customer).partition("token=")[2]
    assert stack.http.post("/dashboard/sign-in", data={"token": token}, headers=headers).status_code == 403


def test_no_account_sees_or_changes_anothers_data(stack, customer):
    other = stack.customer(name="Other account").another_key(name="Their key")
    request_id = other.chat().headers["x-tokens-request-id"]
    stack.feed.flush()
    visitor = signed_in(customer)
    seen = "".join(visitor.get(path).text for path in PAGES + EXPORTS)
    assert not any(theirs in seen for theirs in ("Other account", "Their key", other.key_id, request_id))
    assert visitor.get("/dashboard/usage", request_id=request_id).status_code == 404
    for action in ("rotate", "revoke"):
        assert visitor.submit(f"/dashboard/keys/{other.key_id}/{action}").status_code == 404
    assert other.chat().status_code == 200


def test_names_stay_text(stack):
    name = '"><script>alert(1)</script>'
    customer = stack.customer(name=name).another_key(name=name, cap_usd="5")
    customer.chat()
    stack.feed.flush()
    visitor = signed_in(customer)
    for path in [*PAGES, "/dashboard/usage?by=key", link_for(customer)]:
        page = visitor.get(path)
        assert "<script>alert" not in page.text
        assert name in words(page)


@pytest.mark.parametrize("path", ["/models", "/dashboard/sign-in", "/dashboard/keys", "/dashboard/nothing"])
def test_every_answer_has_a_strict_policy_and_is_not_cached(stack, path):
    headers = stack.http.get(path).headers
    assert headers["content-security-policy"].startswith("default-src 'none'")
    assert "unsafe" not in headers["content-security-policy"]
    assert headers["cache-control"] == "no-store"


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/dashboard/usage?period=2030-13", 400, "A period is"),
        ("/dashboard/usage?by=colour", 400, "'by'"),
        ("/dashboard/billing?page=0", 400, "'page'"),
        ("/dashboard/usage/requests.csv?start=x", 400, "'start'"),
        ("/dashboard/static/visit.py", 404, "nothing at this address"),
        ("/dashboard/sign-out", 404, "nothing at this address"),
    ],
)
def test_a_bad_address_gets_a_page_that_names_the_cause(customer, path, status, cause):
    answer = signed_in(customer).get(path)
    assert answer.status_code == status
    assert cause in words(answer)


def test_an_oversized_form_is_refused(customer):
    assert signed_in(customer).submit("/dashboard/keys", name="x" * 300_000).status_code == 413


def test_a_store_that_is_down_gives_a_page_that_says_so(stack, customer):
    visitor = signed_in(customer)
    stack.store_down = True
    answer = visitor.get("/dashboard/keys")
    assert answer.status_code == 503
    assert "could not reach our records" in words(answer)
