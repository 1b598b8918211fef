"""A request with many events is stored in a few chunks, and the sweeper gives each event its record."""

import json
import os
from dataclasses import fields
from unittest.mock import patch

import pytest
from botocore.exceptions import ClientError

from hookwell import App, Reject
from hookwell.domain.errors import OperationError, UnsupportedFormatVersionError
from hookwell.domain.keys import EventKey
from hookwell.domain.payload import Payload
from hookwell.domain.record import Content, IncomingEvent
from hookwell.domain.workers import Worker
from hookwell.ingest.receiver import Receiver
from hookwell.local.lambda_events import LocalLambdaContext, build_http_api_event
from hookwell.observability.metrics import get_metric_values
from hookwell.observability.reports import SpoolReport
from hookwell.operations import Operations
from hookwell.operations.catalog import Catalog
from hookwell.operations.doctor import run_checks
from hookwell.operations.filter import Filter
from hookwell.operations.privacy.search import Search
from hookwell.operations.privacy.value import Value
from hookwell.operations.tail import Tail
from hookwell.store.compression import compress
from hookwell.store.spool import Chunk
from hookwell.sweeper.sweep import SweepError

SOURCE = {"provider": "token", "id": "id", "type": "type", "items": "."}
THROTTLING = ClientError({"Error": {"Code": "ThrottlingException"}}, "call")


@pytest.fixture
def small_limits():
    """Spool from three events, two to a chunk."""
    with (
        patch("hookwell.ingest.receiver.MAX_UNSPOOLED_EVENTS", 2),
        patch("hookwell.store.spool.MAX_CHUNK_EVENTS", 2),
    ):
        yield


def build_body(event_count, **values):
    return json.dumps([{"id": f"e{index}", "type": "paid", **values} for index in range(event_count)])


def build_gateway_event(pipeline, body):
    return build_http_api_event("in", pipeline.sign("in", pipeline.compose("in", body=body)))


def post_without_sweeper(pipeline, body):
    """Return the response, and the sweeper invocations that the request started, which have not run."""
    jobs = []
    return pipeline.functions.ingest(build_gateway_event(pipeline, body), jobs.append), jobs


def list_ids(events):
    return sorted(event.id for event in events)


@pytest.mark.parametrize(("event_count", "outcome"), [(100, "new"), (101, "spooled")])
def test_request_is_spooled_above_100_events(start_source, event_count, outcome):
    pipeline, _ = start_source(**SOURCE)
    delivery = pipeline.deliver("in", body=build_body(event_count), process=False)
    assert (delivery.reply.status, delivery.report.counts) == (200, {outcome: event_count})
    assert (delivery.report.outcome, delivery.record.id, delivery.status) == (outcome, "e0", "pending")
    assert len(pipeline.events()) == event_count


def test_2000_events_are_acknowledged_after_four_writes(start_source):
    pipeline, _ = start_source(**SOURCE)
    operations = []
    pipeline.get_runtime("ingest").aws.dynamodb.meta.events.register(
        "before-parameter-build", lambda model, **_: operations.append(model.name)
    )
    reply, jobs = post_without_sweeper(pipeline, build_body(2000))
    assert (reply.status, operations, len(jobs)) == (200, ["PutItem"] * 4, 1)
    assert [chunk.event_count for chunk in pipeline.store.spool.list_chunks()] == [500] * 4


