"""A limit on something that the requests in one process share, such as memory or threads."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

from shared.errors import GatewayError


@dataclass(eq=False, slots=True)
class _Claim:
    account_id: str
    amount: int
    granted: asyncio.Event = field(default_factory=asyncio.Event)


class SharedLimit:
    """No account may use all of it. So a busy account waits for its own requests, while others go ahead.

    An amount above an account's share counts as the whole share. Whatever is taken must be released.
    """

    def __init__(self, total: int, per_account: int) -> None:
        self._free = total
        self._per_account = per_account
        self._used: Counter[str] = Counter()
        self._waiting: list[_Claim] = []

    def take_if_free(self, account_id: str, amount: int) -> bool:
        amount = min(amount, self._per_account)
        if amount > min(self._free, self._per_account - self._used[account_id]):
            return False
        self._add_use(account_id, amount)
        return True

    async def take(self, account_id: str, amount: int, wait_s: float | None = None) -> None:
        """Waits until the amount is free. If this raises, nothing was taken."""
        if self.take_if_free(account_id, amount):
            return
        try:
            async with asyncio.timeout(wait_s):
                await self._wait(_Claim(account_id, amount))
        except TimeoutError:
            message = "Too many large requests are running at once. Try again, with fewer at a time."
            raise GatewayError("concurrency_limit", message, retry_after_s=2) from None

    def release(self, account_id: str, amount: int) -> None:
        self._add_use(account_id, -min(amount, self._per_account))
        self._waiting = [claim for claim in self._waiting if not self._grant(claim)]

    async def _wait(self, claim: _Claim) -> None:
        self._waiting.append(claim)
        try:
            await claim.granted.wait()
        except asyncio.CancelledError:
            if claim.granted.is_set():
                self.release(claim.account_id, claim.amount)
            else:
                self._waiting.remove(claim)
            raise

    def _grant(self, claim: _Claim) -> bool:
        if self.take_if_free(claim.account_id, claim.amount):
            claim.granted.set()
        return claim.granted.is_set()

    def _add_use(self, account_id: str, amount: int) -> None:
        self._free -= amount
        self._used[account_id] += amount
        if not self._used[account_id]:
            del self._used[account_id]
