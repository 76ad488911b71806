"""The catalog in force. It is one item, so a change is served whole or not at all."""

import base64
import hashlib
import zlib
from collections.abc import Callable

from shared.catalog.schema import Catalog
from shared.store.documents import IS_ABSENT, new_item, read_item
from shared.store.table import Item, Table

CATALOG_TTL_S = 30
MAX_STORED_BYTES = 400_000  # packed; an item holds 409,600

_KEY = ("CATALOG#", "current")


class CatalogTooLarge(ValueError):
    pass


class Catalogs:
    def __init__(self, table: Table, clock: Callable[[], float], ttl_s: float = CATALOG_TTL_S) -> None:
        self._table = table
        self._clock = clock
        self._ttl_s = ttl_s
        self._read_at = float("-inf")
        self._latest: tuple[str, Catalog] | None = None

    def cached(self) -> Catalog | None:
        """The cached catalog, or None if it is too old. This never blocks, so an event loop can call it."""
        return self._latest[1] if self._latest and self._clock() < self._read_at + self._ttl_s else None

    def current(self) -> Catalog:
        return self.cached() or self.read()

    def read(self) -> Catalog:
        """Empty until one is applied."""
        return self.read_with_version()[1]

    def read_with_version(self) -> tuple[str, Catalog]:
        started = self._clock()
        item = read_item(self._table, *_KEY)
        packed = item["data"]["S"] if item else _pack("{}")
        version, latest = _version(packed), self._latest
        if latest is None or latest[0] != version:
            latest = version, Catalog.model_validate_json(zlib.decompress(base64.b64decode(packed)))
        self._latest, self._read_at = latest, started
        return latest

    def write(self, catalog: Catalog, *also: Item, replacing: str | None = None) -> str:
        """Returns the new version. Raises `ConditionFailed` if the one in force is not `replacing`."""
        packed = _pack(catalog.model_dump_json(exclude_defaults=True))
        if len(packed) > MAX_STORED_BYTES:
            raise CatalogTooLarge(
                f"The catalog compresses to {len(packed):,} bytes; the limit is {MAX_STORED_BYTES:,}."
            )
        version = _version(packed)
        put: Item = {"Item": new_item(*_KEY, data={"S": packed}, digest={"S": version})}
        if replacing is not None:
            # `:new` is allowed in case an earlier try succeeded and its reply was lost.
            put["ConditionExpression"] = f"{IS_ABSENT} OR digest IN (:old, :new)"
            put["ExpressionAttributeValues"] = {":old": {"S": replacing}, ":new": {"S": version}}
        self._table.transact([{"Put": put}, *also])
        self._latest, self._read_at = (version, catalog), self._clock()
        return version


def _pack(document: str) -> str:
    """Base64 text, because boto3 and our own client would encode a binary attribute differently."""
    return base64.b64encode(zlib.compress(document.encode())).decode()


def _version(packed: str) -> str:
    return hashlib.sha256(packed.encode()).hexdigest()[:12]
