"""The monthly bill: counted usage, at list prices, with no free tier. The docs list the assumptions."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Self

from benchmarks.formatting import print_table
from benchmarks.implementations import make_config
from benchmarks.payloads import ExampleSet
from benchmarks.stack import CALL_DELAY_SECONDS
from benchmarks.usage import EventUsage, Inventory, Usage, measure_idle_runs
from hookwell.archiver import ARCHIVE_INTERVAL_SECONDS
from hookwell.aws.secret_cache import SECRET_CACHE_SECONDS
from hookwell.config.settings import Settings
from hookwell.domain.constants import SWEEP_INTERVAL_SECONDS
from hookwell.store.pauses import PAUSE_CACHE_SECONDS

type Bill = dict[str, float]
"""Dollars, by line item."""

MILLION, GB = 1_000_000, 2**30
MONTH_DAYS = 365 / 12
MONTH_SECONDS = MONTH_DAYS * 86_400

# Dollars, in us-east-1, in 2026.
GATEWAY_REQUEST_USD = 1.00 / MILLION
LAMBDA_REQUEST_USD, LAMBDA_GB_SECOND_USD = 0.20 / MILLION, 0.0000133334
WRITE_UNIT_USD, READ_UNIT_USD = 0.625 / MILLION, 0.125 / MILLION
TABLE_GB_MONTH_USD, BACKUP_GB_MONTH_USD, S3_GB_MONTH_USD = 0.25, 0.20, 0.023
SQS_REQUEST_USD, SQS_FAIR_SURCHARGE_USD = 0.40 / MILLION, 0.10 / MILLION
SECRET_MONTH_USD, SECRET_READ_USD = 0.40, 0.05 / 10_000
METRIC_MONTH_USD, ALARM_METRIC_MONTH_USD, DASHBOARD_MONTH_USD = 0.30, 0.10, 3.00
LOG_INGESTION_GB_USD, LOG_STORAGE_GB_MONTH_USD = 0.50, 0.03

CPU_SECONDS_PER_CALL = 0.002
"""The CPU time of one AWS call and the code around it, rounded up from the measurements."""

# Assumptions about AWS's behaviour, which cannot be counted locally.
MEMORY_MB_PER_CORE = 1769
SYSTEM_LOG_BYTES, SYSTEM_LOG_LINES = 290, 3
"""Lambda's START, END and REPORT lines for one invocation."""
ACCESS_LOG_BYTES = 150
LOG_LINE_OVERHEAD_BYTES = 26
POLLER_COUNT, LONG_POLL_SECONDS = 5, 20
WARM_INSTANCE_COUNT = 2
"""Per function. Every instance caches the secret or the pause state separately."""


