"""The console's links and sessions. Tokens are stored hashed.

They have a prefix of their own, so that the function which signs customers in cannot write one.
"""

import secrets
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from shared.store.documents import Documents
from shared.store.keys import digest_of
from shared.store.table import Item, Table

CONSOLE_PREFIX = "CONSOLE#"

TokenKind = Literal["link", "session"]


class ConsoleAccess(Struct, frozen=True):
    """Whom a link or a session signs in."""

    operator: str
    admin_key_digest: str | None  # None for an AWS identity
    expires_at: float
    epoch: str  # changes when everyone is signed out


class ConsoleSessions:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._accesses = Documents(table, CONSOLE_PREFIX, ConsoleAccess)
        self._marks = Documents(table, CONSOLE_PREFIX, str)

    def issue(self, kind: TokenKind, access: ConsoleAccess, also: Sequence[Item] = ()) -> str:
        token = secrets.token_urlsafe(32)
        write = self._accesses.write(digest_of(token), kind, access, expires_at=access.expires_at)
        self._table.transact([write, *also])
        return token

    def find(self, kind: TokenKind, token: str) -> ConsoleAccess | None:
        return self._accesses.get(digest_of(token), kind)

    def delete(self, kind: TokenKind, token: str) -> None:
        self._accesses.delete(digest_of(token), kind)

    def use_up(self, token: str, remembered_until: float) -> bool:
        """Whether the caller is the first to use this link's token, or this form's id."""
        mine = secrets.token_hex(8)
        return self._marks.put_if_absent(digest_of(token), "used", mine, expires_at=remembered_until) == mine

    def epoch(self) -> str:
        return self._marks.get("all", "epoch") or ""

    def new_epoch(self, also: Sequence[Item]) -> None:
        self._table.transact([self._marks.write("all", "epoch", secrets.token_hex(8)), *also])
