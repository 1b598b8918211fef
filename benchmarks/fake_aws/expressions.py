"""The subset of DynamoDB's expression syntax that the implementations use. Other syntax raises an error."""

import operator
import re
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from types import CodeType
from typing import Any

type Item = dict[str, Any]

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def evaluate_condition(condition: str, item: Item, request: Item) -> bool:
    def resolve_operand(operand: str) -> Item | None:
        if operand.startswith(":"):
            return request["ExpressionAttributeValues"][operand]  # type: ignore[no-any-return]
        return item.get(_resolve_name(operand, request))

    def compare_operands(left: str, comparator: str, right: str) -> bool:
        left_value, right_value = resolve_operand(left), resolve_operand(right)
        return (
            _COMPARISONS[comparator](deserialize_value(left_value), deserialize_value(right_value))
            if left_value and right_value
            else comparator == "<>"
        )

    return bool(
        eval(
            _compile_condition(condition),
            {"__builtins__": {}, "resolve_operand": resolve_operand, "compare_operands": compare_operands},
        )
    )


def apply_update(old_item: Item, request: Item) -> Item:
    item, values = dict(old_item), request.get("ExpressionAttributeValues", {})

    def resolve_operand(operand: str) -> Any:
        """`#name|:value` stands for `if_not_exists(#name, :value)`."""
        candidates = (
            values.get(part) or old_item.get(_resolve_name(part, request)) for part in operand.split("|")
        )
        return next(filter(None, candidates))

    def add_numbers(left: Item, right: Item) -> Item:
        return {"N": str(deserialize_value(left) + deserialize_value(right))}

    expression = re.sub(r"if_not_exists\((#\w+), (:\w+)\)", r"\1|\2", request["UpdateExpression"])
    _, *clauses = re.split(r"\b(SET|ADD|REMOVE) ", expression)
    for keyword, actions in zip(clauses[::2], clauses[1::2], strict=True):
        for action in actions.split(","):
            target, *operands = action.replace("=", " ").split()
            name = _resolve_name(target, request)
            match keyword, operands:
                case "SET", [value]:
                    item[name] = resolve_operand(value)
                case "SET", [left, "+", right]:
                    item[name] = add_numbers(resolve_operand(left), resolve_operand(right))
                case "ADD", [value] if "NS" in values[value]:
                    item[name] = {"NS": sorted({*item.get(name, {"NS": ()})["NS"], *values[value]["NS"]})}
                case "ADD", [value]:
                    item[name] = add_numbers(item.get(name, {"N": 0}), values[value])
                case "REMOVE", []:
                    item.pop(name, None)
                case _:
                    raise NotImplementedError(f"unsupported update action: {keyword} {action}")
    return item


def deserialize_value(attribute_value: Item) -> Any:
    [(kind, value)] = attribute_value.items()
    return Decimal(value) if kind == "N" else value


def _resolve_name(operand: str, request: Item) -> str:
    return str(request["ExpressionAttributeNames"][operand]) if operand.startswith("#") else operand


@cache
def _compile_condition(condition: str) -> CodeType:
    python_source = re.sub(r"(\S+) BETWEEN (\S+) AND (:\w+)", r"(\1 >= \2 AND \1 <= \3)", condition)
    python_source = re.sub(
        r"([#:\w]+) *(<>|<=|>=|<|>|=) *([#:\w]+)", r"compare_operands('\1', '\2', '\3')", python_source
    )
    python_source = re.sub(r"attribute_exists *\(([#\w]+)\)", r"resolve_operand('\1')", python_source)
    python_source = re.sub(
        r"attribute_not_exists *\(([#\w]+)\)", r"(not resolve_operand('\1'))", python_source
    )
    return compile(
        re.sub(r"\b(AND|OR|NOT)\b", lambda word: word[0].lower(), python_source), condition, "eval"
    )
