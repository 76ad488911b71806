"""Estimates what a request can cost, counts its prompt if that matters, and holds the amount."""

from dataclasses import dataclass
from functools import partial

from shared.billing.quick_decision import CountNeeded
from shared.estimate.prompt import Prompt
from shared.gateway.billing import Admission, Caller, SentHold
from shared.gateway.counting import InputCounter
from shared.gateway.estimating import quick_estimate
from shared.gateway.gateway import Gateway
from shared.gateway.model_request import ModelRequest
from shared.wire.bounds import Bounds
from shared.wire.usage_meter import ExpectedUsage


@dataclass(frozen=True, slots=True)
class Held:
    admission: Admission
    bounds: Bounds  # what the provider must be sent, so that its bill stays within the hold
    expected: ExpectedUsage


async def hold(
    gateway: Gateway,
    counter: InputCounter,
    caller: Caller,
    request: ModelRequest,
    request_id: str,
    ends_at: float,
) -> Held:
    """Raises the refusal, if the request is not admitted. Otherwise the hold must be settled."""
    billing, catalog, alias = gateway.billing, request.catalog, request.alias
    prompt = Prompt(request.api_format.name, request.body, request.parts)
    estimate = quick_estimate(request, prompt)
    _ = request.calls[0].translation  # making it refuses a malformed request before anything is held

    sent: list[SentHold] = []
    admit = partial(billing.admit, caller, request_id, catalog, alias, deadline=ends_at, sent=sent)
    try:
        admission = await gateway.in_thread_uncancelled(admit, estimate)
    except CountNeeded:
        await gateway.in_thread(billing.count, caller, catalog, alias, "counted")
        estimate = estimate.with_input(await counter.count(request.calls, prompt))
        admission = await gateway.in_thread_uncancelled(admit, estimate)

    approval = admission.approval
    most_output = (approval.output_limit + estimate.unlimited_output_tokens) * estimate.choices
    return Held(
        admission,
        Bounds(approval.output_limit, approval.tool_uses),
        ExpectedUsage(estimate.likely_input_tokens, most_output),
    )
