"""The kinds of output item, each with the events that open, extend and close it."""

from abc import ABC, abstractmethod
from io import StringIO

from shared.translate.arguments import tool_input
from shared.translate.custom_tools import unwrap_input
from shared.translate.responses_to_chat.own_items import item_id
from shared.translate.responses_to_chat.tools import DeclaredTool
from shared.wire.json import Json


class OutputItem(ABC):
    """Each item collects one text from its deltas: the answer, the reasoning or a call's arguments."""

    id_prefix: str

    def __init__(self, index: int) -> None:
        self.final: Json | None = None
        self._index = index
        self._id = item_id(self.id_prefix)
        self._text = StringIO()

    @property
    def text(self) -> str:
        return self._text.getvalue()

    def open(self) -> list[Json]:
        item = {"id": self._id, "status": "in_progress", **self._fields(None)}
        return [{"type": "response.output_item.added", "output_index": self._index, "item": item}]

    def extend(self, text: str) -> list[Json]:
        is_first = not self._text.tell()
        self._text.write(text)
        return self._deltas(text, is_first)

    def close(self, status: str = "completed") -> list[Json]:
        text = self.text
        self.final = {"id": self._id, "status": status, **self._fields(text)}
        done = {"type": "response.output_item.done", "output_index": self._index, "item": self.final}
        return [*self._endings(text), done]

    def _event(self, kind: str, **fields: object) -> Json:
        return {"type": f"response.{kind}", "item_id": self._id, "output_index": self._index, **fields}

    @abstractmethod
    def _fields(self, text: str | None) -> Json:
        """The item's own fields. `text` is None when the item is first announced."""

    def _deltas(self, text: str, is_first: bool) -> list[Json]:
        return []

    def _endings(self, text: str) -> list[Json]:
        return []


class MessageItem(OutputItem):
    id_prefix = "msg"

    def _part(self, text: str) -> Json:
        return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}

    def _fields(self, text: str | None) -> Json:
        return {"type": "message", "role": "assistant", "content": [self._part(text)] if text else []}

    def _deltas(self, text: str, is_first: bool) -> list[Json]:
        delta = self._text_event("delta", text)
        if is_first:
            return [self._event("content_part.added", content_index=0, part=self._part("")), delta]
        return [delta]

    def _endings(self, text: str) -> list[Json]:
        part_done = self._event("content_part.done", content_index=0, part=self._part(text))
        return [self._text_event("done", text), part_done]

    def _text_event(self, stage: str, text: str) -> Json:
        event = self._event(f"output_text.{stage}", content_index=0, logprobs=[])
        event["delta" if stage == "delta" else "text"] = text
        return event


class RefusalItem(MessageItem):
    def _part(self, text: str) -> Json:
        return {"type": "refusal", "refusal": text}

    def _text_event(self, stage: str, text: str) -> Json:
        event = self._event(f"refusal.{stage}", content_index=0)
        event["delta" if stage == "delta" else "refusal"] = text
        return event


class ReasoningItem(OutputItem):
    """The text goes in `summary`, which is what clients show."""

    id_prefix = "rs"
    token = ""

    def _part(self, text: str) -> Json:
        return {"type": "summary_text", "text": text}

    def _fields(self, text: str | None) -> Json:
        summary = [self._part(text)] if text else []
        return {"type": "reasoning", "summary": summary, "encrypted_content": self.token or None}

    def _deltas(self, text: str, is_first: bool) -> list[Json]:
        delta = self._event("reasoning_summary_text.delta", summary_index=0, delta=text)
        if is_first:
            return [self._event("reasoning_summary_part.added", summary_index=0, part=self._part("")), delta]
        return [delta]

    def _endings(self, text: str) -> list[Json]:
        if not text:
            return []
        return [
            self._event("reasoning_summary_text.done", summary_index=0, text=text),
            self._event("reasoning_summary_part.done", summary_index=0, part=self._part(text)),
        ]


class CallItem(OutputItem):
    def __init__(self, index: int, call_id: str, tool: DeclaredTool) -> None:
        super().__init__(index)
        self._call_id = call_id
        self._naming = {"name": tool.name} | ({"namespace": tool.namespace} if tool.namespace else {})


class FunctionCallItem(CallItem):
    id_prefix = "fc"

    def close(self, status: str = "completed") -> list[Json]:
        no_arguments = status == "completed" and not self.text.strip()
        return (self.extend("{}") if no_arguments else []) + super().close(status)

    def _fields(self, text: str | None) -> Json:
        return {"type": "function_call", "call_id": self._call_id, **self._naming, "arguments": text or ""}

    def _deltas(self, text: str, is_first: bool) -> list[Json]:
        return [self._event("function_call_arguments.delta", delta=text)]

    def _endings(self, text: str) -> list[Json]:
        return [self._event("function_call_arguments.done", name=self._naming["name"], arguments=text)]


class CustomCallItem(CallItem):
    """The input comes in one delta, since it cannot be unwrapped until the JSON around it is complete."""

    id_prefix = "ctc"

    def _fields(self, text: str | None) -> Json:
        given = unwrap_input(text or "")
        return {"type": "custom_tool_call", "call_id": self._call_id, **self._naming, "input": given}

    def _endings(self, text: str) -> list[Json]:
        given = unwrap_input(text)
        return [
            self._event("custom_tool_call_input.delta", delta=given),
            self._event("custom_tool_call_input.done", input=given),
        ]


class SearchCallItem(CallItem):
    id_prefix = "tsc"

    def _fields(self, text: str | None) -> Json:
        return {
            "type": "tool_search_call",
            "call_id": self._call_id,
            "execution": "client",
            "arguments": tool_input(text or ""),
        }


CALLS: dict[str, type[CallItem]] = {
    "function": FunctionCallItem,
    "custom": CustomCallItem,
    "tool_search": SearchCallItem,
}
