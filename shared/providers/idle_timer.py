"""A timer for silences in a stream."""

import asyncio
from collections.abc import Callable


class IdleTimer:
    """Calls back whenever `idle_s` have passed without a `touch`. It must be closed.

    A stream touches it for every event. So a touch only notes the time, and sets no timer of its own.
    """

    def __init__(self, idle_s: float, on_idle: Callable[[], None]) -> None:
        self.idle_s = idle_s
        self._on_idle = on_idle
        self._loop = asyncio.get_running_loop()
        self._touched_at = self._loop.time()
        self._timer = self._loop.call_later(idle_s, self._check)

    def touch(self) -> None:
        self._touched_at = self._loop.time()

    def close(self) -> None:
        self._timer.cancel()

    def _check(self) -> None:
        left_s = self._touched_at + self.idle_s - self._loop.time()
        self._timer = self._loop.call_later(left_s if left_s > 0 else self.idle_s, self._check)
        if left_s <= 0:
            self._on_idle()
