"""Concurrent relays, also after the number of `due` shards has changed."""

from dataclasses import replace

import pytest

from hookwell.domain.workers import Worker
from hookwell.observability.metrics import Metric, get_metric_values
from hookwell.store.items import to_item
from tests.standby.regions import Regions
from tests.support import make_config, make_recording_app

EVENT_IDS = [f"evt_{index:02}" for index in range(18)]


@pytest.fixture
def regions(make_pipeline):
    """Both regions have 6 `due` shards."""
    return Regions(make_pipeline(make_recording_app()[0], make_config(peak_events_per_second=10_000)))


@pytest.mark.parametrize("worker_count", [2, 4, 6, 9, 12])
def test_workers_relay_each_event_once_whatever_shard_count_it_was_stored_with(regions, worker_count):
    regions.deliver("stripe", id=EVENT_IDS[0])
    [record] = regions.list_standby_items()
    for index, id in enumerate(EVENT_IDS[1:]):
        shard_count = (2, 4, 6)[index % 3]
        regions.store.table.put(to_item(replace(record, key=record.key._replace(id=id)), shard_count))

    shares = [
        [
            entry.key.id
            for entry in regions.store.standby_events.iter_oldest_first(Worker(index, worker_count))
        ]
        for index in range(worker_count)
    ]
    for index in range(worker_count):
        regions.relay(Worker(index, worker_count))

    assert sorted(id for share in shares for id in share) == EVENT_IDS
    assert sum(map(bool, shares)) > worker_count / 2
    assert sorted(record.id for record in regions.primary.events()) == EVENT_IDS
    assert regions.list_standby_items() == []


def test_idle_worker_other_than_the_first_neither_probes_nor_reports(regions):
    assert regions.relay(Worker(1, 6)) is None
    assert regions.list_operations("primary", "relay") == []


def test_first_worker_reports_the_wait_of_a_share_whose_worker_does_not_run(regions):
    regions.deliver("stripe", id="evt_00")
    assert not list(regions.store.standby_events.iter_oldest_first(Worker(0, 6)))
    regions.primary.clock.sleep(700)

    report = regions.relay(Worker(0, 6))

    assert get_metric_values(report) == {Metric.RELAYS: 1, Metric.STANDBY_WAIT: 700}
