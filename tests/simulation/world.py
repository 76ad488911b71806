"""One seed's run: bursts of callers and operators around the edges of periods, then a check at rest."""

import math
import random
from contextlib import suppress
from functools import partial
from unittest import mock

from shared.errors import GatewayError
from shared.gateway.billing import Billing
from tests.simulation.catalogs import ALIASES, PLANS, random_catalog
from tests.simulation.gateways import Gateway
from tests.simulation.memory import MemoryStore
from tests.simulation.network import FAULTS, Network, Scheduler
from tests.simulation.operators import Operator
from tests.simulation.oracle import Oracle, require
from tests.simulation.rules import month_end, period_end

REQUESTS_PER_SEED = 500
PAGE_SIZE = 25

_START = 1_801_300_000  # 30 January 2027, so that months of unequal length come soon
_MAX_SKEW_S = 25


def simulate(seed, requests=REQUESTS_PER_SEED, store=None):
    """Returns a count of what happened, or raises at the first broken promise."""
    rng = random.Random(seed)
    ids = {"token_hex": lambda size: rng.randbytes(size).hex(), "randbits": rng.getrandbits}
    with mock.patch.multiple("secrets", **ids):
        return World(rng, store or MemoryStore(PAGE_SIZE)).run(requests)


class World:
    aliases = ALIASES
    plans = PLANS

    def __init__(self, rng, store):
        self.rng = rng
        self.scheduler = Scheduler(_START + rng.uniform(0, 2 * 86_400))
        self.oracle = Oracle()
        self.network = Network(self.scheduler, rng, store, self.oracle)
        self.credentials = {}  # by account, oldest first
        skew_s = rng.choice((0.1, 5, _MAX_SKEW_S))
        self.operator = Operator(self, rng.uniform(-skew_s, skew_s))
        self._gateways = [Gateway(self, rng.uniform(-skew_s, skew_s)) for _ in range(rng.randint(2, 6))]

    def run(self, requests):
        self._phase(self._set_up)
        self.network.fault_rates = {fault: self._fault_rate(fault) for fault in FAULTS}
        self._phase(partial(self._traffic, requests))
        self.network.fault_rates = {}
        self._phase(self._check_at_rest)
        return self.oracle.events + self.network.injected

    def credential(self, account_id):
        """Mostly one that works. The others are recent, so that some instance still has them cached."""
        known, issues = self.credentials[account_id], self.oracle.books[account_id].issues
        working = [
            key
            for key in known
            if issues.get(key.key_id) is key.issue and (key.expires_at or math.inf) > self.scheduler.now
        ]
        return self.rng.choice(working[-3:] if working and self.rng.random() < 0.85 else known[-5:])

    def _phase(self, run):
        self.scheduler.spawn(run)
        self.scheduler.run()

    def _fault_rate(self, fault):
        rates = {"crash": (0, 0.002, 0.01), "throttled": (0, 0.02, 0.2), "conflict": (0, 0.02, 0.2)}
        return self.rng.choice(rates.get(fault.split()[0], (0, 0.01, 0.07)))

    def _set_up(self):
        self.operator.change_catalog()
        for _ in range(2):
            self.operator.open_account()

    def _traffic(self, requests):
        rng, spawn = self.rng, self.scheduler.spawn
        while requests:
            account_id, span_s = rng.choice(list(self.credentials)), rng.choice((0.3, 3, 20, 60))
            self.scheduler.sleep(max(0, self._next_burst(account_id) - self.scheduler.now - span_s / 2))
            size = min(requests, rng.randint(4, 25))
            requests -= size
            self.oracle.events["requests"] += size
            for kind in ["paid"] * size + ["count"] * rng.choice((0, 0, 1, 8)) + ["look"] * rng.randint(0, 1):
                spawn(partial(self._call, account_id, kind), rng.uniform(0, span_s))
            for _ in range(rng.randint(0, 4)):
                spawn(partial(self.operator.act, account_id), rng.uniform(0, span_s))
            self.scheduler.sleep(span_s)

    def _call(self, account_id, kind):
        self.rng.choice(self._gateways).serve(account_id, self.credential(account_id), kind)

    def _next_burst(self, account_id):
        books, minute = self.oracle.books[account_id], int(self.scheduler.now // 60)
        edges = {minute: 10, minute + 1: 10, minute + 4: 4, month_end(minute): 0.5}
        edges.setdefault(books.session_ends, 3)
        if granted := books.subscription:
            edges.setdefault(granted["ends"], 0.5)
            for period in ("weekly", "monthly"):
                edges.setdefault(period_end(granted["windows_start"], period, minute), 0.5)
        return 60 * self.rng.choices(list(edges), list(edges.values()))[0]

    def _check_at_rest(self):
        self.scheduler.sleep(3600)
        billing = Billing(self.network.table, self.scheduler.clock(0))
        for account_id, credentials in self.credentials.items():
            with suppress(GatewayError):
                billing.read_standing(billing.identify(credentials[-1].secret), random_catalog(self.rng))
            books = self.oracle.books[account_id]
            require(not books.running, "A hold outlived its expiry.", books)
            self.operator.audit(account_id)
        for request in self.oracle.requests.values():
            owes = request.recorded == "real" and request.cost is not None
            require(request.charged or not owes, "A recorded request was never charged.", request)
