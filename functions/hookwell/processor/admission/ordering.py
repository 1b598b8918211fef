"""With `order=`, one event of a subject runs at a time, and "latest" skips those older than the watermark.

An event that finds its subject locked reserves a start time, at intervals of the lock's measured hold time.
"""

from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial

from hookwell.aws.clients import AWS_ERRORS
from hookwell.domain.record import StartReservation
from hookwell.processor import outcomes
from hookwell.processor.admission import scheduling
from hookwell.processor.admission.selectors import get_event_time, get_subject, list_equivalent_namespaces
from hookwell.processor.attempt import Attempt
from hookwell.processor.invocation import SubjectQueue
from hookwell.processor.outcomes import Outcome
from hookwell.store.items import Item
from hookwell.store.slots import SlotGroup
from hookwell.store.subject_locks import SubjectLock
from hookwell.store.table import TransactionConflictError

DEFAULT_INTERVAL_SECONDS = 0.1
MIN_INTERVAL_SECONDS = 0.01

_RESERVATION_NAME = "subject"


@dataclass(frozen=True)
class _SubjectReservation:
    timed_lock: scheduling.TimedLock[SubjectLock]

    def build_release_action(self, outcome: Outcome) -> Item:
        lock = self.timed_lock.lock
        interval = self.timed_lock.estimate_interval(lock.interval)
        return lock.build_release_action(applied=outcome.is_applied, interval=interval)

    def release(self, outcome: Outcome) -> None:
        lock = self.timed_lock.lock
        lock.release(applied=outcome.is_applied, interval=self.timed_lock.estimate_interval(lock.interval))


def check_ordering(attempt: Attempt) -> Outcome | None:
    handler, invocation, record = attempt.handler, attempt.invocation, attempt.lease.record
    if not handler.order or _RESERVATION_NAME in attempt.reservations:
        return None
    if not (subject := get_subject(attempt)):
        attempt.note = "`order` did not apply, because the event has no subject"
        return None
    if record.occurred_at is None:
        attempt.note = "the event has no time, so it is never stale"

    start = attempt.state.start_reservations.get(_RESERVATION_NAME)
    if start and not scheduling.sleep_until(attempt, start.start_at):
        return _wait_until(attempt, start.start_at)
    locks = invocation.runtime.store.subject_locks
    lock_name = locks.get_lock_name(record.key.namespace, handler.group or "", subject)
    queue = invocation.subject_queues.setdefault(lock_name, SubjectQueue())
    if not start:
        queue.unscheduled_keys.add(record.key)
    with ExitStack() as stack:
        stack.enter_context(queue.mutex)
        queue.unscheduled_keys.discard(record.key)
        if not start and queue.spare_start_times:
            return _wait_until(attempt, queue.spare_start_times.pop(0))
        acquire = partial(_acquire_lock, attempt, lock_name)
        if (timed_lock := scheduling.acquire_timed_lock(attempt, acquire, should_retry=bool(start))) is None:
            return _wait_until(attempt, _reserve_start_times(attempt, lock_name, queue))
        attempt.reservations[_RESERVATION_NAME] = _SubjectReservation(timed_lock)
        attempt.cleanup.enter_context(stack.pop_all())

    held_locks = [timed_lock.lock]
    for namespace in list_equivalent_namespaces(attempt):
        other_name = locks.get_lock_name(namespace, handler.group or "", subject)
        if (other_lock := _acquire_lock(attempt, other_name)) is None:
            return _wait_until(attempt, _reserve_start_times(attempt, other_name, SubjectQueue()))
        attempt.cleanup.callback(_release_equivalent_lock, attempt, other_lock)
        held_locks.append(other_lock)

    is_stale = any(lock.stale for lock in held_locks)
    if is_stale and handler.order == "latest" and not attempt.state.forced:
        return outcomes.skip("a newer event for the subject has been applied")
    is_tied = not is_stale and any(lock.tied for lock in held_locks)
    attempt.event = replace(attempt.event, stale=is_stale, tied=is_tied)
    return None


def _release_equivalent_lock(attempt: Attempt, lock: SubjectLock) -> None:
    """Its watermark does not advance, because other tenants may read it too."""
    if not attempt.is_still_running:
        with suppress(TransactionConflictError, *AWS_ERRORS):  # the lock also expires
            lock.release(applied=False)


def _acquire_lock(attempt: Attempt, lock_name: str) -> SubjectLock | None:
    invocation, record = attempt.invocation, attempt.lease.record
    return invocation.runtime.store.subject_locks.acquire_lock(
        lock_name, record.key, get_event_time(record), invocation.lease_deadline
    )


def _reserve_start_times(attempt: Attempt, lock_name: str, queue: SubjectQueue) -> float:
    """Reserve consecutive start times for this event and those behind it in `queue`. Return the first."""
    runtime = attempt.invocation.runtime
    measured_interval = runtime.store.subject_locks.read_interval(lock_name)
    interval = max(measured_interval or DEFAULT_INTERVAL_SECONDS, MIN_INTERVAL_SECONDS)
    count = 1 + len(queue.unscheduled_keys)
    group = SlotGroup(kind="subject", key_hash=lock_name, slot_count=1, default_interval=count * interval)
    delay = max(interval, scheduling.compute_backoff(attempt))
    first = runtime.store.slots.reserve_start(group, runtime.clock.now() + delay).start_at
    queue.spare_start_times += [round(first + index * interval, 3) for index in range(1, count)]
    return first


def _wait_until(attempt: Attempt, timestamp: float) -> Outcome:
    scheduling.set_reservation(attempt, _RESERVATION_NAME, StartReservation(0, timestamp))
    return scheduling.wait_until(attempt, timestamp, "waiting", "another event has the subject")
