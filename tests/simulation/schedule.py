"""A random schedule: the events, the operator's actions, the deploys and the faults, all from one seed."""

from dataclasses import dataclass, field, replace
from functools import partial
from random import Random

from tests.simulation.application import ORDERED_HANDLERS, POSTING_HANDLERS, SOURCE, SimulatedEvent
from tests.simulation.faults import Fault
from tests.simulation.invariants import drain_and_check_invariants, sweep_and_check_progress
from tests.simulation.scaling import ScalingSimulator
from tests.simulation.simulator import Simulator
from tests.simulation.spool import SpoolingSimulator
from tests.simulation.steps import STEPPED_EVENT_TYPE, STEPPED_HANDLER_NAME
from tests.simulation.tenants import TenantSimulator

MAX_FAULTS = 8
"""Fewer than the retry delays, so that crashes alone cannot make a healthy event dead."""
MIN_STEPS, MAX_STEPS = 3, 8

COMMON_KINDS = (
    *["healthy"] * 3,
    *("ordered", "flaky", "deferred", "rejected", "unhandled", "timeout", "swallowed timeout"),
)
COMMON_STEPS = {
    "poll": 8,
    "wait": 3,
    "redeliver": 3,
    "replay": 1,
    "force replay": 0.5,
    "redrive": 1,
    "send invalid signature": 0.5,
    "pause": 0.2,
    "erase": 0.2,
    "discard": 0.2,
    "rename handler": 0.2,
}


@dataclass(frozen=True, kw_only=True)
class Profile:
    """Biases a schedule towards one feature, whose bugs need several related steps in sequence."""

    weight: float
    kinds: tuple[str, ...] = COMMON_KINDS
    min_events: int = 1
    simulator_class: type[Simulator] = Simulator
    initial_steps: tuple[tuple[str, ...], ...] = ((),)
    """One of these sequences follows the first delivery."""
    step_weights: dict[str, float] = field(default_factory=dict)
    """Overrides `COMMON_STEPS`."""
    fault_types: tuple[Fault, ...] = tuple(Fault)
    fault_rates: tuple[float, ...] = (0.05, 0.15, 0.3)
    """A schedule uses one of these as the probability of a fault at each fault point."""


PROFILES = {
    "general": Profile(weight=5),
    "archiving": Profile(weight=3),
    "ordering": Profile(
        weight=3,
        kinds=(
            "ordered",
            "ordered",
            "ordered timeout",
            "blocking timeout",
            "shipment",
            "shipment",
            "future dated",
        ),
        min_events=3,
        step_weights={"force replay": 2},
    ),
    "throttle": Profile(weight=1, kinds=("throttled",), min_events=2),
    "concurrency limit": Profile(weight=1, kinds=("limited",), min_events=2),
    "debounce": Profile(weight=1, kinds=("debounced",), min_events=2),
    "steps": Profile(
        weight=2,
        kinds=("stepped", "stepped", "large step"),
        initial_steps=((), ("poll",), ("erase during invocation",)),
        step_weights={"force replay": 2, "replay": 2, "erase": 0.5, "discard": 2},
    ),
    "tenants": Profile(
        weight=2,
        simulator_class=TenantSimulator,
        step_weights={"rotate secret": 2, "send invalid signature": 2, "pause": 1, "resume": 1, "erase": 1},
    ),
    "spool": Profile(
        weight=2, simulator_class=SpoolingSimulator, step_weights={"redeliver": 5, "erase": 1, "discard": 1}
    ),
    "due shards": Profile(
        weight=2,
        min_events=2,
        simulator_class=ScalingSimulator,
        initial_steps=((), ("change peak",), ("poll", "change peak")),
        step_weights={"change peak": 4, "wait": 5, "pause": 1, "resume": 1},
    ),
    "lock contention": Profile(
        weight=1,
        kinds=("ordered", "shipment"),
        min_events=2,
        initial_steps=(("poll",),),
        fault_types=(Fault.LOCK_CONFLICT,),
        fault_rates=(0.4,),
    ),
    "deploys": Profile(
        weight=3,
        kinds=("healthy", "flaky", "deferred", "rejected", "rejected while retrying", "timeout"),
        initial_steps=(("poll",), ("poll", "rename handler")),
        step_weights={"rename handler": 4, "toggle notify": 2, "toggle audit": 2, "rename source": 1.5},
    ),
    "pausing and erasure": Profile(
        weight=2,
        initial_steps=((), ("pause during invocation",), ("erase during invocation",)),
        step_weights={
            "pause": 1,
            "resume": 3,
            "erase": 1,
            "pause during invocation": 4,
            "erase during invocation": 3,
        },
    ),
    "recovery": Profile(
        weight=3,
        kinds=("rejected", "rejected", "rejected while retrying"),
        initial_steps=(
            ("poll",),
            ("poll", "discard", "force replay"),
            ("poll", "discard during bulk replay"),
        ),
        step_weights={"discard": 5, "force replay": 4, "discard during bulk replay": 2},
    ),
}
STEPS_AFTER_ARCHIVING = [*["replay with faults"] * 2, "force replay", "redeliver", "poll", "archive"]


