"""Lanes, and the batch handlers that run on them."""

import pytest
from pydantic import BaseModel, ValidationError

from hookwell import App, Batch, Reject, Retry
from hookwell.api.app import AppError
from tests.support import make_config, make_recording_app, register_botocore_hook

LANES = {"bulk": {"takes": ["github", "stripe:charge.*"], "batch_window": 5}}


@pytest.fixture(params=[False, True], ids=["sequential", "threads"])
def run_batch_handler(make_pipeline, request):
    """Starts a pipeline with this batch handler, and runs one window of events with the given ids."""

    def start(function, ids, *, app=None, **options):
        app = app or App()
        app.batch("stripe", "charge.*", name="bulk", **options)(function)
        pipeline = make_pipeline(app, make_config(lanes=LANES, retry_delays=[1]), threads=request.param)
        deliveries = {id: pipeline.deliver("stripe", "charge.refunded", id=id, process=False) for id in ids}
        pipeline.drain()
        return {id: delivery.outcomes for id, delivery in deliveries.items()}

    return start


@pytest.mark.parametrize(
    ("takes", "expected"),
    [
        (
            ["stripe:charge.*", "github"],
            [("queue", None), ("queue-bulk", "stripe"), ("queue-bulk", "github")],
        ),
        (["stripe:charge.*"], [("queue", "stripe"), ("queue-bulk", None), ("queue", "github")]),
        (["github:*"], [("queue", None), ("queue", None), ("queue-bulk", None)]),
        (["github:push"], [("queue", "stripe"), ("queue", "stripe"), ("queue-bulk", None)]),
    ],
)
def test_each_source_is_a_fair_queue_group_only_in_a_lane_that_it_shares(make_pipeline, takes, expected):
    pipeline, sent = make_pipeline(make_recording_app()[0], make_config(lanes={"bulk": {"takes": takes}})), []

    def record_message(params, **_):
        sent.append(
            (params["QueueUrl"].rpartition("/hookwell-")[2], params["Entries"][0].get("MessageGroupId"))
        )

    register_botocore_hook(pipeline, "ingest", "provide-client-params.sqs.SendMessageBatch", record_message)
    events = [("stripe", "invoice.paid"), ("stripe", "charge.refunded"), ("github", "push")]

    assert [pipeline.deliver(*event).status for event in events] == ["completed"] * 3
    assert sent == expected


def test_each_tenant_of_the_only_source_is_a_fair_queue_group(make_pipeline):
    sources, groups = {"stripe": {"provider": "stripe", "tenants": True}}, []
    pipeline = make_pipeline(make_recording_app("stripe")[0], {"sources": sources})

    def record_group(params, **_):
        groups.append(params["Entries"][0]["MessageGroupId"])

    register_botocore_hook(pipeline, "ingest", "provide-client-params.sqs.SendMessageBatch", record_group)
    pipeline.deliver("stripe", tenant="acme")

    assert groups == ["stripe/acme"]


def test_lane_has_its_own_timeout_and_gets_its_redriven_events(make_pipeline):
    app, calls = App(), []

    @app.on("github", "*", timeout=500)
    def reject_once(event):
        calls.append(event.id)
        if len(calls) == 1:
            raise Reject("not yet")

    pipeline = make_pipeline(app, make_config(lanes={"slow": {"takes": "github", "timeout": 600}}))
    push = pipeline.deliver("github", "push")
    pipeline.redrive()

    assert push.status == "completed"
    assert [report.outcome for report in pipeline.reports[-2:]] == ["rerouted", "completed"]


def test_one_window_is_one_call_after_each_events_own_handlers(run_batch_handler):
    app, calls = App(), []
    app.batch("stripe", "charge.*", name="first")(lambda batch: calls.append(len(batch)))
    app.on("stripe", "*", name="single")(lambda event: calls.append(1))
    outcomes = run_batch_handler(lambda batch: calls.append(len(batch)), map(str, range(25)), app=app)

    assert calls == [1] * 25 + [25, 25]
    assert list(outcomes.values()) == [{"first": ["done"], "single": ["done"], "bulk": ["done"]}] * 25


def test_failure_is_reported_for_each_event(run_batch_handler):
    class Numbered(BaseModel):
        id: int

    async def handle_batch(batch: Batch[Numbered]):
        for event in batch:
            if event.data.id == 2 and event.attempt == 1:
                batch.fail(event, ConnectionError())
            if event.data.id == 3:
                batch.fail(event, Reject("no"))

    outcomes = {id: outcomes["bulk"] for id, outcomes in run_batch_handler(handle_batch, "123x").items()}

    assert outcomes == {"1": ["done"], "2": ["failed", "done"], "3": ["rejected"], "x": ["invalid"]}


def test_event_that_fails_the_whole_call_is_the_only_one_dead_lettered(run_batch_handler):
    outcomes = run_batch_handler(lambda batch: [1 / int(event.id) for event in batch], "102", retry_delays=[])

    assert [outcome["bulk"] for outcome in outcomes.values()] == [
        ["split", "done"],
        ["split", "failed"],
        ["split", "done"],
    ]


def test_retry_raised_for_the_whole_call_applies_to_each_event(run_batch_handler):
    def retry_once(batch):
        if batch.events[0].attempt == 1:
            raise Retry(after=10)

    assert list(run_batch_handler(retry_once, "ab").values()) == [{"bulk": ["retry", "done"]}] * 2


def test_batch_handler_cannot_stage_writes_that_would_be_dropped(run_batch_handler):
    outcomes = run_batch_handler(
        lambda batch: batch.events[0].transaction.put("t", {"id": "a"}), "a", retry_delays=[]
    )

    assert outcomes == {"a": {"bulk": ["failed"]}}


def test_batch_handler_needs_a_lane(make_pipeline):
    app = App()
    app.batch("stripe", "invoice.*", name="bulk")(repr)

    with pytest.raises(AppError, match=r'takes = \["stripe:invoice.\*"\]'):
        make_pipeline(app, make_config(lanes=LANES))


@pytest.mark.parametrize(
    ("lanes", "message"),
    [
        ({"a": {"takes": "strpe:x"}}, "did you mean 'stripe'"),
        ({"a": {"takes": "stripe", "batch_size": 50}}, "needs a batch_window"),
        ({"default": {"takes": "stripe"}}, r"under \[processor\]"),
        ({"a" * 21: {"takes": "stripe"}}, "at most 20"),
    ],
)
def test_mistake_in_a_lane_is_named(make_pipeline, lanes, message):
    with pytest.raises(ValidationError, match=message):
        make_pipeline(App(), make_config(lanes=lanes))
