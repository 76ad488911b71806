"""A close upper bound on a prompt's tokens, for a request that a quick bound would refuse or shorten."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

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


class InputCounter:
    def __init__(self, providers: Providers) -> None:
        self._providers = providers
        # One thread of its own bounds the memory that counting takes, and never delays a call to the store.
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="count")

    async def count(self, request: ModelRequest, prompt: Prompt) -> int:
        """The highest bound among the request's routes, since it may fail over to any of them."""
        readers = [reader_of(request, call) for call in request.calls]
        counts: dict[str, int] = {}  # the providers', by model id
        for call, reader in zip(request.calls, readers, strict=True):
            tokenizer_suffices = encoding_of(reader.model_id) and not prompt.attachments
            if not tokenizer_suffices and not _count_for(reader, counts) and (count := await self._ask(call)):
                counts[_spelling(reader.model_id)] = count
        return max([await self._bound(prompt, it, _count_for(it, counts)) for it in dict.fromkeys(readers)])

    async def _ask(self, call: RouteCall) -> int | None:
        counting = counting_call(call)
        count = await count_at_provider(self._providers, counting) if counting else None
        if counting is None or count is None or _left_out_input(counting, call):
            return None
        return count + count * _MARGIN_PERCENT // 100 + _MARGIN_TOKENS

    async def _bound(self, prompt: Prompt, reader: Reader, count: int | None) -> int:
        quick = prompt.quick_bound(reader)
        if count:
            return max(count, min(quick, count + prompt.uncounted_tokens(reader)))
        if prompt.can_be_read(reader):
            return min(quick, await asyncio.wrap_future(self._thread.submit(prompt.read_bound, reader)))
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
