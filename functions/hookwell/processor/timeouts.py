"""The exceptions that interrupt a handler at its timeout, and the timeouts of plain functions."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

REPEAT_INTERVAL_SECONDS = 2
"""A handler that is still running this long after its timeout is interrupted again."""


class HandlerTimeoutError(Exception):
    """An `Exception`, so that the rollback in a handler's `except Exception` runs."""

    def __init__(self, timeout: float) -> None:
        super().__init__(f"the handler did not finish in {timeout:g} s")


class InterruptedByTimeoutError(HandlerTimeoutError, KeyboardInterrupt):
    """Database drivers cancel their running query on `KeyboardInterrupt`, which makes a rollback possible."""


class _RepeatedTimeout(BaseException):
    """Ends a handler that retries in a loop around `except Exception`."""


@dataclass
class TimeoutState:
    """The timeout of one call of a handler."""

    error: HandlerTimeoutError | None = None
    """Set when the handler times out."""
    is_deferred: bool = False
    is_pending: bool = False
    """The signal arrived while it was deferred."""


current_timeout = ContextVar[TimeoutState | None]("current_timeout", default=None)


def raise_if_timed_out() -> None:
    """Raise the timeout again if the calling handler has caught it."""
    if (state := current_timeout.get()) and state.error:
        raise state.error


@contextmanager
def defer_timeout() -> Iterator[None]:
    """Let the block finish before SIGALRM interrupts the calling handler. It must be bounded itself."""
    if (state := current_timeout.get()) is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    try:
        state.is_deferred = True
        yield
    finally:
        state.is_deferred = False
    if state.is_pending:
        raise_if_timed_out()


def is_process_interrupt(error: BaseException) -> bool:
    """Return whether `error` is Ctrl-C, the one exception that a handler may propagate to the process."""
    return isinstance(error, KeyboardInterrupt) and not isinstance(error, HandlerTimeoutError)


def call_on_main_thread(function: Callable[[], object], timeout: float) -> object:
    """Call `function`, and interrupt it with SIGALRM after `timeout` seconds.

    Raises:
        HandlerTimeoutError: If the signal arrived, even if `function` caught the exception.
    """
    state = TimeoutState()

    def interrupt(*_: object) -> None:
        is_repeated = state.error is not None
        state.error = state.error or InterruptedByTimeoutError(timeout)
        if not state.is_deferred:
            raise _RepeatedTimeout if is_repeated else state.error
        state.is_pending = True

    previous_handler, token = signal.signal(signal.SIGALRM, interrupt), current_timeout.set(state)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, timeout, REPEAT_INTERVAL_SECONDS)
            result = function()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except BaseException as error:
        if state.error is None or is_process_interrupt(error):
            raise
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)  # the signal may have interrupted the inner `finally`
        signal.signal(signal.SIGALRM, previous_handler)
        current_timeout.reset(token)
    if state.error:
        raise state.error
    return result


def resolve_future[T](future: Future[T], function: Callable[[], T]) -> None:
    try:
        future.set_result(function())
    except BaseException as error:
        future.set_exception(error)
