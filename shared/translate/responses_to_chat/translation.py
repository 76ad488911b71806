"""A Responses request as a chat request."""

from shared.translate.reading import RequestReader, given, invalid, unreadable_answer
from shared.translate.responses_to_chat import shapes
from shared.translate.responses_to_chat.history import ChatFromItems
from shared.translate.responses_to_chat.stream import ResponsesEventsFromChunks
from shared.translate.responses_to_chat.tools import ToolRegistry
from shared.translate.translation import Target
from shared.wire.json import Json

# A response repeats these settings of its request. The values here are the defaults.
_ECHOED: Json = {
    "model": None,
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "reasoning": None,
    "temperature": None,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_p": None,
}


class ResponsesToChat:
    def __init__(self, body: Json, target: Target) -> None:
        self._reader = RequestReader()
        self.dropped = self._reader.dropped
        self._target = target
        request = self._reader.read(body, shapes.Request)
        if not (request.input or request.instructions):
            raise invalid(("input",), "Give a string or a list of items.")
        if set(request.include or ()) - {"reasoning.encrypted_content"}:
            self._reader.drop("include")
        self._registry = ToolRegistry(self._reader)
        self._registry.declare(request.tools or [], ("tools",))
        # The history comes first, since it may declare more tools.
        messages = ChatFromItems(self._reader, target, self._registry).messages(request)
        tools = self._registry.tool_fields(request.tool_choice)
        self._request = given(
            model=target.model,
            messages=messages,
            stream=request.stream or None,
            temperature=request.temperature,
            top_p=request.top_p,
            service_tier=None if request.service_tier in ("auto", "default") else request.service_tier,
            prompt_cache_key=request.prompt_cache_key,
            response_format=self._response_format(request.text or {}),
            reasoning_effort=self._effort(request.reasoning or {}),
            parallel_tool_calls=False if tools and request.parallel_tool_calls is False else None,
            **tools,
        )
        self._echoed = _ECHOED | given(**{name: body.get(name) for name in _ECHOED}) | {"store": False}

    def request(self, output_limit: int | None) -> Json:
        return self._request | given(max_tokens=output_limit)

    def answer(self, answer: Json) -> Json:
        if not answer.get("choices"):
            raise unreadable_answer()
        stream = self.stream()
        stream.feed(answer)
        response: Json = stream.finish()[-1]["response"]
        return response

    def stream(self) -> ResponsesEventsFromChunks:
        return ResponsesEventsFromChunks(self._echoed, self._registry, self._target)

    def _effort(self, reasoning: Json) -> str | None:
        asked = self._reader.read(reasoning, shapes.ReasoningOptions, ("reasoning",))
        if self._target.reasons:
            return asked.effort or ("medium" if asked.summary else None)
        if asked.summary or asked.effort not in (None, "none"):
            self._reader.drop("reasoning")
        return None

    def _response_format(self, text: Json) -> Json | None:
        place = ("text", "format")
        value = self._reader.read(text, shapes.TextOptions, ("text",)).format
        asked = self._reader.read(value or {"type": "text"}, shapes.Format, place)
        if asked.type != "json_schema":
            return None if asked.type == "text" else {"type": asked.type}
        if asked.schema is None:
            raise invalid(place, "Object missing required field `schema`.")
        described = given(description=asked.description, schema=asked.schema, strict=asked.strict)
        return {"type": "json_schema", "json_schema": {"name": asked.name or "output", **described}}
