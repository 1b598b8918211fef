"""Ingest with many tenants stored, compared with a source without tenants in the same function."""

import time
from statistics import median

from benchmarks.fake_aws import FakeAws
from benchmarks.formatting import format_megabytes, format_milliseconds, print_table
from benchmarks.implementations import make_config
from benchmarks.instance import Instance, Invocation, require_equal
from benchmarks.stack import Stack, invoke_ingest, suspend_delay
from benchmarks.workload import Workload
from hookwell.domain.constants import get_tenant_table_name
from hookwell.providers.common.secret import format_secrets
from hookwell.store.tenants import TenantRecord, to_tenant_item
from hookwell_cdk.bundling import build_ingest_bundle

SOURCES = {"stripe": {"provider": "stripe"}, "customers": {"provider": "stripe", "tenants": True}}


def measure_tenants(aws: FakeAws, workload: Workload) -> None:
    config = make_config(SOURCES)
    stack = Stack(aws, config)
    store_tenants(aws, stack, workload.tenant_count)
    with stack.start_instance(build_ingest_bundle(config)) as ingest:
        _compare_response_times(aws, stack, ingest, workload.request_count // 5 + 1)
        _measure_memory(aws, stack, ingest, workload.active_tenant_counts)


def store_tenants(aws: FakeAws, stack: Stack, tenant_count: int) -> None:
    secret_text, now = format_secrets([stack.secrets["customers"]]), time.time()
    records = (
        TenantRecord(
            source="customers",
            id=f"t{index}",
            secret_text=secret_text,
            secret_count=1,
            created_at=now,
            updated_at=now,
            token="token",
        )
        for index in range(tenant_count)
    )
    aws.put_items(get_tenant_table_name(stack.resources.name), list(map(to_tenant_item, records)))


def _compare_response_times(aws: FakeAws, stack: Stack, ingest: Instance, request_count: int) -> None:
    """The cases alternate, so that a change in the machine's load affects each of them equally."""
    samples: dict[str, list[tuple[Invocation, int]]] = {}
    for index in range(1 + request_count):
        cases = {"No tenants": ("stripe", None), "Cached tenant": ("customers", "t0")}
        for label, (source, tenant) in (cases | {"Uncached tenant": ("customers", f"t{index}")}).items():
            invocation = invoke_ingest(ingest, stack.build_request(source, tenant=tenant))
            call_count = aws.pop_call_counts().total()
            if index:  # the first request is the warm-up
                samples.setdefault(label, []).append((invocation, call_count))
    stack.pop_messages(len(samples) * (1 + request_count))
    wall_seconds = {
        label: median(sample.wall_seconds for sample, _ in pairs) for label, pairs in samples.items()
    }
    rows = [
        (
            label,
            format_milliseconds(wall_seconds[label]),
            f"{wall_seconds[label] / wall_seconds['No tenants']:.2f}",
            format_milliseconds(median(sample.cpu_seconds for sample, _ in pairs)),
            f"{median(call_count for _, call_count in pairs):g}",
        )
        for label, pairs in samples.items()
    ]
    print_table(("Request", "Response time", "Ratio", "CPU", "AWS calls"), rows)


def _measure_memory(aws: FakeAws, stack: Stack, ingest: Instance, tenant_counts: tuple[int, ...]) -> None:
    """A wrong signature caches its tenant like a valid one, and stores no event."""
    request, rows = stack.build_request("customers", secret=stack.secrets["stripe"], tenant="t0"), []
    with suspend_delay(aws):
        for start, end in zip((0, *tenant_counts), tenant_counts, strict=False):
            for index in range(start, end):
                response = ingest.invoke(request | {"rawPath": f"/webhooks/customers/t{index}"}).response
                require_equal("status", response["statusCode"], 401)
            rows.append((f"{end:,}", format_megabytes(ingest.read_peak_memory_mb())))
    print_table(("Tenants seen by one instance", "Peak memory"), rows)
