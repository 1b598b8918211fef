"""The wording of replay and discard plans and results, shared by the commands and the console."""

from collections import Counter
from collections.abc import Iterable, Iterator

from hookwell.domain.record import Record, Status, get_steps_owner
from hookwell.operations import ActionResult, Filter, Operations, Plan, ReplayPlan
from hookwell.operations.plans import get_handlers_to_run
from hookwell_cli.errors import describe_expected_error
from hookwell_cli.output.display import format_count

RENAME_WARNING = (
    "may be a renamed handler that has already processed the event. If it is, deploy it with name= set to "
    "the old name, and replay; running it by name would repeat its effects."
)


def describe_replay(plan: ReplayPlan) -> str:
    """Name the handlers that `plan` runs."""
    names = _format_names(
        plan, (name for record in plan.events for name in get_handlers_to_run(record, plan.force))
    )
    if plan.force:
        return f"Handlers that run: {names}. The others keep their state."
    if not names:
        return "Only a matching handler that has not had the event yet runs."
    return f"Handlers that run: {names}. So does any matching handler that has not had the event yet."


def describe_discard(plan: Plan) -> str:
    text = "Discarded events stay stored, and can still be replayed."
    if any(record.has_failure and record.status.is_unfinished for record in plan.events):
        text += " Only dead handlers are discarded: those that are pending or retrying still run."
    if sleeping_count := sum(not record.has_failure for record in plan.events):
        text += (
            f" The sleeping handlers of {format_count(sleeping_count)} with no dead handler are cancelled, "
            "so their remaining steps do not run."
        )
    return text


def iter_replay_warnings(plan: ReplayPlan) -> Iterator[str]:
    states = [(name, state) for record in plan.events for name, state in record.handlers.items()]
    completed = {name for name, state in states if name in plan.force and state.status is Status.COMPLETED}
    if completed:
        yield (
            f"{' and '.join(sorted(completed))} will run again, though done. Its outside effects repeat, and "
            "so do the writes on its event.transaction."
        )
    for name in sorted(plan.force):
        # An archived record does not list its steps.
        if any(
            record.archive_file or get_steps_owner(name) in record.attachment_ids for record in plan.events
        ):
            yield f"If {name} has steps, it starts again from its first step, and their results are deleted."
    for name in sorted({name for name, state in states if state.unconfirmed}):
        if name in plan.force:
            yield f"{name} {RENAME_WARNING} It also replaces any handler that is missing."
        elif not plan.force:
            yield f"{name} does not run unless it is forced by name, as it {RENAME_WARNING}"
    for name in sorted({name for record in plan.events for name in _find_missing_handlers(record, plan)}):
        yield f"{name} was missing at its last attempt, and runs only if it has been deployed since."


def describe_ordering(plan: ReplayPlan) -> str | None:
    """Say what a handler with `order="latest"` does. The record does not tell which handlers have one."""
    if plan.force:
        return 'With order="latest", a forced handler runs even if a newer event of its subject was applied.'
    if any(record.occurred_at is not None for record in plan.events):
        return 'With order="latest", a handler is skipped if a newer event of its subject was applied.'
    return None


def describe_unknown_tenant(operations: Operations, pause_name: str) -> str | None:
    """Return a warning if `pause_name` names a tenant without events, whose id may be mistyped."""
    source, _, tenant = pause_name.partition("/")
    if not tenant or operations.events.list(Filter(sources=[source], tenant=tenant), limit=1).events:
        return None
    return f"{pause_name} has no stored event, so check the tenant's id, which is case-sensitive."


def describe_write_failure(result: ActionResult) -> str | None:
    if result.write_error is None:
        return None
    remainder = f"; {result.unattempted_count:,} more not attempted" if result.unattempted_count else ""
    cause = describe_expected_error(result.write_error)
    return f"The write failed for {format_count(result.failed_count)}: {cause}{remainder}"


def iter_result_warnings(result: ActionResult) -> Iterator[str]:
    if result.unqueued_count:
        yield (
            f"{format_count(result.unqueued_count)} could not be enqueued, "
            f"and will wait up to three minutes for "
            "the sweeper. Check that you have sqs:SendMessage on the queue."
        )
    if result.dlq_error:
        yield (
            f"The DLQ was not cleared, so its alarm may stay on: "
            f"{describe_expected_error(result.dlq_error)}. "
            "The next replay or discard clears it."
        )


def _find_missing_handlers(record: Record, plan: ReplayPlan) -> list[str]:
    last_outcomes = {entry.handler: entry.outcome for entry in record.timeline}
    return [name for name in get_handlers_to_run(record, plan.force) if last_outcomes.get(name) == "missing"]


def _format_names(plan: Plan, names: Iterable[str]) -> str:
    """Join the distinct `names`, with the event count of each that only some of the plan's events have."""
    return ", ".join(
        name if count == len(plan.events) else f"{name} ({format_count(count)})"
        for name, count in Counter(names).most_common()
    )
