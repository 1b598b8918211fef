"""The steps of one run of a handler: those that earlier runs finished, and what ended this run early.

A resumed handler runs from its first line, and each finished step returns its stored result. Whatever stops
the run is recorded here before it is raised, so the outcome does not depend on what the handler catches.

Every attempt has a journal, but few have steps, so asyncio and `results` (pydantic) are imported on use.
"""

import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Lock
from typing import TYPE_CHECKING, Any, NoReturn

from hookwell.api.handler import Handler
from hookwell.api.steps import (
    MAX_RESULT_BYTES,
    MAX_SLEEP_SECONDS,
    MAX_STEP_NAME_LENGTH,
    MAX_STEPS,
    FinishedSleep,
    HandlerSuspended,
    StepError,
)
from hookwell.api.transaction import Transaction, UnavailableTransaction, Write
from hookwell.domain.record import get_steps_owner
from hookwell.processor import outcomes
from hookwell.processor.outcomes import Outcome
from hookwell.processor.steps.checkpoints import CheckpointWriter
from hookwell.processor.timeouts import HandlerTimeoutError, defer_timeout, raise_if_timed_out
from hookwell.processor.tracebacks import format_traceback
from hookwell.runtime import Runtime
from hookwell.store.steps import Step, iter_steps

if TYPE_CHECKING:
    from hookwell.processor.lease import Lease

_current_step_name = ContextVar[str | None]("current_step_name", default=None)


@dataclass
class _StepCall:
    name: str
    function: Callable[[], Any]
    started_at: float
    writes: list[Write] = field(default_factory=list)
    is_awaitable: bool = False


