"""The limits, stated a second time and with no code of the product's, to judge its decisions by.

Where the product gives the first reason to refuse, this gives all that are true.
"""

import bisect
import itertools
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache

NANOS = 10**9


@dataclass(frozen=True)
class Credential:
    secret: str
    key_id: str
    issue: object  # tells one secret of a key from the next
    models: list | None
    expires_at: float | None
    member_id: str = ""
    rpm: int | None = None
    concurrency: int | None = None

    @property
    def spenders(self):
        return [name for name in (self.key_id, self.member_id) if name]


@dataclass(eq=False)
class Request:
    """What a caller asked for and, as they become known, what came of it."""

    id: str
    account_id: str
    credential: Credential
    alias: str
    input_tokens: int
    output_limit: int | None
    choices: int
    started: float
    deadline: float
    catalog: object = field(default=None, repr=False)
    attempt: int | None = None  # of the hold that it ran under
    cost: int | None = None  # None while it has no usage
    claim: "Claim | None" = None
    recorded: str | None = None  # "real" or "abandoned"
    charged: bool = False
    given_up: bool = False  # answered with a 503

    def price(self, input_tokens, output_tokens):
        rates = self.catalog.models[self.alias].price
        millionths = input_tokens * int(rates.input * NANOS) + output_tokens * int(rates.output * NANOS)
        return (millionths + 999_999) // 10**6

    def worst(self, limit):
        return self.price(self.input_tokens, limit * self.choices)

    def buys(self, nanos, most):
        return bisect.bisect_right(range(most + 1), nanos, key=self.worst) - 1


@dataclass(frozen=True)
class Claim:
    attempt: int
    expires_at: int
    nanos: int
    from_wallet: bool
    budgets: tuple
    key_id: str


@dataclass(frozen=True)
class Books:
    """The truth about one account. A budget is (unit, name, the minute that ends it)."""

    balance: int = 0
    rpm: int | None = None
    concurrency: int | None = None
    suspended: bool = False
    overflow: bool = False
    subscription: dict | None = None
    issues: dict = field(default_factory=dict)  # by key, where it was rotated or revoked
    caps: dict = field(default_factory=dict)  # by key or member; None where it has no limit
    minute: int = 0
    session_ends: int = 0
    used: dict = field(default_factory=dict)  # by budget, settled
    running: dict = field(default_factory=dict)  # claims by request id

    @property
    def free(self):
        return self.balance - sum(claim.nanos for claim in self.running.values() if claim.from_wallet)

    def taken(self, budget):
        claims = [claim for claim in self.running.values() if budget in claim.budgets]
        held = len(claims) if budget[0] == "requests" else sum(claim.nanos for claim in claims)
        return self.used.get(budget, 0) + held


