"""Corrections of moto, which apply both in process and to the moto server."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition
from typing import Any
from unittest.mock import patch

from moto.core.utils import unix_time_millis
from moto.sqs.models import Message, Queue, SQSBackend

from hookwell.local.moto_speedups import speed_up_moto

_LONG_POLL_INTERVAL_SECONDS = 0.1


@contextmanager
def patch_moto() -> Iterator[Condition]:
    """Apply the patches, and yield the lock that the caller must hold during each request to moto.

    Requests must be serialized because moto's conditional writes are not atomic.
    """
    request_lock = Condition()

    def wait_without_lock(_: Queue, timeout_seconds: float) -> None:
        """Release the lock during an SQS long poll, which would otherwise block all other requests."""
        with request_lock:
            request_lock.wait(min(timeout_seconds, _LONG_POLL_INTERVAL_SECONDS))

    with (
        patch.object(Queue, "wait_for_messages", wait_without_lock),
        patch.object(Queue, "messages", property(_list_receivable_messages)),
        patch.object(SQSBackend, "is_message_valid_based_on_retention_period", lambda *_: True),
        speed_up_moto(),
    ):
        yield request_lock


def _list_receivable_messages(queue: Any) -> list[Message]:
    """SQS deletes a message after the retention period. moto keeps it, and it blocks all later messages."""
    now_ms = unix_time_millis()
    cutoff_ms = now_ms - queue.message_retention_period * 1000
    queue._messages = [message for message in queue._messages if message.sent_timestamp > cutoff_ms]
    return [message for message in queue._messages if message.visible_at < now_ms >= message.delayed_until]
