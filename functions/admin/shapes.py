"""Types and helpers that the admin API's requests and answers share."""

from typing import Annotated, Generic, TypeVar

from fastapi import Query, Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from shared.billing.money import usd_text
from shared.billing.periods import iso

T = TypeVar("T")

_MARGIN_MS = 5000


def _decimal_text(value: object) -> object:
    if isinstance(value, float):
        raise ValueError('Send an amount as a string, like "12.50": a JSON number may not be exact')
    return str(value) if type(value) is int else value


Amount = Annotated[str, BeforeValidator(_decimal_text), Field(examples=["12.50"])]
Reference = Annotated[
    str, Field(description="Yours, such as a payment's id. A call that repeats it changes nothing.")
]
After = Annotated[str | None, Query(max_length=500, description="The `next` of the page before.")]
Since = Annotated[str | None, Query(description="A UTC day or a time.")]
Until = Annotated[str | None, Query(description="The last UTC day, or a time to stop before.")]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Body(BaseModel):
    """An unknown field is refused, since a misspelt limit would otherwise be no limit."""

    # With a length to check, pydantic also refuses text that is not valid Unicode.
    model_config = ConfigDict(extra="forbid", strict=True, str_max_length=10_000)


class Page(BaseModel, Generic[T]):
    data: list[T]
    next: str | None = None


def usd_or_none(nanos: int | None) -> str | None:
    return None if nanos is None else usd_text(nanos)


def iso_or_none(seconds: float | None) -> str | None:
    return None if seconds is None else iso(seconds)


def out_of_time(request: Request) -> bool:
    """Whether to answer now, before Lambda and API Gateway give up."""
    context = request.scope.get("aws.context")
    return context is not None and context.get_remaining_time_in_millis() < _MARGIN_MS
