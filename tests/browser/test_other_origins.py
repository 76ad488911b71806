"""A web app on another origin calls the API. Chromium enforces CORS, so it judges the gateway's headers."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.provider import Reply
from tests.support.stack import ADMIN_KEY, HELLO

FETCH = """async ([url, headers, json]) => {
    const posting = json ? { method: "POST", body: JSON.stringify(json) } : {};
    const response = await fetch(url, { headers, ...posting }).catch(() => null);
    if (!response) return "blocked";
    const requestId = response.headers.get("x-tokens-request-id");
    return { status: response.status, requestId, text: await response.text() };
}"""
# The SDKs send headers of their own, which the preflight must allow too.
SDK_HEADERS = {
    "content-type": "application/json",
    "x-stainless-lang": "js",
    "anthropic-version": "2023-06-01",
}


@pytest.fixture
def app_origin(page, tmp_path):
    """Opens an empty page that is served from another port."""
    (tmp_path / "index.html").write_text("<!doctype html><title>An app</title>")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{server.server_port}"
        page.goto(origin)
        yield origin
        server.shutdown()


@pytest.fixture
def fetch(page, stack, app_origin):
    def call(path, key, body=None):
        return page.evaluate(
            FETCH, [stack.url + path, SDK_HEADERS | {"authorization": f"Bearer {key}"}, body]
        )

    return call


def test_a_listed_origin_reads_answers_streams_and_errors(stack, customer, provider, app_origin, fetch):
    stack.change_catalog(browser_origins=[app_origin])
    provider.default = Reply("Bonjour")
    body = {"model": "test/chat", "messages": HELLO, "max_tokens": 20}

    answer = fetch("/v1/chat/completions", customer.secret, body)
    stream = fetch("/v1/messages", customer.secret, body | {"stream": True})
    refused = fetch("/v1/models", "tok_live_wrong")

    assert ("Bonjour" in answer["text"], "message_stop" in stream["text"]) == (True, True)
    assert {answer["requestId"], stream["requestId"]} == {entry.request_id for entry in customer.entries()}
    assert (refused["status"], "invalid_api_key" in refused["text"]) == (401, True)


@pytest.mark.parametrize("origins", [[], ["https://another.example.com"]])
def test_any_other_origin_is_blocked_before_it_spends(origins, stack, customer, provider, fetch):
    stack.change_catalog(browser_origins=origins)
    assert (
        fetch("/v1/chat/completions", customer.secret, {"model": "test/chat", "messages": HELLO}) == "blocked"
    )
    assert provider.requests == []


def test_the_admin_api_is_blocked_even_when_every_origin_is_listed(stack, customer, fetch):
    stack.change_catalog(browser_origins=["*"])
    assert stack.admin.get("/admin/accounts").status_code == 200
    assert fetch("/admin/accounts", ADMIN_KEY) == "blocked"
    assert fetch("/v1/models", customer.secret)["status"] == 200
