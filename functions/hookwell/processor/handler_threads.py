"""The threads on which synchronous handlers run when `concurrency` is above 1."""

from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread

from hookwell.processor.timeouts import HandlerTimeoutError, resolve_future

type _TaskQueue = SimpleQueue[Callable[[], None] | None]

_idle_threads = SimpleQueue[_TaskQueue]()
"""Not a `ThreadPoolExecutor`, which has a size limit, and makes the process wait for a stuck thread."""


def call_on_worker_thread(function: Callable[[], object], timeout: float, future: Future[object]) -> object:
    """Call `function`, and stop waiting after `timeout` seconds. `future` resolves when it really ends.

    Raises:
        HandlerTimeoutError: If it is still running. Python cannot stop a thread.
    """
    tasks = _acquire_thread()
    tasks.put(partial(copy_context().run, resolve_future, future, function))
    try:
        future.exception(timeout)
    except TimeoutError:
        tasks.put(None)  # not reused, because its thread-local connections may be in any state
        raise HandlerTimeoutError(timeout) from None
    _idle_threads.put(tasks)
    return future.result()


def _acquire_thread() -> _TaskQueue:
    """Return the task queue of an idle thread, or else of a new one. None in the queue ends the thread."""
    try:
        return _idle_threads.get_nowait()
    except Empty:
        tasks: _TaskQueue = SimpleQueue()
        Thread(target=_run_tasks, args=(tasks,), daemon=True).start()
        return tasks


def _run_tasks(tasks: _TaskQueue) -> None:
    while task := tasks.get():
        task()
        del task  # an idle thread must not keep the event's payload in memory
