"""The spool: the events of large requests, in *chunks* of one item each, until each event has its record."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import BytesIO
from itertools import groupby
from typing import NamedTuple, Self

from hookwell.aws.concurrency import ConcurrentExecutor
from hookwell.domain.constants import OPEN_INDEX
from hookwell.domain.errors import UnsupportedFormatVersionError
from hookwell.domain.keys import EventKey, generate_token
from hookwell.domain.payload import Payload
from hookwell.domain.record import Content, IncomingEvent
from hookwell.store.compression import compress, decompress
from hookwell.store.index_reader import IndexReader
from hookwell.store.items import FORMAT_VERSION, Item, to_key, to_number_attribute, to_string_attribute
from hookwell.store.table import Table

MAX_CHUNK_EVENTS = 500
"""A chunk's messages are sent after its last record is written, so this bounds the first handler's delay."""
MAX_CHUNK_BYTES = 300_000
"""Before compression, and without the headers. An item holds at most 400 KB."""
SPOOL_GRACE_SECONDS = 60
"""How long a scheduled sweep leaves a chunk to the invocation that ingest started for it."""

CHUNK_PREFIX = "_spool#"
_PARTITION = "spool"
"""In the `open` index. It needs no shards, because each entry stands for many events."""


class Chunk(NamedTuple):
    """A chunk's identity, all of which is in its item's key."""

    source: str
    event_count: int
    token: str

    @classmethod
    def from_key(cls, key: str) -> Self:
        source, event_count, token = key.removeprefix(CHUNK_PREFIX).split("#")
        return cls(source, int(event_count), token)

    @property
    def key(self) -> str:
        return f"{CHUNK_PREFIX}{self.source}#{self.event_count}#{self.token}"


class Spool:
    def __init__(self, table: Table, executor: ConcurrentExecutor) -> None:
        self._table, self._executor = table, executor

    def write(self, events: Sequence[IncomingEvent]) -> list[Chunk]:
        """Store `events`, each far smaller than `MAX_CHUNK_BYTES`. If this raises, some may be stored."""
        items = {
            (chunk := Chunk(source, len(entries), generate_token())): _to_item(chunk, time, headers, entries)
            for (source, time, headers), request_events in groupby(events, _get_request_values)
            for entries in _group_entries(map(_serialize_event, request_events))
        }
        self._executor.map(self._table.put, list(items.values()))
        return list(items)

    def read(self, chunk: Chunk) -> list[IncomingEvent]:
        """Return the events of `chunk`, or none if it has been deleted.

        Raises:
            UnsupportedFormatVersionError: A later release wrote the chunk.
        """
        if (item := self._table.get(chunk.key)) is None:
            return []
        if (version := int(item["v"]["N"])) > FORMAT_VERSION:
            raise UnsupportedFormatVersionError(
                f"the chunk has format {version}, and this release reads up to {FORMAT_VERSION}"
            )
        stream = BytesIO(decompress(item["body"]["B"]))
        received_at, headers = json.loads(stream.readline())
        return [_read_event(stream, chunk.source, received_at, headers) for _ in range(chunk.event_count)]

    def delete(self, chunk: Chunk) -> None:
        self._table.delete(chunk.key)

    def list_chunks(self) -> dict[Chunk, float]:
        """Return each chunk and its receipt time, oldest first, from an eventually consistent read."""
        rows = IndexReader(self._table, OPEN_INDEX).iter_rows(_PARTITION)
        return {Chunk.from_key(row.item_key): float(row.sort_key) for row in rows}


def count_spooled_events(chunks: Iterable[Chunk]) -> int:
    return sum(chunk.event_count for chunk in chunks)


def _get_request_values(event: IncomingEvent) -> tuple[str, float, Mapping[str, str]]:
    return event.key.source, event.received_at, event.content.headers


def _group_entries(entries: Iterator[bytes]) -> Iterator[list[bytes]]:
    group, size = list[bytes](), 0
    for entry in entries:
        if len(group) == MAX_CHUNK_EVENTS or (group and size + len(entry) > MAX_CHUNK_BYTES):
            yield group
            group, size = [], 0
        group.append(entry)
        size += len(entry)
    yield group


def _to_item(chunk: Chunk, received_at: float, headers: Mapping[str, str], entries: list[bytes]) -> Item:
    first_line = json.dumps([received_at, headers]).encode()
    return to_key(chunk.key) | {
        "v": to_number_attribute(FORMAT_VERSION),
        "open": to_string_attribute(_PARTITION),
        "check": to_number_attribute(received_at),
        "body": {"B": compress(b"".join([first_line, b"\n", *entries]))},
    }


def _serialize_event(event: IncomingEvent) -> bytes:
    """Return a line of JSON, then the body. An event with a response or a parse error is never spooled."""
    payload = event.content.payload
    values = {
        "id": event.key.id,
        "tenant": event.key.tenant,
        "type": event.type,
        "subject": event.subject,
        "time": event.occurred_at,
        "legacy": event.legacy_id,
        "disc": event.discriminator,
        "format": payload.format,
        "size": len(payload.body),
    }
    return b"%b\n%b" % (json.dumps(values).encode(), payload.body)


def _read_event(
    stream: BytesIO, source: str, received_at: float, headers: Mapping[str, str]
) -> IncomingEvent:
    values = json.loads(stream.readline())
    return IncomingEvent(
        key=EventKey(source, values["id"], values["tenant"]),
        type=values["type"],
        subject=values["subject"],
        occurred_at=values["time"],
        received_at=received_at,
        content=Content(headers, Payload(stream.read(values["size"]), values["format"])),
        legacy_id=values["legacy"],
        discriminator=values["disc"],
    )