class Journal:
    """Implements `StepRunner`. Steps may run concurrently, as tasks or on threads."""

    def __init__(self, runtime: Runtime, lease: Lease, handler: Handler) -> None:
        self.transaction = UnavailableTransaction() if handler.batch else Transaction()
        self._runtime, self._lease, self._handler = runtime, lease, handler
        self._writer, self._lock = CheckpointWriter(lease), Lock()
        self._is_loaded = False
        self._steps: dict[str, Step] = {}
        self._used_names: set[str] = set()
        self._running: dict[str, Future[None]] = {}
        self._coroutines: list[tuple[str, Coroutine[Any, Any, Any]]] = []
        self._stop_cause: Outcome | StepError | None = None

    @property
    def has_steps(self) -> bool:
        """Whether the handler has finished a step or started a sleep, once they are loaded."""
        return bool(self._steps)

    def load(self) -> Outcome | None:
        """Read the finished steps, with no call if there are none. Return an outcome if any is missing."""
        record, owner = self._lease.record, get_steps_owner(self._handler.name)
        if not self._is_loaded and (ids := record.attachment_ids.get(owner)):
            steps = iter_steps(self._runtime.store.attachments.open(record, [owner]))
            self._steps = {step.name: step for step in steps}
            if missing_count := len(ids) - len(self._steps):
                return outcomes.fail(
                    f"the results of {missing_count} of its {len(ids)} finished steps are missing; restore "
                    f"them, or repeat all its steps by replaying with --force --handler {self._handler.name}"
                )
        self._is_loaded = True
        return None

    def run_step(self, name: str, function: Callable[[], Any]) -> Any:
        call = _StepCall(name, function, self._runtime.clock.now())
        if inspect.iscoroutinefunction(function):
            return self._track_coroutine(name, self._run_async_step(call, function))
        if step := self._claim_name(name, is_sleep=False):
            result = self._read_result(step, function)
            return _resolve_later(result) if step.is_awaitable else result
        with self._track_step(name):
            with self._enter_step(call):
                result = function()
            if not inspect.isawaitable(result):
                with defer_timeout():
                    step = self._finish_step(call, result)
                    self._flush()
                return self._read_result(step, function)
        call.is_awaitable = True
        return self._track_coroutine(name, self._run_async_step(call, lambda: result))

    def sleep(self, name: str, seconds: float) -> Awaitable[None]:
        try:
            self._start_sleep(name, seconds)
        except HandlerSuspended:
            if self._running and _has_running_loop():
                return self._suspend_after_running_steps()
            raise
        return FinishedSleep()

    def close(self, error: BaseException | None) -> Outcome | None:
        """End the run, in which the handler raised `error`. Return any outcome that its steps determine."""
        self._stop(self._writer.close())
        if error is None and self._stop_cause is None:
            for name, coroutine in self._coroutines:
                if inspect.getcoroutinestate(coroutine) != inspect.CORO_CLOSED:
                    self._stop(StepError(f"the handler returned before step {name!r} finished; await it"))
        if isinstance(cause := self._stop_cause, StepError):
            return Outcome("failed", "dead", str(cause), cause.__traceback__ and format_traceback(cause))
        return None if isinstance(error, HandlerTimeoutError) else cause

    async def _run_async_step(self, call: _StepCall, start: Callable[[], Awaitable[object]]) -> Any:
        import asyncio

        try:
            step = self._claim_name(call.name, is_sleep=False)
            if step is None:
                with self._track_step(call.name):
                    with self._enter_step(call):
                        result = await start()
                    step = self._finish_step(call, result)
                    await asyncio.to_thread(self._flush)
        except HandlerSuspended:
            await self._suspend_after_running_steps()
        return self._read_result(step, call.function)

    async def _suspend_after_running_steps(self) -> NoReturn:
        """A task group cancels its other tasks on an exception, and their steps would then be repeated."""
        import asyncio

        if running := list(self._running.values()):
            await asyncio.wait(map(asyncio.wrap_future, running))
        raise HandlerSuspended

    def _start_sleep(self, name: str, seconds: float) -> None:
        """Return only if the sleep is over."""
        if self._handler.batch:
            self._fail(f"sleep {name!r}: a batch handler cannot sleep; use @app.on")
        now = self._runtime.clock.now()
        with defer_timeout():
            if (step := self._claim_name(name, is_sleep=True)) is None:
                if not seconds <= MAX_SLEEP_SECONDS:  # also true for NaN
                    self._fail(f"sleep {name!r}: {seconds:,.0f} s is not within the limit of 366 days")
                wake_at = round(now + max(seconds, 0), 3)
                step = Step(handler=self._handler.name, name=name, at=round(now, 3), wake_at=wake_at)
                self._add_step(step, [])
                if seconds <= 0:
                    return
            if step.wake_at is not None and step.wake_at > now:
                self._stop(outcomes.sleep_until(step.wake_at))
                raise HandlerSuspended

    def _claim_name(self, name: str, *, is_sleep: bool) -> Step | None:
        """Check that this run may start `name`. Return the stored step, if an earlier run finished it."""
        raise_if_timed_out()
        if self._stop_cause or self._writer.is_closed:
            raise HandlerSuspended
        if not (isinstance(name, str) and 0 < len(name) <= MAX_STEP_NAME_LENGTH):
            self._fail(f"the first argument must be a step name of 1 to {MAX_STEP_NAME_LENGTH} characters")
        if not self._is_loaded:
            raise StepError(f"step {name!r} was started outside the handler")
        if outer_name := _current_step_name.get():
            self._fail(f"{name!r} was started inside step {outer_name!r}; call it from the handler instead")
        with self._lock:
            if name in self._used_names:
                self._fail(f"the step name {name!r} is used twice; in a loop, add an id or an index to it")
            self._used_names.add(name)
            step = self._steps.get(name)
            if step is None and len(self._used_names | self._steps.keys()) > MAX_STEPS:
                self._fail(f"step {name!r} exceeds the limit of {MAX_STEPS} steps and sleeps for a handler")
        if step and is_sleep != (step.wake_at is not None):
            self._fail(f"{name!r} was stored as a {'step' if is_sleep else 'sleep'}; use another name")
        return step

    @contextmanager
    def _track_step(self, name: str) -> Iterator[None]:
        """List `name` as running. If it does not finish, the handler may try it again."""
        ended = self._running[name] = Future[None]()
        try:
            yield
        finally:
            if name not in self._steps:
                self._used_names.discard(name)
            del self._running[name]
            ended.set_result(None)

    @contextmanager
    def _enter_step(self, call: _StepCall) -> Iterator[None]:
        with _current_step_name.set(call.name), self.transaction._redirect_writes(call.writes):
            yield

    def _track_coroutine(self, name: str, coroutine: Coroutine[Any, Any, Any]) -> Awaitable[Any]:
        self._coroutines.append((name, coroutine))
        return coroutine

    def _finish_step(self, call: _StepCall, result: object) -> Step:
        from hookwell.processor.steps.results import ResultError, serialize_result

        raise_if_timed_out()  # the function caught the timeout, so its result may be incomplete
        try:
            serialized = serialize_result(result, call.function)
        except ResultError as error:
            self._fail(f"step {call.name!r} ran, but {error}")
        now = self._runtime.clock.now()
        step = Step(
            handler=self._handler.name,
            name=call.name,
            at=round(now, 3),
            result=serialized.text,
            result_type=serialized.type_name,
            is_awaitable=call.is_awaitable,
            duration=round(now - call.started_at, 3),
        )
        self._add_step(step, call.writes)
        return step

    def _add_step(self, step: Step, writes: list[Write]) -> None:
        with self._lock:
            byte_count = sum(len(stored.result.encode()) for stored in (*self._steps.values(), step))
            if byte_count > MAX_RESULT_BYTES:
                self._fail(
                    f"step {step.name!r} ran, but brings the handler's results to {byte_count:,} bytes; the "
                    f"limit is {MAX_RESULT_BYTES:,}, so store the data elsewhere and return a reference"
                )
            self._steps[step.name] = step
            self._writer.enqueue(step, writes)

    def _flush(self) -> None:
        if (failure := self._writer.flush()) or self._writer.is_closed:
            self._stop(failure)
            raise HandlerSuspended

    def _read_result(self, step: Step, function: Callable[[], Any]) -> Any:
        from hookwell.processor.steps.results import ResultError, SerializedResult, deserialize_result

        try:
            return deserialize_result(SerializedResult(step.result, step.result_type), function)
        except ResultError as error:
            self._fail(f"step {step.name!r} has finished, but {error}")

    def _stop(self, cause: Outcome | StepError | None) -> None:
        """Keep the first cause, except that a failure replaces a sleep."""
        current = self._stop_cause
        if cause and (current is None or (isinstance(current, Outcome) and current.wake_at is not None)):
            self._stop_cause = cause

    def _fail(self, message: str) -> NoReturn:
        self._stop(error := StepError(message))
        raise error from None


async def _resolve_later(result: object) -> object:
    import asyncio

    return await asyncio.sleep(0, result)


def _has_running_loop() -> bool:
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
