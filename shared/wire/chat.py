"""OpenAI's chat completions, and the plain completions that came before them."""

import re
from typing import ClassVar

from shared.billing.pricing import Usage
from shared.catalog.schema import Format
from shared.wire.chat_reading import cites_the_web, holds_error, usage_in
from shared.wire.chat_stream import ChatStream
from shared.wire.format import ApiFormat, RouteOptions
from shared.wire.json import Json, as_object, objects_in
from shared.wire.request import positive_integer
from shared.wire.usage import tiers_in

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

    def _failed(self, answer: Json) -> bool:
        return holds_error(answer)

    def _usage(self, answer: Json) -> Usage | None:
        messages = (as_object(choice.get("message")) for choice in objects_in(answer["choices"]))
        return usage_in(answer, tiers_in(answer), cited=any(map(cites_the_web, messages)))


class Completions(Chat):
    name = "completions"
    path = "/completions"
    limit_fields = ("max_tokens",)

    def default_limit(self) -> int:
        return _COMPLETIONS_DEFAULT_LIMIT

    def choices(self, request: Json) -> int:
        """Each prompt of a batch gets its own choices."""
        prompt = request.get("prompt")
        batch = len(prompt) if isinstance(prompt, list) and prompt and not isinstance(prompt[0], int) else 1
        return batch * super().choices(request)


CHAT = Chat()
COMPLETIONS = Completions()
