import json
import re
import time
from base64 import b64decode
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from hookwell.archiver import ARCHIVER_TIMEOUT_SECONDS, run
from hookwell.archiver.run import ArchiveError
from hookwell.config.model import Config
from hookwell.domain.constants import DAY
from hookwell.domain.errors import UnsupportedFormatVersionError
from hookwell.domain.keys import EventKey
from hookwell.domain.record import Attachment, Content, Record, Response, Status, TimelineEntry
from hookwell.providers import Payload
from hookwell.store.archive_lines import from_line, to_line
from tests.lifecycle.handlers import LARGE_TEXT
from tests.lifecycle.hooks import run_on_next_call
from tests.lifecycle.storage import read_archived_lines, read_objects
from tests.support import inject_aws_errors, record_aws_calls, register_botocore_hook

RECORD = Record(
    key=EventKey("stripe", "evt_1"),
    type="a.b",
    subject=None,
    occurred_at=None,
    received_at=1,
    compressed_content=None,
    upload_id=None,
    status=Status.COMPLETED,
    token="",
    timeline=(
        TimelineEntry(at=2, outcome="done", before=Status.PENDING, after=Status.COMPLETED, error="\ud800"),
    ),
)


def list_archived_ids(pipeline):
    return sorted(line["id"] for line in read_archived_lines(pipeline))


def test_finished_events_move_to_a_file_for_their_source_and_day(pipeline, pay):
    paid, unhandled = pay("evt_1"), pay("evt_2", "product.created")
    push = pipeline.deliver("github", "push")
    pipeline.archive()

    prefixes = {key.rpartition("/")[0] for key in read_objects(pipeline)}
    assert prefixes == {
        f"archive/source={record.source}/day={time.strftime('%F', time.gmtime(record.received_at))}"
        for record in (paid.record, unhandled.record, push.record)
    }
    line = next(line for line in read_archived_lines(pipeline) if line["id"] == "evt_1")
    assert (line["v"], line["status"], line["body"].encode()) == (1, "completed", paid.request.body)
    assert [entry["handler"] for entry in line["timeline"]] == ["book", "mail"]
    item = pipeline.store.table.get(paid.record.key)
    assert "body" not in item
    assert 365 * DAY < float(item["expires"]["N"]) - pipeline.clock.now() < 370 * DAY


def test_event_stays_in_the_table_for_its_whole_period(pipeline, pay):
    paid = pay("evt_1")
    pipeline.clock.sleep(90 * DAY - 60)
    pipeline.functions.archive()

    assert (read_objects(pipeline), paid.record.expires_at) == ({}, None)


def test_redelivery_of_an_archived_event_is_a_duplicate(pipeline, pay, shop):
    paid = pay("evt_1")
    pipeline.archive()

    assert pipeline.redeliver(paid).report.outcome == "duplicate"
    assert shop.runs == {"book": 1, "mail": 1}


def test_large_body_moves_too_and_leaves_no_orphan(pipeline, pay):
    paid = pay("evt_1", padding=LARGE_TEXT)
    pipeline.advance(4000)
    pipeline.functions.sweep()
    pipeline.archive()
    pipeline.functions.sweep()

    assert read_objects(pipeline, "bodies/") == {}
    assert read_archived_lines(pipeline)[0]["body"].encode() == paid.request.body


def test_dead_and_unfinished_events_stay_until_a_period_after_they_finish(pipeline, pay, shop):
    shop.rejection_reason = "no"
    dead, waiting = pay("evt_1", padding=LARGE_TEXT), pay("evt_2", process=False)
    pipeline.archive()
    pipeline.functions.sweep()
    assert (list_archived_ids(pipeline), dead.record.expires_at, waiting.record.expires_at) == (
        [],
        None,
        None,
    )

    shop.rejection_reason = None
    pipeline.replay(dead)
    pipeline.advance(DAY)
    pipeline.functions.archive()
    assert (dead.status, waiting.status, list_archived_ids(pipeline)) == ("completed", "completed", [])

    pipeline.archive()
    assert list_archived_ids(pipeline) == ["evt_1", "evt_2"]


def test_old_dead_events_are_not_read_again_by_later_runs(pipeline, pay, shop):
    shop.rejection_reason = "no"
    pay("evt_1")
    pipeline.archive()
    read_items = []
    register_botocore_hook(
        pipeline, "archiver", "after-call", lambda parsed, **_: read_items.extend(parsed.get("Items", ()))
    )
    pipeline.archive()

    assert read_items == []


def test_nothing_leaves_the_table_while_s3_fails(pipeline, pay):
    paid = pay("evt_1")
    before, injected_errors = paid.record, inject_aws_errors(pipeline, "archiver", "PutObject")
    with pytest.raises(ArchiveError):
        pipeline.archive()
    assert paid.record == before

    injected_errors.clear()
    pipeline.clock.sleep(900)
    pipeline.functions.archive()
    assert list_archived_ids(pipeline) == ["evt_1"]


def test_event_that_is_replayed_during_the_write_stays(pipeline, pay, shop):
    paid = pay("evt_1")
    shop.rejection_reason = "no"
    run_on_next_call(
        pipeline, "archiver", "after-call.s3.PutObject", lambda: pipeline.replay(paid, force=("mail",))
    )
    pipeline.archive()

    assert (paid.status, paid.record.archive_file, paid.record.expires_at) == ("dead", None, None)
    assert pipeline.store.payloads.open(paid.record).payload.body == paid.request.body


