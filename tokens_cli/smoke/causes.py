"""What an unexpected answer says about a deployment."""

import httpx

_BY_CODE = {
    "upstream_auth_error": "The provider refused the credential. Check `tokens secrets list` and your "
    "balance there. Bedrock needs the stack's parameter AllowBedrock=true, and an administrator must have "
    "called a third party's model once, which subscribes the account to it.",
    "no_upstream_available": "No route is usable: most likely its provider's secret is not set. "
    "See `tokens secrets list`. A changed secret takes a minute to be read.",
    "upstream_unreachable": "The provider's base_url in the catalog cannot be reached.",
    "upstream_timeout": "The provider did not answer in time. Try another model with --model.",
    "upstream_error": "The provider failed, or does not know the route's model id or path.",
    "rate_limit_exceeded": "The provider is limiting your account, or it is out of credit.",
    "invalid_request": "The provider rejected the request. Check the route's model id and `speaks`.",
    "model_not_found": "A new catalog takes 30 s to be served.",
    "invalid_api_key": "The key was just made, so this URL probably leads to another stack.",
    "admission_error": "The function cannot use the table. Its log names the error.",
    "internal_error": "The function crashed or was throttled. See its log, and Lambda's concurrency quota.",
}
_NOT_OURS = {
    403: "API Gateway has no such stage or route. The URL must end in the stage (/live), and a custom "
    "domain must point at the stack's DomainTarget.",
    404: "This URL is not a gateway's base URL.",
}
BUFFERED = (
    "Each inference event in template.yaml needs exactly `ResponseTransferMode: RESPONSE_STREAM`. "
    "A proxy or CDN in front may buffer too, and `sam local` always does."
)
CUT_OFF = (
    "Check that the API is REGIONAL, that its events have `TimeoutInMillis: 900000`, "
    "the function's Timeout, and any proxy or CDN in front."
)
STOPPED = "The host may stop a request when its caller leaves. See its log."
UNREACHABLE = "Check the URL. A custom domain needs a DNS record that points at the stack's DomainTarget."


class Fault(Exception):
    """A check failed. The message says what was seen, and the likely cause."""


def unexpected(response: httpx.Response) -> Fault:
    status = response.status_code
    try:
        error = response.json()["error"]
        seen, cause = f"{status} {error['code']}: {error['message']}", _BY_CODE.get(error["code"], "")
    except (ValueError, KeyError, TypeError):
        seen = f"{status}, and not the gateway's answer."
        cause = _NOT_OURS.get(status, "Something in front of the gateway answered, or its function crashed.")
    request_id = response.headers.get("x-tokens-request-id")
    return Fault(" ".join(filter(None, [seen, cause, request_id and f"Request {request_id}."])))
