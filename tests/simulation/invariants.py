"""After the faults stop: drain the queues, and check each guarantee in docs/design/guarantees.md."""

from dataclasses import replace
from itertools import pairwise

from hookwell.domain.constants import DAY
from hookwell.domain.record import Status
from hookwell.store.archive_lines import from_line
from hookwell.store.payloads import UPLOAD_GRACE_SECONDS, get_object_key
from tests.simulation.application import (
    ORDERED_HANDLERS,
    POSTING_HANDLERS,
    SENSITIVE_TEXT,
    SOURCE,
    YEAR_2099,
    Release,
    SimulatedEvent,
)
from tests.simulation.faults import Fault
from tests.simulation.flow_control import check_newest_debounced_event_ran
from tests.simulation.steps import list_step_object_keys

MAX_MESSAGE_DELAY_SECONDS = 1000
MAX_REPORT_DELAY_SECONDS = 2 * 3600
"""Allows for lost messages, and is far shorter than `SIBLING_RETRY_SECONDS`."""
OUTCOMES_WITHOUT_A_RUN = ("crashed", "skipped", "missing", "unconfirmed", "replaced", "superseded")
"""These count as attempts, although the handler may not have started."""


def drain_and_check_invariants(simulator):
    simulator.injects_faults = False
    simulator.injector.cancel_callback()
    simulator.operator.resume()
    simulator.clock.sleep(MAX_MESSAGE_DELAY_SECONDS)
    if any(event.kind == "rejected while retrying" for event in simulator.requests):
        simulator.advance(MAX_REPORT_DELAY_SECONDS)
        check_failures_are_reported(simulator, read_records(simulator))
    simulator.drain()  # with no further redelivery from the provider
    assert not simulator.violations, simulator.violations
    records = read_records(simulator)
    simulator.check_tenant_isolation()
    check_only_authenticated_events_are_stored(simulator, records)
    check_acknowledged_events_finish(simulator, records)
    check_transactions_commit_exactly_once(simulator, records)
    check_failures_are_isolated(simulator, records)
    if any(record.status is Status.DEAD for record in records.values()):
        check_failures_are_reported(simulator, records)
        records = check_dead_events_are_recoverable(simulator, records)
        check_transactions_commit_exactly_once(simulator, records)
    if simulator.release.source != SOURCE:
        simulator.deploy(replace(simulator.release, source=SOURCE))
    if any(event.kind == "future dated" for event in simulator.requests):
        records = send_event_after_future_dated_one(simulator)
    check_subjects_end_in_newest_state(simulator, records)
    check_newest_debounced_event_ran(simulator, records)
    check_forced_handlers_ran(simulator, records)
    check_idempotency_keys(simulator)
    if simulator.has_archived:
        simulator.archive()
        records = check_archiving_loses_nothing(simulator, records)
    simulator.application.stepped_handler.check_invariants(records)
    check_stored_bodies(simulator, records)
    check_no_leaks(simulator, records)
    assert not simulator.violations, simulator.violations


def sweep_and_check_progress(simulator):
    """An event that is still overdue after a successful sweep would be enqueued again every minute."""
    fault_count = len(simulator.injector.injected)
    simulator.functions.sweep()
    if len(simulator.injector.injected) == fault_count:
        for record in simulator.events():
            is_overdue = record.sweep_at is not None and 0 <= record.sweep_at <= simulator.clock.now()
            assert not is_overdue, f"{record.id} is still overdue after a sweep"


def read_records(simulator):
    return {record.id: record for record in simulator.events()}


def list_stored_events(simulator, records):
    return [(event, records[event.id]) for event in simulator.requests if event.id in records]


def list_outcomes(simulator, record, handler_name):
    archived = record.archive_file and simulator.store.archive.open(record)
    timeline = (archived.record if archived else record).timeline
    return [entry.outcome for entry in timeline if entry.handler == handler_name]


def is_completed(record, handler_name):
    return handler_name in record.handlers and record.handlers[handler_name].status is Status.COMPLETED


def check_only_authenticated_events_are_stored(simulator, records):
    assert records.keys() <= {event.id for event in simulator.requests}


def check_acknowledged_events_finish(simulator, records):
    assert {event.id for event in simulator.acknowledged_events} <= records.keys(), "an event is lost"
    for record in records.values():
        assert not record.status.is_unfinished, f"{record.id} is stuck in status {record.status}"
        assert record.status.is_finished or record.expires_at is None, f"{record.id} is dead, and will expire"