@dataclass(frozen=True)
class CostModel:
    event_usage: EventUsage
    sweep: Usage
    idle_archiving: Usage
    inventory: Inventory
    settings: Settings

    @classmethod
    def from_examples(cls, examples: ExampleSet) -> Self:
        """Count the usage of the median example, in a stack with the default settings and one source."""
        config = make_config({examples.source_name: dict(examples.source_settings)})
        return cls(
            EventUsage.from_example(examples),
            *measure_idle_runs(examples),
            Inventory.from_config(config),
            config.to_settings(),
        )

    def compute_idle_bill(self) -> Bill:
        """Return the bill for a month without requests."""
        inventory, bill = self.inventory, defaultdict[str, float](float)
        for name, usage, interval in (
            ("sweeper", self.sweep, SWEEP_INTERVAL_SECONDS),
            ("archiver", self.idle_archiving, ARCHIVE_INTERVAL_SECONDS),
        ):
            run_count = MONTH_SECONDS / interval
            query_count = usage.calls[name, "Query"]
            bill["Lambda"] += run_count * self._compute_invocation_cost(name, usage.calls.total())
            bill["DynamoDB reads"] += run_count * query_count * READ_UNIT_USD / 2
            bill["DynamoDB writes"] += run_count * usage.write_units * WRITE_UNIT_USD
            bill["Logs"] += run_count * (
                _compute_logs_cost(usage.log_bytes, line_count=1) + self._compute_system_logs_cost(name)
            )
        bill["SQS"] += (
            inventory.polled_queue_count * POLLER_COUNT * MONTH_SECONDS / LONG_POLL_SECONDS * SQS_REQUEST_USD
        )
        bill["Secrets Manager"] += inventory.secret_count * SECRET_MONTH_USD
        bill["Metrics"] += self.sweep.metric_count * METRIC_MONTH_USD
        bill["Alarms"] += inventory.alarm_metric_count * ALARM_METRIC_MONTH_USD
        bill["Dashboard"] += inventory.dashboard_count * DASHBOARD_MONTH_USD
        return bill

    def compute_monthly_bill(self, event_count: float, age_days: float = math.inf) -> Bill:
        """Return the bill after `age_days` days at `event_count` events a month, with a batch size of one."""
        bill, live, archiving = self.compute_idle_bill(), self.event_usage.live, self.event_usage.archiving
        calls = Counter[str]()
        for (function, _), count in live.calls.items():
            calls[function] += count
        bill["API Gateway"] += event_count * GATEWAY_REQUEST_USD
        bill["Lambda"] += event_count * sum(
            self._compute_invocation_cost(name, count) for name, count in calls.items()
        )
        bill["DynamoDB writes"] += event_count * live.write_units * WRITE_UNIT_USD
        bill["DynamoDB reads"] += (
            min(event_count, WARM_INSTANCE_COUNT * MONTH_SECONDS / PAUSE_CACHE_SECONDS) * READ_UNIT_USD
        )
        request_price = SQS_REQUEST_USD + (SQS_FAIR_SURCHARGE_USD if live.uses_fair_queue else 0)
        bill["SQS"] += event_count * 3 * request_price  # send, receive, delete
        bill["Secrets Manager"] += (
            min(event_count, WARM_INSTANCE_COUNT * MONTH_SECONDS / SECRET_CACHE_SECONDS) * SECRET_READ_USD
        )
        bill["Metrics"] += (
            live.metric_count * METRIC_MONTH_USD * min(event_count / (24 * MONTH_DAYS), 1)
        )  # only hours that have data
        bill["Logs"] += event_count * _compute_logs_cost(live.log_bytes + ACCESS_LOG_BYTES, line_count=3)
        bill["Logs"] += event_count * sum(map(self._compute_system_logs_cost, calls))

        table_count = event_count * min(age_days, self.settings.table_days) / MONTH_DAYS
        archived_count = (
            event_count
            * min(max(age_days - self.settings.table_days, 0), self.settings.archive_days)
            / MONTH_DAYS
        )
        for stored_count, usage in ((table_count, live), (archived_count, archiving)):
            bill["DynamoDB storage"] += (
                stored_count
                * (usage.stored_bytes * TABLE_GB_MONTH_USD + usage.item_bytes * BACKUP_GB_MONTH_USD)
                / GB
            )
        if archived_count:
            bill["S3"] += archived_count * self.event_usage.archived_bytes * S3_GB_MONTH_USD / GB
            bill["DynamoDB writes"] += event_count * archiving.write_units * WRITE_UNIT_USD
            bill["DynamoDB reads"] += event_count * READ_UNIT_USD
            bill["Lambda"] += event_count * self._compute_duration_cost(
                "archiver", CPU_SECONDS_PER_CALL, wait_seconds=0
            )
        return bill

    def compute_cost_per_million(self, age_days: float = math.inf) -> float:
        """Return the dollars per million events after `age_days` days at ten million events a month."""
        return sum(self.compute_monthly_bill(10 * MILLION, age_days).values()) / 10

    def _compute_system_logs_cost(self, function: str) -> float:
        if function in self.inventory.functions_without_system_logs:
            return 0
        return _compute_logs_cost(SYSTEM_LOG_BYTES, SYSTEM_LOG_LINES)

    def _compute_invocation_cost(self, function: str, call_count: int) -> float:
        return LAMBDA_REQUEST_USD + self._compute_duration_cost(
            function, call_count * CPU_SECONDS_PER_CALL, call_count * CALL_DELAY_SECONDS
        )

    def _compute_duration_cost(self, function: str, cpu_seconds: float, wait_seconds: float) -> float:
        memory_mb = self.inventory.memory_mb[function]
        seconds = wait_seconds + cpu_seconds / min(memory_mb / MEMORY_MB_PER_CORE, 1)
        return seconds * memory_mb / 1024 * LAMBDA_GB_SECOND_USD


