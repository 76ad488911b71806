"""Calendar arithmetic in whole minutes since the epoch, UTC. Every period starts on a whole minute."""

import calendar
from datetime import UTC, datetime
from functools import lru_cache

from shared.catalog.schema import Period

SESSION_MINUTES = 5 * 60
_MINUTES = {"daily": 24 * 60, "weekly": 7 * 24 * 60}
_MONTHS = {"monthly": 1, "yearly": 12}


def minute_of(seconds: float) -> int:
    return int(seconds // 60)


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def boundary(start: int, period: Period, count: int) -> int:
    """The minute `count` periods after `start`. Months from 31 January end on 28 February, then 31 March."""
    if period in _MINUTES:
        return start + count * _MINUTES[period]
    first = _date(start)
    year, month = divmod(first.year * 12 + first.month - 1 + count * _MONTHS[period], 12)
    day = min(first.day, calendar.monthrange(year, month + 1)[1])
    return minute_of(first.replace(year=year, month=month + 1, day=day).timestamp())


def periods_ended(start: int, period: Period, minute: int) -> int:
    if period in _MINUTES:
        return (minute - start) // _MINUTES[period]
    first, now = _date(start), _date(minute)
    count = ((now.year - first.year) * 12 + now.month - first.month) // _MONTHS[period]
    return count if boundary(start, period, count) <= minute else count - 1


def period_end(start: int, period: Period, minute: int) -> int:
    """The end of the period that `minute` is in."""
    return boundary(start, period, periods_ended(start, period, minute) + 1)


def month_start(minute: int) -> int:
    """The start of the calendar month. The epoch is the start of a month, so months count from it."""
    return boundary(0, "monthly", periods_ended(0, "monthly", minute))


@lru_cache(maxsize=16)  # every request asks, and the answer changes once a minute at most
def month_end(minute: int) -> int:
    return period_end(0, "monthly", minute)


def _date(minute: int) -> datetime:
    return datetime.fromtimestamp(minute * 60, UTC)
