"""The stored state of one event."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Literal, NamedTuple, Self

from hookwell.domain.keys import EventKey
from hookwell.domain.payload import Payload

UNREADABLE = "unreadable"
"""The type of an authenticated request that could not be parsed."""
SMOKE_TEST = "hookwell.smoke_test"
"""The type of the event that `hookwell doctor --smoke-test` sends."""
RESERVED_TYPES = (UNREADABLE, SMOKE_TEST)
"""No glob matches these, so only a handler that names one runs for it."""

RESPONDED, FALLBACK = "responded", "fallback"
"""The outcomes of a responder."""

MAX_TIMELINE_ENTRIES = 50
MAX_TRACEBACKS = 3
STEPS_OWNER_PREFIX = "steps/"


class Status(StrEnum):
    PENDING = "pending"
    PROCESSING = "processing"
    RETRYING = "retrying"
    SLEEPING = "sleeping"
    COMPLETED = "completed"
    UNHANDLED = "unhandled"
    DEAD = "dead"
    DISCARDED = "discarded"

    @property
    def is_unfinished(self) -> bool:
        return self in (Status.PENDING, Status.PROCESSING, Status.RETRYING, Status.SLEEPING)

    @property
    def is_finished(self) -> bool:
        """A dead event is neither finished nor unfinished: it waits for an operator."""
        return self in (Status.COMPLETED, Status.UNHANDLED, Status.DISCARDED)


class Attachment(NamedTuple):
    """A value that is stored apart from its event's record, and archived, exported and erased with it."""

    name: str
    value: str
    """JSON text. Like `name`, it may contain personal data: never log it."""
    created_at: float
    metadata: Mapping[str, Any]
    """The owner's own JSON values, which a privacy search does not read."""


type Attachments = Mapping[str, Sequence[Attachment]]
"""By owner, in the order of their creation."""


def get_steps_owner(handler_name: str) -> str:
    """Return the owner of the attachments that are the finished steps of this handler."""
    return STEPS_OWNER_PREFIX + handler_name


@dataclass(frozen=True)
class Content:
    """An event's headers and payload."""

    headers: Mapping[str, str] = field(repr=False)
    payload: Payload
    attachments: Attachments = field(default_factory=dict, repr=False)
    """Only `Store.open_content` and the archive provide them."""


class Response(NamedTuple):
    """The HTTP response that every delivery of an event with a responder gets."""

    responder: str
    """The responder's name."""
    status: int
    """The HTTP status code."""
    body: str
    """The response body."""
    headers: Mapping[str, str]
    """With lower-case names."""
    is_fallback: bool
    """Whether this is the `fallback`, because the responder failed or timed out."""

    @property
    def data(self) -> Any:
        """The body parsed as JSON, or None if it is empty. Raises `ValueError` if it is not JSON."""
        return json.loads(self.body) if self.body else None

    @property
    def outcome(self) -> str:
        """As on the timeline: `responded` or `fallback`."""
        return FALLBACK if self.is_fallback else RESPONDED

    def __repr__(self) -> str:
        return f"Response({self.responder!r}, {self.status}, is_fallback={self.is_fallback})"


@dataclass(frozen=True, kw_only=True)
class IncomingEvent:
    """An authenticated event that is about to be stored."""

    key: EventKey
    type: str
    subject: str | None
    occurred_at: float | None
    received_at: float
    content: Content
    legacy_id: str | None = None
    """The id that 0.1.0 gives the event; set only where this release can compute another one."""
    discriminator: str | None = None
    """Distinguishes it from other events with the sender's id. See `domain.discriminators`."""
    trace_id: str | None = None
    parse_error: str | None = None
    """Why parsing failed, if the type is `UNREADABLE`."""
    response: Response | None = None
    """The fallback, if it has a responder."""
    response_deadline: float | None = None
    """Until when the responder's result can replace `response`."""
    copied_response: Response | None = None
    """The final response of the stored event that this is a copy of."""


class StartReservation(NamedTuple):
    """A time that a flow-control policy has assigned to a waiting handler."""

    slot: int
    start_at: float


@dataclass(frozen=True, kw_only=True)
class HandlerState:
    """One handler's progress on the event."""

    status: Status = Status.PENDING
    """Pending, retrying, sleeping, completed, dead or discarded."""
    attempts: int = 0
    """Attempts since the event was received or last restarted."""
    earlier_attempts: int = 0
    """Attempts before the last restart."""
    due: float = 0
    """The earliest time of the next attempt."""
    waits: int = 0
    """The number of consecutive waits. A wait does not count as an attempt."""
    is_isolated: bool = False
    """It may have hung or crashed, so it does not run concurrently with other events."""
    started: bool = False
    """Set during an isolated attempt. If the next lease finds it set, this handler ended the process."""
    forced: bool = False
    """An operator restarted it by name, so it runs even for a stale event. Cleared when it finishes."""
    unconfirmed: bool = False
    """It may be a removed handler under a new name, so it runs only if an operator forces it."""
    start_reservations: Mapping[str, StartReservation] = field(default_factory=dict)
    """By policy, for the next attempt."""
    is_debounced: bool = False
    """The next attempt has passed `debounce`, so no newer event supersedes it."""


