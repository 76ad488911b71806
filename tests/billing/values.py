"""Plain values for the rules. An output token costs 10,000 nano-dollars and a request's input a million."""

from datetime import datetime

from shared.billing.account import Account, AccountTerms, Hold, Key, Subscription
from shared.billing.admission import decide
from shared.billing.counters import CounterId
from shared.billing.pricing import Estimate
from shared.billing.standing import Standing
from shared.errors import GatewayError
from tests.support.catalog import make_catalog, model

USD = 10**9
INPUT = 1_000_000
TOKEN = 10_000


def minute(moment):
    return int(datetime.fromisoformat(moment + "Z").timestamp()) // 60


MINUTE = minute("2030-03-13T12:00")
NOW = MINUTE * 60 + 15
PLAN = Subscription("pro", minute("2030-03-10T08:30"), minute("2030-05-10T08:30"), minute("2030-03-10T08:30"))
SESSION = CounterId("usd", "session_5h", MINUTE + 100)
WEEK = CounterId("requests", "weekly", minute("2030-03-17T08:30"))
ALLOWANCE = CounterId("model", "planned", minute("2030-04-10T08:30"))
CAP = CounterId("key", "key_1", minute("2030-04-01T00:00"))
RATE = CounterId("rate", "paid", MINUTE + 1)

_MODEL = model("chat", price={"input": "1", "output": "10"})
CATALOG = make_catalog(
    links={"top_up": "https://pay.example.com"},
    models={"planned": _MODEL, "other": _MODEL, "free": model("chat", price={"input": "0", "output": "0"})},
    plans={
        "pro": {
            "models": ["planned"],
            "windows": [
                {"type": "session_5h", "unit": "usd", "limit": "5"},
                {"type": "weekly", "unit": "requests", "limit": "100"},
            ],
            "model_limits": {"planned": "60"},
        }
    },
)


def key(**fields):
    return Key("key_1", "acct_1", "Key", "digest", "hint", 0, **fields)


def running(nanos, *counters, from_wallet=True):
    return Hold(0, NOW + 900, nanos, from_wallet, tuple(map(str, counters)))


def account(balance=0, used=None, holds=(), **terms):
    counters = dict(used or {})
    for hold in holds:
        counters |= {name: counters.get(name, 0) + amount for name, amount in hold.claims().items()}
    return Account(
        "acct_1",
        AccountTerms("Account", 0, **terms),
        balance_nanos=balance,
        free_nanos=balance - sum(hold.wallet_nanos for hold in holds),
        minute=MINUTE,
        session_end_minute=MINUTE + 100,
        counters=counters,
        holds={f"req_{index}": hold for index, hold in enumerate(holds)},
    )


def subscriber(balance=0, used=None, holds=(), **terms):
    return account(balance, used, holds, subscription=PLAN, **terms)


def granted(account, alias="other", limit=1000, *, now=NOW, input_tokens=1000, choices=1, **key_fields):
    demand = Estimate(input_tokens, input_tokens // 2, limit, choices)
    return decide(Standing(account, CATALOG, now), key(**key_fields), alias, demand)


def refused(*args, **options):
    try:
        approval = granted(*args, **options)
    except GatewayError as refusal:
        return refusal
    raise AssertionError(f"Admitted with a hold of {approval.nanos}")
