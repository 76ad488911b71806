"""The interface between the request path and a translator."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Protocol

from shared.catalog.schema import Capability
from shared.catalog.traits import Traits
from shared.wire.json import Json


@dataclass(frozen=True, slots=True)
class Target:
    """What a translator may know of the model that will answer."""

    model: str  # the provider's own id
    capabilities: Collection[Capability] = ()
    cache_breakpoints: bool = False
    provider: str = ""  # its name in the catalog
    traits: Traits = field(default_factory=Traits)
    # Whether the chat request will be translated again. If so, it may contain what no chat provider takes:
    # a PDF by URL, and images and files inside a tool message.
    chained: bool = False

    @property
    def reasons(self) -> bool:
        return "reasoning" in self.capabilities


class StreamTranslator(Protocol):
    """Turns a provider's decoded events into the caller's. It never sees errors, pings or `[DONE]`."""

    def feed(self, event: Json) -> list[Json]:
        """The events that can be sent now."""

    def finish(self) -> list[Json]:
        """The closing events, once the provider's stream has ended well."""


class Translation(Protocol):
    """Translates one request to another format, and its answer back.

    It is built before anything is held, so a malformed request raises `invalid_request` and costs nothing.
    Answers name the model that the caller asked for.
    """

    @property
    def dropped(self) -> Collection[str]:
        """The fields of the request that were left out. Complete once `request` has been called."""

    def request(self, output_limit: int | None) -> Json:
        """The provider's request, with the output limit that the hold covers."""

    def answer(self, answer: Json) -> Json: ...

    def stream(self) -> StreamTranslator: ...


Translator = Callable[[Json, Target], Translation]
