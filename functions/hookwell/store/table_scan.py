"""A full table scan, which finds events of every source and status."""

from collections.abc import Iterator
from dataclasses import dataclass

from hookwell.domain.constants import TABLE_KEY
from hookwell.domain.keys import EventKey
from hookwell.domain.record import Record
from hookwell.store.attachments import ATTACHMENT_MARKER_PREFIX, AttachmentMarker, to_attachment_marker
from hookwell.store.items import to_record
from hookwell.store.payloads import UPLOAD_MARKER_PREFIX, parse_marker_key
from hookwell.store.spool import CHUNK_PREFIX, Chunk
from hookwell.store.table import Table


@dataclass(frozen=True)
class Upload:
    """An S3 object that its event's record may not reference. Every such object has a cleanup marker."""

    key: EventKey
    name: str


def scan_table(table: Table) -> Iterator[Record | Upload | AttachmentMarker | Chunk]:
    """Yield every record and spooled chunk, and what every cleanup marker names, from consistent reads."""
    for item in table.scan_items(ConsistentRead=True):
        if (key := item[TABLE_KEY]["S"]).startswith(UPLOAD_MARKER_PREFIX):
            yield Upload(*parse_marker_key(key))
        elif key.startswith(ATTACHMENT_MARKER_PREFIX):
            yield to_attachment_marker(item)
        elif key.startswith(CHUNK_PREFIX):
            yield Chunk.from_key(key)
        elif not key.startswith("_"):
            yield to_record(item)
