"""The local table's items, in SQLite: sorted by key, and safe from a crash between any two statements."""

import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from shared.store.table import Item

Key = tuple[str, str]

FILE_FORMAT = 1

# How each key condition of a query reads in SQL. Both compare text as UTF-8 bytes.
_SORT_KEY_CONDITIONS = {
    **{comparison: f"sk {comparison} ?" for comparison in ("=", "<", "<=", ">", ">=")},
    "BETWEEN": "sk BETWEEN ? AND ?",
    "BEGINS_WITH": "instr(sk, ?) = 1",
}


class UnreadableData(Exception):
    pass


def open_database(path: Path | None, schema: str) -> sqlite3.Connection:
    """In memory without a path. The caller keeps threads from using it at once."""
    database = sqlite3.connect(path or ":memory:", check_same_thread=False)
    try:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FILE_FORMAT:
            raise UnreadableData(f"{path} has format {version}, and this release reads {FILE_FORMAT}.")
        database.executescript(
            f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA user_version = {FILE_FORMAT};"
            f"CREATE TABLE IF NOT EXISTS {schema}"
        )
    except sqlite3.DatabaseError as error:
        raise UnreadableData(f"{path} cannot be read: {error}.") from error
    return database


def key_of(item: Item) -> Key:
    return item["pk"]["S"], item["sk"]["S"]


class Items:
    def __init__(self, path: Path | None = None) -> None:
        self._database = open_database(path, "items (pk TEXT, sk TEXT, item BLOB, PRIMARY KEY (pk, sk))")

    def get(self, key: Key) -> Item | None:
        row = self._database.execute("SELECT item FROM items WHERE pk = ? AND sk = ?", key).fetchone()
        return msgspec.msgpack.decode(row[0]) if row else None

    def write(self, changes: Mapping[Key, Item | None]) -> None:
        """All or nothing. None deletes."""
        with self._database as database:
            for key, item in changes.items():
                if item is None:
                    database.execute("DELETE FROM items WHERE pk = ? AND sk = ?", key)
                else:
                    database.execute(
                        "REPLACE INTO items VALUES (?, ?, ?)", (*key, msgspec.msgpack.encode(item))
                    )

    def matching(
        self, pk: str, conditions: list[tuple[str, list[str]]], *, backward: bool
    ) -> Iterator[tuple[Item, int]]:
        """A partition's items whose sort keys meet the conditions, each with its size in bytes."""
        where = " AND ".join(["pk = ?", *(_SORT_KEY_CONDITIONS[comparison] for comparison, _ in conditions)])
        rows = self._database.execute(
            f"SELECT item FROM items WHERE {where} ORDER BY sk {'DESC' if backward else 'ASC'}",
            [pk, *(operand for _, operands in conditions for operand in operands)],
        )
        return ((msgspec.msgpack.decode(packed), len(packed)) for (packed,) in rows)

    def close(self) -> None:
        self._database.close()
