"""`throttle`, `max_concurrency`, `debounce` and `Defer`."""

import threading
import time
from datetime import timedelta

import pytest

from hookwell import App, Defer
from hookwell.api.app import AppError
from tests.support import make_config, record_aws_calls, register_botocore_hook

UPDATED = "customer.subscription.updated"


@pytest.fixture
def starts():
    """The id and the timestamp of each call of the handler."""
    return []


@pytest.fixture
def make_limited_pipeline(make_pipeline, starts):
    def make(function=lambda event: None, *, threads=False, config=None, **options):
        app = App()

        @app.on("stripe", "*", **options)
        def record_start(event):
            starts.append((event.id, time.time()))
            function(event)

        app.on("stripe", "*", name="sibling")(repr)
        return make_pipeline(app, make_config(retry_delays=[5], **config or {}), threads=threads)

    return make


def enqueue_events(pipeline, count, **options):
    return [pipeline.deliver("stripe", UPDATED, process=False, **options) for _ in range(count)]


def count_busiest_period(starts, seconds):
    timestamps = [timestamp for _, timestamp in starts]
    return max(sum(first <= other < first + seconds for other in timestamps) for first in timestamps)


@pytest.mark.parametrize("threads", [False, True])
@pytest.mark.parametrize(("throttle", "limit", "period"), [("4/s", 4, 1), ("5/m", 5, 60), ("5 / h", 5, 3600)])
def test_throttle_is_reached_and_never_exceeded(
    make_limited_pipeline, starts, throttle, limit, period, threads
):
    pipeline = make_limited_pipeline(throttle=throttle, threads=threads)
    deliveries = enqueue_events(pipeline, 20)
    pipeline.drain()

    assert {(delivery.status, delivery.record.attempts) for delivery in deliveries} == {("completed", 1)}
    assert count_busiest_period(starts, period) == limit
    if not threads:  # threads sleep on one fake clock, so their sleeps add up
        assert starts[-1][1] - starts[0][1] < (20 / limit - 1) * period * 1.1 + 1


@pytest.mark.parametrize("call_seconds", [0, 0.008])
def test_throttle_sustains_its_rate(make_limited_pipeline, starts, call_seconds):
    pipeline = make_limited_pipeline(throttle="4/s")
    register_botocore_hook(
        pipeline, "processor", "after-call", lambda **_: pipeline.clock.sleep(call_seconds)
    )
    enqueue_events(pipeline, 44)
    pipeline.drain()

    assert count_busiest_period(starts, 1) == 4
    assert 40 / (starts[40][1] - starts[0][1]) > 3.9


def test_throttled_event_does_not_delay_its_other_handlers(make_limited_pipeline):
    pipeline = make_limited_pipeline(throttle="1/h")
    deliveries = enqueue_events(pipeline, 3)
    pipeline.process()

    assert [delivery.outcomes for delivery in deliveries] == [
        {"record_start": [outcome], "sibling": ["done"]} for outcome in ("done", "throttled", "throttled")
    ]


def test_throttle_holds_when_overdue_events_return_together(make_limited_pipeline, starts):
    pipeline = make_limited_pipeline(throttle="2/m")
    enqueue_events(pipeline, 10)
    pipeline.process()
    pipeline.clock.sleep(3600)  # an outage
    pipeline.drain()

    assert (len(starts), count_busiest_period(starts, 60)) == (10, 2)


def test_throttle_holds_for_starts_that_a_slow_handler_has_delayed(make_limited_pipeline, starts):
    def handle(event):
        if len(starts) == 1:
            time.sleep(0.5)  # until the batch's other events have locked their slots
            pipeline.clock.sleep(59.5)

    pipeline = make_limited_pipeline(handle, throttle="3/m", threads=True, timeout=40)
    enqueue_events(pipeline, 6)
    pipeline.drain()

    assert (len(starts), count_busiest_period(starts, 60)) == (6, 3)


@pytest.mark.parametrize(
    "limit_key", ["subject", "data.object.id", lambda event: event.data["data"]["object"]["id"]]
)
def test_each_limit_key_has_its_own_limit(make_limited_pipeline, limit_key):
    pipeline = make_limited_pipeline(throttle="1/h", limit_key=limit_key)
    deliveries = [pipeline.deliver("stripe", UPDATED, data={"id": id}) for id in ("a", "b", "a")]

    assert [delivery.status for delivery in deliveries] == ["completed", "completed", "pending"]


def test_limit_key_that_selects_nothing_fails_the_attempt(make_limited_pipeline, starts):
    delivery = make_limited_pipeline(max_concurrency=1, limit_key="data.custmer").deliver("stripe")

    assert (delivery.outcomes["record_start"], starts) == (["failed"], [])
    assert delivery.error.startswith("limit_key='data.custmer' selects no")


