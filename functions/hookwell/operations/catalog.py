"""Listing, searching and reading events."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from hookwell.domain.errors import OperationError
from hookwell.domain.keys import EventKey, normalize_identifier
from hookwell.domain.record import UNREADABLE, Attachments, Content, Record, Response, Status
from hookwell.operations.filter import Filter, contains_text
from hookwell.operations.views import NO_CONTENT
from hookwell.runtime import Runtime
from hookwell.store.event_index import (
    MAX_TIMESTAMP,
    IndexEntry,
    Position,
    TimeRange,
    merge_newest_first,
)
from hookwell.store.spool import count_spooled_events

MAX_BATCH_SIZE = 400
MAX_SORTED_BACKLOG = 500
"""The index of unfinished events is not ordered by receipt time. Up to this many are sorted in memory."""

type OnProgress = Callable[[int, float], object]
"""Called with the number of events examined and the receipt time of the oldest."""


@dataclass(frozen=True)
class Page:
    events: Sequence[Record]
    cursor: str | None
    """Identifies the next page. None on the last page."""
    examined_count: int


class Catalog:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._index = runtime, runtime.store.event_index

    def get(self, source: str, id: str, tenant: str | None = None) -> Record | None:
        """Return the event of `source` and `tenant` with this `id`, or None."""
        return next(iter(self.find_by_id(id, [source], tenant)), None)

    def find_by_id(
        self, id: str, sources: Collection[str] = (), tenant: str | None = None
    ) -> Sequence[Record]:
        """Return the events of `tenant` with this `id` in `sources` (default: all), newest first."""
        # Keys that start with an underscore belong to items that are not events.
        source_names = [
            name for name in sources or self._runtime.settings.sources if not name.startswith("_")
        ]
        records = self._index.get_records(
            EventKey(normalize_identifier(name), normalize_identifier(id), normalize_identifier(tenant or ""))
            for name in source_names
        )
        return sorted(map(self._load_timeline, records.values()), key=IndexEntry.from_record, reverse=True)

    def find_dead(self, id: str, tenant: str | None = None) -> Sequence[Record]:
        """Return the dead events with this `id`, including those of sources that are no longer configured."""
        keys = (entry.position.key for entry in self._index.query_dead(TimeRange()))
        matching_keys = (
            key for key in keys if key.id == normalize_identifier(id) and tenant in (None, key.tenant)
        )
        return [*self._index.get_records(matching_keys).values()]

    def count_spooled(self, sources: Collection[str] = ()) -> int:
        """Return the number of spooled events in `sources` (default: all). They may have no record yet."""
        chunks = self._runtime.store.spool.list_chunks()
        return count_spooled_events(chunk for chunk in chunks if not sources or chunk.source in sources)

    def get_content(self, record: Record) -> Content:
        """Return the headers, payload and attachments of `record`, or `NO_CONTENT` if erased or expired."""
        if record.archive_file:
            archived = self._runtime.store.archive.open(record)
            return archived.content if archived else NO_CONTENT
        return NO_CONTENT if record.erased else self._runtime.store.open_content(record)

    def wait_for_response(self, record: Record) -> Response | None:
        """Return the final response of `record`. If its responder is running, wait until its deadline."""
        if record.awaits_response:
            clock = self._runtime.clock
            clock.sleep(max(record.due - clock.now(), 0))
            record = self._runtime.store.events.get(record.key) or record
        return record.response

    def get_attachments(self, record: Record) -> Attachments:
        """Return the attachments of `record`, without reading a payload that is not archived."""
        if record.archive_file:
            return self.get_content(record).attachments
        return self._runtime.store.attachments.open(record)

    def list(
        self,
        filter: Filter,
        *,
        limit: int = 50,
        cursor: str | None = None,
        max_examined: int | None = None,
        on_progress: OnProgress | None = None,
    ) -> Page:
        """Return up to `limit` events that match `filter`, newest first, starting after `cursor`.

        A scan stops after `max_examined` candidates and returns a cursor. Raises `OperationError` if `limit`
        or `cursor` is invalid.
        """
        if limit < 1:
            raise OperationError(f"limit must be 1 or more; got {limit}")
        events, last_position, examined_count = list[Record](), None, 0
        for position, record in self._iter_examined(
            filter, cursor, min(limit + 1, MAX_BATCH_SIZE), on_progress
        ):
            if last_position and (len(events) == limit or examined_count == max_examined):
                return Page(events, last_position.cursor, examined_count)
            last_position, examined_count = position, examined_count + 1
            if record:
                events.append(record)
        return Page(events, None, examined_count)

    def iter_events(self, filter: Filter, on_progress: OnProgress | None = None) -> Iterator[Record]:
        """Lazily yield every event that matches `filter`, newest first."""
        return (
            record for _, record in self._iter_examined(filter, None, MAX_BATCH_SIZE, on_progress) if record
        )

    def filter_records(self, filter: Filter, records: Iterable[Record]) -> Sequence[Record]:
        """Return the `records` that match the status, tenant and text of `filter`."""
        matching_records = [
            record
            for record in records
            if filter.matches_status(record) and filter.tenant in (None, record.tenant)
        ]
        return self._filter_by_text(filter.text, matching_records) if filter.text else matching_records

    def query_by_time(self, filter: Filter, time_range: TimeRange) -> Iterator[IndexEntry]:
        """Yield the events of the tenant of `filter` or, without one, of its sources, newest first."""
        settings = self._runtime.settings
        if not filter.tenant:
            return self._index.query_by_time(filter.sources or settings.sources, time_range)
        if not settings.has_tenants:
            raise OperationError("no source in hookwell.toml has `tenants` or `tenant_selector`")
        return self._index.query_by_tenant(filter.tenant, time_range)

    def _load_timeline(self, record: Record) -> Record:
        archived = self._runtime.store.archive.open(record) if record.archive_file else None
        return replace(record, timeline=archived.record.timeline) if archived else record

    def _iter_examined(
        self, filter: Filter, cursor: str | None, batch_size: int, on_progress: OnProgress | None
    ) -> Iterator[tuple[Position, Record | None]]:
        """Yield each candidate's position, with its record if it matches `filter` and None otherwise."""
        candidates, examined_count = self._iter_candidates(filter, _build_time_range(filter, cursor)), 0
        while batch := list(islice(candidates, batch_size)):
            keys = (
                entry.position.key
                for entry in batch
                if filter.matches_key_and_type(entry.position.key, entry.type)
            )
            records = self.filter_records(filter, self._index.get_records(keys).values())
            examined_count, batch_size = examined_count + len(batch), min(batch_size * 2, MAX_BATCH_SIZE)
            if on_progress:
                on_progress(examined_count, batch[-1].position.received_at)
            matches = {record.key: record for record in records}
            yield from ((entry.position, matches.get(entry.position.key)) for entry in batch)

    def _filter_by_text(self, text: str, records: Sequence[Record]) -> Sequence[Record]:
        def matches(record: Record) -> bool:
            identifiers = f"{record.id}\n{record.subject or ''}"
            return text.casefold() in identifiers.casefold() or contains_text(
                self.get_content(record).payload, text
            )

        records = sorted(
            records, key=lambda record: record.archive_file or ""
        )  # fetch each archive file once
        results = self._runtime.executor.map(matches, records)
        return [record for record, matched in zip(records, results, strict=True) if matched]

    def _iter_candidates(self, filter: Filter, time_range: TimeRange) -> Iterator[IndexEntry]:
        if filter.subject:
            return self._index.query_by_subject(filter.subject, time_range)
        if not filter.has_only_indexed_statuses:
            return self.query_by_time(filter, time_range)
        streams = [self._iter_unfinished(filter, time_range)]
        if Status.DEAD in filter.statuses:
            streams += [
                self._index.query_dead(time_range),
                self._index.sort_keys(self._index.list_failing(), time_range),
            ]
        return merge_newest_first(*streams)

    def _iter_unfinished(self, filter: Filter, time_range: TimeRange) -> Iterable[IndexEntry]:
        event_types = {
            key: type
            for key, type in self._index.list_unfinished().items()
            if filter.matches_key_and_type(key, type)
        }
        if len(event_types) > MAX_SORTED_BACKLOG:
            if any(status.is_unfinished for status in filter.statuses):
                by_time = self.query_by_time(
                    replace(filter, sources={key.source for key in event_types}), time_range
                )
                return islice(
                    (entry for entry in by_time if entry.position.key in event_types), len(event_types)
                )
            # Any other dead event is in this index only while its DLQ message is being sent.
            event_types = {key: type for key, type in event_types.items() if type == UNREADABLE}
        return self._index.sort_keys(event_types, time_range)


def _build_time_range(filter: Filter, cursor: str | None) -> TimeRange:
    try:
        after = Position.from_cursor(cursor) if cursor else None
    except ValueError:
        raise OperationError("that is not a cursor; pass the previous page's cursor unchanged") from None
    return TimeRange(filter.since or 0, MAX_TIMESTAMP if filter.until is None else filter.until, after)
