"""A stack whose `peak_events_per_second` changes while events are unfinished."""

from dataclasses import replace
from typing import override

from hookwell.domain.workers import Worker
from tests.simulation.simulator import Simulator

SHARD_FACTORS = (1, 2, 3)


class ScalingSimulator(Simulator):
    """Starts with the most `due` shards, and has one sweeper for each. The operator has no setting."""

    def __enter__(self):
        super().__enter__()
        self._deploy_shard_factor(max(SHARD_FACTORS))
        return self

    def change_peak(self):
        factors = [factor for factor in SHARD_FACTORS if factor != self.settings.due_shard_factor]
        self._deploy_shard_factor(self.random.choice(factors))

    @override
    def start_functions(self, *arguments):
        functions, count = super().start_functions(*arguments), self.settings.due_shard_factor
        sweep = functions.sweep

        def run_sweepers():
            for index in self.random.sample(range(count), count):
                sweep(Worker(index, count))

        functions.sweep = run_sweepers
        return functions

    def _deploy_shard_factor(self, factor):
        self._initial_settings = replace(self._initial_settings, due_shard_factor=factor)
        self.deploy(self.release)
