"""Two translations in a row, for a pair of formats that has no translator of its own. Chat is in between."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from shared.translate.translation import StreamTranslator, Target, Translator
from shared.wire.json import Json


class Chain:
    def __init__(
        self,
        to_chat: Translator,
        from_chat: Translator,
        callers_names: Mapping[str, str],
        body: Json,
        target: Target,
    ) -> None:
        """`callers_names` maps a chat field that `from_chat` may drop to the caller's name for it."""
        self._first = to_chat(body, replace(target, chained=True))
        chat = self._first.request(None) | {"stream_options": {"include_usage": True}}
        self._second = from_chat(chat, target)
        self._callers_names = callers_names

    @property
    def dropped(self) -> Collection[str]:
        second = (self._callers_names.get(name, name) for name in self._second.dropped)
        return list(dict.fromkeys([*self._first.dropped, *second]))

    def request(self, output_limit: int | None) -> Json:
        return self._second.request(output_limit)

    def answer(self, answer: Json) -> Json:
        return self._first.answer(self._second.answer(answer))

    def stream(self) -> StreamTranslator:
        return _ChainedStream(self._second.stream(), self._first.stream())


class _ChainedStream:
    def __init__(self, to_chunks: StreamTranslator, from_chunks: StreamTranslator) -> None:
        self._to_chunks = to_chunks
        self._from_chunks = from_chunks

    def feed(self, event: Json) -> list[Json]:
        return self._pass_on(self._to_chunks.feed(event))

    def finish(self) -> list[Json]:
        return self._pass_on(self._to_chunks.finish()) + self._from_chunks.finish()

    def _pass_on(self, chunks: list[Json]) -> list[Json]:
        return [event for chunk in chunks for event in self._from_chunks.feed(chunk)]
