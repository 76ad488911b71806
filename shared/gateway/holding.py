"""Estimates what a request can cost, and holds that amount."""

from dataclasses import dataclass, replace

from shared.billing.pricing import Estimate
from shared.gateway.billing import Admission, Caller
from shared.gateway.gateway import Gateway
from shared.gateway.model_request import ModelRequest
from shared.wire.bounds import Bounds
from shared.wire.estimate import estimate_usage
from shared.wire.isolation import check_server_tools
from shared.wire.usage_meter import ExpectedUsage


@dataclass(frozen=True, slots=True)
class Held:
    admission: Admission
    bounds: Bounds  # what the provider must be sent, so that its bill stays within the hold
    expected: ExpectedUsage


async def hold(
    gateway: Gateway, caller: Caller, request: ModelRequest, request_id: str, ends_at: float
) -> Held:
    """Raises the refusal, if the request is not admitted. Otherwise the hold must be settled."""
    estimate = _estimate(request)
    admission = await gateway.in_thread_uncancelled(
        gateway.billing.admit, caller, request_id, request.catalog, request.alias, estimate, ends_at
    )
    limit = admission.approval.output_limit
    return Held(
        admission, Bounds(limit), ExpectedUsage(estimate.likely_input_tokens, limit * estimate.choices)
    )


def _estimate(request: ModelRequest) -> Estimate:
    estimate = estimate_usage(request.api_format, request.body, request.parts, request.model)
    if estimate.output_limit is not None:
        least = max(call.least_output_limit for call in request.calls)
        estimate = replace(estimate, output_limit=max(estimate.output_limit, least))
    # Making the translation here refuses a malformed request before anything is held or counted.
    if request.calls[0].translation:
        return replace(estimate, searches=0)
    check_server_tools(request.body)
    return estimate
