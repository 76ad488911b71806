"""The input hold against what providers counted. Run with `-s` to see the figures."""

import json
import statistics

import pytest

from shared.errors import GatewayError
from shared.wire.chat import CHAT
from shared.wire.embeddings import EMBEDDINGS
from shared.wire.estimate import estimate_usage
from shared.wire.isolation import check_isolation
from shared.wire.messages import MESSAGES
from shared.wire.request import parts_of
from shared.wire.responses import RESPONSES
from tests.replay.reading import recorded_usage
from tests.support.catalog import make_catalog
from tests.translate.recordings import FOLDER, recordings

pytestmark = pytest.mark.skipif(not FOLDER, reason="TOKENS_RECORDINGS is not set")

MODEL = make_catalog().models["test/chat"]


def is_self_contained(wire, request):
    """Whether the provider reads nothing but the request: no server tool, remote file or stored object."""
    try:
        check_isolation(request, parts_of(request), wire.name, MODEL.price)
    except GatewayError:
        return False
    tools = {tool.get("type") for tool in request.get("tools") or ()} - {
        None,
        "function",
        "custom",
        "namespace",
    }
    searches = {"mcp_servers", "web_search_options"} & set(request) or "compound" in request["model"]
    return not (tools or searches or 'url": "http' in json.dumps(request))


def holds_and_counts():
    for wire in (CHAT, MESSAGES, RESPONSES, EMBEDDINGS):
        for recording in recordings(wire.name):
            request = recording["request"]
            counted = recording["status"] == 200 and '"usage"' in recording["response"]
            if (
                counted
                and is_self_contained(wire, request)
                and (usage := recorded_usage(wire.name, recording))
            ):
                yield estimate_usage(wire, request, parts_of(request), MODEL).input_tokens, usage[0]


def test_the_hold_covers_real_prompts_without_doubling_the_long_ones():
    pairs = list(holds_and_counts())
    covered = sum(held >= counted for held, counted in pairs)
    ratios = [held / counted for held, counted in pairs if counted > 2000]
    print(f"{covered} of {len(pairs)} covered; median of {len(ratios)} long: {statistics.median(ratios):.2f}")

    assert covered >= 0.99 * len(pairs)
    assert statistics.median(ratios) < 2
