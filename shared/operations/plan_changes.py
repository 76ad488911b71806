"""What a customer gets back for their old plan when they buy another."""

from fractions import Fraction

from shared.billing.money import NANOS_PER_USD
from shared.billing.standing import ActivePlan, Standing
from shared.store.grants import PlanGrant, PlanGrants
from shared.store.table import Table

_NANOS_PER_CENT = NANOS_PER_USD // 100


def unused_plan_nanos(table: Table, standing: Standing, active: ActivePlan, new_price_nanos: int) -> int:
    """Only what the wallet paid comes back, since a period that the operator granted may have been a gift.

    A period that has not begun comes back whole. The rest of the running one comes back only toward a dearer
    plan. Otherwise a customer could rent a large plan for just the hours in which they use it.
    """
    nanos = 0
    for grant in PlanGrants(table).of_account(standing.account.id):
        paid_nanos = (grant.price_nanos or 0) + grant.deducted_nanos if grant.from_wallet else 0
        if grant.starts > standing.minute:
            nanos += paid_nanos
            continue
        if paid_nanos < new_price_nanos:
            # Hours and cents keep the offer the same while the customer reads it.
            nanos += paid_nanos * _share_left(standing, active, grant) // _NANOS_PER_CENT * _NANOS_PER_CENT
        break
    return nanos


def _share_left(standing: Standing, active: ActivePlan, running: PlanGrant) -> Fraction:
    """Of the period's time, or of an allowance that has less left. The new plan's allowances start afresh."""
    hours_left = (running.ends - standing.minute) // 60
    shares = [Fraction(hours_left * 60, running.ends - running.starts)]
    allowances = filter(None, map(standing.allowance, active.plan.model_limits))
    shares += [Fraction(max(0, quota.room), quota.limit) for quota in allowances]
    return min(shares)
