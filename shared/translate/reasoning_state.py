"""A chat provider's reasoning, encoded as a token that the caller keeps and sends back.

Providers demand their reasoning again on the next turn of a tool loop, each in a field of its own, and
the gateway stores nothing. The token is not secret and not signed: it holds only what the caller could
have sent on a native route.
"""

from collections.abc import Iterable
from io import StringIO
from typing import Literal

import msgspec
from msgspec import Struct

from shared.translate.chat_answer import CallFragment, ChatMessage, joined_text
from shared.translate.names import pack, unpack
from shared.translate.reasoning_details import ReasoningDetails, detail_text
from shared.wire.json import Json, encode

_PREFIX = "tokens.1."


Field = Literal["reasoning_content", "reasoning", "content"]


class _State(Struct, omit_defaults=True):
    model: str  # another model may reject these fields, and cannot use them
    field: Field | None = None  # where the text came
    text: str = ""
    details: list[Json] = []  # OpenRouter's
    extra_content: Json | None = None  # Gemini's, on the message
    call_extras: dict[str, Json] = {}  # Gemini's, by call id


class ReasoningState:
    """Gathers the reasoning of one answer.

    `keeps_text` is for a caller who will not send the text back. With no tools there is no loop and
    nothing to keep: `keeps_details=False` then holds memory constant, however long the model thinks.
    """

    def __init__(self, model: str, *, keeps_text: bool = False, keeps_details: bool = True) -> None:
        self._model = model
        self._keeps_text = keeps_text
        self._keeps_details = keeps_details
        self._state: _State | None = None
        self._text = StringIO()
        self._details = ReasoningDetails()

    def read(self, reply: ChatMessage) -> str:
        """The reasoning text that this message or delta adds."""
        field, text = _reasoning_text(reply)
        if text:
            self._gathered().field = field
            if self._keeps_text:
                self._text.write(text)
        if reply.extra_content:
            self._gathered().extra_content = reply.extra_content
        if reply.reasoning_details:
            if self._keeps_details:
                self._details.add(reply.reasoning_details)
            if not self._gathered().field:
                return "".join(map(detail_text, reply.reasoning_details))
        return text

    def read_call(self, call_id: str, call: CallFragment) -> None:
        if call.extra_content:
            self._gathered().call_extras[call_id] = call.extra_content

    def take_token(self) -> str:
        """What was gathered since the last seal. Empty when that is nothing."""
        if (state := self._state) is None:
            return ""
        state.text, state.details = self._text.getvalue(), self._details.whole()
        self._state, self._text, self._details = None, StringIO(), ReasoningDetails()
        return _PREFIX + pack(encode(state))

    def _gathered(self) -> _State:
        self._state = self._state or _State(self._model)
        return self._state


def restore(message: Json, tokens: Iterable[tuple[str, str]], model: str) -> bool:
    """Puts tokens, each with the text shown beside it, back on a finished chat assistant message.

    False if any was left out: it is another model's, damaged, or not a token at all.
    """
    opened = [(_open(token), text) for token, text in tokens]
    states = [(state, text) for state, text in opened if state and state.model == model]
    if details := [detail for state, _ in states for detail in state.details]:
        message["reasoning_details"] = ReasoningDetails().add(details).whole()
    if field := next((state.field for state, _ in states if state.field), None):
        _put_text(message, field, "".join(state.text or text for state, text in states if state.field))
    call_extras: dict[str, Json] = {}
    for state, _ in states:
        call_extras |= state.call_extras
        if state.extra_content:
            message["extra_content"] = state.extra_content
    for call in message.get("tool_calls", ()):
        if call["id"] in call_extras:
            call["extra_content"] = call_extras[call["id"]]
    return len(states) == len(opened)


def is_ours(token: object) -> bool:
    return isinstance(token, str) and token.startswith(_PREFIX)


def _reasoning_text(reply: ChatMessage) -> tuple[Field | None, str]:
    if reply.reasoning_content:
        return "reasoning_content", reply.reasoning_content
    if reply.reasoning:
        return "reasoning", reply.reasoning
    if isinstance(reply.content, list):  # Mistral's
        return "content", "".join(joined_text(part.thinking) for part in reply.content)
    return None, ""


def _put_text(message: Json, field: Field, text: str) -> None:
    if field != "content":
        message[field] = text
        return
    said = [{"type": "text", "text": message["content"]}] if message.get("content") else []
    message["content"] = [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}, *said]


def _open(token: str) -> _State | None:
    if not is_ours(token):
        return None
    try:
        return msgspec.json.decode(unpack(token.removeprefix(_PREFIX)), type=_State)
    except (ValueError, RecursionError):
        return None
