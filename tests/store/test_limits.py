from shared.billing.account import MAX_LIMITED_KEYS
from shared.catalog.schema import MAX_CONCURRENCY
from shared.store.ledger import Ledger
from tests.simulation.expressions import MAX_BYTES
from tests.store.limits import Crowded, item_bytes, largest_hold


def test_the_largest_hold_is_well_within_dynamodbs_limits():
    item, request = largest_hold()
    assert len(item["holds"]["M"]) == MAX_CONCURRENCY - 1
    assert item_bytes(item) < 400 * 1024 / 3
    assert "REMOVE" in request["UpdateExpression"]
    assert max(len(request[name]) for name in ("UpdateExpression", "ConditionExpression")) < MAX_BYTES / 2


def test_the_item_shrinks_again_when_its_counters_end():
    shop = Crowded("any", [], MAX_LIMITED_KEYS)
    shop.clock.advance(days=31)
    for _ in range(6):
        shop.serve("any")
    assert item_bytes(shop.item()) < 1024


def test_a_range_that_ends_before_it_begins_is_empty_and_never_sent(shop):
    shop.calls.clear()
    assert list(Ledger(shop.table).entries(shop.id, since=2000, until=1000)) == []
    assert shop.calls == []
