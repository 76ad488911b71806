"""Responses' input items and Messages' content blocks as chat messages."""

from typing import Any

from shared.translate.arguments import arguments_text
from shared.translate.attachments import file_part
from shared.translate.chat_request import function_call, image_part, text_part, tool_message
from shared.translate.notes import TOOL_FAILED
from shared.translate.reading import given, invalid
from shared.wire.json import Json, as_object, objects_in

_OTHER_PART_TYPES = (
    *("input_text", "output_text", "input_image", "input_file"),
    *("image", "tool_use", "tool_result"),
)


def has_other_spelling(messages: object) -> bool:
    """This runs on every chat request, so it looks no deeper than the type of each content part."""
    for message in objects_in(messages):
        if type(content := message.get("content")) is not list:
            continue
        if not content and message.get("tool_calls"):  # OpenAI refuses an empty list of parts
            return True
        for part in content:
            if type(part) is dict and part.get("type") in _OTHER_PART_TYPES:
                return True
    return False


def messages_from_items(items: str | list[Any], dropped: list[str]) -> list[Json]:
    """The messages' content is left for `respelled_messages`."""
    if isinstance(items, str):
        return [{"role": "user", "content": items}]
    messages: list[Json] = []
    for index, item in enumerate(items):
        match item:
            case {"role": role, "content": content}:
                messages.append({"role": role, "content": content})
            case {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}:
                _add_call(messages, _function_call(call_id, name, arguments))
            case {"type": "custom_tool_call", "call_id": call_id, "name": name, "input": text}:
                _add_call(
                    messages, {"id": call_id, "type": "custom", "custom": {"name": name, "input": text}}
                )
            case {"type": "function_call_output" | "custom_tool_call_output", "call_id": call_id}:
                result = {"type": "tool_result", "tool_use_id": call_id, "content": item.get("output")}
                messages.append({"role": "user", "content": [result]})
            case {"type": "reasoning"}:
                dropped.append("reasoning")
            case _:
                cause = (
                    "Chat takes messages, tool calls and their outputs. Send other items to /v1/responses."
                )
                raise invalid(("input", index), cause)
    return messages


def respelled_messages(messages: list[Any], dropped: list[str]) -> list[Any]:
    respelled: list[Any] = []
    waiting: list[Json] = []  # chat allows nothing between the results of one turn's calls
    for message in messages:
        results, rest = _split_results(message, dropped)
        if results or as_object(message).get("role") == "tool":
            respelled += results or rest
            waiting += rest if results else []
        else:
            respelled += [*waiting, *rest]
            waiting = []
    return respelled + waiting


def _split_results(message: Any, dropped: list[str]) -> tuple[list[Json], list[Any]]:
    """The tool messages for a message's `tool_result` blocks, and the rest of the message, if any."""
    content = as_object(message).get("content")
    if not (isinstance(content, list) and has_other_spelling([message])):
        return [], [message]
    results, calls, parts = [], objects_in(message.get("tool_calls")), list[Any]()
    for block in content:
        match block:
            case {"type": "tool_use", "id": call_id, "name": name}:
                calls.append(_function_call(call_id, name, block.get("input")))
            case {"type": "tool_result", "tool_use_id": str(call_id)}:
                result, attachments = tool_message(call_id, _result_parts(block), chained=False)
                if block.get("is_error"):
                    result["content"] = TOOL_FAILED + result["content"]
                results.append(result | given(cache_control=block.get("cache_control")))
                parts += attachments
            case {"type": "thinking", "thinking": str()} | {"type": "redacted_thinking"}:
                dropped.append("thinking")
            case _:
                parts.append(_part(block))
    if results and not parts:
        return results, []
    return results, [message | {"content": parts or None} | given(tool_calls=calls or None)]


def _result_parts(result: Json) -> list[Json]:
    content = result.get("content") or ""
    parts = [_part(block) for block in content] if isinstance(content, list) else [text_part(content)]
    for part in parts:
        match part:
            case {"type": "text", "text": str()}:
                continue
            case {"type": str(kind)} if kind != "text" and "text" not in part:
                continue
        raise invalid((), "A tool's result must be a string, or a list of text, images and files.")
    return parts


def _part(part: Any) -> Any:
    match part:
        case {"type": "input_text" | "output_text", "text": text}:
            return text_part(text)
        case {"type": "input_image", "image_url": str(url)}:
            return image_part(url, part.get("detail"))
        case {"type": "input_file", "file_data": str(data)}:
            return file_part(data, part.get("filename"))
        case {"type": "image", "source": {"type": "url", "url": url}}:
            return image_part(url)
        case {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}:
            return image_part(f"data:{media_type};base64,{data}")
    return part


def _function_call(call_id: str, name: str, arguments: object) -> Json:
    return function_call(call_id, name, arguments_text(arguments) or "{}")


def _add_call(messages: list[Json], call: Json) -> None:
    if not messages or messages[-1]["role"] != "assistant":
        messages.append({"role": "assistant", "content": None})
    messages[-1].setdefault("tool_calls", []).append(call)
