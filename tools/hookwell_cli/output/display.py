"""Tables, notices and progress. Results go to stdout, and everything else to stderr."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from rich.text import Text

from hookwell.domain.record import Record, Status, TimelineEntry
from hookwell_cli.output.terminal import escape_terminal_text, stderr_console, stdout_console

STATUS_STYLES = {
    Status.PENDING: "cyan",
    Status.PROCESSING: "cyan",
    Status.RETRYING: "yellow",
    Status.SLEEPING: "cyan",
    Status.COMPLETED: "green",
    Status.UNHANDLED: "dim",
    Status.DEAD: "bold red",
    Status.DISCARDED: "dim",
}
MAX_COLUMN_WIDTH = 48
"""A longer value is shown in full, but does not widen the other rows."""
MAX_ERROR_LENGTH = 100
MAX_PLAN_ROWS = 10


def format_timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def format_entry_duration(entry: TimelineEntry) -> str:
    """Return the suffix for the outcome of `entry`, or nothing if its handler did not run."""
    if not entry.duration:
        return ""
    # "sleeping in 7 ms" would read as the time until the sleep.
    return f" {'after' if entry.outcome == Status.SLEEPING else 'in'} {entry.duration * 1000:,.0f} ms"


def format_count(count: int, noun: str = "event") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_result(text: str) -> None:
    stdout_console.print(escape_terminal_text(text))


def print_notice(text: str, style: str = "dim") -> None:
    stderr_console.print(escape_terminal_text(text, style))


def print_json(values: Iterable[object]) -> None:
    from hookwell.operations.json_text import to_json  # the package loads botocore, which `providers` avoids

    for value in values:
        print(to_json(value), flush=True)  # ASCII only, so it has no terminal control characters


def print_rows(rows: Sequence[Sequence[Text]], headings: Sequence[str] = ()) -> None:
    """Print `rows` in columns. Unlike a rich table, never truncate or wrap, so that ids can be copied."""
    lines = [[Text(heading, "bold") for heading in headings], *rows] if headings else rows
    widths = [
        min(max(cell.cell_len for cell in column), MAX_COLUMN_WIDTH) for column in zip(*lines, strict=True)
    ]
    for cells in lines:
        line = Text()
        for cell, width in zip(cells, widths, strict=True):
            line.append(cell).append(" " * max(width - cell.cell_len, 0) + "  ")
        line.rstrip()
        if stdout_console.is_terminal:
            stdout_console.print(line)
        else:  # rich would take most of a long list's time to render no style
            print(line.plain, file=stdout_console.file)
    stdout_console.file.flush()


def format_event_row(record: Record) -> list[Text]:
    from hookwell.operations import to_summary

    summary = to_summary(record)
    error = (summary["error"] or "").partition("\n")[0]
    if summary["dead_handlers"] and record.status is not Status.DEAD:
        error = f"{summary['dead_handlers'][0]} is dead: {error}"
    return [
        escape_terminal_text(format_timestamp(record.received_at), "dim"),
        escape_terminal_text(record.key.namespace),
        escape_terminal_text(record.status.ljust(max(map(len, Status))), STATUS_STYLES[record.status]),
        escape_terminal_text(record.type),
        escape_terminal_text(record.id, "bold"),
        escape_terminal_text(record.subject or "-"),
        escape_terminal_text(
            error if len(error) <= MAX_ERROR_LENGTH else f"{error[:MAX_ERROR_LENGTH]}...", "red"
        ),
    ]


def print_events(records: Sequence[Record]) -> None:
    rows = [format_event_row(record) for record in records]
    has_errors = any(row[-1] for row in rows)
    print_rows(rows, ["RECEIVED", "SOURCE", "STATUS", "TYPE", "ID", "SUBJECT", "ERROR" if has_errors else ""])


def print_plan(records: Sequence[Record]) -> None:
    """List `records`, or their counts by source, status and type if they exceed `MAX_PLAN_ROWS`."""
    if len(records) <= MAX_PLAN_ROWS:
        print_events(records)
        return
    print_counts(
        Counter((record.source, record.status, record.type) for record in records),
        ["SOURCE", "STATUS", "TYPE"],
    )
    timestamps = [record.received_at for record in records]
    print_result(f"Received from {format_timestamp(min(timestamps))} to {format_timestamp(max(timestamps))}.")


def print_counts[K: Sequence[str]](counts: Counter[K], headings: Sequence[str]) -> None:
    rows = [
        [escape_terminal_text(f"{count:,}".rjust(6)), *map(escape_terminal_text, group)]
        for group, count in counts.most_common()
    ]
    print_rows(rows, ["EVENTS", *headings])


def format_skipped(skipped: Counter[str]) -> str:
    return f"Skipped: {', '.join(f'{count:,} {reason}' for reason, count in skipped.most_common())}."


def print_skipped(skipped: Counter[str]) -> None:
    if skipped:
        print_result(format_skipped(skipped))


@contextmanager
def open_status_line() -> Iterator[Callable[[str], None]]:
    """Yield a function that updates a status line. It does nothing unless stderr is a terminal."""
    if not stderr_console.is_terminal:
        yield lambda text: None
        return
    with stderr_console.status("") as status:
        yield lambda text: status.update(escape_terminal_text(text))
