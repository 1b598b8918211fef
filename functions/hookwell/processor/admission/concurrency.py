"""With `max_concurrency=N`, at most N attempts run at any time, across all instances.

An attempt locks one of N slots until it ends or its lease expires. Start times are reserved at intervals of
the handler's measured duration, and an event that finds its slot locked reserves again.
"""

from contextlib import suppress
from functools import partial

from hookwell.aws.clients import AWS_ERRORS
from hookwell.domain.keys import hash_parts
from hookwell.processor.admission import scheduling
from hookwell.processor.admission.selectors import get_limit_key
from hookwell.processor.attempt import Attempt
from hookwell.processor.outcomes import Outcome
from hookwell.store.slots import SlotGroup, SlotLock

INITIAL_INTERVAL_SECONDS = 0.25


def check_concurrency(attempt: Attempt) -> Outcome | None:
    if (limit := attempt.handler.limits.max_concurrency) is None or "concurrency" in attempt.permits:
        return None
    runtime = attempt.invocation.runtime
    group = SlotGroup(
        kind="concurrency",
        key_hash=hash_parts(attempt.handler.source, attempt.handler.name, get_limit_key(attempt)),
        slot_count=limit,
        default_interval=INITIAL_INTERVAL_SECONDS,
    )
    reservation = scheduling.get_or_reserve_start(attempt, group)
    if scheduling.sleep_until(attempt, reservation.start_at):
        acquire = partial(
            runtime.store.slots.acquire, group, reservation.slot, attempt.invocation.lease_deadline
        )
        if timed_lock := scheduling.acquire_timed_lock(attempt, acquire, should_retry=True):
            attempt.permits["concurrency"] = timed_lock
            # Not a part of the outcome's transaction, whose 100 actions are all assigned.
            attempt.cleanup.callback(_release_slot, timed_lock)
            return None
        reservation = scheduling.reserve_start(attempt, group, scheduling.compute_backoff(attempt))
    reason = "a start time is reserved within `max_concurrency`"
    return scheduling.wait_until(attempt, reservation.start_at, "throttled", reason)


def _release_slot(timed_lock: scheduling.TimedLock[SlotLock]) -> None:
    slot_lock = timed_lock.lock
    if not timed_lock.attempt.is_still_running:
        with suppress(*AWS_ERRORS):  # the lock also expires
            slot_lock.release(timed_lock.estimate_interval(slot_lock.interval))
