"""`hookwell dev`, its console and `hookwell listen`, by the number of stored events."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import batched, count
from typing import Any

from benchmarks.fake_aws import FakeAws
from benchmarks.formatting import format_milliseconds, print_columns
from benchmarks.implementations import make_config
from benchmarks.instance import require_equal
from benchmarks.project import HANDLERS, Project, Server, create_project, fetch_page, time_calls, wait_until
from benchmarks.scenarios.commands import CONSOLE_PAGES
from benchmarks.stack import Stack
from benchmarks.workload import Workload
from hookwell.config.settings import Source
from hookwell.domain.keys import SHARD_COUNT, EventKey
from hookwell.domain.record import Status
from hookwell.providers.samples import compose
from hookwell.store.items import to_item
from hookwell_cli.dev_server.connection import DevConnection
from hookwell_cli.dev_server.state import DevState
from hookwell_cli.sending.destinations import Destination
from hookwell_cli.sending.signing import sign_request

_STRIPE_SOURCE = Source(name="stripe", provider="stripe")
_MAX_BATCH_WRITE_ITEMS = 25


class _DevServer:
    def __init__(self, project: Project) -> None:
        self._project, self._connection = project, DevConnection(project.root)
        self._exit_stack, self._event_indexes = ExitStack(), count()
        self._server: Server

    def start(self) -> None:
        self._server = self._exit_stack.enter_context(self._project.start_hookwell("dev", "--port", "0"))
        self._reload_count, self.console_url = 0, self._server.read_console_url()
        self._destination = Destination.from_dev_server(_STRIPE_SOURCE, self._project.root)

    def stop(self) -> None:
        self._exit_stack.close()

    def reload(self) -> None:
        self._reload_count += 1
        (self._project.root / "hooks.py").write_text(f"{HANDLERS}# {time.time()}\n")
        self._server.wait_for_output("handlers loaded", self._reload_count)

    def send_event(self) -> EventKey:
        key = EventKey("stripe", f"evt_{next(self._event_indexes)}")
        request = compose(_STRIPE_SOURCE, now=time.time(), base_url="", id=key.id, data={"id": key.id})
        response = self._destination.send_request(
            sign_request(_STRIPE_SOURCE, request, self._destination.secrets)
        )
        require_equal("response status of `hookwell dev`", response.status, 200)
        return key

    def complete_event(self) -> EventKey:
        key, events = self.send_event(), self._connection.get_runtime().store.events
        wait_until(lambda: (record := events.get(key)) and record.status == "completed", f"{key} to complete")
        return key

    def add_events(self, event_count: int) -> None:
        """Copy a completed event's item and log lines, which takes far less time than sending events."""
        runtime, log_path = self._connection.get_runtime(), DevState.find_running(self._project.root).log
        record = runtime.store.events.get(self.complete_event())
        assert record
        ids = [f"evt_{next(self._event_indexes)}" for _ in range(event_count - 1)]
        for batch in batched(ids, _MAX_BATCH_WRITE_ITEMS, strict=False):
            records = (
                replace(record, key=EventKey("stripe", id), subject=id, received_at=time.time())
                for id in batch
            )
            requests: Any = [{"PutRequest": {"Item": to_item(copy, SHARD_COUNT)}} for copy in records]
            runtime.aws.dynamodb.batch_write_item(RequestItems={runtime.resources.table: requests})
        log_lines = [
            line for line in log_path.read_text().splitlines(keepends=True) if f'"{record.id}"' in line
        ]
        with log_path.open("a") as log_file:
            log_file.writelines(log_lines * len(ids))


def measure_dev_server(aws: FakeAws, workload: Workload) -> None:
    with create_project() as project, ExitStack() as exit_stack:
        server, columns, sizes = _DevServer(project), {}, workload.stored_event_counts
        exit_stack.callback(server.stop)
        server.start()
        for previous_size, size in zip((0, *sizes), sizes, strict=False):
            server.add_events(size - previous_size)
            columns[f"{size:,} events"] = dict(_measure_operations(aws, project, server, workload))
    print_columns("In `hookwell dev`", columns)


def _measure_operations(
    aws: FakeAws, project: Project, server: _DevServer, workload: Workload
) -> Iterator[tuple[str, str]]:
    def measure(function: Callable[[], object], call_count: int = workload.repetition_count) -> str:
        return format_milliseconds(time_calls(function, call_count).wall_seconds)

    server.stop()
    yield "Start, with the saved events", measure(server.start, 1)
    yield "Response to an event", measure(server.send_event)
    yield "From sending an event until it has completed", measure(server.complete_event)
    for name, path in CONSOLE_PAGES.items():
        yield f"Console: {name}", measure(partial(fetch_page, f"{server.console_url}/{path}"))
    yield "From saving a handler until it is loaded", measure(server.reload)
    label = f"`hookwell listen`, until it has copied {workload.copied_event_count} events"
    yield label, format_milliseconds(_time_listen(aws, project, workload.copied_event_count))


def _time_listen(aws: FakeAws, project: Project, event_count: int) -> float:
    stack = Stack(aws, make_config())
    keys = [EventKey("stripe", f"{stack.resources.name}-{index}") for index in range(event_count)]
    stack.store_events(keys, Status.COMPLETED, age_seconds=60)
    aws.set_stack_outputs({"Resources": stack.resources.to_dict()})
    listener = replace(project, environment={**project.environment, **aws.get_environment()})

    def copy_events() -> None:
        with listener.start_hookwell("listen", "--since", "1h") as command:
            command.wait_for_output(rf"{keys[-1].id}\b")

    return time_calls(copy_events).wall_seconds
