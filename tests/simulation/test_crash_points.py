"""Injects every fault at every fault point of each main path."""

from contextlib import contextmanager
from functools import cache, partial

import pytest

from tests.simulation.application import Release, SimulatedEvent
from tests.simulation.faults import Fault
from tests.simulation.invariants import drain_and_check_invariants
from tests.simulation.simulator import Simulator
from tests.simulation.spool import SpoolingSimulator
from tests.simulation.tenants import TenantSimulator

HEALTHY_EVENT = SimulatedEvent(id="evt_1")
LARGE_EVENT = SimulatedEvent(id="evt_2", is_large=True)
STEPPED_EVENT = SimulatedEvent(id="evt_1", kind="large step")
REJECTED_EVENT = SimulatedEvent(id="evt_1", kind="rejected")


@contextmanager
def suspend_faults(simulator):
    """Skip the fault points of a setup that other paths already cover."""
    simulator.injects_faults = False
    yield
    simulator.injects_faults = True
    simulator.injector.points.clear()


def deliver_events(simulator, *events):
    for event in events:
        simulator.send(event)
    simulator.drain()


def build_delivery_path(*kinds):
    """Return a path that delivers an event of each kind, each one older than the one before."""
    events = [SimulatedEvent(id=f"evt_{i}", kind=kind, age_seconds=i) for i, kind in enumerate(kinds)]
    return lambda simulator: deliver_events(simulator, *events)


def deliver_duplicate(simulator):
    deliver_events(simulator, HEALTHY_EVENT, HEALTHY_EVENT)


def rotate_tenant_secret(simulator):
    with suspend_faults(simulator):
        simulator.send_invalid_signature()  # ingest caches the old secret, and has just read it again
    simulator.rotate_secret()
    simulator.send(SimulatedEvent(id="evt_1", tenant=simulator.tenant))


def lose_message(simulator):
    simulator.send(HEALTHY_EVENT)
    simulator.clock.sleep(1)
    simulator.functions.delete_messages(simulator.functions.receive_messages())
    simulator.drain()


def requeue_by_redelivery(simulator):
    deliver_events(simulator, REJECTED_EVENT)
    deliver_events(simulator, REJECTED_EVENT)


def requeue_by_spooled_redelivery(simulator):
    with suspend_faults(simulator):
        deliver_events(simulator, REJECTED_EVENT)
    simulator.send(REJECTED_EVENT)


def requeue_by_redrive(simulator):
    deliver_events(simulator, REJECTED_EVENT)
    simulator.redrive()


def expire_lease(simulator):
    simulator.send(HEALTHY_EVENT)
    simulator.store.events.lease(HEALTHY_EVENT.key, simulator.clock.now() + 130)
    simulator.drain()


def orphan_upload(simulator):
    deliver_events(simulator, LARGE_EVENT, LARGE_EVENT)
    simulator.clock.sleep(4000)
    simulator.functions.sweep()


def archive_events(simulator):
    with suspend_faults(simulator):
        deliver_events(simulator, HEALTHY_EVENT, LARGE_EVENT)
    simulator.archive()


def restore_archived_event(simulator):
    with suspend_faults(simulator):
        deliver_events(simulator, LARGE_EVENT)
        simulator.archive()
    simulator.operator.replay_with_faults(LARGE_EVENT)
    simulator.send(LARGE_EVENT)


def archive_late_finished_event(simulator):
    with suspend_faults(simulator):
        deliver_events(simulator, REJECTED_EVENT)
        simulator.archive()
        simulator.application.is_fixed = True
        simulator.operator.replay(REJECTED_EVENT)
        simulator.drain()
    simulator.archive()


def reject_while_retrying(simulator):
    with suspend_faults(simulator):
        simulator.send(SimulatedEvent(id="evt_1", kind="rejected while retrying"))
    simulator.process()


def rename_handler_between_attempts(simulator):
    with suspend_faults(simulator):
        simulator.send(SimulatedEvent(id="evt_1", kind="deferred"))
        simulator.process()
    simulator.deploy(Release(posting_handler="post_renamed"))
    simulator.drain()


def pause_during_handler(simulator):
    with suspend_faults(simulator):
        simulator.send(HEALTHY_EVENT)
    simulator.interrupt_invocation(3, simulator.operator.pause)  # inside the first handler
    simulator.process()


