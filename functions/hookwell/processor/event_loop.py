"""The event loop that async handlers share. It is never replaced, because their global clients use it."""

import asyncio
import inspect
import threading
import time
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import Any, override

from hookwell.processor.timeouts import (
    REPEAT_INTERVAL_SECONDS,
    HandlerTimeoutError,
    TimeoutState,
    current_timeout,
)

MAX_LOOP_DELAY_SECONDS = 0.2
"""A loop that takes longer than this to run a callback is blocked."""

_current_call = ContextVar["AsyncCall"]("current_call")


class CancelledByTimeoutError(HandlerTimeoutError, asyncio.CancelledError):
    """asyncio libraries release their resources on `CancelledError`."""


class HandlerEventLoop(asyncio.SelectorEventLoop):
    """Runs on a thread of its own, and attributes each executor job to the call that submitted it."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: set[AsyncCall] = set()
        self._executor: Executor = ThreadPoolExecutor(thread_name_prefix="asyncio")
        threading.Thread(target=self.run_forever, daemon=True).start()

    @override
    def set_default_executor(self, executor: Executor) -> None:
        self._executor = executor

    @override
    def run_in_executor[*Ts, T](
        self, executor: Executor | None, func: Callable[[*Ts], T], *args: *Ts
    ) -> asyncio.Future[T]:
        job = (executor or self._executor).submit(func, *args)
        if call := _current_call.get(None):
            call.executor_jobs.add(job)
            job.add_done_callback(call.executor_jobs.discard)
        return asyncio.wrap_future(job, loop=self)


class AsyncCall:
    """One call of an async handler, controlled from another thread."""

    def __init__(self, loop: HandlerEventLoop, awaitable: Awaitable[object]) -> None:
        self.future = Future[object]()
        self.executor_jobs: set[Future[Any]] = set()
        """Running jobs, such as those of `asyncio.to_thread`. Cancelling the call does not stop them."""
        self.was_blocked = False
        """Whether it timed out on a blocked loop that it shared, so that another call may be the cause."""
        self._loop, self._awaitable = loop, awaitable
        self._task: asyncio.Task[None] | None = None
        self._timeout = TimeoutState()
        self._has_overlapped = False

    def run(self, timeout: float, grace_period: float) -> object:
        """Return the handler's result, or raise its exception.

        Raises:
            HandlerTimeoutError: After `timeout` seconds, once the cancelled handler has ended or another
                `grace_period` seconds have passed.
        """
        self._loop.calls.add(self)
        if len(calls := self._loop.calls.copy()) > 1:
            for call in calls:
                call._has_overlapped = True
        self._loop.call_soon_threadsafe(self._start)
        try:
            if wait([self.future], timeout).done:
                return self.future.result()
            self._timeout.error = error = CancelledByTimeoutError(timeout)
            deadline = time.monotonic() + grace_period
            self.was_blocked = not self._cancel().wait(MAX_LOOP_DELAY_SECONDS) and self._has_overlapped
            while (remaining := deadline - time.monotonic()) > 0:
                if wait([self.future], min(remaining, REPEAT_INTERVAL_SECONDS)).done:
                    break
                self._cancel()
            raise error
        finally:
            self._loop.calls.remove(self)

    def _start(self) -> None:
        self._task = self._loop.create_task(self._execute())
        self._task.add_done_callback(self._resolve_if_never_started)

    def _resolve_if_never_started(self, _: object) -> None:
        if not self.future.done():
            if inspect.iscoroutine(self._awaitable):
                self._awaitable.close()
            self.future.set_result(None)

    def _cancel(self) -> threading.Event:
        """Schedule the cancellation, and return an event that is set when the loop has got to it."""
        processed = threading.Event()
        self._loop.call_soon_threadsafe(lambda: self._task and self._task.cancel())
        self._loop.call_soon_threadsafe(processed.set)
        return processed

    async def _execute(self) -> None:
        _current_call.set(self)
        current_timeout.set(self._timeout)
        try:
            self.future.set_result(await self._translate_cancellation(_await_fully(self._awaitable)))
        except BaseException as error:  # a SystemExit would otherwise stop the loop
            self.future.set_exception(error)

    @types.coroutine
    def _translate_cancellation(self, coroutine: Coroutine[Any, Any, object]) -> Generator[Any, Any, object]:
        """Await `coroutine`, but deliver the timeout's first cancellation as `CancelledByTimeoutError`."""
        pending_error: BaseException | None = None
        while True:
            try:
                awaited = coroutine.send(None) if pending_error is None else coroutine.throw(pending_error)
            except StopIteration as stop:
                return stop.value
            try:
                pending_error = None
                yield awaited
            except asyncio.CancelledError as error:
                timeout_error = self._timeout.error
                pending_error = timeout_error if timeout_error and not timeout_error.__traceback__ else error
            except BaseException as error:
                pending_error = error


async def _await_fully(result: object) -> object:
    """An async decorator that forgets `await` returns the handler's coroutine, which must still run."""
    while inspect.isawaitable(result):
        result = await result
    return result
