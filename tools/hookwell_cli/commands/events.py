"""List, search, show, export, follow and discard events."""

import sys
from dataclasses import replace
from typing import Annotated

from cyclopts import App, Parameter

from hookwell.domain.record import Record, Status
from hookwell.operations import Planner, to_details, to_summary
from hookwell.operations.event_export import format_export, load_stored_event
from hookwell.operations.tail import Tail
from hookwell.operations.views import NO_CONTENT, get_missing_content_reason
from hookwell_cli.arguments.options import DryRun, Json, Limit, Yes
from hookwell_cli.arguments.prompts import confirm
from hookwell_cli.arguments.selection import (
    NO_FILTER,
    NO_TIME_FILTER,
    FilterOptions,
    TimeFilterOptions,
    describe_spool,
    get_event_by_id,
    select_events,
    track_scan,
)
from hookwell_cli.errors import CommandError
from hookwell_cli.output.action_messages import describe_discard
from hookwell_cli.output.action_results import print_action_result
from hookwell_cli.output.display import (
    format_count,
    format_event_row,
    print_events,
    print_json,
    print_notice,
    print_plan,
    print_result,
    print_rows,
    print_skipped,
)
from hookwell_cli.output.event_page import print_event
from hookwell_cli.target import DEPLOYED, Target, connect

EventTenant = Annotated[str | None, Parameter(help="The event's tenant, if it has one.")]

POLL_INTERVAL_SECONDS = 2

command = App(name="events", help=__doc__)


@command.command(name="list")
def list_events(
    *,
    selection: TimeFilterOptions = NO_TIME_FILTER,
    limit: Limit = 50,
    cursor: Annotated[str | None, Parameter(help="The cursor printed after the previous page.")] = None,
    as_json: Json = False,
    target: Target = DEPLOYED,
) -> None:
    """List events, newest first."""
    operations = connect(target)
    filter = selection.to_filter(operations)
    with track_scan(filter) as on_progress:
        page = operations.events.list(filter, limit=limit, cursor=cursor, on_progress=on_progress)
    if as_json:
        print_json(map(to_summary, page.events))
    elif page.events:
        print_events(page.events)
    if page.cursor:
        print_notice(f"For older events, add: --cursor {page.cursor}")
    elif not page.events:
        print_notice("No event matches.")
        if (filter.subject or filter.text) and (spool_notice := describe_spool(operations, filter.sources)):
            print_notice(spool_notice)
        if filter.subject:
            print_notice(
                "A subject is the provider's own id. For an order number in the payload, use --search."
            )
        elif filter.text:
            print_notice(
                f"It may have been rejected ({target.format_command('refusals')}), or not sent (`backfill`)."
            )


@command.command
def show(
    id: Annotated[str, Parameter(help="The event's id.")],
    /,
    *,
    source: Annotated[str | None, Parameter(help="Needed only if several sources have this id.")] = None,
    tenant: EventTenant = None,
    body: Annotated[bool, Parameter(help="Write only the stored body, byte for byte, to a pipe.")] = False,
    as_json: Json = False,
    target: Target = DEPLOYED,
) -> None:
    """Show an event's payload, and the timeline of its attempts."""
    if body and sys.stdout.isatty():
        raise CommandError("--body writes the sender's raw bytes; send them to a file or a pipe")
    operations = connect(target)
    record = get_event_by_id(operations, id, [operations.get_source(source).name] if source else [], tenant)
    content = operations.events.get_content(record)
    if body and content is NO_CONTENT:
        raise CommandError(get_missing_content_reason(record))
    if body:
        sys.stdout.buffer.write(content.payload.body)
    elif as_json:
        print_json([to_details(record, content)])
    else:
        print_event(record, content, target.format_command)
        if content is NO_CONTENT:
            print_notice(f"Note: {get_missing_content_reason(record)}.", "yellow")


@command.command
def export(
    id: Annotated[str, Parameter(help="The event's id.")],
    /,
    *,
    source: Annotated[str | None, Parameter(help="Needed only if several sources have this id.")] = None,
    tenant: EventTenant = None,
    target: Target = DEPLOYED,
) -> None:
    """Print an event as a file for `send`, `invoke` and `pipeline.deliver_file`."""
    operations = connect(target)
    record = get_event_by_id(operations, id, [operations.get_source(source).name] if source else [], tenant)
    print(format_export(load_stored_event(operations.events, record)))


@command.command
def tail(*, options: FilterOptions = NO_FILTER, as_json: Json = False, target: Target = DEPLOYED) -> None:
    """Print events as they arrive and as their status changes, until Ctrl-C."""
    operations = connect(target)
    event_tail = Tail(operations.runtime, operations.events, options.to_filter(operations))
    print_notice("Waiting for events. Ctrl-C stops.")
    while True:
        if as_json:
            print_json(map(to_summary, event_tail.poll()))
        else:
            print_rows([format_event_row(record) for record in event_tail.poll()])
        operations.runtime.clock.sleep(POLL_INTERVAL_SECONDS)


@command.command
def discard(
    *ids: Annotated[str, Parameter(help="The events' ids. If omitted, the filters select the events.")],
    selection: TimeFilterOptions = NO_TIME_FILTER,
    dry_run: DryRun = False,
    yes: Yes = False,
    target: Target = DEPLOYED,
) -> None:
    """Dismiss dead events and clear them from the DLQ, or cancel sleeping ones. They can be replayed."""
    if not ids and selection == NO_TIME_FILTER:
        raise CommandError("name the events, by id or with a filter; --status dead selects every dead event")
    operations = connect(target)
    filter = selection.to_filter(operations)
    if set(filter.statuses) - {Status.DEAD, Status.SLEEPING}:
        raise CommandError("only dead and sleeping events can be discarded")
    if not ids and not filter.statuses:
        filter = replace(filter, statuses=[Status.DEAD])
    records = select_events(operations, ids, filter)
    plan = operations.planner.plan_discard(
        map(_require_discardable, records) if ids else records,
        include_sleeping=bool(ids) or Status.SLEEPING in filter.statuses,
    )
    if not plan.events:
        print_result(f"No {' or '.join(filter.statuses) or Status.DEAD} event matches.")
        print_skipped(plan.skipped)
        return
    print_plan(plan.events)
    print_skipped(plan.skipped)
    print_result(describe_discard(plan))
    if dry_run:
        print_result(f"{format_count(len(plan.events))} would be discarded.")
        return
    confirm(f"Discard {format_count(len(plan.events))}?", yes=yes)
    result = operations.recovery.discard(plan)
    print_result(f"Discarded {format_count(result.applied_count)}.")
    print_action_result(result)


def _require_discardable(record: Record) -> Record:
    if Planner.find_discard_obstacle(record):
        raise CommandError(
            f"{record.id} is {record.status}, and only dead and sleeping events can be discarded"
        )
    return record
