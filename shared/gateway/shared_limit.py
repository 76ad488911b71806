"""A limit on something that the requests in one process share, such as memory or threads."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from shared.errors import GatewayError


@dataclass(eq=False, slots=True)
class _Claim:
    account_id: str
    amount: int
    granted: asyncio.Event


class SharedLimit:
    """No account may use all of it, so a busy one waits for its own requests and others pass it."""

    def __init__(self, total: int, per_account: int) -> None:
        self._free = total
        self._per_account = per_account
        self._used: Counter[str] = Counter()
        self._waiting: list[_Claim] = []

    @asynccontextmanager
    async def using(self, account_id: str, amount: int, wait_s: float | None = None) -> AsyncIterator[None]:
        """Waits until the amount is free. An amount above an account's share counts as the whole share."""
        claim = _Claim(account_id, min(amount, self._per_account), asyncio.Event())
        try:
            if not self._grant(claim):
                await self._wait(claim, wait_s)
            yield
        finally:
            if claim.granted.is_set():
                self._release(claim)
            else:
                self._waiting.remove(claim)

    async def _wait(self, claim: _Claim, wait_s: float | None) -> None:
        self._waiting.append(claim)
        try:
            async with asyncio.timeout(wait_s):
                await claim.granted.wait()
        except TimeoutError:
            message = "Too many large requests are running at once. Try again, with fewer at a time."
            raise GatewayError("concurrency_limit", message, retry_after_s=2) from None

    def _grant(self, claim: _Claim) -> bool:
        if claim.amount > min(self._free, self._per_account - self._used[claim.account_id]):
            return False
        self._free -= claim.amount
        self._used[claim.account_id] += claim.amount
        claim.granted.set()
        return True

    def _release(self, claim: _Claim) -> None:
        self._free += claim.amount
        self._used[claim.account_id] -= claim.amount
        if not self._used[claim.account_id]:
            del self._used[claim.account_id]
        self._waiting = [waiting for waiting in self._waiting if not self._grant(waiting)]
