"""Serializing a record as a DynamoDB item. Attribute names are short because writes are billed by size."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from hookwell.domain.constants import TABLE_KEY, TTL_ATTRIBUTE
from hookwell.domain.errors import UnsupportedFormatVersionError
from hookwell.domain.keys import EventKey
from hookwell.domain.record import HandlerState, Record, Response, StartReservation, Status, TimelineEntry
from hookwell.store.archive_names import get_archive_file_name
from hookwell.store.compression import compress, decompress
from hookwell.store.partitions import OpenPartition, get_time_partition

if TYPE_CHECKING:
    from decimal import Decimal

FORMAT_VERSION = 1
ARCHIVED_FORMAT = 3
"""The item's token is the id of its archive file, and `done` can replace `state` and `log`."""
MAX_EVENT_FORMAT = 3
"""An event has the lowest format that can represent it, so that an earlier release can still read it."""

_COMPLETED_AT_FIRST_ATTEMPT = HandlerState(status=Status.COMPLETED, attempts=1)

type Item = dict[str, Any]


def to_string_attribute(value: str) -> Item:
    return {"S": value}


def to_number_attribute(value: float | Decimal) -> Item:
    """Round to six decimal places. Pass a `Decimal` to keep more digits than a float has."""
    return {"N": f"{value:.6f}".rstrip("0").rstrip(".")}


def to_key(key: EventKey | str) -> Item:
    return {TABLE_KEY: to_string_attribute(str(key))}


def to_item(record: Record, shard_count: int, due_shard_count: int | None = None) -> Item:
    """Serialize `record`, omitting default values. `due_shard_count` applies to the `due` partitions."""
    if record.archive_file:  # a reader may have loaded the timeline, which is only in that file
        record = replace(record, timeline=())
    shard = record.key.get_shard(shard_count)
    needs_format_2 = record.tenant is not None or any(
        state.forced or state.unconfirmed or state.start_reservations or state.is_debounced
        for state in record.handlers.values()
    )
    item = to_key(record.key) | {
        "v": to_number_attribute(2 if needs_format_2 or record.attachment_ids else FORMAT_VERSION),
        "type": to_string_attribute(record.type),
        "at": to_number_attribute(record.received_at),
        "line": to_string_attribute(get_time_partition(record.source, shard)),
        "state": to_string_attribute(record.status),
        "token": to_string_attribute(record.token),
    }
    if record.response:
        item["v"] = to_number_attribute(2)
        item["response"] = {"B": compress(json.dumps(serialize_response(record.response)).encode())}
    if record.tenant is not None:
        item["tenant"] = to_string_attribute(get_time_partition(record.tenant, shard))
    if record.subject is not None:
        item["subj"] = to_string_attribute(record.subject)
    if record.legacy_id is not None:
        item["legacy"] = to_string_attribute(record.legacy_id)
    if record.discriminator is not None:
        item["disc"] = to_string_attribute(record.discriminator)
    if record.trace_id is not None:
        item["trace"] = to_string_attribute(record.trace_id)
    if record.occurred_at is not None:
        item["time"] = to_number_attribute(record.occurred_at)
    if record.compressed_content is not None:
        item["body"] = {"B": record.compressed_content}
    if record.upload_id is not None:
        item["upload"] = to_string_attribute(record.upload_id)
    if index_keys := _get_open_index_keys(record):
        partition, sort_key = index_keys
        open_shard = shard
        if due_shard_count and partition is OpenPartition.DUE:
            open_shard = record.key.get_shard(due_shard_count)
        item["open"] = to_string_attribute(partition.get_key(open_shard))
        item["check"] = to_number_attribute(sort_key)
    if record.archive_file is not None:
        if record.archive_file == get_archive_file_name(record, record.token):
            item["v"] = to_number_attribute(ARCHIVED_FORMAT)
        else:
            item["part"] = to_string_attribute(record.archive_file)
    if record.erased:
        item["erased"] = {"BOOL": True}
    if record.expires_at is not None:
        item[TTL_ATTRIBUTE] = to_number_attribute(round(record.expires_at))
    if record.status.is_unfinished:
        item["due"] = to_number_attribute(record.due)
        if record.dead_letter:  # a dead event's index partition already implies it
            item["dlq"] = to_string_attribute(record.dead_letter)
    if record.lease_count:
        item["leases"] = to_number_attribute(record.lease_count)
    if record.failure_count:
        item["deaths"] = to_number_attribute(record.failure_count)
    if record.attachment_ids:
        item["attached"] = to_string_attribute(json.dumps(record.attachment_ids, separators=(",", ":")))
    if record.archive_file and "part" not in item and _can_list_handlers(record):
        item["done"] = to_string_attribute(",".join(record.handlers))
        del item["state"]
    elif record.handlers or record.timeline:
        item["log"] = {"B": _serialize_log(record)}
    return item


