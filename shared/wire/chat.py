"""OpenAI's chat completions, and the plain completions that came before them."""

import re
from typing import ClassVar

from shared.catalog.schema import Format
from shared.wire.as_events import chat_events
from shared.wire.chat_reading import failed_choice, is_error, meter_choice
from shared.wire.chat_stream import ChatStream
from shared.wire.failures import ProviderFailure, unreadable
from shared.wire.format import ApiFormat, RouteOptions
from shared.wire.json import Json, as_object, objects_in
from shared.wire.request import positive_integer
from shared.wire.usage import chat_usage, openai_usage_in, tiers_in
from shared.wire.usage_meter import UsageMeter

_REASONING_MODEL = re.compile(r"(^|[/.:])(o[1-9]\d*($|[-:])|gpt-([5-9]|[12]\d)(?!\d))", re.IGNORECASE)
_COMPLETIONS_DEFAULT_LIMIT = 16


def takes_reasoning_parameters(model_id: str) -> bool:
    """The o-series, and GPT-5 or later. Azure's `gpt-35-turbo` is neither."""
    return _REASONING_MODEL.search(model_id) is not None


class Chat(ApiFormat):
    name: ClassVar[Format] = "chat"
    path = "/chat/completions"
    answer_field = "choices"
    limit_fields: ClassVar[tuple[str, ...]] = ("max_completion_tokens", "max_tokens")
    stream = ChatStream
    _no_output: ClassVar[Json] = {"message": {"role": "assistant", "content": ""}}

    def choices(self, request: Json) -> int:
        """`best_of` pays for the choices that it discards."""
        return max(positive_integer(request, field) or 1 for field in ("n", "best_of"))

    def fit(self, request: Json, options: RouteOptions) -> Json:
        fitted = super().fit(request, options)
        if fitted.get("stream"):
            fitted["stream_options"] = as_object(fitted.get("stream_options")) | {"include_usage": True}
        if fitted.get("store"):
            fitted["store"] = False
        if options.reasoning_parameters and self.name == "chat":
            if "max_tokens" in fitted:
                fitted["max_completion_tokens"] = fitted.pop("max_tokens")
            for field in ("temperature", "top_p"):
                if fitted.get(field, 1) != 1:
                    del fitted[field]
        return fitted

    def as_events(self, answer: Json) -> list[Json]:
        return chat_events(answer)

    def _meter(self, answer: Json, meter: UsageMeter) -> None:
        for choice in objects_in(answer.get("choices")):
            meter_choice(choice, as_object(choice.get("message")), meter)
        meter.service_tiers = tiers_in(answer)
        meter.record(openai_usage_in(answer))

    def _failure(self, answer: Json, meter: UsageMeter) -> ProviderFailure | None:
        report = answer if is_error(answer) else failed_choice(answer)
        return None if report is None else ProviderFailure(report)

    def _repaired(self, answer: Json, meter: UsageMeter) -> Json:
        choices = objects_in(answer["choices"])
        if not choices and not meter.is_exact:
            raise unreadable()
        for choice in choices:
            if message := as_object(choice.get("message")):
                choice.pop("delta", None)  # Perplexity sends an empty one beside the message
            if message.get("tool_calls") and choice.get("finish_reason") == "stop":
                choice["finish_reason"] = "tool_calls"
        answer["choices"] = choices or [{"index": 0, **self._no_output, "finish_reason": "stop"}]
        return answer if meter.is_exact else answer | {"usage": chat_usage(meter.usage())}


class Completions(Chat):
    name = "completions"
    path = "/completions"
    limit_fields = ("max_tokens",)
    _no_output: ClassVar[Json] = {"text": ""}

    def default_limit(self) -> int:
        return _COMPLETIONS_DEFAULT_LIMIT

    def choices(self, request: Json) -> int:
        """Each prompt of a batch gets its own choices."""
        prompt = request.get("prompt")
        batch = len(prompt) if isinstance(prompt, list) and prompt and not isinstance(prompt[0], int) else 1
        return batch * super().choices(request)


CHAT = Chat()
COMPLETIONS = Completions()
