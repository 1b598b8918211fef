"""What ingest prepares during initialization. None of the calls that open its connections writes."""

import os

from hookwell.aws.clients import AwsClients
from hookwell.aws.cold_start import WarmUp
from hookwell.aws.secret_cache import SecretCache
from hookwell.config.resources import Resources
from hookwell.config.settings import Settings
from hookwell.domain.constants import TABLE_KEY

MAX_PREPARED_SOURCES = 3
"""Each source's secret and provider take time to load, and the first request needs only one source's."""


def get_max_preloaded_providers() -> int | None:
    """Return None under provisioned concurrency, where no sender waits for the initialization."""
    is_provisioned = os.environ.get("AWS_LAMBDA_INITIALIZATION_TYPE") == "provisioned-concurrency"
    return None if is_provisioned else MAX_PREPARED_SOURCES


def start_warm_up_calls(
    warm_up: WarmUp, aws: AwsClients, secrets: SecretCache, settings: Settings, resources: Resources
) -> None:
    """Create each client on this thread, and start its first call before the next client is created."""
    aws.get_client("secretsmanager")
    source_names = [name for name, source in settings.sources.items() if not source.tenants]
    for name in source_names[:MAX_PREPARED_SOURCES]:
        warm_up.start_call(secrets.prefetch, resources.get_secret_name(name))
    get_item = aws.dynamodb.get_item
    if not resources.is_standby:  # a standby has no queue, and its role does not allow GetItem
        warm_up.start_call(get_item, TableName=resources.table, Key={TABLE_KEY: {"S": "_absent"}})
        warm_up.start_call(
            aws.sqs.get_queue_attributes, QueueUrl=resources.queue_url, AttributeNames=["QueueArn"]
        )
