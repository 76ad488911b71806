"""What the request path asks of a wire format. The defaults are those of OpenAI's formats."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from shared.billing.pricing import Usage
from shared.catalog.schema import Format
from shared.errors import GatewayError
from shared.wire.errors import openai_error
from shared.wire.failures import ProviderFailure, unreadable
from shared.wire.json import Json, as_object, decode, encode
from shared.wire.request import positive_integer
from shared.wire.sse import named
from shared.wire.usage_meter import UsageMeter, characters_in

# A provider may obey any of these in any format, and prefer it to the limit that was held.
LIMIT_FIELDS = ("max_completion_tokens", "max_tokens", "max_output_tokens", "max_new_tokens", "n_predict")
# Where providers account for an answer. Any other field may hold the caller's own data, whatever its names.
_ACCOUNTS = ("usage", "usage_breakdown", "x_groq")


@dataclass(frozen=True, slots=True)
class RouteOptions:
    """What must change in a request before one route gets it."""

    model: str  # the provider's own id
    output_limit: int | None
    reasons: bool = False
    reasoning_parameters: bool = False  # the o-series' rules


class Stream(ABC):
    """One streamed answer: it meters a provider's events, and words events for a caller.

    On a native route one instance does both. A translation has one of each format.
    """

    terminator: ClassVar[bytes] = b""

    def __init__(self, request: Json, usage_meter: UsageMeter) -> None:
        self.alias: str = request["model"]
        self.usage_meter = usage_meter
        self.ended = False  # nothing more is worth reading
        self.failure: ProviderFailure | None = None

    @abstractmethod
    def read(self, name: bytes, data: bytes) -> bytes:
        """Meters one event, and returns what a caller of this format can be sent now."""

    @property
    @abstractmethod
    def complete(self) -> bool:
        """Whether the answer is whole, should the provider send no more."""

    @abstractmethod
    def ending(self, usage: Usage) -> bytes:
        """The end of a complete answer, which waits for the settlement."""

    @abstractmethod
    def failing(self, error: GatewayError, request_id: str) -> bytes:
        """The end of any other."""

    def ping(self) -> bytes:
        """What fills a silence."""
        return b": ping\n\n"

    def missing_report(self, usage: Usage) -> list[Json]:
        """The events that would have reported this usage, where the provider sent none."""
        return []

    def frame(self, event: Json) -> bytes:
        return named(event["type"].encode(), encode(event))


class ApiFormat(ABC):
    name: ClassVar[Format]
    path: ClassVar[str]  # below a base URL
    answer_field: ClassVar[str]  # every answer has it
    limit_fields: ClassVar[tuple[str, ...]] = ()  # the format's own
    max_answer_bytes: ClassVar[int] = 32 * 2**20
    stream: ClassVar[type[Stream] | None] = None

    def output_limit(self, request: Json) -> int | None:
        """The caller's: the first that is set, under the format's own names before any other."""
        if not self.limit_fields:
            return None
        limits = [positive_integer(request, field) for field in (*self.limit_fields, *LIMIT_FIELDS)]
        return next(filter(None, limits), None)

    def default_limit(self) -> int | None:
        """What the format itself implies where the caller sets no limit."""
        return None

    def choices(self, request: Json) -> int:
        """How many times the output limit may be spent."""
        return 1

    def fit(self, request: Json, options: RouteOptions) -> Json:
        """The provider's request. It has one limit at most, under one of the format's own names."""
        fitted = {name: value for name, value in request.items() if name not in LIMIT_FIELDS}
        fitted["model"] = options.model
        if options.output_limit:
            used = (field for field in self.limit_fields if request.get(field) is not None)
            fitted[next(used, self.limit_fields[-1])] = options.output_limit
        return fitted

    def read_answer(self, body: bytes | bytearray) -> Json:
        """An unstreamed answer. Some providers send their failures with a 200."""
        answer = self._decode(body)
        if self._failed(answer):
            raise ProviderFailure(answer)
        if answer.get(self.answer_field) is None:
            raise unreadable()
        return answer

    def meter(self, answer: Json, usage_meter: UsageMeter) -> None:
        usage_meter.report(self._usage(answer), final=True)
        if not usage_meter.final:
            usage_meter.wrote(characters_in(answer[self.answer_field]))

    def present(self, answer: Json, request: Json) -> Json:
        """A provider's answer as a caller of the same format gets it."""
        return under_alias(answer, request["model"])

    def error_body(self, error: GatewayError, request_id: str) -> Json:
        return openai_error(error, request_id)

    def _decode(self, body: bytes | bytearray) -> Json:
        return as_object(decode(body))

    def _failed(self, answer: Json) -> bool:
        return bool(answer.get("error"))

    @abstractmethod
    def _usage(self, answer: Json) -> Usage | None: ...


def under_alias(answer: Json, alias: str) -> Json:
    return for_caller(answer, alias) | {"model": alias}


def for_caller(event: Json, alias: str) -> Json:
    """What the operator pays, and for which model, is not the caller's business."""
    return {
        name: _accounts_for_caller(value, alias) if name in _ACCOUNTS else value
        for name, value in event.items()
        if not _is_cost(name)
    }


def _accounts_for_caller(value: object, alias: str) -> object:
    if isinstance(value, list):
        return [_accounts_for_caller(item, alias) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: alias if name == "model" and inner else _accounts_for_caller(inner, alias)
        for name, inner in value.items()
        if not _is_cost(name)
    }


def _is_cost(name: str) -> bool:
    return "cost" in name or "price" in name or name in ("is_byok", "billing")
