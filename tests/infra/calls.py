"""Records the AWS calls that the functions make under moto, as the IAM permissions that they require."""

import os
from collections import defaultdict
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

from botocore.exceptions import ReadTimeoutError

from hookwell import App, Reject
from hookwell.testing import Pipeline
from tests.infra.stacks import SOURCES

ROLE_BY_SESSION = {
    "ingest": "ingest",
    "processor": "processor",
    "lambda": "processor",
    "sweeper": "sweeper",
    "archiver": "archiver",
}
"""Lambda polls the queue with the processor's role."""
BATCH_SOURCE = {"batches": {"provider": "token", "id": "id", "items": "."}}
BATCH_BODY = '[{"id": 1}, {"id": 0.10000000000000001}]'
"""Makes ingest prefetch a batch's records, and look up an id that is rounded."""
ACTION_BY_TRANSACTION_ITEM = {
    "Put": "PutItem",
    "Update": "UpdateItem",
    "Delete": "DeleteItem",
    "ConditionCheck": "ConditionCheckItem",
}


class Call(NamedTuple):
    action: str
    resource: str
    """Its name in `Resources`, or "secrets"."""
    path: str = ""
    """An index, an object's key or a source."""


def to_calls(resources, service, operation, request):
    resource_keys = {resources.table: "table", resources.queue_url: "queue_url", resources.dlq_url: "dlq_url"}
    resource_keys[resources.get_lane_url("bulk")] = "bulk"
    match service, operation:
        case "dynamodb", "TransactWriteItems":
            return [
                Call(
                    f"dynamodb:{ACTION_BY_TRANSACTION_ITEM[item_type]}",
                    resource_keys[parameters["TableName"]],
                )
                for action in request["TransactItems"]
                for item_type, parameters in action.items()
            ]
        case "dynamodb", "BatchGetItem":
            return [Call("dynamodb:BatchGetItem", resource_keys[table]) for table in request["RequestItems"]]
        case "dynamodb", _:
            index = f"/index/{request['IndexName']}" if "IndexName" in request else ""
            return [Call(f"dynamodb:{operation}", resource_keys[request["TableName"]], index)]
        case "sqs", _:
            return [Call(f"sqs:{operation.removesuffix('Batch')}", resource_keys[request["QueueUrl"]])]
        case "s3", _:
            assert request["Bucket"] == resources.bucket
            call = Call(f"s3:{operation}", "bucket", f"/{request['Key']}")
            # S3 reports a missing object as NoSuchKey only to a caller that can list the bucket.
            return [call, Call("s3:ListBucket", "bucket")] if operation == "GetObject" else [call]
        case "lambda", "Invoke":
            return [Call("lambda:InvokeFunction", "sweeper")]
        case "secretsmanager", _:
            source = request["SecretId"].removeprefix(resources.secret_prefix)
            return [Call(f"secretsmanager:{operation}", "secrets", source)]
    raise AssertionError(f"add the permission that {service}:{operation} requires to to_calls")


def record_calls(**settings):
    """Return the calls by role. Extend `exercise_all_code_paths` when a function makes a new call."""
    requests = defaultdict(list)

    def record_request(role, model, params, **_):
        requests[role].append((model.service_model.service_name, model.name, dict(params)))

    with Pipeline(
        make_app(), {"sources": SOURCES | BATCH_SOURCE, "retry_delays": [1, 300]} | settings
    ) as pipeline:
        for name, role in ROLE_BY_SESSION.items():
            aws = pipeline.get_runtime(name).aws
            client_emitters = [client.meta.events for client in aws._clients.values()]
            for events in (pipeline.sessions[name], *client_emitters):
                events.register("before-parameter-build", partial(record_request, role))
        exercise_all_code_paths(pipeline)
    requests["ingest"].append(("lambda", "Invoke", {}))  # local functions call each other directly
    return {
        role: {call for request in role_requests for call in to_calls(pipeline.resources, *request)}
        for role, role_requests in requests.items()
    }


def make_app():
    app = App()

    @app.on("stripe", "invoice.paid", order="latest")
    @app.on("github", "push", name="deploy")
    def handle_successfully(event): ...

    @app.on("stripe", "invoice.payment_failed")
    def fail(event):
        raise RuntimeError

    @app.on("stripe", "checkout.session.completed")
    def run_steps(event):
        event.run_step("large", lambda: os.urandom(100_000).hex())
        event.sleep("wait", 1)

    @app.on("stripe", "charge.refunded")
    def reject(event):
        raise Reject("no")

    return app


def drop_next_response(client, operation):
    event = f"after-call.*.{operation}"

    def raise_timeout(**_):
        client.meta.events.unregister(event, raise_timeout)
        raise ReadTimeoutError(endpoint_url="lost")

    client.meta.events.register(event, raise_timeout)


def exercise_all_code_paths(pipeline):
    pipeline.redeliver(pipeline.deliver("stripe", "invoice.paid"))
    # The second copy's upload is orphaned, so the sweeper deletes it.
    pipeline.redeliver(pipeline.deliver("github", "push", data={"filler": os.urandom(100_000).hex()}))
    pipeline.deliver("stripe", "invoice.payment_failed")
    pipeline.deliver("stripe", "checkout.session.completed")
    pipeline.deliver("batches", body=BATCH_BODY)
    # The sweeper stores a spooled request. Headers can take a small body over the limit for an item.
    with (
        patch("hookwell.ingest.receiver.MAX_UNSPOOLED_EVENTS", 1),
        patch("hookwell.store.payloads.MAX_INLINE_BYTES", 0),
    ):
        pipeline.deliver("batches", body='[{"id": 2}, {"id": 3}]')
    rejected = pipeline.deliver("stripe", "charge.refunded")
    pipeline.drain()
    pipeline.redrive()
    drop_next_response(pipeline.get_runtime("ingest").aws.dynamodb, "UpdateItem")
    pipeline.redeliver(rejected)
    # An event that stays unprocessed for two sweeps makes the sweeper read the queue's depth.
    pipeline.deliver("stripe", "invoice.paid", process=False)
    for _ in range(2):
        pipeline.clock.sleep(180)
        pipeline.functions.sweep()
    pipeline.advance(2 * 3600)
    pipeline.functions.sweep()

    drop_next_response(pipeline.get_runtime("archiver").aws.dynamodb, "TransactWriteItems")
    pipeline.archive()
    pipeline.functions.sweep()  # deletes the archived event's step results
    # The archiver deletes a file that an erasure has rewritten.
    archive = pipeline.store.archive
    archive.rewrite(archive_file := archive.list_files()[0], archive.read_lines(archive_file), archived_at=0)
    pipeline.functions.archive()
