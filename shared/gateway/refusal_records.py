"""Which refusals get a record, so that customers and operators can count them and find one by its id."""

from collections import Counter
from collections.abc import Callable

from shared.billing.account import Key
from shared.billing.ledger import Refusal
from shared.billing.periods import minute_of
from shared.errors import GatewayError
from shared.gateway.context import RequestContext

# A flood of refusals must not become a flood of writes. These limits are for one instance and one minute.
RECORDS_PER_ACCOUNT = 300
RECORDS_IN_ALL = 1500
_MAX_FLOODING_KEYS = 1000
# These come from limits, in our own words. The message of any other status may quote the caller's request.
_STATUSES_WITH_MESSAGE = (402, 403, 429)


class RefusalRecords:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._minute = 0
        self._recorded: Counter[str] = Counter()  # in this minute, by account
        self._unrecorded: Counter[str] = Counter()  # by key, until its next record carries the count

    def record_for(self, context: RequestContext, key: Key, error: GatewayError) -> Refusal | None:
        """The record to store, or None in a flood."""
        if (minute := minute_of(self._clock())) != self._minute:
            self._minute, self._recorded = minute, Counter()
        if self._recorded[key.account_id] >= RECORDS_PER_ACCOUNT or self._recorded.total() >= RECORDS_IN_ALL:
            if key.id in self._unrecorded or len(self._unrecorded) < _MAX_FLOODING_KEYS:
                self._unrecorded[key.id] += 1
            return None
        self._recorded[key.account_id] += 1
        return Refusal(
            context.request_id,
            key.id,
            context.endpoint,
            error.status,
            error.code,
            context.log.alias,
            key.member_id,
            key.project,
            message=error.message if error.status in _STATUSES_WITH_MESSAGE else None,
            unrecorded_before=self._unrecorded.pop(key.id, 0),
        )
