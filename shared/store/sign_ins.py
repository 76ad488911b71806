"""Sign-in links, sessions, used forms and counts of tries. Tokens and addresses are stored hashed."""

import secrets
from collections.abc import Sequence

from msgspec import Struct

from shared.billing.member import PRIMARY_OWNER_ID
from shared.store.documents import FORMAT_VERSION, Documents, key, number
from shared.store.keys import digest_of
from shared.store.table import ConditionFailed, Item, Table

SIGN_IN_PREFIX = "SIGNIN#"


class Access(Struct, frozen=True, omit_defaults=True):
    """Whom a link or a session signs in. It ends early if the email, the epoch or the invitation changes."""

    account_id: str
    email: str | None  # the member's
    expires_at: float
    epoch: str = ""  # the account's, which changes when everyone is signed out
    member_id: str = PRIMARY_OWNER_ID
    invitation_id: str = ""
    shown_to: str | None = None  # the owner who saw the link. It also ends when they are no longer an owner


class SignUp(Struct, frozen=True):
    """What a sign-up link holds. No account exists until the link is used."""

    email: str
    expires_at: float


class SignIns:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._accesses = Documents(table, SIGN_IN_PREFIX, Access)
        self._sign_ups = Documents(table, SIGN_IN_PREFIX, SignUp)
        self._uses = Documents(table, SIGN_IN_PREFIX, str)
        self._epochs = Documents(table, SIGN_IN_PREFIX, str)

    def new_link(self, access: Access, also: Sequence[Item]) -> str:
        token = secrets.token_urlsafe(32)
        link = self._accesses.write(digest_of(token), "link", access, expires_at=access.expires_at)
        self._table.transact([link, *also])
        return token

    def unused_link(self, token: str) -> Access | None:
        access = self._accesses.get(digest_of(token), "link")
        return access if access and not self._is_used(token) else None

    def new_sign_up_link(self, sign_up: SignUp) -> str:
        token = secrets.token_urlsafe(32)
        self._sign_ups.put(digest_of(token), "sign-up", sign_up, expires_at=sign_up.expires_at)
        return token

    def unused_sign_up_link(self, token: str) -> SignUp | None:
        sign_up = self._sign_ups.get(digest_of(token), "sign-up")
        return sign_up if sign_up and not self._is_used(token) else None

    def new_session(self, link_token: str, access: Access) -> str | None:
        """Uses the link up. Of all who try at once, one gets a session's token."""
        if not self.use_up(link_token, access.expires_at):
            return None
        token = secrets.token_urlsafe(32)
        self._accesses.put(digest_of(token), "session", access, expires_at=access.expires_at)
        return token

    def use_up(self, token: str, remembered_until: float) -> bool:
        """Whether the caller is the first to use this link's token, or this form."""
        mine = secrets.token_hex(8)
        return self._uses.put_if_absent(digest_of(token), "used", mine, expires_at=remembered_until) == mine

    def session(self, token: str) -> Access | None:
        return self._accesses.get(digest_of(token), "session")

    def end_session(self, token: str) -> None:
        self._accesses.delete(digest_of(token), "session")

    def epoch(self, account_id: str) -> str:
        return self._epochs.get(account_id, "epoch") or ""

    def new_epoch(self, account_id: str, also: Sequence[Item]) -> None:
        self._table.transact([self._epochs.write(account_id, "epoch", secrets.token_hex(8)), *also])

    def count_try(self, subject: str, limit: int, period_ends: int) -> bool:
        """Counts one try. Returns False, and counts nothing, if `subject` has used all of the period's."""
        try:
            self._table.call(
                "UpdateItem",
                Key=key(SIGN_IN_PREFIX + digest_of(subject), f"tries#{period_ends}"),
                UpdateExpression="SET v = :v, #ttl = :ttl ADD tries :one",
                ConditionExpression="attribute_not_exists(tries) OR tries < :limit",
                ExpressionAttributeNames={"#ttl": "ttl"},
                ExpressionAttributeValues={
                    ":v": number(FORMAT_VERSION),
                    ":ttl": number(period_ends),
                    ":one": number(1),
                    ":limit": number(limit),
                },
            )
        except ConditionFailed:
            return False
        return True

    def _is_used(self, token: str) -> bool:
        return self._uses.get(digest_of(token), "used") is not None
