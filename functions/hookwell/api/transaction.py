"""Writes to the user's own DynamoDB tables, committed together with the handler's completion record."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import get_ident
from typing import TYPE_CHECKING, Any, Literal, get_args

if TYPE_CHECKING:
    from boto3.dynamodb.conditions import ConditionBase

MAX_WRITES = 98
"""DynamoDB takes 100 actions. One is the completion record, and one the subject's lock."""

type ConditionFailurePolicy = Literal["retry", "reject", "skip"]
type Values = Mapping[str, Any]


@dataclass(frozen=True)
class Write:
    action: dict[str, Any] = field(repr=False)
    otherwise: ConditionFailurePolicy
    description: str


@dataclass(eq=False)
class _StepScope:
    writes: list[Write]
    thread_id: int


_current_step_scope = ContextVar[_StepScope | None]("current_step_scope", default=None)


class Transaction:
    """Nothing is written until the handler returns. Then all of it is, or none.

    Writes that a step's function stages are committed earlier, with the result of that step.

    Values are as boto3's `Table` takes them, and a `condition` is built with its `Attr`. When a condition
    fails, `otherwise` selects the outcome: "retry" uses an attempt, "reject" fails permanently, and
    "skip" completes the handler with nothing written. If several fail, the precedence is skip, reject, retry.

    Every method raises `ValueError` after `MAX_WRITES` writes or for an empty set, and `TypeError` for a
    value that DynamoDB cannot store, such as a float.
    """

    def __init__(self) -> None:
        self.writes: list[Write] = []
        self._step_scopes: set[_StepScope] = set()

    def put(
        self,
        table: str,
        item: Values,
        *,
        condition: ConditionBase | None = None,
        otherwise: ConditionFailurePolicy = "retry",
    ) -> None:
        """Stage the creation or replacement of `item` in `table`."""
        self._stage_write("Put", table, {"Item": _serialize_values(item)}, condition, otherwise)

    def update(
        self,
        table: str,
        key: Values,
        *,
        set: Values | None = None,
        add: Values | None = None,
        remove: Collection[str] = (),
        condition: ConditionBase | None = None,
        otherwise: ConditionFailurePolicy = "retry",
    ) -> None:
        """Stage an update of top-level attributes of the item with `key`, which is created if it is absent.

        Args:
            set: Attributes to assign.
            add: Numbers to add to attributes, or members to add to sets.
            remove: Names of attributes to remove.
        """
        set, add, remove = set or {}, add or {}, [remove] if isinstance(remove, str) else remove
        if not (set or add or remove):
            raise ValueError("transaction.update() needs set=, add= or remove=")
        placeholders = {name: f"u{index}" for index, name in enumerate([*set, *add, *remove])}
        clauses = {
            "SET": [f"#{placeholders[name]} = :{placeholders[name]}" for name in set],
            "ADD": [f"#{placeholders[name]} :{placeholders[name]}" for name in add],
            "REMOVE": [f"#{placeholders[name]}" for name in remove],
        }
        request = {
            "Key": _serialize_values(key),
            "UpdateExpression": " ".join(
                f"{verb} {', '.join(parts)}" for verb, parts in clauses.items() if parts
            ),
            "ExpressionAttributeNames": {
                f"#{placeholder}": name for name, placeholder in placeholders.items()
            },
            "ExpressionAttributeValues": _serialize_values(
                {f":{placeholders[name]}": v for name, v in {**set, **add}.items()}
            ),
        }
        self._stage_write("Update", table, request, condition, otherwise)

    def delete(
        self,
        table: str,
        key: Values,
        *,
        condition: ConditionBase | None = None,
        otherwise: ConditionFailurePolicy = "retry",
    ) -> None:
        """Stage the deletion of the item with `key` from `table`."""
        self._stage_write("Delete", table, {"Key": _serialize_values(key)}, condition, otherwise)

    def check(
        self,
        table: str,
        key: Values,
        condition: ConditionBase,
        *,
        otherwise: ConditionFailurePolicy = "retry",
    ) -> None:
        """Stage a `condition` on the item with `key`, without writing that item."""
        self._stage_write("ConditionCheck", table, {"Key": _serialize_values(key)}, condition, otherwise)

    @contextmanager
    def _redirect_writes(self, writes: list[Write]) -> Iterator[None]:
        """Stage on `writes` in the current context, which is that of one step."""
        self._step_scopes.add(scope := _StepScope(writes, get_ident()))
        try:
            with _current_step_scope.set(scope):
                yield
        finally:
            self._step_scopes.remove(scope)

    def _get_current_writes(self) -> list[Write]:
        """A finished step does not run again, so a write of its own that missed its commit would be lost."""
        scope, scopes = _current_step_scope.get(), self._step_scopes.copy()
        if scope in scopes:
            return scope.writes
        if scope or (scopes and all(other.thread_id != get_ident() for other in scopes)):
            raise ValueError(
                "cannot tell which step this write belongs to; stage it in the step's own function, "
                "not on another thread or after the step has returned"
            )
        return self.writes

    def _stage_write(
        self,
        operation: str,
        table: str,
        request: dict[str, Any],
        condition: ConditionBase | None,
        otherwise: ConditionFailurePolicy,
    ) -> None:
        writes = self._get_current_writes()
        if len(writes) == MAX_WRITES:
            raise ValueError(f"a transaction holds at most {MAX_WRITES} writes")
        if otherwise not in get_args(ConditionFailurePolicy.__value__):
            raise ValueError(f"otherwise={otherwise!r}: use 'retry', 'reject' or 'skip'")
        if condition is not None:
            from hookwell.api.attribute_values import add_condition

            add_condition(request, condition)
        if not request.get("ExpressionAttributeValues"):  # DynamoDB rejects an empty map
            request.pop("ExpressionAttributeValues", None)
        description = f"write {len(writes) + 1} ({operation} on {table})"
        writes.append(Write({operation: {"TableName": table} | request}, otherwise, description))


class UnavailableTransaction(Transaction):
    def __init__(self, owner: str = "a batch handler") -> None:
        super().__init__()
        self._owner = owner

    def _stage_write(self, *_: object, **__: object) -> None:
        raise TypeError(f"{self._owner} has no transaction; use @app.on, or write with event.idempotency_key")


def _serialize_values(values: Values) -> dict[str, Any]:
    from hookwell.api.attribute_values import serialize_values  # lazy: it imports boto3

    return serialize_values(values)
