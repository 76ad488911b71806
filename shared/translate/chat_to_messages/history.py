"""A chat conversation as a Messages system prompt and turns."""

from itertools import groupby
from operator import itemgetter

from shared.translate import chat_shapes as shapes
from shared.translate import notes
from shared.translate.arguments import tool_input
from shared.translate.attachments import (
    PDF_TYPE,
    ImageFile,
    InlinePdf,
    LinkedPdf,
    TextFile,
    read_file,
    read_image,
)
from shared.translate.chat_reader import CallReader, drop_reasoning
from shared.translate.chat_to_messages.reasoning import thinking_blocks
from shared.translate.custom_tools import wrap_input
from shared.translate.reading import Place, RequestReader, Shapes, Typed, given
from shared.translate.translation import Target
from shared.wire.json import Json

_INSTRUCTING = ("system", "developer")


class TurnsFromChat:
    def __init__(self, reader: RequestReader, target: Target, calls: CallReader) -> None:
        self._reader = reader
        self._target = target
        self._calls = calls

    def system_and_turns(self, values: list[Json]) -> tuple[list[Json], list[Json]]:
        system: list[Json] = []
        said: list[tuple[str, list[Json]]] = []
        for index, value in enumerate(values):
            place = ("messages", index)
            message = self._reader.read(value, shapes.Message, place)
            blocks = self._message(message, place)
            if message.cache_control and blocks:
                blocks[-1]["cache_control"] = message.cache_control
            if message.role == "assistant":
                said += [("assistant", self._thinking(message) + blocks)] if blocks else []
            elif message.role not in _INSTRUCTING:
                said.append(("user", blocks))
            elif said:
                said.append(("user", [b | {"text": notes.late_instruction(b["text"])} for b in blocks]))
            else:
                system += blocks
        return system, _turns(said, prefill=self._target.traits.prefill)

    def _message(self, message: shapes.Message, place: Place) -> list[Json]:
        known = shapes.USER_PARTS if message.role in ("user", "tool") else shapes.TEXT_PARTS
        blocks = self._content(message.content or message.refusal or "", known, (*place, "content"))
        if message.role == "tool":
            return [self._result(message, blocks, place)]
        if message.role == "assistant":
            blocks += [self._tool_use(call, (*place, "tool_calls")) for call in message.tool_calls or ()]
        return blocks

    def _thinking(self, message: shapes.Message) -> list[Json]:
        """Only reasoning that Anthropic signed can be sent back. Any other is dropped."""
        blocks = thinking_blocks(message.reasoning_details or []) if self._target.reasons else []
        if not blocks:
            drop_reasoning(message, self._reader)
        return blocks

    def _tool_use(self, call: shapes.ToolCall, place: Place) -> Json:
        call_id, called = self._calls.call(call, place)
        arguments = wrap_input(called.input) if isinstance(called, shapes.CalledCustom) else called.arguments
        block = {
            "type": "tool_use",
            "id": call_id,
            "name": called.name,
            "input": arguments if isinstance(arguments, dict) else tool_input(arguments or ""),
        }
        return with_cache_control(block, call.cache_control)

    def _result(self, message: shapes.Message, blocks: list[Json], place: Place) -> Json:
        call_id, _ = self._calls.result(message, place)
        result: Json = {"type": "tool_result", "tool_use_id": call_id}
        for block in blocks:  # only the result as a whole can be a breakpoint
            with_cache_control(result, block.pop("cache_control", None))
        if blocks:
            result["content"] = as_content(blocks)
        return result

    def _content(self, content: shapes.Content, known: Shapes, place: Place) -> list[Json]:
        if isinstance(content, str):
            return _text(content)
        blocks = []
        for index, value in enumerate(content):
            part = self._reader.read_one_of(value, known, (*place, index))
            if isinstance(part, shapes.Part):
                blocks += [
                    with_cache_control(block, part.cache_control)
                    for block in self._part(part, (*place, index))
                ]
            elif known is shapes.USER_PARTS:
                blocks += _text(notes.left_out(f"Content of type {part.type}"))
        return blocks

    def _part(self, part: Typed, place: Place) -> list[Json]:
        match part:
            case shapes.Text(text=text) | shapes.Refusal(refusal=text):
                return _text(text)
            case shapes.Image(image_url=str(url) | shapes.Url(url=url)):
                return [_image(url, (*place, "image_url"))]
            case shapes.File():
                return self._file(part.file.file_data, part.file.filename, (*place, "file"))
            case shapes.DocumentUrl():
                return self._file(part.document_url, None, (*place, "document_url"))
        return []

    def _file(self, file: str, name: str | None, place: Place) -> list[Json]:
        match read_file(file, name, place, reads_pdf="pdf" in self._target.capabilities):
            case ImageFile(url):
                return [_image(url, place)]
            case TextFile(text):
                source = {"type": "text", "media_type": "text/plain", "data": text}
            case InlinePdf(data):
                source = {"type": "base64", "media_type": PDF_TYPE, "data": data}
            case LinkedPdf(url):
                source = {"type": "url", "url": url}
            case _:
                self._reader.drop("file")
                return _text(notes.file_left_out(name))
        return [given(type="document", source=source, title=name or None)]


def with_cache_control(block: Json, cache_control: Json | None) -> Json:
    if cache_control:
        block["cache_control"] = cache_control
    return block


def as_content(blocks: list[Json]) -> str | list[Json]:
    """One plain text block is sent as a string, and anything else as the list."""
    return blocks[0]["text"] if len(blocks) == 1 and blocks[0].keys() == {"type", "text"} else blocks


def _text(text: str) -> list[Json]:
    """Anthropic refuses a text block that is empty or all white space."""
    return [{"type": "text", "text": text}] if text and not text.isspace() else []


def _image(url: str, place: Place) -> Json:
    if not url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": url}}
    media_type, data = read_image(url, place)
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def _turns(said: list[tuple[str, list[Json]]], *, prefill: bool) -> list[Json]:
    """Merges messages into turns that alternate, begin with the user and have tool results first."""
    turns: list[Json] = []
    for role, run in groupby([("user", []), *said], itemgetter(0)):
        blocks = [block for _, blocks in run for block in blocks]
        blocks.sort(key=lambda block: block["type"] != "tool_result")
        turns.append({"role": role, "content": blocks or _text(notes.NO_CONTENT)})
    last = turns[-1]["content"][-1]
    if turns[-1]["role"] == "assistant" and last["type"] == "text":
        last["text"] = last["text"].rstrip()  # Anthropic refuses a prefill that ends in white space
        if not prefill:
            turns.append({"role": "user", "content": _text(notes.CONTINUE)})
    return turns
