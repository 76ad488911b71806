"""A charge on its way to the store. The caller's answer never depends on its getting there."""

import asyncio

from shared.billing.account import Account
from shared.billing.ledger import Entry
from shared.gateway.gateway import Gateway
from shared.store.holds import HoldExpired
from shared.store.table import StoreUnavailable

_FIRST_PAUSE_S = 0.1
_LONGEST_PAUSE_S = 2


class Settlement:
    def __init__(self, gateway: Gateway, entry: Entry, deadline: float) -> None:
        self._gateway = gateway
        self._entry = entry
        self._deadline = deadline
        self._account: Account | None = None
        self._failure: Exception | None = None

    async def attempt(self) -> None:
        """Before the answer ends: the caller's next request needs this one's slot and funds."""
        try:
            async with asyncio.timeout_at(self._deadline):
                self._account = await self._gateway.in_thread(self._gateway.billing.settle, self._entry)
            self._failure = None
        except Exception as failure:  # noqa: BLE001 - `conclude` logs the charge, whatever kept it from the store
            self._failure = failure

    async def conclude(self, retry_s: float) -> None:
        """After the answer has ended. A charge that is still not stored is logged whole, to be replayed."""
        time, pause_s = asyncio.get_running_loop().time, _FIRST_PAUSE_S
        until = min(time() + retry_s, self._deadline)
        try:
            while self._failure and not isinstance(self._failure, HoldExpired) and time() + pause_s < until:
                await asyncio.sleep(pause_s)
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
                await self.attempt()
        finally:
            if self._failure:
                self._gateway.monitor.unsettled(self._entry, self._failure)
        await self._release_expired()

    async def _release_expired(self) -> None:
        gateway = self._gateway
        if self._account and self._account.expired_holds(gateway.deployment.clock()):
            try:
                await gateway.in_thread(gateway.billing.release_expired, self._account)
            except StoreUnavailable as failure:
                gateway.monitor.store_failed(self._entry.request_id, failure)
