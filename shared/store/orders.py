"""Orders to add credit, and what payment providers have reported about them.

An order is kept whole in each list that it belongs to, and one transaction writes all the copies.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from shared.billing.orders import ORDER_ID, Order, Payment, Reversal, next_credit
from shared.store.documents import Documents
from shared.store.table import ConditionFailed, Item, Table

PAYMENT_PREFIX = "PAYMENT#"

_ALL, _UNFINISHED, _IN_REVIEW = "orders", "unfinished", "review"
_REVERSAL_KEPT_S = 90 * 24 * 3600  # by then it is in its order, or its payment was not one of ours


class Orders:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._orders = Documents(table, PAYMENT_PREFIX, Order)

    def find(self, order_id: str) -> Order | None:
        return self._orders.get(_ALL, order_id) if ORDER_ID.fullmatch(order_id) else None

    def newest_first(
        self, account_id: str | None = None, *, before: str | None = None, page_size: int | None = None
    ) -> Iterator[Order]:
        return self._listed(account_id or _ALL, before, page_size)

    def in_review(self, *, before: str | None = None) -> Iterator[Order]:
        """Newest first."""
        return self._listed(_IN_REVIEW, before, None)

    def unfinished(self) -> Iterator[Order]:
        """Those that may yet be paid, or that have a credit left to post. Newest first."""
        return self._listed(_UNFINISHED, None, None)

    def create(self, order: Order, also: Sequence[Item]) -> None:
        writes = [self._orders.write(name, order.id, order, if_absent=True) for name in _lists(order)]
        # The id is new, so an order that has it is ours, from a send whose reply was lost.
        with suppress(ConditionFailed):
            self._table.transact([*writes, *also])

    def writes(self, old: Order, new: Order) -> list[Item]:
        """For an amendment of the order's account, which makes changes to the order take turns."""
        removals = [self._orders.removal(name, old.id) for name in _lists(old) if name not in _lists(new)]
        return [*(self._orders.write(name, new.id, new) for name in _lists(new)), *removals]

    def _listed(self, name: str, before: str | None, page_size: int | None) -> Iterator[Order]:
        orders = self._orders.between(name, "pay_", before or "pay_~", backward=True, page_size=page_size)
        return (order for order in orders if order.id != before)


class ProviderReports:
    """One provider's reports, under its own id for each payment.

    A refund names only that id, and may arrive before the payment does. Whoever stores one kind of report
    then reads the other kind, so at least the later of the two finds both.
    """

    def __init__(self, table: Table, provider: str) -> None:
        self._payments = Documents(table, f"{PAYMENT_PREFIX}{provider}#", Payment)
        self._reversals = Documents(table, f"{PAYMENT_PREFIX}{provider}#", Reversal)

    def add_payment(self, payment: Payment) -> None:
        self._payments.put(payment.id, "payment", payment)

    def add_reversal(self, reversal: Reversal, now: float) -> None:
        place = f"reversal#{reversal.id}#{'undone' if reversal.undone else 'made'}"
        self._reversals.put(reversal.payment_id, place, reversal, expires_at=now + _REVERSAL_KEPT_S)

    def payment(self, payment_id: str) -> Payment | None:
        return self._payments.get(payment_id, "payment")

    def reversals(self, payment_id: str) -> list[Reversal]:
        return list(self._reversals.starting(payment_id, "reversal#"))


def _lists(order: Order) -> list[str]:
    names = [_ALL, order.account_id]
    if order.status == "open" or next_credit(order, order.at):
        names.append(_UNFINISHED)
    if order.status == "review":
        names.append(_IN_REVIEW)
    return names
