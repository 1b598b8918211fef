"""Makes moto parse and validate each DynamoDB expression once, and traverse its syntax tree faster."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cache, lru_cache
from typing import Any
from unittest.mock import patch

from moto.dynamodb.comparisons import ConditionExpressionParser
from moto.dynamodb.parsing.ast_nodes import DepthFirstTraverser, Expression, Node, UpdateExpressionFunction  # type: ignore[attr-defined]
from moto.dynamodb.parsing.expressions import UpdateExpressionParser  # type: ignore[attr-defined]
from moto.dynamodb.parsing.validators import (
    ActionCountValidator,
    OverlappingPathsValidator,
    UpdateExpressionValidator,
    UpdateHashRangeKeyValidator,
)

_CACHED_EXPRESSION_COUNT = 1000
_STATIC_CHECKS = (ActionCountValidator, OverlappingPathsValidator, UpdateHashRangeKeyValidator)
"""These depend on neither the item nor the expression's values."""

_original_lex_token = ConditionExpressionParser._lex_one_node
_original_initialize_validator: Any = UpdateExpressionValidator.__init__
# moto evaluates a copy of the syntax tree, so requests can share the original.
_parse_cached_update = lru_cache(_CACHED_EXPRESSION_COUNT)(UpdateExpressionParser.make)
_is_subclass: Any = cache(issubclass)


@contextmanager
def speed_up_expressions() -> Iterator[None]:
    """Replace moto's functions during the block."""
    with (
        patch.object(UpdateExpressionParser, "make", _parse_cached_update),
        patch.object(UpdateExpressionValidator, "__init__", _initialize_validator),
        patch.object(ConditionExpressionParser, "_lex_one_node", staticmethod(_lex_cached_token)),
        patch.object(Node, "__deepcopy__", _copy_syntax_tree, create=True),
        patch.object(Node, "find_clauses", _find_clauses),
        patch.object(DepthFirstTraverser, "traverse", _traverse_syntax_tree),
    ):
        yield


def _initialize_validator(validator: Any, tree: Node, *args: Any, **kwargs: Any) -> None:
    """Run the static checks only until they have passed once for `tree` with the same names and keys."""
    _original_initialize_validator(validator, tree, *args, **kwargs)
    names = tuple((validator.expression_attribute_names or {}).items())
    passed_checks = _get_passed_checks(tree, names, tuple(validator.table.table_key_attrs))
    for check_class in map(type, list(validator.processors)):
        if check_class not in _STATIC_CHECKS:
            break
        check = validator.processors.pop(0)
        if check_class not in passed_checks:
            check.traverse(validator.node_to_validate)
            passed_checks.add(check_class)


@lru_cache(_CACHED_EXPRESSION_COUNT)
def _get_passed_checks(*_key: object) -> set[type]:
    return set()


@lru_cache(10 * _CACHED_EXPRESSION_COUNT)
def _lex_cached_token(expression: str) -> Any:
    """Return the first token of a condition `expression`, which is immutable, and the remaining text."""
    return _original_lex_token(ConditionExpressionParser(expression, {}, {}), expression)


def _copy_syntax_tree(node: Any, memo: dict[int, Any]) -> Any:
    copy = memo[id(node)] = object.__new__(type(node))
    copy.type, copy.parent = node.type, memo.get(id(node.parent), node.parent)
    copy.children = node.children and [
        child if type(child) is str else deepcopy(child, memo) for child in node.children
    ]
    return copy


def _find_clauses(node: Any, clause_types: list[type]) -> list[Any]:
    clauses = []
    for child in node.children or ():
        if type(child) in clause_types:
            clauses.append(child)
        elif _is_subclass(type(child), (Expression, UpdateExpressionFunction)):
            clauses += _find_clauses(child, clause_types)
    return clauses


def _traverse_syntax_tree(traverser: Any, root: Any) -> Any:
    """moto builds the list of processed node types again for each node, and tests each with `ABCMeta`."""
    processed_types = traverser.nodes_to_be_processed()

    def visit_node(node: Any, index: int) -> Any:
        parent = node.parent
        for child_index, child in enumerate(node.children or ()):
            traverser.pre_processing_of_child(node, child_index)
            if _is_subclass(type(child), Node):
                visit_node(child, child_index)
        if _is_subclass(type(node), processed_types):
            node = traverser.process(node)
            node.parent = parent
            if parent:
                parent.children[index] = node
        return node

    return visit_node(root, -1)
