"""The console's links and sessions.

They have a prefix of their own, so that the function which signs customers in cannot write one.
"""

from msgspec import Struct

from shared.store.sessions import Sessions
from shared.store.table import Table

CONSOLE_PREFIX = "CONSOLE#"

ALL_OPERATORS = "all"  # the group whose epoch every console session has


class ConsoleAccess(Struct, frozen=True):
    """Whom a link or a session signs in."""

    operator: str
    admin_key_digest: str | None  # None for an AWS identity
    expires_at: float
    epoch: str  # changes when everyone is signed out


class ConsoleSessions(Sessions[ConsoleAccess]):
    def __init__(self, table: Table) -> None:
        super().__init__(table, CONSOLE_PREFIX, ConsoleAccess)
