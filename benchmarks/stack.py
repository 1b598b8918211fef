"""One implementation's table, queue and secrets in the fake AWS, and the Lambda events that invoke it."""

import re
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import batched
from typing import Any

from benchmarks.fake_aws import FakeAws
from benchmarks.instance import Instance, Invocation, VerificationError, require_equal
from hookwell.config.model import Config
from hookwell.config.resources import Resources
from hookwell.domain.constants import BATCH_SIZE, DEFAULT_LANE
from hookwell.domain.keys import SHARD_COUNT, EventKey, get_namespace
from hookwell.domain.record import Content, Record, Status
from hookwell.local.lambda_events import build_http_api_event, build_sqs_event
from hookwell.providers import Payload, Secret
from hookwell.providers.common.secret import format_secrets
from hookwell.providers.samples import compose
from hookwell.store.payloads import serialize_content
from hookwell_cdk.bundling import Bundle, build_ingest_bundle

type LambdaEvent = dict[str, Any]

CALL_DELAY_SECONDS = 0.005


class Stack:
    def __init__(self, aws: FakeAws, config: Config) -> None:
        name = f"bench-{uuid.uuid4().hex[:8]}"
        self._aws, self._config, self._sources = aws, config, config.to_settings().sources
        self.resources = Resources(
            name=name,
            table=name,
            queue_url=f"{aws.get_environment()['AWS_ENDPOINT_URL']}/123456789012/{name}",
            dlq_url=f"{aws.get_environment()['AWS_ENDPOINT_URL']}/123456789012/{name}-dlq",
            bucket=name,
            secret_prefix=f"{name}/",
            url="https://hooks.example.com",
        )
        self._environment = aws.get_environment() | self.resources.to_environment()
        self.secrets = {
            name: source.load_provider().generate_secret() for name, source in self._sources.items()
        }
        for source, secret in self.secrets.items():
            secret_string = secret.text if secret.fields.keys() == {"secret"} else format_secrets([secret])
            aws.set_secret(self.resources.get_secret_name(source), secret_string)

    def start_instance(self, bundle: Bundle, **variables: object) -> Instance:
        """Start `bundle` with `variables` added to its environment."""
        return Instance(bundle, self._environment | {name: str(value) for name, value in variables.items()})

    def build_request(
        self,
        source: str,
        event_type: str | None = None,
        secret: Secret | None = None,
        tenant: str | None = None,
        **sample: Any,
    ) -> LambdaEvent:
        """Return an API Gateway event for a new sample, signed with `secret` or the source's own."""
        settings = self._sources[source]
        unsigned_request = compose(
            settings, event_type, now=time.time(), base_url=self.resources.url, **sample
        )
        return build_http_api_event(
            get_namespace(source, tenant),
            settings.load_provider().sign(unsigned_request, secret or self.secrets[source]),
        )

    def ingest_events(self, event_type: str, event_count: int, subject_count: int) -> list[str]:
        """Send Stripe events through Hookwell's ingest without timing them, and return their ids."""
        event_ids = [f"evt_{index}" for index in range(event_count)]
        with suspend_delay(self._aws), self.start_instance(build_ingest_bundle(self._config)) as ingest:
            for index, event_id in enumerate(event_ids):
                data = {"id": f"obj_{index % subject_count}"}
                invoke_ingest(ingest, self.build_request("stripe", event_type, id=event_id, data=data))
        return event_ids

    def store_events(self, keys: Sequence[EventKey], status: Status, age_seconds: float) -> None:
        """Put Stripe events in the table, without messages. Those that are unfinished are overdue."""
        timestamp = time.time() - age_seconds
        content = Content({}, Payload(self.build_request("stripe")["body"].encode()))
        record = Record(
            key=keys[0],
            type="invoice.paid",
            subject=None,
            occurred_at=timestamp,
            received_at=timestamp,
            compressed_content=serialize_content(content),
            upload_id=None,
            status=status,
            token="token",
            sweep_at=timestamp if status.is_unfinished else None,
        )
        records = [
            replace(record, key=key, subject=f"in_{index}", received_at=timestamp + index / 1000)
            for index, key in enumerate(keys)
        ]
        due_shard_count = self._config.capacity.due_shard_factor * SHARD_COUNT
        self._aws.put_records(self.resources.table, records, due_shard_count)

    def count_items(self, attribute: str, value: object) -> int:
        return self._aws.count_items(self.resources.table, attribute)[value]

    def pop_messages(self, expected_count: int, lane: str = DEFAULT_LANE) -> list[str]:
        """Empty `lane`'s queue and return the bodies, which must be `expected_count` distinct ones."""
        messages = self._aws.pop_messages(self.resources.get_lane_url(lane))
        require_equal(
            "total and distinct message counts",
            (len(messages), len(set(messages))),
            (expected_count, expected_count),
        )
        return messages

    def require_items(self, attribute: str, value: object, expected_count: int) -> None:
        require_equal(
            f"count of items whose {attribute} is {value}",
            self.count_items(attribute, value),
            expected_count,
        )


@contextmanager
def suspend_delay(aws: FakeAws) -> Iterator[None]:
    """Make `aws` respond immediately, for set-up that is not timed."""
    aws.set_delay(0)
    yield
    aws.set_delay(CALL_DELAY_SECONDS)


def invoke_ingest(ingest: Instance, request: LambdaEvent) -> Invocation:
    invocation = ingest.invoke(request)
    if not 200 <= (status := invocation.response["statusCode"]) < 300:
        raise VerificationError(f"ingest responded with status {status}: {ingest.read_log()[-300:]}")
    return invocation


def invoke_processor(processor: Instance, batch: LambdaEvent) -> Invocation:
    invocation = processor.invoke(batch)
    require_equal("processor response", invocation.response, {"batchItemFailures": []})
    return invocation


def list_handled_ids(processors: Sequence[Instance]) -> list[str]:
    return re.findall(r"handled event (\S+)\n", "".join(processor.read_log() for processor in processors))


def require_handled_once(processors: Sequence[Instance], event_ids: Sequence[str]) -> None:
    require_equal("handled event ids", sorted(list_handled_ids(processors)), sorted(event_ids))


def build_sqs_batches(bodies: Sequence[str], batch_size: int = BATCH_SIZE) -> list[LambdaEvent]:
    common_fields = {"ReceiptHandle": "r" * 400, "Attributes": {"ApproximateReceiveCount": "1"}}
    messages = [{"MessageId": str(uuid.uuid4()), "Body": body} | common_fields for body in bodies]
    return [build_sqs_event(batch) for batch in batched(messages, batch_size, strict=False)]
