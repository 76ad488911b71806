"""A provider's reasoning items as chat's `reasoning_details`, and back.

The gateway stores nothing, so the caller keeps each item and sends it back with its tool results. The
entries have OpenRouter's shape, which many chat clients already keep.
"""

from hashlib import sha256

from shared.translate.names import made_up_id
from shared.translate.reasoning_details import OUR_ID_PREFIX, ReasoningDetails
from shared.translate.translation import Target
from shared.wire.json import Json

_FORMAT = "openai-responses-v1"


def origin_of(target: Target) -> str:
    """The prefix of the `id` of each entry that this route makes.

    A provider rejects reasoning that was encrypted for another model or account, so an entry goes back
    only to the route that made it. It is a digest, which keeps the route's names from the caller.
    """
    return OUR_ID_PREFIX + sha256(f"{target.provider}\0{target.model}".encode()).hexdigest()[:16]


def reasoning_detail(encrypted: str | None, text: str, origin: str, index: int) -> Json | None:
    """OpenAI wants its encrypted content back. Hosts of open models want the plain text."""
    # OpenRouter's client for the AI SDK keeps only the first entry with each id.
    shared = {"id": made_up_id(origin), "format": _FORMAT, "index": index}
    if encrypted:
        return {"type": "reasoning.encrypted", "data": encrypted, **shared}
    return {"type": "reasoning.text", "text": text, **shared} if text else None


def reasoning_items(details: list[Json], origin: str) -> list[Json]:
    """The items have no `id`, because the provider would look an id up among the items that it stores."""
    items = []
    own = (detail for detail in details if str(detail.get("id")).startswith(origin))
    for detail in ReasoningDetails().add(own).whole():
        item: Json = {"type": "reasoning", "summary": []}
        match detail:
            case {"type": "reasoning.encrypted", "data": str(data)}:
                items.append(item | {"encrypted_content": data})
            case {"type": "reasoning.text", "text": str(text)}:
                items.append(item | {"content": [{"type": "reasoning_text", "text": text}]})
    return items
