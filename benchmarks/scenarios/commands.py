"""The CLI and the console against a stack in the fake AWS, by the number of events and tenants."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

from benchmarks.fake_aws import FakeAws
from benchmarks.formatting import format_milliseconds, print_columns, print_table
from benchmarks.implementations import make_config
from benchmarks.project import create_project, fetch_page, time_calls
from benchmarks.scenarios.tenants import SOURCES, store_tenants
from benchmarks.stack import Stack
from benchmarks.workload import Workload
from hookwell.domain.keys import EventKey
from hookwell.domain.record import Status
from hookwell_cli.commands import COMMAND_SUMMARIES

CONSOLE_PAGES = {
    "overview": "",
    "list": "events",
    "event": "event?source=stripe&id=evt_0",
    "sources": "sources",
}

_TOML = """
[sources.stripe]
provider = "stripe"
[sources.customers]
provider = "stripe"
tenants = true
"""
_STACK_COMMANDS = (
    "events list",
    "events list --status pending",
    "events list --search absent",
    "events export evt_0",
    "tenants list customers",
)


def measure_startup(aws: FakeAws, workload: Workload) -> None:
    with create_project() as project:

        def time_command(command: str, run_count: int = workload.repetition_count) -> float:
            return time_calls(partial(project.run_hookwell, *command.split()), run_count).wall_seconds

        names = list(COMMAND_SUMMARIES)[: workload.max_command_count]
        time_command(f"{names[0]} --help", 1)  # compiles the bytecode
        help_seconds = {name: time_command(f"{name} --help", 2) for name in names}
        rows = [
            ("`python -c pass`", time_calls(partial(project.run_python, "-c", "pass"), 3).wall_seconds),
            *(
                (f"`hookwell {text}`", time_command(text))
                for text in ("--help", "providers list", "providers show stripe")
            ),
            ("The fastest command's `--help`", min(help_seconds.values())),
            ("The slowest command's `--help`", max(help_seconds.values())),
        ]
    print_table(("Command", "Time"), ((label, format_milliseconds(seconds)) for label, seconds in rows))


def measure_commands(aws: FakeAws, workload: Workload) -> None:
    columns = {
        f"{size:,} of each": dict(_measure_stack(aws, size, workload))
        for size in workload.stored_event_counts
    }
    print_columns("Command or page", columns)


def _measure_stack(aws: FakeAws, size: int, workload: Workload) -> Iterator[tuple[str, str]]:
    """The stack has `size` tenants, and as many events, all of which are unfinished."""
    stack = Stack(aws, make_config(SOURCES))
    stack.store_events([EventKey("stripe", f"evt_{index}") for index in range(size)], Status.PENDING, 60)
    store_tenants(aws, stack, size)
    aws.set_stack_outputs({"Resources": stack.resources.to_dict()})

    def measure(function: Callable[[], object], call_count: int = workload.repetition_count) -> str:
        aws.pop_call_counts()
        duration = format_milliseconds(time_calls(function, call_count).wall_seconds)
        return f"{duration}, {aws.pop_call_counts().total() / call_count:.0f} calls"

    with create_project(_TOML, variables=aws.get_environment()) as project:
        for command in _STACK_COMMANDS[: workload.max_command_count]:
            yield f"`{command}`", measure(partial(project.run_hookwell, *command.split()))
        tenant_ids = (f"new{index}" for index in count())
        yield (
            "`tenants add`",
            measure(
                lambda: project.run_hookwell("tenants", "add", "customers", next(tenant_ids), "--generate")
            ),
        )
        with project.start_hookwell("console") as console:
            url = console.read_console_url()
            for name, path in CONSOLE_PAGES.items():
                yield f"Console: {name}", measure(partial(fetch_page, f"{url}/{path}"))
