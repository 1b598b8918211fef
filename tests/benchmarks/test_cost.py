"""Nothing here is timed: the usage is counted from the functions' calls and the template."""

import json
from dataclasses import replace

import pytest

from benchmarks.cost import CostModel
from benchmarks.payloads import ExampleSet
from benchmarks.usage import EventUsage


@pytest.fixture(scope="module")
def model():
    return CostModel.from_examples(ExampleSet.from_github())


@pytest.fixture
def load_examples(tmp_path):
    def load(text, provider="zoom"):
        (path := tmp_path / "requests.jsonl").write_text(text, encoding="utf-8")
        return ExampleSet.from_file(provider, path)

    return load


def test_million_median_events_cost_under_14_dollars_at_ten_million_a_month(model):
    assert model.compute_cost_per_million() <= 13.9


def test_month_without_events_costs_the_same_as_an_idle_month(model):
    assert sum(model.compute_monthly_bill(0).values()) == sum(model.compute_idle_bill().values()) < 10


def test_messages_with_a_group_id_are_billed_as_a_fair_queue(model):
    source_settings = {"provider": "github", "tenant_selector": "repository.id"}
    examples = replace(ExampleSet.from_github(), source_settings=source_settings)

    tenant_model = replace(model, event_usage=EventUsage.from_example(examples))

    bill, tenant_bill = (each.compute_monthly_bill(10_000_000) for each in (model, tenant_model))
    assert tenant_bill["SQS"] - bill["SQS"] == pytest.approx(3)


def test_examples_of_a_file_are_sorted_by_size_and_measured(load_examples):
    body = {"event": "meeting.started", "event_ts": 1, "payload": {"object": {"id": "1"}}}
    lines = [json.dumps({"body": body}), "", json.dumps({"body": "{}", "headers": {"x-a": "b"}})]

    examples = load_examples("\ufeff" + "\r\n".join(lines))

    assert examples.deliveries[0] == {"body": b"{}", "headers": {"x-a": "b"}}
    assert EventUsage.from_example(examples).live.write_units == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "requests.jsonl has no examples"),
        ('{"body": {}}\n{', "requests.jsonl, line 2: Expecting"),
        ('{"event": "a"}', 'line 1: expected an object with "body"'),
        ('{"body": {}, "headers": {"a": 1}}', 'line 1: "headers" must be an object of strings'),
        ('{"body": "not JSON"}', "not one event of the provider 'zoom'"),
    ],
)
def test_invalid_file_of_examples_is_rejected_with_the_cause(load_examples, text, message):
    with pytest.raises(ValueError, match=message):
        EventUsage.from_example(load_examples(text))
