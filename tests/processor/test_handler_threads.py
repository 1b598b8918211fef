import threading
from concurrent.futures import Future
from contextvars import ContextVar
from queue import SimpleQueue

import pytest

from hookwell.processor import handler_threads
from hookwell.processor.handler_threads import call_on_worker_thread
from hookwell.processor.timeouts import HandlerTimeoutError


@pytest.fixture(autouse=True)
def start_without_idle_threads(monkeypatch):
    monkeypatch.setattr(handler_threads, "_idle_threads", SimpleQueue())


def call(function, timeout=60):
    return call_on_worker_thread(function, timeout, Future())


def test_thread_is_reused_but_its_context_is_not():
    variable = ContextVar("variable", default="unset")
    first_thread = call(lambda: variable.set("set") and threading.current_thread())

    assert call(lambda: (threading.current_thread(), variable.get())) == (first_thread, "unset")


def test_thread_that_timed_out_ends_instead_of_being_reused():
    thread, release = call(threading.current_thread), threading.Event()

    with pytest.raises(HandlerTimeoutError):
        call(release.wait, timeout=0)

    assert call(threading.current_thread) is not thread
    release.set()
    thread.join(60)
    assert not thread.is_alive()


def test_handlers_own_timeout_error_is_not_taken_for_its_timeout():
    def time_out():
        raise TimeoutError("the database did not respond")

    with pytest.raises(TimeoutError, match="the database"):
        call(time_out)
