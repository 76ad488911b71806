"""Anthropic caches a prompt only up to a breakpoint. Chat callers set none, since OpenAI needs none."""

from shared.wire.json import Json


def add_breakpoints(tools: list[Json], system: list[Json], turns: list[Json]) -> None:
    """Adds at most four breakpoints, which is Anthropic's limit, unless the caller set any.

    The one on the last user turn writes the cache. The one on the user turn before reads what the previous
    request wrote. Without it Anthropic looks back only 20 blocks, and parallel calls can add more than that.
    """
    sections = [tools, system, *(turn["content"] for turn in turns)]
    if any("cache_control" in block for blocks in sections for block in blocks):
        return
    by_user = [turn["content"] for turn in turns if turn["role"] == "user"]
    for blocks in (tools, system, *by_user[-2:]):
        if blocks:
            blocks[-1]["cache_control"] = {"type": "ephemeral"}
