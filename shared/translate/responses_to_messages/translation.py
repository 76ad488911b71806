"""Responses to chat, then chat to Messages."""

from functools import partial

from shared.translate.chain import Chain
from shared.translate.chat_to_messages.translation import ChatToMessages
from shared.translate.responses_to_chat.translation import ResponsesToChat

_CALLERS_NAMES = {"reasoning_effort": "reasoning", "response_format": "text.format"}

ResponsesToMessages = partial(Chain, ResponsesToChat, ChatToMessages, _CALLERS_NAMES)
