"""Which thread a handler runs on, and what happens to work that outlasts its timeout."""

import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from hookwell.api.handler import Handler
from hookwell.aws.clients import MAX_CONCURRENT_CALLS
from hookwell.processor.handler_threads import call_on_worker_thread
from hookwell.processor.timeouts import (
    call_on_main_thread,
    is_process_interrupt,
    resolve_future,
)

if TYPE_CHECKING:
    from hookwell.processor.event_loop import AsyncCall, HandlerEventLoop


@dataclass(frozen=True)
class CallResult:
    error: BaseException | None
    is_shared: bool = False
    """Another event may be the cause of the error: one in its batch, or one that blocked the event loop."""
    is_still_running: bool = False
    """Its work did not end within the grace period, so the process must end to stop it."""
    value: Any = None
    """What the function returned."""


class Runner:
    """Each event's calls to AWS get a thread, so that they overlap. Handlers stay on the calling thread,
    one at a time, because users keep connections in globals; `concurrency` lifts that.
    """

    def __init__(self, concurrency: int, *, overlap: bool) -> None:
        self._is_concurrent = concurrency > 1
        # One thread needs no limit, and would be idle each time that the semaphore changed owner.
        self._slots = threading.Semaphore(concurrency) if self._is_concurrent else nullcontext()
        self._pool = ThreadPoolExecutor(MAX_CONCURRENT_CALLS, "hookwell") if overlap else None
        self._main_thread_tasks: SimpleQueue[Callable[[], None] | None] | None = None
        self._loop: HandlerEventLoop | None = None
        self._loop_lock = threading.Lock()
        self._unstoppable_work: dict[Future[Any], str] = {}

    @property
    def stuck_handler_names(self) -> set[str]:
        """The handlers whose work has outlasted its grace period, and is still running."""
        return {name for future, name in self._unstoppable_work.copy().items() if not future.done()}

    def run_concurrently(self, jobs: Sequence[Callable[[], None]]) -> None:
        """Run `jobs` on the pool, and run on this thread the handlers that they call."""
        if self._pool is None or len(jobs) <= 1:
            for job in jobs:
                job()
            return
        tasks = self._main_thread_tasks = SimpleQueue[Callable[[], None] | None]()
        futures = [self._pool.submit(copy_context().run, job) for job in jobs]
        for future in futures:
            future.add_done_callback(lambda _: tasks.put(None))
        for _ in futures:
            while task := tasks.get():
                task()
        self._main_thread_tasks = None
        for future in futures:
            future.result()

    def run_on_handler_thread[T](self, handler: Handler, function: Callable[[], T]) -> T:
        """Wait until `handler` may start, and call `function` on the thread on which it must run."""
        if self._main_thread_tasks is None:
            return function()
        with self._slots:
            # Only the main thread can be interrupted, and an ordered handler must not outlive its lock.
            if self._is_concurrent and (handler.is_async or not handler.order):
                return function()
            future = Future[T]()
            self._main_thread_tasks.put(partial(resolve_future, future, function))
            return future.result()

    def call(self, handler: Handler, argument: object, timeout: float, grace_period: float) -> CallResult:
        """Call `handler` with `argument`, and contain whatever it raises, except Ctrl-C.

        Args:
            timeout: Seconds after which the call has failed.
            grace_period: Further seconds to wait for work that could not be interrupted.
        """
        deadline = time.monotonic() + timeout
        thread_future: Future[object] | None = None
        async_call: AsyncCall | None = None
        error: BaseException | None = None
        result: object = None
        function = partial(handler.function, argument)
        try:
            if handler.is_async:
                result = function()
            elif threading.current_thread() is threading.main_thread():
                result = call_on_main_thread(function, timeout)
            else:
                result = call_on_worker_thread(function, timeout, thread_future := Future())
            if inspect.isawaitable(result):
                async_call = self._create_async_call(result)
                result = async_call.run(max(round(deadline - time.monotonic(), 2), 0), grace_period)
            _check_result(result)
        except BaseException as raised:
            if is_process_interrupt(raised):
                raise
            error = raised

        # A running coroutine may be blocking the loop. Threads matter only if they could outlive a lock.
        work: list[Future[Any]] = [async_call.future] if async_call else []
        if handler.order or handler.limits.max_concurrency:
            work += filter(None, [thread_future, *(async_call.executor_jobs.copy() if async_call else ())])
        unfinished = wait(work, max(deadline + grace_period - time.monotonic(), 0)).not_done if work else ()
        self._unstoppable_work |= dict.fromkeys(unfinished, handler.name)
        return CallResult(error, bool(async_call and async_call.was_blocked), bool(unfinished), result)

    def _create_async_call(self, awaitable: Awaitable[object]) -> AsyncCall:
        from hookwell.processor.event_loop import AsyncCall, HandlerEventLoop  # lazy: it imports asyncio

        with self._loop_lock:
            self._loop = self._loop or HandlerEventLoop()
            return AsyncCall(self._loop, awaitable)


def _check_result(result: object) -> None:
    """Raise if the handler's return value shows that its work was not done."""
    if isinstance(result, BaseException):  # `return Reject(...)` is a mistake for `raise`
        raise result
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise TypeError("the handler returned a generator, so its body did not run; remove the `yield`")
