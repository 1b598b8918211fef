"""The commands treat an archived event as any other."""

from hookwell.domain.constants import DAY
from hookwell.operations import Filter
from tests.lifecycle.handlers import LARGE_TEXT
from tests.lifecycle.storage import read_archived_lines, read_objects
from tests.support import record_aws_calls


def test_search_finds_archived_and_new_events_alike(pipeline, pay, hookwell):
    pay("evt_1", order="A-1001", padding=LARGE_TEXT), pay("evt_2", order="A-2002")
    pipeline.archive()
    pay("evt_3", order="A-1001")

    matches = hookwell("events", "list", "--search", "a-1001", "--json").objects
    assert [(event["id"], event["archived"]) for event in matches] == [("evt_3", False), ("evt_1", True)]


def test_search_fetches_each_file_once(pipeline, pay, operations):
    for n in range(12):
        pay(f"evt_{n}", order="A-1001")
    pipeline.archive()
    calls = record_aws_calls(pipeline, "operator")

    assert len(list(operations.events.iter_events(Filter(text="A-1001")))) == 12
    assert calls.count("GetObject") == len(read_objects(pipeline))


def test_show_has_the_body_and_the_timeline(pipeline, pay, hookwell):
    pay("evt_1")
    [before] = hookwell("events", "show", "evt_1", "--json").objects
    pipeline.archive()

    assert hookwell("events", "show", "evt_1", "--json").objects == [before | {"archived": True}]


def test_replay_runs_only_the_unfinished_handler_on_the_same_bytes(pipeline, pay, shop, hookwell):
    shop.rejection_reason = "no"
    delivery = pay("evt_1", padding=LARGE_TEXT)
    hookwell("events", "discard", "evt_1", "--yes")
    pipeline.archive()
    pipeline.functions.sweep()
    shop.rejection_reason = None

    assert hookwell("replay", "evt_1", "--yes").code == 0
    pipeline.process()
    assert (delivery.status, shop.runs) == ("completed", {"book": 1, "mail": 2})
    assert shop.bodies == [delivery.request.body] * 2
    assert delivery.outcomes["mail"] == ["rejected", "done"]


def test_event_that_is_dead_lettered_after_its_replay_never_expires(pipeline, pay, shop):
    delivery = pay("evt_1", padding=LARGE_TEXT)
    pipeline.archive()
    shop.rejection_reason = "no"
    pipeline.replay(delivery, force=("mail",))
    for key in read_objects(pipeline, "archive/"):
        pipeline.aws.s3.delete_object(Bucket=pipeline.resources.bucket, Key=key)
    pipeline.clock.sleep(1000 * DAY)
    pipeline.functions.sweep()
    pipeline.functions.archive()

    assert (delivery.status, "expires" in pipeline.store.table.get(delivery.record.key)) == ("dead", False)
    assert pipeline.store.payloads.open(delivery.record).payload.body == delivery.request.body


def test_event_that_is_archived_twice_is_listed_once(pipeline, pay, hookwell):
    delivery = pay("evt_1", order="A-1001")
    pipeline.archive()
    pipeline.replay(delivery, force=("mail",))
    pipeline.archive()

    assert len(read_archived_lines(pipeline)) == 2
    [matches] = hookwell("events", "list", "--search", "A-1001", "--json").objects
    assert matches["attempts"] == 2


def test_event_whose_file_has_expired_is_not_replayed(pipeline, pay, hookwell):
    delivery = pay("evt_1", "product.created")
    pipeline.archive()
    [key] = read_objects(pipeline)
    pipeline.aws.s3.delete_object(Bucket=pipeline.resources.bucket, Key=key)

    assert "no longer in the archive" in hookwell("replay", "evt_1", "--yes").error
    assert pipeline.store.events.replay(delivery.record) is None
    assert "no longer" in hookwell("events", "show", "evt_1", "--body").error
