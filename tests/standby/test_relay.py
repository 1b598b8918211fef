from dataclasses import replace

from hookwell import App, Reject
from hookwell.domain.constants import DAY
from hookwell.domain.keys import EventKey
from hookwell.domain.record import UNREADABLE, Status
from hookwell.observability.metrics import Metric, get_metric_values
from hookwell.standby import relay
from hookwell.store import standby_events
from hookwell.store.due_shards import DueShards
from hookwell.store.event_index import TimeRange
from hookwell.store.items import to_item
from hookwell.store.payloads import get_object_key
from tests.standby.regions import make_large_data
from tests.support import register_botocore_hook


def list_primary_ids(regions):
    return [record.id for record in regions.primary.events()]


def test_relayed_record_equals_the_standby_record(regions):
    regions.deliver("github", "push")
    [stored] = regions.list_standby_items()
    regions.primary.clock.sleep(3000)

    report = regions.relay()

    [relayed] = regions.primary.events()
    assert replace(relayed, token=stored.token, sweep_at=stored.sweep_at) == stored
    assert (report.counts, regions.list_standby_items()) == ({"new": 1}, [])


def test_relayed_copy_does_not_requeue_a_dead_event(make_regions):
    app, runs = App(), []

    @app.on("stripe", "*")
    def reject(event):
        runs.append(event.id)
        raise Reject("no")

    regions = make_regions(app)
    dead = regions.primary.deliver("stripe", id="evt_1")
    regions.post("stripe", dead.request)

    assert regions.relay().counts == {"duplicate": 1}
    regions.primary.drain()
    assert (dead.status, runs, regions.list_standby_items()) == (Status.DEAD, ["evt_1"], [])


def test_unreadable_event_is_dead_lettered_once_however_often_it_is_sent(regions):
    regions.post("stripe", regions.deliver("stripe", body=b"not JSON"))

    regions.relay()
    regions.primary.drain()

    [record] = regions.primary.events()
    assert (record.type, record.status, record.failure_count) == (UNREADABLE, Status.DEAD, 1)
    assert [message.key for message in regions.primary.dead_letters()] == [record.key]
    assert regions.list_standby_items() == []


def test_relay_finds_events_that_ingest_stored_under_a_higher_shard_count(regions):
    regions.deliver("github", "push")
    [record] = regions.list_standby_items()
    table = regions.store.table
    item = to_item(record, table.shard_count, DueShards(table, 3).record_count())
    table.put(item | {"open": {"S": f"due#{3 * table.shard_count - 1}"}})

    assert regions.relay().counts == {"new": 1}


def test_event_is_queued_on_its_lane(make_regions):
    regions = make_regions(lanes={"code": {"takes": "github"}})
    regions.deliver("github", "push")

    regions.relay()

    assert [message["Lane"] for message in regions.primary.functions.receive_messages()] == ["code"]


def test_primary_sweeper_enqueues_what_the_relay_could_not(regions):
    regions.deliver("stripe", id="evt_1")
    regions.simulate_outage("sqs")
    assert regions.relay().counts == {"new": 1, "unqueued": 1}

    regions.failed_services.clear()
    regions.primary.drain()
    assert [event.id for event in regions.handled_events] == ["evt_1"]


def test_event_relayed_after_the_archiver_has_passed_its_day_is_listed_and_archived(regions):
    primary = regions.primary
    regions.deliver("stripe", id="evt_late")
    primary.clock.sleep(DAY)
    primary.deliver("stripe", id="evt_next_day")
    primary.archive()

    regions.relay()
    primary.drain()
    entries = primary.store.event_index.query_by_time(["stripe"], TimeRange())
    assert [entry.position.key.id for entry in entries] == ["evt_next_day", "evt_late"]
    primary.archive()
    assert primary.store.events.get(EventKey("stripe", "evt_late")).archive_file


def test_backlog_is_relayed_oldest_first_across_pages(regions, monkeypatch):
    monkeypatch.setattr(standby_events, "PAGE_SIZE", 2)
    monkeypatch.setattr(relay, "BATCH_SIZE", 3)
    ids = [f"evt_{index}" for index in range(12)]
    for id in ids:
        regions.deliver("stripe", id=id)

    regions.relay()
    regions.primary.process()

    assert [event.id for event in regions.handled_events] == ids


