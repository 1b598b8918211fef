"""DynamoDB's write units, by AWS's rules, for the calls that a pipeline makes under moto."""

import math
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from hookwell.domain.constants import INDEXES, TABLE_KEY, Index
from hookwell.store.items import Item
from hookwell.testing import Pipeline

WRITE_UNIT_BYTES = 1024
ITEM_OVERHEAD_BYTES = 100
_WRITE_OPERATIONS = ("PutItem", "UpdateItem", "DeleteItem", "TransactWriteItems")


def compute_item_size(item: Item) -> int:
    return sum(len(name.encode()) + _compute_value_size(value) for name, value in item.items())


def _compute_value_size(value: Item) -> int:
    match value:
        case {"S": str(text)}:
            return len(text.encode())
        case {"B": bytes(binary)}:
            return len(binary)
        case {"N": str(number)}:  # 1 byte per 2 digits, plus 1, plus 1 if the decimal point splits a pair
            return math.ceil(len(Decimal(number).normalize().as_tuple().digits) / 2) + 1 + ("." in number)
        case {"SS": list(texts)}:
            return sum(len(text.encode()) for text in texts)
    raise NotImplementedError(f"unsupported attribute type: {list(value)}")


def build_index_entry(index: Index, item: Item) -> Item:
    """Return the attributes of `item` that `index` stores: none if `item` lacks the index's keys."""
    if index.partition_key not in item or index.sort_key not in item:
        return {}
    names = (TABLE_KEY, index.partition_key, index.sort_key, *index.projected)
    return {name: item[name] for name in names if name in item}


def compute_stored_size(item: Item) -> int:
    """Return the billed storage in bytes: `item` and its index entries, with DynamoDB's overhead."""
    copies = [item, *(build_index_entry(index, item) for index in INDEXES)]
    return sum(compute_item_size(copy) + ITEM_OVERHEAD_BYTES for copy in copies if copy)


def compute_write_units(
    key: str, before: Item, after: Item, *, in_transaction: bool = False
) -> Counter[tuple[str, str]]:
    """Return the units of a write that changes `before` to `after`, by table or index and partition key.

    The table bills the larger of the two versions, even if a condition fails. An index bills an entry that
    is added, removed or updated, and twice if its key changes.
    """
    units = Counter({("table", key): _round_up_to_units(before, after) * (2 if in_transaction else 1)})
    for index in INDEXES:
        old, new = build_index_entry(index, before), build_index_entry(index, after)
        is_key_unchanged = all(
            old.get(name) == new.get(name) for name in (index.partition_key, index.sort_key)
        )
        if is_key_unchanged and old != new:
            units[index.name, new[index.partition_key]["S"]] += _round_up_to_units(old, new)
        elif not is_key_unchanged:
            for entry in filter(None, (old, new)):
                units[index.name, entry[index.partition_key]["S"]] += _round_up_to_units(entry)
    return units


def _round_up_to_units(*versions: Item) -> int:
    return max(1, *(math.ceil(compute_item_size(item) / WRITE_UNIT_BYTES) for item in versions))


@dataclass(frozen=True)
class Write:
    role: str
    operation: str
    item: Item
    """The item after the write."""
    units: Counter[tuple[str, str]]


class UsageMeter:
    """Records the AWS calls of the functions in `roles`, and reads each item before and after a write."""

    def __init__(self, pipeline: Pipeline, *roles: str) -> None:
        self.calls = Counter[tuple[str, str]]()
        """By role and operation."""
        self.writes: list[Write] = []
        self.grouped_message_count = 0
        """The messages sent with a group id, for which SQS bills its fair-queue rate."""
        self._table = pipeline.store.table
        for role in roles:
            self._register_hooks(role, pipeline.get_runtime(role).aws)

    def sum_units(self) -> Counter[tuple[str, str]]:
        return sum((write.units for write in self.writes), Counter())

    def _register_hooks(self, role: str, aws: Any) -> None:
        def record_call(params: Item, model: Any, context: Item, **_: object) -> None:
            self.calls[role, model.name] += 1
            if model.name == "SendMessageBatch":
                self.grouped_message_count += sum("MessageGroupId" in entry for entry in params["Entries"])
            if model.name in _WRITE_OPERATIONS:
                context["items"] = {key: self._read_item(key) for key in self._get_written_keys(params)}

        def record_writes(model: Any, context: Item, **_: object) -> None:
            for key, old_item in context.get("items", {}).items():
                new_item = self._read_item(key)
                units = compute_write_units(
                    key, old_item, new_item, in_transaction=model.name == "TransactWriteItems"
                )
                self.writes.append(Write(role, model.name, new_item, units))

        for client in (aws.dynamodb, aws.sqs, aws.s3, aws.secretsmanager):
            client.meta.events.register("before-parameter-build", record_call)
            client.meta.events.register("after-call", record_writes)

    def _get_written_keys(self, request: Item) -> list[str]:
        actions = [action for entry in request.get("TransactItems", ()) for action in entry.values()]
        table_actions = [action for action in actions or [request] if action["TableName"] == self._table.name]
        return [(action.get("Key") or action["Item"])[TABLE_KEY]["S"] for action in table_actions]

    def _read_item(self, key: str) -> Item:
        return self._table.get(key) or {}
