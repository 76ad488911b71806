"""The pieces of a request to a chat provider."""

from shared.translate import notes
from shared.translate.reading import given
from shared.wire.json import Json


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def image_part(url: str, detail: str | None = None) -> Json:
    return {"type": "image_url", "image_url": {"url": url} | given(detail=detail)}


def function_call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def user_message(parts: list[Json]) -> Json:
    """Text alone is sent as a string, which every provider takes."""
    plain = all(part["type"] == "text" for part in parts)
    return {"role": "user", "content": joined(parts) if plain else parts}


def tool_message(call_id: str, parts: list[Json], *, chained: bool) -> tuple[Json, list[Json]]:
    """The tool message, and the parts for a user message that must follow all the tool messages.

    A chat provider takes only text in a tool message. If the request is translated again, any part may stay.
    """
    attachments = [part for part in parts if part["type"] != "text"]
    if attachments and chained:
        return {"role": "tool", "tool_call_id": call_id, "content": parts}, []
    text = "\n\n".join(part.get("text", notes.ATTACHMENT_FOLLOWS) for part in parts)
    label = [text_part(notes.attachments_of(call_id))] if attachments else []
    return {"role": "tool", "tool_call_id": call_id, "content": text}, label + attachments


def joined(parts: list[Json]) -> str:
    return "\n\n".join(part["text"] for part in parts if part["type"] == "text")
