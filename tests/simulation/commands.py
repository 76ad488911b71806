"""Runs real operations, often two at once, as a double click or a webhook that is delivered twice does."""

import itertools
from contextlib import suppress

from shared.deployment import Deployment
from shared.operations.actor import Actor
from shared.operations.errors import OperationError
from shared.store.table import StoreUnavailable
from tests.simulation.network import NotedCatalogs
from tests.simulation.oracle import Command
from tests.simulation.scheduler import current_job


class Commands:
    def __init__(self, world, skew_s):
        self._world = world
        table, clock = world.network.table, world.scheduler.clock(skew_s)
        self.actor = Actor(Deployment(table, NotedCatalogs(table, clock), {}.get, clock), "simulation")
        self.references = (f"reference {number}" for number in itertools.count())

    def begin(self, *command, **options):
        """Tells the oracle what this job's next writes are for."""
        current_job().intent = Command(*command, **options)

    def twice(self, command, run):
        if self._world.rng.random() < 0.5:
            self.later(command, run, self._world.rng.expovariate(20))
        current_job().intent = command
        run()

    def later(self, command, run, after_s):
        def start():
            current_job().intent = command
            self.attempt(run)

        self._world.scheduler.spawn(start, after_s)

    def attempt(self, run):
        """An operation may be refused. It may give up only if the store really failed it."""
        try:
            with suppress(OperationError):
                run()
        except StoreUnavailable:
            self._world.oracle.unavailable(current_job())
