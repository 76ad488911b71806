"""Receipts. Each credit in the ledger has one, which reads the same on its page and in its mail."""

from collections.abc import Sequence
from dataclasses import dataclass

from shared.billing.ledger import Credit, CreditKind
from shared.billing.money import to_usd
from shared.billing.periods import minute_of
from shared.deployment import Deployment
from shared.operations.actor import Actor
from shared.operations.errors import NotFound
from shared.operations.notices import Notice, send_once
from shared.operations.wording import money, time_text
from shared.store.accounts import Accounts
from shared.store.ledger import Ledger
from shared.store.unsent_receipts import UnsentReceipt, UnsentReceipts

KIND_LABELS: dict[CreditKind, str] = {
    "credit": "Payment",
    "payment": "Online payment",
    "voucher": "Voucher",
    "plan": "Plan purchase",
    "refund": "Refund",
    "chargeback": "Chargeback",
    "reinstatement": "Returned to wallet",
    "adjustment": "Adjustment",
}
_RESENT_WITHIN_MINUTES = 7 * 24 * 60


@dataclass(frozen=True, slots=True)
class Receipt:
    account_id: str
    credit: Credit

    @property
    def number(self) -> str:
        return f"{self.account_id.removeprefix('acct_').upper()}-{self.credit.revision}"

    @property
    def label(self) -> str:
        return KIND_LABELS[self.credit.kind]

    @property
    def amount(self) -> str:
        return money(abs(self.credit.amount), self.credit.currency, exact=True)

    @property
    def facts(self) -> dict[str, str]:
        credit = self.credit
        converted = credit.currency != "USD"
        facts = {
            "Receipt": self.number,
            "Date": time_text(credit.at),
            "For": credit.note,
            "Amount": self.amount,
            "Rate": f"{money(credit.rate, credit.currency, exact=True)} to the dollar" if converted else None,
            "Added to wallet" if credit.nanos > 0 else "Taken from wallet": money(
                to_usd(abs(credit.nanos)), exact=True
            ),
            "Reference": credit.reference,
            "Original payment": credit.payment,
            "Account id": self.account_id,
        }
        return {label: value for label, value in facts.items() if value}


def read_receipt(actor: Actor, account_id: str, revision: int) -> Receipt:
    credit = Ledger(actor.table).credit_at(account_id, revision)
    if credit is None:
        raise NotFound("This account has no receipt with that number.")
    return Receipt(account_id, credit)


def mail_receipts(deployment: Deployment, account_id: str, credits: Sequence[Credit]) -> None:
    """An adjustment is the operator's correction, and gets no mail."""
    for credit in credits:
        if credit.kind != "adjustment" and not _mail(deployment, Receipt(account_id, credit)):
            UnsentReceipts(deployment.table).add(UnsentReceipt(account_id, credit))


def resend_receipts(deployment: Deployment) -> None:
    """Retries the receipts whose mail was refused, for up to a week each."""
    unsent, minute = UnsentReceipts(deployment.table), minute_of(deployment.clock())
    for waiting in unsent.all():
        receipt = Receipt(waiting.account_id, waiting.credit)
        if minute >= _give_up_minute(receipt) or _mail(deployment, receipt):
            unsent.remove(waiting)


def _mail(deployment: Deployment, receipt: Receipt) -> bool:
    if deployment.mailer is None:
        return True
    revision, site = receipt.credit.revision, deployment.catalogs.current().site
    notice = Notice(
        f"receipt:{revision}",
        _give_up_minute(receipt),
        f"Your {site.name} receipt: {receipt.label.lower()}, {receipt.amount}",
        "\n".join(f"{label}: {value}" for label, value in receipt.facts.items()),
        page=f"billing/receipts/{revision}",
    )
    return send_once(deployment, Accounts(deployment.table).read(receipt.account_id), notice)


def _give_up_minute(receipt: Receipt) -> int:
    return minute_of(receipt.credit.at) + _RESENT_WITHIN_MINUTES
