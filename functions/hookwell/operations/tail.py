"""Polling for new and changed events."""

from hookwell.domain.constants import INGEST_TIMEOUT_SECONDS
from hookwell.domain.keys import EventKey, normalize_identifier
from hookwell.domain.record import Record, Status
from hookwell.operations.catalog import Catalog
from hookwell.operations.filter import Filter
from hookwell.runtime import Runtime
from hookwell.store.event_index import IndexEntry, TimeRange

OVERLAP_SECONDS = INGEST_TIMEOUT_SECONDS + 5
"""`received_at` is the start of the request, and the event can reach the index this much later."""
MAX_WATCHED_EVENTS = 500
"""Limits the unfinished events that each poll rereads, so that a backlog does not raise its cost."""


class Tail:
    def __init__(self, runtime: Runtime, catalog: Catalog, filter: Filter) -> None:
        self._runtime, self._catalog, self._filter = runtime, catalog, filter
        self._index = runtime.store.event_index
        self._since = runtime.clock.now() - OVERLAP_SECONDS
        self._recent_keys: set[EventKey] = set()
        unfinished_keys = [
            key
            for key, type in self._index.list_unfinished().items()
            if filter.matches_key_and_type(key, type)
        ]
        self._watched_states = {
            key: _get_state(record)
            for key, record in self._index.get_records(unfinished_keys[:MAX_WATCHED_EVENTS]).items()
            if record.received_at < self._since
        }

    def poll(self) -> list[Record]:
        """Return the events received or changed since the previous poll, oldest first."""
        filter, time_range = self._filter, TimeRange(since=self._since)
        # A spooled event gets its record later still, so the range stays open until the spool has passed it.
        spool_times = self._runtime.store.spool.list_chunks().values()
        self._since = max(self._since, min([self._runtime.clock.now() - OVERLAP_SECONDS, *spool_times]))
        entries = self._catalog.query_by_time(filter, time_range)
        recent_keys = {
            entry.position.key
            for entry in entries
            if filter.matches_key_and_type(entry.position.key, entry.type)
        }
        records_by_key = self._index.get_records([*(recent_keys - self._recent_keys), *self._watched_states])
        records = sorted(records_by_key.values(), key=IndexEntry.from_record)
        if filter.subject:
            records = [record for record in records if record.subject == normalize_identifier(filter.subject)]
        changed = [record for record in records if self._watched_states.get(record.key) != _get_state(record)]
        unfinished = [record for record in records if record.status.is_unfinished]
        self._recent_keys, self._watched_states = (
            recent_keys,
            {record.key: _get_state(record) for record in unfinished[-MAX_WATCHED_EVENTS:]},
        )
        return list(self._catalog.filter_records(filter, changed))


def _get_state(record: Record) -> tuple[Status, int, bool]:
    return record.status, record.attempts, record.has_failure
