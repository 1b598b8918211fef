"""The fake's request routing, and the methods with which a benchmark seeds and inspects its state."""

import json
import time
import uuid
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import parse_qs
from xml.sax.saxutils import escape

from botocore import xform_name

from benchmarks.fake_aws.dynamodb import DynamoDB, ServiceError
from benchmarks.fake_aws.expressions import Item, deserialize_value
from benchmarks.fake_aws.server import Server
from benchmarks.fake_aws.sqs import Sqs
from hookwell.domain.keys import SHARD_COUNT
from hookwell.domain.record import Record
from hookwell.store.items import to_item

INVOKE_DELAY_SECONDS = 0.015
"""The assumed overhead of Lambda's Invoke API."""


class FakeAws:
    def __init__(self, directory: Path) -> None:
        self._dynamodb = DynamoDB()
        self._sqs = Sqs()
        self._secrets: dict[str, str] = {}
        self._objects: dict[str, bytes] = {}
        self._stack_outputs: Item = {}
        self._async_inputs: list[Item] = []
        self._call_counts = Counter[str]()
        self._lock = Lock()
        self._server = Server(self._handle_request, directory)

    def get_environment(self) -> dict[str, str]:
        """Return the environment variables that point AWS clients at this fake."""
        return {"AWS_ENDPOINT_URL": self._server.url, "AWS_CA_BUNDLE": str(self._server.ca_bundle_path)}

    def set_delay(self, seconds: float) -> None:
        self._server.delay_seconds = seconds

    def set_secret(self, name: str, value: str) -> None:
        self._secrets[name] = value

    def set_stack_outputs(self, outputs: Item) -> None:
        """Make every CloudFormation stack have these outputs, each serialized as JSON."""
        self._stack_outputs = outputs

    def put_records(self, table: str, records: Iterable[Record], due_shard_count: int) -> None:
        for record in records:
            item = {
                name: {"B": b64encode(value["B"]).decode()} if "B" in value else value
                for name, value in to_item(record, SHARD_COUNT, due_shard_count).items()
            }
            self._dynamodb.put_item({"TableName": table, "Item": item})

    def put_items(self, table: str, items: Iterable[Item]) -> None:
        for item in items:
            self._dynamodb.put_item({"TableName": table, "Item": item})

    def count_items(self, table: str, attribute: str) -> Counter[Any]:
        """Return the number of items in `table` for each value of `attribute`."""
        items = self._dynamodb.tables[table].values()
        return Counter(deserialize_value(item[attribute]) for item in items if attribute in item)

    def pop_messages(self, queue_url: str) -> list[str]:
        """Empty the queue, and return the message bodies."""
        return [message.body for message in self._sqs.queues.pop(queue_url, {}).values()]

    def count_messages(self, queue_url: str) -> int:
        """Include delayed and in-flight messages."""
        return len(self._sqs.queues[queue_url])

    def receive_messages(self, queue_url: str, max_count: int) -> list[Item]:
        with self._lock:
            return self._sqs.receive_messages(queue_url, max_count)

    def delete_messages(self, queue_url: str, message_ids: Iterable[str]) -> None:
        with self._lock:
            for message_id in message_ids:
                del self._sqs.queues[queue_url][message_id]

    def pop_async_inputs(self) -> list[Item]:
        """Return the input of each asynchronous Lambda invocation, none of which has run, and forget them."""
        inputs, self._async_inputs = self._async_inputs, []
        return inputs

    def pop_call_counts(self) -> Counter[str]:
        """Return the number of requests for each operation, and reset the counts."""
        call_counts, self._call_counts = self._call_counts, Counter()
        return call_counts

    def _handle_request(
        self, method: str, path: str, headers: dict[str, str], body: bytes
    ) -> tuple[int, bytes]:
        if "authorization" not in headers:  # an export to Sentry or to an OTLP collector
            return 200, b""
        if headers.get("x-amz-invocation-type") == "Event":
            time.sleep(INVOKE_DELAY_SECONDS)
            self._async_inputs.append(json.loads(body))
            return 202, b""
        service, _, operation = headers.get("x-amz-target", f"S3.{method.title()}Object").partition(".")
        if headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
            service, [operation] = "query", parse_qs(body.decode())["Action"]
        with self._lock:
            self._call_counts[operation] += 1
            if service == "query":
                return 200, self._build_query_response(operation).encode()
            if service == "S3":
                return self._handle_s3_request(method, path, body)
            backend = {"DynamoDB_20120810": self._dynamodb, "AmazonSQS": self._sqs}.get(service, self)
            try:
                handle_operation = getattr(backend, xform_name(operation))
                return 200, json.dumps(handle_operation(json.loads(body))).encode()
            except ServiceError as error:
                return 400, json.dumps(error.response).encode()

    def _build_query_response(self, operation: str) -> str:
        outputs = "".join(
            f"<member><OutputKey>{key}</OutputKey><OutputValue>{escape(json.dumps(value))}</OutputValue></member>"
            for key, value in self._stack_outputs.items()
        )
        result = {
            "GetCallerIdentity": "<Account>123456789012</Account>",
            "DescribeStacks": f"<Stacks><member><Outputs>{outputs}</Outputs></member></Stacks>",
        }[operation]
        return f"<{operation}Response><{operation}Result>{result}</{operation}Result></{operation}Response>"

    def _handle_s3_request(self, method: str, path: str, body: bytes) -> tuple[int, bytes]:
        if method == "GET":
            return 200, self._objects[path]
        if method == "PUT":
            self._objects[path] = body
        else:
            self._objects.pop(path, None)
        return 200, b""

    def get_metric_data(self, request: Item) -> Item:
        return {"MetricDataResults": []}

    def describe_secret(self, request: Item) -> Item:
        return {"Name": request["SecretId"], "VersionIdsToStages": {"1": ["AWSCURRENT"]}}

    def get_secret_value(self, request: Item) -> Item:
        return {
            "ARN": f"arn:aws:secretsmanager:us-east-1:123456789012:secret:{request['SecretId']}-a1b2c3",
            "Name": request["SecretId"],
            "SecretString": self._secrets[request["SecretId"]],
            "VersionId": str(uuid.uuid4()),
            "VersionStages": ["AWSCURRENT"],
            "CreatedDate": 1_790_000_000.123,
        }
