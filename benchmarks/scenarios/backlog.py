"""The sweeper, the archiver and the relay on a backlog, with the workers that each peak rate deploys."""

import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

from benchmarks.fake_aws import FakeAws
from benchmarks.fake_aws.server import REMOTE_REGION
from benchmarks.formatting import format_megabytes, format_milliseconds, print_table
from benchmarks.implementations import make_config
from benchmarks.instance import require_equal
from benchmarks.stack import Stack
from benchmarks.workload import Workload
from hookwell.archiver import ARCHIVE_INTERVAL_SECONDS, ARCHIVER_TIMEOUT_SECONDS
from hookwell.archiver import run as archiver
from hookwell.config.capacity import ARCHIVER_RATE, RELAY_RATE, SWEEPER_RATE
from hookwell.config.model import Config
from hookwell.domain.constants import SWEEP_INTERVAL_SECONDS, SWEEPER_TIMEOUT_SECONDS
from hookwell.domain.keys import SHARD_COUNT, EventKey
from hookwell.domain.record import Status
from hookwell.domain.workers import Worker
from hookwell.providers import DAY
from hookwell.standby import (
    PRIMARY_REGION_VARIABLE,
    PRIMARY_RESOURCES_VARIABLE,
    RELAY_INTERVAL_SECONDS,
    RELAY_TIMEOUT_SECONDS,
    relay,
)
from hookwell.sweeper import sweep
from hookwell_cdk.bundling import Bundle, build_archiver_bundle, build_relay_bundle, build_sweeper_bundle

CORE_SHARE = 1024 / 1769
"""What Lambda gives a function with 1,024 MB."""
MAX_RUNNING_WORKERS = 2
"""More processes than cores would raise the CPU time of each."""


class _Usage(NamedTuple):
    event_count: int
    worker_count: int
    wall_seconds: float
    cpu_seconds: float
    memory_mb: float


@dataclass(frozen=True)
class _Function:
    name: str
    measure: Callable[[FakeAws, Config, int], _Usage]
    duty_cycle: float
    """The fraction of its schedule's interval for which it works."""
    assumed_rate: int


def measure_backlog(aws: FakeAws, workload: Workload) -> None:
    functions = (
        _Function(
            "Sweeper",
            _measure_sweepers,
            (SWEEPER_TIMEOUT_SECONDS - sweep.SHUTDOWN_MARGIN_SECONDS) / SWEEP_INTERVAL_SECONDS,
            SWEEPER_RATE,
        ),
        _Function(
            "Archiver",
            _measure_archivers,
            (ARCHIVER_TIMEOUT_SECONDS - archiver.SHUTDOWN_MARGIN_SECONDS) / ARCHIVE_INTERVAL_SECONDS,
            ARCHIVER_RATE,
        ),
        _Function(
            "Relay",
            _measure_relays,
            (RELAY_TIMEOUT_SECONDS - relay.SHUTDOWN_MARGIN_SECONDS) / RELAY_INTERVAL_SECONDS,
            RELAY_RATE,
        ),
    )
    print_table(
        (
            "Function",
            "Peak",
            "Workers",
            "Events",
            "CPU for an event",
            "Peak memory",
            "Rate in Lambda",
            "Assumed",
        ),
        (
            _measure_function(aws, function, peak, seconds)
            for function in functions
            for peak, seconds in workload.backlog_seconds_by_peak
        ),
    )


def _measure_function(aws: FakeAws, function: _Function, peak: int | None, seconds: float) -> Sequence[str]:
    """Give each worker the events that it is assumed to handle in `seconds`."""
    config = make_config(peak_events_per_second=peak)
    usage = function.measure(aws, config, round(function.assumed_rate * seconds))
    seconds_in_lambda = usage.cpu_seconds / CORE_SHARE
    if usage.worker_count == 1:  # concurrent workers also wait for this machine's cores
        seconds_in_lambda = max(seconds_in_lambda, usage.wall_seconds)
    return (
        function.name,
        f"{peak:,}" if peak else "Default",
        f"{usage.worker_count}",
        f"{usage.event_count:,}",
        format_milliseconds(usage.cpu_seconds / usage.event_count),
        format_megabytes(usage.memory_mb),
        f"{usage.event_count / seconds_in_lambda * function.duty_cycle:.0f}",
        f"{function.assumed_rate}",
    )


