"""What both stand-ins need: the page on which the customer pays, and a way to notify the gateway."""

from html import escape
from urllib.parse import parse_qsl

import urllib3
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Demo checkout</title>
<style>
body {{ max-width: 24rem; margin: 15vh auto; padding: 1rem; font: 1rem/1.5 system-ui, sans-serif; }}
button {{ padding: 0.6rem 1.2rem; margin-right: 0.5rem; font: inherit; }}
</style>
<h1>Demo checkout</h1>
<p>This page stands in for {provider}. No money moves.</p>
<form method="post">
<button name="choice" value="pay">Pay {amount}</button>
<button name="choice" value="cancel">Cancel</button>
</form>
"""


def checkout_page(provider: str, amount: str) -> HTMLResponse:
    return HTMLResponse(_PAGE.format(provider=provider, amount=escape(amount)))


async def read_form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode()))


async def notify(url: str, body: str, headers: dict[str, str]) -> None:
    await run_in_threadpool(urllib3.request, "POST", url, body=body, headers=headers, timeout=30)
