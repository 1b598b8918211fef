"""A simulated responder, its invariants and its random schedules."""

from collections import defaultdict
from dataclasses import replace
from random import Random
from typing import override

from hookwell.local.lambda_events import build_http_api_event
from tests.simulation.application import SENSITIVE_TEXT, SOURCE
from tests.simulation.simulator import MAX_NESTED_INVOCATIONS, Simulator

TYPE = "issuing_authorization.request"
MAX_FAULTS = 6


class ResponderSimulator(Simulator):
    """Its responder never returns the same value twice. The event's id selects how it behaves."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.authorizations, self.call_ids = {}, []
        self.sent_bodies, self.bodies_in_handlers = defaultdict(set), defaultdict(set)

    @override
    def create_initial_app(self):
        app = super().create_initial_app()
        app.respond(SOURCE, TYPE, name="authorize", fallback={"approved": False})(self._authorize)
        app.on(SOURCE, TYPE, name="record_decision")(self._record_decision)
        self.settings = replace(self.settings, responders=[app.responders["authorize"].to_spec()])
        return app

    def request_authorization(self, event_id):
        request = self.authorizations.setdefault(event_id, self.compose(SOURCE, TYPE, id=event_id))
        reply = self.functions.ingest(build_http_api_event(SOURCE, self.sign(SOURCE, request)))
        if reply and reply.status != 503:
            self.sent_bodies[event_id].add(reply.body)

    @override
    def run_other_invocations(self, outlasts_lease=False):
        if not (outlasts_lease or self.has_max_nested_invocations):
            self.request_authorization(self.random.choice(list(self.authorizations)))
        super().run_other_invocations(outlasts_lease)

    @property
    def has_max_nested_invocations(self):
        return len(self._call_stack) > MAX_NESTED_INVOCATIONS

    def _authorize(self, event):
        self.call_ids.append(event.id)
        self.injector.enter_handler("authorize")
        if event.id.startswith("failing"):
            raise ConnectionError(SENSITIVE_TEXT)
        if event.id.startswith("late"):
            self.clock.sleep(2)
        return {"approved": True, "amount": len(self.call_ids)}

    def _record_decision(self, event):
        self.injector.enter_handler("record_decision")
        self.bodies_in_handlers[event.id].add(event.response.body)


def drain_and_check_responses(simulator):
    simulator.injects_faults = False
    acknowledged_ids = set(simulator.sent_bodies)
    simulator.drain()
    assert acknowledged_ids <= simulator.bodies_in_handlers.keys(), "an event's handler did not run"
    for event_id in simulator.authorizations:
        simulator.request_authorization(event_id)
    simulator.drain()
    for record in simulator.events():
        bodies = simulator.sent_bodies[record.id] | simulator.bodies_in_handlers[record.id]
        assert bodies == {record.response.body}, f"{record.id} has different responses: {bodies}"
        assert record.status == "completed"
    assert len(set(simulator.call_ids)) == len(simulator.call_ids), "a responder ran twice for one event"
    assert SENSITIVE_TEXT not in simulator.log.getvalue()


def run_responder_schedule(seed):
    random = Random(seed)

    def choose_fault(index):
        if len(simulator.injector.injected) < MAX_FAULTS and random.random() < 0.3:
            return random.choice(simulator.injector.points[index].applicable_faults)
        return None

    with ResponderSimulator(choose_fault, seed) as simulator:
        for _ in range(5):
            simulator.request_authorization(random.choice(["healthy 1", "healthy 2", "failing", "late"]))
            simulator.clock.sleep(random.choice([0, 0, 2]))
            if random.random() < 0.3:
                simulator.process()
        drain_and_check_responses(simulator)
    return simulator
