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
_RESENT_WITHIN_MINUTES = 24 * 60  # the table's stream keeps a change for a day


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
    receipts = [Receipt(account_id, credit) for credit in credits if credit.kind != "adjustment"]
    if deployment.mailer is None or not receipts:
        return
    account, site = Accounts(deployment.table).read(account_id), deployment.catalogs.current().site
    for receipt in receipts:
        revision = receipt.credit.revision
        notice = Notice(
            f"receipt:{revision}",
            minute_of(receipt.credit.at) + _RESENT_WITHIN_MINUTES,
            f"Your {site.name} receipt: {receipt.label.lower()}, {receipt.amount}",
            "\n".join(f"{label}: {value}" for label, value in receipt.facts.items()),
            page=f"billing/receipts/{revision}",
        )
        send_once(deployment, account, notice)