@cache
def period_end(start, period, minute):
    if period != "monthly":
        step = {"daily": 1440, "weekly": 10_080}[period]
        return next(end for end in itertools.count(start + step, step) if end > minute)
    first = datetime.fromtimestamp(start * 60, UTC)
    for months in itertools.count(first.month):
        month = first.replace(year=first.year + months // 12, month=months % 12 + 1, day=1)
        days = (month + timedelta(days=day) for day in range(first.day))
        end = int(max(day for day in days if day.month == month.month).timestamp()) // 60
        if end > minute:
            return end
    raise AssertionError


def month_end(minute):
    today = datetime.fromtimestamp(minute * 60, UTC)
    return (
        int(datetime(today.year + today.month // 12, today.month % 12 + 1, 1, tzinfo=UTC).timestamp()) // 60
    )


class Gate:
    """What any call must pass: a working key, an allowed model and the minute's limit."""

    def __init__(self, books, request, clock, kind):
        granted, key = books.subscription, request.credential
        self.minute = max(books.minute, int(clock // 60), granted["starts"] if granted else 0)
        self.plan = (
            request.catalog.plans[granted["plan"]] if granted and self.minute < granted["ends"] else None
        )
        self.rates = {("requests", kind, self.minute + 1): books.rpm or (self.plan.rpm if self.plan else 60)}
        if key.rpm:
            self.rates["requests", f"{kind} {key.key_id}", self.minute + 1] = key.rpm
        reasons = {
            "key_inactive": books.issues.get(key.key_id) is not key.issue,
            "key_expired": key.expires_at is not None and key.expires_at <= max(clock, self.minute * 60),
            "account_suspended": books.suspended,
            "model_not_allowed_on_key": key.models is not None and request.alias not in key.models,
            "rate_limited": any(books.taken(rate) >= rpm for rate, rpm in self.rates.items()),
        }
        self.refusals = {code for code, true in reasons.items() if true}


class Verdict(Gate):
    """On a paid request: why it may be refused, or else who pays and the least that must be held."""

    def __init__(self, books, request, clock):
        super().__init__(books, request, clock, "paid")
        self._books, self._request = books, request
        self.session_ends = books.session_ends if self.minute < books.session_ends else self.minute + 300
        self._covered = self.plan is not None and request.alias in self.plan.models
        paces = self._paces() if self._covered else {}
        self.most = request.catalog.models[request.alias].max_output_tokens
        asked = min(request.output_limit or 8192, self.most)
        least = request.worst(min(asked, 16))
        self.full = [budget for budget, limit in paces.items() if self._stays_full(budget, limit)]
        too_small = [budget for budget, limit in paces.items() if budget[0] == "usd" and limit < least]
        overflows = books.overflow and bool(self.full or (too_small and books.balance))
        self.from_wallet = not self._covered or overflows
        self.paces = {} if self.from_wallet else paces
        self.caps = {
            ("usd", spender, month_end(self.minute)): books.caps[spender]
            for spender in request.credential.spenders
            if books.caps.get(spender) is not None
        }

        largest_holds = [cap - books.used.get(budget, 0) for budget, cap in self.caps.items()]
        largest_holds += [limit for budget, limit in self.paces.items() if budget[0] == "usd"]
        largest_holds += [books.balance] if self.from_wallet else []
        self.limit = min([asked, *(request.buys(nanos, asked) for nanos in largest_holds)])
        self.lowered = self.limit < asked
        self.refusals |= self._final_refusals(least, self.full or too_small)
        if not self.refusals and not self.has_room_for(request.worst(self.limit)):
            self.refusals = {"concurrency_limit"}
        if request.output_limit is None and not self.lowered:
            self.limit = max(asked, self._a_tenth_buys())

    def has_room_for(self, nanos):
        books, key = self._books, self._request.credential
        of_key = sum(claim.key_id == key.key_id for claim in books.running.values())
        return (
            len(books.running) < (books.concurrency or (10 if self.plan else 3))
            and (key.concurrency is None or of_key < key.concurrency)
            and (not self.from_wallet or nanos <= books.free)
            and all(books.taken(budget) + nanos <= cap for budget, cap in self.caps.items())
            and all(books.taken(budget) < limit for budget, limit in self.paces.items())
        )

    def _paces(self):
        granted, paces = self._books.subscription, {}
        for window in self.plan.windows:
            is_session = window.type == "session_5h"
            ends = (
                self.session_ends
                if is_session
                else period_end(granted["windows_start"], window.type, self.minute)
            )
            paces[window.unit, window.type, ends] = int(window.limit * (NANOS if window.unit == "usd" else 1))
        if allowance := self.plan.model_limits.get(self._request.alias):
            ends = period_end(granted["starts"], self.plan.period, self.minute)
            paces["usd", self._request.alias, ends] = int(allowance * NANOS)
        return paces

    def _stays_full(self, budget, limit):
        return (
            self._books.taken(budget) if budget[0] == "requests" else self._books.used.get(budget, 0)
        ) >= limit

    def _final_refusals(self, least, blocking):
        books, request = self._books, self._request
        empty = self.from_wallet and books.balance == 0
        full = [] if self.from_wallet else [name for _, name, _ in blocking]
        reasons = {
            "outstanding_debt": books.balance < 0,
            "no_funding": empty and not self.plan,
            "tier_permission_denied": empty and self.plan and not self._covered,
            "insufficient_credits": self.from_wallet and books.balance < least,
            "window_exhausted": any(name != request.alias for name in full),
            "model_limit_reached": request.alias in full,
            "monthly_spend_cap_exceeded": any(
                books.used.get(budget, 0) + least > cap for budget, cap in self.caps.items()
            ),
        }
        return {code for code, true in reasons.items() if true}

    def _a_tenth_buys(self):
        limits = (self.paces | self.caps).items()
        funds = [limit - self._books.taken(budget) for budget, limit in limits if budget[0] == "usd"]
        funds += [self._books.free] if self.from_wallet else []
        return self._request.buys(min(funds) // 10, self.most) if funds else self.most
