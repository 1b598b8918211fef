"""One archiver invocation: write old, finished events to S3, and only then remove them from the table."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, groupby

from hookwell.archiver import ARCHIVE_INTERVAL_SECONDS, ARCHIVER_TIMEOUT_SECONDS
from hookwell.aws.clients import AWS_ERRORS, is_transient
from hookwell.aws.lambda_context import LambdaContext, get_deadline
from hookwell.domain.constants import DAY, LEASE_MARGIN_SECONDS
from hookwell.domain.record import Record
from hookwell.domain.workers import Worker
from hookwell.observability.reports import ArchiveReport, describe_error
from hookwell.runtime import Runtime
from hookwell.store.archive_candidates import ArchiveCandidate
from hookwell.store.archive_lines import to_line
from hookwell.store.archive_lock import ArchiveLockHandle
from hookwell.store.archive_names import get_archive_prefix

SHUTDOWN_MARGIN_SECONDS = 60
MAX_START_DELAY_SECONDS = 120
"""How long after the start of its round a concurrent archiver can start. Scheduler can take 60 seconds."""
MAX_FILE_EVENTS, MAX_FILE_BYTES = 1000, 8_000_000
"""Files are small, because reading one event means fetching its whole file."""
MAX_CONCURRENT_BODIES = 8
"""Each can use tens of megabytes while it is serialized."""
EXPIRY_MARGIN_SECONDS = 3 * DAY
"""S3 rounds an object's age up to midnight, and deletes it some time after that."""

type Task = Iterator[None]
"""Work that can be abandoned at any `yield`. The next invocation resumes it from the stored state."""


class ArchiveError(Exception):
    """Raised so that Lambda counts an error, which raises an alarm."""


