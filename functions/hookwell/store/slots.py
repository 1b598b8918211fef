"""The slots of throttles and concurrency limits.

A limit of N has N slots, each an expiring lock on an item of its own. The locks alone enforce the limit.
So that events need not poll for them, each slot also has a schedule, in which an event reserves a start time.
"""

from dataclasses import dataclass
from typing import Literal

from hookwell.domain.record import StartReservation
from hookwell.store.expiring_lock import ExpiringLock
from hookwell.store.items import FORMAT_VERSION, Item, to_number_attribute
from hookwell.store.table import ConditionFailedError, Table

CONCURRENCY_SLOT_PREFIX = "_concurrency#"
RETENTION_SECONDS = 86_400

_KEY_PREFIXES = {"throttle": "_throttle#", "concurrency": CONCURRENCY_SLOT_PREFIX, "subject": "_schedule#"}
_IS_SCHEDULE_EMPTY = "attribute_not_exists(#planned) OR #planned <= :earliest"


@dataclass(frozen=True, kw_only=True)
class SlotGroup:
    """The slots of one limit, for one value of its key."""

    kind: Literal["throttle", "concurrency", "subject"]
    """A subject has only a schedule here. Writing it to its lock's item would cancel transactions."""
    key_hash: str
    slot_count: int
    default_interval: float
    """Seconds between two reservations of one slot, until a release stores a measured interval."""

    def get_item_key(self, slot: int | None = None) -> str:
        key = f"{_KEY_PREFIXES[self.kind]}{self.key_hash}"
        return key if slot is None else f"{key}#{slot % self.slot_count}"  # a deploy can lower the count


@dataclass(frozen=True)
class SlotLock:
    lock: ExpiringLock

    @property
    def interval(self) -> float | None:
        return get_interval(self.lock.item)

    def release(self, interval: float | None) -> None:
        """Unlock the slot. With `interval`, space its future reservations that many seconds apart."""
        self.lock.release(serialize_interval(interval))


class SlotStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    def reserve_start(self, group: SlotGroup, earliest: float) -> StartReservation:
        """Reserve the next slot's first free start time, at or after the timestamp `earliest`.

        A repeated or abandoned reservation only leaves a gap in the schedule.
        """
        slot = self._choose_slot(group)
        values = {
            ":earliest": to_number_attribute(earliest),
            ":interval": to_number_attribute(group.default_interval),
            ":retention": to_number_attribute(RETENTION_SECONDS),
            ":format": to_number_attribute(FORMAT_VERSION),
        }

        def append_at(start: str, **condition: str) -> Item:
            return self._table.update(
                group.get_item_key(slot),
                UpdateExpression=f"SET #planned = {start} + if_not_exists(#interval, :interval), "
                f"#expires = {start} + :retention, #v = if_not_exists(#v, :format)",
                ExpressionAttributeValues=values,
                ReturnValues="ALL_NEW",
                **condition,
            )

        try:
            append_at(":earliest", ConditionExpression=_IS_SCHEDULE_EMPTY)
        except ConditionFailedError:
            item = append_at("if_not_exists(#planned, :earliest)")
            interval = get_interval(item) or group.default_interval
            return StartReservation(slot, round(float(item["planned"]["N"]) - interval, 3))
        return StartReservation(slot, round(earliest, 3))

    def acquire(
        self, group: SlotGroup, slot: int, until: float, since: float | None = None
    ) -> SlotLock | None:
        """Lock `slot` between these timestamps, by default from now. Return None if it has another owner."""
        lock = ExpiringLock.acquire(self._table, group.get_item_key(slot), until, since=since)
        return SlotLock(lock) if lock else None

    def read_lock_expiry(self, group: SlotGroup, slot: int) -> float:
        """Return the timestamp at which the lock of `slot` expires, or 0 if it is free."""
        item = self._table.get(group.get_item_key(slot)) or {}
        return float(item.get("until", {"N": 0})["N"])

    def _choose_slot(self, group: SlotGroup) -> int:
        """Return the slots in rotation. A random choice would make events wait while other slots are free."""
        if group.slot_count == 1:
            return 0
        item = self._table.update(
            group.get_item_key(),
            UpdateExpression="SET #v = :format, #expires = :expires ADD #tickets :one",
            ExpressionAttributeValues={
                ":format": to_number_attribute(FORMAT_VERSION),
                ":expires": to_number_attribute(round(self._table.clock.now()) + RETENTION_SECONDS),
                ":one": to_number_attribute(1),
            },
            ReturnValues="UPDATED_NEW",
        )
        return int(item["tickets"]["N"]) % group.slot_count


def get_interval(item: Item) -> float | None:
    """Return the seconds for which the lock `item` is typically held, if a release has stored them."""
    return float(item["interval"]["N"]) if "interval" in item else None


def serialize_interval(interval: float | None) -> Item:
    return {"interval": to_number_attribute(interval)} if interval else {}
