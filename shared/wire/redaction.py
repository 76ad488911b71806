"""Removes from a provider's message whatever could be a secret, or could name the operator's account."""

import re

HIDDEN = "[hidden]"

_MAX_LENGTH = 600
_PRIVATE = "|".join(
    (
        r"(https?://|arn:|projects/|/subscriptions/)[^\s'\"`]+",
        r"[\w.+-]+@[\w.-]+\.\w+",  # an email address
        r"\b(sk|gsk|xai|pplx|ak|org|proj|acct|wrkspc)[-_][\w*.-]*[\w*]",  # keys and ids, by their prefixes
        r"\b(?=[\w-]*\d)(?=[\w-]*[a-z0-9]{12})[\w-]{16,}",  # other long ids, UUIDs among them
        r"\b[a-z0-9]{30,}|\b\d{12,}\b|\b\d{1,3}(\.\d{1,3}){3}\b",  # then AWS accounts and IP addresses
    )
)
# The word after one of these is an id or a name if it is quoted, follows a colon, or holds a digit.
_LABELLED = (
    r"\b((?:account|organization|org|project|workspace|team|subscription|tenant|api[ _-]?key|bearer)"
    r"(?:[ _]id)?)(?:\s*[:=]\s*\S+|\s+[`'\"][^`'\"]*[`'\"]|\s+\S*\d\S*)"
)


def redacted(message: str) -> str:
    message = re.sub(_PRIVATE, HIDDEN, " ".join(message.split()), flags=re.IGNORECASE)
    return re.sub(_LABELLED, rf"\1 {HIDDEN}", message, flags=re.IGNORECASE)[:_MAX_LENGTH]
