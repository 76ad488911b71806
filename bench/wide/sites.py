"""A small gateway and a large one, each with a month of use behind it."""

import json
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import NamedTuple

import msgspec
import yaml

from bench.store import SECRET_NAME, Store, catalog_source
from shared.billing.ledger import Entry
from shared.operations.accounts import create_account
from shared.operations.actor import Actor
from shared.operations.admin_keys import ADMIN_SECRET_PREFIX, install_admin_key
from shared.operations.keys import create_key
from shared.store.keys import new_secret
from tests.dashboard.support import make_entry, record
from tests.support.dev import Dev, running_dev
from tests.support.store import InspectableStore
from tokens_cli.dev.folder import TABLE_FILE

DAYS = 30
PLAN = "monthly"


class Size(NamedTuple):
    name: str
    catalog: int  # models
    accounts: int
    # Of the one busy account, which uses each of these models with each key on each day:
    requests: int
    keys: int
    models: int


SMALL = Size("small", catalog=4, accounts=1, requests=120, keys=1, models=1)
LARGE = Size("large", catalog=500, accounts=1000, requests=100_000, keys=40, models=10)


class Site:
    """The same items twice: in `store`, which is served over HTTP, and in a data folder."""

    def __init__(self, size: Size, provider_url: str, folder: Path) -> None:
        self.size, self.folder = size, folder
        (folder / "data").mkdir(parents=True)
        self.catalog = folder / "catalog.yaml"
        self.catalog.write_text(_catalog(provider_url, size.catalog))
        self.store = Store(self.catalog.read_bytes())
        self.admin_key = new_secret(ADMIN_SECRET_PREFIX)
        install_admin_key(self.store.deployment, self.admin_key)
        entries = list(self._month())
        self.request_id = entries[0].request_id
        self.log_line = {"unsettled_entry": msgspec.to_builtins(entries[0])}
        (folder / "log.json").write_text(json.dumps(self.log_line))
        record(self.store, entries)
        with closing(InspectableStore(folder / "data" / TABLE_FILE)) as copy:
            copy.load(self.store.items())

    def dev(self, *options: str) -> AbstractContextManager[Dev]:
        environment = {SECRET_NAME: "bench", "TOKENS_ADMIN_KEY": self.admin_key}
        return running_dev(self.folder, "--catalog", self.catalog, *options, env=environment)

    def _month(self) -> Iterator[Entry]:
        """Free requests, so that the ledger still explains each wallet."""
        size, busy, now = self.size, self.store.account_id, time.time() - 120
        actor = Actor(self.store.deployment, "bench")
        keys = [create_key(actor, busy, f"Key {n}").key.id for n in range(size.keys)]
        uses = [(day, key, model) for day in range(DAYS) for key in keys for model in range(size.models)]
        for n in range(size.requests):
            day, key, model = uses[n * len(uses) // size.requests]
            yield make_entry(busy, now - day * 24 * 3600, nanos=0, key_id=key, model=f"more/{model}")
        for n in range(1, size.accounts):
            account = create_account(actor, f"Customer {n}", email=f"{n}@example.com", plan=PLAN)
            yield make_entry(account.id, now, nanos=0, model="chat")


def _catalog(provider_url: str, models: int) -> str:
    catalog = json.loads(catalog_source(provider_url, models - 3))
    window = {"type": "weekly", "unit": "usd", "limit": "10"}
    plan = {"name": "Monthly", "price": "20", "models": ["chat"], "windows": [window]}
    return yaml.safe_dump(catalog | {"plans": {PLAN: plan}})
