"""Keeps its own books from what each job meant to do, and judges every write as the store applies it.

Of the product's items it reads only what was decided (the holds, a plan's dates, caps and budgets) and, to
compare them with its own, the balance and the free funds. It never reads a counter.
"""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from tests.simulation.rules import Books, Claim, Gate, Request, Verdict, month_end


class Violation(AssertionError):
    pass


def require(true, promise, *evidence):
    if not true:
        raise Violation("\n  ".join((promise, *map(repr, evidence))))


@dataclass(frozen=True)
class FreeCall:
    request: Request

    @property
    def account_id(self):
        return self.request.account_id


@dataclass(frozen=True)
class Command:
    """An operator's. `apply` takes the books and the stored terms to the new books."""

    account_id: str
    apply: Callable = lambda books, terms: books
    reference: str | None = None


class Oracle:
    def __init__(self):
        self.books = {}
        self.requests = {}
        self.claims = {}  # by request id and attempt
        self.events = Counter()
        self._references = set()

    def served(self, job, clock, operation, changes):
        for old, new in changes:
            pk, sk = ((old or new or {}).get(name, {}).get("S", "") for name in ("pk", "sk"))
            if pk.startswith("LEDGER#"):
                self._recorded(sk, old, new)
            elif pk.startswith("KEY#acct_") and new:
                self._limit_stored(json.loads(new["data"]["S"]))
            elif pk.startswith("ACCOUNT#"):
                account_id = pk.removeprefix("ACCOUNT#")
                books = (
                    self._changed(self.books[account_id], job, clock, operation, old, new) if old else Books()
                )
                stored = int(new["balance_nanos"]["N"]), int(new["free_nanos"]["N"])
                require(stored == (books.balance, books.free), "The wallet is wrong.", stored, books)
                self.books[account_id] = books
        if job.intent:
            job.seen.append(self.books[job.intent.account_id])

    def refused(self, job, code):
        """A refusal must have been true at one of the job's own calls, and owe nothing to an expired hold."""
        paid = isinstance(job.intent, Request)
        request = job.intent if paid else job.intent.request
        verdicts = (
            Verdict(books, request, job.clock) if paid else Gate(books, request, job.clock, "free")
            for books in reversed(job.seen)
            if all(claim.expires_at > request.started for claim in books.running.values())
        )
        justified = any(code in verdict.refusals for verdict in verdicts)
        require(justified, f"A refusal ({code}) had no cause.", request, job.seen[-1:])
        self.events[code] += 1

    def unavailable(self, job):
        require(job.failures >= 3, "A job gave up because others were writing.", job.intent)
        if isinstance(job.intent, Request):
            job.intent.given_up = True
        self.events["gave up"] += 1

    def charge(self, books, request):
        require(not request.charged, "A request was charged twice.", request)
        request.charged = True
        self.events["charged"] += 1
        # A key's and a member's spend counts whether or not they had a limit when the request began.
        claimed = {name for _, name, _ in request.claim.budgets}
        month = month_end(int(request.started // 60))
        unclaimed = [("usd", name, month) for name in request.credential.spenders if name not in claimed]
        used = {
            b: books.used.get(b, 0) + (1 if b[0] == "requests" else request.cost)
            for b in (*request.claim.budgets, *unclaimed)
        }
        balance = books.balance - (request.cost if request.claim.from_wallet else 0)
        return replace(books, balance=balance, used=books.used | used)

    def _limit_stored(self, stored):
        books = self.books[stored["account_id"]]
        cap = stored.get("monthly_cap_nanos", stored.get("monthly_budget_nanos"))
        self.books[stored["account_id"]] = replace(books, caps=books.caps | {stored["id"]: cap})

    def _recorded(self, sk, old, new):
        require(old in (None, new), "The ledger was rewritten.", old, new)
        if old is None and sk in self.requests:
            abandoned = json.loads(new["data"]["S"])["outcome"].get("error_code") == "abandoned"
            self.requests[sk].recorded = "abandoned" if abandoned else "real"

    def _changed(self, books, job, clock, operation, old, new):
        intent, before, after = job.intent, old["holds"]["M"], new["holds"]["M"]
        if operation == "TransactWriteItems":
            once = intent.reference not in self._references
            require(once, "A reference was applied twice.", intent.reference)
            self._references |= {intent.reference} - {None}
            return intent.apply(books, json.loads(new["terms"]["S"]))
        if before == after:
            require(isinstance(intent, FreeCall), "A write that ended no hold changed the account.", intent)
            gate = Gate(books, intent.request, clock, "free")
            require(not gate.refusals, f"A free call was admitted against {gate.refusals}.", intent, books)
            return _counted(books, gate)
        (request_id,) = (name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
        if request_id not in after:
            return self._ended(books, self.requests[request_id], clock)
        require(request_id not in before, "A hold was overwritten.", request_id)
        return self._placed(books, self.requests[request_id], clock, json.loads(after[request_id]["S"]))

    def _placed(self, books, request, clock, hold):
        verdict = Verdict(books, request, clock)
        # Around a change of limit, a hold may also count against a key or a member who has none.
        key, month = request.credential, month_end(verdict.minute)
        named = [name.split(":") for name in hold[4]]
        spend = {("usd", name, month) for kind, name, *_ in named if kind in ("key", "member")}
        claim = Claim(*hold[:4], (*verdict.paces, *sorted(spend | set(verdict.caps))), key.key_id)
        evidence = claim, request, books
        require(not verdict.refusals, f"A request was admitted against {verdict.refusals}.", *evidence)
        require(verdict.has_room_for(claim.nanos), "A hold was placed with no room for it.", *evidence)
        require(claim.from_wallet == verdict.from_wallet, "The wrong payer was chosen.", *evidence)
        require(claim.expires_at > request.deadline, "A hold expires while its request may run.", *evidence)
        right = claim.nanos == request.worst(verdict.limit)
        require(right, f"The hold is not for {verdict.limit} tokens.", *evidence)

        self.claims[request.id, claim.attempt] = claim
        overflowed = verdict.from_wallet and bool(verdict.full)
        self.events.update({"admitted": 1, "lowered": int(verdict.lowered), "overflowed": int(overflowed)})
        if any(name == "session_5h" for _, name, _ in claim.budgets):
            books = replace(books, session_ends=verdict.session_ends)
        return replace(_counted(books, verdict), running=books.running | {request.id: claim})

    def _ended(self, books, request, clock):
        running = dict(books.running)
        claim, books = running.pop(request.id), replace(books, running=running)
        require(request.recorded, "A hold ended with no entry in the ledger.", request)
        if request.recorded == "real" and claim.attempt == request.attempt:
            return books if request.cost is None else self.charge(books, request)
        ours = claim.attempt == request.attempt
        over = ours or request.given_up or claim.expires_at <= clock
        require(over, "A hold was dropped before it expired.", claim, request)
        self.events["abandoned" if request.recorded == "abandoned" else "stray hold released"] += 1
        return books


def _counted(books, gate):
    used = {budget: amount for budget, amount in books.used.items() if budget[2] > gate.minute}
    return replace(
        books, minute=gate.minute, used=used | {rate: used.get(rate, 0) + 1 for rate in gate.rates}
    )
