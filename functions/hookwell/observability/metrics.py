"""The metrics: their names, their dimensions, and the values that each report contributes.

The functions emit them and the alarms read them. CloudWatch bills each name once for each source
and once for the total, but only for the hours in which it has data, so zero counts are omitted.
"""

from collections.abc import Mapping
from enum import StrEnum

from hookwell.domain.record import FALLBACK, Status
from hookwell.observability.reports import (
    ArchiveReport,
    EventReport,
    RelayReport,
    Report,
    RequestReport,
    SpoolReport,
    SweepReport,
    TenantReport,
)

NAMESPACE = "Hookwell"

# Both are also log fields. A sender controls neither, so their cardinality is bounded.
DEPLOYMENT_DIMENSION = "service"
SOURCE_DIMENSION = "source"


class Metric(StrEnum):
    """Capitalized, so that they cannot collide with the lower-case log fields in the same line."""

    ACCEPTED = "Accepted"
    REJECTED = "Rejected"
    STATUS_400 = "Status400"
    STATUS_401 = "Status401"
    STATUS_403 = "Status403"
    STATUS_404 = "Status404"
    STATUS_405 = "Status405"
    STATUS_413 = "Status413"
    STATUS_503 = "Status503"
    ACK_LATENCY = "AckLatency"
    NEW = "New"
    DUPLICATES = "Duplicates"
    IGNORED = "Ignored"
    UNQUEUED = "Unqueued"
    FALLBACKS = "Fallbacks"
    RESPONSE_TIME = "ResponseTime"

    COMPLETED = "Completed"
    UNHANDLED = "Unhandled"
    DEATHS = "Deaths"
    FAILED_ATTEMPTS = "FailedAttempts"
    COMPLETION_TIME = "CompletionTime"
    PROCESSOR_ERRORS = "ProcessorErrors"

    SWEEPS = "Sweeps"
    REQUEUED = "Requeued"
    DEAD_EVENTS = "DeadEvents"

    RELAYS = "Relays"
    STANDBY_WAIT = "StandbyWait"


UNITS = {
    Metric.ACK_LATENCY: "Milliseconds",
    Metric.RESPONSE_TIME: "Milliseconds",
    Metric.COMPLETION_TIME: "Seconds",
    Metric.STANDBY_WAIT: "Seconds",
}

METRICS_BY_STATUS = {
    int(metric.removeprefix("Status")): metric for metric in Metric if metric.startswith("Status")
}
_REJECTION_STATUSES = (400, 401, 403, 413)
"""The statuses that a misconfigured source returns to its sender. A 404 or 405 is more likely a crawler's."""

type MetricValues = dict[Metric, float]


def get_metric_values(report: Report) -> MetricValues:
    """Return the metrics to emit for `report`."""
    match report:
        case RequestReport():
            return _get_request_metrics(report) | _get_response_metrics(report)
        case EventReport():
            return _get_event_metrics(report)
        case SweepReport():
            return _get_sweep_metrics(report)
        case SpoolReport():
            return _get_count_metrics(report.counts)
        case RelayReport():
            return _get_relay_metrics(report)
        case ArchiveReport():
            return {}  # its alarm reads Lambda's Errors metric
        case TenantReport():
            return {}


def _get_request_metrics(report: RequestReport) -> MetricValues:
    if report.outcome == "refused":
        values = _omit_zero_counts({Metric.REJECTED: report.status in _REJECTION_STATUSES})
        return values | ({METRICS_BY_STATUS[report.status]: 1} if report.status in METRICS_BY_STATUS else {})
    # Rejected requests are not timed: many fast rejections would hide a slow table.
    latency = round(report.duration * 1000, 1)
    return {Metric.ACCEPTED: 1, Metric.ACK_LATENCY: latency} | _get_count_metrics(report.counts)


def _get_count_metrics(counts: Mapping[str, int]) -> MetricValues:
    return _omit_zero_counts(
        {
            Metric.NEW: counts.get("new", 0),
            Metric.DUPLICATES: counts.get("duplicate", 0) + counts.get("revived", 0),
            Metric.IGNORED: counts.get("ignored", 0),
            Metric.UNQUEUED: counts.get("unqueued", 0),
        }
    )


def _get_response_metrics(report: RequestReport) -> MetricValues:
    if report.response_entry is None or report.response_time is None:
        return {}
    return {Metric.RESPONSE_TIME: round(report.response_time * 1000, 1)} | _omit_zero_counts(
        {Metric.FALLBACKS: report.response_entry.outcome == FALLBACK}
    )


def _get_event_metrics(report: EventReport) -> MetricValues:
    values = _omit_zero_counts(
        {
            Metric.COMPLETED: report.outcome == Status.COMPLETED,
            Metric.UNHANDLED: report.outcome == Status.UNHANDLED,
            Metric.DEATHS: report.dead_letter,
            Metric.FAILED_ATTEMPTS: sum(
                entry.attempt > 0 and entry.after != Status.COMPLETED for entry in report.entries
            ),
            Metric.PROCESSOR_ERRORS: report.outcome == "error",
        }
    )
    if report.outcome == Status.COMPLETED and report.age is not None:
        values[Metric.COMPLETION_TIME] = report.age
    return values


def _get_sweep_metrics(report: SweepReport) -> MetricValues:
    values = _omit_zero_counts({Metric.SWEEPS: not report.failures, Metric.REQUEUED: report.queued})
    # A zero from a failed query would clear the alarm.
    if report.dead is not None and (report.dead or not report.failures):
        values[Metric.DEAD_EVENTS] = report.dead
    return values


def _get_relay_metrics(report: RelayReport) -> MetricValues:
    values = _omit_zero_counts({Metric.RELAYS: not report.failures})
    if report.max_wait_seconds is not None:
        values[Metric.STANDBY_WAIT] = report.max_wait_seconds
    return values


def _omit_zero_counts(counts: dict[Metric, int]) -> MetricValues:
    return {metric: int(count) for metric, count in counts.items() if count}
