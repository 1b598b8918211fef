"""The limits and counts that `peak_events_per_second` determines. docs/how-to/scaling.md explains each."""

import math
from dataclasses import dataclass
from itertools import count

from hookwell.config.section import Section
from hookwell.domain.constants import OPEN_INDEX, Index
from hookwell.domain.keys import SHARD_COUNT

MAX_EVENTS_PER_SECOND = 10_000

# Events a second. The functions' rates derive from docs/reference/performance.md.
_INGEST_EXECUTION_RATE = 10  # Lambda allows ten requests a second for each unit of concurrency
_PROCESSOR_INSTANCE_RATE = 100
SWEEPER_RATE, ARCHIVER_RATE, RELAY_RATE = 320, 250, 70  # for one worker, averaged over its schedule
_ARCHIVER_RUNNING_RATE = 450
_DUE_SHARD_RATE = 250  # half of a partition key's 1,000 write units, which leaves the rest for retries

# Write units for one event.
_TABLE_UNITS, _ARCHIVING_UNITS, _OPEN_INDEX_UNITS = 6, 2, 2

_ACCOUNT_BURST_LIMIT = 5000  # API Gateway's, which a customer cannot change


@dataclass(frozen=True)
class Capacity:
    events_per_second: int

    @property
    def source_limits(self) -> dict[str, int]:
        """Each source gets the whole rate, because its share of the events is unknown."""
        burst_limit = min(2 * self.events_per_second, _ACCOUNT_BURST_LIMIT)
        return {"rate_limit": self.events_per_second, "burst_limit": burst_limit}

    @property
    def lane_limits(self) -> dict[str, int]:
        return {"max_instances": self._count_units(_PROCESSOR_INSTANCE_RATE)}

    @property
    def ingest_executions(self) -> int:
        return self._count_units(_INGEST_EXECUTION_RATE)

    @property
    def due_shard_factor(self) -> int:
        """New events are spread over this multiple of `SHARD_COUNT` in the `open` index."""
        return self._count_units(_DUE_SHARD_RATE * SHARD_COUNT)

    @property
    def sweeper_count(self) -> int:
        return _round_up_worker_count(self._count_units(SWEEPER_RATE), self.due_shard_factor * SHARD_COUNT)

    @property
    def archiver_count(self) -> int:
        return _round_up_worker_count(self._count_units(ARCHIVER_RATE), SHARD_COUNT)

    @property
    def relay_count(self) -> int:
        """For a standby. Together they move the events of an outage back within that outage's duration."""
        return _round_up_worker_count(self._count_units(RELAY_RATE), self.due_shard_factor * SHARD_COUNT)

    @property
    def table_write_units(self) -> int:
        """Write units a second, if every archiver runs during the peak."""
        archiving_units = self.archiver_count * _ARCHIVER_RUNNING_RATE * _ARCHIVING_UNITS
        return self.events_per_second * _TABLE_UNITS + archiving_units

    def compute_index_write_units(self, index: Index) -> int:
        return self.events_per_second * (_OPEN_INDEX_UNITS if index == OPEN_INDEX else 1)

    def _count_units(self, events_per_second_per_unit: int) -> int:
        return max(1, math.ceil(self.events_per_second / events_per_second_per_unit))


def raise_defaults[T: Section](section: T, limits: dict[str, int]) -> T:
    """Return a copy of `section` in which each field of `limits` that is not explicit is at least that."""
    names = limits.keys() - section.model_fields_set
    return section.model_copy(update={name: max(limits[name], getattr(section, name)) for name in names})


def _round_up_worker_count(min_count: int, shard_count: int) -> int:
    """Return a divisor or a multiple of `shard_count`, so that the workers have equal shares."""
    return next(value for value in count(min_count) if shard_count % value == 0 or value % shard_count == 0)
