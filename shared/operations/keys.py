"""Creating, rotating and revoking API keys. Each raises the account's revision, so it holds at once."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from shared.billing.account import MAX_CAPPED_KEYS, Account, Key
from shared.billing.ids import new_key_id
from shared.billing.periods import iso, month_end
from shared.operations.actor import Actor
from shared.operations.errors import Conflict, Invalid, NotFound
from shared.operations.typed import parse_choice, parse_text
from shared.store.accounts import AccountChange, Accounts
from shared.store.keys import Keys, digest_of, hint_of, new_secret

MAX_KEYS = 200  # that still work
MAX_DEAD_KEYS = 300  # revoked or expired; beyond this the oldest are forgotten, so that lists stay short
_MAX_FORGOTTEN_AT_ONCE = 10


class IssuedKey(NamedTuple):
    key: Key
    secret: str  # never stored, so it can be shown only now


def list_keys(actor: Actor, account_id: str) -> list[Key]:
    """Newest first, revoked ones too."""
    return sorted(Keys(actor.table).of_account(account_id), key=lambda key: key.created_at, reverse=True)


def create_key(
    actor: Actor,
    account_id: str,
    name: str,
    *,
    monthly_cap_nanos: int | None = None,
    allowed_models: Sequence[str] | None = None,
    expires_at: float | None = None,
) -> IssuedKey:
    now, secret = actor.now(), new_secret()
    # An operator who brings keys over from another system may have expired ones among them.
    if expires_at is not None and expires_at <= now and actor.operator is None:
        raise Invalid(f"The expiry, {iso(expires_at)}, has already passed.", "expires_at")
    key = Key(
        new_key_id(),
        account_id,
        parse_text(name, "name"),
        digest_of(secret),
        hint_of(secret),
        now,
        monthly_cap_nanos=monthly_cap_nanos,
        allowed_models=None if allowed_models is None else _known_models(actor, allowed_models),
        expires_at=expires_at,
    )
    keys = Keys(actor.table)
    record = actor.record("key.create", account_id, key_id=key.id, name=key.name)

    def change(account: Account) -> AccountChange | None:
        others = list_keys(actor, account_id)
        if any(other.id == key.id for other in others):
            return None
        forgotten = [write for old in _make_room(account, others, key) for write in keys.removals(old)]
        return AccountChange(writes=[*keys.writes(key), *forgotten, *record])

    Accounts(actor.table).amend(account_id, change)
    return IssuedKey(key, secret)


def rotate_key(actor: Actor, account_id: str, key_id: str) -> IssuedKey:
    """Gives the key a new secret. It keeps its limits and its month's spend."""
    secret = new_secret()
    record = actor.record("key.rotate", account_id, key_id=key_id)

    def change(_: Account) -> AccountChange | None:
        key = _read(actor, account_id, key_id)
        if key.digest == digest_of(secret):
            return None
        if not key.works(actor.now()):
            raise Conflict(f"The key '{key.name}' is revoked or expired. Create a new key.")
        rotated = replace(key, digest=digest_of(secret), hint=hint_of(secret))
        return AccountChange(writes=[*Keys(actor.table).writes(rotated), *record])

    Accounts(actor.table).amend(account_id, change)
    return IssuedKey(_read(actor, account_id, key_id), secret)


def revoke_key(actor: Actor, account_id: str, key_id: str) -> Key:
    record = actor.record("key.revoke", account_id, key_id=key_id)

    def change(_: Account) -> AccountChange | None:
        key = _read(actor, account_id, key_id)
        if key.revoked_at is not None:
            return None
        return AccountChange(
            writes=[*Keys(actor.table).writes(replace(key, revoked_at=actor.now())), *record]
        )

    Accounts(actor.table).amend(account_id, change)
    return _read(actor, account_id, key_id)


def _read(actor: Actor, account_id: str, key_id: str) -> Key:
    plausible = key_id.startswith("key_") and len(key_id) < 100
    key = Keys(actor.table).get(account_id, key_id) if plausible else None
    if key is None:
        raise NotFound("This account has no key with that id.")
    return key


def _known_models(actor: Actor, aliases: Sequence[str]) -> tuple[str, ...]:
    if not aliases:
        raise Invalid("Allow at least one model, or leave the list out to allow all.", "allowed_models")
    models = actor.deployment.catalogs.read().models
    return tuple(parse_choice(alias, models, "model", "allowed_models") for alias in dict.fromkeys(aliases))


def _make_room(account: Account, others: list[Key], new: Key) -> list[Key]:
    """Refuses a key past the limits, or returns the dead keys to forget."""
    now = new.created_at
    working = [key for key in others if key.works(now)]
    if len(working) >= MAX_KEYS:
        raise Conflict(f"An account can have {MAX_KEYS} keys. Revoke one first.")
    minute = account.current_minute(now)
    counted = account.counted_keys(minute)
    capped = counted | {key.id for key in working if key.monthly_cap_nanos is not None}
    if new.monthly_cap_nanos is not None and len(capped) >= MAX_CAPPED_KEYS:
        raise Conflict(
            f"An account can have {MAX_CAPPED_KEYS} keys with a monthly cap. A revoked key that was used "
            f"this month counts until {iso(month_end(minute) * 60)}.",
            "monthly_spend_cap_usd",
        )
    dead = [key for key in others if not key.works(now) and key.id not in counted]
    return dead[MAX_DEAD_KEYS:][-_MAX_FORGOTTEN_AT_ONCE:]
