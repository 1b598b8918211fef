"""Distinct events that share the sender's id: discriminators and revisions."""

import json

import pytest

TOKEN_HEADER = "I-Twilio-Idempotency-Token"
GATHER_BODY = "CallSid=CA1&CallStatus=in-progress&Digits=1"


def deliver_dispute(pipeline, status, date="2027-01-01T00:00:00Z"):
    item = {"eventCode": "CHARGEBACK", "pspReference": "D1", "eventDate": date}
    item["additionalData"] = {"disputeStatus": status}
    return pipeline.deliver("in", body=json.dumps({"notificationItems": [{"NotificationRequestItem": item}]}))


def test_each_revision_runs_once_and_is_reported_as_stored(start_source):
    pipeline, events = start_source(provider="adyen")
    deliveries = [deliver_dispute(pipeline, status) for status in ["Undefended", "Pending", "Lost"] * 2]

    assert [(event.type, event.data["additionalData"]["disputeStatus"]) for event in events] == [
        ("CHARGEBACK", "Undefended"),
        ("CHARGEBACK.revised", "Pending"),
        ("CHARGEBACK.revised", "Lost"),
    ]
    assert [delivery.record.id for delivery in deliveries] == [event.id for event in events] * 2


def test_a_retry_with_another_event_date_is_a_duplicate(start_source):
    pipeline, events = start_source(provider="adyen")
    for date in ("2027-01-01T00:00:00Z", "2027-01-01T00:05:00Z"):
        deliver_dispute(pipeline, "Pending", date)

    assert len(events) == 1


def test_an_archived_event_is_distinguished_from_its_revision(start_source):
    pipeline, events = start_source(provider="adyen")
    deliver_dispute(pipeline, "Pending")
    pipeline.archive()
    for status in ("Pending", "Lost"):
        deliver_dispute(pipeline, status)

    assert [event.type for event in events] == ["CHARGEBACK", "CHARGEBACK.revised"]


def test_revisions_can_be_ignored(start_source):
    pipeline, _ = start_source(provider="adyen", ignore="*.revised")
    for status in ("Pending", "Lost"):
        deliver_dispute(pipeline, status)

    assert [record.type for record in pipeline.events()] == ["CHARGEBACK"]


@pytest.mark.parametrize(("options", "run_count"), [({}, 2), ({"identity": "digest"}, 1)])
def test_one_digit_pressed_twice_is_two_events_unless_the_source_has_an_identity(
    start_source, options, run_count
):
    pipeline, events = start_source(provider="twilio", **options)
    for token in "abab":
        pipeline.deliver("in", body=GATHER_BODY, headers={TOKEN_HEADER: token})

    assert [event.type for event in events] == ["call.in-progress"] * run_count


@pytest.mark.parametrize(
    ("body", "delay"),
    [
        ("MessageSid=SM1&SmsStatus=received&Body=pay", 0),
        ("MessageSid=SM1&MessageStatus=delivered", 0),
        ("CallSid=CA1&CallStatus=completed", 0),
        ("CallSid=CA1&CallStatus=in-progress&SequenceNumber=2", 0),
        (GATHER_BODY, 86_401),
    ],
)
def test_a_twilio_request_with_another_token_is_a_duplicate_outside_an_active_call(start_source, body, delay):
    pipeline, events = start_source(provider="twilio")
    for token in "ab":
        pipeline.deliver("in", body=body, headers={TOKEN_HEADER: token})
        pipeline.clock.sleep(delay)

    assert len(events) == 1


@pytest.mark.parametrize(("key", "later_type"), [("discriminator", "paid"), ("revision", "paid.revised")])
@pytest.mark.parametrize("item_count", [2, 40], ids=["small", "prefetched"])
def test_items_of_one_batch_can_share_an_id(start_source, key, later_type, item_count):
    pipeline, events = start_source(provider="token", items=".", id="id", **{key: "n"})
    body = json.dumps([{"id": "x", "type": "paid", "n": n} for n in range(item_count)])
    for _ in range(2):
        pipeline.deliver("in", body=body)

    assert sorted(event.data["n"] for event in events) == list(range(item_count))
    assert sorted(event.type for event in events) == ["paid", *[later_type] * (item_count - 1)]
