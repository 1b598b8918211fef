import pytest

from benchmarks.payloads import ExampleSet, load_github_examples
from benchmarks.usage import EventUsage
from benchmarks.write_units import compute_item_size, compute_write_units


def make_item(size_bytes, **attributes):
    base_item = {"pk": {"S": "k"}} | attributes
    return base_item | {"body": {"B": bytes(size_bytes - compute_item_size(base_item) - len("body"))}}


def make_open_index_key(partition, check):
    return {"open": {"S": partition}, "check": {"N": str(check)}}


def test_median_github_event_takes_at_most_12_write_units_in_three_writes():
    examples, usage = load_github_examples(), EventUsage.from_example(ExampleSet.from_github()).live

    assert 7600 < len(examples[len(examples) // 2][1]) < 7800
    assert usage.calls == {
        ("ingest", "PutItem"): 1,
        ("ingest", "SendMessageBatch"): 1,
        ("processor", "UpdateItem"): 2,
    }
    assert usage.write_units == 7  # three on the table, and four on its indexes


def test_size_counts_names_bytes_of_text_and_pairs_of_digits():
    assert compute_item_size({"shirt-color": {"S": "R"}, "shirt-size": {"S": "M"}}) == 23
    assert compute_item_size({"é": {"S": "€"}, "n": {"N": "1234000"}}) == 5 + 4


@pytest.mark.parametrize(
    ("before", "after", "expected_units"),
    [
        pytest.param({}, make_item(1024), 1, id="a kilobyte"),
        pytest.param({}, make_item(1025), 2, id="a byte more"),
        pytest.param(make_item(3000), make_item(100), 3, id="the larger version"),
        pytest.param(make_item(3000), make_item(3000), 3, id="a failed condition"),
        pytest.param({}, make_item(3000, **make_open_index_key("a", 1)), 4, id="into an index"),
        pytest.param(make_item(99, **make_open_index_key("a", 1)), make_item(99), 2, id="out of an index"),
        pytest.param(
            make_item(99, **make_open_index_key("a", 1)),
            make_item(99, **make_open_index_key("a", 2)),
            3,
            id="a new index key",
        ),
        pytest.param(
            make_item(99, **make_open_index_key("a", 1)),
            make_item(100, **make_open_index_key("a", 1)),
            1,
            id="not projected",
        ),
        pytest.param(
            make_item(99, **make_open_index_key("a", 1)),
            make_item(99, **make_open_index_key("a", 1), sweeps={"N": "1"}),
            2,
            id="projected",
        ),
    ],
)
def test_write_is_billed_by_dynamodbs_rules(before, after, expected_units):
    assert compute_write_units("k", before, after).total() == expected_units


def test_transaction_doubles_the_tables_units():
    assert (
        compute_write_units(
            "k", {}, make_item(1025, **make_open_index_key("a", 1)), in_transaction=True
        ).total()
        == 5
    )
