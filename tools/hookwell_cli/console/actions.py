"""The forms that change events: replay and discard."""

from collections import Counter
from collections.abc import Sequence

from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from hookwell.domain.keys import EventKey
from hookwell.domain.record import Record, Status
from hookwell.operations import ActionResult, Plan, ReplayPlan
from hookwell.operations.plans import compute_fingerprint
from hookwell_cli.console.context import ConsoleContext
from hookwell_cli.console.notices import Notice
from hookwell_cli.console.plans import PlanStore, StoredPlan
from hookwell_cli.console.rendering import build_url
from hookwell_cli.console.search import Search
from hookwell_cli.errors import CommandError
from hookwell_cli.output import action_messages
from hookwell_cli.output.display import format_count, format_skipped

MAX_EVENTS = 500
MAX_EXAMINED_EVENTS = 10_000
_CLI_HINT = "the command line has no limit: see `hookwell replay --help`"


class Actions:
    """A form names its events as `event=<source>#<id>`, and carries the list's filters for the redirect.

    A form that changes events also carries the `fingerprint` of each, as its page showed it. An event that
    no longer matches is skipped, so a form that is submitted twice cannot run a forced handler twice.
    """

    def __init__(self, context: ConsoleContext) -> None:
        self._operations, self._renderer, self._notices = (
            context.operations,
            context.renderer,
            context.notices,
        )
        self._plans = PlanStore()

    def create_replay_plan(self, form: QueryParams) -> Response:
        """Store what a replay would do. The plan names each event, so events received later are excluded."""
        has_more = False
        if "matching" in form:
            event_filter = Search.from_parameters(form).to_filter(self._operations.runtime.clock.now())
            page = self._operations.events.list(
                event_filter, limit=MAX_EVENTS, max_examined=MAX_EXAMINED_EVENTS
            )
            records, has_more = page.events, page.cursor is not None
        else:
            records = self._read_selected_records(form)
        plan = self._plan_replay(records, form)
        return self._redirect_to_plan(
            StoredPlan(
                action="replay",
                plan=plan,
                form=form,
                force=list(plan.force),
                descriptions=[action_messages.describe_replay(plan), action_messages.describe_ordering(plan)],
                warnings=list(action_messages.iter_replay_warnings(plan)),
                has_more=has_more,
            )
        )

    def create_discard_plan(self, form: QueryParams) -> Response:
        plan = self._plan_discard(self._read_selected_records(form), form)
        descriptions = [action_messages.describe_discard(plan)]
        return self._redirect_to_plan(
            StoredPlan(action="discard", plan=plan, form=form, descriptions=descriptions)
        )

    def show_plan(self, request: Request) -> Response:
        """Show a plan as it was created or, once it is confirmed, its result and its events' state."""
        if (stored := self._plans.find_plan(request.query_params.get("id", ""))) is None:
            raise HTTPException(410, "this plan is no longer stored; select the events again")
        events = stored.plan.events
        if stored.results:
            records = self._operations.runtime.store.event_index.get_records(event.key for event in events)
            events = [records.get(event.key, event) for event in events]
        names = {name for event in events for name in (event.source, event.key.namespace)}
        return self._renderer.render_page(
            "plan",
            stored=stored,
            events=events,
            search=Search.from_parameters(stored.form),
            return_url=_build_return_url(stored.form),
            paused=[name for name in self._operations.pauses.list_paused() if name in names],
        )

    def replay_events(self, form: QueryParams) -> Response:
        plan = self._plan_replay(self._get_unchanged_records(form), form)
        return self._redirect_with_result("Replayed", plan, self._operations.recovery.replay(plan), form)

    def discard_events(self, form: QueryParams) -> Response:
        plan = self._plan_discard(self._get_unchanged_records(form), form)
        return self._redirect_with_result("Discarded", plan, self._operations.recovery.discard(plan), form)

    def _plan_discard(self, records: Sequence[Record], form: QueryParams) -> Plan:
        return self._operations.planner.plan_discard(
            records, include_sleeping=_is_selected(form, Status.SLEEPING)
        )

    def _plan_replay(self, records: Sequence[Record], form: QueryParams) -> ReplayPlan:
        return self._operations.planner.plan_replay(
            records,
            force=form.getlist("force"),
            include=[Status.DISCARDED] if _is_selected(form, Status.DISCARDED) else [],
        )

    def _redirect_to_plan(self, plan: StoredPlan) -> Response:
        self._plans.add_plan(plan)
        return RedirectResponse(build_url("plan", id=plan.id), 303)

    def _redirect_with_result(
        self, verb: str, plan: Plan, result: ActionResult, form: QueryParams
    ) -> Response:
        # The form's other events have a different fingerprint, or no longer exist.
        unplanned_count = len(set(form.getlist("event"))) - len(plan.events) - plan.skipped.total()
        skipped = plan.skipped + Counter(
            {"changed since it was shown": unplanned_count + result.outdated_count}
        )
        text = f"{verb} {format_count(result.applied_count)}."
        notices = [
            Notice(f"{text} {format_skipped(skipped)}", "retrying") if skipped else Notice(text, "completed")
        ]
        if failure := action_messages.describe_write_failure(result):
            notices.append(Notice(failure, "dead"))
        notices += [Notice(warning, "retrying") for warning in action_messages.iter_result_warnings(result)]
        if stored := self._plans.find_plan(form.get("plan", "")):
            stored.results.extend(notices)
        return RedirectResponse(_build_return_url(form, notice=self._notices.add_notices(notices)), 303)

    def _get_unchanged_records(self, form: QueryParams) -> Sequence[Record]:
        fingerprints = set(form.getlist("fingerprint"))
        return [
            record
            for record in self._read_selected_records(form)
            if compute_fingerprint(record) in fingerprints
        ]

    def _read_selected_records(self, form: QueryParams) -> Sequence[Record]:
        keys = [EventKey.parse(key) for key in dict.fromkeys(form.getlist("event"))]
        if not keys:
            raise CommandError("no event is selected; select at least one in the list")
        if len(keys) > MAX_EVENTS:
            raise CommandError(f"{len(keys)} events are selected, and the limit is {MAX_EVENTS}; {_CLI_HINT}")
        records = self._operations.runtime.executor.map(
            lambda key: self._operations.events.get(key.source, key.id, key.tenant), keys
        )
        return [record for record in records if record]


def _is_selected(form: QueryParams, status: Status) -> bool:
    """Return whether events with `status` were selected by id or by that status, and not by other filters."""
    return "matching" not in form or form.get("status") == status


def _build_return_url(form: QueryParams, notice: str = "") -> str:
    if form.get("from") == "event":
        key = EventKey.parse(form.get("event", ""))
        return build_url("event", source=key.source, id=key.id, tenant=key.tenant, notice=notice)
    return Search.from_parameters(form).to_url(notice=notice)
