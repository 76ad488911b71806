"""An operator who runs the real operations, often two at once, as a webhook that is delivered twice does."""

import itertools
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

from greenlet import getcurrent

from shared.deployment import Deployment
from shared.operations import accounts, credits, keys, members, plans
from shared.operations.actor import Actor
from shared.operations.audit import audit
from shared.operations.errors import Conflict
from shared.store.catalogs import Catalogs
from shared.store.holds import Holds
from shared.store.table import StoreUnavailable
from tests.simulation.catalogs import random_catalog
from tests.simulation.network import Crash
from tests.simulation.oracle import Command, require
from tests.simulation.rules import NANOS, Credential

_REVOKED = object()
_CAPS = (None, None, 2 * 10**8, 10**9)


class Operator:
    def __init__(self, world, skew_s):
        self._world = world
        self._rng = world.rng
        self._oracle = world.oracle
        self._table = world.network.table
        clock = world.scheduler.clock(skew_s)
        self._actor = Actor(
            Deployment(self._table, Catalogs(self._table, clock), {}.get, clock), "simulation"
        )
        self._members = {}  # by account
        self._references = (f"reference {number}" for number in itertools.count())

    def open_account(self):
        getcurrent().intent = None
        account_id = accounts.create_account(self._actor, "Simulated").id
        self._world.credentials[account_id] = []
        getcurrent().intent = Command(account_id)
        self._members[account_id] = members.add_member(self._actor, account_id, "member@example.com").id
        for command in (self.create_key, self.create_key, self.top_up, self.grant_plan, self.change_terms):
            command(account_id)

    def act(self, account_id):
        weights = {
            self.top_up: 8,
            self.refund: 3,
            self.grant_plan: 3,
            self.end_plan: 0.5,
            self.change_terms: 3,
            self.create_key: 2,
            self.change_cap: 2,
            self.change_budget: 1,
            self.rotate_key: 1,
            self.revoke_key: 1,
            self.change_catalog: 1,
            self.audit: 2,
        }
        (command,) = self._rng.choices(list(weights), list(weights.values()))
        self._try(lambda: command(account_id))

    def top_up(self, account_id):
        self._post(account_id, "credit", self._rng.choice((10**6, 10**7, 10**8, 3 * 10**8, 10**9)))

    def refund(self, account_id):
        if (free := self._oracle.books[account_id].free) > 0:
            self._post(account_id, "refund", self._rng.choice((free, free, free // 2 + 1)))

    def _post(self, account_id, kind, nanos):
        def apply(books, _):
            require(kind == "credit" or nanos <= books.free, "A refund took held funds.", nanos, books)
            return replace(books, balance=books.balance + (nanos if kind == "credit" else -nanos))

        reference, amount = next(self._references), f"{Decimal(nanos) / NANOS:.9f}"
        self._twice(
            Command(account_id, apply, reference),
            lambda: credits.post_credit(self._actor, account_id, amount, "USD", reference, kind=kind),
        )

    def grant_plan(self, account_id):
        reference, plan = next(self._references), self._rng.choice(self._world.plans)
        self._twice(
            Command(account_id, _with_stored_plan, reference),
            lambda: plans.grant_plan(self._actor, account_id, plan, 1, reference),
        )

    def end_plan(self, account_id):
        getcurrent().intent = Command(account_id, _with_stored_plan)
        plans.end_plan(self._actor, account_id)

    def change_terms(self, account_id):
        rng = self._rng
        changes = {
            "rpm": rng.choice((None, None, 6, 1000)),
            "concurrency": rng.choice((None, None, 2, 30)),
            "overflow": rng.random() < 0.6,
            "suspended": rng.random() < 0.02,
        }
        getcurrent().intent = Command(account_id, lambda books, _: replace(books, **changes))
        accounts.update_account(self._actor, account_id, **changes)

    def create_key(self, account_id):
        rng = self._rng
        limits = {
            "member_id": rng.choice(("", self._members[account_id])),
            "rpm": rng.choice((None, None, None, 5)),
            "concurrency": rng.choice((None, None, None, 1, 2)),
        }
        models = rng.sample(self._world.aliases, 2) if rng.random() < 0.15 else None
        expires_at = self._actor.now() + rng.uniform(5, 600) if rng.random() < 0.15 else None
        getcurrent().intent = Command(account_id)
        key, secret = keys.create_key(
            self._actor,
            account_id,
            "key",
            monthly_cap_nanos=rng.choice(_CAPS),
            allowed_models=models,
            expires_at=expires_at,
            **limits,
        )
        self._world.credentials[account_id].append(
            Credential(secret, key.id, None, models, expires_at, **limits)
        )

    def change_cap(self, account_id):
        key_id, cap = self._world.credential(account_id).key_id, self._rng.choice(_CAPS)
        getcurrent().intent = Command(account_id)
        keys.update_key(self._actor, account_id, key_id, monthly_cap_nanos=cap)

    def change_budget(self, account_id):
        budget = self._rng.choice(_CAPS)
        getcurrent().intent = Command(account_id)
        members.update_member(self._actor, account_id, self._members[account_id], monthly_budget_nanos=budget)

    def rotate_key(self, account_id):
        old, issue = self._reissue(account_id, object())
        secret = keys.rotate_key(self._actor, account_id, old.key_id).secret
        self._world.credentials[account_id].append(replace(old, secret=secret, issue=issue))

    def revoke_key(self, account_id):
        old, _ = self._reissue(account_id, _REVOKED)
        keys.revoke_key(self._actor, account_id, old.key_id)
        self.create_key(account_id)

    def _reissue(self, account_id, issue):
        old = self._world.credential(account_id)

        def apply(books, _):
            revoked = books.issues.get(old.key_id) is _REVOKED
            return books if revoked else replace(books, issues=books.issues | {old.key_id: issue})

        getcurrent().intent = Command(account_id, apply)
        return old, issue

    def change_catalog(self, _=None):
        self._actor.deployment.catalogs.write(random_catalog(self._rng))

    def audit(self, account_id):
        found = audit(self._table, account_id)
        require(found.ok, "The audit found a difference.", found.differences)
        self._oracle.events["audits"] += 1

    def replay_later(self, request, entry):
        def apply(books, _):
            self._oracle.events["charged late"] += 1
            if request.cost is None:
                return books
            if request.claim.from_wallet:  # a late charge never causes debt
                request.cost = min(request.cost, max(0, books.free))
            return self._oracle.charge(books, request)

        def replay():
            Holds(self._table).replay(entry)
            settled = request.charged or request.cost is None
            require(settled, "A replayed request was not charged.", request)

        command = Command(request.account_id, apply)
        after_s = self._rng.choice((1, 100, 1000))
        self._world.scheduler.spawn(lambda: self._try(lambda: self._twice(command, replay)), after_s)

    def _twice(self, command, run):
        def once():
            getcurrent().intent = command
            run()

        if self._rng.random() < 0.5:
            self._world.scheduler.spawn(lambda: self._try(once), self._rng.expovariate(20))
        once()

    def _try(self, run):
        try:
            with suppress(Crash, Conflict):
                run()
        except StoreUnavailable:
            self._oracle.unavailable(getcurrent())


def _with_stored_plan(books, terms):
    return replace(books, subscription=terms.get("subscription"))
