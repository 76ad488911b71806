import pytest

from shared.providers.cooldowns import Cooldowns

ROUTE = ("http://127.0.0.1/v1", "model", "chat")


@pytest.fixture
def cooldowns(clock):
    return Cooldowns(clock, cooldown_s=30)


def test_one_accounts_failures_cool_a_route_down_for_it_alone(cooldowns):
    for _ in range(3):
        cooldowns.failed(ROUTE, "a", surely_the_route=False)

    assert (cooldowns.is_cooling_down(ROUTE, "a"), cooldowns.is_cooling_down(ROUTE, "b")) == (True, False)


def test_a_second_account_or_a_sure_cause_rests_it_for_everyone(cooldowns, clock):
    cooldowns.failed(ROUTE, "a", surely_the_route=False)
    cooldowns.failed(ROUTE, "b", surely_the_route=False)
    assert cooldowns.is_cooling_down(ROUTE, "c")

    clock.advance(30)
    assert not cooldowns.is_cooling_down(ROUTE, "c")

    cooldowns.failed(ROUTE, "a", surely_the_route=True)
    assert cooldowns.is_cooling_down(ROUTE, "c")


def test_an_answer_ends_the_rest(cooldowns):
    cooldowns.failed(ROUTE, "a", surely_the_route=True)
    cooldowns.answered(ROUTE)

    assert not cooldowns.is_cooling_down(ROUTE, "a")
