"""Faster equivalents of moto's hot functions. None changes a response, which the tests check."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any
from unittest.mock import patch

from moto.core import models, responses
from moto.core.custom_responses_mock import CallbackResponse
from moto.core.parse import BaseJSONParser
from moto.core.serialize import BaseJSONSerializer
from moto.core.utils import camelcase_to_underscores, method_names_from_class, unix_time_millis
from moto.dynamodb.models import DynamoDBBackend
from moto.dynamodb.models.dynamo_type import DynamoType, Item, LimitedSizeDict
from moto.dynamodb.models.table import Table
from moto.sqs import models as sqs_models
from moto.sqs.models import Queue

from hookwell.local.moto_expressions import speed_up_expressions

_SMALL_ITEM_BYTES = 400_000
"""Below moto's limit on an item's size."""

_original_transact_write_items = DynamoDBBackend.transact_write_items
_original_serialize_structure = BaseJSONSerializer._serialize_type_structure
_original_parse_structure: Any = BaseJSONParser._parse_structure
_original_initialize_item = Item.__init__
_get_cached_method_names = cache(method_names_from_class)
_get_cached_snake_case = cache(camelcase_to_underscores)
_get_cached_route = cache(CallbackResponse)
"""Each start of moto registers some thousand routes with the `responses` library."""


@contextmanager
def speed_up_moto() -> Iterator[None]:
    """Replace moto's functions during the block."""
    with (
        speed_up_expressions(),
        patch.object(DynamoDBBackend, "transact_write_items", _transact_on_affected_partitions),
        patch.object(Table, "all_items", _list_sorted_items),
        patch.object(Item, "__init__", _initialize_item),
        patch.object(BaseJSONSerializer, "_serialize_type_structure", _serialize_structure),
        patch.object(BaseJSONParser, "_parse_structure", _parse_structure),
        patch.object(Queue, "approximate_number_of_messages_delayed", property(_count_delayed_messages)),
        patch.object(Queue, "approximate_number_of_messages_not_visible", property(_count_hidden_messages)),
        patch.object(models, "CallbackResponse", _get_cached_route),
        patch.object(responses, "method_names_from_class", _get_cached_method_names),
        patch.object(responses, "camelcase_to_underscores", _get_cached_snake_case),
        patch.object(sqs_models, "camelcase_to_underscores", _get_cached_snake_case),
    ):
        yield


def _transact_on_affected_partitions(backend: DynamoDBBackend, actions: list[dict[str, Any]]) -> None:
    """moto copies whole tables for a possible rollback, so hide the partitions that `actions` do not use."""
    partition_keys = defaultdict(set)
    for parameters in (parameters for action in actions for parameters in action.values()):
        table = backend.tables.get(parameters.get("TableName"))
        attributes = parameters.get("Key") or parameters.get("Item") or {}
        if table and (key := attributes.get(table.hash_key_attr)):
            partition_keys[table.name].add(DynamoType(key))
    hidden_items = {table_name: backend.tables[table_name].items for table_name in partition_keys}
    for table_name, items in hidden_items.items():
        affected_items = {key: items.pop(key) for key in partition_keys[table_name] if key in items}
        backend.tables[table_name].items = defaultdict(dict, affected_items)
    try:
        _original_transact_write_items(backend, actions)
    finally:
        for table_name, items in hidden_items.items():
            items.update(backend.tables[table_name].items)
            backend.tables[table_name].items = items


def _list_sorted_items(table: Table) -> list[Any]:
    """Every query calls this. Comparing plain values gives moto's order many times faster."""
    if not table.range_key_attr:
        return sorted(table.items.values(), key=lambda item: item.hash_key.cast_value)
    items = [item for partition in table.items.values() for item in partition.values()]
    return sorted(items, key=lambda item: (item.hash_key.cast_value, item.range_key.cast_value))


def _initialize_item(item: Item, hash_key: Any, range_key: Any, attrs: Mapping[str, Any]) -> None:
    """moto measures the whole item again after adding each attribute."""
    item.hash_key, item.range_key, item.attrs = hash_key, range_key, LimitedSizeDict()
    dict.update(item.attrs, {name: DynamoType(value) for name, value in attrs.items()})
    if item.size() > _SMALL_ITEM_BYTES:
        _original_initialize_item(item, hash_key, range_key, dict(attrs))


def _count_delayed_messages(queue: Any) -> int:
    """Every send counts the queue's messages, and moto reads the clock again for each."""
    now_ms = unix_time_millis()
    return len([message for message in queue._messages if now_ms < message.delayed_until])


def _count_hidden_messages(queue: Any) -> int:
    now_ms = unix_time_millis()
    return len([message for message in queue._messages if now_ms <= message.visible_at])


def _parse_structure(parser: Any, shape: Any, value: Any) -> Any:
    return (
        value if _is_text_attribute_value(shape, value) else _original_parse_structure(parser, shape, value)
    )


def _is_text_attribute_value(shape: Any, value: Any) -> bool:
    """Return whether `value` is a DynamoDB string or number, which is the same in JSON and in Python."""
    is_attribute_value = shape.name == "AttributeValue" and type(value) is dict and len(value) == 1
    return is_attribute_value and type(value.get("S") or value.get("N")) is str


def _serialize_structure(serializer: Any, serialized: Any, value: Any, shape: Any, key: str) -> None:
    """moto searches each DynamoDB attribute value for all ten type keys, under several aliases each."""
    if _is_text_attribute_value(shape, value):
        serialized[key] = value
    elif shape.name == "AttributeValue" and type(value) is dict and type(content := value.get("B")) is bytes:
        serialized[key] = {"B": b64encode(content).decode()}
    else:
        _original_serialize_structure(serializer, serialized, value, shape, key)
