"""Stores a large request with a few writes, and leaves the write for each of its events to the sweeper."""

import json
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from botocore.config import Config

from hookwell.aws.clients import AWS_ERRORS
from hookwell.domain.constants import SWEEPER_FUNCTION_VARIABLE
from hookwell.domain.record import IncomingEvent
from hookwell.runtime import Runtime

type InvokeSweeper = Callable[[Mapping[str, Any]], None]
"""Starts an invocation with this input, and does not wait for it. It may raise an AWS error."""

# The sender is waiting, and a scheduled sweep replaces a failed invocation.
_CONFIG = Config(read_timeout=1, retries={"mode": "standard", "total_max_attempts": 1})


class Spooler:
    """`invoke_sweeper` defaults to the deployed sweeper function."""

    def __init__(self, runtime: Runtime, invoke_sweeper: InvokeSweeper | None) -> None:
        self._runtime, self._invoke_sweeper = runtime, invoke_sweeper or self._invoke_deployed_sweeper

    def spool_events(self, events: Sequence[IncomingEvent]) -> Counter[str]:
        """Store `events`, and count them as `spooled`, and as `unqueued` if they must wait for a sweep.

        Raises:
            BotoCoreError, ClientError: A write failed. Some events may have been stored.
        """
        chunks = self._runtime.store.spool.write(events)
        try:
            self._invoke_sweeper({"chunks": [chunk.key for chunk in chunks]})
        except AWS_ERRORS:
            return Counter(spooled=len(events), unqueued=len(events))
        return Counter(spooled=len(events))

    def _invoke_deployed_sweeper(self, values: Mapping[str, Any]) -> None:
        self._lambda_client.invoke(
            FunctionName=os.environ[SWEEPER_FUNCTION_VARIABLE],
            InvocationType="Event",
            Payload=json.dumps(values),
        )["Payload"].read()  # returns the connection to the pool

    @cached_property
    def _lambda_client(self) -> Any:
        return self._runtime.aws.create_client("lambda", _CONFIG)
