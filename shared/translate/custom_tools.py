"""A custom tool takes plain text. A provider that has only functions gets a function of one string."""

from shared.translate.arguments import parse_arguments
from shared.wire.json import Json

ONE_STRING: Json = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The tool's whole input, as plain text."}},
    "required": ["input"],
    "additionalProperties": False,
}


def function_description(description: str | None, syntax: str, grammar: str) -> str:
    """The provider cannot enforce the tool's grammar, so the description shows it to the model."""
    advice = "Give this tool's plain-text input as the string argument `input`."
    if grammar:
        advice += f" The text must follow this {syntax} grammar:\n{grammar}"
    return f"{description}\n\n{advice}" if description else advice


def wrap_input(text: str) -> Json:
    return {"input": text}


def unwrap_input(arguments: str) -> str:
    """Also accepts a model that misnames the one argument, or writes the text with no JSON around it."""
    fields = parse_arguments(arguments) or {}
    values = [fields["input"]] if "input" in fields else list(fields.values())
    return values[0] if len(values) == 1 and isinstance(values[0], str) else arguments
