"""The AWS usage of an event and of an idle run, counted from the real functions and the real template."""

import gzip
import io
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from benchmarks.payloads import ExampleSet
from benchmarks.write_units import UsageMeter, compute_item_size, compute_stored_size
from hookwell import App
from hookwell.config.model import Config
from hookwell.domain.keys import SHARD_COUNT
from hookwell.observability.reports import Report
from hookwell.observability.telemetry import Telemetry
from hookwell.testing import Pipeline


def _make_pipeline(examples: ExampleSet, **options: Any) -> Pipeline:
    app = App()
    app.on(examples.source_name, "*", name="update_preview")(lambda event: None)
    return Pipeline(app, {"sources": {examples.source_name: dict(examples.source_settings)}}, **options)


@dataclass(frozen=True)
class Usage:
    calls: Counter[tuple[str, str]]
    """By function and operation."""
    uses_fair_queue: bool
    write_units: int
    item_bytes: int
    stored_bytes: int
    """Includes index entries. Both sizes are those of the last item written."""
    log_bytes: int
    metric_count: int
    """CloudWatch bills each name once for each set of dimensions."""

    @classmethod
    def from_meter(cls, meter: UsageMeter, reports: Sequence[Report]) -> Self:
        log = io.StringIO()
        telemetry = Telemetry("hookwell", log)
        for report in reports:
            telemetry(replace(report, duration=0.012))  # the fake clock does not advance
        directives = [
            directive
            for line in log.getvalue().splitlines()
            for directive in json.loads(line).get("_aws", {}).get("CloudWatchMetrics", ())
        ]
        item = meter.writes[-1].item if meter.writes else {}
        return cls(
            calls=meter.calls.copy(),
            uses_fair_queue=meter.grouped_message_count > 0,
            write_units=meter.sum_units().total(),
            item_bytes=compute_item_size(item),
            stored_bytes=compute_stored_size(item),
            log_bytes=len(log.getvalue().encode()),
            metric_count=sum(
                len(directive["Metrics"]) * len(directive["Dimensions"]) for directive in directives
            ),
        )


@dataclass(frozen=True)
class EventUsage:
    """One event's usage."""

    live: Usage
    """From receipt to completion, with the secret and the pause state cached."""
    archiving: Usage
    archived_bytes: int

    @classmethod
    def from_example(cls, examples: ExampleSet, quantile: float = 0.5) -> Self:
        """Measure the example whose size is at `quantile`, or raise `ValueError` if it is not an event."""
        source, example_index = examples.source_name, examples.get_index(quantile)
        with _make_pipeline(examples) as pipeline:
            pipeline.deliver(source)
            pipeline.reports.clear()
            meter = UsageMeter(pipeline, "ingest", "processor")
            delivery = pipeline.deliver(source, **examples.deliveries[example_index])
            if delivery.report.counts != {"new": 1} or delivery.status != "completed":
                raise ValueError(
                    f"the example at {quantile=} is not one event of the provider {source!r}: "
                    f"{delivery.report.reason or delivery.report.outcome}"
                )
            live = Usage.from_meter(meter, pipeline.reports)

            # An archive file is compressed as a whole, so the size per event depends on the other events.
            for other in examples.deliveries[max(example_index - 50, 0) : example_index + 50 : 5]:
                pipeline.deliver(source, **other)
            meter = UsageMeter(pipeline, "archiver")
            pipeline.archive()
            record = delivery.record
            meter.writes[:] = [write for write in meter.writes if ("table", str(record.key)) in write.units]
            lines = pipeline.store.archive.read_lines(record.archive_file or "")
            return cls(
                live, Usage.from_meter(meter, []), len(gzip.compress(b"\n".join(lines), 6)) // len(lines)
            )


def count_examples_by_write_units(step: int = 1) -> Counter[int]:
    """Return the number of GitHub's examples for each total of write units, measuring one in `step`."""
    examples = ExampleSet.from_github()
    with _make_pipeline(examples) as pipeline:
        meter, counts = UsageMeter(pipeline, "ingest", "processor"), Counter[int]()
        for delivery in examples.deliveries[::step]:
            meter.writes.clear()
            pipeline.deliver(examples.source_name, **delivery)
            counts[meter.sum_units().total()] += 1
        return counts


def measure_idle_runs(examples: ExampleSet) -> tuple[Usage, Usage]:
    """Return the usage of one sweeper run and one archiver run on an empty table."""
    with _make_pipeline(examples, shards=SHARD_COUNT) as pipeline:
        pipeline.functions.archive()  # the first run of a day makes extra calls
        sweeper, archiver = UsageMeter(pipeline, "sweeper"), UsageMeter(pipeline, "archiver")
        pipeline.functions.sweep()
        pipeline.functions.archive()
        return Usage.from_meter(sweeper, pipeline.reports[-2:-1]), Usage.from_meter(
            archiver, pipeline.reports[-1:]
        )


@dataclass(frozen=True)
class Inventory:
    """The resources in the template that have a fixed price, and the settings that affect a price."""

    alarm_metric_count: int
    """An alarm is billed for each metric that it reads."""
    dashboard_count: int
    secret_count: int
    polled_queue_count: int
    memory_mb: dict[str, int]
    """By function."""
    functions_without_system_logs: frozenset[str]
    """Lambda writes no START, END or REPORT line for a successful invocation of these."""

    @classmethod
    def from_config(cls, config: Config) -> Self:
        from aws_cdk import App as CdkApp
        from aws_cdk import Stack
        from aws_cdk.assertions import Template

        from hookwell_cdk import WebhookReceiver

        stack = Stack(CdkApp(context={"aws:cdk:disable-asset-staging": True}), config.stack_name)
        WebhookReceiver(stack, "Webhooks", config=config, check_handlers=False)
        template = Template.from_stack(stack)

        def find_properties(resource_type: str) -> list[dict[str, Any]]:
            return [
                resource["Properties"]
                for resource in template.find_resources(f"AWS::{resource_type}").values()
            ]

        functions = {
            function["Handler"].split(".")[1]: function for function in find_properties("Lambda::Function")
        }
        return cls(
            alarm_metric_count=sum(
                sum("MetricStat" in query for query in alarm.get("Metrics", ())) or 1
                for alarm in find_properties("CloudWatch::Alarm")
            ),
            dashboard_count=len(find_properties("CloudWatch::Dashboard")),
            secret_count=len(find_properties("SecretsManager::Secret")),
            polled_queue_count=len(find_properties("Lambda::EventSourceMapping")),
            memory_mb={name: function["MemorySize"] for name, function in functions.items()},
            functions_without_system_logs=frozenset(
                name
                for name, function in functions.items()
                if function["LoggingConfig"].get("SystemLogLevel") == "WARN"
            ),
        )
