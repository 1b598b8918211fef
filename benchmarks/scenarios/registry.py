"""Every scenario, in the order of docs/reference/performance.md."""

import time
from collections.abc import Callable, Sequence

from benchmarks.fake_aws import FakeAws
from benchmarks.scenarios import (
    backlog,
    commands,
    dev_server,
    handlers,
    ingest,
    responders,
    sources,
    tenants,
    waiting,
)
from benchmarks.workload import Workload

SCENARIOS: dict[str, Callable[[FakeAws, Workload], None]] = {
    "bodies": ingest.measure_body_sizes,
    "many-events": ingest.measure_batched_requests,
    "providers": ingest.measure_providers,
    "tenants": tenants.measure_tenants,
    "responders": responders.measure_responders,
    "handlers": handlers.measure_handlers,
    "integrations": handlers.measure_integrations,
    "waiting": waiting.measure_waiting,
    "backlog": backlog.measure_backlog,
    "startup": commands.measure_startup,
    "commands": commands.measure_commands,
    "dev": dev_server.measure_dev_server,
    "sources": sources.measure_sources,
}


def measure_scenarios(aws: FakeAws, workload: Workload, names: Sequence[str]) -> None:
    """Print the tables of the scenarios `names`, or of all."""
    if unknown_names := sorted(set(names) - SCENARIOS.keys()):
        raise SystemExit(f"there is no scenario {unknown_names[0]!r}; choose from {', '.join(SCENARIOS)}")
    for name in names or SCENARIOS:
        print(f"\n### {name}", flush=True)
        started_at = time.monotonic()
        SCENARIOS[name](aws, workload)
        print(f"\nThe scenario took {time.monotonic() - started_at:.0f} s.")
