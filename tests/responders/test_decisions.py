"""Which response an event gets, and that it never gets another."""

import asyncio
import json
import sys
import time
from dataclasses import replace
from unittest.mock import patch

import pytest
from pydantic import BaseModel

from hookwell import App, Event
from hookwell.domain.record import TimelineEntry
from hookwell.ingest.receiver import Receiver
from hookwell.local.lambda_events import LocalLambdaContext, build_http_api_event
from hookwell.local.provisioning import create_resources
from hookwell.observability.log_fields import to_log_fields
from hookwell.observability.metrics import get_metric_values
from hookwell.operations.privacy.erasure import Erasure
from hookwell.operations.privacy.export import export_events
from hookwell.operations.privacy.search import Search
from hookwell.operations.privacy.value import Value
from hookwell.providers import Reply
from hookwell.standby.relay import Relay

TYPE = "issuing_authorization.request"
APPROVED, DECLINED = '{"approved":true}', '{"approved":false}'


def register(app, function, timeout=1.9):
    app.respond("stripe", TYPE, name="authorize", timeout=timeout, fallback={"approved": False})(function)


def approve_purchase(event):
    return {"approved": True}


def test_the_event_is_stored_before_the_responder_runs_and_handlers_see_the_response(app, start):
    stored_ids, responses = [], []

    def authorize(event):
        stored_ids.extend(record.id for record in pipeline.events())
        return {"approved": event.response is None}

    register(app, authorize)
    app.on("stripe", TYPE, name="record")(lambda event: responses.append(event.response))
    pipeline = start()
    delivery = pipeline.deliver("stripe", TYPE, id="evt_1")

    assert (delivery.reply.status, delivery.reply.body, stored_ids) == (200, APPROVED, ["evt_1"])
    assert [(response.data, response.is_fallback) for response in responses] == [({"approved": True}, False)]
    assert [(entry.handler, entry.outcome) for entry in delivery.record.timeline] == [
        ("authorize", "responded"),
        ("record", "done"),
    ]
    assert "Fallbacks" not in get_metric_values(delivery.report)


def test_an_event_with_only_a_responder_is_completed_and_other_types_are_acknowledged(app, start):
    register(app, approve_purchase)
    pipeline = start()
    assert pipeline.deliver("stripe", TYPE).status == "completed"
    assert pipeline.deliver("stripe", "invoice.paid").reply.body == '{"received":true}'


def test_an_invalid_signature_does_not_reach_the_responder(app, start):
    calls = []
    register(app, calls.append)
    pipeline = start()
    request = pipeline.sign("stripe", pipeline.compose("stripe", TYPE), "whsec_other")
    assert (pipeline.post("stripe", request).status, calls) == (401, [])


def test_a_duplicate_gets_the_stored_response_after_archiving_and_after_the_responder_is_removed(app, start):
    decisions = [True, False]
    register(app, lambda event: {"approved": decisions.pop(0)})
    pipeline = start()
    delivery = pipeline.deliver("stripe", TYPE)
    assert pipeline.redeliver(delivery).reply == delivery.reply
    pipeline.archive()
    pipeline.use(App())
    assert pipeline.store.archive.open(delivery.record).record.response.body == APPROVED
    assert pipeline.redeliver(delivery).reply == delivery.reply
    assert decisions == [False]


def test_a_concurrent_duplicate_waits_for_the_result(app, start):
    """The duplicate arrives while the event awaits its response, which is stored during its first wait."""
    register(app, approve_purchase)
    pipeline = start()
    request = pipeline.sign("stripe", pipeline.compose("stripe", TYPE))
    replies = []

    def invoke_responder(values, timeout):
        [record] = pipeline.events()
        result = record.response._replace(body=APPROVED, is_fallback=False)
        entry = TimelineEntry(at=0, outcome="responded", before=record.status, after=record.status)
        with patch.object(type(pipeline.clock), "sleep") as sleep:
            sleep.side_effect = lambda _: pipeline.store.events.record_response(record, result, entry)
            replies.append(pipeline.post("stripe", request))
        assert sleep.call_count == 1
        return {"result": {"value": {"approved": True}}}

    assert call_ingest(pipeline, request, invoke_responder)["body"] == APPROVED
    assert [reply.body for reply in replies] == [APPROVED]


def test_a_duplicate_that_outwaits_the_responder_fixes_the_fallback_for_both(app, start):
    replies = []

    def authorize(event):
        replies.append(pipeline.post("stripe", pipeline.sign("stripe", request)))
        return {"approved": True}

    register(app, authorize)
    pipeline = start()
    request = pipeline.compose("stripe", TYPE)
    replies.append(pipeline.post("stripe", pipeline.sign("stripe", request)))
    assert [reply.body for reply in replies] == [DECLINED, DECLINED]
    assert sum(get_metric_values(report).get("Fallbacks", 0) for report in pipeline.reports) == 1


class Order(BaseModel):
    order_id: str


def raise_error(event):
    raise RuntimeError("card 4242")


def read_order(event: Event[Order]):
    return {"approved": True}


def stage_write(event):
    event.transaction.put("shop", {"pk": "1"})


async def wait_asynchronously(event):
    await asyncio.sleep(30)


