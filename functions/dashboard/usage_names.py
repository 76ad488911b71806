"""What the usage pages and exports call keys and members."""

from dataclasses import dataclass

from functions.dashboard.keys import key_labels
from functions.dashboard.visit import Visit
from shared.operations.keys import list_keys
from shared.operations.members import member_labels


@dataclass(frozen=True, slots=True)
class Names:
    keys: dict[str, str]  # by id, as are the members
    members: dict[str, str]

    def key(self, key_id: str) -> str:
        """A key that was revoked long ago may have been forgotten, and then goes by its id."""
        return self.keys.get(key_id, key_id or "Unknown")

    def member(self, member_id: str) -> str:
        return self.members.get(member_id, member_id)


def names_for(visit: Visit) -> Names:
    member = visit.member
    members = (
        member_labels(visit.deployment.table, visit.account) if member.is_owner else {member.id: member.label}
    )
    return Names(key_labels(list_keys(visit.actor, visit.account.id)), members)
