"""Every way in which the gateway refuses or fails a caller's request."""

from typing import Literal

Code = Literal[
    "invalid_request",
    "endpoint_not_supported_for_model",
    "context_length_exceeded",
    "content_filter",
    "missing_api_key",
    "invalid_api_key",
    "no_funding",
    "insufficient_credits",
    "outstanding_debt",
    "key_inactive",
    "key_expired",
    "account_suspended",
    "model_not_allowed_on_key",
    "tier_permission_denied",
    "monthly_spend_cap_exceeded",
    "model_not_found",
    "unsupported_endpoint",
    "request_entity_too_large",
    "rate_limited",
    "concurrency_limit",
    "window_exhausted",
    "model_limit_reached",
    "rate_limit_exceeded",
    "internal_error",
    "upstream_error",
    "upstream_unreachable",
    "upstream_auth_error",
    "no_upstream_available",
    "admission_error",
    "upstream_timeout",
]

_CODES_BY_STATUS: dict[int, tuple[Code, ...]] = {
    400: ("invalid_request", "endpoint_not_supported_for_model", "context_length_exceeded", "content_filter"),
    401: ("missing_api_key", "invalid_api_key"),
    402: ("no_funding", "insufficient_credits", "outstanding_debt"),
    403: (
        "key_inactive",
        "key_expired",
        "account_suspended",
        "model_not_allowed_on_key",
        "tier_permission_denied",
        "monthly_spend_cap_exceeded",
    ),
    404: ("model_not_found", "unsupported_endpoint"),
    413: ("request_entity_too_large",),
    429: (
        "rate_limited",
        "concurrency_limit",
        "window_exhausted",
        "model_limit_reached",
        "rate_limit_exceeded",
    ),
    500: ("internal_error",),
    502: ("upstream_error", "upstream_unreachable", "upstream_auth_error"),
    503: ("no_upstream_available", "admission_error"),
    504: ("upstream_timeout",),
}
STATUS: dict[Code, int] = {code: status for status, codes in _CODES_BY_STATUS.items() for code in codes}


class GatewayError(Exception):
    """An error for the caller. The message says what happened and what to do, in our own words."""

    def __init__(
        self,
        code: Code,
        message: str,
        *,
        param: str | None = None,
        retry_after_s: int | None = None,
        status: int | None = None,
        should_retry: bool = True,
    ) -> None:
        super().__init__(message)
        self.code: Code = code
        self.message = message
        self.param = param
        self.retry_after_s = retry_after_s
        self.status = status or STATUS[code]
        self.should_retry = should_retry  # False sends `x-should-retry: false`, which the SDKs obey