class Archiver:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def __call__(self, event: object, context: LambdaContext) -> None:
        """Archive until the work or the time runs out. Raise `ArchiveError` if any of it failed."""
        runtime, report = self._runtime, ArchiveReport()
        started_at, deadline = runtime.clock.now(), get_deadline(runtime.clock, context)
        worker = Worker.from_input(event)
        if lock := self._try_acquire_lock(worker, started_at, deadline):
            # Whole days, so that a low-volume source has one file a day.
            cutoff = (started_at // DAY - runtime.settings.table_days) * DAY
            _Invocation(runtime, worker, lock, report, cutoff).run_until(deadline - SHUTDOWN_MARGIN_SECONDS)
            if not report.failures:  # a timed-out write may still complete, and must not follow an erasure
                lock.release()
        else:
            report.outcome = "locked"
        report.duration = runtime.clock.now() - started_at
        runtime.report(report)
        if report.failures:
            raise ArchiveError(f"{report.reason}; events that were not archived remain in the table")

    def _try_acquire_lock(self, worker: Worker, now: float, deadline: float) -> ArchiveLockHandle | None:
        lock = self._runtime.store.archive_lock
        if worker.count == 1:
            return lock.try_acquire(until=deadline + LEASE_MARGIN_SECONDS)
        # Every worker computes the same expiry, so that none shortens the lock or extends it indefinitely.
        round_start = int(now // ARCHIVE_INTERVAL_SECONDS) * ARCHIVE_INTERVAL_SECONDS
        round_end = round_start + MAX_START_DELAY_SECONDS + ARCHIVER_TIMEOUT_SECONDS
        if deadline > round_end:
            return None
        return lock.try_acquire_shared(worker, until=round_end + LEASE_MARGIN_SECONDS)


@dataclass
class _Invocation:
    runtime: Runtime
    worker: Worker
    lock: ArchiveLockHandle
    report: ArchiveReport
    cutoff: float

    def run_until(self, deadline: float) -> None:
        """Run the tasks round-robin, so that neither a backlog nor a failure in one blocks the others."""
        # A source that has been removed from the settings still has a checkpoint, and events.
        sources = sorted(self.lock.checkpoints.keys() | self.runtime.settings.sources.keys())
        tasks = deque(map(self._archive_source, sources))
        tasks.append(self._archive_late_finished())
        if self.worker.index == 0:
            tasks.append(self._expire_rewritten_files())
        while tasks and self.runtime.clock.now() < deadline:
            task = tasks.popleft()
            try:
                next(task)
            except StopIteration:
                continue
            except Exception as error:
                self._record_failure(describe_error(error))
            else:
                tasks.append(task)
        self.report.outcome = "out of time" if tasks else "finished"

    def _archive_source(self, source: str) -> Task:
        """Examine each event once, by receipt time. `_archive_late_finished` finds any that finish later."""
        if (checkpoint := self.lock.checkpoints.get(source, 0)) >= self.cutoff:
            return
        candidates = self.runtime.store.archive_candidates.iter_received(
            source, checkpoint, self.cutoff, self.worker
        )
        for batch in batched(candidates, MAX_FILE_EVENTS, strict=False):
            yield from self._archive_records(
                record for record in self._read_archivable(batch) if record.late_finished_at is None
            )
            self.lock.save_checkpoint(source, batch[-1].timestamp)
            yield
        self.lock.save_checkpoint(source, self.cutoff)

    def _archive_late_finished(self) -> Task:
        candidates = self.runtime.store.archive_candidates.iter_late_finished(self.cutoff, self.worker)
        for batch in batched(candidates, MAX_FILE_EVENTS, strict=False):
            yield from self._archive_records(
                record
                for record in self._read_archivable(batch)
                if record.late_finished_at and record.late_finished_at <= self.cutoff  # the index can lag
            )
            yield

    def _expire_rewritten_files(self) -> Task:
        archive = self.runtime.store.archive
        archived_before = self.runtime.clock.now() - self.runtime.settings.archive_days * DAY
        for file_name in archive.iter_rewritten(archived_before):
            archive.delete_file(file_name)
            yield

    def _read_archivable(self, candidates: Sequence[ArchiveCandidate]) -> list[Record]:
        records = self.runtime.store.event_index.get_records(candidate.key for candidate in candidates)
        return [record for record in records.values() if record.awaits_archiving]

    def _archive_records(self, records: Iterable[Record]) -> Task:
        sorted_records = sorted(records, key=lambda record: (record.source, record.received_at, record.id))
        for _, daily_records in groupby(sorted_records, get_archive_prefix):
            pending, byte_count = list[tuple[Record, bytes]](), 0
            for batch in batched(daily_records, MAX_CONCURRENT_BODIES, strict=False):
                for record, line in self._serialize_records(batch):
                    pending.append((record, line))
                    byte_count += len(line)
                    if byte_count >= MAX_FILE_BYTES:
                        self._move_to_file(pending)
                        pending, byte_count = [], 0
                        yield
            if pending:
                self._move_to_file(pending)
                yield

    def _serialize_records(self, records: Sequence[Record]) -> Iterator[tuple[Record, bytes]]:
        store = self.runtime.store

        def serialize_record(record: Record) -> bytes | Exception:
            try:
                return to_line(record, store.open_content(record), self.runtime.clock.now())
            except Exception as error:
                return error

        for record, result in zip(records, self.runtime.executor.map(serialize_record, records), strict=True):
            if isinstance(result, bytes):
                yield record, result
            elif isinstance(result, AWS_ERRORS) and is_transient(result):
                raise result
            # An event whose body is missing must not block later events. It is retried the next day.
            elif store.events.defer_archiving(record, self.cutoff + 1):
                self._record_failure(f"{describe_error(result)} for {record.key}")

    def _move_to_file(self, records_and_lines: Sequence[tuple[Record, bytes]]) -> None:
        """Archive records of one source and day in one file."""
        runtime, store = self.runtime, self.runtime.store
        records, lines = zip(*records_and_lines, strict=True)
        file_id = store.archive.create_file(records[0], lines)
        expires_at = runtime.clock.now() + runtime.settings.archive_days * DAY + EXPIRY_MARGIN_SECONDS
        results = runtime.executor.map(
            lambda record: store.events.archive(record, file_id, expires_at), records
        )
        self.report.archived += sum(results)

    def _record_failure(self, reason: str) -> None:
        self.report.failures += 1
        self.report.reason = self.report.reason or reason
