"""Makes the running handler time out now, instead of after its configured `timeout`."""

import asyncio
import signal
import time
from contextlib import contextmanager
from functools import cache
from unittest.mock import patch

from hookwell.processor import event_loop, runner

REMAINING_TIMEOUT_SECONDS = 0.01
BLOCKING_CALL_SECONDS = 0.03

# The processor never closes its loop, so a loop for each simulated instance would leak a thread.
_get_shared_loop = cache(event_loop.HandlerEventLoop)


def raise_timeout():
    """Time out a plain handler."""
    signal.raise_signal(signal.SIGALRM)


class AsyncTimeouts:
    """Times out an async handler during `asyncio.to_thread`. Only this uses real time, as threads do."""

    def __init__(self):
        self.has_running_job = False
        self._skipped_seconds = 0

    @contextmanager
    def patch_runner(self):
        with (
            patch.object(runner, "time", self),
            patch.object(event_loop, "HandlerEventLoop", _get_shared_loop),
        ):
            yield

    def monotonic(self):
        return time.monotonic() + self._skipped_seconds

    def block_past_timeout(self, timeout):
        """Return a coroutine for the handler to return. Its executor job outlasts the cancellation."""
        self._skipped_seconds += timeout - REMAINING_TIMEOUT_SECONDS
        return self._await_job()

    async def _await_job(self):
        await asyncio.to_thread(self._run_job)
        await asyncio.Event().wait()  # so that it times out even if the main thread is scheduled late

    def _run_job(self):
        self.has_running_job = True
        time.sleep(BLOCKING_CALL_SECONDS)
        self.has_running_job = False
