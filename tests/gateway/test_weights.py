"""Routes with a `weight` share the load, and a conversation keeps to one of them."""

from collections import Counter

from shared.gateway.model_request import check_request
from shared.wire.chat import CHAT
from tests.support.catalog import make_catalog


def catalog_with(*weights, translated=()):
    routes = [
        {"provider": "messages" if number in translated else "chat", "model": str(number), "weight": weight}
        for number, weight in enumerate(weights)
    ]
    return make_catalog(models={"test/chat": {"routes": routes}})


def order(catalog, *turns, **fields):
    request = check_request(CHAT, catalog, {"model": "test/chat", "messages": list(turns), **fields}, {})
    return "".join(call.route.model for call in request.calls)


def user(content):
    return {"role": "user", "content": content}


def orders(catalog, count=100):
    return [order(catalog, user(f"Question {number}")) for number in range(count)]


def test_conversations_are_shared_in_proportion_to_the_weights():
    firsts = Counter(each[0] for each in orders(catalog_with(1, 3, 0), 2000))

    assert (round(firsts["0"] / 2000, 1), round(firsts["1"] / 2000, 1)) in [(0.2, 0.8), (0.3, 0.7)]
    assert firsts["2"] == 0


def test_a_conversation_keeps_its_route_as_it_grows_and_its_cache_marks_move():
    catalog = catalog_with(1, 1, 1)
    later = [{"role": "assistant", "content": "Yes?"}, user("More")]

    for number in range(20):
        marked = [{"type": "text", "text": f"Question {number}", "cache_control": {"type": "ephemeral"}}]
        first = order(catalog, {"role": "system", "content": "It is 9:00."}, user(marked))
        assert (
            order(catalog, {"role": "system", "content": "It is 9:01."}, user(f"Question {number}"), *later)
            == first
        )


def test_requests_with_one_prompt_cache_key_share_a_route():
    catalog = catalog_with(1, 1, 1)

    assert len({order(catalog, user(str(number)), prompt_cache_key="thread") for number in range(20)}) == 1


def test_adding_a_route_moves_no_conversation_between_the_others():
    assert [each.replace("2", "") for each in orders(catalog_with(1, 1, 1))] == orders(catalog_with(1, 1))


def test_routes_without_a_weight_and_translated_routes_keep_their_places():
    assert set(orders(catalog_with(100, 1, 1, None, translated=[0]))) == {"1230", "2130"}