def run_schedule(seed, trace=lambda line: None, profile_name=None):
    random = Random(seed)
    weights = [profile.weight for profile in PROFILES.values()]
    profile_name = profile_name or random.choices(list(PROFILES), weights)[0]
    profile = PROFILES[profile_name]
    fault_rate = random.choice(profile.fault_rates)
    trace(f"profile: {profile_name}")

    def choose_fault(index):
        point = simulator.injector.points[index]
        faults = [fault for fault in point.applicable_faults if fault in profile.fault_types]
        if faults and len(simulator.injector.injected) < MAX_FAULTS and random.random() < fault_rate:
            fault = random.choice(faults)
            trace(f"  {fault.name} at {point.name}")
            return fault
        return None

    events = generate_events(profile, random)
    steps = generate_steps(profile, len(events), random)
    with profile.simulator_class(choose_fault, seed) as simulator:
        delivery_count = 0
        for step in steps:
            event = events[delivery_count] if step == "deliver" else random.choice(events[:delivery_count])
            delivery_count += step == "deliver"
            trace(f"{step}: {event}")
            run_step(step, event, simulator, random)
        drain_and_check_invariants(simulator)
    return simulator


def generate_events(profile, random):
    return [
        SimulatedEvent(
            id=f"evt_{index}",
            kind=kind,
            cents=random.randint(1, 99_999),
            age_seconds=random.randint(0, 2),
            is_large=random.random() < 0.1,
            tenant=profile.simulator_class.tenant or "",
        )
        for index, kind in enumerate(random.choices(profile.kinds, k=random.randint(profile.min_events, 3)))
    ]


def generate_steps(profile, event_count, random):
    is_archiving = profile is PROFILES["archiving"]
    initial_steps = random.choice(profile.initial_steps)
    weights = COMMON_STEPS | profile.step_weights
    step_count = random.randint(MIN_STEPS, MAX_STEPS) - len(initial_steps) - 2 * is_archiving
    steps = ["deliver"] * (event_count - 1) + random.choices(list(weights), weights.values(), k=step_count)
    random.shuffle(steps)
    if is_archiving:
        steps += ["poll", "archive", *random.choices(STEPS_AFTER_ARCHIVING, k=random.randint(1, 3))]
    return ["deliver", *initial_steps, *steps]


def run_step(step, event, simulator, random):
    operator, release = simulator.operator, simulator.release
    match step:
        case "deliver" | "redeliver":
            simulator.send(event)
        case "send invalid signature":
            simulator.send_invalid_signature()
        case "rotate secret":
            simulator.rotate_secret()
        case "change peak":
            simulator.change_peak()
        case "poll":
            poll_unreliably(simulator, random)
        case "wait":
            simulator.clock.sleep(random.choice([2, 30, 125, 160, 1000]))
            sweep_and_check_progress(simulator)
        case "archive":
            simulator.archive()
        case "redrive":
            simulator.redrive()
        case "replay":
            operator.replay(event)
        case "force replay":
            names_by_type = ORDERED_HANDLERS | {STEPPED_EVENT_TYPE: STEPPED_HANDLER_NAME}
            operator.replay(event, force=(names_by_type.get(event.type, release.posting_handler),))
        case "replay with faults":
            operator.replay_with_faults(event)
        case "discard during bulk replay":
            operator.discard_during_bulk_replay(event)
        case "discard":
            operator.discard(event)
        case "pause":
            operator.pause()
        case "resume":
            operator.resume()
        case "erase":
            operator.erase(event)
        case "pause during invocation":
            simulator.interrupt_invocation(random.randint(1, 4), operator.pause)
            poll_unreliably(simulator, random)
        case "erase during invocation":
            simulator.interrupt_invocation(random.randint(1, 4), partial(operator.erase, event))
            poll_unreliably(simulator, random)
        case "rename handler":
            [name] = set(POSTING_HANDLERS) - {release.posting_handler}
            simulator.deploy(replace(release, posting_handler=name))
        case "toggle notify":
            simulator.deploy(replace(release, has_notify=not release.has_notify))
        case "toggle audit":
            simulator.deploy(replace(release, has_audit=not release.has_audit))
        case "rename source":
            simulator.deploy(replace(release, source="renamed" if release.source == SOURCE else SOURCE))
        case _:
            raise ValueError(f"unknown step {step!r}")


def poll_unreliably(simulator, random):
    """Receive one batch, and duplicate, drop, delay and reorder its messages."""
    simulator.clock.sleep(random.choice([0.001, 2, 7]))
    batch = []
    for message in simulator.functions.receive_messages():
        match random.choices(["deliver", "duplicate", "drop", "delay"], [7, 2, 1, 1])[0]:
            case "drop" if "death" not in message["Body"]:  # the sweeper cannot replace a redriven message
                simulator.functions.delete_messages([message])
            case "delay":  # as a new message: unlike SQS, moto cannot hide one that is 12 hours old
                simulator.functions.delete_messages([message])
                send_copy(simulator, message, delay_seconds=random.choice([1, 100, 500]))
            case action:
                batch.append(message)
                if action == "duplicate":
                    send_copy(simulator, message)
    if batch:
        simulator.functions.process_messages(random.sample(batch, len(batch)))


def send_copy(simulator, message, delay_seconds=0):
    simulator.aws.sqs.send_message(
        QueueUrl=simulator.resources.queue_url, MessageBody=message["Body"], DelaySeconds=delay_seconds
    )
