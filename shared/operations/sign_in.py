"""Signing in to the dashboard. A link is the only way: an API key that could sign in could lift its cap."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from shared.billing.account import Account
from shared.billing.member import PRIMARY_OWNER_ID, Member
from shared.deployment import Deployment
from shared.mail import Mail, Mailer, MailNotSent
from shared.operations.actor import Actor
from shared.operations.members import find_member, mark_joined, read_member
from shared.store.accounts import Accounts
from shared.store.directory import Directory
from shared.store.sign_ins import Access, SignIns
from shared.store.table import Item

LINK_S = 15 * 60
SESSION_S = 7 * 24 * 3600
TRIES_PERIOD_S = 15 * 60
TRIES_PER_ADDRESS = 3
TRIES_PER_CLIENT = 10

_log = logging.getLogger(__name__)


class TooManyTries(Exception):
    def __init__(self, retry_after_s: int) -> None:
        self.retry_after_s = retry_after_s


@dataclass(frozen=True, slots=True)
class SignInLink:
    url: str
    expires_at: float


@dataclass(frozen=True, slots=True)
class SignedIn:
    account: Account
    member: Member


def issue_link(
    deployment: Deployment,
    account_id: str,
    base_url: str,
    also: Sequence[Item] = (),
    *,
    member_id: str = PRIMARY_OWNER_ID,
    lifetime_s: int = LINK_S,
) -> SignInLink:
    """Raises `NoSuchAccount` or `NotFound`. The writes in `also` are in the link's transaction."""
    member = read_member(Actor(deployment), Accounts(deployment.table).read(account_id), member_id)
    access = access_for(deployment, member, lifetime_s)
    return SignInLink(link_url(base_url, SignIns(deployment.table).new_link(access, also)), access.expires_at)


def link_url(base_url: str, token: str) -> str:
    # The token is in the query, because access logs keep paths.
    return f"{base_url.rstrip('/')}/dashboard/sign-in?token={token}"


def access_for(deployment: Deployment, member: Member, lifetime_s: int) -> Access:
    epoch, expires_at = SignIns(deployment.table).epoch(member.account_id), deployment.clock() + lifetime_s
    return Access(member.account_id, member.email, expires_at, epoch, member.id, member.invitation_id)


def mail_links(deployment: Deployment, send: Mailer, email: str, client: str, base_url: str) -> None:
    """Mails a link for each account at the address. Its outcome is the same where there is none."""
    sign_ins, address, now = SignIns(deployment.table), email.strip().lower(), int(deployment.clock())
    period_ends = (now // TRIES_PERIOD_S + 1) * TRIES_PERIOD_S
    for subject, limit in ((f"client {client}", TRIES_PER_CLIENT), (f"address {address}", TRIES_PER_ADDRESS)):
        if not sign_ins.count_try(subject, limit, period_ends):
            raise TooManyTries(period_ends - now)

    accounts = list(map(Accounts(deployment.table).read, Directory(deployment.table).with_email(address)))
    if not accounts:
        return
    links = [
        f"{account.terms.name}\n{issue_link(deployment, account.id, base_url).url}" for account in accounts
    ]
    paragraphs = [
        f"Open a link below to sign in. It works once, for {LINK_S // 60} minutes.",
        *links,
        "If you did not ask for this, you need do nothing.",
    ]
    try:
        send(Mail(accounts[0].terms.email or address, "Your sign-in link", "\n\n".join(paragraphs)))
    except MailNotSent as error:
        _log.error("A sign-in link for %s was not sent: %s", accounts[0].id, error)


def read_link(deployment: Deployment, token: str) -> SignedIn | None:
    """Whom the link would sign in. This does not use it up, since mail scanners open every link."""
    return _admitted(deployment, SignIns(deployment.table).unused_link(token))


def start_session(deployment: Deployment, link_token: str) -> str | None:
    """Uses the link up, and returns the new session's token. Returns None if the link does not work."""
    sign_ins, now = SignIns(deployment.table), deployment.clock()
    access = sign_ins.unused_link(link_token)
    signed_in = _admitted(deployment, access)
    if access is None or signed_in is None:
        return None
    mark_joined(deployment.table, signed_in.member, now)
    return sign_ins.new_session(link_token, replace(access, expires_at=now + SESSION_S))


def read_session(deployment: Deployment, token: str) -> SignedIn | None:
    return _admitted(deployment, SignIns(deployment.table).session(token))


def end_session(deployment: Deployment, token: str) -> None:
    SignIns(deployment.table).end_session(token)


def end_all_sessions(deployment: Deployment, account_id: str, also: Sequence[Item] = ()) -> None:
    """Ends every member's sessions and unused links. The writes in `also` are in the same transaction.

    Raises `NoSuchAccount`.
    """
    SignIns(deployment.table).new_epoch(Accounts(deployment.table).read(account_id).id, also)


def _admitted(deployment: Deployment, access: Access | None) -> SignedIn | None:
    """Reads the member afresh, so that a removal or a new role holds from the next page."""
    if access is None or access.expires_at <= deployment.clock():
        return None
    account = Accounts(deployment.table).read(access.account_id)
    member = find_member(deployment.table, account, access.member_id)
    if member is None or (access.email, access.invitation_id) != (member.email, member.invitation_id):
        return None
    return SignedIn(account, member) if access.epoch == SignIns(deployment.table).epoch(account.id) else None
