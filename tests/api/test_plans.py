"""Plans, their windows and allowances, and the usage call that shows them."""

from decimal import Decimal

import pytest

from tests.support.answers import FLAT_PRICES, accepted, assert_untouched, refusal, running
from tests.support.provider import Reply

HOUR_S = 3600
DAY_S = 24 * HOUR_S


@pytest.fixture(autouse=True)
def _a_request_costs_a_dollar(stack, provider):
    stack.change_catalog(models=FLAT_PRICES)
    provider.default = Reply(output_tokens=1000)


def subscriber(stack, *windows, usd="0", overflow=False, **plan):
    listed = [dict(zip(("type", "unit", "limit"), window, strict=True)) for window in windows]
    stack.change_catalog(plans={"pro": {"windows": listed, **plan}})
    return stack.customer(usd=usd, plan="pro", overflow=overflow)


def usage(customer):
    return accepted(customer.http.get("/v1/tokens/usage")).json()


def test_the_plan_pays_for_its_models_and_the_wallet_for_others(stack):
    customer = stack.customer(plan="pro")
    accepted(customer.chat("test/chat"))
    assert (customer.balance(), usage(customer)["windows"][0]["used"]) == (10, 1)
    accepted(customer.chat("test/openai"))
    assert (customer.balance(), usage(customer)["windows"][0]["used"]) == (9, 1)


def test_a_model_off_the_plan_is_denied_to_an_empty_wallet(stack):
    assert "test/openai" in refusal(subscriber(stack).chat("test/openai"), 403, "tier_permission_denied")


def test_a_plan_runs_until_its_period_ends(stack, clock):
    customer = subscriber(stack)
    clock.set("2030-04-13T11:59:59Z")
    accepted(customer.chat())
    clock.advance(1)
    refusal(customer.chat(), 402, "no_funding")
    assert (usage(customer)["plan"], usage(customer)["windows"]) == (None, [])


@pytest.mark.parametrize("unit", ["usd", "requests"])
@pytest.mark.parametrize(
    ("kind", "wait_s"), [("session_5h", 5 * HOUR_S), ("weekly", 5 * DAY_S), ("monthly", 29 * DAY_S)]
)
def test_a_full_window_refuses_until_it_resets(stack, clock, kind, unit, wait_s):
    customer = subscriber(stack, (kind, unit, 2), usd="10", period="yearly")
    clock.advance(days=2)
    accepted(customer.chat())
    accepted(customer.chat())
    response = customer.chat()
    assert usage(customer)["windows"][0]["resetsAt"] in refusal(response, 429, "window_exhausted")
    assert (response.headers["retry-after"], response.headers["x-should-retry"]) == (str(wait_s), "false")
    clock.advance(wait_s - 1)
    refusal(customer.chat(), 429, "window_exhausted")
    clock.advance(1)
    accepted(customer.chat())
    assert_untouched(customer)


def test_anthropics_sdk_does_not_sleep_through_a_full_window(stack):
    import anthropic

    customer = subscriber(stack, ("weekly", "requests", 1))
    accepted(customer.chat())
    with pytest.raises(anthropic.RateLimitError):
        customer.anthropic.with_options(max_retries=2).messages.create(
            model="test/chat", messages=[{"role": "user", "content": "Hi"}], max_tokens=9
        )


def test_a_window_lowers_the_limit_only_to_its_whole_size_and_its_excess_is_no_debt(stack, provider):
    customer = subscriber(stack, ("session_5h", "usd", "1.001"))
    for _ in range(2):
        assert accepted(customer.chat(max_tokens=5000)).headers["x-tokens-max-tokens"] == "1001"
    refusal(customer.chat(max_tokens=1), 429, "window_exhausted")
    (window,) = usage(customer)["windows"]
    assert (window["used"], window["remaining"], provider.last.body["max_tokens"]) == (2, 0, 1001)
    assert_untouched(customer, "0")


