"""Limits on how often something may be tried, counted in the store so that they hold across instances."""

from typing import NamedTuple

from shared.deployment import Deployment
from shared.store.sign_ins import SignIns


class TryLimit(NamedTuple):
    tries: int
    period_s: int


class TooManyTries(Exception):
    def __init__(self, retry_after_s: int) -> None:
        self.retry_after_s = retry_after_s


def count_try(deployment: Deployment, subject: str, limit: TryLimit) -> None:
    """Raises `TooManyTries` if `subject` has used all of this period's tries."""
    now = int(deployment.clock())
    period_ends = (now // limit.period_s + 1) * limit.period_s
    if not SignIns(deployment.table).count_try(subject, limit.tries, period_ends):
        raise TooManyTries(period_ends - now)
