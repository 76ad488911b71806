"""Chat's tools and tool choice as Messages'."""

from shared.translate.arguments import NO_PARAMETERS
from shared.translate.chat_to_messages import shapes
from shared.translate.names import Renaming
from shared.translate.reading import Place, RequestReader, given, invalid
from shared.translate.schemas import anthropic_can_enforce_together, enforceable_by_anthropic
from shared.wire.json import Json

_TOOL_CHOICES = {"auto": "auto", "required": "any", "any": "any", "none": "none"}


def tool_fields(request: shapes.Request, reader: RequestReader, names: Renaming) -> Json:
    if request.functions:
        raise invalid(("functions",), "This model does not take the older `functions`. Send them as `tools`.")
    found = (_tool(value, ("tools", index), reader, names) for index, value in enumerate(request.tools or ()))
    tools = [tool for tool in found if tool]
    choice = request.tool_choice
    if isinstance(choice, shapes.ToolChoice) and choice.allowed_tools:
        allowed = {names.for_provider(tool.function.name) for tool in choice.allowed_tools.tools}
        tools, choice = [tool for tool in tools if tool["name"] in allowed], choice.allowed_tools.mode
    if not tools:
        if choice not in (None, "auto", "none"):
            reader.drop("tool_choice")
        return {}
    _fit_strict_tools([tool for tool in tools if "strict" in tool], reader)
    return given(tools=tools, tool_choice=_tool_choice(choice, request.parallel_tool_calls is False, names))


def _tool(value: Json, place: Place, reader: RequestReader, names: Renaming) -> Json | None:
    tool = reader.read(value, shapes.Tool, place)
    if tool.type == "custom":
        raise invalid(place, "This model does not take `custom` tools. Send a `function` tool.")
    if tool.type != "function":  # one that another provider runs itself
        reader.drop(tool.type)
        return None
    if tool.function is None:
        raise invalid(place, "Object missing required field `function`.")
    return given(
        name=names.for_provider(tool.function.name),
        description=tool.function.description or None,
        input_schema={"type": "object"} | (tool.function.parameters or NO_PARAMETERS),
        strict=tool.function.strict or None,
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
    if not isinstance(choice, shapes.ToolChoice):
        chosen: Json = {"type": _TOOL_CHOICES[choice or "auto"]}
    elif choice.function:
        chosen = {"type": "tool", "name": names.for_provider(choice.function.name)}
    else:
        raise invalid(("tool_choice",), "Expected `function` or `allowed_tools`.")
    if serial and choice != "none":
        chosen["disable_parallel_tool_use"] = True
    return chosen
