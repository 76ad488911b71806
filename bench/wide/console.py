"""Every page and form of the console."""

import re
from secrets import token_hex

from bench.wide.sites import PLAN
from bench.wide.visitor import Visitor
from tests.dashboard.support import hidden_fields

_OWN = "/console/accounts/{account}"


def console_tour(visitor: Visitor) -> None:
    ask = visitor.ask
    link = ask("POST /admin/console/links").json()["url"]
    ask("POST /console/sign-in", data={"token": link.partition("token=")[2]})
    for path in ("", "?by=day", "/accounts", "/accounts?q=customer", "/requests/{request}", "/changes"):
        ask(f"GET /console{path}")
    for path in (
        "",
        "?failed=1",
        "/wallet",
        "/charges",
        "/changes",
        "/credit",
        "/refund",
        "/plan",
        "/limits",
    ):
        ask(f"GET {_OWN}{path}")
    form = hidden_fields(ask("GET /console/vouchers"))
    money = form | {"amount": "1", "currency": "USD"}
    made = ask("POST /console/vouchers", data=money | {"count": "100"})
    ask("POST /console/vouchers/{id}/revoke", {"id": re.findall(r"vch_\w+", made.text)[0]}, data=form)
    in_review = re.findall(r"/payments/(\w+)/release", ask("GET /console/payments").text)
    for decision, order_id in zip(("release", "reject"), in_review, strict=False):
        ask(f"POST /console/payments/{{id}}/{decision}", {"id": order_id}, data=form)

    new = {"account": ask("POST /admin/accounts", json={"name": "Made for the console"}).json()["id"]}
    for path in ("credit", "refund", "plan"):
        ask(f"POST {_OWN}/{path}", new, data=money | {"reference": token_hex(), "plan": PLAN, "periods": "1"})
    ending = hidden_fields(ask(f"GET {_OWN} (new account)", new))
    for path in ("plan/end", "limits", "suspend", "resume"):
        ask(f"POST {_OWN}/{path}", new, data=ending | {"rpm": "10"})
    ask("POST /console/sign-out", data=form)
    ask("DELETE /admin/console/sessions")
