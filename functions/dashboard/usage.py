"""What an account used. The page reads daily totals and one screen of requests, however many there were."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from operator import attrgetter
from typing import Literal, TypeVar

from fastapi import APIRouter, Response

from functions.dashboard import history
from functions.dashboard.charts import Chart, stacked_bars
from functions.dashboard.periods import DEFAULT_PERIOD, period_named, periods_offered
from functions.dashboard.templating import compact
from functions.dashboard.visit import Customer, Visit
from shared.billing.daily_totals import DailyTotal
from shared.billing.ids import account_of
from shared.billing.money import to_usd
from shared.operations.keys import list_keys
from shared.operations.wording import money
from shared.store.ledger import Ledger
from shared.store.totals import Totals

T = TypeVar("T")
GroupOf = Callable[[DailyTotal], str]

REQUESTS_PER_PAGE = 20
MAX_SERIES = 6  # as many as there are colours that can be told apart

_SPLITS: dict[str, GroupOf] = {"model": attrgetter("model"), "key": attrgetter("key_id")}

router = APIRouter(prefix="/dashboard/usage")


@dataclass(slots=True)
class Sum:
    requests: int = 0
    failed: int = 0
    tokens: int = 0
    charge_nanos: int = 0

    def add(self, total: DailyTotal) -> None:
        self.requests += total.requests
        self.failed += total.failed
        self.tokens += total.input_tokens + total.output_tokens
        self.charge_nanos += total.charge_nanos


@router.get("")
def usage_page(
    visit: Customer,
    period: str = DEFAULT_PERIOD,
    by: Literal["model", "key"] = "model",
    request_id: str = "",
    before: str = "",
) -> Response:
    account, ledger, shown = visit.account, Ledger(visit.deployment.table), period_named(period, visit.now)
    names = key_names(visit)
    if request_id := request_id.strip(" \t\r\n\"'`").lower():
        line = history.find(ledger, account.id, request_id)
        return visit.page("request.html", 200 if line else 404, line=line, asked=request_id, key_names=names)

    totals = list(Totals(visit.deployment.table).between(account.id, shown.first, shown.last))
    groups = {name: _ranked(totals, group_of) for name, group_of in _SPLITS.items()}
    labels = {
        "model": {alias: alias or "Unknown" for alias in groups["model"]},
        "key": {key_id: names.get(key_id, key_id or "Unknown") for key_id in groups["key"]},
    }
    legend, charts = _charts(visit, totals, shown.days, _SPLITS[by], labels[by])
    before = before if account_of(before) == account.id else ""
    lines = history.recent(ledger, account.id, before, REQUESTS_PER_PAGE + 1, visit.now)
    return visit.page(
        "usage.html",
        period=shown,
        periods=list(dict.fromkeys([*periods_offered(account.terms.created_at, visit.now), shown])),
        by=by,
        whole=_sums(totals, lambda _: "all")["all"],
        groups=groups,
        labels=labels,
        legend=legend,
        charts=charts,
        key_names=names,
        lines=lines[:REQUESTS_PER_PAGE],
        has_older=len(lines) > REQUESTS_PER_PAGE,
        before=before,
    )


def key_names(visit: Visit) -> dict[str, str]:
    return {key.id: key.name for key in list_keys(visit.actor, visit.account.id)}


def _sums(totals: Sequence[DailyTotal], group_of: Callable[[DailyTotal], T]) -> defaultdict[T, Sum]:
    sums: defaultdict[T, Sum] = defaultdict(Sum)
    for total in totals:
        sums[group_of(total)].add(total)
    return sums


def _ranked(totals: Sequence[DailyTotal], group_of: GroupOf) -> dict[str, Sum]:
    sums = _sums(totals, group_of).items()
    return dict(sorted(sums, key=lambda group: (group[1].charge_nanos, group[1].tokens), reverse=True))


def _charts(
    visit: Visit, totals: Sequence[DailyTotal], days: list[date], group_of: GroupOf, labels: dict[str, str]
) -> tuple[list[str], dict[str, Chart]]:
    """The legend, and the charts by title. The smallest groups share the last series."""
    legend = list(labels.values())
    if len(legend) > MAX_SERIES:
        legend[MAX_SERIES - 1 :] = ["Other"]
    series = {group: min(rank, MAX_SERIES - 1) for rank, group in enumerate(labels)}
    cells = _sums(totals, lambda total: (total.day, series[group_of(total)]))

    def chart(measure: Callable[[Sum], int], show: Callable[[int], str]) -> Chart:
        stacks = {day: [measure(cells[day, rank]) for rank in range(len(legend))] for day in days}
        return stacked_bars(stacks, show)

    # Spend is converted before it is drawn, so that the grid is round in the currency that is shown.
    rate = visit.rates[visit.currency]
    return legend, {
        "Spend": chart(
            lambda cell: round(cell.charge_nanos * rate), lambda nanos: money(to_usd(nanos), visit.currency)
        ),
        "Tokens": chart(attrgetter("tokens"), compact),
    }
