"""The unreliable way from a process to the store."""

from collections import Counter
from contextlib import suppress

from shared.store.catalogs import Catalogs
from shared.store.table import ConditionFailed, StoreBusy, StoreUnavailable, Table
from tests.simulation.scheduler import Crash, current_job

FAULTS = ("crash before", "crash after", "lost request", "lost reply", "late write", "throttled", "conflict")


class Network:
    def __init__(self, scheduler, rng, store, oracle):
        self._scheduler = scheduler
        self._rng = rng
        self._store = store
        self._oracle = oracle
        self.fault_rates = {}
        self.injected = Counter()
        self.table = Table("simulated", self._send, sleep=lambda _: self._travel())

    def _send(self, operation, request):
        job = current_job()
        if job.crashed or self._scheduler.failure:
            raise Crash
        fault = "lost request" if self._scheduler.now < job.offline_until else self._fault()
        self._travel(at_least_s=job.frozen_until - self._scheduler.now)
        if fault in ("throttled", "conflict"):
            raise StoreBusy(fault)
        if fault is None:
            return self._answer(job, operation, request)
        self._serve_unanswered(job, fault, operation, request)
        self._travel()
        job.failures += 1
        job.crashed = fault.startswith("crash")
        raise Crash if job.crashed else StoreUnavailable(fault)

    def _answer(self, job, operation, request):
        try:
            return self._serve(job, job.clock, operation, request)
        finally:
            self._travel()

    def _serve_unanswered(self, job, fault, operation, request):
        clock = job.clock

        def land():
            with suppress(ConditionFailed):
                self._serve(job, clock, operation, request)

        if fault == "late write":
            self._scheduler.spawn(land, self._rng.expovariate(1) * self._rng.choice((0.1, 2, 10, 200)))
        elif fault not in ("lost request", "crash before"):
            land()

    def _serve(self, job, clock, operation, request):
        try:
            return self._store.send(operation, request)
        except ConditionFailed:
            raise
        except BaseException as rejection:  # noqa: BLE001 - the run ends with it
            self._scheduler.failure = self._scheduler.failure or rejection
            raise Crash from None
        finally:
            with self._scheduler.watching():
                self._oracle.served(job, clock, operation, self._store.changes)

    def _fault(self):
        draw = self._rng.random()
        for fault, rate in self.fault_rates.items():
            if (draw := draw - rate) < 0:
                self.injected[fault] += 1
                return fault
        return None

    def _travel(self, at_least_s=0):
        usual_s = self._rng.expovariate(1) * (0.02 if self._rng.random() < 0.95 else 1)
        self._scheduler.sleep(max(usual_s, at_least_s))


class NotedCatalogs(Catalogs):
    """Tells the oracle which catalog a job went by, since an instance may keep an old one for a while."""

    def cached(self):
        return _noted(super().cached())

    def read(self):
        return _noted(super().read())


def _noted(catalog):
    job = current_job()
    job.catalog = catalog or job.catalog
    return catalog
