"""Finds the chat requests that need respelling, and respells their top-level fields."""

from shared.translate.reading import given
from shared.translate.respelling.messages import has_other_spelling, messages_from_items, respelled_messages
from shared.translate.respelling.tools import respelled_tool, respelled_tool_choice
from shared.wire.json import Json, as_object

# Responses' fields that chat lacks. OpenAI's chat takes `metadata` only for an answer that it stores.
_ONLY_IN_RESPONSES = ("include", "truncation", "max_tool_calls", "context_management", "metadata")


def respell_chat(request: Json) -> tuple[Json, list[str]]:
    """The request in chat's own spelling, and the names of what chat has no place for.

    An ordinary request is returned as it is, without a copy.
    """
    if not _needs_respelling(request):
        return request, []
    request, dropped = dict(request), list[str]()
    if _is_responses_body(request):
        request["messages"] = messages_from_items(request.pop("input"), dropped)
        _respell_responses_fields(request, dropped)
    if isinstance(messages := request.get("messages"), list):
        system = [request.pop(name, None) for name in ("instructions", "system")]
        opening = [{"role": "system", "content": content} for content in system if content]
        request["messages"] = respelled_messages(opening + messages, dropped)
    if isinstance(tools := request.get("tools"), list):
        request["tools"] = list(map(respelled_tool, tools))
    if isinstance(choice := request.get("tool_choice"), dict):
        request["tool_choice"] = respelled_tool_choice(choice)
        if choice.get("disable_parallel_tool_use"):
            request["parallel_tool_calls"] = False
    return request, list(dict.fromkeys(dropped))


def _needs_respelling(request: Json) -> bool:
    tools, choice = request.get("tools"), request.get("tool_choice")
    return (
        _is_responses_body(request)
        or has_other_spelling(request.get("messages"))
        or (isinstance(tools, list) and any(respelled_tool(tool) is not tool for tool in tools))
        or (isinstance(choice, dict) and respelled_tool_choice(choice) is not choice)
    )


def _is_responses_body(request: Json) -> bool:
    return not request.get("messages") and isinstance(request.get("input"), str | list)


def _respell_responses_fields(request: Json, dropped: list[str]) -> None:
    dropped += [name for name in _ONLY_IN_RESPONSES if request.pop(name, None)]
    reasoning, text = as_object(request.pop("reasoning", None)), as_object(request.pop("text", None))
    respelled = given(
        max_tokens=request.pop("max_output_tokens", None),
        reasoning_effort=reasoning.get("effort"),
        verbosity=text.get("verbosity"),
        response_format=_response_format(text.get("format")),
    )
    request.update(respelled | given(**{name: request.get(name) for name in respelled}))


def _response_format(text_format: object) -> object:
    match text_format:
        case {"type": "json_schema", **described}:
            return {"type": "json_schema", "json_schema": described}
    return text_format
