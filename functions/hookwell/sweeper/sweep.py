"""One sweep: enqueue overdue events, mark paused ones, delete orphans, empty the spool, count dead events."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from zlib import crc32

from hookwell.aws.lambda_context import LambdaContext, get_deadline
from hookwell.aws.queues import EventMessage
from hookwell.domain.workers import Worker
from hookwell.observability.reports import SweepReport, describe_error
from hookwell.runtime import Runtime
from hookwell.store.due_index import SCHEDULED, Band, OverdueEvent, Page
from hookwell.store.pauses import PauseState
from hookwell.store.spool import SPOOL_GRACE_SECONDS, Chunk
from hookwell.sweeper.resend import compute_resend_cutoff
from hookwell.sweeper.spool import unspool_chunks

SHUTDOWN_MARGIN_SECONDS = 10


class SweepError(Exception):
    """Raised so that Lambda counts an error, which raises an alarm."""


class Sweeper:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def __call__(self, event: object, context: LambdaContext) -> None:
        """Sweep until the work or the time runs out. Raise `SweepError` if any call failed.

        If ingest's `event` lists chunks, unspool only those instead.
        """
        clock = self._runtime.clock
        started_at = clock.now()
        deadline = get_deadline(clock, context) - SHUTDOWN_MARGIN_SECONDS
        if isinstance(event, Mapping) and "chunks" in event:
            if reasons := unspool_chunks(self._runtime, map(Chunk.from_key, event["chunks"]), deadline):
                raise SweepError(f"{reasons[0]}; a later sweep retries")
            return
        report = _Sweep(self._runtime, deadline).run(Worker.from_input(event))
        report.duration = clock.now() - started_at
        self._runtime.report(report)
        if report.failures:
            raise SweepError(f"{report.failures} calls failed; the next sweep retries them")


class _Sweep:
    """It keeps no state between invocations, so it can end after any call."""

    def __init__(self, runtime: Runtime, deadline: float) -> None:
        self._runtime, self._deadline = runtime, deadline
        self._store, self._due_index, self._clock = runtime.store, runtime.store.due_index, runtime.clock
        self._report, self._pauses = SweepReport(), PauseState()

    def run(self, worker: Worker) -> SweepReport:
        if worker.index == 0:
            shards = range(self._runtime.shards)
            self._report.dead = sum(filter(None, self._call_for_each(self._due_index.count_dead, shards)))
        else:
            self._report.dead = None
        partitions = self._due_index.list_partitions(self._read_shard_count())[worker.index :: worker.count]
        results = zip(partitions, self._call_for_each(self._due_index.list_bands, partitions), strict=True)
        if bands_by_partition := {partition: bands for partition, bands in results if bands}:
            try:
                self._pauses = self._store.pauses.read_state()
            except Exception as error:
                self._record_failures(1, describe_error(error))
            else:
                self._sweep_bands(bands_by_partition)
        self._call_for_each(self._sweep_spool, [worker])  # last, because it can take all the time
        return self._report

    def _sweep_spool(self, worker: Worker) -> None:
        """Unspool the chunks whose own invocation has failed or was lost."""
        chunks = [
            chunk
            for chunk, received_at in self._store.spool.list_chunks().items()
            if received_at + SPOOL_GRACE_SECONDS <= self._clock.now()
            if crc32(chunk.token.encode()) % worker.count == worker.index
        ]
        if reasons := unspool_chunks(self._runtime, chunks, self._deadline):
            self._record_failures(len(reasons), reasons[0])

    def _read_shard_count(self) -> int:
        due_shards = self._store.due_shards
        try:
            return due_shards.read_max_count()
        except Exception as error:
            self._record_failures(1, describe_error(error))
            return due_shards.configured_count

    def _sweep_bands(self, bands_by_partition: Mapping[str, Sequence[Band]]) -> None:
        """Newly overdue events of running sources come first, so that no backlog delays them."""
        now, iter_pages = self._clock.now(), self._due_index.iter_pages
        sources = {*self._runtime.settings.sources, *self._pauses.sources}
        paused_sources = set(filter(self._pauses.is_paused, sources))
        overdue_partitions = [
            partition for partition, bands in bands_by_partition.items() if SCHEDULED in bands
        ]
        paused_prefixes = [f"{name}#" for name in paused_sources] + [
            f"{name}/"
            for name, source in self._runtime.settings.sources.items()
            if source.has_tenants and name in paused_sources
        ]
        self._drain_pages(
            [iter_pages(partition, SCHEDULED, now, paused_prefixes) for partition in overdue_partitions]
        )

        backlog_bands = {band for bands in bands_by_partition.values() for band in bands} - {SCHEDULED}
        cutoffs = self._compute_cutoffs(
            backlog_bands - set(map(Band.from_paused_source, paused_sources)), now
        )
        self._drain_pages(
            [
                iter_pages(partition, band, cutoffs[band])
                for partition, bands in bands_by_partition.items()
                for band in bands
                if band in cutoffs
            ]
        )

        if paused_sources:
            self._drain_pages(
                [iter_pages(partition, SCHEDULED, now) for partition in overdue_partitions], self._mark_paused
            )

    def _compute_cutoffs(self, bands: set[Band], now: float) -> dict[Band, float]:
        """Return the timestamp up to which to sweep each band. A resumed source's is swept whole."""
        lanes = [lane for lane in self._runtime.settings.lanes if Band.from_lane(lane) in bands]
        depths = self._call_for_each(self._runtime.queues.get_depth, lanes)
        return dict.fromkeys(bands, now) | {
            Band.from_lane(lane): compute_resend_cutoff(now, depth, self._pauses.resumed_at)
            for lane, depth in zip(lanes, depths, strict=True)
        }

    def _drain_pages(
        self, readers: Sequence[Iterator[Page]], handle_page: Callable[[Page], None] | None = None
    ) -> None:
        """Read the pages round-robin, so that none starves if a backlog outlasts the invocation."""
        while readers and self._clock.now() < self._deadline:
            pages = self._call_for_each(lambda reader: next(reader, None), readers)
            readers = [reader for reader, page in zip(readers, pages, strict=True) if page]
            for page in filter(None, pages):
                if self._clock.now() < self._deadline:
                    self._call_for_each(handle_page or self._sweep_page, [page])

    def _sweep_page(self, page: Page) -> None:
        events = [event for event in page.events if not self._pauses.is_paused(event.key.namespace)]
        # Send first: in the other order, a failure in between would leave the event without a message.
        unsent_keys = self._runtime.queues.send([EventMessage(event.key, event.type) for event in events])
        self._call_for_each(self._mark_enqueued, [event for event in events if event.key not in unsent_keys])
        self._mark_paused(page)
        self._call_for_each(self._store.payloads.delete_orphaned_upload, page.upload_markers)
        self._call_for_each(self._store.attachments.delete_orphans, page.attachment_markers)
        self._report.queued += len(events) - len(unsent_keys)
        if unsent_keys:
            self._record_failures(len(unsent_keys), "SQS did not accept a message")

    def _mark_enqueued(self, event: OverdueEvent) -> None:
        self._due_index.mark_enqueued(
            event, self._runtime.settings.get_lane(event.key.source, event.type).name
        )

    def _mark_paused(self, page: Page) -> None:
        paused_events = [
            (event, name) for event in page.events if (name := self._pauses.find_pause(event.key.namespace))
        ]
        self._call_for_each(lambda entry: self._due_index.mark_paused(*entry), paused_events)

    def _call_for_each[T, R](self, call: Callable[[T], R], items: Sequence[T]) -> list[R | None]:
        """Return None for an item that fails, which must not block the others in every sweep."""
        reasons: list[str] = []

        def call_guarded(item: T) -> R | None:
            try:
                return call(item)
            except Exception as error:
                reasons.append(describe_error(error))
                return None

        results = self._runtime.executor.map(call_guarded, items)
        if reasons:
            self._record_failures(len(reasons), reasons[0])
        return results

    def _record_failures(self, count: int, reason: str) -> None:
        self._report.failures += count
        self._report.reason = reason
