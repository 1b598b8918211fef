"""The archive: gzipped JSON Lines files in S3, under a key prefix for each source and day.

The table remains the source of truth. An event's record names the file that contains it. Any other line
for that event is an older copy, left by a crash or written before a replay.
"""

import gzip
from collections.abc import Iterator, Sequence
from functools import lru_cache
from threading import Lock

from botocore.exceptions import ClientError

from hookwell.aws.clients import AwsClients, get_error_code
from hookwell.domain.constants import OPEN_INDEX
from hookwell.domain.keys import EventKey, generate_token
from hookwell.domain.record import Record
from hookwell.store.archive_lines import ArchivedEvent, from_line
from hookwell.store.archive_names import get_archive_file_name
from hookwell.store.index_reader import IndexReader
from hookwell.store.items import FORMAT_VERSION, to_key, to_number_attribute, to_string_attribute
from hookwell.store.table import Table

ARCHIVE_PREFIX = "archive/"
MAX_CACHED_FILES = 16
"""Searches and replays read events in time order, and therefore one file after another."""
CACHE_SECONDS = 60

_REWRITE_MARKER_PREFIX = "_rewritten#"
"""Also the partition of these markers in the `open` index."""


class Archive:
    """A file's name is its S3 key without `ARCHIVE_PREFIX`."""

    def __init__(self, table: Table, aws: AwsClients, bucket: str) -> None:
        self._table, self._aws, self._bucket = table, aws, bucket
        self._read_cached_events = lru_cache(MAX_CACHED_FILES)(self._read_events)
        self._cache_lock = Lock()

    def create_file(self, record: Record, lines: Sequence[bytes]) -> str:
        """Write `lines` to a new file for the source and day of `record`, and return the file's id."""
        file_id = generate_token()
        self._write_file(get_archive_file_name(record, file_id), lines)
        return file_id

    def open(self, record: Record) -> ArchivedEvent | None:
        """Return the archived event as it was up to `CACHE_SECONDS` ago, or None if it has expired."""
        return self._find_event(record, self._table.clock.now() // CACHE_SECONDS)

    def open_current(self, record: Record) -> ArchivedEvent | None:
        """Like `open`, but never stale, so that restoring the event to the table cannot undo an erasure."""
        try:
            response = self._aws.s3.head_object(
                Bucket=self._bucket, Key=f"{ARCHIVE_PREFIX}{record.archive_file}"
            )
        except ClientError as error:
            if get_error_code(error) != "404":
                raise
            return None
        return self._find_event(record, response["ETag"])

    def list_files(self) -> list[str]:
        pages = self._aws.s3.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=ARCHIVE_PREFIX
        )
        keys = (summary["Key"] for page in pages for summary in page.get("Contents", ()))
        return [key.removeprefix(ARCHIVE_PREFIX) for key in keys if key.endswith(".jsonl.gz")]

    def read_lines(self, file_name: str) -> list[bytes]:
        """Return the file's lines, or an empty list if it has expired."""
        try:
            response = self._aws.s3.get_object(Bucket=self._bucket, Key=ARCHIVE_PREFIX + file_name)
        except ClientError as error:
            if get_error_code(error) != "NoSuchKey":
                raise
            return []
        return gzip.decompress(response["Body"].read()).splitlines()

    def rewrite(self, file_name: str, lines: Sequence[bytes], archived_at: float) -> None:
        """Replace the file's lines, or delete it if there are none. The caller must own the archive lock."""
        if lines:
            # S3 counts an object's age from its last write, so the archiver has to expire this one itself.
            marker = to_key(_REWRITE_MARKER_PREFIX + file_name) | {
                "v": to_number_attribute(FORMAT_VERSION),
                "open": to_string_attribute(_REWRITE_MARKER_PREFIX),
                "check": to_number_attribute(archived_at),
            }
            self._table.put(marker)
            self._write_file(file_name, lines)
        else:
            self.delete_file(file_name)
        self._read_cached_events.cache_clear()

    def iter_rewritten(self, archived_before: float) -> Iterator[str]:
        """Yield the names of the rewritten files that were first written up to `archived_before`."""
        rows = IndexReader(self._table, OPEN_INDEX).iter_rows(_REWRITE_MARKER_PREFIX, (0, archived_before))
        return (row.item_key.removeprefix(_REWRITE_MARKER_PREFIX) for row in rows)

    def delete_file(self, file_name: str) -> None:
        self._aws.s3.delete_object(Bucket=self._bucket, Key=ARCHIVE_PREFIX + file_name)
        self._table.delete(_REWRITE_MARKER_PREFIX + file_name)

    def _write_file(self, file_name: str, lines: Sequence[bytes]) -> None:
        body = gzip.compress(b"\n".join([*lines, b""]), compresslevel=6)
        self._aws.s3.put_object(Bucket=self._bucket, Key=ARCHIVE_PREFIX + file_name, Body=body)

    def _find_event(self, record: Record, cache_version: object) -> ArchivedEvent | None:
        with self._cache_lock:
            return self._read_cached_events(record.archive_file, cache_version).get(record.key)

    def _read_events(self, file_name: str, _cache_version: object) -> dict[EventKey, ArchivedEvent]:
        return {event.record.key: event for event in map(from_line, self.read_lines(file_name))}
