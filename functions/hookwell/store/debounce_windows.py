"""For each debounced handler and subject: the newest events to arrive and to start, and the open window."""

from contextlib import suppress

from hookwell.domain.keys import hash_parts
from hookwell.domain.record import Record
from hookwell.store.items import FORMAT_VERSION, to_number_attribute, to_string_attribute
from hookwell.store.table import ConditionFailedError, Table

RETENTION_SECONDS = 45 * 86_400
"""Longer than a provider retries, so that a late copy of an older event is still superseded."""

IS_NEWEST = "attribute_not_exists(#newest) OR #newest <= :rank"


class DebounceWindowStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    @staticmethod
    def get_window_name(namespace: str, handler_name: str, subject: str) -> str:
        return f"_debounce#{hash_parts(namespace, handler_name, subject)}"

    def join_window(self, name: str, record: Record, event_time: float) -> float | None:
        """Record the event as the newest, and return when the window opened. Return None if it is not."""
        now = self._table.clock.now()
        try:
            item = self._table.update(
                name,
                UpdateExpression="SET #newest = :rank, #opened = if_not_exists(#opened, :now), "
                "#expires = :expires, #v = :format",
                ConditionExpression=IS_NEWEST,
                ExpressionAttributeValues={
                    ":rank": to_string_attribute(_compute_rank(record, event_time)),
                    ":now": to_number_attribute(now),
                    ":expires": to_number_attribute(round(now) + RETENTION_SECONDS),
                    ":format": to_number_attribute(FORMAT_VERSION),
                },
                ReturnValues="ALL_NEW",
            )
        except ConditionFailedError:
            return None
        return float(item["opened"]["N"])

    def has_newer_event(self, name: str, record: Record, event_time: float) -> bool:
        """Return whether a newer event has joined the window, without joining it."""
        item = self._table.get(name) or {}
        return bool(item.get("newest", {"S": ""})["S"] > _compute_rank(record, event_time))

    def close_window(self, name: str, opened_at: float) -> None:
        """End the window that opened at `opened_at`, so that the next event opens a new one."""
        with suppress(ConditionFailedError):
            self._table.update(
                name,
                UpdateExpression="REMOVE #opened",
                ConditionExpression="#opened = :opened",
                ExpressionAttributeValues={":opened": to_number_attribute(opened_at)},
            )

    def record_start(self, name: str, record: Record, event_time: float) -> bool:
        """Record that the event starts, and return True. Return False if a newer event has started."""
        try:
            self._table.update(
                name,
                UpdateExpression="SET #started = :rank, #expires = :expires, #v = :format",
                ConditionExpression="attribute_not_exists(#started) OR #started <= :rank",
                ExpressionAttributeValues={
                    ":rank": to_string_attribute(_compute_rank(record, event_time)),
                    ":expires": to_number_attribute(round(self._table.clock.now()) + RETENTION_SECONDS),
                    ":format": to_number_attribute(FORMAT_VERSION),
                },
            )
        except ConditionFailedError:
            return False
        return True


def _compute_rank(record: Record, event_time: float) -> str:
    # Fixed-width text sorts as the numbers do. The hash breaks the last tie.
    return f"{max(event_time, 0):020.6f} {record.received_at:017.3f} {hash_parts(record.id)}"
