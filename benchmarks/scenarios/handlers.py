"""The processor with each kind of handler, with steps, and with each integration."""

from collections.abc import Sequence
from functools import partial
from statistics import median

from benchmarks.fake_aws import FakeAws
from benchmarks.formatting import format_megabytes, format_milliseconds, print_table
from benchmarks.implementations import (
    ORDERED_EVENT_TYPE,
    add_libraries,
    get_product_path,
    make_config,
    make_feature_config,
)
from benchmarks.stack import Stack, build_sqs_batches, invoke_processor, require_handled_once
from benchmarks.workload import Workload
from hookwell.config.model import Config
from hookwell.domain.constants import DEFAULT_LANE, LANE_VARIABLE
from hookwell_cdk.bundling import build_processor_bundle

HANDLER_SECONDS = 0.005

_HEADINGS = (
    "Batch",
    "Events a second",
    "CPU for an event",
    "AWS calls for an event",
    "Cold start",
    "Peak memory",
)
_INTEGRATION_LIBRARIES = ("sentry-sdk", "opentelemetry-sdk", "opentelemetry-exporter-otlp-proto-http")


def measure_handlers(aws: FakeAws, workload: Workload) -> None:
    measure = partial(_measure_handler, aws, workload.scenario_sample_count, make_feature_config())
    measure_batch = partial(measure, "payment_intent.succeeded", lane="bulk")
    print_table(
        ("Handler", *_HEADINGS),
        (
            ("Unordered", *measure("invoice.paid")),
            ("Transactional", *measure("charge.refunded")),
            ("Ordered, ten subjects", *measure(ORDERED_EVENT_TYPE)),
            ("Ordered, one subject", *measure(ORDERED_EVENT_TYPE, subject_count=1)),
            *(("`@app.batch`", *measure_batch(batch_size=size)) for size in workload.batch_sizes),
            *(
                (f"{count} steps", *measure(f"bench.steps.{count}", batch_size=1))
                for count in workload.step_counts
            ),
        ),
    )


def measure_integrations(aws: FakeAws, workload: Workload) -> None:
    def measure(integration: str) -> Sequence[object]:
        config = make_config(handlers=get_product_path("observed_handlers"), tracing=integration == "tracing")
        environment = aws.get_environment()
        return _measure_handler(
            aws,
            workload.scenario_sample_count,
            config,
            "invoice.paid",
            libraries=_INTEGRATION_LIBRARIES,
            INTEGRATION=integration,
            SENTRY_DSN=environment["AWS_ENDPOINT_URL"].replace("://", "://key@") + "/1",
            OTEL_EXPORTER_OTLP_ENDPOINT=environment["AWS_ENDPOINT_URL"],
            OTEL_EXPORTER_OTLP_CERTIFICATE=environment["AWS_CA_BUNDLE"],
        )

    labels = {
        "none": "None",
        "middleware": "Ten middlewares",
        "sentry": "Sentry",
        "powertools": "Powertools",
        "tracing": "`tracing = true`",
    }
    print_table(("Integration", *_HEADINGS), ((label, *measure(name)) for name, label in labels.items()))


def _measure_handler(
    aws: FakeAws,
    batch_count: int,
    config: Config,
    event_type: str,
    *,
    batch_size: int = 10,
    subject_count: int = 10,
    lane: str = DEFAULT_LANE,
    libraries: tuple[str, ...] = (),
    **variables: object,
) -> Sequence[object]:
    stack, bundle = Stack(aws, config), build_processor_bundle(config)
    event_ids = stack.ingest_events(event_type, batch_size * (1 + batch_count), subject_count)
    first_batch, *batches = build_sqs_batches(stack.pop_messages(len(event_ids), lane), batch_size)
    variables |= {"HANDLER_SECONDS": HANDLER_SECONDS, LANE_VARIABLE: lane}
    with stack.start_instance(
        add_libraries(bundle, libraries) if libraries else bundle, **variables
    ) as processor:
        cold_invocation = invoke_processor(processor, first_batch)
        aws.pop_call_counts()
        invocations = [invoke_processor(processor, batch) for batch in batches]
        require_handled_once([processor], event_ids)
        stack.require_items("state", "completed", len(event_ids))
        return (
            batch_size,
            f"{batch_size / median(invocation.wall_seconds for invocation in invocations):.3g}",
            format_milliseconds(median(invocation.cpu_seconds for invocation in invocations) / batch_size),
            f"{aws.pop_call_counts().total() / (batch_size * batch_count):.1f}",
            format_milliseconds(cold_invocation.wall_seconds_since_start),
            format_megabytes(processor.read_peak_memory_mb()),
        )
