import gzip
import json

import pytest

from hookwell.archiver.run import ArchiveError
from hookwell.domain.constants import DAY
from hookwell.operations.privacy.erasure import Erasure
from hookwell.operations.privacy.search import Search
from hookwell.operations.privacy.value import Value
from tests.lifecycle.handlers import LARGE_TEXT
from tests.lifecycle.hooks import run_on_next_call
from tests.lifecycle.storage import read_all_stored_text, read_archived_lines, read_objects
from tests.operations.denial import deny_calls
from tests.operations.terminal import TOML
from tests.support import inject_aws_errors, register_botocore_hook

EMAIL = "zoe.quill@example.com"
BINARY_HEADERS = {"content-type": "application/octet-stream"}
EMAIL_FRAGMENT = "quill"
"""The part of the address that no escaping changes."""


@pytest.fixture
def toml():
    return f'{TOML}[sources.sms]\nprovider = "twilio"\n'


def plan_erasure(pipeline):
    search = Search(pipeline.runtime, Value(EMAIL))
    return Erasure(pipeline.runtime, search, search.iter_findings())


@pytest.fixture
def matching_deliveries(pipeline, pay, shop):
    """Events with the address in each field and encoding, archived and not, beside unrelated events."""

    def deliver_variants(tag):
        escaped = json.dumps({"id": f"evt_escaped_{tag}", "type": "invoice.paid", "to": EMAIL})
        deliveries = [
            pay(f"evt_case_{tag}", email=EMAIL.upper()),
            pay(f"evt_large_{tag}", email=EMAIL, padding=LARGE_TEXT),
            pipeline.deliver("stripe", "invoice.paid", id=f"evt_subject_{tag}", data={"id": EMAIL}),
            pipeline.deliver("stripe", body=escaped.replace("@", "\\u0040").encode()),
            pipeline.deliver("stripe", "invoice.paid", id=f"evt_header_{tag}", headers={"x-user": EMAIL}),
            pipeline.deliver("sms", id=f"SM{tag}", data={"Body": f"I am {EMAIL}"}),
        ]
        pay(f"evt_other_{tag}", email="ann@example.com", padding=LARGE_TEXT)
        shop.next_error = f"no mailbox {EMAIL}"
        deliveries.append(pay(f"evt_error_{tag}"))
        pipeline.drain()
        return deliveries

    deliveries = deliver_variants("old")
    pipeline.archive()
    pipeline.replay(deliveries[0], force=("mail",))  # it is now both in the table and in the archive
    deliveries += deliver_variants("new")
    pipeline.redeliver(deliveries[1])  # an upload that no record references
    shop.rejection_reason = f"{EMAIL} is blocked"
    return [*deliveries, pay("evt_dead", email=EMAIL), pay("evt_pending", email=EMAIL, process=False)]


def test_erase_leaves_no_trace_in_any_store_and_retains_other_events(
    pipeline, matching_deliveries, hookwell, shop
):
    assert EMAIL_FRAGMENT in read_all_stored_text(pipeline)
    result = hookwell("privacy", "erase", EMAIL, "--yes")
    assert (result.code, "1 dead, 1 pending will be discarded" in result.err) == (0, True)
    assert EMAIL_FRAGMENT not in read_all_stored_text(pipeline)
    assert "Nothing to erase" in hookwell("privacy", "erase", EMAIL).out

    retained_ids = {record.id for record in pipeline.events() if not record.erased}
    assert retained_ids == {"evt_other_old", "evt_other_new", "evt_error_old", "evt_error_new"}
    for id in retained_ids:
        assert hookwell("events", "show", id, "--json").objects[0]["payload"]["id"] == id

    runs = shop.runs.copy()
    assert {pipeline.redeliver(item).report.outcome for item in matching_deliveries} == {"duplicate"}
    pipeline.clock.sleep(4000)
    pipeline.functions.sweep()
    pipeline.drain()
    assert (shop.runs, pipeline.dead_letters()) == (runs, [])
    assert EMAIL_FRAGMENT not in read_all_stored_text(pipeline)


def test_export_prints_each_event_once_and_no_one_elses(pipeline, matching_deliveries, hookwell):
    before = read_all_stored_text(pipeline)
    events = hookwell("privacy", "export", EMAIL).objects

    assert sorted(item["id"] for item in events) == sorted(item.record.id for item in matching_deliveries)
    assert all(EMAIL_FRAGMENT in json.dumps(item).lower() and item["payload"] for item in events)
    found_in = {item["id"]: item["found_in"] for item in events}
    assert (found_in["evt_header_old"], found_in["evt_error_old"]) == (["headers"], ["errors"])
    assert read_all_stored_text(pipeline) == before


