"""When periods end, in minutes since 1970, worked out with no code of the gateway's."""

import itertools
from datetime import UTC, datetime, timedelta
from functools import cache


@cache
def period_end(start, period, minute):
    if period != "monthly":
        step = {"daily": 1440, "weekly": 10_080}[period]
        return next(end for end in itertools.count(start + step, step) if end > minute)
    first = datetime.fromtimestamp(start * 60, UTC)
    for months in itertools.count(first.month):
        month = first.replace(year=first.year + months // 12, month=months % 12 + 1, day=1)
        days = (month + timedelta(days=day) for day in range(first.day))
        end = int(max(day for day in days if day.month == month.month).timestamp()) // 60
        if end > minute:
            return end
    raise AssertionError


@cache
def month_end(minute):
    today = datetime.fromtimestamp(minute * 60, UTC)
    return (
        int(datetime(today.year + today.month // 12, today.month % 12 + 1, 1, tzinfo=UTC).timestamp()) // 60
    )
