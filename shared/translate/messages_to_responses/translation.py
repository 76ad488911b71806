"""Messages to chat, then chat to Responses."""

from functools import partial

from shared.translate.chain import Chain
from shared.translate.chat_to_responses.translation import ChatToResponses
from shared.translate.messages_to_chat.translation import MessagesToChat

_CALLERS_NAMES = {"reasoning_content": "thinking", "reasoning_details": "thinking"}

MessagesToResponses = partial(Chain, MessagesToChat, ChatToResponses, _CALLERS_NAMES)
