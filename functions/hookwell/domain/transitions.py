"""The state transitions of an event, as pure functions of its record and the time.

`EventStore` decides whether a transition is allowed, and writes the result.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from hookwell.domain.constants import SWEEP_INTERVAL_SECONDS
from hookwell.domain.record import (
    UNREADABLE,
    HandlerState,
    IncomingEvent,
    Record,
    Response,
    Status,
    TimelineEntry,
    get_steps_owner,
)

MESSAGE_GRACE_SECONDS = 120
"""How long a due event may wait for its queue message before the sweeper sends another."""
LATE_FINISH_SECONDS = 12 * 3600
"""Well under one day, which is the minimum age of an event that the archiver's checkpoint has passed."""


def create_record(
    event: IncomingEvent, now: float, *, compressed_content: bytes | None, upload_id: str | None, token: str
) -> Record:
    """Return the first record of `event`: pending, or dead if it is unreadable."""
    record = Record(
        key=event.key,
        legacy_id=event.legacy_id,
        discriminator=event.discriminator,
        type=event.type,
        subject=event.subject,
        trace_id=event.trace_id,
        occurred_at=event.occurred_at,
        received_at=round(event.received_at, 3),
        compressed_content=compressed_content,
        upload_id=upload_id,
        status=Status.PENDING,
        token=token,
        sweep_at=_add_message_grace(now),
    )
    if response := event.copied_response:
        return _attach_final_response(record, response, "copied with the event; no responder ran here")
    if event.response:
        return replace(record, response=event.response, due=round(event.response_deadline or 0, 3))
    if event.type != UNREADABLE:
        return record
    dead_record = _change_status(record, Status.DEAD, UNREADABLE, event.received_at, event.parse_error)
    return replace(dead_record, failure_count=1, dead_letter="due")


def record_response(record: Record, response: Response, entry: TimelineEntry) -> Record:
    """Make `response` final, so that the handlers can start."""
    return replace(record, response=response, timeline=record.extend_timeline([entry]), due=0)


def apply_progress(
    record: Record, handlers: Mapping[str, HandlerState], entries: Sequence[TimelineEntry]
) -> Record:
    """Set the handler states and append `entries`. A newly dead handler will need a new DLQ message."""
    updated = replace(record, handlers=handlers, timeline=record.extend_timeline(entries))
    is_same_failure = updated.has_failure and updated.dead_handlers <= record.dead_handlers
    return updated if is_same_failure else replace(updated, dead_letter=None)


def add_attachment(record: Record, owner: str, attachment_id: str) -> Record:
    """Append `attachment_id` to the ids of `owner`."""
    ids = (*record.attachment_ids.get(owner, ()), attachment_id)
    return replace(record, attachment_ids={**record.attachment_ids, owner: ids})


def omit_steps[T](values_by_owner: Mapping[str, T], handler_names: Collection[str]) -> dict[str, T]:
    """Return `values_by_owner` without the steps of the handlers in `handler_names`."""
    owners = set(map(get_steps_owner, handler_names))
    return {owner: values for owner, values in values_by_owner.items() if owner not in owners}


def release(record: Record, now: float, *, redelivery_deadline: float, status: Status | None) -> Record:
    """End the lease, and count a new permanent failure. `EventStore.release` describes the arguments."""
    released = replace(
        record,
        status=status or record.compute_status(record.handlers),
        due=_compute_due_time(record.handlers),
        lease_count=0,
    )
    if released.has_failure and released.dead_letter is None:
        released = replace(released, failure_count=released.failure_count + 1, dead_letter="due")
    return _schedule_sweep(released, now, has_message=released.due <= redelivery_deadline)


def confirm_dead_letter(record: Record, now: float) -> Record:
    """Mark the current failure's DLQ message as sent."""
    return _schedule_sweep(replace(record, dead_letter="sent"), now)


def revive(record: Record, now: float, cause: str) -> Record:
    """Restart the dead handlers, with `cause` as the outcome in the timeline."""
    return _restart(record, now, cause, _reset_handlers(record, record.dead_handlers))


def replay(record: Record, now: float, force: Collection[str] = ()) -> Record:
    """Restart exactly the handlers in `force`; or, if it is empty, those that have not completed.

    A forced handler loses its finished steps. Any other resumes after them.
    """
    record = replace(record, attachment_ids=omit_steps(record.attachment_ids, force))
    names = record.get_handlers_to_replay(force)
    handlers = _force_handlers(record, names) if force else _reset_handlers(record, names)
    return _restart(record, now, "replayed", handlers)


def discard(record: Record, now: float) -> Record:
    """Discard the dead handlers. Unfinished ones continue."""
    status = Status.DISCARDED if record.status is Status.DEAD else record.status
    discarded = _change_status(record, status, "discarded", now)
    return _schedule_sweep(replace(discarded, handlers=_discard_dead_handlers(record), dead_letter=None), now)


def cancel_sleeps(record: Record, now: float) -> Record:
    """Discard the sleeping handlers. The others continue."""
    handlers = dict(record.handlers) | {
        name: replace(record.handlers[name], status=Status.DISCARDED, due=0)
        for name in list_sleeping_handlers(record)
    }
    cancelled = _change_status(record, record.compute_status(handlers), "discarded", now)
    return _schedule_sweep(replace(cancelled, handlers=handlers, due=_compute_due_time(handlers)), now)


