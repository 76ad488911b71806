"""What the translator reads of a Responses request. A field that is not named here is reported as dropped."""

from typing import Any, Literal

from msgspec import Struct

from shared.translate.reading import Shapes, Typed
from shared.wire.json import Json

Content = str | list[Json]


class Request(Struct):
    model: str
    input: Content = ""
    instructions: str | None = None
    tools: list[Json] | None = None
    tool_choice: Literal["auto", "none", "required"] | Json | None = None
    parallel_tool_calls: bool | None = None
    reasoning: Json | None = None
    text: Json | None = None
    temperature: int | float | None = None
    top_p: int | float | None = None
    service_tier: str | None = None
    prompt_cache_key: str | None = None
    stream: bool | None = None
    include: list[str] | None = None
    max_output_tokens: Any = None  # the limit that was held is sent in its place
    store: Any = None  # nothing is stored


class ReasoningOptions(Struct):
    effort: str | None = None
    summary: str | None = None


class TextOptions(Struct):
    format: Json | None = None


class Format(Struct):
    type: Literal["text", "json_object", "json_schema"]
    name: str | None = None
    description: str | None = None
    schema: Json | None = None
    strict: bool | None = None


class Text(Typed):
    text: str


class Refusal(Typed):
    refusal: str


class EncryptedArgument(Typed):
    """A tool argument that Codex asked to have encrypted. Only OpenAI's own API encrypts it."""

    encrypted_content: str


class Image(Typed):
    image_url: str
    detail: str | None = None


class File(Typed):
    file_data: str | None = None
    file_url: str | None = None
    filename: str | None = None


class Item(Typed, kw_only=True):
    id: str | None = None
    status: str | None = None


class Message(Item):
    role: Literal["user", "assistant", "system", "developer"]
    content: Content


class AgentMessage(Item):
    """A message between two of Codex's agents. Its text already names the author and recipient."""

    content: Content
    author: Any = None
    recipient: Any = None


class Reasoning(Item):
    encrypted_content: str | None = None
    summary: Any = None  # not needed, since our `encrypted_content` has the text too


class FunctionCall(Item):
    call_id: str
    name: str
    arguments: str
    namespace: str | None = None


class CustomCall(Item):
    call_id: str
    name: str
    input: str
    namespace: str | None = None


class SearchCall(Item):
    arguments: Any = None
    call_id: str | None = None
    execution: str | None = None


class Result(Item):
    output: Content
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None


class CompactionTrigger(Item):
    """Asks for one `compaction` item in place of an answer."""


class MoreTools(Item):
    """Tools that join the conversation partway, some of them as the result of a search."""

    tools: list[Json]
    call_id: str | None = None
    execution: str | None = None
    role: str | None = None


TEXT_PARTS: Shapes = {"input_text": Text, "output_text": Text, "text": Text, "refusal": Refusal}
USER_PARTS: Shapes = {
    **TEXT_PARTS,
    "input_image": Image,
    "input_file": File,
    "encrypted_content": EncryptedArgument,
}
ITEMS: Shapes = {
    "message": Message,
    "agent_message": AgentMessage,
    "reasoning": Reasoning,
    "function_call": FunctionCall,
    "function_call_output": Result,
    "custom_tool_call": CustomCall,
    "custom_tool_call_output": Result,
    "tool_search_call": SearchCall,
    "tool_search_output": MoreTools,
    "compaction_trigger": CompactionTrigger,
    "additional_tools": MoreTools,
}