def _measure_sweepers(aws: FakeAws, config: Config, events_per_worker: int) -> _Usage:
    stack = Stack(aws, config)
    workers, keys = _select_shares(
        config.capacity.sweeper_count, _count_due_shards(config), events_per_worker
    )
    stack.store_events(keys, Status.PENDING, age_seconds=3600)
    usage = _run_workers(stack, build_sweeper_bundle(config), workers, len(keys))
    stack.pop_messages(len(keys))
    # The sweeper makes `check` negative when it enqueues an event.
    counts_by_check = aws.count_items(stack.resources.table, "check")
    enqueued_count = sum(item_count for check, item_count in counts_by_check.items() if check < 0)
    require_equal("enqueued event count", enqueued_count, len(keys))
    return usage


def _measure_archivers(aws: FakeAws, config: Config, events_per_worker: int) -> _Usage:
    stack = Stack(aws, config)
    workers, keys = _select_shares(config.capacity.archiver_count, SHARD_COUNT, events_per_worker)
    stack.store_events(keys, Status.COMPLETED, age_seconds=(config.to_settings().table_days + 2) * DAY)
    # Concurrent archivers run only at the start of their schedule's interval.
    clock_offset_seconds = -time.time() % ARCHIVE_INTERVAL_SECONDS
    usage = _run_workers(
        stack, build_archiver_bundle(config), workers, len(keys), CLOCK_OFFSET_SECONDS=clock_offset_seconds
    )
    require_equal(
        "archived event count", aws.count_items(stack.resources.table, "expires").total(), len(keys)
    )
    return usage


def _measure_relays(aws: FakeAws, config: Config, events_per_worker: int) -> _Usage:
    standby, primary = Stack(aws, config), Stack(aws, config)
    workers, keys = _select_shares(config.capacity.relay_count, _count_due_shards(config), events_per_worker)
    standby.store_events(keys, Status.PENDING, age_seconds=3600)
    variables = {
        PRIMARY_REGION_VARIABLE: REMOTE_REGION,
        PRIMARY_RESOURCES_VARIABLE: json.dumps(primary.resources.to_dict()),
    }
    usage = _run_workers(standby, build_relay_bundle(config), workers, len(keys), **variables)
    primary.pop_messages(len(keys))
    standby.require_items("state", "pending", 0)
    return usage


def _count_due_shards(config: Config) -> int:
    return config.capacity.due_shard_factor * SHARD_COUNT


def _select_shares(
    worker_count: int, shard_count: int, events_per_worker: int
) -> tuple[list[Worker], list[EventKey]]:
    """Return the workers of the first shards, about `MAX_RUNNING_WORKERS`, and keys in only their shards."""
    period = min(worker_count, shard_count)
    group_count = max(1, MAX_RUNNING_WORKERS * period // worker_count)
    workers = [Worker(index, worker_count) for index in range(worker_count) if index % period < group_count]
    keys = (EventKey("stripe", f"evt_{index}") for index in count())
    owned_keys = (key for key in keys if key.get_shard(period) < group_count)
    return workers, list(islice(owned_keys, events_per_worker * len(workers)))


def _run_workers(
    stack: Stack, bundle: Bundle, workers: Sequence[Worker], event_count: int, **variables: object
) -> _Usage:
    """Invoke `workers` concurrently, with a timeout that lets each finish its share."""
    with ExitStack() as exit_stack, ThreadPoolExecutor(len(workers)) as executor:
        instances = [
            exit_stack.enter_context(
                stack.start_instance(bundle, TIMEOUT_SECONDS=ARCHIVER_TIMEOUT_SECONDS, **variables)
            )
            for _ in workers
        ]
        invocations = list(
            executor.map(lambda instance, worker: instance.invoke(worker.to_input()), instances, workers)
        )
        return _Usage(
            event_count,
            workers[0].count,
            max(invocation.wall_seconds for invocation in invocations),
            sum(invocation.cpu_seconds for invocation in invocations),
            max(instance.read_peak_memory_mb() for instance in instances),
        )
