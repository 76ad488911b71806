"""Reads a chat request's tools and history, for a translator to any other format."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection

from shared.translate import chat_shapes as shapes
from shared.translate.names import Renaming
from shared.translate.reading import Place, RequestReader, invalid

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")


def declared_tools(request: shapes.Request, reader: RequestReader) -> list[shapes.Tool]:
    """The function tools and custom tools. Any other is one that a provider runs itself, and is dropped."""
    tools = []
    for index, value in enumerate(request.tools or ()):
        tool = reader.read(value, shapes.Tool, ("tools", index))
        if tool.type not in ("function", "custom"):
            reader.drop(tool.type)
        elif getattr(tool, tool.type) is None:
            raise invalid(("tools", index), f"Object missing required field `{tool.type}`.")
        else:
            tools.append(tool)
    if not tools and request.tool_choice not in (None, "auto", "none"):
        reader.drop("tool_choice")
    return tools


def custom_tool_names(tools: list[shapes.Tool], names: Renaming) -> frozenset[str]:
    return frozenset(
        names.for_provider(tool.custom.name) for tool in tools if tool.custom and tool.type == "custom"
    )


def drop_reasoning(message: shapes.Message, reader: RequestReader) -> None:
    for name in _REASONING_FIELDS:
        if getattr(message, name):
            reader.drop(name)


class CallReader:
    """Reads the tool calls and results of a history, and gives each call an id that is valid and unique.

    Some chat providers reuse ids or leave them empty, and the other formats refuse that.
    """

    def __init__(self, names: Renaming, custom_tools: Collection[str]) -> None:
        self._names = names
        self._custom_tools = custom_tools
        self._ids = Renaming()
        self._uses: Counter[str] = Counter()
        self._unanswered: defaultdict[str, deque[tuple[str, bool]]] = defaultdict(deque)

    def call(
        self, call: shapes.ToolCall, place: Place
    ) -> tuple[str, shapes.CalledFunction | shapes.CalledCustom]:
        """The id and the call, with the name that the provider sees."""
        called = self._called(call, place)
        earlier = self._uses[call.id]
        self._uses[call.id] += 1
        unique = self._ids.for_provider(f"{call.id}\0{earlier}" if earlier else call.id)
        self._unanswered[call.id].append((unique, isinstance(called, shapes.CalledCustom)))
        return unique, called

    def result(self, message: shapes.Message, place: Place) -> tuple[str, bool]:
        """The id of the call that a tool message answers, and whether that call was to a custom tool."""
        if message.tool_call_id is None:
            raise invalid(place, "Object missing required field `tool_call_id`.")
        waiting = self._unanswered[message.tool_call_id]
        return waiting.popleft() if waiting else (self._ids.for_provider(message.tool_call_id), False)

    def _called(self, call: shapes.ToolCall, place: Place) -> shapes.CalledFunction | shapes.CalledCustom:
        if call.custom:
            return shapes.CalledCustom(self._names.for_provider(call.custom.name), call.custom.input)
        if call.function is None:
            raise invalid(place, "Object missing required field `function`.")
        name, arguments = self._names.for_provider(call.function.name), call.function.arguments
        # Cursor replays a custom call as a function call, with the plain text as its arguments.
        if name in self._custom_tools and isinstance(arguments, str):
            return shapes.CalledCustom(name, arguments)
        return shapes.CalledFunction(name, arguments)
