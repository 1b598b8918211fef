"""With `throttle="N/period"`, at most N attempts start in any period, across all instances.

A start locks one of N slots for a whole period, and the lock is never released early. The lock also covers
the window in which the handler may start. An event that waits acquires it ahead of its start time, so that
this window need not include the call to DynamoDB.
"""

from dataclasses import dataclass

from hookwell.api.limits import Rate
from hookwell.domain.keys import hash_parts
from hookwell.domain.record import StartReservation
from hookwell.processor.admission import scheduling
from hookwell.processor.admission.erasure import check_erasure
from hookwell.processor.admission.pause import check_pause
from hookwell.processor.admission.selectors import get_limit_key
from hookwell.processor.attempt import Attempt
from hookwell.processor.outcomes import Outcome
from hookwell.store.expiring_lock import ExpiringLock
from hookwell.store.slots import SlotGroup

LOCK_LEAD_SECONDS = 0.05
"""How long before its start time an event locks its slot."""
START_WINDOW_SECONDS = 0.005
"""How long after its start time the handler may start, if the slot was locked ahead of that time."""
START_MARGINS_SECONDS = (0.05, 0.5)
"""Otherwise, how long after a call that locks the slot the handler may start."""
SCHEDULE_SLACK_FACTOR, MAX_SCHEDULE_SLACK_SECONDS = 0.005, 0.05
"""This part of a period is added to it, so that a slot's schedule recovers from late starts."""


@dataclass
class _Permit:
    lock: ExpiringLock
    valid_from: float
    valid_until: float


def check_throttle_schedule(attempt: Attempt) -> Outcome | None:
    """Wait for the reserved start time. This precedes the concurrency limit, whose slot it would occupy."""
    if (rate := attempt.handler.limits.throttle) is None or "throttle" in attempt.permits:
        return None
    start_at = scheduling.get_or_reserve_start(attempt, _get_slot_group(attempt, rate)).start_at
    return (
        None
        if scheduling.sleep_until(attempt, start_at - LOCK_LEAD_SECONDS)
        else _wait_until(attempt, start_at)
    )


def check_throttle(attempt: Attempt) -> Outcome | None:
    """Lock the reserved slot; or, when asked again, wait for the start time, or extend the lock if late."""
    if (rate := attempt.handler.limits.throttle) is None:
        return None
    if not isinstance(permit := attempt.permits.get("throttle"), _Permit):
        return _acquire_permit(attempt, rate)
    clock = attempt.invocation.runtime.clock
    if (delay := permit.valid_from - clock.now()) > 0:
        clock.sleep(delay)
        if outcome := check_pause(attempt) or check_erasure(attempt):  # their results have aged
            return outcome
    for margin in START_MARGINS_SECONDS:
        if clock.now() > permit.valid_until:
            valid_until = clock.now() + margin
            if not permit.lock.extend(valid_until + rate.period_seconds):
                break
            permit.valid_until = valid_until
    return None if clock.now() <= permit.valid_until else _reschedule(attempt, rate)


def _acquire_permit(attempt: Attempt, rate: Rate) -> Outcome | None:
    runtime, group = attempt.invocation.runtime, _get_slot_group(attempt, rate)
    reservation = attempt.state.start_reservations["throttle"]
    start_at = reservation.start_at
    for is_last_try in (False, True):
        now = runtime.clock.now()
        start_at = max(start_at, now)
        valid_until = max(start_at + START_WINDOW_SECONDS, now + START_MARGINS_SECONDS[0])
        if slot_lock := runtime.store.slots.acquire(
            group, reservation.slot, valid_until + rate.period_seconds, start_at
        ):
            attempt.permits["throttle"] = _Permit(slot_lock.lock, start_at, valid_until)
            return None
        if is_last_try:
            break
        start_at = runtime.store.slots.read_lock_expiry(group, reservation.slot)
        if not scheduling.sleep_until(attempt, start_at - LOCK_LEAD_SECONDS):
            if start_at - runtime.clock.now() > rate.period_seconds / 2:
                break  # another event has just used this period
            # The slot's previous event started late, so this one keeps its position and starts late too.
            scheduling.set_reservation(attempt, "throttle", StartReservation(reservation.slot, start_at))
            return _wait_until(attempt, start_at)
    return _reschedule(attempt, rate)


def _reschedule(attempt: Attempt, rate: Rate) -> Outcome:
    reservation = scheduling.reserve_start(attempt, _get_slot_group(attempt, rate))
    return _wait_until(attempt, reservation.start_at)


def _wait_until(attempt: Attempt, timestamp: float) -> Outcome:
    return scheduling.wait_until(
        attempt, timestamp - LOCK_LEAD_SECONDS, "throttled", "a start time is reserved within `throttle`"
    )


def _get_slot_group(attempt: Attempt, rate: Rate) -> SlotGroup:
    slack = min(rate.period_seconds * SCHEDULE_SLACK_FACTOR, MAX_SCHEDULE_SLACK_SECONDS)
    return SlotGroup(
        kind="throttle",
        key_hash=hash_parts(attempt.handler.source, attempt.handler.name, get_limit_key(attempt)),
        slot_count=rate.count,
        default_interval=rate.period_seconds + START_WINDOW_SECONDS + slack,
    )
