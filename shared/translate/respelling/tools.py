"""Tools and tool choices in chat's spelling. One that already has it is returned as the same object."""

from shared.translate.reading import given
from shared.wire.json import Json

_MODES = {"auto": "auto", "none": "none", "any": "required", "required": "required"}


def respelled_tool(tool: object) -> object:
    """Chat nests a tool's fields under its type. The other formats put them beside the type."""
    if not isinstance(tool, dict) or "function" in tool:
        return tool
    match tool:
        case {"type": "custom", "custom": {"format": {"definition": _}} as custom}:
            return tool | {"custom": _custom(custom)}
        case {"custom": _}:
            return tool
        case {"type": "custom", "name": _} if "input_schema" not in tool:
            return {"type": "custom", "custom": _custom(tool)}
        case {"name": name} if tool.get("type") in (None, "function", "custom"):
            function = given(
                name=name,
                description=tool.get("description"),
                parameters=tool.get("parameters", tool.get("input_schema")),
                strict=tool.get("strict"),
            )
            return given(type="function", function=function, cache_control=tool.get("cache_control"))
    return tool


def respelled_tool_choice(choice: Json) -> object:
    match choice:
        case {"type": str(mode)} if mode in _MODES:
            return _MODES[mode]
        case {"type": "tool" | "function", "name": name} if "function" not in choice:
            return {"type": "function", "function": {"name": name}}
        case {"type": "custom", "name": name} if "custom" not in choice:
            return {"type": "custom", "custom": {"name": name}}
        case {"type": "allowed_tools", "mode": mode, "tools": list(tools)}:
            allowed = {"mode": mode, "tools": list(map(respelled_tool, tools))}
            return {"type": "allowed_tools", "allowed_tools": allowed}
    return choice


def _custom(tool: Json) -> Json:
    text_format = tool.get("format")
    match text_format:
        case {"type": "grammar", "definition": definition, "syntax": syntax}:
            text_format = {"type": "grammar", "grammar": {"definition": definition, "syntax": syntax}}
    return given(name=tool.get("name"), description=tool.get("description"), format=text_format)