@pytest.mark.parametrize("options", [{"throttle": "5/m"}, {"max_concurrency": 2}])
def test_calls_for_each_event_do_not_grow_with_the_backlog(make_limited_pipeline, options):
    pipeline = make_limited_pipeline(lambda event: pipeline.clock.sleep(0.3), **options)
    calls, calls_per_event = record_aws_calls(pipeline, "processor"), []
    for count in (10, 50):
        calls.clear()
        enqueue_events(pipeline, count)
        pipeline.drain()
        calls_per_event.append(len(calls) / count)

    assert max(calls_per_event) <= 16


def test_max_concurrency_holds_across_instances(make_limited_pipeline, starts):
    running_ids, running_counts = set(), []

    def handle(event):
        running_ids.add(event.id)
        running_counts.append(len(running_ids))
        if len(starts) <= 2:
            pipeline.deliver("stripe")  # another instance, while this one runs
        running_ids.remove(event.id)

    pipeline = make_limited_pipeline(handle, max_concurrency=2)
    pipeline.deliver("stripe")
    pipeline.drain()

    assert running_counts == [1, 2, 1]
    assert [record.attempts for record in pipeline.events()] == [1, 1, 1]


def test_max_concurrency_holds_across_threads(make_limited_pipeline, starts):
    semaphore = threading.BoundedSemaphore(2)

    def handle(event):
        assert semaphore.acquire(blocking=False)
        time.sleep(0.05)
        semaphore.release()

    config = {"processor": {"concurrency": 8}}
    pipeline = make_limited_pipeline(handle, max_concurrency=2, threads=True, config=config)
    deliveries = enqueue_events(pipeline, 8)
    pipeline.drain()

    assert {(delivery.status, delivery.record.attempts) for delivery in deliveries} == {("completed", 1)}


def test_slot_of_a_crashed_attempt_expires(make_limited_pipeline, starts):
    def handle(event):
        if len(starts) == 1:
            raise KeyboardInterrupt

    pipeline = make_limited_pipeline(handle, max_concurrency=1)
    with pytest.raises(KeyboardInterrupt):
        pipeline.deliver("stripe")
    waiting = pipeline.deliver("stripe")
    pipeline.drain()

    assert waiting.outcomes["record_start"] == ["throttled", "done"]
    assert 120 < starts[1][1] - starts[0][1] < 200


def test_debounce_runs_only_the_newest_event_of_each_subject(make_limited_pipeline, starts):
    pipeline = make_limited_pipeline(debounce=30)
    deliveries = []
    for id, subject in [("a1", "a"), ("b1", "b"), ("a2", "a"), ("a3", "a")]:
        deliveries.append(pipeline.deliver("stripe", UPDATED, id=id, data={"id": subject}))
        last_delivery_at = pipeline.clock.now()
        pipeline.advance(10)
    pipeline.drain()

    assert [id for id, _ in starts] == ["b1", "a3"]
    assert 29.9 < starts[1][1] - last_delivery_at < 32
    assert deliveries[0].outcomes == {"record_start": ["debouncing", "superseded"], "sibling": ["done"]}
    assert {delivery.status for delivery in deliveries} == {"completed"}


def test_debounce_orders_by_the_senders_time_and_covers_a_backlog(make_limited_pipeline, starts):
    pipeline = make_limited_pipeline(debounce=timedelta(minutes=2))
    for timestamp in (101, 103, 102):
        pipeline.deliver("stripe", UPDATED, id=str(timestamp), at=timestamp, process=False)
    pipeline.clock.sleep(3600)
    pipeline.drain()
    late = pipeline.deliver("stripe", UPDATED, at=100)

    assert ([id for id, _ in starts], late.outcomes["record_start"]) == (["103"], ["superseded"])


@pytest.mark.parametrize("options", [{}, {"throttle": "1/m"}])
def test_steady_stream_still_runs(make_limited_pipeline, starts, options):
    pipeline = make_limited_pipeline(debounce=15, debounce_max_wait=35, **options)
    for index in range(20):
        pipeline.deliver("stripe", UPDATED, id=str(index))
        pipeline.advance(10)
    assert 3 <= len(starts) <= 5

    pipeline.drain()
    assert starts[-1][0] == "19"


def test_newer_event_supersedes_a_retry_but_not_a_forced_replay(make_limited_pipeline, starts):
    pipeline = make_limited_pipeline(lambda event: 1 / (len(starts) > 1), debounce=1)
    older = pipeline.deliver("stripe", UPDATED, id="older", at=100)
    pipeline.advance(2)
    pipeline.deliver("stripe", UPDATED, id="newer", at=101)
    pipeline.drain()
    pipeline.replay(older, force=("record_start",))

    assert older.outcomes["record_start"] == ["debouncing", "failed", "superseded", "done"]


