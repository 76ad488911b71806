"""What a customer gets back for their old plan when they buy another."""

from fractions import Fraction

from shared.billing.money import NANOS_PER_USD
from shared.billing.standing import ActivePlan, Standing
from shared.store.grants import PlanGrant, PlanGrants
from shared.store.table import Table

_NANOS_PER_CENT = NANOS_PER_USD // 100


def unused_plan_nanos(table: Table, standing: Standing, active: ActivePlan, new_price_nanos: int) -> int:
    """Only what the wallet paid is refunded, since a period that the operator granted may have been a gift.

    A period that has not begun is refunded in full. The rest of the current period is refunded only if the
    new plan costs more. Otherwise a customer could have a large plan for just the hours in which they use it.
    """
    nanos = 0
    for grant in PlanGrants(table).of_account(standing.account.id):
        paid_nanos = (grant.price_nanos or 0) + grant.deducted_nanos if grant.from_wallet else 0
        if grant.start_minute > standing.minute:
            nanos += paid_nanos
            continue
        if paid_nanos < new_price_nanos:
            # Rounding to hours and cents keeps the offer the same while the customer reads it.
            nanos += paid_nanos * _share_left(standing, active, grant) // _NANOS_PER_CENT * _NANOS_PER_CENT
        break
    return nanos


def _share_left(standing: Standing, active: ActivePlan, running: PlanGrant) -> Fraction:
    """The unused share of the period, or of a model's allowance if that share is smaller."""
    hours_left = (running.end_minute - standing.minute) // 60
    shares = [Fraction(hours_left * 60, running.end_minute - running.start_minute)]
    allowances = filter(None, map(standing.allowance, active.plan.model_limits))
    shares += [Fraction(max(0, quota.room), quota.limit) for quota in allowances]
    return min(shares)
