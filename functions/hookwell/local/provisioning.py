"""Creates on moto the resources that `cdk deploy` creates in an AWS account."""

import json
import secrets
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from hookwell.aws.clients import AwsClients
from hookwell.config.resources import Resources
from hookwell.config.settings import Settings
from hookwell.domain import constants
from hookwell.providers import Secret
from hookwell.providers.common.secret import format_secrets


def create_resources(aws: AwsClients, settings: Settings, *, name: str, url: str) -> Resources:
    """Create the table, bucket and queues of the stack `name`, served at `url`. Secrets are not set.

    This is idempotent, and `hookwell dev` repeats it on each reload: existing resources keep their data.
    """
    with suppress(aws.dynamodb.exceptions.ResourceInUseException):
        _create_table(aws, name)
    if settings.has_tenants:
        _add_index(aws, name, constants.TENANT_INDEX)
    if settings.has_tenant_secrets:
        with suppress(aws.dynamodb.exceptions.ResourceInUseException):
            _create_tenant_table(aws, name)
    with suppress(aws.s3.exceptions.BucketAlreadyOwnedByYou):
        aws.s3.create_bucket(Bucket=name, **_get_bucket_location(aws))
    dlq_url = aws.sqs.create_queue(
        QueueName=f"{name}-dlq", Attributes={"MessageRetentionPeriod": str(constants.DLQ_RETENTION_SECONDS)}
    )["QueueUrl"]
    resources = Resources(
        name=name,
        table=name,
        queue_url=dlq_url.removesuffix("dlq") + "queue",
        dlq_url=dlq_url,
        bucket=name,
        secret_prefix=f"{name}/",
        url=url,
    )
    _create_lane_queues(aws, settings, resources)
    if any(source.load_provider().offers_secret for source in settings.sources.values()):
        with suppress(aws.secretsmanager.exceptions.ResourceExistsException):
            key_name = resources.get_secret_name(constants.OFFER_KEY_NAME)
            aws.secretsmanager.create_secret(Name=key_name, SecretString=secrets.token_hex())
    return resources


def _create_lane_queues(aws: AwsClients, settings: Settings, resources: Resources) -> None:
    """Create each lane's queue, or update its attributes to match `settings`."""
    dlq_attributes = aws.sqs.get_queue_attributes(QueueUrl=resources.dlq_url, AttributeNames=["QueueArn"])[
        "Attributes"
    ]
    redrive_policy = {
        "deadLetterTargetArn": dlq_attributes["QueueArn"],
        "maxReceiveCount": constants.MAX_RECEIVE_COUNT,
    }
    for lane in settings.lanes.values():
        queue_url = resources.get_lane_url(lane.name)
        attributes: Any = {
            "MessageRetentionPeriod": str(constants.QUEUE_RETENTION_SECONDS),
            "VisibilityTimeout": str(constants.compute_visibility_timeout(lane.timeout, lane.batch_window)),
            "RedrivePolicy": json.dumps(redrive_policy),
        }
        try:
            aws.sqs.create_queue(QueueName=queue_url.rpartition("/")[2], Attributes=attributes)
        except aws.sqs.exceptions.QueueNameExists:
            aws.sqs.set_queue_attributes(QueueUrl=queue_url, Attributes=attributes)


def put_secret(aws: AwsClients, resources: Resources, source: str, value: str | Iterable[Secret]) -> None:
    """Create or replace the secret of `source`. A string `value` is stored verbatim."""
    client, name = aws.secretsmanager, resources.get_secret_name(source)
    text = value if isinstance(value, str) else format_secrets(value)
    try:
        client.create_secret(Name=name, SecretString=text)
    except client.exceptions.ResourceExistsException:
        client.put_secret_value(SecretId=name, SecretString=text)


def _get_bucket_location(aws: AwsClients) -> dict[str, Any]:
    region = aws.s3.meta.region_name
    return {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}


def _create_table(aws: AwsClients, name: str) -> None:
    aws.dynamodb.create_table(
        TableName=name,
        BillingMode="PAY_PER_REQUEST",
        KeySchema=_build_key_schema(constants.TABLE_KEY),
        AttributeDefinitions=_build_attribute_definitions(constants.INDEXES),
        GlobalSecondaryIndexes=[_build_index_definition(index) for index in constants.INDEXES],
    )


def _add_index(aws: AwsClients, table_name: str, index: constants.Index) -> None:
    """Add `index` unless the table has it. A reload can add tenants to a table that has events."""
    definitions = aws.dynamodb.describe_table(TableName=table_name)["Table"]["GlobalSecondaryIndexes"]
    if all(definition["IndexName"] != index.name for definition in definitions):
        aws.dynamodb.update_table(
            TableName=table_name,
            AttributeDefinitions=_build_attribute_definitions([*constants.INDEXES, index]),
            GlobalSecondaryIndexUpdates=[{"Create": _build_index_definition(index)}],
        )


def _create_tenant_table(aws: AwsClients, name: str) -> None:
    aws.dynamodb.create_table(
        TableName=constants.get_tenant_table_name(name),
        BillingMode="PAY_PER_REQUEST",
        KeySchema=_build_key_schema(*constants.TENANT_TABLE_KEYS),
        AttributeDefinitions=[
            {"AttributeName": attribute, "AttributeType": "S"} for attribute in constants.TENANT_TABLE_KEYS
        ],
    )


def _build_key_schema(*attributes: str) -> Any:
    key_types = zip(attributes, ("HASH", "RANGE"), strict=False)
    return [{"AttributeName": attribute, "KeyType": key_type} for attribute, key_type in key_types]


def _build_attribute_definitions(indexes: Iterable[constants.Index]) -> Any:
    attribute_types = {constants.TABLE_KEY: "S"}
    for index in indexes:
        attribute_types |= {index.partition_key: "S", index.sort_key: "N"}
    return [
        {"AttributeName": attribute, "AttributeType": type_code}
        for attribute, type_code in attribute_types.items()
    ]


def _build_index_definition(index: constants.Index) -> Any:
    return {
        "IndexName": index.name,
        "KeySchema": _build_key_schema(index.partition_key, index.sort_key),
        "Projection": {"ProjectionType": "INCLUDE", "NonKeyAttributes": list(index.projected)},
    }
