"""What an operator does during a schedule, and what each action permits the handlers to do afterwards."""

from collections import Counter
from contextlib import suppress

from hookwell.aws.clients import AWS_ERRORS
from hookwell.domain.constants import DAY
from hookwell.domain.keys import get_namespace
from hookwell.domain.record import Status
from hookwell.domain.transitions import list_sleeping_handlers
from hookwell.operations import Operations
from tests.simulation.application import SOURCE
from tests.simulation.faults import SimulatedCrash


class SimulatedOperator:
    def __init__(self, simulator):
        self._simulator, self._events = simulator, simulator.store.events
        self._operations = Operations(simulator.runtime)
        self.paused_at = None
        self.erased_at = {}
        """By event id."""
        self.discarded_ids = set()
        # These are keyed by event id and handler name.
        self.discarded_handlers = set()
        """Discarded, and not requested again since."""
        self.forced_counts = Counter()
        self.expected_runs = set()
        """Forced, and not started since."""

    def pause(self):
        self.paused_at = self.paused_at or self._simulator.clock.now()
        self._operations.pauses.pause(get_namespace(SOURCE, self._simulator.tenant))

    def resume(self):
        if self.paused_at:
            self.paused_at = None
            self._operations.pauses.resume(get_namespace(SOURCE, self._simulator.tenant))

    def erase(self, event):
        now = self._simulator.clock.now()
        # An archived event's line is removed by the privacy command, which has its own tests.
        if (record := self._events.get(event.key)) and not self._simulator.has_archived:
            self._events.erase(record, now + 1000 * DAY)
            self.erased_at.setdefault(event.id, now)

    def discard(self, event):
        """Discard the dead handlers of `event`, or else its sleeping ones."""
        if (record := self._events.get(event.key)) is None:
            return
        names = record.dead_handlers if record.has_failure else list_sleeping_handlers(record)
        write = self._events.cancel_sleeps if names and not record.has_failure else self._events.discard
        if write(record):
            self.discarded_ids.add(event.id)
            self.discarded_handlers |= {(event.id, name) for name in names}

    def replay(self, event, force=()):
        """Replay `event` without enqueuing it, as when the command's SQS call fails."""
        record = self._events.get(event.key)
        if not (record and (replayed := self._events.replay(record, force))):
            return
        for name, state in record.handlers.items():
            if force and name not in force and replayed.handlers.get(name, state) != state:
                self._simulator.violations.append(f"forcing {force} restarted {name} for {event.id}")
        self._permit_replay(record, force)
        for name in force:
            self.forced_counts[event.id, name] += 1
            self.expected_runs.add((event.id, name))

    def replay_with_faults(self, event):
        """Replay `event` with faults injected into the command's own AWS calls."""
        if record := self._events.get(event.key):
            self._permit_replay(record, ())
            with self._simulator.track_invocation(), suppress(SimulatedCrash, *AWS_ERRORS):
                self._simulator.get_runtime("command").store.events.replay(record)

    def discard_during_bulk_replay(self, event):
        """Plan a replay of the dead events, let another operator discard `event`, and confirm the plan."""
        records = [record for record in self._simulator.events() if record.has_failure]
        if records:
            plan = self._operations.planner.plan_replay(records)
            self.discard(event)
            self._operations.recovery.replay(plan)

    def _permit_replay(self, record, force):
        if force or record.status is Status.DISCARDED:
            self.discarded_handlers -= {(record.id, name) for name in force or record.handlers}
