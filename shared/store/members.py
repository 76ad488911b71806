"""An account's invited members. They are stored beside its keys, because admission reads both."""

from collections.abc import Iterator

from msgspec import Struct

from shared.billing.member import MEMBER_PREFIX, Member
from shared.store.directory import EMAIL_PREFIX, email_digest
from shared.store.documents import Documents
from shared.store.table import Item, Table


class MemberPointer(Struct, frozen=True):
    """Leads from an email address to one of its memberships."""

    account_id: str
    member_id: str


class Members:
    def __init__(self, table: Table) -> None:
        self._members = Documents(table, "KEY#", Member)
        self._pointers = Documents(table, EMAIL_PREFIX, MemberPointer)

    def get(self, account_id: str, member_id: str) -> Member | None:
        return self._members.get(account_id, member_id)

    def of_account(self, account_id: str) -> Iterator[Member]:
        """Includes those who were removed."""
        return self._members.starting(account_id, MEMBER_PREFIX)

    def with_email(self, email: str) -> Iterator[MemberPointer]:
        return self._pointers.starting(email_digest(email), MEMBER_PREFIX)

    def writes(self, member: Member) -> list[Item]:
        """Use this in `Accounts.amend`, so that the new revision invalidates cached copies."""
        place = email_digest(member.email or ""), f"{member.id}#{member.account_id}"
        pointer = (
            self._pointers.write(*place, MemberPointer(member.account_id, member.id))
            if member.removed_at is None
            else self._pointers.removal(*place)
        )
        return [self._members.write(member.account_id, member.id, member), pointer]
