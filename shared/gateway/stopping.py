"""A server that shuts down cancels its running requests, and each must still be charged.

So between the hold and the settlement, a cancellation ends the wait that it interrupts and is not raised.
The task remembers it, and the request raises it again once its charge is recorded.
"""

import asyncio

from shared.errors import GatewayError


def is_stopping() -> bool:
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


def stopped() -> GatewayError:
    return GatewayError("internal_error", "The gateway was stopped. Try again.")