def test_deferred_event_does_not_run_after_a_newer_one(make_limited_pipeline, starts):
    def defer_first_call(event):
        if len(starts) == 1:
            raise Defer(after=600)

    pipeline = make_limited_pipeline(defer_first_call, debounce=1)
    older = pipeline.deliver("stripe", UPDATED, id="older", at=100)
    pipeline.advance(2)
    pipeline.deliver("stripe", UPDATED, id="newer", at=101)
    pipeline.drain()

    assert [id for id, _ in starts] == ["older", "newer"]
    assert older.outcomes["record_start"] == ["debouncing", "deferred", "superseded"]


def test_throttled_events_of_a_subject_do_not_run_out_of_order_after_an_outage(make_limited_pipeline, starts):
    pipeline = make_limited_pipeline(debounce=1, throttle="1/h")
    for index in range(6):
        pipeline.deliver("stripe", UPDATED, id=str(index), at=100 + index)
        pipeline.advance(5)
    pipeline.clock.sleep(86_400)
    pipeline.functions.sweep()
    pipeline.process(reverse=True)
    pipeline.drain()

    ids = [id for id, _ in starts]
    assert (ids, ids[-1]) == (sorted(ids), "5")


def test_debounce_without_a_subject_runs_immediately_and_reports_it(make_limited_pipeline):
    delivery = make_limited_pipeline(debounce=30).deliver("stripe", UPDATED, data={"id": None})

    assert (delivery.status, delivery.error) == (
        "completed",
        "`debounce` did not apply, because the event has no subject",
    )


def test_defer_uses_no_attempt_and_commits_nothing(make_limited_pipeline, starts):
    def handle(event):
        assert event.attempt == 1
        event.transaction.update(pipeline.resources.table, {"pk": "_count"}, add={"n": 1})
        if len(starts) <= 5:
            raise Defer("rate limited", after=120)

    pipeline = make_limited_pipeline(handle)
    delivery = pipeline.deliver("stripe")
    pipeline.drain()

    assert (delivery.outcomes["record_start"], delivery.error) == (["deferred", "done"], "rate limited")
    assert 600 <= starts[-1][1] - starts[0][1] < 610
    assert pipeline.store.table.get("_count")["n"] == {"N": "1"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"throttle": "4/second"}, r"throttle='4/second'.*\"/s\""),
        ({"throttle": "0/s"}, "from 1 to"),
        ({"throttle": 4}, "throttle=4"),
        ({"max_concurrency": 0}, "max_concurrency=0"),
        ({"limit_key": "subject"}, "only applies with throttle"),
        ({"debounce": "30s"}, "debounce='30s'"),
        ({"debounce": 30, "debounce_max_wait": 10}, "at least debounce"),
        ({"debounce_max_wait": 10}, "only applies with debounce"),
    ],
)
def test_invalid_option_fails_at_load(options, message):
    with pytest.raises(AppError, match=message):
        App().on("stripe", "*", **options)


def test_each_tenant_has_its_own_limit(make_limited_pipeline):
    config = {"sources": {"stripe": {"provider": "stripe", "tenants": True}}}
    pipeline = make_limited_pipeline(throttle="1/h", limit_key="tenant", config=config)
    deliveries = [pipeline.deliver("stripe", tenant=tenant) for tenant in ("acme", "globex", "acme")]

    assert [delivery.status for delivery in deliveries] == ["completed", "completed", "pending"]


def test_limit_for_each_tenant_needs_a_source_with_tenants(make_limited_pipeline):
    with pytest.raises(AppError, match=r"limit_key=\"tenant\".*\[sources.stripe\]"):
        make_limited_pipeline(throttle="1/h", limit_key="tenant")


def test_event_keeps_its_position_when_its_predecessor_started_late(make_limited_pipeline, starts):
    pipeline = make_limited_pipeline(throttle="1/h")
    deliveries = enqueue_events(pipeline, 4)
    pipeline.process()
    pipeline.clock.sleep(3600 + 600)
    pipeline.drain()

    assert [id for id, _ in starts] == [delivery.record.id for delivery in deliveries]
    assert starts[-1][1] - starts[0][1] < 3 * 3600 + 700


@pytest.mark.parametrize(
    ("limit_key", "message"),
    [
        *(
            (key, 'did you mean "tenant"')
            for key in ("tenants", "Tenant", "tenent", "event.tenant", "tenant ")
        ),
        *((key, 'did you mean "subject"') for key in ("subjects", "subjcet", "SUBJECT")),
        *((key, "is not a path") for key in ("data..id", "data.", "$.id", "items[0].id", "header:x-shop")),
    ],
)
def test_mistyped_limit_key_fails_at_registration(limit_key, message):
    with pytest.raises((AppError, ValueError), match=message):
        App().on("stripe", "*", throttle="1/s", limit_key=limit_key)(repr)


@pytest.mark.parametrize("limit_key", ["tenant_id", "tenantId", "data.tenant", "object", "user[name]"])
def test_path_that_resembles_a_keyword_is_accepted(limit_key):
    app = App()
    app.on("stripe", "*", throttle="1/s", limit_key=limit_key)(repr)

    assert app.handlers["repr"].limits.key == limit_key
