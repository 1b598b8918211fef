"""Run events' unfinished handlers again."""

from typing import Annotated

from cyclopts import Parameter, validators

from hookwell.domain.record import Status
from hookwell.operations import Operations, ReplayPlan, parse_time
from hookwell.operations.views import to_iso_timestamp
from hookwell_cli.arguments.options import DryRun, StringList, Yes
from hookwell_cli.arguments.prompts import confirm
from hookwell_cli.arguments.selection import NO_TIME_FILTER, TimeFilterOptions, select_events
from hookwell_cli.errors import CommandError
from hookwell_cli.output.action_messages import describe_ordering, describe_replay, iter_replay_warnings
from hookwell_cli.output.action_results import print_action_result
from hookwell_cli.output.display import (
    format_count,
    open_status_line,
    print_notice,
    print_plan,
    print_result,
    print_skipped,
)
from hookwell_cli.target import DEPLOYED, Target, connect


def command(
    *ids: Annotated[str, Parameter(help="The events' ids. If omitted, the filters select the events.")],
    selection: TimeFilterOptions = NO_TIME_FILTER,
    force: Annotated[
        bool, Parameter(help="Run only the handler that --handler names, even if done.")
    ] = False,
    handler: Annotated[StringList, Parameter(help="With --force: the handler's name.")] = (),
    rate: Annotated[
        float | None,
        Parameter(help="At most this many events per second.", validator=validators.Number(gt=0)),
    ] = None,
    resume: Annotated[str | None, Parameter(help="Continue the replay that started at this time.")] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    target: Target = DEPLOYED,
) -> None:
    """Run events' unfinished handlers again, the oldest event first, and clear them from the DLQ."""
    if not ids and selection == NO_TIME_FILTER:
        raise CommandError("name the events, by id or with a filter; --status dead selects every dead event")
    if force != bool(handler):
        raise CommandError(
            "--force and --handler NAME go together: they run only that handler, even if it is done"
        )
    operations = connect(target)
    resume_from = None if resume is None else parse_time(resume, operations.runtime.clock.now())
    filter = selection.to_filter(operations, resume_from)  # so that `--since 2h` means what it did at first
    plan = operations.planner.plan_replay(
        select_events(operations, ids, filter),
        force=handler,
        include=[Status.DISCARDED] if ids else filter.statuses,
        resume_from=resume_from,
    )
    if not plan.events:
        _report_empty_plan(operations, plan, has_ids=bool(ids) and resume is None, dry_run=dry_run)
        return

    print_plan(plan.events)
    print_skipped(plan.skipped)
    print_result(describe_replay(plan))
    if ordering := describe_ordering(plan):
        print_notice(ordering)
    for warning in iter_replay_warnings(plan):
        print_notice(f"Warning: {warning}", "bold yellow")
    if paused := operations.pauses.find_pauses(record.key for record in plan.events):
        print_notice(
            f"Paused: {', '.join(paused)}. Those events wait for {target.format_command('resume')}.",
            "yellow",
        )
    if dry_run:
        print_result(f"{format_count(len(plan.events))} would be replayed.")
        return
    confirm(f"Replay {format_count(len(plan.events))}?", yes=yes)
    _execute_plan(operations, plan, rate)


def _execute_plan(operations: Operations, plan: ReplayPlan, rate: float | None) -> None:
    if len(plan.events) > 1:  # printed first, because an interrupted process cannot print it later
        print_notice(f"If this is interrupted, run it again with: --resume {to_iso_timestamp(plan.begun_at)}")
    with open_status_line() as show_progress:
        result = operations.recovery.replay(
            plan, rate=rate, on_progress=lambda count: show_progress(f"{count:,} of {len(plan.events):,}")
        )
    print_result(f"Replayed {format_count(result.applied_count)}.")
    print_action_result(result)


def _report_empty_plan(operations: Operations, plan: ReplayPlan, *, has_ids: bool, dry_run: bool) -> None:
    if has_ids:
        advice = ""
        if "completed" in plan.skipped:
            advice = "; --force --handler NAME repeats a handler"
        elif plan.force:
            advice = "; `hookwell events show` lists an event's status and handlers"
        raise CommandError(f"nothing to replay: {', '.join(plan.skipped)}{advice}")
    print_result("Nothing to replay.")
    print_skipped(plan.skipped)
    if not dry_run:  # a redelivery requeues a dead event, but leaves its DLQ message
        print_action_result(operations.recovery.clear_dlq())
