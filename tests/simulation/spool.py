"""A simulator in which every request is spooled, as only large ones are in a deployment."""

from unittest.mock import patch

from tests.simulation.simulator import Simulator


class SpoolingSimulator(Simulator):
    def __enter__(self):
        super().__enter__()
        self.exit_stack.enter_context(patch("hookwell.ingest.receiver.MAX_UNSPOOLED_EVENTS", 0))
        return self
