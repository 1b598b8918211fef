"""For each subject: a lock, and a watermark, which is the time of the newest event that has been applied."""

from dataclasses import dataclass

from hookwell.domain.keys import EventKey, hash_parts
from hookwell.store.expiring_lock import ExpiringLock
from hookwell.store.items import Item, to_number_attribute
from hookwell.store.slots import get_interval, serialize_interval
from hookwell.store.table import Table

SUBJECT_LOCK_PREFIX = "_order#"
MAX_CLOCK_SKEW_SECONDS = 300
"""A time that is further in the future is wrong, and as a watermark would make every later event stale."""


@dataclass(frozen=True, kw_only=True)
class SubjectLock:
    """One event's lock on a subject. The write that records the handler's outcome releases it."""

    lock: ExpiringLock
    stale: bool
    """A newer event has been applied."""
    tied: bool
    """Another event with the same `occurred_at` has been applied."""
    watermark_attributes: Item
    """What to write if this event is applied. Empty if the watermark does not change."""

    @property
    def interval(self) -> float | None:
        return get_interval(self.lock.item)

    def build_release_action(self, *, applied: bool, interval: float | None = None) -> Item:
        """Return the action that unlocks the subject and, if `applied`, advances its watermark."""
        return self.lock.build_release_action(self._build_attributes(applied, interval))

    def release(self, *, applied: bool, interval: float | None = None) -> None:
        """Do the same outside a transaction, unless the lock has another owner by now."""
        self.lock.release(self._build_attributes(applied, interval))

    def _build_attributes(self, applied: bool, interval: float | None) -> Item:
        return (self.watermark_attributes if applied else {}) | serialize_interval(interval)


class SubjectLockStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    @staticmethod
    def get_lock_name(source: str, group: str, subject: str) -> str:
        return SUBJECT_LOCK_PREFIX + hash_parts(source, group, subject)

    def acquire_lock(
        self, lock_name: str, event_key: EventKey, occurred_at: float | None, until: float
    ) -> SubjectLock | None:
        """Lock the subject up to the timestamp `until`. Return None if another event has locked it."""
        if (lock := ExpiringLock.acquire(self._table, lock_name, until)) is None:
            return None
        if occurred_at is None:
            return SubjectLock(lock=lock, stale=False, tied=False, watermark_attributes={})
        watermark = float(lock.item.get("newest", {"N": -1})["N"])
        if watermark > self._table.clock.now() + MAX_CLOCK_SKEW_SECONDS:
            watermark = -1
        if occurred_at < watermark:
            return SubjectLock(lock=lock, stale=True, tied=False, watermark_attributes={})
        own_hash = hash_parts(event_key.id)
        applied_hashes = lock.item.get("applied", {}).get("SS", []) if occurred_at == watermark else []
        other_hashes = [id_hash for id_hash in applied_hashes if id_hash != own_hash]
        # Two hashes are enough to detect a tie: at least one differs from that of any later caller.
        attributes = {
            "newest": to_number_attribute(occurred_at),
            "applied": {"SS": [own_hash, *other_hashes[:1]]},
        }
        return SubjectLock(lock=lock, stale=False, tied=bool(other_hashes), watermark_attributes=attributes)

    def read_interval(self, lock_name: str) -> float | None:
        """Return the seconds for which the subject is typically locked, if a release has stored them."""
        return get_interval(self._table.get(lock_name) or {})
