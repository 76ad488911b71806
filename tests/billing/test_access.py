"""What every request must pass, whoever pays: the key, the minute's limit and a free slot."""

import pytest

from shared.billing.admission import check_access
from shared.billing.standing import Standing
from shared.errors import GatewayError
from tests.billing.values import (
    CATALOG,
    MINUTE,
    NOW,
    RATE,
    USD,
    account,
    granted,
    key,
    refused,
    running,
    subscriber,
)


@pytest.mark.parametrize(
    ("owner", "key", "digest", "code"),
    [
        (account(), key(revoked_at=NOW + 5), "digest", "key_inactive"),
        (account(), key(), "before rotation", "key_inactive"),
        (account(), key(expires_at=NOW), "digest", "key_expired"),
        (account(suspended=True), key(), "digest", "account_suspended"),
    ],
)
def test_a_caller_without_access_is_told_why(owner, key, digest, code):
    with pytest.raises(GatewayError) as refusal:
        check_access(owner, key, digest, NOW)
    assert (refusal.value.status, refusal.value.code) == (403, code)


def test_a_slow_clock_does_not_revive_an_expired_key():
    with pytest.raises(GatewayError, match="expired"):
        check_access(account(), key(expires_at=MINUTE * 60), "digest", MINUTE * 60 - 10)


def test_a_key_calls_only_its_models():
    assert refused(account(USD), allowed_models=("planned",)).code == "model_not_allowed_on_key"


@pytest.mark.parametrize(
    ("make", "terms", "rpm", "slots"),
    [(account, {}, 60, 3), (subscriber, {}, 120, 10), (subscriber, {"rpm": 7, "concurrency": 2}, 7, 2)],
)
def test_rate_and_slots_come_from_the_operator_the_plan_or_the_default(make, terms, rpm, slots):
    granted(make(USD, {RATE: rpm - 1}, [running(1)] * (slots - 1), **terms))
    limited = refused(make(USD, {RATE: rpm}, **terms))
    assert (limited.code, limited.retry_after_s) == ("rate_limited", 45)
    assert refused(make(USD, holds=[running(1)] * slots, **terms)).code == "concurrency_limit"


def test_a_slow_clock_adopts_the_accounts_minute():
    full = account(USD, {RATE: 60})
    assert refused(full, now=NOW - 30).code == "rate_limited"
    assert granted(full, now=NOW + 45).rate_limits[0].used == 0


def test_a_request_that_could_never_fit_is_not_told_to_wait_for_a_slot():
    assert refused(account(5, holds=[running(1)] * 3)).code == "insufficient_credits"


@pytest.mark.parametrize(
    ("owner", "key", "callable"),
    [
        (account(), key(), []),
        (account(1), key(), ["planned", "other"]),
        (account(1), key(allowed_models=("other",)), ["other"]),
        (subscriber(), key(), ["planned"]),
        (subscriber(-1), key(), []),
    ],
)
def test_a_model_is_callable_when_the_key_allows_it_and_someone_would_pay(owner, key, callable):
    standing = Standing(owner, CATALOG, NOW)
    assert [alias for alias in ("planned", "other") if standing.can_call(key, alias)] == callable