def check_transactions_commit_exactly_once(simulator, records):
    ledger, operator, expected_cash = simulator.application.read_ledger(), simulator.operator, 0
    for event, record in list_stored_events(simulator, records):
        posting_count = sum(list_outcomes(simulator, record, name).count("done") for name in POSTING_HANDLERS)
        forced_count = sum(operator.forced_counts[event.id, name] for name in POSTING_HANDLERS)
        message = f"{event.id} is not posted exactly once"
        assert -ledger[f"revenue {event.id}"] == event.cents * posting_count, message
        assert posting_count <= 1 + forced_count, f"{message}: it was done {posting_count} times"
        assert posting_count or (record.type, record.status) != ("invoice.paid", "completed"), message
        audit_count = list_outcomes(simulator, record, "audit").count("done")
        assert ledger[f"audit {event.id}"] == audit_count <= 1, f"{event.id} is not audited exactly once"
        expected_cash += event.cents * posting_count
    assert ledger["cash"] == expected_cash, "the ledger does not balance"


def list_permitted_statuses(simulator, event, record):
    statuses = {"unhandled" if event.kind == "unhandled" else "completed"}
    if (
        event.kind.startswith("rejected")
        and "notify" in record.handlers
        and not simulator.application.is_fixed
    ):
        statuses = {"dead"}
    if is_affected_by_deploy(simulator, event):
        statuses |= {"dead"} if event.kind == "unhandled" else {"dead", "completed"}
    if event.id in simulator.operator.discarded_ids or event.id in simulator.operator.erased_at:
        statuses.add("discarded")
    return statuses


def is_affected_by_deploy(simulator, event):
    """Return whether a deploy renamed the source, or renamed or removed a handler of `event`."""
    if any(release.source != SOURCE for release in simulator.releases):
        return True
    return event.type == "invoice.paid" and any(
        after.posting_handler != before.posting_handler
        or after.has_notify < before.has_notify
        or after.has_audit < before.has_audit
        for before, after in pairwise(simulator.releases)
    )


def is_only_contention(faults):
    """Return whether `faults` are all lock conflicts, and none also failed the fallback write after one."""
    return all(fault is Fault.LOCK_CONFLICT for _, _, fault in faults) and not any(
        operation == "transact_write_items" and next_index == index + 1
        for (index, operation, _), (next_index, _, _) in pairwise(faults)
    )


def check_failures_are_isolated(simulator, records):
    faults = simulator.injector.injected
    has_only_contention = is_only_contention(faults)
    for event, record in list_stored_events(simulator, records):
        statuses = list_permitted_statuses(simulator, event, record)
        assert record.status in statuses, f"{event.id} is {event.kind}, but ended {record.status}"
        assert "dead" in statuses or event.kind.startswith("rejected") or record.failure_count == 0
        for name, state in record.handlers.items():
            run_count = simulator.application.run_counts[event.id, name]
            attempt_count = state.attempts + state.earlier_attempts
            outcomes = list_outcomes(simulator, record, name)
            unstarted_count = sum(outcome in OUTCOMES_WITHOUT_A_RUN for outcome in outcomes)
            assert attempt_count <= run_count + unstarted_count, f"waiting used up an attempt of {name}"
            if name == "ship" and has_only_contention and not record.erased:
                assert run_count <= attempt_count, "a lock conflict repeated a handler that had returned"
    crash_count = sum(entry.outcome == "crashed" for record in records.values() for entry in record.timeline)
    assert crash_count <= len(faults), "more crashes were recorded than faults were injected"


def check_failures_are_reported(simulator, records):
    reported_failures = {(message.key, message.failure_count) for message in simulator.dead_letters()}
    for record in records.values():
        if record.status is Status.DEAD or (record.status.is_unfinished and record.dead_handlers):
            assert (record.key, record.failure_count) in reported_failures, (
                f"{record.id} failed, and is not in the DLQ"
            )


def check_dead_events_are_recoverable(simulator, records):
    """Fix the cause of each failure as the event's error advises, and requeue the event."""
    simulator.application.is_fixed = True
    operator = simulator.operator
    methods = ["replay", "redeliver", "redrive"] if len(simulator.releases) == 1 else ["replay", "redeliver"]
    method = simulator.random.choice(methods)
    dead_events = [pair for pair in list_stored_events(simulator, records) if pair[1].status is Status.DEAD]
    for event, record in dead_events:
        if is_affected_by_deploy(simulator, event):
            simulator.deploy(build_release_for(record))
        if list_confirmed_handlers(record, Status.DEAD) >= set(POSTING_HANDLERS):
            operator.discard(event)  # the operator requested both names, and no release has both
        elif method == "redrive":
            simulator.redrive()
        else:
            (operator.replay if method == "replay" else simulator.send)(event)
        simulator.drain()
        status = simulator.store.events.get(event.key).status
        assert status.is_finished, f"{event.id} is {status} after {method}"
        assert status is not Status.DISCARDED or event.id in operator.discarded_ids
    return read_records(simulator)


