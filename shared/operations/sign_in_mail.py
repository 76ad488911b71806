"""The mail that the sign-in form sends. Whoever fills in the form learns nothing about the address."""

import logging
from ipaddress import ip_network

from shared.billing.member import PRIMARY_OWNER_ID
from shared.deployment import Deployment
from shared.mail import Mail, Mailer, MailNotSent
from shared.operations.members import find_member
from shared.operations.sign_in import LINK_S, SignedIn, access_for, link_url
from shared.operations.sign_up import issue_sign_up_link
from shared.operations.tries import TooManyTries, TryLimit, count_try
from shared.store.accounts import Accounts
from shared.store.directory import Directory
from shared.store.members import MemberPointer, Members
from shared.store.sign_ins import SignIns

PER_CLIENT = TryLimit(10, 15 * 60)
PER_ADDRESS = TryLimit(3, 15 * 60)
PER_GATEWAY = TryLimit(60, 60)  # beyond this, sign-up pauses. It bounds the mail that goes to strangers

_log = logging.getLogger(__name__)


def count_link_request(deployment: Deployment, email: str, client: str) -> None:
    """Raises `TooManyTries`. It does not look the address up, so a refusal can be answered at once."""
    count_try(deployment, f"client {_network_of(client)}", PER_CLIENT)
    count_try(deployment, f"address {email.lower()}", PER_ADDRESS)


def count_toward_sign_ups(deployment: Deployment) -> bool:
    """Whether this request may get a link to sign up. A flood pauses sign-up, but never signing in.

    Requests for known addresses count too, or the count would show which addresses are known.
    """
    try:
        count_try(deployment, "sign-in form", PER_GATEWAY)
    except TooManyTries:
        return False
    return True


def mail_links(deployment: Deployment, send: Mailer, email: str, base_url: str, *, may_sign_up: bool) -> None:
    """Mails a link for each of the address's accounts, and one to sign up if it has none of its own."""
    memberships = _memberships(deployment, email)
    links = [_sign_in_link(deployment, membership, base_url) for membership in memberships]
    if may_sign_up and not any(membership.member.is_primary_owner for membership in memberships):
        links.append(f"Create your own account\n{issue_sign_up_link(deployment, email, base_url)}")
    if not links:
        return
    site = deployment.catalogs.current().site.name
    subject = f"Your sign-in link for {site}" if memberships else f"Create your {site} account"
    paragraphs = [
        f"Open a link below to continue to {site}. It works once, for {LINK_S // 60} minutes.",
        *links,
        "If you did not ask for this, you can ignore it.",
    ]
    # A known address gets the mail as it was registered, whatever capitals were typed.
    recipient = memberships[0].member.email if memberships else None
    try:
        send(Mail(recipient or email, subject, "\n\n".join(paragraphs)))
    except MailNotSent as error:
        _log.error("A sign-in link was not sent: %s", error)


def _memberships(deployment: Deployment, email: str) -> list[SignedIn]:
    """The address's own accounts, and then those that invited it. Invitations not yet accepted come last."""
    table, found = deployment.table, []
    own = [MemberPointer(account_id, PRIMARY_OWNER_ID) for account_id in Directory(table).with_email(email)]
    for pointer in [*own, *Members(table).with_email(email)]:
        account = Accounts(table).read(pointer.account_id)
        if (member := find_member(table, account, pointer.member_id)) and member.has_email(email):
            found.append(SignedIn(account, member))
    return sorted(found, key=lambda membership: membership.member.joined_at is None)


def _sign_in_link(deployment: Deployment, membership: SignedIn, base_url: str) -> str:
    token = SignIns(deployment.table).issue("link", access_for(deployment, membership.member, LINK_S))
    return f"Sign in to {membership.account.terms.name}\n{link_url(base_url, token)}"


def _network_of(client: str) -> str:
    """One IPv6 subscriber has a whole /64 of addresses, so those count as one client."""
    return str(ip_network(f"{client}/64", strict=False)) if ":" in client and "." not in client else client
