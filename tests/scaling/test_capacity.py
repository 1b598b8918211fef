"""The limits that `peak_events_per_second` sets in the configuration."""

import pytest
from pydantic import ValidationError

from hookwell.config.settings import Settings
from tests.infra.stacks import LANES, parse_config


@pytest.mark.parametrize(
    ("peak", "expected_limits", "expected_counts"),
    [
        (None, (500, 1000, 5, 2), (1, 1, 1, 1)),
        (100, (500, 1000, 5, 2), (1, 1, 1, 2)),
        (1000, (1000, 2000, 10, 10), (1, 4, 4, 16)),
        (4000, (4000, 5000, 40, 40), (1, 16, 16, 64)),
        (4001, (4001, 5000, 41, 41), (2, 16, 32, 64)),
        (10_000, (10_000, 5000, 100, 100), (3, 48, 48, 144)),
    ],
)
def test_peak_raises_the_defaults(peak, expected_limits, expected_counts):
    config = parse_config(LANES, peak_events_per_second=peak)
    source, settings = config.sources["stripe"], Settings.from_json(config.to_settings().to_json())

    instance_counts = [lane.max_instances for lane in config.processors.values()]
    worker_counts = (
        config.capacity.sweeper_count,
        config.capacity.archiver_count,
        config.capacity.relay_count,
    )
    assert (source.rate_limit, source.burst_limit, *instance_counts) == expected_limits
    assert (settings.due_shard_factor, *worker_counts) == expected_counts


def test_explicit_limits_apply_even_if_they_equal_the_defaults():
    config = parse_config(
        'processor.max_instances = 5\nlanes.bulk = { takes = "stripe", max_instances = 2 }',
        sources={"stripe": {"provider": "stripe", "rate_limit": 500, "tolerance": 60}},
        peak_events_per_second=2000,
    )

    source = config.sources["stripe"]
    assert (source.rate_limit, source.burst_limit) == (500, 4000)
    assert source.to_settings("stripe").load_provider().tolerance == 60
    assert [lane.max_instances for lane in config.processors.values()] == [5, 2]


@pytest.mark.parametrize("peak", [0, -1, 10_001, 1.5, "many"])
def test_invalid_peak_is_the_only_error(peak):
    with pytest.raises(ValidationError) as raised:
        parse_config(peak_events_per_second=peak)

    assert [error["loc"] for error in raised.value.errors()] == [("peak_events_per_second",)]