@dataclass(frozen=True, kw_only=True)
class TimelineEntry:
    """One entry of an event's timeline. `error` and `traceback` may quote the payload: never log them."""

    at: float
    outcome: str
    before: Status
    after: Status
    handler: str | None = None
    attempt: int = 0
    duration: float = 0
    error: str | None = field(default=None, repr=False)
    traceback: str | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Record:
    """One stored event, with the state of its handlers."""

    key: EventKey
    type: str
    subject: str | None
    occurred_at: float | None
    received_at: float
    compressed_content: bytes | None = field(repr=False)
    """The headers and body, unless they are large."""
    upload_id: str | None
    """Identifies the S3 object with the headers and body, if they are large."""

    status: Status
    token: str
    """The version for compare-and-swap: a random value that every state change replaces."""
    due: float = 0
    """No lease is granted before this: the time of the next attempt, or the end of the current lease."""
    sweep_at: float | None = None
    """When the sweeper enqueues the event. None if no work is left; negative once a sweep has handled it."""
    lease_count: int = 0
    """Leases acquired since the last release. More than one means that an earlier one expired."""
    failure_count: int = 0
    """The number of permanent failures so far. It identifies the current failure's DLQ message."""
    dead_letter: Literal["due", "sent"] | None = None
    """The state of that message. None if there is no failure, or `failure_count` does not include it yet."""
    handlers: Mapping[str, HandlerState] = field(default_factory=dict)
    timeline: tuple[TimelineEntry, ...] = ()
    response: Response | None = None
    """Set if it had a responder when it was received. It is final unless `awaits_response`."""
    attachment_ids: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By owner. The sweeper deletes any attachment that a transition drops from here."""

    legacy_id: str | None = None
    """The id that 0.1.0 gives the event; set only where this release can compute another one."""
    discriminator: str | None = None
    """Distinguishes it from other events with the sender's id. See `domain.discriminators`."""
    trace_id: str | None = None
    """The id of the event's trace, if it was received with `tracing` on."""
    late_finished_at: float | None = None
    """When it finished, if that was so long after receipt that the archiver's checkpoint may be past it."""
    archive_file: str | None = None
    """The name of the file that contains its content and timeline, once it is archived."""
    erased: bool = False
    """Its content is permanently deleted, so it can never run again."""
    expires_at: float | None = None
    """When DynamoDB may delete the item. Set only for an archived or erased event."""

    @property
    def source(self) -> str:
        return self.key.source

    @property
    def id(self) -> str:
        return self.key.id

    @property
    def tenant(self) -> str | None:
        return self.key.tenant or None

    @property
    def attempts(self) -> int:
        """The highest total attempt count of any handler."""
        return max((state.attempts + state.earlier_attempts for state in self.handlers.values()), default=0)

    @property
    def has_failure(self) -> bool:
        """Whether the event is dead, or one of its handlers is dead while another is unfinished."""
        return self.status is Status.DEAD or (self.status.is_unfinished and bool(self.dead_handlers))

    @property
    def dead_handlers(self) -> set[str]:
        return {name for name, state in self.handlers.items() if state.status is Status.DEAD}

    @property
    def owes_dead_letter(self) -> bool:
        return self.dead_letter == "due"

    @property
    def awaits_response(self) -> bool:
        """Whether `response` is a fallback that a result can still replace. Any state change ends this."""
        return bool(self.response) and self.status is Status.PENDING and not (self.timeline or self.handlers)

    @property
    def is_scheduled(self) -> bool:
        """Whether a handler waits until `due`: for a retry, a sleep, `Defer` or a flow-control policy."""
        if self.status is Status.PENDING:
            return bool(self.due and self.handlers)
        return self.status in (Status.RETRYING, Status.SLEEPING)

    @property
    def has_response_entry(self) -> bool:
        return any(entry.outcome in (RESPONDED, FALLBACK) for entry in self.timeline)

    @property
    def awaits_archiving(self) -> bool:
        return self.status.is_finished and self.expires_at is None

    def get_handlers_to_replay(self, force: Collection[str] = ()) -> list[str]:
        """Return the names that a replay restarts: exactly `force`, or else those that have not completed.

        A discarded handler restarts only if the whole event is discarded.
        """
        excluded = (
            {Status.COMPLETED} if self.status is Status.DISCARDED else {Status.COMPLETED, Status.DISCARDED}
        )
        return list(force) or [name for name, state in self.handlers.items() if state.status not in excluded]

    def extend_timeline(self, entries: Sequence[TimelineEntry]) -> tuple[TimelineEntry, ...]:
        """Return the timeline with `entries` appended, truncated because every write is billed by size."""
        timeline = [*self.timeline, *entries][-MAX_TIMELINE_ENTRIES:]
        traceback_indexes = [index for index, entry in enumerate(timeline) if entry.traceback]
        for index in traceback_indexes[:-MAX_TRACEBACKS]:
            timeline[index] = replace(timeline[index], traceback=None)
        return tuple(timeline)

    def strip_errors(self) -> Self:
        """Return a copy without error texts and tracebacks, which can quote the payload."""
        timeline = tuple(replace(entry, error=None, traceback=None) for entry in self.timeline)
        return replace(self, timeline=timeline)

    def compute_status(self, handlers: Mapping[str, HandlerState]) -> Status:
        """Return the status that the event has between leases, given these handler states."""
        statuses = {state.status for state in handlers.values()}
        for status in (
            Status.RETRYING,
            Status.PENDING,
            Status.SLEEPING,
            Status.DEAD,
            Status.DISCARDED,
            Status.COMPLETED,
        ):
            if status in statuses:
                return status
        if self.response:
            return Status.COMPLETED
        return Status.DEAD if self.type == UNREADABLE else Status.UNHANDLED
