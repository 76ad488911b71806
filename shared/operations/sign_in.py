"""Signing in to the dashboard. A link is the only way: an API key that could sign in could lift its cap."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from shared.billing.account import Account
from shared.deployment import Deployment
from shared.mail import Mail, Mailer, MailNotSent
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


def issue_link(
    deployment: Deployment, account_id: str, base_url: str, also: Sequence[Item] = ()
) -> SignInLink:
    """Raises `NoSuchAccount`. The writes in `also` land with the link."""
    return _issue(deployment, Accounts(deployment.table).read(account_id), base_url, also)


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
    links = [f"{account.terms.name}\n{_issue(deployment, account, base_url).url}" for account in accounts]
    paragraphs = [
        f"Open a link below to sign in. It works once, for {LINK_S // 60} minutes.",
        *links,
        "If you did not ask for this, you need do nothing.",
    ]
    try:
        send(Mail(accounts[0].terms.email or address, "Your sign-in link", "\n\n".join(paragraphs)))
    except MailNotSent as error:
        _log.error("A sign-in link for %s was not sent: %s", accounts[0].id, error)


def account_of_link(deployment: Deployment, token: str) -> Account | None:
    """Looks without using the link up, since mail scanners open every link."""
    return _admitted(deployment, SignIns(deployment.table).unused_link(token))


def start_session(deployment: Deployment, link_token: str) -> str | None:
    """The new session's token, if the link was good."""
    sign_ins = SignIns(deployment.table)
    access = sign_ins.unused_link(link_token)
    if access is None or _admitted(deployment, access) is None:
        return None
    return sign_ins.new_session(link_token, replace(access, expires_at=deployment.clock() + SESSION_S))


def account_of_session(deployment: Deployment, token: str) -> Account | None:
    return _admitted(deployment, SignIns(deployment.table).session(token))


def end_session(deployment: Deployment, token: str) -> None:
    SignIns(deployment.table).end_session(token)


def end_all_sessions(deployment: Deployment, account_id: str, also: Sequence[Item] = ()) -> None:
    """Ends unused links too. Raises `NoSuchAccount`. The writes in `also` land with the change."""
    SignIns(deployment.table).new_epoch(Accounts(deployment.table).read(account_id).id, also)


def _issue(deployment: Deployment, account: Account, base_url: str, also: Sequence[Item] = ()) -> SignInLink:
    sign_ins = SignIns(deployment.table)
    access = Access(account.id, account.terms.email, deployment.clock() + LINK_S, sign_ins.epoch(account.id))
    token = sign_ins.new_link(access, also)
    # In the query, because access logs keep paths.
    return SignInLink(f"{base_url.rstrip('/')}/dashboard/sign-in?token={token}", access.expires_at)


def _admitted(deployment: Deployment, access: Access | None) -> Account | None:
    if access is None or access.expires_at <= deployment.clock():
        return None
    account = Accounts(deployment.table).read(access.account_id)
    epoch = SignIns(deployment.table).epoch(account.id)
    return account if (access.email, access.epoch) == (account.terms.email, epoch) else None
