"""Routes that failed a moment ago. A resting route is tried last, never left out.

A request can cause most failures itself, so one account's failure rests a route for that account alone.
It rests for everyone when a second account fails there too, or when no request could be the cause.
"""

from collections.abc import Callable
from dataclasses import dataclass

RouteId = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Cooldown:
    until: float
    account_id: str | None  # None: for everyone


class Cooldowns:
    def __init__(self, clock: Callable[[], float], rest_s: float) -> None:
        self._clock = clock
        self._rest_s = rest_s
        self._cooldowns: dict[RouteId, _Cooldown] = {}

    def is_cooling_down(self, route: RouteId, account_id: str) -> bool:
        rest = self._current(route)
        return rest is not None and rest.account_id in (None, account_id)

    def failed(self, route: RouteId, account_id: str, *, surely_the_route: bool) -> None:
        rest = self._current(route)
        for_everyone = surely_the_route or (rest is not None and rest.account_id != account_id)
        self._cooldowns[route] = _Cooldown(self._clock() + self._rest_s, None if for_everyone else account_id)

    def answered(self, route: RouteId) -> None:
        self._cooldowns.pop(route, None)

    def _current(self, route: RouteId) -> _Cooldown | None:
        rest = self._cooldowns.get(route)
        return rest if rest and self._clock() < rest.until else None
