"""Ids as a Messages caller sees them."""

from shared.translate.names import is_portable, made_up_id, pack, unpack

_PACKED = "toolu_packed_"


def message_id(completion_id: str | None) -> str:
    return f"msg_{completion_id}" if completion_id else made_up_id("msg_")


def tool_use_id(call_id: str) -> str:
    """Encodes an id like `functions.Bash:0`, which Anthropic would refuse on a later turn.

    The encoding can be reversed, because the provider that made the id wants it back unchanged.
    """
    return call_id if is_portable(call_id) else _PACKED + pack(call_id.encode())


def call_id(tool_use_id: str) -> str:
    if not tool_use_id.startswith(_PACKED):
        return tool_use_id
    try:
        return unpack(tool_use_id.removeprefix(_PACKED)).decode()
    except ValueError:  # the caller made this id, and it happens to have our prefix
        return tool_use_id
