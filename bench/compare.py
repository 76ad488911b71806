"""CPU per request, start-up, memory and the wait for a first token, beside other gateways in the same run."""

import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.gateways import Gateway, LambdaLoop, TokensDev
from bench.latency import latency_table
from bench.peers import PEERS
from bench.provider import Provider
from bench.rows import CPU_ROWS, MEMORY, SMALL_CALL, START, Row
from bench.store import Store, catalog_source
from bench.work import Work

ROUNDS = 5
PACED_ROUNDS = 2  # each of these takes five seconds
ROUND_S = 0.5
WARM_UP_S = 1.0  # Node compiles the code that it runs often
STARTS = 3
_QUIET_S = 0.1  # a gateway may log a request after answering it, and that work counts

Figures = dict[str, float]  # by gateway


def compare(scratch: Path, peers: Sequence[str], rows: str) -> Iterator[Sequence[str]]:
    """The rows of two tables, each with its header first."""
    wanted = re.compile(rows, re.IGNORECASE).search
    provider = Provider()
    catalog = catalog_source(provider.url)
    store = Store(catalog)
    starters: dict[str, Callable[[], Gateway]] = {
        TokensDev.name: partial(TokensDev, store, catalog, scratch),
        LambdaLoop.name: partial(LambdaLoop, store, scratch),
        **{PEERS[peer].name: partial(PEERS[peer], provider.url, scratch) for peer in peers},
    }
    names = list(starters)
    yield "Work", *names, "Target"
    provider.answer = SMALL_CALL.answer
    if wanted(START.name):
        starts = _medians([{name: _start_s(starters[name]) for name in names} for _ in range(STARTS)])
        yield _cells(START, starts, "s", names)
    with ExitStack() as running:
        gateways = [running.enter_context(closing(start())) for start in starters.values()]
        for gateway in gateways:
            gateway.call(SMALL_CALL)
        for row, work in CPU_ROWS:
            if wanted(row.name):
                serving = [gateway for gateway in gateways if gateway.name not in row.without]
                yield _cells(row, measure_cpu_ms(serving, work, provider), "ms", names)
                _check_billing(gateways[0], work, provider, store)
        used = {gateway.name: gateway.memory_mb() for gateway in gateways}
        yield _cells(MEMORY, used, "MB", names)
        if wanted("First token"):
            yield ()
            yield from latency_table(gateways, provider)


def measure_cpu_ms(gateways: Sequence[Gateway], work: Work, provider: Provider) -> Figures:
    """The gateways take turns within a round, so a slow spell of the machine falls on all of them."""
    provider.answer = replace(work.answer, gap_s=0)
    for gateway in gateways:
        gateway.call(work)
        _cpu_ms(gateway, work, WARM_UP_S)
    provider.answer = work.answer
    rounds = range(PACED_ROUNDS if work.answer.gap_s else ROUNDS)
    return _medians([{each.name: _cpu_ms(each, work, ROUND_S) for each in gateways} for _ in rounds])


def _cpu_ms(gateway: Gateway, work: Work, least_s: float) -> float:
    before, ends, requests = gateway.cpu_s(), time.monotonic() + least_s, 0
    while time.monotonic() < ends:
        gateway.call(work)
        requests += work.streams
    time.sleep(_QUIET_S)
    return (gateway.cpu_s() - before) * 1000 / requests


def _check_billing(gateway: Gateway, work: Work, provider: Provider, store: Store) -> None:
    """A warm request is charged, in three store calls."""
    provider.answer, single = replace(work.answer, gap_s=0), replace(work, streams=1)
    balance, calls = store.balance_nanos(), []
    for _ in range(3):  # one of them may also read the catalog, or find its account's snapshot stale
        before = store.request_calls
        gateway.call(single)
        calls.append(store.request_calls - before)
    if store.balance_nanos() >= balance or min(calls) != 3:
        raise RuntimeError(f"'{work.name}' was not charged in three store calls: {calls}")


def _start_s(start: Callable[[], Gateway]) -> float:
    began = time.monotonic()
    with closing(start()) as gateway:
        gateway.call(SMALL_CALL)
        return time.monotonic() - began


def _medians(rounds: list[Figures]) -> Figures:
    return {name: statistics.median(figures[name] for figures in rounds) for name in rounds[0]}


def _cells(row: Row, figures: Figures, unit: str, names: list[str]) -> Sequence[str]:
    """A peer's figure is followed by how many times that of `tokens dev` it is."""
    ratios = {name: figure / figures[TokensDev.name] for name, figure in figures.items()}

    def cell(name: str) -> str:
        is_ours = name in (TokensDev.name, LambdaLoop.name)
        return f"{figures[name]:.3g} {unit}" + ("" if is_ours else f" ({ratios[name]:.1f}x)")

    targets = [
        f"{name} {target:g}x" + ("" if ratios[name] >= target else " (**not met**)")
        for name, target in row.targets.items()
        if name in figures
    ]
    return row.name, *(cell(name) if name in figures else "" for name in names), ", ".join(targets)
