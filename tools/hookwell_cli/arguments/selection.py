"""Selecting events on the command line, by id or by filter."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Annotated

from cyclopts import Parameter

from hookwell.config.names import format_suggestion
from hookwell.domain.record import Record, Status
from hookwell.operations import Filter, Operations, parse_tenant, parse_time
from hookwell.operations.catalog import OnProgress
from hookwell_cli.errors import CommandError
from hookwell_cli.output.display import format_count, format_timestamp, open_status_line, print_notice


@Parameter(name="*", group="Filters", show_default=False)
@dataclass(frozen=True, kw_only=True)
class FilterOptions:
    source: Annotated[tuple[str, ...], Parameter(help="Of this source. Repeat it for several.")] = ()
    tenant: Annotated[str | None, Parameter(help="Of this tenant.")] = None
    type: Annotated[tuple[str, ...], Parameter(help="Of this type, or a glob such as 'invoice.*'.")] = ()
    status: Annotated[tuple[str, ...], Parameter(help=f"With this status: {', '.join(Status)}.")] = ()
    subject: Annotated[str | None, Parameter(help="About this business object, by its exact id.")] = None
    search: Annotated[str | None, Parameter(help="With this text in its payload, id or subject.")] = None

    def to_filter(self, operations: Operations, now: float | None = None) -> Filter:
        # An unset shell variable must not turn "this order" into "every event".
        options: dict[str, Sequence[str | None]] = {
            "source": self.source,
            "type": self.type,
            "status": self.status,
            "subject": [self.subject],
            "search": [self.search],
        }
        for name, values in options.items():
            if any(item is not None and not item.strip(", \t\r\n") for item in values):
                raise CommandError(f"--{name} is empty; give it a value, or leave it out")
        return Filter(
            sources=[operations.get_source(name).name for name in _split_commas(self.source)],
            tenant=None if self.tenant is None else parse_tenant(self.tenant),
            types=_split_commas(self.type),
            statuses=[_parse_status(name) for name in _split_commas(self.status)],
            subject=self.subject and self.subject.strip(),
            text=self.search and self.search.strip(),
        )


@Parameter(name="*", group="Filters", show_default=False)
@dataclass(frozen=True, kw_only=True)
class TimeFilterOptions(FilterOptions):
    since: Annotated[str | None, Parameter(help="Received since: 30m, 2h, 7d, or a UTC date or time.")] = None
    until: Annotated[str | None, Parameter(help="Received until, in the same format as --since.")] = None

    def to_filter(self, operations: Operations, now: float | None = None) -> Filter:
        now = now or operations.runtime.clock.now()
        since, until = (None if text is None else parse_time(text, now) for text in (self.since, self.until))
        if since is not None and until is not None and until < since:
            raise CommandError(
                f"--since ({format_timestamp(since)}) is later than --until ({format_timestamp(until)})"
            )
        return replace(super().to_filter(operations), since=since, until=until)


NO_FILTER, NO_TIME_FILTER = FilterOptions(), TimeFilterOptions()


@contextmanager
def track_scan(filter: Filter) -> Iterator[OnProgress | None]:
    """If `filter` requires a scan, print a notice and yield a progress callback. Otherwise yield None."""
    if not filter.requires_scan:
        yield None
        return
    scope = "every event" if filter.since is None else f"the events since {format_timestamp(filter.since)}"
    print_notice(
        f"No index covers this, so it scans {scope}, the newest first. --since and --source shorten it."
    )
    with open_status_line() as show_progress:
        yield lambda examined_count, received_at: show_progress(
            f"{examined_count:,} examined, back to {format_timestamp(received_at)}"
        )


def get_event_by_id(
    operations: Operations, id: str, sources: Sequence[str] = (), tenant: str | None = None
) -> Record:
    """Return the one event with this `id`. Raises `CommandError` if there are none or several."""
    tenant = None if tenant is None else parse_tenant(tenant)
    records = operations.events.find_by_id(id.strip(), sources, tenant)
    match records or (() if sources else operations.events.find_dead(id.strip(), tenant)):
        case [record]:
            return record
        case []:
            message = (
                f"no event without a tenant has the id {id!r}; a tenant's event needs --tenant, "
                "and `hookwell events list --search ID` shows its tenant"
                if tenant is None and operations.runtime.settings.has_tenants
                else f"no event has the id {id!r}; `hookwell events list --search` finds any text"
            )
            spool_notice = describe_spool(operations, sources)
            raise CommandError(f"{message}. {spool_notice}" if spool_notice else message)
        case records:
            names = " and ".join(sorted(record.key.namespace for record in records))
            options = "--source and --tenant" if any(record.tenant for record in records) else "--source"
            raise CommandError(f"{names} each have an event with the id {id!r}; choose with {options}")


def describe_spool(operations: Operations, sources: Collection[str]) -> str | None:
    """Return a notice for a lookup that found nothing, or None if `sources` have no spooled events."""
    if not (spooled_count := operations.events.count_spooled(sources)):
        return None
    return (
        f"It may be among {format_count(spooled_count, 'spooled event')}, which the sweeper has yet to store."
    )


def select_events(operations: Operations, ids: Sequence[str], filter: Filter) -> Iterator[Record]:
    """Yield the events with these `ids` or, if there are none, the events that match `filter`."""
    if not ids:
        with track_scan(filter) as on_progress:
            yield from operations.events.iter_events(filter, on_progress)
    elif any((filter.types, filter.statuses, filter.subject, filter.since, filter.until, filter.text)):
        raise CommandError("give ids or filters, not both; only --source and --tenant go with ids")
    else:
        records = [get_event_by_id(operations, id, list(filter.sources), filter.tenant) for id in ids]
        yield from {record.key: record for record in records}.values()


def get_pause_name(operations: Operations, source: str | None, tenant: str | None) -> str | None:
    """Return what `pause` and `resume` act on: a source, one of its tenants, or None for everything."""
    if source is None and tenant is not None:
        raise CommandError("--tenant needs the name of the tenant's source")
    return None if source is None else operations.get_pause_name(source, tenant)


def _split_commas(values: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(part.strip() for value in values for part in value.split(",") if part.strip()))


def _parse_status(name: str) -> Status:
    try:
        return Status(name.lower())
    except ValueError:
        raise CommandError(
            f"{name!r} is not a status; {format_suggestion(name, list(map(str, Status)))}"
        ) from None
