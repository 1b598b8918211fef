"""Each figure is exact, and equals the length of the list that it links to."""

import html
import re
from datetime import UTC, datetime
from unittest.mock import patch

import pytest
from botocore.stub import Stubber

from hookwell.domain.errors import OperationError
from hookwell.domain.keys import EventKey
from hookwell.domain.payload import Payload
from hookwell.domain.record import Content, IncomingEvent, Status
from hookwell.observability.metrics import Metric
from hookwell.operations import activity as activity_module
from hookwell.operations import metric_history
from hookwell.operations.activity import Activity
from hookwell.operations.metric_history import read_cloudwatch_metrics
from hookwell_cli.console.charts import PERIODS, build_chart
from hookwell_cli.console.rendering import format_percent
from tests.console.forms import get_listed_ids, get_text
from tests.console.traffic import publish_metrics, send_forged_requests
from tests.operations.denial import deny_calls
from tests.operations.shop import store_many

NOW = 1_800_000_030


@pytest.fixture
def incident(pipeline, deliver_event):
    """Ten new events in two bars, an old dead one, one of a removed source, and twelve 401s."""
    now = pipeline.clock.now()
    store_many(pipeline, [now - 3 * 86_400], status=Status.DEAD, prefix="old")
    store_many(pipeline, [now - 3 * 86_400], status=Status.DEAD, source="removed")
    pipeline.clock.sleep(1800 - now % 1800)  # the first event is at the very start of its bar
    pipeline.deliver("github", "push", process=False)
    pipeline.deliver("github", "push")
    for index in range(5):
        deliver_event(f"evt_completed_{index}")
    pipeline.clock.sleep(1800)
    deliver_event("evt_dead_1", error="down"), deliver_event("evt_dead_2", error="down")
    pipeline.deliver("stripe", "invoice.paid", process=False)
    send_forged_requests(pipeline, "github", 12)


def iter_counted_links(page):
    """Yield the URL and the number of each link to the list of events."""
    patterns = (
        r'class="card tile[^"]*" href="(?P<url>events[^"]*)"><span>\w+</span> <b>(?P<count>\d+)</b>',
        r'href="(?P<url>events[^"]*)">(\w+ <b>)?(?P<count>\d+)<',
        r'aria-label="(?P<count>\d+) [^"]*" href="(?P<url>[^"]*)"',
    )
    for pattern in patterns:
        for match in re.finditer(pattern, page.text):
            yield html.unescape(match["url"]), int(match["count"])


@pytest.mark.parametrize("client_name", ["client", "local_client"])
def test_every_figure_is_exact_and_links_to_its_events(request, client_name, pipeline, log_file, incident):
    client = request.getfixturevalue(client_name)
    publish_metrics(pipeline, log_file)
    with patch.object(metric_history, "_PERCENTILES", (50, 99) if client_name == "local_client" else ()):
        page = client.get("")  # moto has no percentiles
    text, links = get_text(page), set(iter_counted_links(page))

    for expected in ("Received 10 in", "Rejected 12 requests", "Backlog 1 to", "Dead 4 of any age"):
        assert expected in text
    assert "/webhooks/github" in text
    assert re.search(r"2 12 0 0 14\.2%", text)  # two finished events and twelve rejections
    assert "removed from hookwell.toml" in text
    assert len(links) >= 18
    assert {(url, len(get_listed_ids(client.get(url)))) for url, _ in links} == links


def test_sleeping_events_are_not_a_backlog(client, pipeline):
    store_many(pipeline, [pipeline.clock.now()] * 3, status=Status.SLEEPING)
    store_many(pipeline, [pipeline.clock.now()], status=Status.RETRYING, prefix="retrying")

    assert "Backlog 1 to run, or retrying Sleeping 3" in get_text(client.get(""))
    assert get_listed_ids(client.get("events?status=backlog")) == ["retrying_0"]


def test_local_latencies_are_percentiles_of_the_log(local_client, log_file, pipeline):
    now_ms = pipeline.clock.now() * 1000
    line = '{"_aws": {"Timestamp": %d}, "AckLatency": %d, "CompletionTime": %d}\n'
    lines = [line % (now_ms, value, value) for value in range(100, 0, -1)]
    log_file.write_text("".join([line % (0, 10**6, 10**6), *lines, '{"incomplete']))

    assert "Acknowledgement 50 ms median, p99 99 ms Completion 50 s median, p99 1 min" in get_text(
        local_client.get("")
    )


