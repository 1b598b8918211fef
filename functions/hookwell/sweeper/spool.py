"""Gives each spooled event its record and its message."""

from collections.abc import Iterable

from hookwell.ingest.event_writer import EventWriter
from hookwell.observability.reports import SpoolReport, describe_error
from hookwell.runtime import Runtime
from hookwell.store.spool import Chunk


def unspool_chunks(runtime: Runtime, chunks: Iterable[Chunk], deadline: float) -> list[str]:
    """Unspool `chunks` until the timestamp `deadline`, and return the reason for each failure.

    A chunk is deleted only after its events are stored, so this can end or be repeated at any point.
    """
    reasons: list[str] = []
    for chunk in chunks:
        started_at, report = runtime.clock.now(), SpoolReport(source=chunk.source)
        if started_at >= deadline:
            return [*reasons, "the invocation ran out of time before the spool was empty"]
        try:
            if not (events := runtime.store.spool.read(chunk)):
                continue
            report.age = round(started_at - events[0].received_at, 3)
            # A failure after the request arrived is not one that the sender has redelivered.
            writer = EventWriter(runtime, requeue_dead_until=events[0].received_at)
            report.counts = writer.write_events(events, deadline)
            runtime.store.spool.delete(chunk)
        except Exception as error:  # one chunk must not block the others in every sweep
            reasons.append(reason := describe_error(error))
            report.reason = reason
        report.duration = runtime.clock.now() - started_at
        runtime.report(report)
    return reasons