def test_run_during_an_outage_costs_the_same_however_many_events_wait(regions, monkeypatch):
    monkeypatch.setattr(standby_events, "PAGE_SIZE", 4)
    monkeypatch.setattr(relay, "BATCH_SIZE", 3)
    regions.simulate_outage()
    first_stored_at = regions.primary.clock.now() + 1
    for index in range(30):
        regions.deliver("stripe", id=f"evt_{index}")
    regions.primary.clock.sleep(900)

    report = regions.relay()

    assert regions.list_operations("primary", "relay") == ["PutItem"]
    assert regions.list_operations("standby", "relay") == ["Query"] * (regions.store.table.shard_count + 1)
    assert get_metric_values(report) == {Metric.STANDBY_WAIT: regions.primary.clock.now() - first_stored_at}
    assert report.reason.startswith("EndpointConnectionError")


def test_run_stops_after_one_batch_when_the_primary_region_fails_midway(regions, monkeypatch):
    monkeypatch.setattr(relay, "BATCH_SIZE", 3)
    for index in range(12):
        regions.deliver("stripe", id=f"evt_{index}")
    register_botocore_hook(regions.primary, "relay", "after-call.sqs", lambda **_: regions.simulate_outage())

    regions.relay()

    assert regions.list_operations("standby", "relay").count("GetItem") == 3
    assert (list_primary_ids(regions), len(regions.list_standby_items())) == (["evt_0"], 11)


def test_run_stops_before_its_deadline_and_the_next_resumes(regions):
    for index in range(6):
        regions.deliver("stripe", id=f"evt_{index}")
    register_botocore_hook(
        regions.primary, "relay", "after-call.sqs", lambda **_: regions.primary.clock.sleep(10)
    )

    assert [regions.relay().counts["new"] for _ in range(2)] == [4, 2]


def test_small_events_pass_while_the_primary_bucket_is_down(regions):
    regions.deliver("stripe", id="evt_large", data=make_large_data())
    regions.deliver("stripe", id="evt_small")
    regions.simulate_outage("s3")

    assert Metric.RELAYS not in get_metric_values(regions.relay())
    assert list_primary_ids(regions) == ["evt_small"]
    assert "GetObject" not in regions.list_operations("standby", "relay")
    regions.failed_services.clear()
    regions.relay()
    assert list_primary_ids(regions) == ["evt_large", "evt_small"]


def test_upload_survives_a_long_outage_and_is_deleted_with_its_event(regions):
    request = regions.deliver("stripe", data=make_large_data())
    regions.post("stripe", request)
    regions.simulate_outage("s3")
    regions.primary.clock.sleep(DAY)
    regions.relay()
    assert len(regions.list_upload_keys()) == 1  # the second copy's upload is deleted

    regions.failed_services.clear()
    regions.relay()
    regions.primary.process()
    assert ([event.body for event in regions.handled_events], regions.list_upload_keys()) == (
        [request.body],
        [],
    )


def test_event_without_its_upload_stays_and_blocks_no_other(regions):
    regions.deliver("stripe", id="evt_broken", data=make_large_data())
    regions.deliver("stripe", id="evt_intact")
    broken = regions.store.events.get(EventKey("stripe", "evt_broken"))
    s3 = regions.runtimes["operator"].aws.s3
    s3.delete_object(Bucket=regions.resources.bucket, Key=get_object_key(broken.key, broken.upload_id))

    report = regions.relay()

    assert (list_primary_ids(regions), report.failures) == (["evt_intact"], 1)
    assert regions.store.events.get(broken.key) == broken


def test_idle_relay_reports_whether_the_primary_region_is_reachable(regions):
    assert get_metric_values(regions.relay()) == {Metric.RELAYS: 1, Metric.STANDBY_WAIT: 0}
    regions.simulate_outage()
    assert get_metric_values(regions.relay()) == {Metric.STANDBY_WAIT: 0}
