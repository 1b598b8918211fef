"""The Lambda function of `Custom::SecretBackup`. It is inlined in the template, so it imports no Hookwell."""

import json
from typing import Any
from urllib.request import Request, urlopen

from botocore.session import Session

RECOVERY_WINDOW_DAYS = 7
MAX_REASON_LENGTH = 1000  # the whole response is limited to 4,096 bytes
TENANCY_KEY = {"pk": {"S": "_tenancy"}}
NO_TENANTS = "{ tenants = false }"


def handler(event: dict[str, Any], context: object) -> None:
    response = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
    response |= {"PhysicalResourceId": event.get("PhysicalResourceId", "secret-backup"), "Status": "SUCCESS"}
    try:
        session = Session()
        if event["RequestType"] != "Delete":
            record_tenancies(session, event)
        apply_request(session.create_client("secretsmanager"), event)
    except Exception as error:  # without a response, the deploy would wait for the service timeout
        response |= {"Status": "FAILED", "Reason": f"{type(error).__name__}: {error}"[:MAX_REASON_LENGTH]}
    # The URL is presigned for an empty Content-Type.
    request = Request(event["ResponseURL"], json.dumps(response).encode(), {"Content-Type": ""}, method="PUT")
    urlopen(request, timeout=30).close()


def record_tenancies(session: Any, event: dict[str, Any]) -> None:
    """Store each source's tenancy. Raise `ValueError` if events have one that the deploy does not list.

    The table has the record, and not `OldResourceProperties`, because it outlives a source and the stack.
    """
    properties, dynamodb = event["ResourceProperties"], session.create_client("dynamodb")
    item = dynamodb.get_item(TableName=properties["Table"], Key=TENANCY_KEY, ConsistentRead=True).get("Item")
    recorded = json.loads(item["sources"]["S"]) if item else {}
    declared = {source: [NO_TENANTS] for source in properties["Sources"]} | properties.get("Tenancies", {})
    changes, missing_entries = {}, []
    for source, tenancies in sorted(declared.items()):
        if (previous := recorded.get(source, NO_TENANTS)) == tenancies[0]:
            continue
        changes[source] = tenancies[0]
        if previous not in tenancies and has_events(dynamodb, properties, source):
            missing_entries.append(f"under [sources.{source}], previous_tenancy = [{previous}]")
    if missing_entries and not is_rolling_back(session, event["StackId"]):
        raise ValueError(
            "this deploy changes a source's `tenants` or `tenant_selector`, so a redelivery of a stored "
            "event would run again. Add to hookwell.toml, or to the existing list: "
            + "; ".join(missing_entries)
        )
    if changes:
        attributes = {"v": {"N": "1"}, "sources": {"S": json.dumps(recorded | changes)}}
        dynamodb.put_item(TableName=properties["Table"], Item=TENANCY_KEY | attributes)


def has_events(dynamodb: Any, properties: dict[str, Any], source: str) -> bool:
    return any(
        dynamodb.query(
            TableName=properties["Table"],
            IndexName=properties["TimeIndex"],
            KeyConditionExpression="#line = :line",
            ExpressionAttributeNames={"#line": "line"},
            ExpressionAttributeValues={":line": {"S": f"{source}#{shard}"}},
            Limit=1,
        )["Count"]
        for shard in range(int(properties["ShardCount"]))
    )


def is_rolling_back(session: Any, stack_id: str) -> bool:
    """A rollback is an update to the previous properties, and its failure would block the stack."""
    [stack] = session.create_client("cloudformation").describe_stacks(StackName=stack_id)["Stacks"]
    return "ROLLBACK" in stack["StackStatus"]


def apply_request(client: Any, event: dict[str, Any]) -> None:
    properties = event["ResourceProperties"]
    prefix, backup_prefix = properties["SecretPrefix"], properties["BackupPrefix"]
    sources = set(properties["Sources"])
    if event["RequestType"] == "Create":
        # The deploy that adds this resource to an existing stack can also remove a source.
        added, removed = sources, list_sources(client, prefix) - sources
    elif event["RequestType"] == "Update":
        previous_sources = set(event["OldResourceProperties"]["Sources"])
        added, removed = sources - previous_sources, previous_sources - sources
    else:
        added, removed = set(), sources
    for source in sorted(removed):
        back_up_secret(client, prefix + source, backup_prefix + source)
    for source in sorted(added):
        restore_secret(client, prefix + source, backup_prefix + source)


def list_sources(client: Any, prefix: str) -> set[str]:
    pages = client.get_paginator("list_secrets").paginate(Filters=[{"Key": "name", "Values": [prefix]}])
    names = (secret["Name"] for page in pages for secret in page["SecretList"])
    sources = {name.removeprefix(prefix) for name in names if name.startswith(prefix)}
    return {source for source in sources if not source.startswith("_")}  # such as the key of offers


def back_up_secret(client: Any, name: str, backup_name: str) -> None:
    if not (value := read_value(client, name)):
        return
    key_id = describe_secret(client, name).get("KmsKeyId", "")  # empty selects aws/secretsmanager
    if not (backup := describe_secret(client, backup_name)):
        key_option = {"KmsKeyId": key_id} if key_id else {}
        description = f"The last value of {name}. A deploy that creates that secret restores it."
        client.create_secret(Name=backup_name, Description=description, SecretString=value, **key_option)
        return
    if "DeletedDate" in backup:
        client.restore_secret(SecretId=backup_name)
    client.update_secret(SecretId=backup_name, SecretString=value, KmsKeyId=key_id)


def restore_secret(client: Any, name: str, backup_name: str) -> None:
    if not (value := read_value(client, backup_name)):
        return
    if not read_value(client, name):
        client.put_secret_value(SecretId=name, SecretString=value)
    # A forced deletion is asynchronous, and would block the backup that a rollback makes moments later.
    client.delete_secret(SecretId=backup_name, RecoveryWindowInDays=RECOVERY_WINDOW_DAYS)


def read_value(client: Any, name: str) -> str:
    """Return "" if the secret `name` does not exist, has no value or is scheduled for deletion."""
    metadata = describe_secret(client, name)
    if not metadata or "DeletedDate" in metadata:
        return ""
    try:
        return str(client.get_secret_value(SecretId=name).get("SecretString", ""))
    except client.exceptions.ResourceNotFoundException:
        return ""


def describe_secret(client: Any, name: str) -> dict[str, Any]:
    """Return an empty dict if the secret `name` does not exist."""
    try:
        return dict(client.describe_secret(SecretId=name))
    except client.exceptions.ResourceNotFoundException:
        return {}
