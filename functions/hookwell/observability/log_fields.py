"""Serializes reports for the log. Users' queries and `hookwell refusals` depend on these keys."""

from typing import Any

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


def to_log_fields(report: Report) -> dict[str, Any]:
    """Return the report's JSON fields, omitting those that are None."""
    fields = _get_specific_fields(report) | {
        "reason": report.reason,
        "duration_ms": round(report.duration * 1000, 1),
    }
    return {name: value for name, value in fields.items() if value is not None}


def _get_specific_fields(report: Report) -> dict[str, Any]:
    match report:
        case RequestReport():
            return {
                "message": "request",
                "status": report.status,
                "outcome": report.outcome,
                "source": report.source,
                "tenant": report.tenant,
                "id": report.id,
                "type": report.type,
                "subject": report.subject,
                "counts": report.counts,
                "address": report.address,
                "responder": report.responder,
                "response": report.response_entry and report.response_entry.outcome,
            }
        case EventReport():
            return {
                "message": "event",
                "outcome": report.outcome,
                "source": report.source,
                "tenant": report.tenant,
                "id": report.id,
                "type": report.type,
                "subject": report.subject,
                # An entry's error and traceback may quote a payload.
                "handlers": {entry.handler: entry.outcome for entry in report.entries},
                "dead_letter": report.dead_letter,
                "age": report.age,
            }
        case SweepReport():
            return {
                "message": "sweep",
                "queued": report.queued,
                "dead": report.dead,
                "failures": report.failures,
            }
        case SpoolReport():
            return {"message": "spool", "source": report.source, "counts": report.counts, "age": report.age}
        case ArchiveReport():
            return {
                "message": "archive",
                "outcome": report.outcome,
                "archived": report.archived,
                "failures": report.failures,
            }
        case TenantReport():
            return {
                "message": "tenant",
                "outcome": report.outcome,
                "action": report.action,
                "source": report.source,
                "tenant": report.tenant,
            }
        case RelayReport():
            return {
                "message": "relay",
                "counts": report.counts,
                "longest_wait": report.max_wait_seconds,
                "failures": report.failures,
            }
