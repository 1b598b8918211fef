"""The tenant is part of an event's identity, wherever that is stored or sent."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookwell import App, Reject
from hookwell.aws.queues import EventMessage
from hookwell.domain.keys import EventKey, hash_parts, normalize_tenant
from hookwell.forwarding.formats import to_cloud_event
from hookwell.observability.metrics import get_metric_values
from hookwell.observability.telemetry import Telemetry
from hookwell.operations import Filter, Operations
from tests.support import make_recording_app, register_botocore_hook
from tests.tenants.conftest import SOURCES

KEYS = st.builds(
    EventKey,
    st.sampled_from(["a", "a-b", "b"]),
    st.text("ab/#", max_size=4),
    st.just("") | st.text("ab/#_", min_size=1, max_size=3).map(normalize_tenant),
)


@given(KEYS)
def test_key_is_parsed_back_so_distinct_keys_have_distinct_texts(key):
    assert EventKey.parse(str(key)) == key


def test_stored_and_queued_forms_of_a_key():
    assert (str(EventKey("s", "1")), str(EventKey("s", "1", "acme"))) == ("s#1", "s/acme#1")
    assert [
        json.loads(EventMessage(EventKey("s", "1", tenant), "t").to_json()) for tenant in ("", "acme")
    ] == [
        {"v": 1, "source": "s", "id": "1", "type": "t"},
        {"v": 2, "source": "s", "id": "1", "type": "t", "tenant": "acme"},
    ]


@pytest.mark.parametrize("source", ["stripe", "connect"])
def test_equal_ids_of_two_tenants_are_two_events_and_each_is_deduplicated(pipeline, handled_events, source):
    groups = []
    register_botocore_hook(
        pipeline,
        "ingest",
        "before-parameter-build.sqs.SendMessageBatch",
        lambda params, **_: groups.extend(entry["MessageGroupId"] for entry in params["Entries"]),
    )

    deliveries = [pipeline.deliver(source, id="evt_1", tenant=tenant) for tenant in ("acme", "Acme")]

    assert [pipeline.redeliver(delivery).report.outcome for delivery in deliveries] == ["duplicate"] * 2
    assert [(event.tenant, event.id) for event in handled_events] == [("acme", "evt_1"), ("Acme", "evt_1")]
    assert groups == [f"{source}/acme", f"{source}/Acme"]
    assert len({event.idempotency_key for event in handled_events}) == 2
    assert [json.loads(to_cloud_event(event))["source"] for event in handled_events] == [
        f"/hookwell/{source}/acme",
        f"/hookwell/{source}/Acme",
    ]
    assert pipeline.store.table.get(deliveries[0].record.key)["v"] == {"N": "2"}


def test_event_without_the_selected_field_has_no_tenant_and_the_plain_identity(pipeline, handled_events):
    pipeline.deliver("connect", id="evt_1")

    [event] = handled_events
    assert (event.tenant, event.idempotency_key) == (None, hash_parts("connect", "evt_1", "record-connect"))
    assert pipeline.store.table.get("connect#evt_1")["v"] == {"N": "1"}


def test_selected_value_that_is_not_a_valid_id_is_hashed_and_not_lost(pipeline, handled_events):
    for account in ("a/b#c", "a" * 81, 12345678901234567890):
        pipeline.deliver("connect", body={"id": "evt_1", "type": "a", "account": account})

    assert [event.tenant for event in handled_events] == [
        f"_{hash_parts('a/b#c')}",
        f"_{hash_parts('a' * 81)}",
        "12345678901234567890",
    ]


def test_tenant_is_selected_for_each_event_of_a_batch_and_before_keep(make_pipeline):
    app, handled_events = make_recording_app("in")
    source = {"provider": "token", "id": "id", "items": ".", "tenant_selector": "org", "keep": "id"}

    make_pipeline(app, {"sources": {"in": source}}).deliver(
        "in", body='[{"id": 1, "org": "a"}, {"id": 1, "org": "b"}]'
    )

    assert sorted((event.tenant, event.body) for event in handled_events) == [
        ("a", b'{"id":1}'),
        ("b", b'{"id":1}'),
    ]


def test_unreadable_request_keeps_its_tenant(make_pipeline):
    sources = SOURCES | {"shop": {"provider": "shopify", "tenant_selector": "header:x-shopify-shop-domain"}}
    pipeline = make_pipeline(make_recording_app(*sources)[0], {"sources": sources})

    records = [
        pipeline.deliver(source, body=b"{", tenant="a.example").record for source in ("stripe", "shop")
    ]

    assert [(record.type, record.tenant) for record in records] == [("unreadable", "a.example")] * 2


def test_tenants_do_not_share_a_subject_watermark(make_pipeline):
    app, tenants = App(), []
    app.on("stripe", "*", order="latest", name="apply")(lambda event: tenants.append(event.tenant))
    pipeline = make_pipeline(app, {"sources": SOURCES})

    for tenant, age in (("a", 0), ("b", 60), ("a", 60)):
        pipeline.deliver("stripe", tenant=tenant, at=pipeline.clock.now() - age, data={"id": "in_1"})

    assert tenants == ["a", "b"]


@pytest.mark.parametrize("source", ["stripe", "connect"])
@pytest.mark.parametrize(
    "limit_key", ["subject", "data.object.id", lambda event: event.data["data"]["object"]["id"]]
)
def test_tenant_cannot_use_the_limit_of_another_tenant(make_pipeline, source, limit_key):
    app = App()
    app.on(source, "*", throttle="1/h", limit_key=limit_key, name="apply")(repr)
    pipeline = make_pipeline(app, {"sources": SOURCES})

    deliveries = [pipeline.deliver(source, tenant=tenant, data={"id": "in_1"}) for tenant in "aba"]

    assert [delivery.status for delivery in deliveries] == ["completed", "completed", "pending"]


def test_tenant_cannot_supersede_the_debounced_event_of_another_tenant(make_pipeline):
    app, tenants = App(), []
    app.on("stripe", "*", debounce=5, subject="data.object.id", name="apply")(
        lambda event: tenants.append(event.tenant)
    )
    pipeline = make_pipeline(app, {"sources": SOURCES})

    for tenant in "aba":
        pipeline.deliver("stripe", tenant=tenant, data={"id": "in_1"})
    pipeline.drain()

    assert sorted(tenants) == ["a", "b"]


def test_batch_handler_fails_only_one_of_two_events_with_equal_ids(make_pipeline):
    app = App()

    @app.batch("stripe", "*")
    def load(batch):
        assert len(batch) == 2
        batch.fail(next(event for event in batch if event.tenant == "b"), Reject())

    pipeline = make_pipeline(
        app, {"sources": SOURCES, "lanes": {"bulk": {"takes": "stripe", "batch_window": 5}}}
    )
    deliveries = [pipeline.deliver("stripe", id="evt_1", tenant=tenant, process=False) for tenant in "ab"]
    pipeline.drain()

    assert [delivery.status for delivery in deliveries] == ["completed", "dead"]
    assert [message.key for message in pipeline.dead_letters()] == [EventKey("stripe", "evt_1", "b")]


def test_redrive_requeues_the_event_of_its_own_tenant(make_pipeline):
    app, failing_tenants = App(), {"a"}

    @app.on("stripe", "*")
    def handle(event):
        if event.tenant in failing_tenants:
            raise Reject

    pipeline = make_pipeline(app, {"sources": SOURCES})
    delivery = pipeline.deliver("stripe", tenant="a")
    failing_tenants.clear()
    pipeline.redrive()

    assert delivery.outcomes == {"handle": ["rejected", "done"]}


def test_large_and_archived_events_with_equal_ids_keep_their_own_payloads(pipeline):
    fillers = {tenant: os.urandom(40_000).hex() for tenant in "ab"}
    for tenant, filler in fillers.items():
        pipeline.deliver("stripe", id="evt_1", tenant=tenant, data={"filler": filler})
    pipeline.archive()
    events = Operations(pipeline.runtime).events

    for tenant, filler in fillers.items():
        [record] = events.list(Filter(tenant=tenant)).events
        assert record.archive_file
        assert events.get_content(record).payload.get("data.object.filler") == filler


def test_no_metric_has_a_tenant_dimension(pipeline, capsys):

    pipeline.deliver("stripe", tenant="acme")
    for report in filter(get_metric_values, pipeline.reports):
        Telemetry("hookwell")(report)

    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [line["tenant"] for line in lines] == ["acme", "acme"]
    assert {
        name
        for line in lines
        for names in line["_aws"]["CloudWatchMetrics"][0]["Dimensions"]
        for name in names
    } == {"service", "source"}
