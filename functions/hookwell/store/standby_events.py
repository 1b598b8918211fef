"""The events in a standby's table. No processor runs there, so each remains as ingest stored it."""

from collections.abc import Iterator
from typing import NamedTuple

from hookwell.domain.constants import OPEN_INDEX
from hookwell.domain.keys import EventKey, hash_parts
from hookwell.domain.record import IncomingEvent, Record
from hookwell.domain.transitions import MESSAGE_GRACE_SECONDS
from hookwell.domain.workers import Worker
from hookwell.store.due_shards import DueShards
from hookwell.store.index_reader import IndexReader
from hookwell.store.partitions import OpenPartition
from hookwell.store.payloads import UPLOAD_MARKER_PREFIX, PayloadStore
from hookwell.store.table import PRIMARY_ACTION, Table

PAGE_SIZE = 50
_ONLY_WORKER = Worker()


class StandbyEvent(NamedTuple):
    stored_at: float
    key: EventKey


class UploadMarker(NamedTuple):
    """A cleanup marker for `PayloadStore.delete_orphaned_upload`."""

    key: str


class StandbyEventStore:
    def __init__(self, table: Table, due_shards: DueShards, payloads: PayloadStore) -> None:
        self._table, self._due_shards, self._payloads = table, due_shards, payloads

    def iter_oldest_first(self, worker: Worker = _ONLY_WORKER) -> Iterator[StandbyEvent | UploadMarker]:
        """Yield `worker`'s share of the events and of the cleanup markers that are due, reading on demand."""
        # A key does not determine its shard, which depends on the shard count when it was stored. So the
        # workers divide the shards, and then, if they outnumber them, the keys within each.
        shard_count = self._due_shards.read_max_count()
        shards = range(worker.index % shard_count, shard_count, worker.count)
        reader_indexes = range(shards[0], worker.count, shard_count)
        # These partitions include unreadable events: they are dead, but their DLQ message is still due.
        partitions = [OpenPartition.DUE.get_key(shard) for shard in shards]
        for row in IndexReader(self._table, OPEN_INDEX, PAGE_SIZE).merge_partitions(partitions):
            if reader_indexes[int(hash_parts(row.item_key), 16) % len(reader_indexes)] != worker.index:
                continue
            if not row.item_key.startswith(UPLOAD_MARKER_PREFIX):
                yield StandbyEvent(float(row.sort_key) - MESSAGE_GRACE_SECONDS, EventKey.parse(row.item_key))
            elif float(row.sort_key) <= self._table.clock.now():
                yield UploadMarker(row.item_key)

    def to_incoming_event(self, record: Record) -> IncomingEvent:
        """Return the event that ingest made `record` from. This reads a large payload from S3."""
        return IncomingEvent(
            key=record.key,
            legacy_id=record.legacy_id,
            discriminator=record.discriminator,
            type=record.type,
            subject=record.subject,
            occurred_at=record.occurred_at,
            received_at=record.received_at,
            content=self._payloads.open(record),
            parse_error=record.timeline[0].error if record.timeline else None,
        )

    def remove(self, record: Record) -> None:
        """Delete an event that the primary table has. It needs no condition: a later copy is a duplicate."""
        if record.upload_id is None:
            self._table.delete(record.key)
            return
        # Delete the record first, or a crash would leave it without a body. The marker survives a crash.
        cleanup_actions = self._payloads.build_cleanup_actions(record)
        self._table.transact({PRIMARY_ACTION: self._table.build_delete_action(record.key), **cleanup_actions})
        self._payloads.delete_upload(record.key, record.upload_id)
