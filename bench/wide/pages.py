"""The functions that call no model: CPU on Lambda, and the whole wait under `tokens dev`."""

import re
import time
from collections.abc import Iterator, Sequence
from secrets import token_hex

import httpx

from bench.wide.business import business_tour
from bench.wide.console import console_tour
from bench.wide.functions import Functions
from bench.wide.sites import PLAN, Site
from bench.wide.timings import Timings, side_by_side
from bench.wide.visitor import Visitor, answer

RUNS = 3
_FIRST_PAGES = {
    "account": "/v1/models",
    "admin": "/admin/admin-keys",
    "dashboard": "/models",
    "console": "/console/sign-in",
}


def pages_table(sites: Sequence[Site]) -> Iterator[Sequence[str]]:
    hosts = {"Lambda CPU": _on_lambda, "`tokens dev` wait": _on_dev}
    yield "Request", *(f"{host}, {site.size.name}" for host in hosts for site in sites)
    yield from side_by_side([measure(site) for measure in hosts.values() for site in sites])


def _on_lambda(site: Site) -> Timings:
    timings = Timings()
    for function, path in [*_FIRST_PAGES.items()] * RUNS:
        functions = Functions(site.store, site.checkout.secrets)
        with (
            httpx.Client(base_url="https://gateway.test", transport=functions) as http,
            timings.of(f"Start to first answer, {function}", functions.cpu_s),
        ):
            answer(site, http, "GET", path)
    functions = Functions(site.store, site.checkout.secrets)
    with httpx.Client(base_url="https://gateway.test", transport=functions) as http:
        _tour(Visitor(site, http, timings, functions.cpu_s))
    return timings


def _on_dev(site: Site) -> Timings:
    timings = Timings()
    began = time.perf_counter()
    with site.dev() as dev, httpx.Client(base_url=dev.url, timeout=60, trust_env=False) as http:
        answer(site, http, "GET", "/v1/models")
        timings.seconds["Start to first answer, account"].append(time.perf_counter() - began)
        _tour(Visitor(site, http, timings))
    return timings


def _tour(visitor: Visitor) -> None:
    for _ in range(RUNS):
        for path in ("/health", "/v1/models", "/v1/models/chat", "/v1/tokens/usage", "/api/models"):
            visitor.ask(f"GET {path}")
        _dashboard(visitor)
        _admin_reads(visitor)
        _admin_changes(visitor)
        business_tour(visitor)
        console_tour(visitor)


def _dashboard(visitor: Visitor) -> None:
    ask = visitor.ask
    for path in ("/", "/models", "/models/chat", "/dashboard/static/style.css", "/dashboard/sign-in"):
        ask(f"GET {path}")
    link = ask("POST /admin/accounts/{account}/sign-in-links").json()["url"]
    ask("POST /dashboard/sign-in", data={"token": link.partition("token=")[2]})
    (csrf, *_) = re.findall(r'name="csrf" value="(\w+)"', ask("GET /dashboard/billing").text)
    form = {"csrf": csrf, "name": "Bench"}
    ask("POST /dashboard/billing/overflow", data=form)
    voucher = {"amount": "20", "currency": "USD", "count": 100}
    (code, *_) = ask("POST /admin/vouchers", json=voucher).json()["codes"]
    redeemed = ask("POST /dashboard/billing/vouchers", data=form | {"code": code}).headers["location"]
    ask("GET /dashboard/billing/receipts/{number}", {"number": redeemed.rpartition("/")[2]})
    for path in ("top-up", "plans", f"plans/buy?plan={PLAN}", "statement"):
        ask(f"GET /dashboard/billing/{path}")
    ask("GET /dashboard/keys")
    (key, *_) = re.findall(r"/keys/(\w+)/rotate", ask("POST /dashboard/keys", data=form).text)
    ask("GET /dashboard/keys/{key}", {"key": key})
    ask("POST /dashboard/keys/{key}", {"key": key}, data=form | {"project": "Bench"})
    ask("POST /dashboard/keys/{key}/rotate", {"key": key}, data=form)
    ask("POST /dashboard/keys/{key}/revoke", {"key": key}, data=form)
    ask("POST /dashboard/members", data=form | {"email": "bench@example.com"})
    (member,) = re.findall(r"/members/(\w+)/remove", ask("GET /dashboard/members").text)
    ask("POST /dashboard/members/{member}", {"member": member}, data=form | {"monthly_budget_usd": "5"})
    ask("POST /dashboard/members/{member}/remove", {"member": member}, data=form)
    ask("GET /dashboard/members/changes")
    for view in ("", "?by=key", "?by=project", "?period=7d", "?request_id={request}", "/requests/parts"):
        ask(f"GET /dashboard/usage{view}")
    for sheet in ("daily", "requests"):
        ask(f"GET /dashboard/usage/{sheet}.csv?paged=1")
    ask("POST /dashboard/sign-out", data=form)


def _admin_reads(visitor: Visitor) -> None:
    lists = ("accounts?limit=1000", "accounts?search=bench", "plans/ending?days=40", "admin-keys", "actions")
    reports = ("usage?by=model", "usage?by=account", "usage?by=key&by=day&account_id={account}")
    for path in (
        *lists,
        *reports,
        "usage?by=project&by=member",
        "routes",
        "requests/{request}",
        "catalog",
        "openapi.json",
    ):
        visitor.ask(f"GET /admin/{path}")
    for path in (
        "",
        "/keys",
        "/credits",
        "/plan/grants",
        "/requests?limit=1000",
        "/requests?refusals=true",
        "/audit",
    ):
        visitor.ask(f"GET /admin/accounts/{{account}}{path}")


def _admin_changes(visitor: Visitor) -> None:
    ask, named = visitor.ask, {"name": "Made by the benchmark"}
    ask("POST /admin/accounts/{account}/usage/recount")
    ask("POST /admin/requests/{request}/replay", json=visitor.site.log_line)
    for step in ("POST /admin/catalog/diff", "PUT /admin/catalog"):
        ask(step, content=visitor.site.catalog.read_bytes())
    keys = ask("GET /admin/accounts/{account}/keys").json()["data"]
    busiest = next(key for key in keys if key["name"] == "Key 0")  # it has a month of requests
    for cap in ("100000", None):
        ask("PATCH /admin/accounts/{account}/keys/{id}", busiest, json={"monthly_spend_cap_usd": cap})
    made = ask("POST /admin/admin-keys", json=named).json()
    ask("DELETE /admin/admin-keys/{id}", made)
    new = {"account": ask("POST /admin/accounts", json=named).json()["id"]}
    ask("PATCH /admin/accounts/{account}", new, json={"rpm": 10})
    for kind in ("credits", "adjustments", "refunds"):
        credit = {"amount": "1", "currency": "USD", "reference": token_hex()}
        ask(f"POST /admin/accounts/{{account}}/{kind}", new, json=credit)
    ask("POST /admin/accounts/{account}/plan", new, json={"plan": PLAN, "reference": token_hex()})
    ask(
        "POST /admin/accounts/{account}/credits",
        new,
        json=credit | {"amount": "20", "reference": token_hex()},
    )
    ask("POST /admin/accounts/{account}/plan/purchases", new, json={"plan": PLAN, "reference": token_hex()})
    ask("DELETE /admin/accounts/{account}/plan", new)
    new["key"] = ask("POST /admin/accounts/{account}/keys", new, json=named).json()["id"]
    ask("POST /admin/accounts/{account}/keys/{key}/rotate", new)
    ask("DELETE /admin/accounts/{account}/keys/{key}", new)
