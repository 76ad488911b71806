"""Chat's `tools` and `tool_choice` as those of Messages."""

from shared.translate import chat_shapes as shapes
from shared.translate.arguments import NO_PARAMETERS
from shared.translate.custom_tools import ONE_STRING, function_description
from shared.translate.names import Renaming
from shared.translate.reading import RequestReader, given
from shared.translate.schemas import anthropic_can_enforce_together, enforceable_by_anthropic
from shared.wire.json import Json

_TOOL_CHOICES = {"auto": "auto", "required": "any", "any": "any", "none": "none"}


def tool_fields(
    request: shapes.Request, declared: list[shapes.Tool], reader: RequestReader, names: Renaming
) -> Json:
    tools = [_tool(tool, names) for tool in declared]
    choice = request.tool_choice
    if isinstance(choice, shapes.ToolChoice) and choice.allowed_tools:
        allowed = {names.for_provider(tool.name(("tool_choice",))) for tool in choice.allowed_tools.tools}
        tools, choice = [tool for tool in tools if tool["name"] in allowed], choice.allowed_tools.mode
    if not tools:
        if choice == "required":
            reader.drop("tool_choice")
        return {}
    _fit_strict_tools([tool for tool in tools if "strict" in tool], reader)
    return given(tools=tools, tool_choice=_tool_choice(choice, request.parallel_tool_calls is False, names))


def _tool(tool: shapes.Tool, names: Renaming) -> Json:
    function = tool.declared
    if isinstance(function, shapes.Custom):
        grammar = function.grammar
        description = function_description(function.description, grammar.syntax, grammar.definition)
        function = shapes.Function(function.name, description, ONE_STRING)
    return given(
        name=names.for_provider(function.name),
        description=function.description or None,
        input_schema={"type": "object"} | (function.parameters or NO_PARAMETERS),
        strict=function.strict or None,
        cache_control=tool.cache_control,
    )


def _fit_strict_tools(tools: list[Json], reader: RequestReader) -> None:
    few_enough = anthropic_can_enforce_together([tool["input_schema"] for tool in tools])
    for tool in tools:
        if few_enough and (schema := enforceable_by_anthropic(tool["input_schema"])):
            tool["input_schema"] = schema
        else:
            del tool["strict"]
            reader.drop("strict")


def _tool_choice(choice: str | shapes.ToolChoice | None, serial: bool, names: Renaming) -> Json | None:
    if choice is None and not serial:
        return None
    if isinstance(choice, shapes.ToolChoice):
        chosen: Json = {"type": "tool", "name": names.for_provider(choice.name(("tool_choice",)))}
    else:
        chosen = {"type": _TOOL_CHOICES[choice or "auto"]}
    if serial and choice != "none":
        chosen["disable_parallel_tool_use"] = True
    return chosen
