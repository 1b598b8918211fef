"""The results that the functions log. Durations are in seconds.

No field that is logged may contain a payload, a signature or a secret.
"""

import traceback
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from hookwell.aws.clients import get_error_code
from hookwell.domain.record import TimelineEntry


@dataclass(kw_only=True, eq=False)
class RequestReport:
    """One request to ingest."""

    status: int = 0
    outcome: str = ""
    """`new`, `duplicate`, `revived`, `spooled`, `ignored`, `handshake` or `refused`."""
    source: str | None = None
    """The name of a configured source, never text from the request: it is a metric dimension."""
    tenant: str | None = None
    """A valid id, which may not exist if the request is rejected. It is never a metric dimension."""
    id: str | None = None
    type: str | None = None
    subject: str | None = None
    """`id`, `type` and `subject` are those of the request's first event."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """The number of events with each outcome, and the number that were stored but left `unqueued`."""
    responder: str | None = None
    """The responder whose stored response was returned."""
    response_entry: TimelineEntry | None = None
    """Set if this request decided the response. Only its `outcome` may be logged."""
    response_time: float | None = None
    """From API Gateway's receipt of the request until the response was known."""
    reason: str | None = None
    address: str | None = None
    duration: float = 0


@dataclass(kw_only=True, eq=False)
class EventReport:
    """One message that the processor received."""

    outcome: str = ""
    """The event's status after the attempt, or: waiting, dropped, paused, rerouted, lease lost, error."""
    source: str | None = None
    tenant: str | None = None
    id: str | None = None
    type: str | None = None
    subject: str | None = None
    entries: Sequence[TimelineEntry] = ()
    """The entries added to the timeline. Only their `handler` and `outcome` may be logged."""
    dead_letter: bool = False
    """Whether a message was sent to the DLQ."""
    age: float | None = None
    """Seconds since the event was received."""
    reason: str | None = None
    duration: float = 0


@dataclass(kw_only=True, eq=False)
class SweepReport:
    """One run of the sweeper."""

    queued: int = 0
    dead: int | None = 0
    """None from every concurrent sweeper but the first, which counts for all."""
    failures: int = 0
    reason: str | None = None
    duration: float = 0


@dataclass(kw_only=True, eq=False)
class SpoolReport:
    """One chunk of a large request, whose events the sweeper stored."""

    source: str
    counts: Mapping[str, int] = field(default_factory=dict)
    """As in `RequestReport`."""
    age: float | None = None
    """Seconds since the request was received."""
    reason: str | None = None
    duration: float = 0


@dataclass(kw_only=True, eq=False)
class ArchiveReport:
    """One run of the archiver."""

    outcome: str = ""
    """`finished`, `out of time`, or `locked` if an erasure or an earlier run holds the archive lock."""
    archived: int = 0
    failures: int = 0
    reason: str | None = None
    duration: float = 0


@dataclass(kw_only=True, eq=False)
class RelayReport:
    """One run of the standby's relay."""

    counts: Counter[str] = field(default_factory=Counter)
    """The number of events that were `new`, `duplicate` or left `unqueued` in the primary region."""
    max_wait_seconds: float | None = None
    """The age in seconds of the standby's oldest event when the run started."""
    failures: int = 0
    reason: str | None = None
    duration: float = 0


@dataclass(kw_only=True, eq=False)
class TenantReport:
    """One request to the tenant management function."""

    outcome: str = ""
    """`done`, or the error's code."""
    action: str | None = None
    source: str | None = None
    tenant: str | None = None
    """Set only if the request succeeded: an invalid id may be a secret in the wrong field."""
    reason: str | None = None
    duration: float = 0


type Report = (
    RequestReport | EventReport | SweepReport | SpoolReport | ArchiveReport | RelayReport | TenantReport
)
type Reporter = Callable[[Report], None]


def describe_error(error: BaseException) -> str:
    """Return the error's type and location, without its message, which may quote a payload."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if "botocore" not in frame.filename
    ]
    locations = " < ".join(f"{frame.name}:{frame.lineno}" for frame in reversed(frames[-3:]))
    return f"{get_error_code(error)} in {locations}"
