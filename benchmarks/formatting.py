"""Results as Markdown, for the docs."""

import os
import platform
from collections.abc import Iterable, Mapping, Sequence


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def print_columns(first_heading: str, columns: Mapping[str, Mapping[str, str]]) -> None:
    """Print a table from each column's cells, which are keyed by the label of their row."""
    labels = next(iter(columns.values()))
    print_table(
        (first_heading, *columns),
        ((label, *(cells[label] for cells in columns.values())) for label in labels),
    )


def format_seconds(seconds: float) -> str:
    return f"{seconds:.1f} s"


def format_milliseconds(seconds: float) -> str:
    milliseconds = seconds * 1000
    return f"{milliseconds:,.{0 if milliseconds >= 100 else 1 if milliseconds >= 10 else 2}f} ms"


def format_megabytes(megabytes: float) -> str:
    return f"{megabytes:.1f} MB"


def describe_machine() -> str:
    return (
        f"{os.process_cpu_count()} {platform.machine()} cores, {platform.system()}, "
        f"Python {platform.python_version()}; load average {os.getloadavg()[0]:.1f}"
    )