def report_cost(examples: ExampleSet | None = None) -> float:
    """Print the usage and the bills of `examples`, by default GitHub's.

    Returns:
        The dollars per million median events.
    """
    examples = examples or ExampleSet.from_github()
    model = CostModel.from_examples(examples)
    _print_usage(model)
    _print_bills(model)
    _print_costs_by_age(model, examples)
    _print_costs_by_setting(model)
    return model.compute_cost_per_million()


def _compute_logs_cost(size_bytes: float, line_count: int) -> float:
    """Return the price of ingestion and one month of storage."""
    return (
        (size_bytes + line_count * LOG_LINE_OVERHEAD_BYTES)
        * (LOG_INGESTION_GB_USD + LOG_STORAGE_GB_MONTH_USD)
        / GB
    )


def _print_usage(model: CostModel) -> None:
    live, archiving, inventory = model.event_usage.live, model.event_usage.archiving, model.inventory
    calls = ", ".join(f"{count} `{operation}`" for (_, operation), count in live.calls.items())
    rows = {
        "An event's calls": calls,
        "Write units, from receipt to completion": live.write_units,
        "Write units to archive it": archiving.write_units,
        "Bytes in the table and its indexes": f"{live.stored_bytes:,}, then {archiving.stored_bytes:,}",
        "Bytes in the archive": f"{model.event_usage.archived_bytes:,}",
        "Bytes in its two log lines": f"{live.log_bytes:,}",
        "Metrics with data": f"{model.sweep.metric_count} when idle, and {live.metric_count} more in use",
        "Metrics that alarms read": inventory.alarm_metric_count,
        "An idle sweep's calls": model.sweep.calls.total(),
        "An idle archiver run's calls": model.idle_archiving.calls.total(),
    }
    print_table(("Counted", "Amount"), rows.items())


def _print_bills(model: CostModel) -> None:
    volumes = {"Idle": 0, "100,000": 100_000, "1 million": MILLION, "10 million": 10 * MILLION}
    bills = [model.compute_monthly_bill(event_count) for event_count in volumes.values()]
    items = sorted(bills[-1], key=lambda item: -bills[-1][item])
    print_table(
        ("Events a month", *volumes),
        [
            *((item, *(f"${bill[item]:.2f}" for bill in bills)) for item in items),
            ("**Total**", *(f"**${sum(bill.values()):.2f}**" for bill in bills)),
        ],
    )


def _print_costs_by_age(model: CostModel, examples: ExampleSet) -> None:
    ages = {"After a month": MONTH_DAYS, "After a year": 365, "With a full archive": math.inf}
    upper_quartile_model = replace(model, event_usage=EventUsage.from_example(examples, 0.75))
    rows = (
        (
            f"{name} of {len(examples.deliveries)}",
            f"{len(examples.deliveries[examples.get_index(quantile)]['body']):,}",
            row_model.event_usage.live.write_units,
            *(f"${row_model.compute_cost_per_million(age_days):.2f}" for age_days in ages.values()),
        )
        for name, quantile, row_model in (
            ("Median", 0.5, model),
            ("Upper quartile", 0.75, upper_quartile_model),
        )
    )
    print_table(("A million events, at 10 million a month", "Bytes", "Write units", *ages), rows)


def _print_costs_by_setting(model: CostModel) -> None:
    def with_retention(table_days: int, archive_days: int) -> CostModel:
        return replace(
            model, settings=replace(model.settings, table_days=table_days, archive_days=archive_days)
        )

    inventory, usage = model.inventory, model.event_usage
    models = {
        "The defaults": model,
        "`table_days = 30` and `archive_days = 425`, the same total": with_retention(30, 425),
        "`archive_days = 90`": with_retention(90, 90),
        "`table_days = 30` and `archive_days = 60`": with_retention(30, 60),
        "`ingest_memory = 1024`": replace(
            model, inventory=replace(inventory, memory_mb=inventory.memory_mb | {"ingest": 1024})
        ),
        "A lane with several sources or with tenants, which is a fair queue": replace(
            model, event_usage=replace(usage, live=replace(usage.live, uses_fair_queue=True))
        ),
    }
    rows = ((name, f"${row_model.compute_cost_per_million():.2f}") for name, row_model in models.items())
    print_table(("Setting", "A million median events"), rows)