def test_dead_events_are_counted_although_metrics_are_denied(client, incident):
    with deny_calls("GetMetricData"):
        text = get_text(client.get(""))

    assert all(
        part in text for part in ("AWS denied GetMetricData", "Received \N{EN DASH} in", "Dead 4 of any age")
    )


def test_a_backlog_too_large_to_read_is_still_counted(client, pipeline, monkeypatch):
    monkeypatch.setattr(activity_module, "MAX_CLASSIFIED_BACKLOG", 2)
    store_many(pipeline, [pipeline.clock.now()] * 3, status=Status.PENDING)
    text = get_text(client.get(""))

    assert all(part in text for part in ("too many unfinished events", "Unfinished 3 including"))


@pytest.mark.parametrize("period", PERIODS.values())
def test_metric_queries_are_within_cloudwatchs_limits(pipeline, period, monkeypatch):
    monkeypatch.setattr(metric_history, "MAX_QUERIES_PER_CALL", 10)
    requests, window = [], period.get_window(NOW)

    def record_request(**request):
        requests.append(request)
        return {"MetricDataResults": []}

    with patch.object(pipeline.runtime.aws.get_client("cloudwatch"), "get_metric_data", record_request):
        read_cloudwatch_metrics(pipeline.runtime, window)
    queries = [query for request in requests for query in request["MetricDataQueries"]]
    resolution = 60 if NOW - window.start < 15 * 86_400 else 300

    assert max(len(request["MetricDataQueries"]) for request in requests) == 10
    assert len(queries) == 8 * len(pipeline.settings.sources) + 11
    assert window.start % resolution == 0
    assert {query["MetricStat"]["Period"] % resolution for query in queries} == {0}


def test_metric_pages_are_combined_and_a_failed_query_is_an_error(pipeline):
    window, source = PERIODS["1h"].get_window(NOW), next(iter(pipeline.settings.sources))
    median_id = f"q{8 * len(pipeline.settings.sources) + 7}"

    def make_result(id, status, bucket, value):
        timestamp = datetime.fromtimestamp(window.start + 60 * bucket, UTC)
        return {"Id": id, "StatusCode": status, "Timestamps": [timestamp], "Values": [value]}

    with Stubber(pipeline.runtime.aws.get_client("cloudwatch")) as stubber:
        for response in (
            {"MetricDataResults": [make_result("q0", "PartialData", 59, 7)], "NextToken": "next"},
            {
                "MetricDataResults": [
                    make_result("q0", "Complete", 0, 5),
                    make_result(median_id, "Complete", 0, 40),
                ]
            },
            {"MetricDataResults": [make_result("q0", "InternalError", 0, 1)]},
        ):
            stubber.add_response("get_metric_data", response)
        history = read_cloudwatch_metrics(pipeline.runtime, window)
        with pytest.raises(OperationError, match="InternalError"):
            read_cloudwatch_metrics(pipeline.runtime, window)

    assert history.received == {(source, 0): 5, (source, 59): 7}
    assert history.latencies == {(Metric.ACK_LATENCY, 50): 0.04}


def test_one_dead_event_among_thousands_is_visible():
    activity = Activity(PERIODS["1h"].get_window(NOW), categories=["dead", "finished"])
    activity.counts.update({("stripe", 59, "finished"): 1998, ("stripe", 59, "dead"): 1})
    [bar] = build_chart(activity, PERIODS["1h"]).bars

    assert [segment[:2] for segment in bar.segments] == [("dead", 1), ("finished", 1998)]
    assert bar.segments[0].height > 1
    assert format_percent(activity.compute_success_rate()) == "99.9%"


@pytest.mark.parametrize("period", PERIODS.values())
def test_an_event_from_a_clock_that_is_ahead_is_in_the_last_bar(period):
    activity = Activity(period.get_window(NOW), categories=["pending"])
    for timestamp in (activity.window.start - 1, activity.window.start, NOW + period.bucket_seconds):
        activity.add_event("stripe", timestamp, ["pending"])
    first, last = build_chart(activity, period).bars

    assert (first.x, first.since, first.segments[0].event_count) == (0, activity.window.start, 1)
    assert last.since <= NOW < last.until


def test_spooled_events_are_counted_until_they_have_records(pipeline, client):
    events = [
        IncomingEvent(
            key=EventKey("stripe", f"evt_{index}"),
            type="invoice.paid",
            subject=None,
            occurred_at=None,
            received_at=pipeline.clock.now(),
            content=Content({}, Payload(b"{}")),
        )
        for index in range(3)
    ]
    pipeline.store.spool.write(events)
    assert "3 events of large requests are spooled" in get_text(client.get(""))
    pipeline.drain()
    assert "spooled" not in get_text(client.get(""))