@pytest.mark.parametrize(
    ("arguments", "typed", "code"), [(["--dry-run"], None, 0), ([], "n\n", 1), ([], None, 1)]
)
def test_plan_comes_first_and_changes_nothing(pipeline, pay, hookwell, arguments, typed, code):
    pay("evt_1", email=EMAIL)
    before = read_all_stored_text(pipeline)
    result = hookwell("privacy", "erase", EMAIL, *arguments, typed=typed)

    assert (result.code, "evt_1" in result.out) == (code, True)
    assert read_all_stored_text(pipeline) == before


def test_longer_value_of_someone_else_is_named_and_left(pay, hookwell):
    other = pay("evt_1", email=f"mary.{EMAIL}")

    warning = hookwell("privacy", "erase", EMAIL, "--yes").err
    assert ("1 event with the value only inside" in warning, "stripe  evt_1" in warning) == (True, True)
    assert not other.record.erased
    hookwell("privacy", "erase", EMAIL, "--yes", "--partial")
    assert other.record.erased


def test_id_that_contains_the_value_stays_and_is_reported(pipeline, pay, hookwell):
    delivery = pay(EMAIL)

    assert "is in the id of 1 event" in hookwell("privacy", "erase", EMAIL, "--yes").err
    second_result = hookwell("privacy", "erase", EMAIL)
    assert ("Nothing to erase" in second_result.out, "is in the id of 1 event" in second_result.err) == (
        True,
        True,
    )
    assert (delivery.record.erased, pipeline.redeliver(delivery).report.outcome) == (True, "duplicate")


def test_erased_event_never_runs_again(pipeline, pay, shop, hookwell):
    shop.rejection_reason = "no"
    dead = pay("evt_1", email=EMAIL)
    stale_record = dead.record
    plan_erasure(pipeline).execute()

    assert "erased" in hookwell("replay", "evt_1", "--yes", "--force", "--handler", "book").error
    assert "erased" in hookwell("events", "show", "evt_1", "--body").error
    assert "erased" in hookwell("events", "show", "evt_1").err
    pipeline.replay(stale_record)
    pipeline.replay(dead)
    pipeline.redrive()
    pipeline.redeliver(dead)
    assert (dead.status, shop.runs) == ("discarded", {"book": 1, "mail": 1})


def test_erasing_ends_a_running_lease(pipeline, pay, shop):
    def erase_and_fail(event):
        plan_erasure(pipeline).execute()
        raise ValueError(EMAIL)

    shop.on_book = erase_and_fail
    delivery = pay("evt_1", email=EMAIL)
    pipeline.advance(1000)

    assert (delivery.status, shop.runs) == ("discarded", {"book": 1})
    assert EMAIL_FRAGMENT not in read_all_stored_text(pipeline)


def test_dead_event_with_the_value_only_in_its_error_can_still_run(pipeline, pay, shop):
    shop.rejection_reason = f"{EMAIL} is blocked"
    dead = pay("evt_1")
    plan_erasure(pipeline).execute()
    assert (dead.status, dead.error) == ("dead", None)

    shop.rejection_reason = None
    pipeline.replay(dead)
    assert dead.status == "completed"


def test_event_that_is_archived_after_the_plan_is_erased(pipeline, pay):
    pay("evt_1", email=EMAIL, padding=LARGE_TEXT)
    erasure = plan_erasure(pipeline)
    pipeline.archive()
    erasure.execute()

    assert EMAIL_FRAGMENT not in read_all_stored_text(pipeline)


def test_event_that_is_replayed_after_the_plan_is_erased(pipeline, pay):
    delivery = pay("evt_1", email=EMAIL, padding=LARGE_TEXT)
    pipeline.archive()
    erasure = plan_erasure(pipeline)
    pipeline.replay(delivery, force=("mail",))
    erasure.execute()

    assert EMAIL_FRAGMENT not in read_all_stored_text(pipeline)


def test_erasure_waits_for_an_archiver_that_has_read_the_event(pipeline, pay):
    class LockWaitInterrupt(BaseException):
        pass

    def stop():
        raise LockWaitInterrupt

    def erase_concurrently():
        with pytest.raises(LockWaitInterrupt):
            erasure.execute(on_wait=stop)

    pay("evt_1", email=EMAIL)
    erasure = plan_erasure(pipeline)
    run_on_next_call(pipeline, "archiver", "before-call.s3.PutObject", erase_concurrently)
    pipeline.archive()
    erasure.execute()

    assert EMAIL_FRAGMENT not in read_all_stored_text(pipeline)


def test_archiver_skips_its_run_during_an_erasure(pipeline, pay):
    pay("evt_1", email=EMAIL, padding=LARGE_TEXT), pay("evt_2")
    pipeline.clock.sleep(100 * DAY)
    run_on_next_call(pipeline, "operator", "before-call.s3.DeleteObject", pipeline.functions.archive)
    plan_erasure(pipeline).execute()

    assert (pipeline.reports[-1].outcome, read_objects(pipeline)) == ("locked", {})


