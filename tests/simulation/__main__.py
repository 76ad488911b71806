"""The soak: `python -m tests.simulation`."""

import argparse
import shlex
import sys
import time
import traceback
from collections import Counter
from contextlib import nullcontext

from tests.simulation.mutants import mutants
from tests.simulation.world import REQUESTS_PER_SEED, simulate


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation", description="Simulate races and faults.")
    parser.add_argument("--requests", type=int, default=50_000, help=f"{REQUESTS_PER_SEED} run on each seed")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--without", choices=mutants(), help="take out one safeguard, to see the run fail")
    options = parser.parse_args()
    if options.requests < 1:
        parser.error("--requests must be at least 1")

    events, started = Counter(), time.monotonic()
    with mutants()[options.without] if options.without else nullcontext():
        for seed, done in enumerate(range(0, options.requests, REQUESTS_PER_SEED), options.seed):
            size = min(REQUESTS_PER_SEED, options.requests - done)
            try:
                events += simulate(seed, size)
            except Exception:  # noqa: BLE001 - whatever went wrong, the seed is what is needed
                traceback.print_exc()
                without = ["--without", options.without] if options.without else []
                again = shlex.join(["--seed", str(seed), "--requests", str(size), *without])
                sys.exit(f'\nSeed {seed} failed. Run it again with: make soak ARGS="{again}"')
            if events["requests"] % 10_000 == 0:
                print(f"{events['requests']:,} requests", file=sys.stderr)
    for event, count in sorted(events.items()):
        print(f"{count:>10,}  {event}")
    print(f"Seeds {options.seed} to {seed} kept every promise, in {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()
