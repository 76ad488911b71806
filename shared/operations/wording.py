"""Amounts and times for people, the same in pages and in mail."""

from datetime import UTC, datetime
from decimal import Decimal

from shared.billing.money import to_usd
from shared.billing.standing import Quota

_SIGNS = {"USD": "$", "BDT": "৳", "EUR": "€", "GBP": "£"}


def money(amount: Decimal, currency: str = "USD", *, exact: bool = False) -> str:
    """Rounds to the cent. An amount below 1 gets three significant figures, since a request costs little."""
    size = abs(amount)
    places = 12 if exact else 2 if size >= 1 or not size else 2 - size.adjusted()
    whole, _, fraction = f"{size:,.{places}f}".partition(".")
    sign = _SIGNS.get(currency, f"{currency} ")
    return f"{'-' if amount < 0 else ''}{sign}{whole}.{fraction.rstrip('0'):0<2}"


def use_of(quota: Quota) -> str:
    if quota.unit == "requests":
        return f"{quota.used:,} of {quota.limit:,} requests"
    return f"{money(to_usd(quota.used))} of {money(to_usd(quota.limit))}"


def percent_used(quota: Quota) -> int:
    """Rounded down, so that 100 means full."""
    return min(100, quota.used * 100 // quota.limit)


def day_text(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return f"{moment.day} {moment:%b %Y}"


def time_text(seconds: float) -> str:
    return f"{day_text(seconds)}, {datetime.fromtimestamp(seconds, UTC):%H:%M} UTC"