def test_line_that_a_failed_run_left_behind_is_erased(pipeline, pay):
    pay("evt_1", email=EMAIL, padding=LARGE_TEXT)
    inject_aws_errors(pipeline, "archiver", "TransactWriteItems")
    with pytest.raises(ArchiveError):
        pipeline.archive()
    assert read_archived_lines(pipeline)
    plan_erasure(pipeline).execute()

    assert EMAIL_FRAGMENT not in read_all_stored_text(pipeline)


@pytest.mark.parametrize("operation", ["TransactWriteItems", "DeleteObject", "PutObject"])
def test_erasure_that_was_interrupted_is_finished_by_the_next(pipeline, pay, hookwell, operation):
    pay("evt_1", email=EMAIL), pay("evt_2")
    pipeline.archive()
    pay("evt_3", email=EMAIL, padding=LARGE_TEXT)
    injected_errors = inject_aws_errors(pipeline, "operator", operation)
    with pytest.raises(Exception, match="Could not connect"):
        plan_erasure(pipeline).execute()
    injected_errors.clear()

    assert hookwell("privacy", "erase", EMAIL, "--yes").code == 0
    assert EMAIL_FRAGMENT not in read_all_stored_text(pipeline)


def test_event_that_is_being_stored_is_not_left_without_its_body(pipeline, pay, shop):
    plans = []
    run_on_next_call(
        pipeline, "ingest", "after-call.s3.PutObject", lambda: plans.append(plan_erasure(pipeline))
    )
    delivery = pay("evt_1", email=EMAIL, padding=LARGE_TEXT, process=False)
    plans[0].execute()
    pipeline.drain()

    assert (delivery.status, delivery.record.erased, read_objects(pipeline), shop.runs) == (
        "discarded",
        True,
        {},
        {},
    )


def test_rewritten_file_keeps_its_expiry(pipeline, pay):
    pay("evt_1", email=EMAIL), pay("evt_2")
    pipeline.archive()
    pipeline.clock.sleep(300 * DAY)
    plan_erasure(pipeline).execute()
    pipeline.clock.sleep(64 * DAY)
    pipeline.functions.archive()
    assert [line["id"] for line in read_archived_lines(pipeline)] == ["evt_2"]

    pipeline.clock.sleep(2 * DAY)
    pipeline.functions.archive()
    assert read_objects(pipeline) == {}


def test_replay_from_an_open_console_does_not_restore_an_erased_error(pipeline, pay, shop):
    shop.next_error = f"no mailbox {EMAIL}"
    delivery = pay("evt_1")
    pipeline.drain()
    pipeline.archive()
    console = pipeline.get_runtime("console").store
    assert any(
        EMAIL in (entry.error or "") for entry in console.archive.open(delivery.record).record.timeline
    )

    plan_erasure(pipeline).execute()

    assert console.events.replay(delivery.record)
    assert EMAIL_FRAGMENT not in read_all_stored_text(pipeline)


@pytest.mark.parametrize(
    "compress",
    [
        gzip.compress,
        lambda body: gzip.compress(body)[:-8],
        lambda body: gzip.compress(body)[:-8] + bytes(8),
        lambda body: gzip.compress(body[:20]) + gzip.compress(body[20:]),
        lambda body: gzip.compress(body.decode().encode("utf-16")),
    ],
    ids=["complete", "truncated", "wrong checksum", "two members", "utf-16"],
)
def test_value_is_found_in_a_gzipped_body_that_did_not_parse(pipeline, hookwell, compress):
    body = compress(f'{{"email": "{EMAIL}", {"malformed " * 20}'.encode())
    delivery = pipeline.deliver("stripe", body=body, headers={"content-encoding": "gzip", **BINARY_HEADERS})
    assert delivery.record.type == "unreadable"

    assert [event["found_in"] for event in hookwell("privacy", "export", EMAIL).objects] == [["payload"]]
    hookwell("privacy", "erase", EMAIL, "--yes")
    assert delivery.record.erased


def test_erasure_returns_only_when_a_processors_cached_state_has_expired(pipeline, pay):
    pay("evt_1", email=EMAIL, process=False)
    erasure, write_times = plan_erasure(pipeline), []
    register_botocore_hook(
        pipeline, "operator", "after-call.dynamodb", lambda **_: write_times.append(pipeline.clock.now())
    )
    erasure.execute()

    assert pipeline.clock.now() >= write_times[-1] + 1


def test_denied_dlq_is_a_warning_after_a_successful_erasure(pay, shop, hookwell):
    shop.rejection_reason = "no"
    delivery = pay("evt_1", email=EMAIL)
    with deny_calls("ReceiveMessage"):
        result = hookwell("privacy", "erase", EMAIL, "--yes")

    assert (result.code, delivery.record.erased, "Erased." in result.out) == (0, True, True)
    assert "AWS denied ReceiveMessage" in result.err
