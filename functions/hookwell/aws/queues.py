"""SQS queues. A message only references an event, so a lost or repeated message is harmless."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Any, Self

from hookwell.aws.clients import AWS_ERRORS, AwsClients
from hookwell.aws.concurrency import ConcurrentExecutor
from hookwell.config.resources import Resources
from hookwell.config.settings import Settings
from hookwell.domain.errors import UnsupportedFormatVersionError
from hookwell.domain.keys import EventKey

_FORMAT_VERSION = 2
"""A message has format 2 if it has a tenant, without which it would reference another event."""
MAX_SQS_BATCH_SIZE = 10


@dataclass(frozen=True)
class EventMessage:
    """A reference to a stored event."""

    key: EventKey
    type: str
    failure_count: int | None = None
    """In a DLQ message, the record's `deaths`. A redrive requeues the event only if that is unchanged."""
    rerouted: bool = False
    """Whether a processor has already moved it from another lane's queue."""

    @classmethod
    def parse(cls, body: str) -> Self:
        """Inverse of `to_json`. Raises `UnsupportedFormatVersionError` for a newer release's message."""
        values = json.loads(body)
        if values["v"] > _FORMAT_VERSION:
            raise UnsupportedFormatVersionError(
                f"the message has format {values['v']}, but this release supports up to {_FORMAT_VERSION}"
            )
        return cls(
            key=EventKey(values["source"], values["id"], values.get("tenant", "")),
            type=values["type"],
            failure_count=values.get("death"),
            rerouted="rerouted" in values,
        )

    def to_json(self) -> str:
        """Return the message body. Queued messages outlive a deployment, so these keys never change."""
        key = self.key
        values = {"v": 2 if key.tenant else 1, "source": key.source, "id": key.id, "type": self.type}
        optional_values = {"tenant": key.tenant, "death": self.failure_count, "rerouted": self.rerouted}
        return json.dumps(values | {name: value for name, value in optional_values.items() if value})


@dataclass(frozen=True)
class QueueDepth:
    """SQS's approximate counts of messages."""

    visible: int
    in_flight: int


class Queues:
    def __init__(
        self, aws: AwsClients, resources: Resources, settings: Settings, executor: ConcurrentExecutor
    ) -> None:
        self._aws, self._resources, self._settings, self._executor = aws, resources, settings, executor

    def send(self, messages: Sequence[EventMessage]) -> set[EventKey]:
        """Send each message to its lane, and return the keys that failed, for the sweeper to enqueue."""
        messages_by_lane: dict[str, list[EventMessage]] = {}
        for message in messages:
            lane_name = self._settings.get_lane(message.key.source, message.type).name
            messages_by_lane.setdefault(lane_name, []).append(message)
        batches = [
            (lane, batch)
            for lane, lane_messages in messages_by_lane.items()
            for batch in batched(lane_messages, MAX_SQS_BATCH_SIZE, strict=False)
        ]
        return {
            message.key
            for failed_messages in self._executor.map(self._send_batch, batches)
            for message in failed_messages
        }

    def send_dead_letter(self, message: EventMessage) -> None:
        self._aws.sqs.send_message(QueueUrl=self._resources.dlq_url, MessageBody=message.to_json())

    def get_depth(self, lane: str) -> QueueDepth:
        counts = self._aws.sqs.get_queue_attributes(
            QueueUrl=self._resources.get_lane_url(lane),
            AttributeNames=["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"],
        )["Attributes"]
        return QueueDepth(
            int(counts["ApproximateNumberOfMessages"]), int(counts["ApproximateNumberOfMessagesNotVisible"])
        )

    def change_visibility(self, delays: Mapping[str, float], lane: str) -> None:
        """Make each message visible again after its delay, given in seconds by receipt handle."""
        for batch in batched(delays.items(), MAX_SQS_BATCH_SIZE, strict=False):
            self._aws.sqs.change_message_visibility_batch(
                QueueUrl=self._resources.get_lane_url(lane),
                Entries=[
                    {"Id": str(index), "ReceiptHandle": handle, "VisibilityTimeout": max(math.ceil(delay), 0)}
                    for index, (handle, delay) in enumerate(batch)
                ],
            )

    @cached_property
    def _fair_lanes(self) -> set[str]:
        """The lanes that use SQS fair queueing, so that one backlog does not delay other sources or tenants.

        SQS bills extra for its group ids, so a lane with a single group has none.
        """
        sources_by_lane = {lane: self._settings.list_lane_sources(lane) for lane in self._settings.lanes}
        return {
            lane
            for lane, sources in sources_by_lane.items()
            if len(sources) > 1 or any(source.has_tenants for source in sources)
        }

    def _send_batch(self, batch: tuple[str, Sequence[EventMessage]]) -> Sequence[EventMessage]:
        """Return the messages that were not sent."""
        lane, messages = batch
        entries: list[Any] = [
            {"Id": str(index), "MessageBody": message.to_json()} for index, message in enumerate(messages)
        ]
        if lane in self._fair_lanes:
            for entry, message in zip(entries, messages, strict=True):
                entry["MessageGroupId"] = message.key.namespace
        try:
            response = self._aws.sqs.send_message_batch(
                QueueUrl=self._resources.get_lane_url(lane), Entries=entries
            )
        except AWS_ERRORS:
            return messages
        return [messages[int(failure["Id"])] for failure in response.get("Failed", ())]
