"""Fetching undelivered events from a provider's API, and storing them as ingest would."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched

from hookwell.config.settings import Source
from hookwell.domain.errors import OperationError
from hookwell.domain.keys import EventKey, normalize_identifier
from hookwell.domain.record import UNREADABLE, IncomingEvent
from hookwell.ingest.event_parser import is_ignored, parse_events
from hookwell.ingest.event_writer import EventWriter
from hookwell.ingest.previous_tenancy import find_previous_record
from hookwell.operations.backfill.history import History, ListedEvent
from hookwell.providers import Secret
from hookwell.providers.common.notice import compute_digest
from hookwell.runtime import Runtime

BATCH_SIZE = 100

ALREADY_STORED = "already stored"
EXCLUDED_TYPE = "of a type that was not asked for"
IGNORED = "ignored by the source"
NO_PAYLOAD = "whose payload the provider no longer has"
NO_IDENTITY = "without the fields that `identity` names"


@dataclass(frozen=True)
class BackfillPlan:
    missing: list[IncomingEvent] = field(default_factory=list)
    """Oldest first."""
    skipped: Counter[str] = field(default_factory=Counter)


class Backfill:
    def __init__(self, runtime: Runtime, source: Source, tenant: str | None = None) -> None:
        """`tenant` is the one whose events are fetched, if `source` has `tenants`."""
        if source.tenants != (tenant is not None):
            raise OperationError(
                f"{source.name} has tenants = true; name the one that the API token belongs to with --tenant"
                if source.tenants
                else f"--tenant is for a source with tenants = true, which {source.name} does not have"
            )
        if any("query:" in str(selector) for selector in source.tenant_selector):
            raise OperationError(
                f"the tenant_selector of {source.name} reads the query, which the API does not give, so "
                "events would be doubled; redeliver them from the provider's dashboard instead"
            )
        self._tenant = tenant
        if "digest" in source.identity or any(selector.startswith("query:") for selector in source.identity):
            raise OperationError(
                f"the identity of {source.name} depends on the exact request, which the API does not give, "
                "so events would be doubled; redeliver them from the provider's dashboard instead"
            )
        self._runtime, self._source, self._provider = runtime, source, source.load_provider()
        self._index = runtime.store.event_index

    def plan(
        self,
        history: History,
        *,
        since: float,
        until: float,
        is_selected_type: Callable[[str], bool],
        on_progress: Callable[[int], object] | None = None,
    ) -> BackfillPlan:
        """Return the events in `history` from `since` to `until` that the table lacks. Only reads."""
        plan, missing, listed_ids = BackfillPlan(), dict[EventKey, IncomingEvent](), set[str]()
        for page in batched(history.iter_events(since, until), BATCH_SIZE, strict=False):
            new_events = list({listed.id: listed for listed in page if listed.id not in listed_ids}.values())
            listed_ids.update(listed.id for listed in new_events)
            selected_events = [listed for listed in new_events if is_selected_type(listed.type)]
            plan.skipped.update({EXCLUDED_TYPE: len(new_events) - len(selected_events)})
            events = [
                event
                for listed in self._exclude_stored(selected_events, plan)
                for event in self._fetch_events(listed, plan)
            ]
            stored_keys = self._find_stored_keys(events)
            missing |= {event.key: event for event in events if event.key not in stored_keys}
            plan.skipped.update({ALREADY_STORED: len(stored_keys)})
            if on_progress:
                on_progress(len(listed_ids))
        return BackfillPlan(list(reversed(missing.values())), +plan.skipped)

    def run(self, plan: BackfillPlan, on_progress: Callable[[int], object] | None = None) -> Counter[str]:
        """Store the events in `plan`, and count the outcomes.

        An event received after the plan was made is a duplicate, even if it is dead.
        """
        writer, outcomes = EventWriter(self._runtime, should_requeue_dead=False), Counter[str]()
        for batch in batched(plan.missing, BATCH_SIZE, strict=False):
            now = self._runtime.clock.now()
            outcomes += writer.write_events([replace(event, received_at=now) for event in batch])
            if on_progress:
                on_progress(outcomes["new"] + outcomes["duplicate"])
        return outcomes

    def _exclude_stored(
        self, selected_events: Sequence[ListedEvent], plan: BackfillPlan
    ) -> Sequence[ListedEvent]:
        """If the provider's id is the identity, skip stored events, which saves an API call for each."""
        if self._source.identity:
            return selected_events
        events_by_key = {
            EventKey(self._source.name, normalize_identifier(listed.id), self._tenant or ""): listed
            for listed in selected_events
        }
        stored = self._index.get_records(events_by_key)
        plan.skipped.update({ALREADY_STORED: len(stored)})
        return [listed for key, listed in events_by_key.items() if key not in stored]

    def _find_stored_keys(self, events: Sequence[IncomingEvent]) -> set[EventKey]:
        """Return the keys of the `events` that have a record, under that key or a previous tenancy's."""
        store = self._runtime.store
        records = self._index.get_records(event.key for event in events)

        def is_stored(event: IncomingEvent) -> bool:
            return event.key in records or bool(
                find_previous_record(store, self._source, event, lambda copy: store.events.get(copy.key))
            )

        results = self._runtime.executor.map(is_stored, events)
        return {event.key for event, has_record in zip(events, results, strict=True) if has_record}

    def _fetch_events(self, listed: ListedEvent, plan: BackfillPlan) -> Sequence[IncomingEvent]:
        if (request := listed.fetch()) is None:
            plan.skipped[NO_PAYLOAD] += 1
            return []
        [event] = parse_events(self._source, self._provider, request, Secret({}), self._tenant)
        if is_ignored(self._source, event):
            plan.skipped[IGNORED] += 1
        elif event.type == UNREADABLE or event.key.id == compute_digest(request.body):
            plan.skipped[NO_IDENTITY] += 1  # the original request body had a different digest
        else:
            return [event]
        return []
