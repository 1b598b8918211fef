"""Selecting the events that a replay or a discard changes. This module only reads."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from hookwell.domain.errors import OperationError
from hookwell.domain.keys import hash_parts
from hookwell.domain.record import Record, Status
from hookwell.domain.transitions import list_sleeping_handlers
from hookwell.runtime import Runtime
from hookwell.store.event_index import IndexEntry

BEING_PROCESSED = "being processed now"


@dataclass(frozen=True)
class Plan:
    events: Sequence[Record]
    """Oldest first, without their content."""
    skipped: Counter[str]
    """The number of selected events that are skipped, by reason."""


@dataclass(frozen=True)
class ReplayPlan(Plan):
    force: Collection[str]
    begun_at: float
    """Plan again with this as `resume_from` to continue an interrupted replay."""


class Planner:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def plan_replay(
        self,
        records: Iterable[Record],
        *,
        force: Collection[str] = (),
        include: Collection[Status] = (),
        resume_from: float | None = None,
    ) -> ReplayPlan:
        """Decide which of `records` to replay.

        Args:
            force: The only handlers to run, even if completed. Events that have none of them are skipped.
            include: Take discarded or completed events too. The latter run only handlers added since.
            resume_from: Skip events that arrived, or were replayed or discarded, since this timestamp.
        """
        begun_at = math.floor(self._runtime.clock.now() * 1000) / 1000 if resume_from is None else resume_from
        events, skipped, unknown_names = [], Counter[str](), set(force)
        for record in records:
            unknown_names -= record.handlers.keys()
            if reason := (
                _find_unselected_reason(record, force, include)
                or self.find_replay_obstacle(record)
                or (resume_from is not None and self._find_change_since(record, resume_from))
            ):
                skipped[reason] += 1
            else:
                events.append(replace(record, compressed_content=None))
        if events and unknown_names:
            raise OperationError(f"none of the selected events has a handler named {min(unknown_names)!r}")
        return ReplayPlan(sorted(events, key=IndexEntry.from_record), skipped, force, begun_at)

    def plan_discard(self, records: Iterable[Record], *, include_sleeping: bool = False) -> Plan:
        """Return the plan to discard the dead handlers of `records`.

        With `include_sleeping`, it discards the sleeping handlers of an event that has no dead one.
        """
        events, skipped = [], Counter[str]()
        for record in records:
            if reason := self.find_discard_obstacle(record, include_sleeping=include_sleeping):
                skipped[reason] += 1
            else:
                events.append(replace(record, compressed_content=None))
        return Plan(sorted(events, key=IndexEntry.from_record), skipped)

    def find_replay_obstacle(self, record: Record) -> str | None:
        """Return why no handler can be replayed for `record`, or None if one can."""
        if record.erased:
            return "erased"
        if record.status is Status.PROCESSING:
            return BEING_PROCESSED
        if record.source not in self._runtime.settings.sources:
            return "of a source that is not in hookwell.toml"
        if record.archive_file and not self._runtime.store.archive.open(record):
            return "no longer in the archive"
        return None

    @staticmethod
    def find_discard_obstacle(record: Record, *, include_sleeping: bool = True) -> str | None:
        """Return why `record` cannot be discarded, or None if it can."""
        if record.status is Status.PROCESSING:
            return BEING_PROCESSED
        return (
            None
            if record.has_failure or (include_sleeping and list_sleeping_handlers(record))
            else "not dead"
        )

    def _find_change_since(self, record: Record, timestamp: float) -> str | None:
        archived = self._runtime.store.archive.open(record) if record.archive_file else None
        timeline = (archived.record if archived else record).timeline
        outcomes = {entry.outcome for entry in timeline if entry.at >= timestamp}
        if "replayed" in outcomes:
            return "already replayed"
        if "discarded" in outcomes:
            return "discarded after the replay began"
        return "arrived after the replay began" if record.received_at > timestamp else None


def get_handlers_to_run(record: Record, force: Collection[str] = ()) -> list[str]:
    """Return the names of the handlers of `record` that a replay with `force` runs."""
    if force:
        return [name for name in record.handlers if name in force]
    return [name for name in record.get_handlers_to_replay() if not record.handlers[name].unconfirmed]


def compute_fingerprint(record: Record) -> str:
    """Return a digest of the state that an operator confirms an action on.

    `record.token` is unsuitable: it also changes when a DLQ message is sent or the event is archived.
    """
    return hash_parts(
        str(record.key), repr((record.status, record.failure_count, record.erased, record.handlers))
    )


def _find_unselected_reason(
    record: Record, force: Collection[str], include: Collection[Status]
) -> str | None:
    if record.status is Status.DISCARDED and record.status not in include:
        return "discarded"
    if force:
        return None if record.handlers.keys() & set(force) else f"never given to {' or '.join(force)}"
    return "completed" if record.status is Status.COMPLETED and record.status not in include else None
