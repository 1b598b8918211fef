"""One relay invocation: claim each standby event in the primary table, and only then delete it here.

Only the primary table decides what is a duplicate, so an invocation can end or be repeated at any point.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import batched, chain, islice

from hookwell.aws.lambda_context import LambdaContext, get_deadline
from hookwell.domain.workers import Worker
from hookwell.ingest.event_writer import EventWriter
from hookwell.observability.reports import RelayReport, describe_error
from hookwell.runtime import Runtime
from hookwell.store.standby_events import StandbyEvent, UploadMarker

SHUTDOWN_MARGIN_SECONDS = 15
BATCH_SIZE = 64
"""How many events can fail before the relay probes the primary region again."""

type Entry = StandbyEvent | UploadMarker


class Relay:
    def __init__(self, standby: Runtime, primary: Runtime) -> None:
        self._standby, self._clock, self._store = standby, standby.clock, standby.store
        # A copy that has waited in the standby is not a request to run a dead event again.
        self._primary_writer = EventWriter(primary, should_requeue_dead=False)
        self._primary_probe = primary.store.probe

    def __call__(self, event: object, context: LambdaContext) -> None:
        """Relay until the events or the time run out. Failures are reported, not raised."""
        started_at, report = self._clock.now(), RelayReport()
        worker = Worker.from_input(event)
        deadline = get_deadline(self._clock, context) - SHUTDOWN_MARGIN_SECONDS
        try:
            batches = batched(self._store.standby_events.iter_oldest_first(worker), BATCH_SIZE, strict=False)
            first_batch = next(batches, ())
            if worker.index == 0:
                report.max_wait_seconds = self._read_max_wait(worker, first_batch)
            elif not first_batch:
                return  # a report would count as a successful run, although this one has not probed
            self._relay_batches(report, chain([first_batch], batches), deadline)
        except Exception as error:  # during an outage, the first probe raises
            report.failures, report.reason = report.failures + 1, describe_error(error)
        report.duration = self._clock.now() - started_at
        self._standby.report(report)

    def _read_max_wait(self, worker: Worker, first_batch: Iterable[Entry]) -> int:
        """Cover the share of every worker, so that one that has stopped running raises the alarm too."""
        if worker.count > 1:
            first_batch = islice(self._store.standby_events.iter_oldest_first(), BATCH_SIZE)
        timestamps = [entry.stored_at for entry in first_batch if isinstance(entry, StandbyEvent)]
        now = self._clock.now()
        return round(now - min([now, *timestamps]))

    def _relay_batches(
        self, report: RelayReport, batches: Iterable[Sequence[Entry]], deadline: float
    ) -> None:
        # Probe even without events, so that a broken relay is detected before it is needed.
        is_bucket_writable = self._probe_primary(report)
        for batch in batches:
            previous_failure_count = report.failures
            relay_entry = partial(self._try_relay_entry, is_bucket_writable, deadline)
            _record_results(report, self._standby.executor.map(relay_entry, batch))
            if self._clock.now() >= deadline:
                return
            if report.failures > previous_failure_count:
                is_bucket_writable = self._probe_primary(report)

    def _probe_primary(self, report: RelayReport) -> bool:
        """Raise if the table is not writable. Return whether the bucket is, which only large events need."""
        self._primary_probe.check_table()
        try:
            self._primary_probe.check_bucket()
        except Exception as error:
            _record_results(report, [error])
            return False
        return True

    def _try_relay_entry(
        self, is_bucket_writable: bool, deadline: float, entry: Entry
    ) -> Counter[str] | Exception:
        """Return the exception, so that one event's failure does not block later events."""
        try:
            return self._relay_entry(entry, is_bucket_writable) if self._clock.now() < deadline else Counter()
        except Exception as error:
            return error

    def _relay_entry(self, entry: Entry, is_bucket_writable: bool) -> Counter[str]:
        if isinstance(entry, UploadMarker):
            self._store.payloads.delete_orphaned_upload(entry.key)
            return Counter()
        record = self._store.events.get(entry.key)  # the index can lag behind a deletion
        if record is None or (record.upload_id and not is_bucket_writable):
            return Counter()
        outcome_counts = self._primary_writer.write_events(
            [self._store.standby_events.to_incoming_event(record)]
        )
        self._store.standby_events.remove(record)
        return outcome_counts


def _record_results(report: RelayReport, results: Iterable[Counter[str] | Exception]) -> None:
    for result in results:
        if isinstance(result, Exception):
            report.failures, report.reason = report.failures + 1, report.reason or describe_error(result)
        else:
            report.counts.update(result)
