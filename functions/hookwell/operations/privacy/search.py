"""Searching the table, the uploads and the archive for one value, or for one tenant's events."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import batched

from botocore.exceptions import ClientError

from hookwell.aws.clients import get_error_code
from hookwell.domain.constants import SWEEP_INTERVAL_SECONDS, SWEEPER_TIMEOUT_SECONDS
from hookwell.domain.errors import OperationError
from hookwell.domain.keys import EventKey
from hookwell.domain.record import STEPS_OWNER_PREFIX, Content, Record
from hookwell.operations.privacy.readings import decode_payload
from hookwell.operations.privacy.value import Value
from hookwell.operations.views import NO_CONTENT
from hookwell.runtime import Runtime
from hookwell.store.archive_lines import from_line
from hookwell.store.attachments import AttachmentMarker
from hookwell.store.spool import SPOOL_GRACE_SECONDS, Chunk, count_spooled_events
from hookwell.store.table_scan import Upload

BATCH_SIZE = 16
ERRORS_FIELD = "errors"
SPOOL_TIMEOUT_SECONDS = SPOOL_GRACE_SECONDS + SWEEP_INTERVAL_SECONDS + SWEEPER_TIMEOUT_SECONDS


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One stored copy of an event that contains the value."""

    key: EventKey
    fields: frozenset[str]
    """Some of: id, type, subject, headers, payload, attachments, response, errors; or tenant."""
    record: Record | None
    """None for an upload or attachments that no record references."""
    content: Content | None
    upload: str | None = None
    part: str | None = None
    marker: AttachmentMarker | None = None


class Search:
    """Finds `value` in the events of `tenant` and `source`, or without a value all of those events."""

    def __init__(
        self, runtime: Runtime, value: Value | None, *, tenant: str | None = None, source: str | None = None
    ) -> None:
        if value is None and not tenant:
            raise OperationError("give a value to search for, or a tenant")
        self._tenant, self._source = tenant, source
        self._runtime, self._store, self._value = runtime, runtime.store, value
        self.parts: list[str] = []
        """The archive files that have been searched."""
        self._matched_keys, self._partial_keys = set[EventKey](), set[EventKey]()

    @property
    def partial_matches(self) -> list[EventKey]:
        """The events that have the value only inside a longer one."""
        return sorted(self._partial_keys - self._matched_keys)

    def iter_findings(
        self, on_progress: Callable[[int], object] = lambda examined_count: None
    ) -> Iterator[Finding]:
        """Yield every copy that contains the value, calling `on_progress` with the number examined.

        Raises:
            OperationError: Spooled events, which cannot be searched, were not stored in time.
        """
        self._wait_for_spool()
        # Scan the table first: an event is archived before it leaves the table, so none is missed.
        examined_count = 0
        for batch in batched(self._store.scan_table(), BATCH_SIZE, strict=False):
            yield from filter(None, self._runtime.executor.map(self._search_item, batch))
            on_progress(examined_count := examined_count + len(batch))
        self.parts = self._store.archive.list_files()
        for part in self.parts:
            lines = self._store.archive.read_lines(part)
            for archived in map(from_line, lines):
                record, content = archived.record, archived.content
                if fields := self.find_matching_fields(record.key, record, content):
                    yield Finding(key=record.key, fields=fields, record=record, content=content, part=part)
            on_progress(examined_count := examined_count + len(lines))

    def find_matching_fields(
        self, key: EventKey, record: Record | None, content: Content | None
    ) -> frozenset[str]:
        """Return the names of the fields of this copy of the event that contain the value."""
        if not self._is_in_scope(key):
            return frozenset()
        if self._value is None:
            return frozenset(["tenant"])
        texts = {"id": key.id}
        if record:
            errors = (text for entry in record.timeline for text in (entry.error, entry.traceback) if text)
            texts |= {"type": record.type, "subject": record.subject or "", ERRORS_FIELD: "\0".join(errors)}
        if record and record.response:
            texts["response"] = "\0".join([record.response.body, *record.response.headers.values()])
        if content:
            headers = (text for header in content.headers.items() for text in header)
            texts |= {"headers": "\0".join(headers), "payload": decode_payload(content.payload)}
            texts["attachments"] = "\0".join(
                f"{attachment.name}\0{attachment.value}"
                for owned in content.attachments.values()
                for attachment in owned
            )
        results = {name: self._value.search(text) for name, text in texts.items()}
        if True in results.values():
            self._matched_keys.add(key)
        elif False in results.values():
            self._partial_keys.add(key)
        return frozenset(name for name, is_match in results.items() if is_match)

    def _wait_for_spool(self) -> None:
        """Return once the events that are in the spool now have their records."""
        spool, clock = self._store.spool, self._runtime.clock
        deadline = clock.now() + SPOOL_TIMEOUT_SECONDS
        chunks = {chunk for chunk in spool.list_chunks() if self._source in (None, chunk.source)}
        while chunks:
            if clock.now() > deadline:
                raise OperationError(
                    f"events of large requests have no record yet, and cannot be searched: "
                    f"{count_spooled_events(chunks):,}; run this again once `hookwell doctor` finds none"
                )
            clock.sleep(1)
            chunks &= spool.list_chunks().keys()

    def _is_in_scope(self, key: EventKey) -> bool:
        return self._tenant in (None, key.tenant) and self._source in (None, key.source)

    def _search_item(self, item: Record | Upload | AttachmentMarker | Chunk) -> Finding | None:
        if isinstance(item, Chunk):  # its request arrived after the search began
            return None
        if isinstance(item, AttachmentMarker):
            return self._search_unlisted_attachments(item)
        if not self._is_in_scope(item.key):
            return None
        if isinstance(item, Record):
            record, upload = item, item.upload_id
        elif (owner := self._store.events.get(item.key)) and owner.upload_id == item.name:
            record, upload = owner, owner.upload_id  # possibly stored after the scan passed its key
        else:
            record, upload = None, item.name
        if upload:
            content = self._read_upload(item.key, upload)
        else:
            content = self._store.payloads.open(record) if record and record.compressed_content else None
        if record and record.attachment_ids:
            content = replace(content or NO_CONTENT, attachments=self._store.attachments.open(record))
        if not (fields := self.find_matching_fields(item.key, record, content)):
            return None
        return Finding(key=item.key, fields=fields, record=record, content=content, upload=upload)

    def _search_unlisted_attachments(self, marker: AttachmentMarker) -> Finding | None:
        """Search the step results that archiving or a forced replay has left for the sweeper to delete."""
        store = self._store.attachments
        attachments = store.open_ids(marker.key, {STEPS_OWNER_PREFIX: store.list_unlisted_ids(marker)})
        content = replace(NO_CONTENT, attachments=attachments)
        if not (attachments and (fields := self.find_matching_fields(marker.key, None, content))):
            return None
        return Finding(key=marker.key, fields=fields, record=None, content=content, marker=marker)

    def _read_upload(self, key: EventKey, upload: str) -> Content | None:
        try:
            return self._store.payloads.open_upload(key, upload)
        except ClientError as error:
            if get_error_code(error) != "NoSuchKey":
                raise
            return None
