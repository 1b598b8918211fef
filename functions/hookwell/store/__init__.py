"""The DynamoDB table, the large payloads and the archive. No other package knows the stored format."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from hookwell.aws.clients import AwsClients
from hookwell.aws.concurrency import ConcurrentExecutor
from hookwell.config.resources import Resources
from hookwell.domain.clock import Clock
from hookwell.domain.constants import OFFER_KEY_NAME
from hookwell.domain.keys import SHARD_COUNT
from hookwell.domain.record import Content, Record
from hookwell.store.attachments import AttachmentMarker, AttachmentStore
from hookwell.store.due_shards import DueShards
from hookwell.store.events import EventStore
from hookwell.store.payloads import PayloadStore
from hookwell.store.signature_bindings import SignatureBindingStore
from hookwell.store.table import Table

if TYPE_CHECKING:
    from hookwell.store.archive import Archive
    from hookwell.store.archive_candidates import ArchiveCandidateIndex
    from hookwell.store.archive_lock import ArchiveLock
    from hookwell.store.debounce_windows import DebounceWindowStore
    from hookwell.store.due_index import DueEventIndex
    from hookwell.store.event_index import EventIndex
    from hookwell.store.offered_secrets import OfferedSecretStore
    from hookwell.store.pauses import PauseStore
    from hookwell.store.probe import Probe
    from hookwell.store.slots import SlotStore
    from hookwell.store.spool import Chunk, Spool
    from hookwell.store.standby_events import StandbyEventStore
    from hookwell.store.subject_locks import SubjectLockStore
    from hookwell.store.table_scan import Upload


class Store:
    """The entry point to all stored data. What ingest does not need is imported on first use.

    Args:
        shards: The number of partitions in each sharded index.
        due_shard_factor: New events are spread over this multiple of `shards` in the `open` index.
        executor: Runs the reads of several partitions. Without one they are sequential.
    """

    def __init__(
        self,
        aws: AwsClients,
        resources: Resources,
        clock: Clock,
        *,
        shards: int = SHARD_COUNT,
        due_shard_factor: int = 1,
        executor: ConcurrentExecutor | None = None,
    ) -> None:
        self._aws, self._resources, self._bucket = aws, resources, resources.bucket
        self._executor = executor or ConcurrentExecutor(1)
        self.table = Table(aws, resources.table, clock, shards)
        """Raw items, for this package, tests and benchmarks only."""
        self.due_shards = DueShards(self.table, due_shard_factor)
        self.payloads = PayloadStore(self.table, aws, resources.bucket)
        self.attachments = AttachmentStore(self.table, aws, resources.bucket)
        self.events = EventStore(
            self.table,
            self.due_shards,
            self.payloads,
            self.attachments,
            lambda record: self.archive.open_current(record),
        )
        self.signature_bindings = SignatureBindingStore(self.table)

    @cached_property
    def offered_secrets(self) -> OfferedSecretStore:
        from hookwell.store.offered_secrets import OfferedSecretStore

        return OfferedSecretStore(self.table, self._aws, self._resources.get_secret_name(OFFER_KEY_NAME))

    @cached_property
    def pauses(self) -> PauseStore:
        from hookwell.store.pauses import PauseStore

        return PauseStore(self.table)

    @cached_property
    def subject_locks(self) -> SubjectLockStore:
        from hookwell.store.subject_locks import SubjectLockStore

        return SubjectLockStore(self.table)

    @cached_property
    def slots(self) -> SlotStore:
        from hookwell.store.slots import SlotStore

        return SlotStore(self.table)

    @cached_property
    def debounce_windows(self) -> DebounceWindowStore:
        from hookwell.store.debounce_windows import DebounceWindowStore

        return DebounceWindowStore(self.table)

    @cached_property
    def due_index(self) -> DueEventIndex:
        from hookwell.store.due_index import DueEventIndex

        return DueEventIndex(self.table)

    @cached_property
    def event_index(self) -> EventIndex:
        from hookwell.store.event_index import EventIndex

        return EventIndex(self.table, self.due_shards, self._executor)

    @cached_property
    def archive(self) -> Archive:
        from hookwell.store.archive import Archive

        return Archive(self.table, self._aws, self._bucket)

    @cached_property
    def archive_lock(self) -> ArchiveLock:
        from hookwell.store.archive_lock import ArchiveLock

        return ArchiveLock(self.table)

    @cached_property
    def archive_candidates(self) -> ArchiveCandidateIndex:
        from hookwell.store.archive_candidates import ArchiveCandidateIndex

        return ArchiveCandidateIndex(self.table)

    @cached_property
    def standby_events(self) -> StandbyEventStore:
        from hookwell.store.standby_events import StandbyEventStore

        return StandbyEventStore(self.table, self.due_shards, self.payloads)

    @cached_property
    def spool(self) -> Spool:
        from hookwell.store.spool import Spool

        return Spool(self.table, self._executor)

    @cached_property
    def probe(self) -> Probe:
        from hookwell.store.probe import Probe

        return Probe(self.table, self._bucket)

    def open_content(self, record: Record) -> Content:
        """Return the content, with its attachments, of an event that is neither archived nor erased."""
        return replace(self.payloads.open(record), attachments=self.attachments.open(record))

    def scan_table(self) -> Iterator[Record | Upload | AttachmentMarker | Chunk]:
        """Yield every record and spooled chunk, and what every cleanup marker names, from a full scan."""
        from hookwell.store.table_scan import scan_table

        return scan_table(self.table)

    def expire_leases(self) -> None:
        """Expire every event lease and subject lock. Safe only while no processor is running."""
        from hookwell.store.lease_expiry import expire_leases

        expire_leases(self.table)
