"""With `debounce=`, the newest event of a subject runs once no newer one has come for that long."""

from dataclasses import replace

from hookwell.domain.record import StartReservation
from hookwell.processor.admission import scheduling
from hookwell.processor.admission.selectors import get_event_time, get_subject, list_equivalent_namespaces
from hookwell.processor.attempt import Attempt
from hookwell.processor.outcomes import Outcome

_SUPERSEDED = Outcome("superseded", "complete", "a newer event for the subject runs instead")


def check_debounce(attempt: Attempt) -> Outcome | None:
    limits, state, record = attempt.handler.limits, attempt.state, attempt.lease.record
    if not limits.debounce_seconds or state.is_debounced or state.forced or attempt.journal.has_steps:
        return None
    if not (subject := get_subject(attempt)):
        attempt.note = "`debounce` did not apply, because the event has no subject"
        return None

    runtime = attempt.invocation.runtime
    windows = runtime.store.debounce_windows
    name = windows.get_window_name(record.key.namespace, attempt.handler.name, subject)
    event_time = get_event_time(record) or record.received_at
    for namespace in list_equivalent_namespaces(attempt):
        other_name = windows.get_window_name(namespace, attempt.handler.name, subject)
        if windows.has_newer_event(other_name, record, event_time):
            return _SUPERSEDED
    if (opened_at := windows.join_window(name, record, event_time)) is None:
        return _SUPERSEDED
    if not state.attempts + state.earlier_attempts:  # a retry can be superseded, but does not wait again
        # From now and not from the receipt, so that the events of a backlog are debounced too.
        start_at = min(
            runtime.clock.now() + limits.debounce_seconds, opened_at + limits.debounce_max_wait_seconds
        )
        reservation = state.start_reservations.get("debounce") or StartReservation(0, round(start_at, 3))
        if reservation.start_at > runtime.clock.now():
            scheduling.set_reservation(attempt, "debounce", reservation)
            delay = reservation.start_at - runtime.clock.now()
            return Outcome("debouncing", "wait", "a newer event for the subject may follow", delay=delay)
    windows.close_window(name, opened_at)
    # Otherwise a steady stream would supersede each event while it waits for a throttle or a lock.
    attempt.state = replace(attempt.state, is_debounced=True)
    return None


def check_debounced_start(attempt: Attempt) -> Outcome | None:
    """Supersede an event that a newer one has overtaken after its window closed.

    That can happen after `Defer`, or while it waits for a limit, a subject lock or the end of a pause.
    """
    state, record = attempt.state, attempt.lease.record
    if not state.is_debounced or attempt.journal.has_steps or "debounce" in attempt.permits:
        return None
    if not attempt.handler.limits.debounce_seconds or not (subject := get_subject(attempt)):
        return None  # a deploy has changed the handler's options
    windows = attempt.invocation.runtime.store.debounce_windows
    name = windows.get_window_name(record.key.namespace, attempt.handler.name, subject)
    if not windows.record_start(name, record, get_event_time(record) or record.received_at):
        return _SUPERSEDED
    attempt.permits["debounce"] = name
    return None
