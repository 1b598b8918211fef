"""Invokes the Lambda functions locally, and emulates the SQS event source mapping."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import batched
from operator import call
from random import Random
from typing import Any

from hookwell.api.app import App
from hookwell.archiver import ARCHIVER_TIMEOUT_SECONDS
from hookwell.archiver.run import Archiver
from hookwell.aws.queues import MAX_SQS_BATCH_SIZE
from hookwell.config.settings import Lane
from hookwell.domain.constants import DEFAULT_LANE, INGEST_TIMEOUT_SECONDS, SWEEPER_TIMEOUT_SECONDS
from hookwell.domain.responders import ResponderOutput
from hookwell.domain.workers import Worker
from hookwell.ingest.receiver import Receiver
from hookwell.ingest.responder_client import InvokeResponder
from hookwell.local.lambda_events import LocalLambdaContext, build_sqs_event
from hookwell.processor.messages import Processor
from hookwell.processor.responder_function import ResponderFunction
from hookwell.providers import Reply
from hookwell.providers.common.fetching import Fetch
from hookwell.runtime import Runtime
from hookwell.sweeper.sweep import Sweeper, SweepError

type Messages = Sequence[Mapping[str, Any]]
"""Messages as `ReceiveMessage` returns them, each with the name of its lane under "Lane"."""


class Functions:
    """One instance of each function. `hookwell dev` calls these methods by name in its workers.

    Args:
        get_runtime: Called with each function's name, and with "lambda" for the event source mapping.
        fetch: Downloads the certificates that requests reference.
        random: The source of the processor's retry jitter.
        invoke_responder: Runs the responders elsewhere, instead of those of `app` in this process.
    """

    def __init__(
        self,
        get_runtime: Callable[[str], Runtime],
        app: App,
        fetch: Fetch,
        random: Random | None = None,
        invoke_responder: InvokeResponder | None = None,
    ) -> None:
        self._get_runtime = get_runtime
        self._poller = get_runtime("lambda")
        self._responder_function = ResponderFunction(get_runtime("processor"), app)
        self._sweeper_inputs = deque[Mapping[str, Any]]()
        self._receiver = Receiver(
            get_runtime("ingest"),
            fetch,
            invoke_responder or (lambda values, _: self.invoke_responder(values)),
            self._sweeper_inputs.append,
        )
        self._lanes = deque(self._poller.settings.lanes.values())
        self._processors = {
            lane.name: Processor(get_runtime("processor"), app, random, lane.name) for lane in self._lanes
        }
        self._sweeper = Sweeper(get_runtime("sweeper"))

    def ingest(
        self, event: Mapping[str, Any], run_job: Callable[[Callable[[], None]], object] = call
    ) -> Reply:
        """Invoke ingest with an API Gateway `event`, and return its HTTP response.

        `run_job` gets the sweeper's invocation for a spooled request. By default, it runs that immediately.
        """
        response = self._receiver(event, self._create_context(INGEST_TIMEOUT_SECONDS))
        while self._sweeper_inputs:
            run_job(partial(self._unspool_request, self._sweeper_inputs.popleft()))
        return Reply(response["statusCode"], response["body"], response["headers"])

    def invoke_responder(self, values: Mapping[str, Any]) -> ResponderOutput:
        """Invoke the responder function with the input `values`."""
        return self._responder_function(values)

    def sweep(self, worker: Worker | None = None) -> None:
        """Invoke the sweeper once, for the share of `worker` or else for every event."""
        self._sweeper(worker and worker.to_input(), self._create_context(SWEEPER_TIMEOUT_SECONDS))

    def archive(self, worker: Worker | None = None) -> None:
        """Invoke a new instance of the archiver once, for the share of `worker` or else for every event."""
        archiver = Archiver(self._get_runtime("archiver"))
        archiver(worker and worker.to_input(), self._create_context(ARCHIVER_TIMEOUT_SECONDS))

    def manage_tenants(self, request: object) -> dict[str, Any]:
        """Invoke the tenant management function with the JSON value `request`, and return its response."""
        from hookwell.tenants.manager import TenantManager  # imports all of `operations`

        return TenantManager(self._get_runtime("tenants"))(request)

    def invoke_processor(self, event: Mapping[str, Any], lane_name: str = DEFAULT_LANE) -> dict[str, Any]:
        """Invoke a lane's processor with an SQS `event`, and return its partial batch response."""
        context = self._create_context(self._poller.settings.lanes[lane_name].timeout)
        return self._processors[lane_name](event, context)

    def receive_messages(self) -> Messages:
        """Return the next batch, polling the lanes round-robin. Batch windows are ignored."""
        for _ in range(len(self._lanes)):
            self._lanes.rotate(-1)
            if messages := self._receive_batch(self._lanes[-1]):
                return messages
        return []

    def process_messages(self, messages: Messages) -> None:
        """Invoke the processor with `messages`, then delete those that it did not report as failed."""
        response = self.invoke_processor(build_sqs_event(messages), messages[0]["Lane"])
        failed_ids = {failure["itemIdentifier"] for failure in response["batchItemFailures"]}
        self.delete_messages([message for message in messages if message["MessageId"] not in failed_ids])

    def delete_messages(self, messages: Messages) -> None:
        """Delete `messages`, which must all be from one lane."""
        for batch in batched(messages, MAX_SQS_BATCH_SIZE, strict=False):
            self._poller.aws.sqs.delete_message_batch(
                QueueUrl=self._poller.resources.get_lane_url(batch[0]["Lane"]),
                Entries=[
                    {"Id": str(index), "ReceiptHandle": message["ReceiptHandle"]}
                    for index, message in enumerate(batch)
                ],
            )

    def _unspool_request(self, values: Mapping[str, Any]) -> None:
        with suppress(SweepError):  # Lambda does not return an asynchronous invocation's error
            self._sweeper(values, self._create_context(SWEEPER_TIMEOUT_SECONDS))

    def _create_context(self, timeout_seconds: float) -> LocalLambdaContext:
        return LocalLambdaContext(self._poller.clock, timeout_seconds)

    def _receive_batch(self, lane: Lane) -> Messages:
        messages: list[Mapping[str, Any]] = []
        while requested_count := min(lane.batch_size - len(messages), MAX_SQS_BATCH_SIZE):
            page = self._poller.aws.sqs.receive_message(
                QueueUrl=self._poller.resources.get_lane_url(lane.name),
                MaxNumberOfMessages=requested_count,
                MessageSystemAttributeNames=["All"],
            ).get("Messages", [])
            messages += [{**message, "Lane": lane.name} for message in page]
            if len(page) < requested_count:
                break
        return messages