def test_a_window_that_running_requests_fill_asks_for_a_retry(stack, provider):
    customer = subscriber(stack, ("session_5h", "usd", 5), usd="10", overflow=True)
    with running(provider, lambda: customer.chat(max_tokens=3000), times=2):
        refusal(customer.chat(max_tokens=1), 429, "concurrency_limit")
    accepted(customer.chat(max_tokens=1000))
    assert_untouched(customer)


def test_a_failed_request_uses_none_of_a_window(stack, provider):
    customer = subscriber(stack, ("weekly", "requests", 1))
    provider.fail(400)
    assert [customer.chat().status_code for _ in range(3)] == [400, 200, 429]


def test_an_allowance_stops_one_model_for_the_period(stack):
    customer = subscriber(stack, model_limits={"test/chat": 1})
    accepted(customer.chat())
    response = customer.chat()
    assert "test/chat" in refusal(response, 429, "model_limit_reached")
    assert (response.headers["retry-after"], response.headers["x-should-retry"]) == (str(31 * DAY_S), "false")
    accepted(customer.chat("test/messages"))


@pytest.mark.parametrize(
    "full", [{"windows": [{"type": "weekly", "unit": "usd", "limit": 1}]}, {"model_limits": {"test/chat": 1}}]
)
def test_overflow_sends_whole_requests_to_the_wallet(stack, full):
    stack.change_catalog(plans={"pro": full})
    customer = stack.customer(plan="pro", overflow=True)
    payers = [customer.entry(accepted(customer.chat())).plan for _ in range(3)]
    assert (payers, customer.balance(), usage(customer)["windows"][0]["used"]) == (["pro", None, None], 8, 1)


def test_after_a_reset_the_plan_pays_again(stack, clock):
    customer = subscriber(stack, ("session_5h", "requests", 1), usd="10", overflow=True)
    for _ in range(2):
        accepted(customer.chat())
    clock.advance(hours=5)
    accepted(customer.chat())
    assert customer.balance() == 9


def test_the_usage_call_has_the_names_and_numbers_that_clients_read(stack, provider):
    key = stack.customer(usd="12.5", plan="pro").another_key(cap_usd="20", allowed_models=("test/chat",))
    provider.queue(Reply(output_tokens=1300))
    accepted(key.chat(max_tokens=2000))
    shown = usage(key)
    assert (
        shown["plan"].items() >= {"name": "Pro", "tier": "pro", "periodEnd": "2030-04-13T12:00:00Z"}.items()
    )
    assert shown["wallet"].items() >= {"balanceUsd": 12.5, "heldUsd": 0}.items()
    limits = {"monthlySpendCapUsd": 20, "allowedModels": ["test/chat"], "spentThisMonthUsd": 1.3}
    assert shown["key"].items() >= limits.items()
    window = {"type": "session_5h", "label": "5-hour session", "unit": "usd", "limit": 5, "used": 1.3}
    window |= {"remaining": 3.7, "percentUsed": 26, "resetsAt": "2030-03-13T17:00:00Z"}
    assert [each.items() >= window.items() for each in shown["windows"]] == [True]


def test_the_usage_call_has_nulls_for_what_an_account_lacks(customer):
    shown = usage(customer)
    assert (shown["plan"], shown["windows"]) == (None, [])
    assert (
        shown["key"].items()
        >= dict.fromkeys(["monthlySpendCapUsd", "allowedModels", "spentThisMonthUsd"]).items()
    )


def test_the_usage_call_shows_settled_amounts_while_requests_run(stack, provider):
    key = stack.customer(plan="pro").another_key(cap_usd="20")
    with (
        running(provider, lambda: key.chat(max_tokens=500)),
        running(provider, lambda: key.chat("test/openai", max_tokens=250)),
    ):
        shown = usage(key)
    assert (shown["wallet"]["balanceUsd"], shown["wallet"]["heldUsd"]) == (10, 0.25)
    assert (shown["windows"][0]["used"], shown["key"]["spentThisMonthUsd"]) == (0, 0)


def test_the_usage_call_gives_a_large_balance_to_the_nano_dollar(stack):
    response = stack.customer(usd="123456789.123456789").http.get("/v1/tokens/usage")
    assert response.json(parse_float=Decimal)["wallet"]["balanceUsd"] == Decimal("123456789.123456789")
