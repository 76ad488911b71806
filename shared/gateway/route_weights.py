"""Shares the load among routes that have a `weight`, and keeps each conversation on one of them.

A provider's prompt cache belongs to one key or region, so a conversation that moved would pay for its
whole input again. The choice is a hash of the conversation's start (weighted rendezvous hashing). So all
instances agree without shared state, and removing a route moves only the conversations that were on it.
"""

import math
from hashlib import blake2b
from itertools import groupby, takewhile

from shared.gateway.route_calls import RouteCall
from shared.wire.json import Json, encode, objects_in

_OPENING_ROLES = ("system", "developer", "user")


def in_weighted_order(calls: list[RouteCall], body: Json) -> list[RouteCall]:
    """Routes with a weight change places among themselves. Native routes still come before translated."""
    if sum(map(_shares, calls)) < 2:
        return calls
    conversation = blake2b(encode(_conversation_start(body))).digest()
    ordered: list[RouteCall] = []
    for _, group in groupby(calls, key=lambda call: call.native):
        alike = list(group)
        pool = sorted((call for call in alike if _shares(call)), key=lambda call: _score(call, conversation))
        ordered += [pool.pop() if _shares(call) else call for call in alike]
    return ordered


def _shares(call: RouteCall) -> bool:
    return call.route.weight is not None


def _score(call: RouteCall, conversation: bytes) -> float:
    """A route has the highest score for a share of conversations that is in proportion to its weight."""
    route = call.route
    digest = blake2b(encode([route.provider, route.model]), key=conversation, digest_size=6).digest()
    uniform = (int.from_bytes(digest) + 0.5) / 2**48
    return float(route.weight or 0) / -math.log(uniform)


def _conversation_start(body: Json) -> object:
    """What the user said before the model's first turn. A system prompt is often shared, and can change."""
    if key := body.get("prompt_cache_key"):
        return key
    prompt = body.get("messages") or body.get("input") or body.get("prompt")
    if not (turns := objects_in(prompt)):
        return [prompt]
    opening = takewhile(lambda turn: turn.get("role") in _OPENING_ROLES, turns)
    return [text for turn in opening if turn["role"] == "user" for text in _texts(turn.get("content"))]


def _texts(content: object) -> list[object]:
    """Only the text, because an agent moves its cache marks from turn to turn."""
    return [content] if isinstance(content, str) else [part.get("text") for part in objects_in(content)]
