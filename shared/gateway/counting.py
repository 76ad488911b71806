"""A close upper bound on a prompt's tokens, for a request that a quick bound would refuse or shorten."""

import asyncio

from shared.estimate.prompt import Prompt, Reader
from shared.estimate.tokenizers import encoding_of
from shared.gateway.estimating import reader_of
from shared.gateway.model_request import ModelRequest
from shared.gateway.provider_counts import count_at_provider, counting_call
from shared.gateway.route_calls import RouteCall
from shared.providers.client import Providers

# A provider's count may differ a little from what it then bills.
_MARGIN_PERCENT = 5
_MARGIN_TOKENS = 16


async def count_input(providers: Providers, request: ModelRequest, prompt: Prompt) -> int:
    """The highest bound among the request's routes, since it may fail over to any of them."""
    readers = [reader_of(request, call) for call in request.calls]
    counted: dict[str, int] = {}  # by model id
    for call, reader in zip(request.calls, readers, strict=True):
        counts_itself = encoding_of(reader.model_id) and not prompt.attachments
        if counts_itself or _count_for(reader, counted) or (counting := counting_call(call)) is None:
            continue
        count = await count_at_provider(providers, counting)
        if count and not _left_out_input(counting, call):
            counted[_spelling(reader.model_id)] = count + count * _MARGIN_PERCENT // 100 + _MARGIN_TOKENS
    return max(
        [await _bound(prompt, reader, _count_for(reader, counted)) for reader in dict.fromkeys(readers)]
    )


async def _bound(prompt: Prompt, reader: Reader, count: int | None) -> int:
    quick = prompt.quick_bound(reader)
    if count:
        return max(count, min(quick, count + prompt.uncounted_tokens(reader)))
    if prompt.can_be_read(reader):
        return min(quick, await asyncio.to_thread(prompt.read_bound, reader))
    return quick


def _left_out_input(counting: RouteCall, call: RouteCall) -> bool:
    """Whether a translation that was made only for counting dropped a part of some turn."""
    translation = None if counting is call else counting.translation
    return translation is not None and any(field not in call.request for field in translation.dropped)


def _count_for(reader: Reader, counted: dict[str, int]) -> int | None:
    """One count serves the same model at another host, where its id has a prefix or a version."""
    name = _spelling(reader.model_id)
    return next((count for model, count in counted.items() if _is_same_model(model, name)), None)


def _is_same_model(counted: str, other: str) -> bool:
    before, found, after = other.partition(counted)
    return bool(found) and before[-1:] in ("", "/", "-") and (not after or after.startswith(("-v", "@", ":")))


def _spelling(model_id: str) -> str:
    return model_id.lower().replace(".", "-")
