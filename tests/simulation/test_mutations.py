"""The simulation detects the removal of each safeguard, so its invariants can fail."""

import math
from dataclasses import replace

import pytest

from hookwell.domain import transitions
from hookwell.domain.keys import EventKey
from hookwell.domain.record import Record, Status
from hookwell.ingest.tenant_secrets import TenantAuthenticator
from hookwell.processor import execution, lease, loading, runner
from hookwell.processor.admission import POLICIES, check_erasure, check_pause, selectors
from hookwell.processor.steps.journal import Journal
from hookwell.processor.timeouts import HandlerTimeoutError
from hookwell.providers import Forged
from hookwell.store import debounce_windows, events, expiring_lock, subject_locks
from hookwell.store.archive import Archive
from hookwell.store.attachments import AttachmentStore
from hookwell.store.due_shards import DueShards
from hookwell.store.spool import Spool
from hookwell.store.table import TransactionConflictError
from hookwell.sweeper.sweep import Sweeper
from tests.simulation.schedule import run_schedule

MAX_SEEDS = 300


def remove_put_condition(monkeypatch):
    monkeypatch.setattr(events, "IS_NEW", f"{events.IS_NEW} OR attribute_exists(#pk)")


def remove_token_check(monkeypatch):
    monkeypatch.setattr(events, "IS_UNCHANGED", f"{events.IS_UNCHANGED} OR attribute_exists(#pk)")


def omit_tenant_from_key(monkeypatch):
    monkeypatch.setattr(EventKey, "namespace", property(lambda key: f"{key.source}/acme"))


def accept_secret_of_other_tenant(monkeypatch):
    authenticate = TenantAuthenticator.authenticate

    def accept_any_tenant(self, source, tenant, *arguments):
        try:
            return authenticate(self, source, tenant, *arguments)
        except Forged:
            return authenticate(self, source, "globex", *arguments)

    monkeypatch.setattr(TenantAuthenticator, "authenticate", accept_any_tenant)


def remove_sweeper(monkeypatch):
    monkeypatch.setattr(Sweeper, "__call__", lambda *_: None)


def record_completion_outside_transaction(monkeypatch):
    def write_separately(self, key, update, actions):
        if actions:
            self._table.transact(actions)
        self._table.update(key, **update)

    monkeypatch.setattr(events.EventStore, "_write", write_separately)


def remove_archive_write(monkeypatch):
    monkeypatch.setattr(Archive, "_write_file", lambda *_: None)


def remove_late_finished_index(monkeypatch):
    monkeypatch.setattr(transitions, "LATE_FINISH_SECONDS", math.inf)


def ignore_removed_handlers(monkeypatch):
    reconcile = lease.reconcile_handler_states

    def reconcile_deployed_only(record, names):
        handlers = {name: state for name, state in record.handlers.items() if name in names}
        return reconcile(replace(record, handlers=handlers), names)

    monkeypatch.setattr(lease, "reconcile_handler_states", reconcile_deployed_only)


def ignore_missing_source(monkeypatch):
    monkeypatch.setattr(lease.Lease, "_has_source", property(lambda _: True, lambda *_: None), raising=False)


def commit_after_swallowed_timeout(monkeypatch):
    call = runner.call_on_main_thread

    def call_and_trust_return(function, timeout):
        results = []
        try:
            call(lambda: results.append(function()), timeout)
        except HandlerTimeoutError:
            if not results:
                raise
        return results[0]

    monkeypatch.setattr(runner, "call_on_main_thread", call_and_trust_return)


def remove_wait_for_executor_jobs(monkeypatch):
    wait = runner.wait
    monkeypatch.setattr(runner, "wait", lambda futures, timeout: wait([]))


def remove_lock_condition(monkeypatch):
    monkeypatch.setattr(expiring_lock, "IS_FREE", f"{expiring_lock.IS_FREE} OR attribute_exists(#pk)")


def invert_debounce_order(monkeypatch):
    monkeypatch.setattr(debounce_windows, "IS_NEWEST", debounce_windows.IS_NEWEST.replace("<=", ">="))


def remove_lock_conflict_fallback(monkeypatch):
    def raise_conflict(*_):
        raise TransactionConflictError

    monkeypatch.setattr(execution, "_release_reservations", raise_conflict)


def allow_shared_default_group(monkeypatch):
    monkeypatch.setattr(loading, "_check_group", lambda *_: None)


def remove_clock_skew_limit(monkeypatch):
    for module in (subject_locks, selectors):
        monkeypatch.setattr(module, "MAX_CLOCK_SKEW_SECONDS", math.inf)


