"""Reads every event record from the moto server in one request.

A `Scan` through moto and botocore costs about a millisecond for each item, and blocks ingest meanwhile.
"""

import json
from base64 import b64decode, b64encode
from typing import Any
from urllib.request import ProxyHandler, build_opener

from hookwell.domain.constants import TABLE_KEY
from hookwell.domain.record import Record, Status
from hookwell.local.environment import REGION
from hookwell.store.items import to_record

DUMP_PATH_PREFIX = "/_hookwell/records/"
"""Followed by the table's name. No S3 bucket's name starts with an underscore."""
_TIMEOUT_SECONDS = 60
_FINISHED_STATUSES = frozenset(status.value for status in Status if status.is_finished)


def dump_event_items(table_name: str) -> bytes:
    """Serialize the events of `table_name`. Call it in moto's process, with the request lock held."""
    from moto.core.models import DEFAULT_ACCOUNT_ID
    from moto.dynamodb.models import dynamodb_backends

    items: Any = dynamodb_backends[DEFAULT_ACCOUNT_ID][REGION].get_table(table_name).items
    event_items = [
        _to_dumped_item(item.attrs)
        for item in items.values()
        if item and not item.attrs[TABLE_KEY].value.startswith("_")
    ]
    return json.dumps(event_items, default=lambda value: b64encode(value).decode()).encode()


def fetch_records(endpoint_url: str, table_name: str) -> list[Record]:
    """Return every event's record, without its content. A finished event has no handlers or timeline."""
    url = f"{endpoint_url}{DUMP_PATH_PREFIX}{table_name}"
    with build_opener(ProxyHandler({})).open(url, timeout=_TIMEOUT_SECONDS) as response:
        return parse_records(response.read())


def parse_records(dump: bytes) -> list[Record]:
    items = json.loads(dump)
    for item in items:
        if "log" in item:
            item["log"]["B"] = b64decode(item["log"]["B"])
    return [to_record(item) for item in items]


def _to_dumped_item(attributes: dict[str, Any]) -> dict[str, Any]:
    is_finished = "done" in attributes or attributes["state"].value in _FINISHED_STATUSES
    return {
        name: {attribute.type: attribute.value}
        for name, attribute in attributes.items()
        if attribute.type in ("S", "N", "BOOL") or (name == "log" and not is_finished)
    }
