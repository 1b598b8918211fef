"""Stores events, then enqueues them. Every new event is written through this module."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from hookwell.aws.clients import AWS_ERRORS
from hookwell.aws.queues import EventMessage
from hookwell.domain.discriminators import (
    is_discriminator_expired,
    is_revisable,
    to_qualified_event,
    to_unqualified_event,
)
from hookwell.domain.errors import UnsupportedFormatVersionError
from hookwell.domain.keys import EventKey, generate_trace_id
from hookwell.domain.record import IncomingEvent, Record, Status
from hookwell.domain.request_errors import ServiceUnavailableError
from hookwell.ingest.event_parser import is_ignored
from hookwell.providers import moment
from hookwell.runtime import Runtime

_RESPONSE_MARGIN_SECONDS = 3
"""No write starts this close to the deadline, so that there is time to return a 503."""

type OnClaim = Callable[[Record, bool], None]


class EventWriter:
    """With `should_requeue_dead`, a duplicate requeues a dead event. A standby never enqueues.

    An event that failed after the timestamp `requeue_dead_until` stays dead.
    """

    def __init__(
        self, runtime: Runtime, *, should_requeue_dead: bool = True, requeue_dead_until: float = math.inf
    ) -> None:
        self._runtime, self._is_standby = runtime, runtime.resources.is_standby
        self._should_requeue_dead = should_requeue_dead and not self._is_standby
        self._requeue_dead_until = requeue_dead_until

    def write_events(
        self,
        events: Sequence[IncomingEvent],
        deadline: float = math.inf,
        on_qualified: Callable[[IncomingEvent, IncomingEvent], None] | None = None,
        on_claim: OnClaim | None = None,
    ) -> Counter[str]:
        """Store and enqueue `events`, and count them as `new`, `duplicate`, `revived` and `unqueued`.

        If this raises, some events may have been stored; a retry stores the others.

        Args:
            on_qualified: Called with an event and its stored form, if a distinct event has its id.
            on_claim: Called with each stored record and whether it is new, before its message is sent.

        Raises:
            ServiceUnavailableError: The timestamp `deadline` is too close to store every event.
            BotoCoreError, ClientError: A write failed.
        """
        events = [to_unqualified_event(event) for event in events]
        if self._runtime.settings.tracing:
            # Never from the request's `traceparent`, with which a sender could join or suppress traces.
            events = [replace(event, trace_id=generate_trace_id()) for event in events]
        stored_records = self._prefetch_records(events)
        claims = self._runtime.executor.map(
            lambda event: self._claim_event(event, stored_records, deadline, on_qualified, on_claim), events
        )
        messages = [message for _, message in claims if message]
        unqueued_keys = () if self._is_standby else self._runtime.queues.send(messages)
        return Counter(outcome for outcome, _ in claims) + Counter({"unqueued": len(unqueued_keys)})

    def _prefetch_records(self, events: Sequence[IncomingEvent]) -> Mapping[EventKey, Record]:
        """Read, 100 per call, the records that an earlier delivery of a large batch has stored.

        Without this, a retry would spend its time on one conditional put for each stored event, and time
        out at the same event as before. The put detects duplicates anyway, so a failure here is ignored.
        """
        if len(events) <= self._runtime.executor.max_workers:
            return {}
        keys = [event.key for event in events]
        key_counts = Counter(keys)
        keys += [to_qualified_event(e).key for e in events if e.discriminator and key_counts[e.key] > 1]
        try:
            return self._runtime.store.event_index.get_records(dict.fromkeys(keys))
        except (*AWS_ERRORS, UnsupportedFormatVersionError):
            return {}

    def _claim_event(
        self,
        event: IncomingEvent,
        stored_records: Mapping[EventKey, Record],
        deadline: float,
        on_qualified: Callable[[IncomingEvent, IncomingEvent], None] | None,
        on_claim: OnClaim | None,
    ) -> tuple[str, EventMessage | None]:
        """Return the outcome, and the message to send if the event needs one."""
        try:
            record, is_new = self._claim_key(event, stored_records, deadline)
            if not is_new and self._is_distinct(event, record):
                original_event, event = event, to_qualified_event(event)
                if on_qualified:
                    on_qualified(original_event, event)
                source = self._runtime.settings.sources.get(event.key.source)
                if source and is_ignored(source, event):
                    return "ignored", None
                record, is_new = self._claim_key(event, stored_records, deadline)
        except UnsupportedFormatVersionError:
            return "duplicate", None
        if on_claim:
            on_claim(record, is_new)
        message = EventMessage(record.key, event.type)
        if is_new:
            return "new", message
        if self._should_requeue(record):
            self._check_deadline(deadline)
            if self._runtime.store.events.revive(record, "redelivered"):
                return "revived", message
        # The invocation that stored a pending event may have crashed before it sent the message.
        return "duplicate", message if record.status is Status.PENDING else None

    def _should_requeue(self, record: Record) -> bool:
        return (
            self._should_requeue_dead
            and record.status is Status.DEAD
            and all(entry.at <= self._requeue_dead_until for entry in record.timeline)
        )

    def _claim_key(
        self, event: IncomingEvent, stored_records: Mapping[EventKey, Record], deadline: float
    ) -> tuple[Record, bool]:
        """Return the record that has the event's id, and whether this call created it."""
        if record := stored_records.get(event.key):
            return record, False
        self._check_deadline(deadline)
        if record := self._get_legacy_record(event) or self._get_previous_tenancy_record(event):
            return record, False
        return self._runtime.store.events.claim(event)

    def _is_distinct(self, event: IncomingEvent, record: Record) -> bool:
        """Return whether `event` is not a redelivery of `record`, which has the same id."""
        if event.discriminator is None or is_discriminator_expired(event, record.received_at):
            return False
        if record.discriminator is not None:
            return record.discriminator != event.discriminator
        if not is_revisable(event) or record.compressed_content is None:
            return False
        # 0.1.0 stored no discriminator, so compare the fields. A retry may have another event time.
        stored_payload, payload = self._runtime.store.payloads.open(record).payload, event.content.payload
        return isinstance(payload.data, dict) and any(
            stored_payload.peek(name) != payload.get(name)
            and (event.occurred_at is None or moment(value) != event.occurred_at)
            for name, value in payload.data.items()
        )

    def _get_legacy_record(self, event: IncomingEvent) -> Record | None:
        """Return the event's record if 0.1.0 stored it under another id.

        A record that has a `legacy_id` is from a later release, so under that key it is a different event.
        A standby leaves the lookup to the relay, since such records are in the primary region.
        """
        if event.legacy_id is None or event.legacy_id == event.key.id or self._is_standby:
            return None
        record = self._runtime.store.events.get(event.key._replace(id=event.legacy_id))
        return record if record and record.legacy_id is None else None

    def _get_previous_tenancy_record(self, event: IncomingEvent) -> Record | None:
        """Return the event's record if the source's `previous_tenancy` stored it under another tenant."""
        source = self._runtime.settings.sources.get(event.key.source)
        if not source or not source.previous_tenancy or self._is_standby:
            return None
        from hookwell.ingest.previous_tenancy import find_previous_record  # keeps other cold starts short

        return find_previous_record(
            self._runtime.store,
            source,
            event,
            lambda copy: self._runtime.store.events.get(copy.key) or self._get_legacy_record(copy),
        )

    def _check_deadline(self, deadline: float) -> None:
        if self._runtime.clock.now() > deadline - _RESPONSE_MARGIN_SECONDS:
            raise ServiceUnavailableError(
                "the function would time out before storing all of the request's events"
            )