def remove_pause_check(monkeypatch):
    monkeypatch.setattr(execution, "POLICIES", [policy for policy in POLICIES if policy is not check_pause])


def remove_erasure_check(monkeypatch):
    monkeypatch.setattr(execution, "POLICIES", [policy for policy in POLICIES if policy is not check_erasure])


def report_failure_only_after_siblings(monkeypatch):
    monkeypatch.setattr(Record, "has_failure", property(lambda record: record.status is Status.DEAD))


def restart_discarded_handlers_when_forced(monkeypatch):
    force_handlers = transitions._force_handlers

    def force_with_discarded(record, names):
        discarded_names = [
            name for name, state in record.handlers.items() if state.status is Status.DISCARDED
        ]
        return force_handlers(record, [*names, *discarded_names])

    monkeypatch.setattr(transitions, "_force_handlers", force_with_discarded)


def ignore_changes_since_replay_plan(monkeypatch):
    replay = events.EventStore.replay
    monkeypatch.setattr(
        events.EventStore, "replay", lambda self, record, force=(): replay(self, self.get(record.key), force)
    )


def ignore_finished_steps(monkeypatch):
    claim_name = Journal._claim_name

    def claim_name_as_new(self, name, *, is_sleep):
        step = claim_name(self, name, is_sleep=is_sleep)
        return step if is_sleep else None

    monkeypatch.setattr(Journal, "_claim_name", claim_name_as_new)


def remove_attachment_cleanup(monkeypatch):
    monkeypatch.setattr(AttachmentStore, "build_cleanup_actions", lambda *_: {})


def delete_chunk_before_unspooling(monkeypatch):
    read = Spool.read

    def read_and_delete(self, chunk):
        chunk_events = read(self, chunk)
        self.delete(chunk)
        return chunk_events

    monkeypatch.setattr(Spool, "read", read_and_delete)


def read_only_configured_shards(monkeypatch):
    monkeypatch.setattr(DueShards, "read_max_count", lambda self: self.configured_count)


@pytest.mark.parametrize(
    ("mutate", "profile_name", "expected_error"),
    [
        (remove_put_condition, "general", "not posted exactly once"),
        (remove_lock_condition, "throttle", "exceeded the throttle"),
        (remove_lock_condition, "concurrency limit", "exceeded max_concurrency"),
        (invert_debounce_order, "debounce", "newest debounced event did not run"),
        (remove_token_check, "general", "not posted exactly once"),
        (ignore_finished_steps, "steps", "ran after it had finished"),
        (record_completion_outside_transaction, "steps", "did not commit exactly once"),
        (remove_attachment_cleanup, "steps", "a step's item is orphaned"),
        (delete_chunk_before_unspooling, "spool", "an event is lost"),
        (remove_sweeper, "general", "is stuck"),
        (record_completion_outside_transaction, "general", "not posted exactly once"),
        (read_only_configured_shards, "due shards", "is still overdue"),
        (remove_archive_write, "archiving", "is not in the archive"),
        (remove_late_finished_index, "archiving", "was never archived"),
        (ignore_removed_handlers, "deploys", "it was done 2 times"),
        (ignore_missing_source, "deploys", "but ended unhandled"),
        (commit_after_swallowed_timeout, "general", "not posted exactly once"),
        (remove_wait_for_executor_jobs, "ordering", "while a timed-out job was running"),
        (remove_lock_condition, "ordering", "concurrently"),
        (remove_lock_conflict_fallback, "lock contention", "a lock conflict repeated a handler"),
        (allow_shared_default_group, "ordering", "ship did not leave sub_1 in its newest state"),
        (remove_clock_skew_limit, "ordering", "sync did not leave sub_1 in its newest state"),
        (omit_tenant_from_key, "tenants", "of the other tenant"),
        (accept_secret_of_other_tenant, "tenants", "the secret of another tenant was accepted"),
        (remove_pause_check, "pausing and erasure", "while its source was paused"),
        (remove_erasure_check, "pausing and erasure", "after it was erased"),
        (report_failure_only_after_siblings, "recovery", "is not in the DLQ"),
        (restart_discarded_handlers_when_forced, "recovery", "restarted notify"),
        (ignore_changes_since_replay_plan, "recovery", "after it was discarded"),
    ],
)
def test_simulation_detects_a_missing_safeguard(mutate, profile_name, expected_error, monkeypatch):
    def is_detected(seed):
        try:
            run_schedule(seed, profile_name=profile_name)
        except AssertionError as error:
            return expected_error in str(error)
        return False

    mutate(monkeypatch)
    seed = next(filter(is_detected, range(MAX_SEEDS)), None)
    assert seed is not None

    monkeypatch.undo()
    run_schedule(seed, profile_name=profile_name)