def test_event_without_its_body_raises_an_error_each_day_and_blocks_no_other(pipeline, pay):
    pay("evt_1", padding=LARGE_TEXT), pay("evt_2")
    [(key, body)] = read_objects(pipeline).items()
    pipeline.aws.s3.delete_object(Bucket=pipeline.resources.bucket, Key=key)
    with pytest.raises(ArchiveError, match=r"NoSuchKey .* stripe#evt_1"):
        pipeline.archive()
    assert list_archived_ids(pipeline) == ["evt_2"]

    pipeline.aws.s3.put_object(Bucket=pipeline.resources.bucket, Key=key, Body=body)
    pipeline.clock.sleep(DAY)
    pipeline.functions.archive()
    assert list_archived_ids(pipeline) == ["evt_1", "evt_2"]


def test_invocation_stops_before_its_deadline_and_the_next_resumes(pipeline, pay, monkeypatch):
    monkeypatch.setattr(run, "MAX_FILE_EVENTS", 2)
    event_ids = [pay(f"evt_{index}").record.id for index in range(7)]
    register_botocore_hook(
        pipeline, "archiver", "after-call.s3.PutObject", lambda **_: pipeline.clock.sleep(280)
    )
    pipeline.archive()
    first_report = pipeline.reports[-1]
    assert (first_report.outcome, first_report.archived) == ("out of time", 4)
    assert first_report.duration < ARCHIVER_TIMEOUT_SECONDS

    for _ in range(2):
        pipeline.functions.archive()
    assert (list_archived_ids(pipeline), pipeline.reports[-1].outcome) == (event_ids, "finished")


def test_new_file_starts_at_the_size_limit(pipeline, pay, monkeypatch):
    monkeypatch.setattr(run, "MAX_FILE_BYTES", 100_000)
    for index in range(4):
        pay(f"evt_{index}", padding=LARGE_TEXT)
    pipeline.archive()

    assert len(read_objects(pipeline, "archive/")) >= 2
    assert len(list_archived_ids(pipeline)) == 4


def test_an_event_costs_one_write_and_a_share_of_the_other_calls(pipeline, pay):
    for index in range(30):
        pay(f"evt_{index}")
    calls = record_aws_calls(pipeline, "archiver")
    pipeline.archive()

    assert len(list_archived_ids(pipeline)) == 30
    assert len(calls) < 30 + 20


def test_events_of_a_source_that_was_removed_are_archived(pipeline, pay):
    pipeline.functions.archive()
    pay("evt_1")
    pipeline.settings = replace(pipeline.settings, sources={"github": pipeline.settings.sources["github"]})
    pipeline.archive()

    assert list_archived_ids(pipeline) == ["evt_1"]


@given(st.binary() | st.text().map(str.encode))
def test_any_body_round_trips_through_one_line(body):
    content = Content({"x-a": "\n\u2028"}, Payload(body, "bytes"))
    [line] = to_line(RECORD, content, 3).decode("ascii").splitlines()

    archived = from_line(line.encode())
    assert (archived.record, archived.content) == (RECORD, content)


def test_line_of_format_1_is_read_and_a_newer_one_is_rejected():
    line = (
        b'{"v":1,"source":"stripe","id":"evt_1","type":"a.b","subject":null,"status":"unhandled",'
        b'"occurred_at":null,"received_at":1,"archived_at":3,"handlers":[],"timeline":[],"headers":{},'
        b'"body_format":"bytes","body_base64":"/wA="}'
    )
    assert from_line(line).content.payload.body == b64decode("/wA=")
    with pytest.raises(UnsupportedFormatVersionError):
        from_line(line.replace(b'"v":1', b'"v":3'))


def test_table_in_the_docs_has_a_column_for_each_field(pipeline, pay):
    record = replace(
        pay("evt_1").record,
        key=EventKey("stripe", "evt_1", "acme"),
        response=Response("authorize", 200, "{}", {}, is_fallback=False),
    )
    content = Content({}, Payload(b"{}"), {"owner": [Attachment("charge", "1", 0, {})]})
    page = (Path(__file__).parents[2] / "docs/how-to/lifecycle.md").read_text()
    columns = set(re.findall(r"`(\w+)`", page[page.index("CREATE EXTERNAL") : page.index("ROW FORMAT")]))

    line = json.loads(to_line(record, content, 0))
    structs = (line["timeline"][0], line["handlers"][0], line["attachments"][0], line["response"])
    assert columns == {*line, "body_base64", "day"}.union(*structs)


@pytest.mark.parametrize(
    ("periods", "source", "expected_error"),
    [
        ({"table_days": 29}, {"provider": "stripe"}, "table_days: 29 is too short .* again for 30 days"),
        ({"archive_days": 2}, {"provider": "github"}, "archive_days: 2 is too short .* set it to 3"),
        ({"table_days": 5}, {"provider": "slack", "tolerance": 6 * DAY}, "tolerance .* 6 days"),
        ({"table_days": 0}, {"provider": "stripe"}, "greater than or equal to 1"),
    ],
)
def test_retention_shorter_than_the_redelivery_period_is_rejected(periods, source, expected_error):
    with pytest.raises(ValidationError, match=expected_error):
        Config.model_validate({"root": ".", "lifecycle": periods, "sources": {"a": source}})
