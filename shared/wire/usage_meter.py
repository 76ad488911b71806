"""What a provider has reported and written so far, and the usage to charge for it."""

from dataclasses import dataclass

from msgspec.structs import replace

from shared.billing.pricing import Usage

CHARACTERS_PER_TOKEN = 4

_TEXT_FIELDS = frozenset(
    {"content", "text", "refusal", "reasoning", "reasoning_content", "thinking", "arguments", "name"}
)


@dataclass(slots=True)
class UsageMeter:
    reported: Usage | None = None
    final: bool = False  # whether `reported` covers the whole answer
    characters: int = 0
    pieces: int = 0  # each is at least one token

    def report(self, usage: Usage | None, *, final: bool, failed: bool = False) -> None:
        """Usage of nothing at all is a placeholder, unless it ends an answer that went well."""
        if usage and (usage.prompt or usage.output or (final and not failed)):
            self.reported, self.final = usage, final

    def wrote(self, characters: int) -> None:
        if characters:
            self.characters += characters
            self.pieces += 1

    def usage(self, likely_input: int, most_output: int, *, failed: bool) -> Usage | None:
        """None for a failure before any output. An estimate, unless `final`, and never above the hold."""
        if self.final:
            return self.reported
        if failed and not self.pieces:
            return None
        known = self.reported or Usage(input=likely_input)
        written = max(self.pieces, -(-self.characters // CHARACTERS_PER_TOKEN))
        return replace(known, output=max(known.output, min(written, most_output)))


def characters_in(value: object, is_text: bool = False) -> int:
    """How much a model wrote in some part of an answer of any format."""
    if isinstance(value, dict):
        return sum(
            len(str(inner)) if name == "input" else characters_in(inner, name in _TEXT_FIELDS)
            for name, inner in value.items()
        )
    if isinstance(value, list):
        return sum(map(characters_in, value))
    return len(value) if is_text and isinstance(value, str) else 0
