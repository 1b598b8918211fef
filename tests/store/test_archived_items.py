"""An archived event's item stays in the table for a year, so it has a compact format."""

from dataclasses import replace

import pytest

from hookwell import App, Reject
from hookwell.domain.keys import SHARD_COUNT
from hookwell.domain.record import HandlerState, Status
from hookwell.store.items import to_item, to_record
from tests.support import make_config

FORMAT_3_ITEM = {
    "pk": {"S": "stripe#evt_1"},
    "v": {"N": "3"},
    "type": {"S": "invoice.paid"},
    "at": {"N": "1767225599.999"},
    "line": {"S": "stripe#0"},
    "token": {"S": "_yY-mgHqrr1r"},
    "subj": {"S": "in_1"},
    "expires": {"N": "1806796800"},
    "done": {"S": "mail,book"},
}
"""Stored data: never edit it."""
COMPLETED = HandlerState(status=Status.COMPLETED, attempts=1)


def test_item_of_format_3_is_read_and_written():
    record = to_record(FORMAT_3_ITEM)

    assert record.archive_file == "source=stripe/day=2025-12-31/events-_yY-mgHqrr1r.jsonl.gz"
    assert (record.status, list(record.handlers.items())) == (
        "completed",
        [("mail", COMPLETED), ("book", COMPLETED)],
    )
    assert to_item(record, shard_count=1) == FORMAT_3_ITEM


@pytest.mark.parametrize(
    "changes",
    [
        {"handlers": {"a,b": COMPLETED}},
        {"handlers": {"mail": COMPLETED, "book": replace(COMPLETED, attempts=2)}},
        {"handlers": {"mail": replace(COMPLETED, earlier_attempts=1)}},
        {"handlers": {"mail": replace(COMPLETED, is_isolated=True)}},
        {"handlers": {}},
        {"handlers": {}, "status": Status.UNHANDLED},
        {"status": Status.DISCARDED},
        {"token": "another"},
        {"archive_file": "source=stripe/day=2025-12-31/1775001600-_yY-mgHqrr1r.jsonl.gz"},
    ],
)
def test_archived_record_that_the_short_attributes_cannot_represent_is_stored_without_loss(changes):
    record = replace(to_record(FORMAT_3_ITEM), **changes)

    assert to_record(to_item(record, SHARD_COUNT)) == record


@pytest.fixture
def pipeline(make_pipeline):
    app = App()
    app.on("stripe", "invoice.paid", name="mail")(lambda event: None)

    @app.on("stripe", "charge.refunded")
    def reject(event):
        raise Reject("no")

    return make_pipeline(app, make_config())


def test_archiver_leaves_only_the_identity_the_index_attributes_and_the_handler_names(pipeline):
    delivery = pipeline.deliver("stripe", "invoice.paid")
    pipeline.archive()

    assert pipeline.store.table.get(delivery.record.key).keys() - {"time"} == FORMAT_3_ITEM.keys()
    assert pipeline.store.archive.list_files() == [delivery.record.archive_file]
    assert pipeline.redeliver(delivery).report.outcome == "duplicate"


@pytest.mark.parametrize("event_type", ["invoice.paid", "charge.refunded"])
def test_archived_event_keeps_its_file_when_its_token_changes(pipeline, event_type):
    delivery, store = pipeline.deliver("stripe", event_type), pipeline.store
    store.events.discard(delivery.record)
    pipeline.archive()
    archived = delivery.record

    store.events.erase_errors(archived)

    assert delivery.record.token != archived.token
    assert replace(delivery.record, token=archived.token) == archived
    assert store.archive.open(delivery.record).content.payload.body == delivery.request.body


@pytest.mark.parametrize("has_timeline", [False, True], ids=["as stored", "as the commands load it"])
def test_replay_removes_the_attributes_of_format_3(pipeline, has_timeline):
    delivery = pipeline.deliver("stripe", "invoice.paid")
    timeline = delivery.record.timeline if has_timeline else ()
    pipeline.archive()

    pipeline.replay(replace(delivery.record, timeline=timeline), force=("mail",))

    item = pipeline.store.table.get(delivery.record.key)
    assert (item["v"], item.keys() & {"done", "part", "expires"}) == ({"N": "1"}, set())
    assert delivery.outcomes["mail"] == ["done", "done"]
