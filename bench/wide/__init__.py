"""Every endpoint, page and command, on small and large inputs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.provider import Provider
from bench.wide.commands import commands_table
from bench.wide.many_accounts import many_accounts_table
from bench.wide.models import models_table
from bench.wide.pages import pages_table
from bench.wide.sites import LARGE, SMALL, Site


def wide(scratch: Path) -> Iterator[Sequence[str]]:
    """The rows of four tables, with an empty row between them."""
    provider = Provider()
    yield from models_table(provider, scratch)
    sites = [Site(size, provider.url, scratch / size.name) for size in (SMALL, LARGE)]
    yield ()
    yield from pages_table(sites)
    yield ()
    yield from commands_table(sites)
    yield ()
    yield from many_accounts_table(provider.url)