def erase_during_invocation(simulator):
    with suspend_faults(simulator):
        simulator.send(LARGE_EVENT)
    simulator.interrupt_invocation(2, partial(simulator.operator.erase, LARGE_EVENT))  # during the lease call
    simulator.process()


def force_handler_of_discarded_event(simulator):
    with suspend_faults(simulator):
        deliver_events(simulator, REJECTED_EVENT)
    simulator.operator.discard(REJECTED_EVENT)
    simulator.operator.replay(REJECTED_EVENT, force=("post",))
    simulator.drain()


def restore_archived_steps(simulator):
    with suspend_faults(simulator):
        deliver_events(simulator, STEPPED_EVENT)
        simulator.archive()
        simulator.functions.sweep()
    simulator.operator.replay_with_faults(STEPPED_EVENT)


LANE_PATHS = {
    "batch": build_delivery_path("batched", "batched"),
    "split batch": build_delivery_path("batched", "batch failure"),
}
PATHS = LANE_PATHS | {
    "duplicate": deliver_duplicate,
    "unhandled": build_delivery_path("unhandled"),
    "short retry": build_delivery_path("flaky"),
    "long retry": build_delivery_path("deferred"),
    "swallowed timeout": build_delivery_path("swallowed timeout"),
    "ordered": build_delivery_path("ordered", "ordered"),
    "ordered with a blocking timeout": build_delivery_path("blocking timeout"),
    "ordered without a transaction": build_delivery_path("shipment"),
    "throttled": build_delivery_path("throttled"),
    "concurrency limit": build_delivery_path("limited"),
    "debounced": build_delivery_path("debounced", "debounced"),
    "steps": build_delivery_path("large step"),
    "restored steps": restore_archived_steps,
    "tenants": rotate_tenant_secret,
    "spooled": build_delivery_path("rejected"),
    "spooled redelivery": requeue_by_spooled_redelivery,
    "lost message": lose_message,
    "requeued by redelivery": requeue_by_redelivery,
    "requeued by redrive": requeue_by_redrive,
    "expired lease": expire_lease,
    "large body": orphan_upload,
    "archived": archive_events,
    "restored": restore_archived_event,
    "archived late": archive_late_finished_event,
    "rejected while retrying": reject_while_retrying,
    "renamed handler": rename_handler_between_attempts,
    "paused": pause_during_handler,
    "erased": erase_during_invocation,
    "forced after discard": force_handler_of_discarded_event,
}
SIMULATORS_BY_PATH = {
    "tenants": TenantSimulator,
    "spooled": SpoolingSimulator,
    "spooled redelivery": SpoolingSimulator,
}
FAULTS_BY_PATH = {
    "tenants": (Fault.THROTTLE, Fault.CRASH_AFTER, Fault.DELAYED_EFFECT),
    "steps": (Fault.CRASH_BEFORE, Fault.CRASH_AFTER, Fault.DELAYED_EFFECT),
    "restored steps": (Fault.CRASH_AFTER,),
}
"""These paths are long, so their other faults are left to the random schedules."""


def run_path(name, faults_by_index):
    """Run the path called `name`, check the invariants, and return the fault points that the path reached."""
    simulator_class = SIMULATORS_BY_PATH.get(name, Simulator)
    with simulator_class(faults_by_index.get, has_lane=name in LANE_PATHS) as simulator:
        PATHS[name](simulator)
        points = list(simulator.injector.points)
        drain_and_check_invariants(simulator)
    return points


@cache
def list_fault_points(name):
    return run_path(name, {})


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        pytest.param(name, fault, id=f"{name}-{fault.name.lower()}")
        for name in PATHS
        for fault in FAULTS_BY_PATH.get(name, Fault)
        if fault is not Fault.LOCK_CONFLICT or name.startswith("ordered")
    ],
)
def test_invariants_hold_with_a_fault_at_any_point(name, fault):
    points = list_fault_points(name)
    indexes = [index for index, point in enumerate(points) if fault in point.applicable_faults]
    assert indexes
    for index in indexes:
        try:
            run_path(name, {index: fault})
        except AssertionError as error:
            error.add_note(f"{fault.name} at index {index} of {[point.name for point in points]}")
            raise
