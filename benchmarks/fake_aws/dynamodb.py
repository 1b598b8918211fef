"""In-memory tables that enforce conditions. Each public method implements the API operation of its name."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from operator import itemgetter
from typing import Any

from benchmarks.fake_aws.expressions import Item, apply_update, deserialize_value, evaluate_condition
from hookwell.domain.constants import INDEXES, TABLE_KEY, TENANT_TABLE_KEYS, Index

_TENANT_TABLE_ORDER = Index("", *TENANT_TABLE_KEYS, ())
"""The tenant table's own key, which is queried like an index."""
_INDEXES = (*INDEXES, _TENANT_TABLE_ORDER)


class ServiceError(Exception):
    def __init__(self, code: str, **details: Any) -> None:
        self.response = {"__type": code, "message": code} | details


class DynamoDB:
    """Every table has Hookwell's key and indexes. An item without an index's keys is not in it."""

    def __init__(self) -> None:
        self.tables: dict[str, dict[str, Item]] = defaultdict(dict)
        self._partitions: dict[tuple[str, str, str], list[tuple[Any, str]]] = defaultdict(list)

    def get_item(self, request: Item) -> Item:
        return {"Item": item} if (item := self._find_item(request)) else {}

    def batch_get_item(self, request: Item) -> Item:
        [(table, table_request)] = request["RequestItems"].items()
        items = (self._find_item({"TableName": table, "Key": key}) for key in table_request["Keys"])
        return {"Responses": {table: list(filter(None, items))}}

    def put_item(self, request: Item) -> Item:
        self._check_condition(request)
        self._store_item(request, request["Item"])
        return {}

    def update_item(self, request: Item) -> Item:
        item = apply_update(self._check_condition(request) or request["Key"], request)
        self._store_item(request, item)
        return {"Attributes": item} if request.get("ReturnValues") in ("ALL_NEW", "UPDATED_NEW") else {}

    def delete_item(self, request: Item) -> Item:
        self._check_condition(request)
        self._store_item(request, {})
        return {}

    def transact_write_items(self, request: Item) -> Item:
        actions = [pair for action in request["TransactItems"] for pair in action.items()]
        codes = [
            "None" if self._is_condition_met(action) else "ConditionalCheckFailed" for _, action in actions
        ]
        if set(codes) != {"None"}:
            raise ServiceError(
                "TransactionCanceledException", CancellationReasons=[{"Code": code} for code in codes]
            )
        for kind, action in actions:
            if kind != "ConditionCheck":
                getattr(self, f"{kind.lower()}_item")(action)
        return {}

    def query(self, request: Item) -> Item:
        """Supports only a condition on the partition key, optionally with `BETWEEN` on the sort key."""
        [index] = (index for index in _INDEXES if index.name == request.get("IndexName", ""))
        table, values = self.tables[request["TableName"]], request["ExpressionAttributeValues"]
        match request["KeyConditionExpression"].split():
            case [_, "=", partition, *range_terms] if range_terms[2:3] in ([], ["BETWEEN"]):
                entries = self._partitions[
                    request["TableName"], index.name, deserialize_value(values[partition])
                ]
            case terms:
                raise NotImplementedError(f"unsupported key condition: {terms}")
        start, end, is_ascending = 0, len(entries), request.get("ScanIndexForward", True)
        if range_terms:
            start = bisect_left(entries, deserialize_value(values[range_terms[3]]), key=itemgetter(0))
            end = bisect_right(entries, deserialize_value(values[range_terms[5]]), key=itemgetter(0))
        if start_key := request.get("ExclusiveStartKey"):
            last_entry = (deserialize_value(start_key[index.sort_key]), _get_key({"Key": start_key}))
            if is_ascending:
                start = bisect_right(entries, last_entry)
            else:
                end = bisect_left(entries, last_entry)
        positions = range(start, end)[:: 1 if is_ascending else -1][: request.get("Limit")]
        items = [table[entries[position][1]] for position in positions]
        key_names = (TABLE_KEY, index.partition_key, index.sort_key)
        if index.name:
            items = [_project_item(item, (*key_names, *index.projected)) for item in items]
        response: Item = {"Count": len(items)} | (
            {} if request.get("Select") == "COUNT" else {"Items": items}
        )
        if len(items) == request.get("Limit"):
            response["LastEvaluatedKey"] = _project_item(items[-1], key_names)
        return response

    def _find_item(self, request: Item) -> Item:
        return self.tables[request["TableName"]].get(_get_key(request), {})

    def _is_condition_met(self, request: Item) -> bool:
        condition = request.get("ConditionExpression")
        return condition is None or evaluate_condition(condition, self._find_item(request), request)

    def _check_condition(self, request: Item) -> Item:
        existing_item = self._find_item(request)
        if not self._is_condition_met(request):
            raise ServiceError(
                "ConditionalCheckFailedException", **({"Item": existing_item} if existing_item else {})
            )
        return existing_item

    def _store_item(self, request: Item, item: Item) -> None:
        table, key = request["TableName"], _get_key(request)
        old_item = self.tables[table].pop(key, {})
        if item:
            self.tables[table][key] = item
        for index in _INDEXES:
            for version in (old_item, item):
                if index.partition_key in version and index.sort_key in version:
                    entries = self._partitions[
                        table, index.name, deserialize_value(version[index.partition_key])
                    ]
                    entry = (deserialize_value(version[index.sort_key]), key)
                    if version is old_item:
                        del entries[bisect_right(entries, entry) - 1]
                    else:
                        insort(entries, entry)


def _project_item(item: Item, names: tuple[str, ...]) -> Item:
    return {name: item[name] for name in names if name in item}


def _get_key(request: Item) -> str:
    attributes = request.get("Key") or request["Item"]
    names = (TABLE_KEY,) if TABLE_KEY in attributes else TENANT_TABLE_KEYS
    return "/".join(str(deserialize_value(attributes[name])) for name in names)
