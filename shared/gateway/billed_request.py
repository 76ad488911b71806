"""A request from its hold to its charge. However it ends, it is settled, and before the caller can tell."""

import asyncio
from dataclasses import dataclass

from shared.billing.ledger import Entry, Outcome
from shared.billing.money import usd_text
from shared.billing.pricing import Estimate, Usage
from shared.errors import GatewayError
from shared.gateway.billing import Admission
from shared.gateway.context import RequestContext
from shared.gateway.forwarding import Forwarding
from shared.gateway.gateway import Gateway
from shared.gateway.response_writer import EVENTS
from shared.gateway.settlement import Settlement
from shared.gateway.timing import Deadline, Timing


@dataclass(frozen=True, slots=True)
class BilledRequest:
    gateway: Gateway
    timing: Timing
    deadline: Deadline
    context: RequestContext
    admission: Admission
    estimate: Estimate

    async def run(self, forwarding: Forwarding) -> None:
        context, ending = self.context, b""
        try:
            ending = await self._forward(forwarding)
        except GatewayError as error:
            context.error = error
        except TimeoutError:
            message = "The answer took longer than a request may last. Ask for a shorter one."
            context.error = GatewayError("upstream_timeout", message)
        except asyncio.CancelledError:
            context.error = GatewayError("internal_error", "The gateway was stopped. Try again.")
            raise
        except Exception as fault:  # noqa: BLE001 - logged, and the hold must still end
            context.error = self.gateway.monitor.fault(context.request_id, fault)
        finally:
            await self._settle_and_end(forwarding, ending)

    async def _forward(self, forwarding: Forwarding) -> bytes:
        """Returns the end of the answer, unsent."""
        response, stream, timing = self.context.response, forwarding.stream, self.timing
        if stream:
            response.headers |= {"content-type": EVENTS, "cache-control": "no-cache"}
        filler = stream.ping if stream else lambda: b" "  # JSON may begin with whitespace
        async with response.kept_alive(filler, timing.first_byte_s, timing.ping_s):
            async with asyncio.timeout_at(self.deadline.for_answer):
                await forwarding.run(self.admission.key.account_id)
        return forwarding.ending(self._usage(forwarding) or Usage())

    async def _settle_and_end(self, forwarding: Forwarding, ending: bytes) -> None:
        context, response, stream = self.context, self.context.response, forwarding.stream
        entry = context.entry = self._entry(forwarding)
        settlement = Settlement(self.gateway, entry, self.deadline.for_settling)
        await settlement.attempt()
        try:
            if context.error is None:
                response.headers["x-tokens-cost-usd"] = usd_text(entry.charge_nanos)  # too late for a stream
                await response.end(ending)
            elif stream and response.started:
                await response.end(stream.failing(context.error, context.request_id))
            else:
                await context.fail(context.error)
        finally:
            await settlement.conclude(self.timing.settle_retry_s)

    def _usage(self, forwarding: Forwarding) -> Usage | None:
        most_output = self.admission.approval.output_limit * self.estimate.choices
        failed = self.context.error is not None
        return forwarding.usage_meter.usage(self.estimate.likely_input_tokens, most_output, failed=failed)

    def _entry(self, forwarding: Forwarding) -> Entry:
        context, error, usage = self.context, self.context.error, self._usage(forwarding)
        outcome = Outcome(
            context.endpoint,
            error.status if error else 200,
            usage,
            estimated=usage is not None and not forwarding.usage_meter.final,
            error_code=error.code if error else None,
            streamed=forwarding.stream is not None,
            duration_ms=context.duration_ms,
            attempts=tuple(context.attempts),
        )
        return self.admission.entry(outcome, forwarding.call.route.cost if forwarding.call else None)