@pytest.mark.parametrize(
    ("function", "expected_error"),
    [
        (raise_error, "RuntimeError: card 4242"),
        (lambda event: sys.exit(), "SystemExit"),
        (lambda event: None, "Stripe expects"),
        (lambda event: {"approved": "false"}, 'Stripe expects {"approved": True}'),
        (lambda event: {"approved": True, "amount": 1.5}, "positive integer"),
        (lambda event: {"approved": True, "card": object()}, "Unable to serialize"),
        (lambda event: {"approved": True, "text": "x" * 128_000}, "the limit is 128000"),
        (lambda event: Reply(200, "", {"x-note": "a\r\nb"}), "printable ASCII"),
        (read_order, "does not fit Order"),
        (stage_write, "a responder has no transaction"),
        (lambda event: event.sleep("pause", 1), "a responder has no steps"),
    ],
)
def test_a_failure_sends_and_stores_the_fallback(app, start, function, expected_error):
    register(app, function)
    delivery = start().deliver("stripe", TYPE)
    assert (delivery.reply.status, delivery.reply.body) == (200, DECLINED)
    assert (delivery.record.response.body, delivery.record.response.is_fallback) == (DECLINED, True)
    assert expected_error in delivery.error
    assert get_metric_values(delivery.report)["Fallbacks"] == 1
    assert "card 4242" not in json.dumps(to_log_fields(delivery.report))


@pytest.mark.parametrize("function", [lambda event: time.sleep(30), wait_asynchronously])
def test_a_responder_is_interrupted_at_its_timeout(app, start, function):
    register(app, function, timeout=0.1)
    delivery = start().deliver("stripe", TYPE)
    assert (delivery.reply.body, delivery.error) == (DECLINED, "the responder timed out")


def test_a_late_result_is_discarded(app, start):
    def authorize(event):
        pipeline.clock.sleep(1.6)
        return {"approved": True}

    register(app, authorize, timeout=1.5)
    pipeline = start()
    delivery = pipeline.deliver("stripe", TYPE)
    assert (delivery.reply.body, delivery.error) == (DECLINED, "no result within the timeout of 1.5 s")
    assert pipeline.redeliver(delivery).reply.body == DECLINED


def call_ingest(pipeline, request, invoke_responder, runtime=None):
    receiver = Receiver(runtime or pipeline.get_runtime("ingest"), invoke_responder=invoke_responder)
    return receiver(build_http_api_event("stripe", request), LocalLambdaContext(pipeline.clock, 28))


def test_cold_starts_count_against_the_timeout_and_a_responder_never_starts_after_it(app, start):
    calls, timeouts = [], []
    register(app, calls.append, timeout=1.5)
    pipeline = start()
    request = pipeline.sign("stripe", pipeline.compose("stripe", TYPE))
    pipeline.clock.sleep(0.5)  # ingest's cold start

    def invoke_cold_function(values, timeout):
        timeouts.append(round(timeout, 2))
        pipeline.clock.sleep(2)
        return pipeline.functions.invoke_responder(values)

    assert call_ingest(pipeline, request, invoke_cold_function)["body"] == DECLINED
    assert (timeouts, calls) == ([1.0], [])


def test_middleware_wraps_a_responder_and_sees_an_invalid_result(app, start):
    errors = []

    @app.middleware
    def record_error(event):
        try:
            yield
        except ValueError:
            errors.append(event.handler)

    register(app, lambda event: {"approve": True})
    assert (start().deliver("stripe", TYPE).reply.body, errors) == (DECLINED, ["authorize"])


@pytest.mark.parametrize("is_primary_first", [False, True])
def test_an_event_that_reaches_both_regions_has_one_response(app, start, is_primary_first):
    register(app, approve_purchase)
    pipeline = start()
    resources = create_resources(pipeline.aws, pipeline.settings, name="standby", url=pipeline.resources.url)
    resources = replace(resources, queue_url="", secret_prefix=pipeline.resources.secret_prefix)
    standby = replace(pipeline.get_runtime("ingest"), resources=resources)
    request = pipeline.sign("stripe", pipeline.compose("stripe", TYPE))

    if is_primary_first:
        assert pipeline.post("stripe", request).body == APPROVED

    assert call_ingest(pipeline, request, None, standby)["statusCode"] == 503
    assert list(standby.store.scan_table()) == []
    Relay(standby, pipeline.runtime)({}, LocalLambdaContext(pipeline.clock, 60))
    assert pipeline.post("stripe", request).body == APPROVED
    assert [record.response.body for record in pipeline.events()] == [APPROVED]
    other_request = pipeline.sign("stripe", pipeline.compose("stripe", "invoice.paid"))
    assert call_ingest(pipeline, other_request, None, standby)["statusCode"] == 200


@pytest.mark.parametrize("is_archived", [False, True])
def test_a_value_in_a_response_is_exported_and_erased(app, start, is_archived):
    register(app, lambda event: {"approved": True, "metadata": {"holder": "zoë@example.com"}})
    pipeline = start()
    delivery = pipeline.deliver("stripe", TYPE)
    if is_archived:
        pipeline.archive()

    search = Search(pipeline.runtime, Value("zoë@example.com"))
    findings = list(search.iter_findings())
    [exported] = export_events(findings)
    assert (exported["found_in"], exported["response"]["body"]) == (["response"], delivery.reply.body)
    Erasure(pipeline.runtime, search, findings).execute()
    assert not list(search.iter_findings())
    assert pipeline.redeliver(delivery).reply == Reply.json({"received": True})
