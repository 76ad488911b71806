"""Chat's `tools` and `tool_choice` as those of Responses, which has the same two kinds of tool."""

from shared.translate import chat_shapes as shapes
from shared.translate.arguments import NO_PARAMETERS
from shared.translate.names import Renaming
from shared.translate.reading import given
from shared.wire.json import Json


def tool_fields(request: shapes.Request, declared: list[shapes.Tool], names: Renaming) -> Json:
    if not declared:
        return {}
    return given(
        tools=[_tool(tool.declared, names) for tool in declared],
        tool_choice=_tool_choice(request.tool_choice, names),
        parallel_tool_calls=request.parallel_tool_calls,
    )


def _tool(tool: shapes.Function | shapes.Custom, names: Renaming) -> Json:
    named = given(name=names.for_provider(tool.name), description=tool.description)
    if isinstance(tool, shapes.Function):
        # Chat is strict only when asked. Responses is strict by default, and then requires every property.
        parameters = tool.parameters or NO_PARAMETERS
        return {"type": "function", **named, "parameters": parameters, "strict": bool(tool.strict)}
    if not tool.grammar.definition:
        return {"type": "custom", **named}
    grammar = {"type": "grammar", "syntax": tool.grammar.syntax, "definition": tool.grammar.definition}
    return {"type": "custom", **named, "format": grammar}


def _tool_choice(choice: str | shapes.ToolChoice | None, names: Renaming) -> Json | str | None:
    if not isinstance(choice, shapes.ToolChoice):
        return "required" if choice == "any" else choice
    if allowed := choice.allowed_tools:
        tools = [_named(tool, names) for tool in allowed.tools]
        return {"type": "allowed_tools", "mode": allowed.mode, "tools": tools}
    return _named(choice, names)


def _named(tool: shapes.NamedTool, names: Renaming) -> Json:
    name = names.for_provider(tool.name(("tool_choice",)))
    return {"type": "function" if tool.function else "custom", "name": name}
