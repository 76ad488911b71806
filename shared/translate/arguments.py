"""A tool call's arguments are text in chat and an object in Messages."""

from shared.wire.json import Json, decode, encode, nests_too_deep

NO_ARGUMENTS = ("", "{}", "null")
NO_PARAMETERS: Json = {"type": "object", "properties": {}}


def parse_arguments(text: str) -> Json | None:
    """None unless the text is one complete JSON object."""
    try:
        value = decode(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) and not nests_too_deep(value) else None


def arguments_text(arguments: object) -> str:
    """Arguments as JSON text. Some providers and clients send the object itself."""
    if arguments is None:
        return ""
    return arguments if isinstance(arguments, str) else encode(arguments).decode()


def tool_input(arguments: str) -> Json:
    """Broken JSON is kept under `INVALID_JSON`, so that the call fails and the model can see why."""
    if arguments.strip() in NO_ARGUMENTS:
        return {}
    parsed = parse_arguments(arguments)
    return {"INVALID_JSON": arguments} if parsed is None else parsed
