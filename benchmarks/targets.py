"""Measurements that have a target but no baseline implementation."""

from benchmarks.fake_aws import FakeAws
from benchmarks.formatting import print_table
from benchmarks.implementations import ORDERED_EVENT_TYPE
from benchmarks.scenarios.flow_control import THROTTLE, drain_throttled_backlog
from benchmarks.scenarios.ingest import time_batched_requests
from benchmarks.scenarios.waiting import drain_subject
from benchmarks.workload import Workload

HOT_SUBJECT_HANDLER_SECONDS = 0.05


def measure_targets(aws: FakeAws, workload: Workload) -> dict[str, float]:
    """Print the measurements, and return them by their key in build/bench.json."""
    batch_size, event_count = workload.target_events_per_request, workload.hot_subject_event_counts[0]
    single, batch = (
        time_batched_requests(aws, size, workload.repetition_count)[0] for size in (1, batch_size)
    )
    drain = drain_subject(aws, ORDERED_EVENT_TYPE, event_count, HOT_SUBJECT_HANDLER_SECONDS)
    results = {
        "batch_ack": batch.wall_seconds / single.wall_seconds,
        "hot_subject_calls": drain.call_count / event_count,
        "hot_subject_drain": drain.wall_seconds / (event_count * HOT_SUBJECT_HANDLER_SECONDS),
    }
    descriptions = (
        (f"Response time for {batch_size:,} events in one request, against one event", "at most 15"),
        (f"AWS calls per event, for {event_count} ordered events on one subject", "at most 6"),
        ("Time to drain those events, against the handler's own time", "at most 1.5"),
    )
    rows = zip(descriptions, results.values(), strict=True)
    print_table(
        ("Measurement", "Value", "Target"), ((name, f"{value:.1f}", target) for (name, target), value in rows)
    )
    return results | _measure_throttled_calls(workload)


def _measure_throttled_calls(workload: Workload) -> dict[str, float]:
    results = {count: drain_throttled_backlog(count) for count in workload.throttled_event_counts}
    print_table(
        (f'Events behind throttle="{THROTTLE}"', "AWS calls per event"),
        ((f"{count:,}", f"{calls:.1f}") for count, calls in results.items()),
    )
    return {f"throttled_calls_{count}": calls for count, calls in results.items()}
