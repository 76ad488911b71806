"""How many tokens a request may use, told without a tokenizer: the provider's is unknown, and slow."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from shared.billing.pricing import Estimate
from shared.catalog.schema import Model
from shared.wire.format import ApiFormat
from shared.wire.json import Json, as_object, encode, objects_in
from shared.wire.usage import tiers_in
from shared.wire.usage_meter import CHARACTERS_PER_TOKEN

# Common lower-case letters and spaces merge into long tokens. Other bytes seldom do, and no tokenizer
# needs more than one token for a byte. Runs of consonants show letters that make no words, such as DNA.
_CONSONANTS = b"bcdfghlmnprstvw"
_COMMON = _CONSONANTS + b"aeiouy "
_CONSONANTS_AS_C = bytes.maketrans(_CONSONANTS, b"c" * len(_CONSONANTS))
_TOKENS_PER_100_COMMON_BYTES = 30
_TOKENS_PER_CONSONANT_RUN = 3
_SAMPLE_PIECES, _PIECE_BYTES = 128, 256

# Providers wrap a prompt in a template, and explain tools to the model in words of their own.
_TEMPLATE_TOKENS = 80
_TOOL_USE_TOKENS = 600
_BUILT_IN_TOOL_TOKENS = 2000
_SEARCHES = 5  # held for a search tool that sets no limit
_MAX_SEARCHES = 1000

Kind = Literal["image", "file", "sealed"]


@dataclass(frozen=True, slots=True)
class _Cost:
    """Of something that is not text, in tokens: a fixed amount, and one for so many characters."""

    fixed: int
    characters_per_token: int | None = None

    def of(self, data: str) -> int:
        return self.fixed + (len(data) // self.characters_per_token if self.characters_per_token else 0)


_MOST: dict[Kind, _Cost] = {"image": _Cost(12_000), "file": _Cost(5000, 2), "sealed": _Cost(0, 2)}
# It prices an image as GPT-4o does, so at its own low rate it counts 33 times the tokens.
_MOST_ON_4O_MINI: dict[Kind, _Cost] = _MOST | {"image": _Cost(50_000)}
_LIKELY: dict[Kind, _Cost] = {"image": _Cost(1500), "file": _Cost(1500, 40), "sealed": _Cost(0, 6)}
_DATA_FIELDS = ("encrypted_content", "signature", "data", "file_data", "url", "image_url", "document_url")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "image"),
    **dict.fromkeys(("document", "document_url", "file", "input_file", "input_audio", "video_url"), "file"),
    **dict.fromkeys(
        ("thinking", "redacted_thinking", "reasoning", "compaction", "web_search_result"), "sealed"
    ),
}


def estimate_usage(api_format: ApiFormat, request: Json, parts: list[Json], model: Model) -> Estimate:
    text, attachments = _separate(request, parts)
    costs = _MOST_ON_4O_MINI if any("4o-mini" in route.model for route in model.routes) else _MOST
    # A small file can hold many pages, but no more than the model can read.
    attached = min(model.context_window, sum(costs[kind].of(data) for kind, data in attachments))
    most = _most_tokens(text) + attached + _added_by_provider(api_format, request)
    limit = api_format.output_limit(request)
    return Estimate(
        input_tokens=most,
        likely_input_tokens=min(most, _likely_tokens(len(text), attachments)),
        output_limit=api_format.default_limit() if limit is None else limit,
        choices=api_format.choices(request),
        caches_for_an_hour=any(
            as_object(part["cache_control"]).get("ttl") == "1h"
            for part in (request, *parts)
            if "cache_control" in part
        ),
        searches=_searches(request),
        service_tiers=tiers_in(request),
    )


def rough_count(request: Json, parts: list[Json]) -> int:
    """A count for a caller, where no provider gives one. JSON's syntax stands in for each turn's own."""
    text, attachments = _separate(request, parts)
    return _likely_tokens(len(text.decode()), attachments)


def _most_tokens(text: bytes) -> int:
    other = len(text.translate(None, _COMMON))
    common_tokens = (len(text) - other) * _TOKENS_PER_100_COMMON_BYTES // 100
    return other + common_tokens + _consonant_runs(text) * _TOKENS_PER_CONSONANT_RUN


def _consonant_runs(text: bytes) -> int:
    """Counting is slow, so a long text is judged by evenly spaced pieces."""
    step = max(_PIECE_BYTES, len(text) // _SAMPLE_PIECES)
    sample = b"".join(text[start : start + _PIECE_BYTES] for start in range(0, len(text), step))
    return sample.translate(_CONSONANTS_AS_C).count(b"cccc") * step // _PIECE_BYTES


def _likely_tokens(text_length: int, attachments: list[tuple[Kind, str]]) -> int:
    return text_length // CHARACTERS_PER_TOKEN + sum(_LIKELY[kind].of(data) for kind, data in attachments)


def _separate(request: Json, parts: list[Json]) -> tuple[bytes, list[tuple[Kind, str]]]:
    """The request as JSON without its attachments' data, and that data."""
    attachments = list(_attachments(parts))
    places = [(holder, field, holder[field]) for _, holder, field in attachments if field]
    # Lifted out and put back: copying the request, or scanning megabytes of images, costs far more.
    for holder, field, _ in places:
        holder[field] = ""
    text = encode(request)
    for holder, field, data in places:
        holder[field] = data
    return text, [(kind, holder[field] if field else "") for kind, holder, field in attachments]


def _attachments(parts: list[Json]) -> Iterator[tuple[Kind, Json, str | None]]:
    """Each part that is not read as text, with the object and the field that hold its data."""
    for part in parts:
        name = part.get("type")
        if not isinstance(name, str) or name not in _KINDS:
            continue
        holder = as_object(part.get("source")) or as_object(part.get(name)) or part
        if holder.get("type") not in ("text", "content"):
            yield (
                _KINDS[name],
                holder,
                next((f for f in _DATA_FIELDS if isinstance(holder.get(f), str)), None),
            )


def _added_by_provider(api_format: ApiFormat, request: Json) -> int:
    if api_format.name == "embeddings":
        return 0
    tools = objects_in(request.get("tools"))
    built_in = sum(tool.get("type") not in (None, "function", "custom", "namespace") for tool in tools)
    explained = tools or any(request.get(name) for name in ("functions", "response_format", "output_config"))
    return _TEMPLATE_TOKENS + (_TOOL_USE_TOKENS if explained else 0) + built_in * _BUILT_IN_TOOL_TOKENS


def _searches(request: Json) -> int:
    limits = [
        tool.get("max_uses") or request.get("max_tool_calls")
        for tool in objects_in(request.get("tools"))
        if "web_search" in str(tool.get("type"))
    ]
    held = sum(
        min(limit, _MAX_SEARCHES) if type(limit) is int and limit > 0 else _SEARCHES for limit in limits
    )
    return held + (request.get("web_search_options") is not None)