def to_record(item: Item) -> Record:
    """Deserialize an event's item, ignoring attributes that this release does not use.

    Raises:
        UnsupportedFormatVersionError: A later release wrote the item.
    """
    if (version := int(item["v"]["N"])) > MAX_EVENT_FORMAT:
        raise UnsupportedFormatVersionError(
            f"the event has format {version}, and this release reads up to {MAX_EVENT_FORMAT}; "
            "upgrade Hookwell"
        )
    values = {name: value for name, attribute in item.items() for value in attribute.values()}
    handlers, timeline = json.loads(decompress(values["log"])) if "log" in values else ({}, [])
    if "state" not in values:
        values["state"] = Status.COMPLETED
        handlers = dict.fromkeys(
            values["done"].split(","), _serialize_handler_state(_COMPLETED_AT_FIRST_ATTEMPT)
        )
    partition = values.get("open", "").partition("#")[0]
    is_scheduled = partition in (OpenPartition.DUE, OpenPartition.FAILING)
    if values["state"] == Status.DEAD:
        values["dlq"] = "due" if is_scheduled else "sent"
    record = Record(
        key=EventKey.parse(values[TABLE_KEY]),
        type=values["type"],
        subject=values.get("subj"),
        occurred_at=float(values["time"]) if "time" in values else None,
        received_at=float(values["at"]),
        compressed_content=values.get("body"),
        upload_id=values.get("upload"),
        status=Status(values["state"]),
        token=values["token"],
        due=float(values.get("due", 0)),
        sweep_at=float(values["check"]) if is_scheduled else None,
        lease_count=int(values.get("leases", 0)),
        failure_count=int(values.get("deaths", 0)),
        dead_letter=values.get("dlq"),
        handlers={name: _deserialize_handler_state(state) for name, state in handlers.items()},
        timeline=tuple(map(deserialize_timeline_entry, timeline)),
        attachment_ids={owner: tuple(ids) for owner, ids in json.loads(values.get("attached", "{}")).items()},
        late_finished_at=float(values["check"]) if partition == OpenPartition.LATE else None,
        response=deserialize_response(json.loads(decompress(values["response"])))
        if "response" in values
        else None,
        legacy_id=values.get("legacy"),
        discriminator=values.get("disc"),
        archive_file=values.get("part"),
        trace_id=values.get("trace"),
        erased="erased" in values,
        expires_at=float(values[TTL_ATTRIBUTE]) if TTL_ATTRIBUTE in values else None,
    )
    if version == ARCHIVED_FORMAT:
        return replace(record, archive_file=get_archive_file_name(record, record.token))
    return record


def build_update_expression(before: Item, after: Item) -> Item:
    """Return the update parameters that turn `before` into `after` without writing any other attribute."""
    assignments = {name: value for name, value in after.items() if before.get(name) != value}
    expression = "SET " + ", ".join(f"#{name} = :{name}" for name in assignments)
    if removed_names := sorted(before.keys() - after.keys()):
        expression += " REMOVE " + ", ".join(f"#{name}" for name in removed_names)
    return {
        "UpdateExpression": expression,
        "ExpressionAttributeValues": {f":{name}": value for name, value in assignments.items()},
    }


