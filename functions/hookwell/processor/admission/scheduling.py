"""What the ordering, throttle and concurrency policies share: reserved start times, and timed locks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from hookwell.domain.record import StartReservation
from hookwell.processor.attempt import Attempt
from hookwell.processor.outcomes import Outcome
from hookwell.store.slots import SlotGroup

MAX_SLEEP_SECONDS = 1.1
"""SQS counts whole seconds, so a message returns up to a second early and its own thread sleeps the rest."""
MAX_BACKOFF_SECONDS = 30
RETRY_DELAYS_SECONDS = (0.02, 0.1, 0.5)
"""At its reserved time, an event waits this long for a predecessor that is late."""
INTERVAL_FACTOR = 1.05
"""Reservations of a lock are this multiple of its hold time apart."""


@dataclass(frozen=True)
class TimedLock[T]:
    """A lock of `attempt`, whose hold time determines the interval between later reservations."""

    attempt: Attempt
    lock: T
    requested_at: float
    call_seconds: float
    """How long the call that acquired the lock took. It estimates the call that will release it."""

    def estimate_interval(self, previous: float | None) -> float | None:
        """Return the interval to store on release. Return None if the handler did not start."""
        if not self.attempt.has_started:
            return None
        held_seconds = self.attempt.invocation.runtime.clock.now() - self.requested_at + self.call_seconds
        measured = held_seconds * INTERVAL_FACTOR
        return measured if previous is None else (previous + measured) / 2


def acquire_timed_lock[T](
    attempt: Attempt, acquire: Callable[[], T | None], *, should_retry: bool
) -> TimedLock[T] | None:
    """Return the lock that `acquire` returns, or None. `should_retry` applies `RETRY_DELAYS_SECONDS`."""
    clock = attempt.invocation.runtime.clock
    for delay in (0, *RETRY_DELAYS_SECONDS) if should_retry else (0,):
        clock.sleep(delay)
        requested_at = clock.now()
        if lock := acquire():
            return TimedLock(attempt, lock, requested_at, clock.now() - requested_at)
    return None


def set_reservation(attempt: Attempt, name: str, reservation: StartReservation) -> StartReservation:
    """Keep `reservation` in the handler's state, which the next outcome stores, and return it."""
    reservations = {**attempt.state.start_reservations, name: reservation}
    attempt.state = replace(attempt.state, start_reservations=reservations)
    return reservation


def reserve_start(attempt: Attempt, group: SlotGroup, delay: float = 0) -> StartReservation:
    """Reserve a start time in `group` that is at least `delay` seconds away."""
    runtime = attempt.invocation.runtime
    reservation = runtime.store.slots.reserve_start(group, runtime.clock.now() + delay)
    return set_reservation(attempt, group.kind, reservation)


def get_or_reserve_start(attempt: Attempt, group: SlotGroup) -> StartReservation:
    return attempt.state.start_reservations.get(group.kind) or reserve_start(attempt, group)


def compute_backoff(attempt: Attempt) -> float:
    """Return the least delay after a lock was found taken. It matters if its owner is slow or has crashed."""
    return min(2.0 ** min(attempt.state.waits, 10) / 4, MAX_BACKOFF_SECONDS)


def sleep_until(attempt: Attempt, timestamp: float) -> bool:
    """Sleep until `timestamp` and return True, unless it is more than `MAX_SLEEP_SECONDS` away."""
    clock = attempt.invocation.runtime.clock
    if 0 < (delay := timestamp - clock.now()) <= MAX_SLEEP_SECONDS:
        clock.sleep(delay)
    return delay <= MAX_SLEEP_SECONDS


def wait_until(attempt: Attempt, timestamp: float, outcome_name: str, reason: str) -> Outcome:
    """Return the outcome that releases the event until just before `timestamp`. It uses no attempt."""
    delay = timestamp - attempt.invocation.runtime.clock.now() - 1
    return Outcome(outcome_name, "wait", reason, delay=max(delay, 0))
