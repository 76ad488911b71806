"""A gateway instance: the real billing, with caches of its own and a clock that is off."""

from contextlib import suppress

from greenlet import getcurrent

from shared.billing.ids import new_request_id
from shared.billing.ledger import Outcome
from shared.billing.pricing import Estimate, Usage
from shared.errors import GatewayError
from shared.gateway.billing import Billing
from shared.store.catalogs import Catalogs
from shared.store.holds import HoldExpired
from shared.store.table import StoreUnavailable
from tests.simulation.network import Crash
from tests.simulation.oracle import FreeCall, require
from tests.simulation.rules import Request

TIMEOUT_S = 120


class Gateway:
    def __init__(self, world, skew_s):
        self._world = world
        self._rng = world.rng
        self._oracle = world.oracle
        self._clock = world.scheduler.clock(skew_s)
        self._start()

    def _start(self):
        self._billing = Billing(self._world.network.table, self._clock)
        self._catalogs = Catalogs(self._world.network.table, self._clock)

    def serve(self, account_id, credential, kind):
        """`kind` is "paid", "count" or "look"."""
        job, request = getcurrent(), self._request(account_id, credential)
        job.intent = request if kind == "paid" else FreeCall(request)
        billing = self._billing
        try:
            request.catalog = self._catalogs.current()
            caller = billing.known(credential.secret) or billing.check(billing.identify(credential.secret))
            {"paid": self._paid, "count": self._count, "look": self._look}[kind](billing, caller, request)
        except GatewayError as refusal:
            self._oracle.refused(job, refusal.code)
        except StoreUnavailable:
            self._oracle.unavailable(job)
        except Crash:
            self._start()

    def _request(self, account_id, credential):
        rng, now = self._rng, self._clock()
        request = Request(
            new_request_id(now, account_id),
            account_id,
            credential,
            alias=rng.choice(self._world.aliases),
            input_tokens=rng.choice((10, 1000, 20_000)) + rng.randrange(100),
            output_limit=rng.choice((None, None, 5, 500, 4000, 10**6)),
            choices=rng.choice((1, 1, 1, 4)),
            started=now,
            deadline=now + TIMEOUT_S,
        )
        self._oracle.requests[request.id] = request
        return request

    def _count(self, billing, caller, request):
        billing.count(caller, request.catalog, request.alias)

    def _look(self, billing, caller, request):
        billing.read_standing(caller, request.catalog)
        key = request.credential
        worked = any(books.issues.get(key.key_id) is key.issue for books in getcurrent().seen)
        require(worked, "A dead key read its account.", request)

    def _paid(self, billing, caller, request):
        demand = Estimate(request.input_tokens, request.input_tokens, request.output_limit, request.choices)
        admission = billing.admit(
            caller, request.id, request.catalog, request.alias, demand, request.deadline
        )
        request.attempt = admission.hold.attempt
        request.claim = self._oracle.claims.get((request.id, request.attempt))
        limit = admission.approval.output_limit
        covered = request.claim and request.worst(limit) <= request.claim.nanos
        require(covered, "A request was forwarded without a hold that covers it.", request, admission.hold)

        usage = self._provider(request, limit)
        request.cost = usage and request.price(usage.input, usage.output)
        entry = admission.entry(Outcome("chat", 200 if usage else 502, usage))
        try:
            account = billing.settle(entry)
        except (StoreUnavailable, HoldExpired):
            self._world.operator.replay_later(request, entry)
            return
        require(request.charged == (usage is not None), "A settled request was not charged.", request)
        with suppress(StoreUnavailable):
            billing.release_expired(account)

    def _provider(self, request, limit):
        """Now and then it fails, outlasts the hold, or uses more than was held, as a server tool can."""
        rng = self._rng
        self._world.scheduler.sleep(rng.expovariate(1) * rng.choices((0.2, 3, 200), (50, 48, 2))[0])
        if rng.random() < 0.15:
            return None
        extra = 100_000 if rng.random() < 0.03 else 0
        output = rng.choice((limit, rng.randint(0, limit), limit // 20)) * request.choices
        return Usage(input=rng.randint(1, request.input_tokens) + extra, output=output)
