"""Ingest with each signature scheme, with large bodies, and with many events in one request."""

import json
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple, Self

from benchmarks.fake_aws import FakeAws
from benchmarks.formatting import format_megabytes, format_milliseconds, print_table
from benchmarks.implementations import add_local_certificate, make_config
from benchmarks.instance import Instance, Invocation
from benchmarks.payloads import generate_invoice_lines
from benchmarks.stack import Stack, build_sqs_batches, invoke_ingest, invoke_processor
from benchmarks.workload import Workload
from hookwell.domain.constants import SWEEPER_FUNCTION_VARIABLE
from hookwell.local.certificates import fetch_local_certificate
from hookwell.providers.common.certificates import get_local_signer
from hookwell.providers.common.definitions import load_definition
from hookwell.providers.common.fetching import FetchingProvider
from hookwell.providers.samples import to_json_bytes
from hookwell_cdk.bundling import build_ingest_bundle, build_processor_bundle, build_sweeper_bundle

MAX_WARM_UP_EVENTS = 500

_PROVIDERS_BY_SCHEME = {
    "HMAC": "stripe",
    "Certificate": "sns",
    "Token": "figma",
    "Basic": "chargebee",
    "Keyed hash": "cloudinary",
    "Standard Webhooks": "clerk",
    "JWT": "netlify",
    "RFC 9421": "rfc9421",
    "Public key": "sendgrid",
    "Certificate chain": "apple-app-store",
    "Encryption": "wecom",
    "Signature without the body": "mailgun",
}


class Summary(NamedTuple):
    """The median times of an instance's invocations, and its peak memory."""

    wall_seconds: float
    cpu_seconds: float
    memory_mb: float

    @classmethod
    def from_invocations(cls, invocations: Sequence[Invocation], instance: Instance) -> Self:
        return cls(
            median(invocation.wall_seconds for invocation in invocations),
            median(invocation.cpu_seconds for invocation in invocations),
            instance.read_peak_memory_mb(),
        )

    def to_cells(self) -> list[str]:
        times = map(format_milliseconds, (self.wall_seconds, self.cpu_seconds))
        return [*times, format_megabytes(self.memory_mb)]


def measure_providers(aws: FakeAws, workload: Workload) -> None:
    headings = ("Scheme", "Provider", "Cold start", "Response time", "CPU", "Peak memory")
    cases = list(_PROVIDERS_BY_SCHEME.items())[: workload.max_provider_count]
    print_table(headings, ((scheme, *_measure_provider(aws, workload, name)) for scheme, name in cases))


def _measure_provider(aws: FakeAws, workload: Workload, name: str) -> Sequence[str]:
    config = make_config({"in": {"provider": name, **load_definition(name)["sample"].get("options", {})}})
    stack, bundle, certificate = Stack(aws, config), build_ingest_bundle(config), b""
    if isinstance(config.to_settings().sources["in"].load_provider(), FetchingProvider):
        bundle = add_local_certificate(bundle)
        certificate = fetch_local_certificate(get_local_signer(stack.secrets["in"])[1])
    cold_start_seconds, warm_invocations = [], []
    for _ in range(workload.repetition_count):
        first_request = stack.build_request("in")
        with stack.start_instance(bundle, CERTIFICATE=certificate.decode()) as ingest:
            cold_start_seconds.append(invoke_ingest(ingest, first_request).wall_seconds_since_start)
            warm_invocations += [
                invoke_ingest(ingest, stack.build_request("in"))
                for _ in range(workload.scenario_sample_count)
            ]
            summary = Summary.from_invocations(warm_invocations, ingest)
    stack.pop_messages(len(cold_start_seconds) + len(warm_invocations))
    return (f"`{name}`", format_milliseconds(median(cold_start_seconds)), *summary.to_cells())


def measure_body_sizes(aws: FakeAws, workload: Workload) -> None:
    headings = (
        "Body",
        "Ingest",
        "Ingest CPU",
        "Ingest memory",
        "Processor",
        "Processor CPU",
        "Processor memory",
    )
    event_count = 1 + workload.scenario_sample_count  # the first event is the warm-up
    print_table(headings, (_measure_body_size(aws, size, event_count) for size in workload.body_sizes_bytes))


def _measure_body_size(aws: FakeAws, size_bytes: int, event_count: int) -> Sequence[str]:
    config = make_config()
    stack = Stack(aws, config)
    with (
        stack.start_instance(build_ingest_bundle(config)) as ingest,
        stack.start_instance(build_processor_bundle(config)) as processor,
    ):
        ingest_invocations = [
            invoke_ingest(
                ingest, stack.build_request("stripe", data=generate_invoice_lines(size_bytes, seed))
            )
            for seed in range(event_count)
        ]
        batches = build_sqs_batches(stack.pop_messages(event_count), 1)
        processor_invocations = [invoke_processor(processor, batch) for batch in batches]
        stack.require_items("state", "completed", event_count)
        return (
            f"{size_bytes / 1000:,g} kB",
            *Summary.from_invocations(ingest_invocations[1:], ingest).to_cells(),
            *Summary.from_invocations(processor_invocations[1:], processor).to_cells(),
        )


def measure_batched_requests(aws: FakeAws, workload: Workload) -> None:
    def measure(event_count: int) -> Sequence[str]:
        request_count = workload.repetition_count if event_count <= workload.target_events_per_request else 1
        summary, enqueued_seconds = time_batched_requests(aws, event_count, request_count)
        return f"{event_count:,} events", *summary.to_cells(), format_milliseconds(enqueued_seconds)

    headings = ("SendGrid request", "Response time", "CPU", "Peak memory", "Until all are enqueued")
    print_table(headings, map(measure, workload.events_per_request))


def time_batched_requests(aws: FakeAws, event_count: int, request_count: int) -> tuple[Summary, float]:
    """Time `request_count` SendGrid requests of `event_count` events each, after one warm-up request.

    Returns ingest's summary, and the median seconds until ingest, or the sweeper that it invokes, has ended.
    """
    config = make_config({"mail": {"provider": "sendgrid"}})
    stack, invocations, total_seconds = Stack(aws, config), [], []
    [event] = json.loads(stack.build_request("mail")["body"])
    with (
        stack.start_instance(build_ingest_bundle(config), **{SWEEPER_FUNCTION_VARIABLE: "sweeper"}) as ingest,
        stack.start_instance(build_sweeper_bundle(config)) as sweeper,
    ):
        for request_index, size in enumerate(
            [min(event_count, MAX_WARM_UP_EVENTS), *[event_count] * request_count]
        ):
            events = [event | {"sg_event_id": f"{request_index}-{index}"} for index in range(size)]
            invocations.append(invoke_ingest(ingest, stack.build_request("mail", body=to_json_bytes(events))))
            sweeper_seconds = sum(sweeper.invoke(values).wall_seconds for values in aws.pop_async_inputs())
            total_seconds.append(invocations[-1].wall_seconds + sweeper_seconds)
            stack.pop_messages(size)
        return Summary.from_invocations(invocations[1:], ingest), median(total_seconds[1:])
