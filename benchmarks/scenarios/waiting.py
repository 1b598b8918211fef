"""Competing processor instances, and events that wait: for a subject, a limit, a debounce or a sleep."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event
from typing import NamedTuple

from benchmarks.fake_aws import FakeAws
from benchmarks.formatting import format_milliseconds, format_seconds, print_table
from benchmarks.implementations import ORDERED_EVENT_TYPE, make_feature_config
from benchmarks.instance import Instance, require_equal
from benchmarks.stack import Stack, list_handled_ids, require_handled_once
from benchmarks.workload import Workload
from hookwell.domain.constants import BATCH_SIZE, SWEEP_INTERVAL_SECONDS
from hookwell.local.lambda_events import build_sqs_event
from hookwell_cdk.bundling import build_processor_bundle, build_sweeper_bundle

INSTANCE_COUNT = 5
"""Lambda starts with five pollers for a queue."""
HANDLER_SECONDS = 0.005
POLL_INTERVAL_SECONDS = 0.02
TIMEOUT_SECONDS = 400

_DEBOUNCED_EVENT_TYPE = "bench.debounced"
_EVENT_TYPES_BY_LABEL = {
    '`throttle="100/s"`': "bench.throttled",
    "`max_concurrency=4`": "bench.limited",
    "`debounce=1`": _DEBOUNCED_EVENT_TYPE,
    "`Defer(after=1)`, once": "bench.deferred",
    "A step, a sleep of 1 s, a step": "bench.sleeping",
}


class DrainResult(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    call_count: int
    """The processor's and the sweeper's calls, without the receives and deletes of Lambda's pollers."""


def measure_waiting(aws: FakeAws, workload: Workload) -> None:
    cases = [('`order="serial"`', ORDERED_EVENT_TYPE, count) for count in workload.hot_subject_event_counts]
    cases += [
        (label, event_type, count)
        for label, event_type in _EVENT_TYPES_BY_LABEL.items()
        for count in workload.waiting_event_counts
    ]
    print_table(
        ("Handler", "Events", "Time", "CPU for an event", "AWS calls for an event"),
        (_measure_case(aws, *case) for case in cases),
    )


def _measure_case(aws: FakeAws, label: str, event_type: str, event_count: int) -> Sequence[str]:
    result = drain_subject(aws, event_type, event_count, HANDLER_SECONDS)
    return (
        label,
        f"{event_count:,}",
        format_seconds(result.wall_seconds),
        format_milliseconds(result.cpu_seconds / event_count),
        f"{result.call_count / event_count:.1f}",
    )


def drain_subject(aws: FakeAws, event_type: str, event_count: int, handler_seconds: float) -> DrainResult:
    """Enqueue `event_count` events with one subject, and process them until all have completed.

    Raises `VerificationError` unless each is handled once, or superseded, within `TIMEOUT_SECONDS`.
    """
    config = make_feature_config()
    stack, bundle = Stack(aws, config), build_processor_bundle(config)
    event_ids = stack.ingest_events(event_type, event_count, subject_count=1)
    queue_url, should_stop = stack.resources.queue_url, Event()

    def poll_queue(instance: Instance) -> float:
        """Emulate an event source mapping, and return the CPU seconds of its invocations."""
        cpu_seconds = 0.0
        while not should_stop.is_set():
            if not (messages := aws.receive_messages(queue_url, BATCH_SIZE)):
                time.sleep(POLL_INTERVAL_SECONDS)
                continue
            invocation = instance.invoke(build_sqs_event(messages))
            cpu_seconds += invocation.cpu_seconds
            failed_ids = {failure["itemIdentifier"] for failure in invocation.response["batchItemFailures"]}
            aws.delete_messages(queue_url, {message["MessageId"] for message in messages} - failed_ids)
        return cpu_seconds

    def is_drained() -> bool:
        return not aws.count_messages(queue_url) and stack.count_items("state", "completed") == event_count

    with ExitStack() as exit_stack, ThreadPoolExecutor(INSTANCE_COUNT) as executor:
        sweeper = exit_stack.enter_context(stack.start_instance(build_sweeper_bundle(config)))
        instances = [
            exit_stack.enter_context(stack.start_instance(bundle, HANDLER_SECONDS=handler_seconds))
            for _ in range(INSTANCE_COUNT)
        ]
        for instance in instances:
            instance.invoke({"Records": []})  # excludes the imports from the measurement
        aws.pop_call_counts()
        started_at = swept_at = time.monotonic()
        pollers = [executor.submit(poll_queue, instance) for instance in instances]
        try:
            while not (is_drained() or any(poller.done() for poller in pollers)):
                require_equal("timed out", time.monotonic() > started_at + TIMEOUT_SECONDS, False)
                if time.monotonic() >= swept_at + SWEEP_INTERVAL_SECONDS:
                    swept_at += SWEEP_INTERVAL_SECONDS
                    sweeper.invoke({})
                time.sleep(POLL_INTERVAL_SECONDS)
        finally:
            should_stop.set()
        wall_seconds = time.monotonic() - started_at
        cpu_seconds = sum(poller.result() for poller in pollers)
        if event_type == _DEBOUNCED_EVENT_TYPE:
            require_equal(
                "last handled id", max(list_handled_ids(instances), key=event_ids.index), event_ids[-1]
            )
        else:
            require_handled_once(instances, event_ids)
    return DrainResult(wall_seconds, cpu_seconds, aws.pop_call_counts().total())