def list_confirmed_handlers(record, status=None):
    states = record.handlers.items()
    return {name for name, state in states if not state.unconfirmed and status in (None, state.status)}


def build_release_for(record):
    """Return a release that has the handlers that `record` was started with, under their original names."""
    names = list_confirmed_handlers(record)
    if not names:
        return Release()
    candidates = list_confirmed_handlers(record, Status.DEAD) & set(POSTING_HANDLERS) or names
    posting_handler = next((name for name in POSTING_HANDLERS if name in candidates), "post")
    return Release(posting_handler=posting_handler, has_notify="notify" in names, has_audit="audit" in names)


def send_event_after_future_dated_one(simulator):
    simulator.clock.sleep(3600)  # longer than any permitted clock skew
    simulator.send(SimulatedEvent(id="evt_after_future", kind="ordered"))
    simulator.drain()
    return read_records(simulator)


def check_subjects_end_in_newest_state(simulator, records):
    timestamps = {}
    for event, record in list_stored_events(simulator, records):
        name = ORDERED_HANDLERS.get(event.type)
        if is_completed(record, name) and record.occurred_at != YEAR_2099:
            timestamps.setdefault((name, event.subject), []).append(record.occurred_at)
    ledger = simulator.application.read_ledger() if timestamps else {}
    for (name, subject), values in timestamps.items():
        message = f"{name} did not leave {subject} in its newest state"
        assert name != "sync" or ledger[subject] == max(values), message
        # An event that is erased or discarded can have had an external effect without completing.
        if not (simulator.operator.erased_at or simulator.operator.discarded_ids):
            assert simulator.application.external_state.get((name, subject)) == max(values), message


def check_forced_handlers_ran(simulator, records):
    for event_id, name in simulator.operator.expected_runs:
        record = records[event_id]
        is_skipped = is_completed(record, name) and list_outcomes(simulator, record, name)[-1] != "replaced"
        assert not is_skipped, f"{name} was forced for {event_id}, and did not run"


def check_idempotency_keys(simulator):
    key_sets = simulator.application.idempotency_keys.values()
    assert all(len(keys) == 1 for keys in key_sets), "an idempotency key changed"
    assert len(set().union(*key_sets)) == len(key_sets), "an idempotency key is shared"


def check_archiving_loses_nothing(simulator, previous_records):
    records, archive = read_records(simulator), simulator.store.archive
    for event_id, previous in previous_records.items():
        assert records[event_id].handlers == previous.handlers
    archived_records = [record for record in records.values() if not record.erased]
    for record in archived_records:
        assert record.archive_file, f"{record.id} was never archived"
        assert (record.compressed_content, record.upload_id) == (None, None)
        archived = archive.open(record)
        assert archived, f"{record.id} left the table, and is not in the archive"
        assert record.expires_at > archived.archived_at + simulator.settings.archive_days * DAY
        if previous_records[record.id].archive_file is None:
            assert archived.record.timeline == previous_records[record.id].timeline
    # The Athena view in docs/how-to/lifecycle.md selects each event's latest line.
    lines = [from_line(line) for name in archive.list_files() for line in archive.read_lines(name)]
    latest_lines = {line.record.id: line for line in sorted(lines, key=lambda line: line.archived_at)}
    assert latest_lines == {record.id: archive.open(record) for record in archived_records}
    return records


def check_stored_bodies(simulator, records):
    for event, record in list_stored_events(simulator, records):
        if event.id in simulator.operator.erased_at:
            assert (record.erased, record.compressed_content, record.upload_id, record.subject) == (
                True,
                None,
                None,
                None,
            )
            assert not any(entry.error for entry in record.timeline), f"{event.id} has errors after erasure"
        else:
            assert simulator.read_content(record).payload.body == simulator.requests[event].body
    if any(event.is_large or event.kind == "large step" for event in simulator.requests):
        simulator.clock.sleep(UPLOAD_GRACE_SECONDS + 1)
        simulator.functions.sweep()
        response = simulator.aws.s3.list_objects_v2(Bucket=simulator.resources.bucket, Prefix="bodies/")
        expected_keys = {
            get_object_key(record.key, record.upload_id) for record in records.values() if record.upload_id
        }
        assert {
            stored["Key"] for stored in response.get("Contents", ())
        } == expected_keys | list_step_object_keys(records)


def check_no_leaks(simulator, records):
    output = simulator.log.getvalue() + "".join(simulator.responses_and_messages)
    contents = [simulator.read_content(record) for record in records.values() if not record.erased]
    stored_headers = "".join(str(dict(content.headers)) for content in contents)
    assert output
    assert SENSITIVE_TEXT not in output, "a payload leaked"
    for credential in (simulator.secrets[SOURCE].text, *simulator.signatures):
        assert credential not in output + stored_headers, "a secret or a signature leaked"
