"""Distinct events that share the sender's id.

The first to arrive is stored under that id, as 0.1.0 stored it, together with its discriminator. One with
another discriminator is stored under a qualified id: the shared id, `~`, and the discriminator.
"""

import re
from dataclasses import replace

from hookwell.domain.keys import hash_parts
from hookwell.domain.record import IncomingEvent

REVISED_SUFFIX = ".revised"

_REVISION_PREFIX = "revision-"


def build_discriminator(value: str, *, is_revision: bool, period_seconds: int | None = None) -> str:
    """Return the stored form of `value`: a digest, because it outlives the event's content."""
    suffix = f"-{period_seconds}s" if period_seconds else ""
    return _REVISION_PREFIX * is_revision + hash_parts(value) + suffix


def is_discriminator_expired(event: IncomingEvent, first_received_at: float) -> bool:
    """Return whether `event` is too late to be distinct from the first event with its id."""
    match = re.search(r"-([0-9]+)s$", event.discriminator or "")
    return match is not None and event.received_at > first_received_at + int(match[1])


def is_revisable(event: IncomingEvent) -> bool:
    """Return whether `event` is a revision of any earlier event with its id, rather than its peer."""
    return (event.discriminator or "").startswith(_REVISION_PREFIX)


def to_qualified_event(event: IncomingEvent) -> IncomingEvent:
    """Return `event` as it is stored if another event has its id."""
    return replace(
        event,
        key=event.key._replace(id=f"{event.key.id}~{event.discriminator}"),
        type=event.type + REVISED_SUFFIX * is_revisable(event),
        legacy_id=None,
    )


def to_unqualified_event(event: IncomingEvent) -> IncomingEvent:
    """Reverse `to_qualified_event`: the primary region may have received the events in another order."""
    if event.discriminator is None or not event.key.id.endswith(suffix := f"~{event.discriminator}"):
        return event
    return replace(
        event,
        key=event.key._replace(id=event.key.id.removesuffix(suffix)),
        type=event.type.removesuffix(REVISED_SUFFIX * is_revisable(event)),
    )