@pytest.mark.usefixtures("small_limits")
class TestWithSmallLimits:
    def test_each_event_is_handled_once_despite_redeliveries(self, start_source):
        pipeline, events = start_source(**SOURCE)
        pipeline.deliver("in", body=build_body(1))
        pipeline.redeliver(pipeline.deliver("in", body=build_body(5, name="Zoë\n")))
        assert list_ids(events) == ["e0", "e1", "e2", "e3", "e4"]
        assert events[-1].data["name"] == "Zoë\n"
        assert pipeline.store.spool.list_chunks() == {}

    def test_record_has_the_time_of_the_request(self, start_source):
        pipeline, _ = start_source(**SOURCE)
        received_at = pipeline.clock.now()
        _, [job] = post_without_sweeper(pipeline, build_body(3))
        pipeline.clock.sleep(30)
        job()
        assert [record.received_at for record in pipeline.events()] == [pytest.approx(received_at)] * 3

    def test_ignored_events_and_dropped_fields_are_never_stored(self, start_source):
        pipeline, _ = start_source(**SOURCE, ignore=["ping"], keep=["id"])
        items = [*json.loads(build_body(3, card="4242")), {"id": "p", "type": "ping"}]
        post_without_sweeper(pipeline, json.dumps(items))
        spool = pipeline.store.spool
        stored = [event.content.payload.data for chunk in spool.list_chunks() for event in spool.read(chunk)]
        assert sorted(stored, key=str) == [{"id": "e0"}, {"id": "e1"}, {"id": "e2"}]

    def test_large_event_is_stored_directly(self, start_source):
        pipeline, events = start_source(**SOURCE)
        items = [*json.loads(build_body(3)), {"id": "large", "filler": os.urandom(250_000).hex()}]
        delivery = pipeline.deliver("in", body=json.dumps(items))
        assert delivery.report.counts == {"spooled": 3, "new": 1}
        assert list_ids(events) == ["e0", "e1", "e2", "large"]

    def test_sweep_replaces_a_lost_invocation_after_a_minute(self, start_source):
        pipeline, events = start_source(**SOURCE)
        post_without_sweeper(pipeline, build_body(3))
        pipeline.advance(59)
        assert events == []
        pipeline.drain()
        assert list_ids(events) == ["e0", "e1", "e2"]

    def test_concurrent_sweepers_share_the_chunks(self, start_source):
        pipeline, _ = start_source(**SOURCE)
        post_without_sweeper(pipeline, build_body(12))
        pipeline.clock.sleep(61)
        for index in range(3):
            pipeline.functions.sweep(Worker(index, 3))
        assert (len(pipeline.events()), pipeline.store.spool.list_chunks()) == (12, {})

    def test_request_succeeds_if_the_sweeper_cannot_be_invoked(self, start_source):
        pipeline, events = start_source(**SOURCE)

        def raise_throttling(values):
            raise THROTTLING

        receiver = Receiver(pipeline.get_runtime("ingest"), invoke_sweeper=raise_throttling)
        event = build_gateway_event(pipeline, build_body(3))
        assert receiver(event, LocalLambdaContext(pipeline.clock, 28))["statusCode"] == 200
        assert pipeline.reports[-1].counts == {"spooled": 3, "unqueued": 3}
        pipeline.drain()
        assert len(events) == 3

    def test_request_fails_if_a_chunk_cannot_be_written(self, start_source):
        pipeline, _ = start_source(**SOURCE)
        with patch.object(pipeline.get_runtime("ingest").aws.dynamodb, "put_item", side_effect=THROTTLING):
            assert pipeline.deliver("in", body=build_body(3)).reply.status == 503

    def test_failing_chunk_fails_the_sweep_and_does_not_block_the_others(self, start_source):
        pipeline, _ = start_source(**SOURCE)
        post_without_sweeper(pipeline, build_body(4))
        newer_chunk = next(iter(pipeline.store.spool.list_chunks()))
        pipeline.store.table.update(
            newer_chunk.key, UpdateExpression="SET #v = :v", ExpressionAttributeValues={":v": {"N": "2"}}
        )
        pipeline.clock.sleep(61)
        with pytest.raises(SweepError):
            pipeline.functions.sweep()
        assert (len(pipeline.events()), list(pipeline.store.spool.list_chunks())) == (2, [newer_chunk])
        assert UnsupportedFormatVersionError.__name__ in pipeline.reports[-1].reason

    def test_only_a_redelivery_requeues_a_dead_event(self, make_pipeline):
        app, attempt_ids = App(), []

        @app.on("in", "*")
        def reject(event):
            attempt_ids.append(event.id)
            raise Reject("no")

        pipeline = make_pipeline(app, {"sources": {"in": SOURCE}})
        with patch.object(
            pipeline.get_runtime("sweeper").aws.dynamodb, "delete_item", side_effect=THROTTLING
        ):
            delivery = pipeline.deliver("in", body=build_body(3))
        pipeline.drain()  # unspools the chunks again
        assert (sorted(attempt_ids), pipeline.store.spool.list_chunks()) == (["e0", "e1", "e2"], {})
        pipeline.redeliver(delivery)
        assert len(attempt_ids) == 6

    def test_events_are_counted_once_in_the_metrics(self, start_source):
        pipeline, _ = start_source(**SOURCE)
        pipeline.deliver("in", body=build_body(1))
        pipeline.reports.clear()
        delivery = pipeline.deliver("in", body=build_body(3), process=False)
        assert get_metric_values(delivery.report).keys() == {"Accepted", "AckLatency"}
        assert [
            get_metric_values(report) for report in pipeline.reports if isinstance(report, SpoolReport)
        ] == [
            {"New": 1, "Duplicates": 1},
            {"New": 1},
        ]

    def test_tail_shows_events_that_waited_for_a_sweep(self, start_source):
        pipeline, _ = start_source(**SOURCE)
        tail = Tail(pipeline.runtime, Catalog(pipeline.runtime), Filter(sources=["in"]))
        post_without_sweeper(pipeline, build_body(3))
        pipeline.clock.sleep(61)
        assert tail.poll() == []
        pipeline.functions.sweep()
        assert (list_ids(tail.poll()), tail.poll()) == (["e0", "e1", "e2"], [])

    def test_privacy_search_waits_for_the_spool(self, start_source):
        pipeline, _ = start_source(**SOURCE)
        _, [job] = post_without_sweeper(pipeline, build_body(3, email="ada@example.com"))
        search = Search(pipeline.runtime, Value("ada@example.com"))
        with patch.object(type(pipeline.clock), "sleep", lambda *_: job()):
            assert sorted(finding.key.id for finding in search.iter_findings()) == ["e0", "e1", "e2"]

    def test_privacy_search_fails_if_the_spool_does_not_empty(self, start_source):
        pipeline, _ = start_source(**SOURCE)
        post_without_sweeper(pipeline, build_body(3))
        with pytest.raises(OperationError, match="cannot be searched: 3;"):
            list(Search(pipeline.runtime, Value("ada@example.com")).iter_findings())

    @pytest.mark.parametrize(("age_seconds", "level"), [(1, "ok"), (600, "problem")])
    def test_doctor_reports_spooled_events(self, start_source, tmp_path, age_seconds, level):
        pipeline, _ = start_source(**SOURCE)
        post_without_sweeper(pipeline, build_body(3))
        pipeline.clock.sleep(age_seconds)
        findings = run_checks(Operations(pipeline.runtime, log_file=tmp_path / "log"), str)
        [finding] = [finding for finding in findings if finding.check == "spool"]
        assert finding.level == level
        assert "no record yet: 3" in finding.text


