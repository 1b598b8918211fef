"""Erasing the findings of a search. Running an interrupted erasure again completes it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import batched

from hookwell.archiver import ARCHIVER_TIMEOUT_SECONDS
from hookwell.domain.constants import DAY, INGEST_TIMEOUT_SECONDS, LEASE_MARGIN_SECONDS
from hookwell.domain.errors import OperationError
from hookwell.domain.keys import EventKey
from hookwell.domain.record import Record
from hookwell.operations.privacy.search import ERRORS_FIELD, Finding, Search
from hookwell.runtime import Runtime
from hookwell.store.archive_lines import from_line, to_line
from hookwell.store.archive_lock import ArchiveLockHandle, LockLostError
from hookwell.store.attachments import AttachmentMarker
from hookwell.store.pauses import PAUSE_CACHE_SECONDS
from hookwell.store.table_scan import Upload

LOCK_DURATION_SECONDS = 300
"""Far longer than one batch takes."""
POLL_INTERVAL_SECONDS = 5
BATCH_SIZE = 100


class Erasure:
    """An erasure plan. It contains no payload, and changes nothing until `execute` is called."""

    def __init__(self, runtime: Runtime, search: Search, findings: Iterable[Finding]) -> None:
        self._runtime, self._store, self._search = runtime, runtime.store, search
        self.events: dict[EventKey, Record] = {}
        """The events to erase."""
        self.error_texts: dict[EventKey, Record] = {}
        """Events with the value only in their error texts. Those are erased, and the events can still run."""
        self.matching_ids: set[EventKey] = set()
        """Ids that contain the value. They are retained, because deduplication needs them."""
        self.unused_uploads: set[Upload] = set()
        self.unused_attachments: set[AttachmentMarker] = set()
        self.parts: set[str] = set()
        self._uploads: set[Upload] = set()
        for finding in findings:
            self._add_finding(finding)
        self.error_texts = {key: record for key, record in self.error_texts.items() if key not in self.events}
        self._planned_at = runtime.clock.now()

    @property
    def is_empty(self) -> bool:
        return not (self.events or self.error_texts or self.unused_uploads or self.unused_attachments)

    def execute(self, on_wait: Callable[[], object] = lambda: None) -> None:
        """Erase the planned data, calling `on_wait` at each poll while the archive is locked.

        Raises `OperationError` if the lock cannot be acquired, or is lost.
        """
        lock_handle = self._acquire_lock(on_wait)
        try:
            self._run_in_batches(lock_handle, self._erase_event, self.events.values())
            # The archiver may have moved some of the events since the search.
            for part in sorted(
                self.parts | set(self._store.archive.list_files()).difference(self._search.parts)
            ):
                self._rewrite_archive_file(lock_handle, part)
            # After the archive, from which a replay could restore the errors.
            self._run_in_batches(lock_handle, self._erase_errors, self.error_texts)
            self._run_in_batches(lock_handle, self._erase_upload, self._uploads | self.unused_uploads)
            self._run_in_batches(
                lock_handle, self._store.attachments.delete_unlisted, self.unused_attachments
            )
        except LockLostError:
            raise OperationError(
                "the archive lock expired during the erasure; run the command again"
            ) from None
        finally:
            lock_handle.release()
        # Until its cache expires, a processor can still start a handler of an erased event.
        self._runtime.clock.sleep(PAUSE_CACHE_SECONDS)

    def _add_finding(self, finding: Finding) -> None:
        key, record = finding.key, finding.record
        if record and "id" in finding.fields:
            self.matching_ids.add(key)
        if finding.part:
            self.parts.add(finding.part)
        if finding.marker:
            self.unused_attachments.add(finding.marker)
        elif record is None:
            if finding.upload and finding.content:
                self.unused_uploads.add(Upload(key, finding.upload))
        elif finding.fields == {ERRORS_FIELD}:
            self.error_texts.setdefault(key, replace(record.strip_errors(), compressed_content=None))
        elif not record.erased or "type" in finding.fields:
            self.events.setdefault(key, replace(record.strip_errors(), compressed_content=None))
            if finding.upload:
                self._uploads.add(Upload(key, finding.upload))

    def _acquire_lock(self, on_wait: Callable[[], object]) -> ArchiveLockHandle:
        lock, clock = self._store.archive_lock, self._runtime.clock
        deadline = clock.now() + 2 * ARCHIVER_TIMEOUT_SECONDS
        while (lock_handle := lock.try_acquire(until=clock.now() + LOCK_DURATION_SECONDS)) is None:
            if clock.now() > deadline:
                raise OperationError(
                    "another erasure has the archive lock; nothing was changed, so try again later"
                )
            on_wait()
            clock.sleep(POLL_INTERVAL_SECONDS)
        return lock_handle

    def _run_in_batches[T](
        self, lock_handle: ArchiveLockHandle, call: Callable[[T], None], items: Iterable[T]
    ) -> None:
        for batch in batched(items, BATCH_SIZE, strict=False):
            lock_handle.extend(self._runtime.clock.now() + LOCK_DURATION_SECONDS)
            self._runtime.executor.map(call, batch)

    def _erase_event(self, planned: Record) -> None:
        # An old line in the archive can share its id with a later event, once its own record has expired.
        if (record := self._store.events.get(planned.key)) and record.received_at == planned.received_at:
            self._erase_record(record)

    def _erase_record(self, record: Record) -> None:
        settings = self._runtime.settings
        expires = self._runtime.clock.now() + (settings.table_days + settings.archive_days) * DAY
        with_type = "type" in self._search.find_matching_fields(record.key, record, None)
        self._store.events.erase(record, expires, with_type=with_type)

    def _erase_errors(self, key: EventKey) -> None:
        if (record := self._store.events.get(key)) and ERRORS_FIELD in self._search.find_matching_fields(
            key, record, None
        ):
            self._store.events.erase_errors(record)

    def _erase_upload(self, upload: Upload) -> None:
        if (record := self._store.events.get(upload.key)) is None:
            # Its request may be about to store the record, which must not be left without its body.
            clock = self._runtime.clock
            clock.sleep(
                max(self._planned_at + INGEST_TIMEOUT_SECONDS + LEASE_MARGIN_SECONDS - clock.now(), 0)
            )
            record = self._store.events.get(upload.key)
        if record and record.upload_id == upload.name:
            self._erase_record(record)
        else:
            self._store.payloads.delete_upload(upload.key, upload.name)

    def _rewrite_archive_file(self, lock_handle: ArchiveLockHandle, part: str) -> None:
        lines, remaining_lines, archived_at = self._store.archive.read_lines(part), [], 0.0
        for line in lines:
            archived = from_line(line)
            record, archived_at = archived.record, archived.archived_at
            planned = record.key in self.events or record.key in self.error_texts
            if not (
                planned
                and (fields := self._search.find_matching_fields(record.key, record, archived.content))
            ):
                remaining_lines.append(line)
            elif fields == {ERRORS_FIELD} and record.key not in self.events:
                remaining_lines.append(to_line(record.strip_errors(), archived.content, archived_at))
        lock_handle.extend(self._runtime.clock.now() + LOCK_DURATION_SECONDS)
        if remaining_lines != lines:
            self._store.archive.rewrite(part, remaining_lines, archived_at)
