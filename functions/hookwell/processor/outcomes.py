"""How an attempt can end, and what each outcome does to the handler's state."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import TYPE_CHECKING, Literal

from hookwell.api.event import Defer, Event, Reject, Retry
from hookwell.api.transaction import Write
from hookwell.aws.clients import get_error_code, is_transient
from hookwell.domain.record import HandlerState, Status, TimelineEntry
from hookwell.processor.timeouts import HandlerTimeoutError
from hookwell.processor.tracebacks import format_message, format_summary, format_traceback, truncate_message
from hookwell.store.events import ActionsRejectedError
from hookwell.store.table import TransactionConflictError

if TYPE_CHECKING:
    from pydantic import ValidationError

JITTER = 0.2
MAX_WAIT_SECONDS = 50
"""With jitter, still short enough for the queue message's visibility timeout."""
MAX_RETRY_DELAY_SECONDS = 30 * 86_400

type Verdict = Literal["complete", "retry", "dead", "wait"]


@dataclass(frozen=True)
class Outcome:
    name: str
    """As on the timeline."""
    verdict: Verdict
    """Only "wait" uses no attempt."""
    error: str | None = field(default=None, repr=False)
    traceback: str | None = field(default=None, repr=False)
    delay: float | None = None
    """Seconds until the next attempt, instead of the backoff."""
    wake_at: float | None = None
    """The end of a sleep."""
    should_isolate: bool = False
    """The handler may have blocked or crashed the process."""
    is_still_running: bool = False
    writes: Sequence[Write] = ()
    duration: float = 0

    @property
    def is_applied(self) -> bool:
        """A sleep counts, so that no older event can overwrite what the steps before it did."""
        return self.name == "done" or self.wake_at is not None

    def apply_to(
        self, state: HandlerState, delays: Sequence[float], now: float, random: Random
    ) -> HandlerState:
        """Return the state that follows `state`, given the handler's retry `delays`."""
        if self.wake_at is not None:
            return replace(
                state,
                status=Status.SLEEPING,
                due=self.wake_at,
                waits=0,
                started=False,
                is_isolated=False,
                start_reservations={},
            )
        if state.status is Status.SLEEPING:
            state = replace(state, status=Status.PENDING)
        if self.verdict == "wait":
            backoff = min(2 ** min(state.waits, 10), MAX_WAIT_SECONDS)
            delay = _add_jitter(backoff, random) if self.delay is None else self.delay
            is_isolated = state.is_isolated or self.should_isolate
            return replace(
                state,
                due=round(now + delay, 3),
                waits=state.waits + 1,
                started=False,
                is_isolated=is_isolated,
            )
        attempted = replace(
            state,
            attempts=state.attempts + 1,
            due=0,
            waits=0,
            started=False,
            is_isolated=self.should_isolate,
            start_reservations={},
            is_debounced=False,
        )
        if self.verdict == "complete":
            return replace(attempted, status=Status.COMPLETED, forced=False)
        if self.verdict == "dead" or state.attempts >= len(delays):
            return replace(attempted, status=Status.DEAD, forced=False)
        delay = _add_jitter(delays[state.attempts], random) if self.delay is None else self.delay
        due = round(now + min(max(delay, 0), MAX_RETRY_DELAY_SECONDS), 3)
        return replace(attempted, status=Status.RETRYING, due=due)

    def to_entry(
        self, handler_name: str | None, before: HandlerState, after: HandlerState, now: float
    ) -> TimelineEntry:
        return TimelineEntry(
            at=round(now, 3),
            handler=handler_name,
            attempt=0 if self.verdict == "wait" else after.attempts,
            outcome=self.name,
            duration=round(self.duration, 3),
            before=before.status,
            after=after.status,
            error=self.error and truncate_message(self.error),
            traceback=self.traceback,
        )


CRASHED = Outcome("crashed", "retry", "the process ended while the handler ran", should_isolate=True)


def wait(reason: str, *, seconds: float | None = None) -> Outcome:
    """Ask again after `seconds`, or with exponential backoff. No attempt is used."""
    return Outcome("waiting", "wait", reason, delay=seconds)


def sleep_until(wake_at: float) -> Outcome:
    """Run the handler again at the timestamp `wake_at`. No attempt is used."""
    return Outcome("sleeping", "wait", wake_at=wake_at)


