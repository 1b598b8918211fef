"""No event gets two different responses, whichever calls fail, crash or interleave."""

from functools import cache

import pytest

from hookwell.domain.record import Record
from hookwell.ingest.responding import Exchange
from hookwell.store import events
from tests.simulation.faults import Fault
from tests.simulation.responders import ResponderSimulator, drain_and_check_responses, run_responder_schedule

SCHEDULE_COUNT = 10
FAULTS = [fault for fault in Fault if fault is not Fault.LOCK_CONFLICT]


def run_path(event_id, faults_by_index):
    """Deliver the event twice, check the invariants, and return the fault points that were reached."""
    with ResponderSimulator(faults_by_index.get) as simulator:
        simulator.request_authorization(event_id)
        simulator.request_authorization(event_id)
        simulator.process()
        points = list(simulator.injector.points)
        drain_and_check_responses(simulator)
    return points


@cache
def list_fault_points(event_id):
    return run_path(event_id, {})


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name.lower())
@pytest.mark.parametrize("event_id", ["healthy", "failing"])
def test_an_event_has_one_response_with_a_fault_at_any_point(event_id, fault):
    points = list_fault_points(event_id)
    indexes = [index for index, point in enumerate(points) if fault in point.applicable_faults]
    assert indexes
    for index in indexes:
        run_path(event_id, {index: fault})


@pytest.mark.parametrize("seed", range(SCHEDULE_COUNT))
def test_an_event_has_one_response_in_a_random_schedule(seed):
    run_responder_schedule(seed)


def replace_final_response(monkeypatch):
    monkeypatch.setattr(events, "IS_UNCHANGED", f"{events.IS_UNCHANGED} OR attribute_exists(#pk)")


def return_provisional_fallback(monkeypatch):
    monkeypatch.setattr(Exchange, "_wait_for_response", lambda self, record: record.response)


def accept_result_after_lease(monkeypatch):
    monkeypatch.setattr(Record, "awaits_response", property(lambda record: not record.has_response_entry))


@pytest.mark.parametrize(
    "mutate", [replace_final_response, return_provisional_fallback, accept_result_after_lease]
)
def test_the_simulation_detects_a_removed_safeguard(monkeypatch, mutate):
    def run_all():
        for fault in (Fault.INTERLEAVE, Fault.STALL):
            for index in range(len(points)):
                run_path("healthy", {index: fault})

    points = list_fault_points("healthy")
    mutate(monkeypatch)
    with pytest.raises(AssertionError, match="different responses"):
        run_all()
