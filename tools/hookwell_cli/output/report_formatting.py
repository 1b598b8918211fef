"""Formatting the functions' reports for the terminal during local development."""

import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from textwrap import indent

from rich.text import Text

import hookwell
from hookwell.domain.keys import get_namespace
from hookwell.domain.record import Status, TimelineEntry
from hookwell.observability.reports import EventReport, Report, RequestReport, SpoolReport, SweepReport
from hookwell_cli.errors import describe_expected_error
from hookwell_cli.output.display import format_entry_duration
from hookwell_cli.output.terminal import escape_terminal_text

_LABEL_WIDTH = len("200 duplicate")
_STYLES = (
    dict.fromkeys(("new", "spooled", "responded", "revived", "handshake", "completed", "done"), "green")
    | dict.fromkeys(
        ("duplicate", "ignored", "skipped", "waiting", "paused", "pending", "sleeping", "rerouted"), "cyan"
    )
    | dict.fromkeys(("throttled", "debouncing", "superseded", "deferred"), "cyan")
    | dict.fromkeys(("retry", "retrying", "unhandled", "dropped"), "yellow")
)
_INTERNAL_PATH_PREFIXES = (str(Path(hookwell.__file__).parent), str(Path(__file__).parents[1]), "<frozen ")


def format_report(report: Report, *, include_tracebacks: bool = True) -> Iterator[Text]:
    match report:
        case RequestReport():
            yield _format_headline(
                f"{report.status} {report.outcome}",
                report,
                _format_counts(report) or (None if report.response_entry else report.reason),
            )
            if report.response_entry:
                yield from _format_entry(report.response_entry, include_tracebacks)
        case EventReport():
            yield _format_headline(report.outcome, report, _format_detail(report))
            for entry in report.entries:
                yield from _format_entry(entry, include_tracebacks)
        case SweepReport(reason=str(reason)) | SpoolReport(reason=str(reason)):
            yield escape_terminal_text(f"the sweeper failed: {reason}", "red")
        case SpoolReport():
            label = escape_terminal_text("unspooled".ljust(_LABEL_WIDTH), "green")
            yield Text("  ").join([label, Text(report.source), Text(_join_counts(report.counts))])


def describe_failure(error: BaseException) -> str:
    """Return the message of a Hookwell `error`, or else its traceback without internal frames."""
    if isinstance(error, Exception) and type(error).__module__.startswith("hookwell"):
        return describe_expected_error(error) or str(error)
    summary = traceback.TracebackException.from_exception(error)
    user_frames = [
        frame
        for frame in summary.stack
        if not frame.filename.startswith(_INTERNAL_PATH_PREFIXES)
        if Path(frame.filename).parent.name != "importlib"
    ]
    if user_frames or isinstance(error, SyntaxError):
        summary.stack[:] = user_frames
    return f"{type(error).__name__} was raised\n" + "".join(summary.format()).rstrip()


def _format_headline(label: str, report: RequestReport | EventReport, detail: str | None) -> Text:
    columns = [
        escape_terminal_text(label.ljust(_LABEL_WIDTH), _STYLES.get(report.outcome, "red")),
        escape_terminal_text(get_namespace(report.source or "", report.tenant)),
        escape_terminal_text(report.type or "", "bold"),
        escape_terminal_text(report.id or "", "dim"),
        escape_terminal_text(detail or ""),
    ]
    return Text("  ").join(column for column in columns if column)


def _format_counts(report: RequestReport) -> str | None:
    return _join_counts(report.counts) if sum(report.counts.values()) > 1 else None


def _join_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {outcome}" for outcome, count in counts.items())


def _format_detail(report: EventReport) -> str | None:
    if report.dead_letter:
        return "sent to the DLQ"
    if report.outcome == Status.UNHANDLED:
        return f"no handler; add @app.on({report.source!r}, {report.type!r})".replace("'", '"')
    return report.reason


def _format_entry(entry: TimelineEntry, include_traceback: bool) -> Iterator[Text]:
    yield _format_attempt(entry)
    if include_traceback and entry.traceback:
        yield escape_terminal_text(indent(entry.traceback.rstrip(), "    "), "dim", lines=True)


def _format_attempt(entry: TimelineEntry) -> Text:
    return Text.assemble(
        "  ",
        escape_terminal_text(entry.handler or "event"),
        f", attempt {entry.attempt}: " if entry.attempt else ": ",
        escape_terminal_text(entry.outcome, _STYLES.get(entry.outcome, "red")),
        format_entry_duration(entry),
        escape_terminal_text(f" ({entry.error})" if entry.error else ""),
    )