def test_chunks_of_incompressible_events_fit_in_an_item(pipeline):
    events = [build_event(f"e{index}", os.urandom(32_000)) for index in range(30)]
    spool = pipeline.store.spool
    chunks = spool.write(events)
    assert [chunk.event_count for chunk in chunks] == [9, 9, 9, 3]
    assert [event for chunk in chunks for event in spool.read(chunk)] == events


def build_event(id, body):
    return IncomingEvent(
        key=EventKey("in", id, "acme"),
        type="paid",
        subject="order/1",
        occurred_at=1_700_000_000.123456,
        received_at=1_700_000_001.5,
        content=Content({"user-agent": "test"}, Payload(body, "bytes")),
        legacy_id="legacy",
        discriminator="d1",
    )


def test_chunk_keeps_every_field_that_parsing_sets():
    never_spooled = {"trace_id", "parse_error", "response", "response_deadline", "copied_response"}
    event = build_event("e", b"")
    assert {field.name for field in fields(event) if not getattr(event, field.name)} == never_spooled


def test_chunk_of_format_1_can_be_read(pipeline):
    data = (
        b'[1700000001.5, {"user-agent": "test"}]\n'
        b'{"id": "e", "tenant": "acme", "type": "paid", "subject": "order/1", "time": 1700000000.123456, '
        b'"legacy": "legacy", "disc": "d1", "format": "bytes", "size": 3}\na\nb'
    )
    pipeline.store.table.put({"pk": {"S": "_spool#in#1#abc"}, "v": {"N": "1"}, "body": {"B": compress(data)}})
    assert pipeline.store.spool.read(Chunk("in", 1, "abc")) == [build_event("e", b"a\nb")]
