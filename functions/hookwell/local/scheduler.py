"""Invokes the processor and the sweeper in the order that AWS would, on a fake clock."""

import math
from collections.abc import Sequence

from hookwell.domain.constants import SWEEP_INTERVAL_SECONDS
from hookwell.domain.record import Record
from hookwell.local.functions import Functions
from hookwell.runtime import Runtime
from hookwell.store.spool import Chunk

TICK_SECONDS = 0.001
"""moto delivers a message only when the time is strictly later than its due time."""


def process_visible_messages(runtime: Runtime, functions: Functions, *, reverse: bool = False) -> None:
    """Invoke the processor until no message is visible. `reverse` reverses the order within each batch."""
    runtime.clock.sleep(TICK_SECONDS)
    while messages := functions.receive_messages():
        functions.process_messages(messages[::-1] if reverse else messages)
        runtime.clock.sleep(TICK_SECONDS)


def run_until(runtime: Runtime, functions: Functions, deadline: float) -> None:
    """Advance the clock from one due time to the next, until `deadline`.

    If `deadline` is infinite, return as soon as nothing more is scheduled.
    """
    clock = runtime.clock
    while True:
        process_visible_messages(runtime, functions)
        items = list(runtime.store.scan_table())
        if any(_is_overdue(item, clock.now()) for item in items):
            functions.sweep()
            process_visible_messages(runtime, functions)
            items = list(runtime.store.scan_table())
        now = clock.now()
        if now >= deadline or (wake_time := min(_find_next_due_time(runtime, items), deadline)) == math.inf:
            return
        clock.sleep(wake_time - now + TICK_SECONDS)


def list_records(runtime: Runtime) -> list[Record]:
    """Return every event in the table, in order of receipt."""
    records = (item for item in runtime.store.scan_table() if isinstance(item, Record))
    return sorted(records, key=lambda record: (record.received_at, record.key))


def _is_overdue(item: object, now: float) -> bool:
    if isinstance(item, Record):
        return item.sweep_at is not None and item.sweep_at <= now
    return isinstance(item, Chunk)


def _find_next_due_time(runtime: Runtime, items: Sequence[object]) -> float:
    now = runtime.clock.now()
    due_times = [math.inf]
    if any(isinstance(item, Chunk) for item in items):
        due_times.append(now + SWEEP_INTERVAL_SECONDS)
    for record in (item for item in items if isinstance(item, Record)):
        if record.sweep_at is None:
            continue
        due_times += (record.due + 1, record.sweep_at)
        if record.sweep_at < 0 and not runtime.store.pauses.is_paused(record.key.namespace):
            due_times.append(now + SWEEP_INTERVAL_SECONDS)  # any sweep may re-enqueue such an event
    return min(due_time for due_time in due_times if due_time > now)
