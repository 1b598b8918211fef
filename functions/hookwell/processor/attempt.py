"""One attempt of one handler at one event: the `Event` that it receives, and the locks that it holds."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from hookwell.api.event import Event
from hookwell.api.handler import Handler
from hookwell.api.steps import StepRunner
from hookwell.api.transaction import Transaction
from hookwell.domain.keys import hash_parts
from hookwell.domain.record import Content, HandlerState, IncomingEvent, Record
from hookwell.processor.invocation import Invocation
from hookwell.processor.steps.journal import Journal
from hookwell.store.items import Item

if TYPE_CHECKING:
    from hookwell.processor.lease import Lease
    from hookwell.processor.outcomes import Outcome


class Reservation(Protocol):
    """Something in the table that an attempt holds until its outcome is recorded, such as a subject lock."""

    def build_release_action(self, outcome: Outcome) -> Item:
        """Return the action that releases it in the transaction that records `outcome`."""

    def release(self, outcome: Outcome) -> None:
        """Release it outside a transaction."""


@dataclass(eq=False)
class Attempt:
    invocation: Invocation
    handler: Handler
    lease: Lease
    outcome: Outcome | None = None
    """None until a policy has stopped the attempt, or the handler has been called."""
    reservations: dict[str, Reservation] = field(default_factory=dict)
    permits: dict[str, object] = field(default_factory=dict)
    """By policy: what it acquired when it was first asked."""
    note: str | None = None
    """A policy's remark for the timeline, shown unless the outcome has an error."""
    has_started: bool = False
    cleanup: ExitStack = field(default_factory=ExitStack)
    """Closed after the outcome is recorded."""

    @property
    def state(self) -> HandlerState:
        """The handler's state. A policy may assign a modified copy, which is stored with the outcome."""
        return self.lease.states[self.handler.name]

    @state.setter
    def state(self, state: HandlerState) -> None:
        self.lease.states[self.handler.name] = state

    @property
    def is_still_running(self) -> bool:
        """Whether the handler's work outlasted its grace period, so that its locks must be left to expire."""
        return self.outcome is not None and self.outcome.is_still_running

    @cached_property
    def content(self) -> Content:
        return self.invocation.runtime.store.payloads.open(self.lease.record)

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.invocation.runtime, self.lease, self.handler)

    @cached_property
    def event(self) -> Event:
        """Reading it runs the handler's parser or validators. A policy may assign a modified copy."""
        return build_event(
            self.lease.record,
            self.content,
            self.handler,
            attempt=self.state.attempts + 1,
            transaction=self.journal.transaction,
            step_runner=self.journal,
        )


def build_event(
    record: Record | IncomingEvent,
    content: Content,
    handler: Handler,
    *,
    attempt: int,
    transaction: Transaction,
    step_runner: StepRunner,
) -> Event:
    """Return the argument of `handler`. Raises whatever its parser or validators raise."""
    key, payload = record.key, content.payload
    return Event(
        source=key.source,
        id=key.id,
        tenant=key.tenant or None,
        type=record.type,
        subject=record.subject,
        occurred_at=None if record.occurred_at is None else datetime.fromtimestamp(record.occurred_at, UTC),
        received_at=datetime.fromtimestamp(record.received_at, UTC),
        handler=handler.name,
        trace_id=record.trace_id,
        attempt=attempt,
        data=handler.parse_payload(payload),
        body=payload.body,
        headers=content.headers,
        idempotency_key=hash_parts(key.namespace, key.id, handler.name),
        response=record.response,
        transaction=transaction,
        _step_runner=step_runner,
    )


type Policy = Callable[[Attempt], Outcome | None]