def list_sleeping_handlers(record: Record) -> list[str]:
    """Return the names of the handlers that are in `event.sleep`. An erased event has none."""
    handlers = record.handlers if record.status.is_unfinished else {}
    return [name for name, state in handlers.items() if state.status is Status.SLEEPING]


def archive(record: Record, archive_file: str, expires_at: float) -> Record:
    """Drop the content, attachments and timeline, which are in `archive_file`. The handler states remain."""
    return replace(
        record,
        compressed_content=None,
        upload_id=None,
        timeline=(),
        attachment_ids={},
        archive_file=archive_file,
        expires_at=expires_at,
    )


def restore(
    record: Record,
    timeline: tuple[TimelineEntry, ...],
    *,
    compressed_content: bytes | None,
    upload_id: str | None,
    attachment_ids: Mapping[str, tuple[str, ...]],
) -> Record:
    """Reverse `archive`."""
    return replace(
        record,
        compressed_content=compressed_content,
        upload_id=upload_id,
        timeline=timeline,
        attachment_ids=attachment_ids,
        archive_file=None,
        expires_at=None,
    )


def erase(record: Record, now: float, expires_at: float, *, with_type: bool) -> Record:
    """Keep only the identity, timestamps and outcomes. An event that has not finished is discarded."""
    status = record.status if record.status.is_finished else Status.DISCARDED
    return replace(
        _change_status(record.strip_errors(), status, "erased", now),
        type="erased" if with_type else record.type,
        subject=None,
        compressed_content=None,
        upload_id=None,
        attachment_ids={},
        archive_file=None,
        due=0,
        sweep_at=None,
        lease_count=0,
        dead_letter=None,
        erased=True,
        response=record.response and record.response._replace(body="", headers={}),
        expires_at=record.expires_at or expires_at,
    )


def compute_late_finished_at(before: Record, after: Record, now: float) -> float | None:
    """Return `Record.late_finished_at` for any change from `before` to `after`."""
    if not after.awaits_archiving or now - after.received_at < LATE_FINISH_SECONDS:
        return None
    return after.late_finished_at or (after.received_at if before.status.is_finished else round(now))


def _attach_final_response(record: Record, response: Response, reason: str) -> Record:
    entry = TimelineEntry(
        at=record.received_at,
        handler=response.responder,
        outcome=response.outcome,
        before=record.status,
        after=record.status,
        error=reason,
    )
    return record_response(record, response, entry)


def _restart(record: Record, now: float, cause: str, handlers: Mapping[str, HandlerState]) -> Record:
    restarted = replace(
        _change_status(record, Status.PENDING, cause, now),
        handlers=handlers,
        due=0,
        sweep_at=_add_message_grace(now),
    )
    return restarted if restarted.has_failure else replace(restarted, dead_letter=None)


def _schedule_sweep(record: Record, now: float, *, has_message: bool = False) -> Record:
    """Set the time at which the sweeper enqueues the event, unless a message has done the work by then."""
    timestamps = list[float]()
    if record.status.is_unfinished:
        due_at = max(record.due, now)
        if has_message:
            timestamps.append(_add_message_grace(due_at))
        elif any(state.start_reservations for state in record.handlers.values()):
            # A sweep can be this late. The message then waits in the queue for the reserved time.
            timestamps.append(max(due_at - SWEEP_INTERVAL_SECONDS, now))
        else:
            timestamps.append(due_at)
    if record.owes_dead_letter:
        timestamps.append(_add_message_grace(now))
    return replace(record, sweep_at=min(timestamps, default=None))


def _compute_due_time(handlers: Mapping[str, HandlerState]) -> float:
    return min((state.due for state in handlers.values() if state.status.is_unfinished), default=0)


def _add_message_grace(timestamp: float) -> float:
    return round(timestamp + MESSAGE_GRACE_SECONDS)


def _change_status(
    record: Record, status: Status, outcome: str, now: float, error: str | None = None
) -> Record:
    entry = TimelineEntry(at=round(now, 3), outcome=outcome, before=record.status, after=status, error=error)
    return replace(record, status=status, timeline=record.extend_timeline([entry]))


def _reset_handlers(record: Record, names: Collection[str]) -> dict[str, HandlerState]:
    return {name: _reset_state(state) if name in names else state for name, state in record.handlers.items()}


def _reset_state(state: HandlerState) -> HandlerState:
    return HandlerState(
        earlier_attempts=state.earlier_attempts + state.attempts,
        is_isolated=state.is_isolated,
        forced=state.forced,
        unconfirmed=state.unconfirmed,
    )


def _force_handlers(record: Record, names: Collection[str]) -> dict[str, HandlerState]:
    # In format 1, a discarded event's handlers can still have the status `dead`.
    handlers = _discard_dead_handlers(record) if record.status is Status.DISCARDED else dict(record.handlers)
    for name in names:
        state = handlers.get(name, HandlerState(unconfirmed=True))
        handlers[name] = replace(_reset_state(state), forced=True)
    return handlers


def _discard_dead_handlers(record: Record) -> dict[str, HandlerState]:
    return dict(record.handlers) | {
        name: replace(record.handlers[name], status=Status.DISCARDED) for name in record.dead_handlers
    }
