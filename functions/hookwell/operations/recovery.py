"""Executing a replay or discard plan, and recording what happened to each event."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

from hookwell.aws.clients import AWS_ERRORS
from hookwell.aws.queues import EventMessage
from hookwell.domain.errors import OperationError, UnsupportedFormatVersionError
from hookwell.domain.record import Record
from hookwell.operations.dead_letters import DeadLetters
from hookwell.operations.plans import Plan, ReplayPlan
from hookwell.runtime import Runtime
from hookwell.store.table import TransactionConflictError

BATCH_SIZE = 50
STORE_ERRORS = (TransactionConflictError, UnsupportedFormatVersionError, *AWS_ERRORS)


@dataclass
class ActionResult:
    """An error is returned here and not raised, because the writes before it have taken effect."""

    applied_count: int = 0
    outdated_count: int = 0
    """Skipped because they changed after the plan was made."""
    failed_count: int = 0
    """Events whose write raised an error. After a timeout, the write may still have taken effect."""
    unattempted_count: int = 0
    write_error: Exception | None = None
    unqueued_count: int = 0
    """Replayed, but left for the sweeper to enqueue."""
    cleared_message_count: int = 0
    dlq_error: Exception | None = None


class Recovery:
    def __init__(self, runtime: Runtime, dead_letters: DeadLetters) -> None:
        self._runtime, self._dead_letters = runtime, dead_letters

    def replay(
        self,
        plan: ReplayPlan,
        *,
        rate: float | None = None,
        on_progress: Callable[[int], object] | None = None,
    ) -> ActionResult:
        """Execute `plan` at up to `rate` events a second, then delete the obsolete DLQ messages."""
        if rate is not None and not 0 < rate < math.inf:
            raise OperationError(f"the rate must be more than 0 events a second, and finite; got {rate}")
        runtime, result = self._runtime, ActionResult()

        def replay_event(record: Record) -> Record | None:
            # A forced name that this event does not have would be added to it, which the plan did not say.
            return runtime.store.events.replay(
                record, [name for name in plan.force if name in record.handlers]
            )

        for records in self._apply(plan, replay_event, result, rate):
            result.unqueued_count += len(
                runtime.queues.send([EventMessage(record.key, record.type) for record in records])
            )
            if on_progress:
                on_progress(result.applied_count + result.outdated_count)
        return self.clear_dlq(result)

    def discard(self, plan: Plan) -> ActionResult:
        """Execute `plan`, then delete the obsolete DLQ messages."""
        events, result = self._runtime.store.events, ActionResult()

        def discard_event(record: Record) -> Record | None:
            return events.discard(record) if record.has_failure else events.cancel_sleeps(record)

        for _ in self._apply(plan, discard_event, result):
            pass
        return self.clear_dlq(result)

    def clear_dlq(self, result: ActionResult | None = None) -> ActionResult:
        """Delete the obsolete DLQ messages, and record their count or the error in `result`."""
        result = result or ActionResult()
        try:
            result.cleared_message_count = self._dead_letters.clear()
        except STORE_ERRORS as error:
            result.dlq_error = error
        return result

    def _apply(
        self,
        plan: Plan,
        write: Callable[[Record], Record | None],
        result: ActionResult,
        rate: float | None = None,
    ) -> Iterator[Sequence[Record]]:
        """Yield each batch's changed records, counting into `result`. Stop after a batch with an error."""

        def try_write(record: Record) -> Record | Exception | None:
            try:
                return write(record)
            except STORE_ERRORS as error:
                return error

        clock = self._runtime.clock
        batch_size = min(math.ceil(rate / 5), BATCH_SIZE) if rate else BATCH_SIZE
        next_batch_at, result.unattempted_count = clock.now(), len(plan.events)
        for batch in batched(plan.events, batch_size, strict=False):
            if rate:
                clock.sleep(max(next_batch_at - clock.now(), 0))
                next_batch_at = clock.now() + len(batch) / rate
            outcomes = self._runtime.executor.map(try_write, batch)
            records = [outcome for outcome in outcomes if isinstance(outcome, Record)]
            errors = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
            result.unattempted_count -= len(batch)
            result.applied_count += len(records)
            result.outdated_count += outcomes.count(None)
            yield records
            if errors:
                result.failed_count, result.write_error = len(errors), errors[0]
                return
