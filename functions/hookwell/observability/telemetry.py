"""Writes each report as one JSON log line, with its metrics in CloudWatch's embedded metric format (EMF)."""

import json
import sys
from datetime import UTC, datetime
from functools import lru_cache
from threading import Lock
from typing import IO, Any

from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from hookwell.observability.log_fields import to_log_fields
from hookwell.observability.metrics import (
    DEPLOYMENT_DIMENSION,
    NAMESPACE,
    SOURCE_DIMENSION,
    UNITS,
    Metric,
    get_metric_values,
)
from hookwell.observability.reports import Report


class Telemetry:
    """A thread-safe `Reporter` that writes to `stream` (default: standard output).

    Powertools' `Logger` and `Metrics` share their state with the handlers' instances, which could then add
    keys or dimensions to these lines, or suppress them. `EphemeralMetrics` shares nothing.
    """

    def __init__(self, deployment_name: str, stream: IO[str] | None = None) -> None:
        self._deployment_name = deployment_name
        self._stream = stream or sys.stdout
        self._lock = Lock()

    def __call__(self, report: Report) -> None:
        now = datetime.now(UTC)
        fields = {
            "level": "WARNING" if report.reason else "INFO",
            "timestamp": now.isoformat(timespec="milliseconds"),
            DEPLOYMENT_DIMENSION: self._deployment_name,
            **to_log_fields(report),
        }
        if values := get_metric_values(report):
            directives = _build_directives(self._deployment_name, fields.get(SOURCE_DIMENSION), tuple(values))
            fields["_aws"] = {"Timestamp": int(now.timestamp() * 1000), "CloudWatchMetrics": directives}
            fields |= {metric.value: value for metric, value in values.items()}
        line = json.dumps(fields, separators=(",", ":"))
        with self._lock:
            self._stream.write(f"{line}\n")
            self._stream.flush()


@lru_cache(256)
def _build_directives(deployment_name: str, source: str | None, metrics: tuple[Metric, ...]) -> Any:
    """Return EMF's `CloudWatchMetrics`. Cached, because building it takes 3% of a request's CPU time."""
    # Explicit arguments override POWERTOOLS_METRICS_NAMESPACE and POWERTOOLS_SERVICE_NAME.
    metric_set = EphemeralMetrics(namespace=NAMESPACE, service=deployment_name)
    if source:
        metric_set.add_dimensions(**{DEPLOYMENT_DIMENSION: deployment_name, SOURCE_DIMENSION: source})
    for metric in metrics:
        metric_set.add_metric(metric, UNITS.get(metric, MetricUnit.NoUnit), 0)
    # `flush_metrics` would print a line of its own, and obey POWERTOOLS_METRICS_DISABLED.
    directives: Any = metric_set.serialize_metric_set()["_aws"]["CloudWatchMetrics"]
    for definition in directives[0]["Metrics"]:
        if definition["Unit"] == "None":  # EMF's default, and logs are billed by the byte
            del definition["Unit"]
    return directives
