"""Converts a transaction's values and conditions to DynamoDB's format, with boto3."""

from collections.abc import Mapping, Set
from typing import Any

from boto3.dynamodb.conditions import ConditionBase, ConditionExpressionBuilder
from boto3.dynamodb.types import TypeSerializer


class _StrictSerializer(TypeSerializer):
    """Rejects an empty set at any depth. DynamoDB does too, but moto accepts one in a transaction."""

    def serialize(self, value: Any) -> Any:
        if isinstance(value, Set) and not value:
            raise ValueError("DynamoDB cannot store an empty set; omit the attribute, or use remove=")
        return super().serialize(value)


def serialize_values(values: Mapping[str, Any]) -> dict[str, Any]:
    serializer = _StrictSerializer()
    return {name: serializer.serialize(value) for name, value in values.items()}


def add_condition(request: dict[str, Any], condition: ConditionBase) -> None:
    """Add the expression, names and values of `condition` to the write `request`."""
    expression, names, values = ConditionExpressionBuilder().build_expression(condition)
    request["ConditionExpression"] = expression
    request.setdefault("ExpressionAttributeNames", {}).update(names)
    request.setdefault("ExpressionAttributeValues", {}).update(serialize_values(values))