def _can_list_handlers(record: Record) -> bool:
    """Whether comma-separated names represent the status and handlers of `record` without loss."""
    return (
        record.status is Status.COMPLETED
        and bool(record.handlers)
        and all(
            state == _COMPLETED_AT_FIRST_ATTEMPT and "," not in name
            for name, state in record.handlers.items()
        )
    )


def _get_open_index_keys(record: Record) -> tuple[OpenPartition, float] | None:
    if record.sweep_at is not None:
        is_failing = record.status.is_unfinished and record.dead_letter is not None
        return OpenPartition.FAILING if is_failing else OpenPartition.DUE, record.sweep_at
    if record.status is Status.DEAD:
        return OpenPartition.DEAD, record.received_at
    if record.late_finished_at is not None:
        return OpenPartition.LATE, record.late_finished_at
    return None


def serialize_response(response: Response) -> dict[str, Any]:
    return {
        "responder": response.responder,
        "status": response.status,
        "body": response.body,
        "headers": dict(response.headers),
        "fallback": response.is_fallback,
    }


def deserialize_response(values: dict[str, Any]) -> Response:
    return Response(
        values["responder"], values["status"], values["body"], values["headers"], values["fallback"]
    )


def serialize_timeline_entry(entry: TimelineEntry) -> dict[str, Any]:
    return {
        "at": entry.at,
        "outcome": entry.outcome,
        "before": entry.before,
        "after": entry.after,
        "handler": entry.handler,
        "attempt": entry.attempt,
        "duration": entry.duration,
        "error": entry.error,
        "traceback": entry.traceback,
    }


def deserialize_timeline_entry(values: dict[str, Any]) -> TimelineEntry:
    return TimelineEntry(
        at=values["at"],
        outcome=values["outcome"],
        before=Status(values["before"]),
        after=Status(values["after"]),
        handler=values.get("handler"),
        attempt=values.get("attempt", 0),
        duration=values.get("duration", 0),
        error=values.get("error"),
        traceback=values.get("traceback"),
    )


def _serialize_handler_state(state: HandlerState) -> dict[str, Any]:
    values = {
        "status": None if state.status is Status.PENDING else state.status,
        "attempts": state.attempts,
        "earlier_attempts": state.earlier_attempts,
        "due": state.due,
        "waits": state.waits,
        "alone": state.is_isolated,
        "started": state.started,
        "forced": state.forced,
        "unconfirmed": state.unconfirmed,
        "reserved": {name: [start.slot, start.start_at] for name, start in state.start_reservations.items()},
        "debounced": state.is_debounced,
    }
    return {name: value for name, value in values.items() if value}


def _deserialize_handler_state(values: dict[str, Any]) -> HandlerState:
    return HandlerState(
        status=Status(values.get("status", "pending")),
        attempts=values.get("attempts", 0),
        earlier_attempts=values.get("earlier_attempts", 0),
        due=values.get("due", 0),
        waits=values.get("waits", 0),
        is_isolated=values.get("alone", False),
        started=values.get("started", False),
        forced=values.get("forced", False),
        unconfirmed=values.get("unconfirmed", False),
        start_reservations={
            name: StartReservation(*pair) for name, pair in values.get("reserved", {}).items()
        },
        is_debounced=values.get("debounced", False),
    )


def _serialize_log(record: Record) -> bytes:
    """Serialize the handler states and the timeline, omitting default values."""
    handlers = {name: _serialize_handler_state(state) for name, state in record.handlers.items()}
    timeline = [
        {name: value for name, value in values.items() if name == "at" or value not in (None, 0)}
        for values in map(serialize_timeline_entry, record.timeline)
    ]
    return compress(json.dumps([handlers, timeline], separators=(",", ":")).encode())
