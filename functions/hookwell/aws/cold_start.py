"""Shortens a function's initialization, during which a sender may be waiting."""

import gc
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread
from typing import Self

FUNCTION_NAME_VARIABLE = "AWS_LAMBDA_FUNCTION_NAME"
MAX_WARM_UP_WAIT_SECONDS = 0.25


@contextmanager
def suspend_gc() -> Iterator[None]:
    """Disable garbage collection in the block, then freeze its objects, which live as long as the process."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class WarmUp:
    """Makes AWS calls in the background, so that connections open while the `with` block imports modules.

    Nothing may depend on a call: its error is ignored, and the end of the block waits for it for at most
    `MAX_WARM_UP_WAIT_SECONDS`. Outside Lambda, as when synthesis checks a bundle, no call is made.
    """

    def __init__(self) -> None:
        self._threads: list[Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        deadline = time.monotonic() + MAX_WARM_UP_WAIT_SECONDS
        for thread in self._threads:
            thread.join(deadline - time.monotonic())

    def start_call[**P](self, function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """Call `function` on a new thread."""

        def call_function() -> None:
            with suppress(Exception):
                function(*args, **kwargs)

        if os.environ.get(FUNCTION_NAME_VARIABLE):
            thread = Thread(target=call_function, daemon=True)
            thread.start()
            self._threads.append(thread)
