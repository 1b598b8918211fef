"""The input sizes and sample counts of the timed benchmarks."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Workload:
    # The comparison and the targets. The counts exclude warm-up invocations.
    cold_start_count: int = 21
    request_count: int = 1000
    batch_count: int = 20
    hot_subject_event_counts: tuple[int, ...] = (300, 3000)
    """The targets use only the first."""
    target_events_per_request: int = 2000
    throttled_event_counts: tuple[int, ...] = (100, 1000)

    # The scenarios.
    repetition_count: int = 3
    scenario_sample_count: int = 8
    body_sizes_bytes: tuple[int, ...] = (1000, 10_000, 100_000, 400_000, 4_000_000)
    events_per_request: tuple[int, ...] = (100, 200, 2000, 10_000)
    max_provider_count: int | None = None
    tenant_count: int = 50_000
    active_tenant_counts: tuple[int, ...] = (1000, 10_000)
    responder_cold_start_count: int = 5
    batch_sizes: tuple[int, ...] = (10, 100)
    step_counts: tuple[int, ...] = (5, 50)
    waiting_event_counts: tuple[int, ...] = (50, 500)
    backlog_seconds_by_peak: tuple[tuple[int | None, float], ...] = ((None, 20), (1000, 15), (10_000, 15))
    """Each worker gets the events that it is assumed to handle in that time."""
    stored_event_counts: tuple[int, ...] = (500, 5000)
    copied_event_count: int = 50
    source_counts: tuple[int, ...] = (5, 50)
    should_measure_first_synthesis: bool = True
    max_command_count: int | None = None


FULL = Workload()
QUICK = Workload(cold_start_count=7, request_count=200, batch_count=4, throttled_event_counts=(100,))
SMOKE = Workload(
    cold_start_count=1,
    request_count=2,
    batch_count=1,
    hot_subject_event_counts=(30,),
    throttled_event_counts=(10,),
    repetition_count=1,
    scenario_sample_count=1,
    body_sizes_bytes=(1000, 4_000_000),  # one body in the table, and one in S3
    events_per_request=(120,),
    target_events_per_request=120,
    max_provider_count=2,
    tenant_count=10,
    active_tenant_counts=(5,),
    responder_cold_start_count=1,
    batch_sizes=(10,),
    step_counts=(2,),
    waiting_event_counts=(2,),
    backlog_seconds_by_peak=((300, 0.1),),
    stored_event_counts=(2,),
    copied_event_count=2,
    source_counts=(2,),
    should_measure_first_synthesis=False,
    max_command_count=2,
)