def skip(reason: str) -> Outcome:
    """Complete the handler without its work."""
    return Outcome("skipped", "complete", reason)


def fail(reason: str) -> Outcome:
    """Use an attempt, and retry after the next delay."""
    return Outcome("failed", "retry", reason)


def mark_missing(name: str, unconfirmed_names: Sequence[str]) -> Outcome:
    remedy = f"if it was renamed, deploy its successor with name={name!r} and replay"
    if unconfirmed_names:
        remedy += f", or force a replay of {_join_names(unconfirmed_names)}"
    return Outcome(
        "missing", "dead", f"no handler named {name!r} matches this event; {remedy}; or discard it"
    )


def mark_unconfirmed(name: str, removed_names: Sequence[str]) -> Outcome:
    return Outcome(
        "unconfirmed",
        "dead",
        f"{name!r} was not started, because it may be {_join_names(removed_names)} under a new name and "
        f"repeat its work; if so, deploy it with name={removed_names[0]!r} and replay; "
        f"to run it regardless, replay with --force --handler {name}",
    )


def mark_replaced(successor_names: Sequence[str]) -> Outcome:
    return Outcome("replaced", "complete", f"an operator forced {_join_names(successor_names)} instead")


def mark_source_missing(source: str) -> Outcome:
    remedy = f"restore [sources.{source}] and its handlers and replay, or discard the event"
    return Outcome("missing", "dead", f"hookwell.toml has no source {source!r}; {remedy}")


def from_invalid_payload(error: ValidationError) -> Outcome:
    details = (
        f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}"
        for detail in error.errors(include_input=False)
    )
    return Outcome("invalid", "dead", f"the payload does not fit {error.title}: {'; '.join(details)}")


def from_return(event: Event) -> Outcome:
    return Outcome("done", "complete", writes=tuple(event.transaction.writes))


def from_exception(error: BaseException, *, is_shared: bool = False) -> Outcome:
    """Classify what a handler raised. With `is_shared`, another event may be the cause."""
    match error:
        case Reject():
            return Outcome("rejected", "dead", format_message(error))
        case Retry():
            return Outcome("retry", "retry", format_message(error) or None, delay=error.after)
        case Defer():
            delay = None if error.after is None else min(max(error.after, 1), MAX_RETRY_DELAY_SECONDS)
            return Outcome("deferred", "wait", format_message(error) or None, delay=delay)
        case _ if is_shared:
            reason = (
                f"it failed with {type(error).__name__} among other events, so it is retried in isolation"
            )
            return Outcome("split", "wait", reason, delay=0, should_isolate=True)
        case HandlerTimeoutError():
            return Outcome("timed out", "retry", str(error), format_traceback(error), should_isolate=True)
        case _:
            return Outcome("failed", "retry", format_summary(error), format_traceback(error))


def from_aws_error(error: Exception) -> Outcome:
    """Classify the failure of a call that Hookwell made on the handler's behalf."""
    if isinstance(error, TransactionConflictError):
        return Outcome("conflict", "wait", "another transaction was writing to one of the items")
    if is_transient(error):
        return wait(f"a call to AWS failed with {get_error_code(error)}")
    return fail(str(error))


def from_failed_transaction(staged: Outcome, error: Exception) -> Outcome:
    """Classify an attempt whose handler returned `staged`, but whose writes were not committed."""
    if isinstance(error, ActionsRejectedError):
        rejected = [write for write in staged.writes if write.description in error.names]
        write = min(rejected, key=lambda write: ("skip", "reject", "retry").index(write.otherwise))
        reason = f"the condition of {write.description} failed"
        verdict: Verdict = "retry" if write.otherwise == "retry" else "dead"
        outcome = skip(reason) if write.otherwise == "skip" else Outcome("condition failed", verdict, reason)
    elif (outcome := from_aws_error(error)).verdict == "retry":
        outcome = fail(f"{outcome.error}; staged: {', '.join(write.description for write in staged.writes)}")
    return replace(outcome, duration=staged.duration, is_still_running=staged.is_still_running)


def _add_jitter(delay: float, random: Random) -> float:
    return delay * random.uniform(1 - JITTER, 1 + JITTER)


def _join_names(names: Sequence[str]) -> str:
    return " or ".join(map(repr, names))
