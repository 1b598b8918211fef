"""The custom resource that backs up a secret's value before CloudFormation deletes the secret.

CloudFormation deletes secrets without a recovery window. `DeletionPolicy: Retain` is no alternative: a
retained secret blocks the next deploy of its source, and `--import-existing-resources` cannot import one,
because its primary identifier is a generated ARN.

It is the one resource that sees each deploy's sources, so it also fails a deploy that changes a source's
`tenants` or `tenant_selector` without `previous_tenancy`.
"""

from pathlib import Path

from aws_cdk import Stack
from constructs import Construct

from hookwell.config.model import Config
from hookwell.config.tenancy_config import format_tenancy
from hookwell.domain.constants import TIME_INDEX
from hookwell.domain.keys import SHARD_COUNT
from hookwell_cdk.context import DeploymentContext
from hookwell_cdk.functions.custom_resource import add_custom_resource
from hookwell_cdk.nag import acknowledge_wildcard
from hookwell_cdk.permissions import allow_actions
from hookwell_cdk.storage.secrets import Secrets

_TIMEOUT_SECONDS = 300


class SecretBackup(Construct):
    """One resource for all sources, so that removing a source is an update of it.

    An update precedes every deletion, and rolls the deploy back if it fails. CloudFormation would ignore
    a failure to delete a per-source resource, and delete the secret regardless.
    """

    def __init__(self, scope: Construct, id: str, context: DeploymentContext, *, secrets: Secrets) -> None:
        super().__init__(scope, id)
        resource, role = add_custom_resource(
            self,
            context,
            description="Backs up the secrets that a deploy deletes, and restores those that it creates",
            handler_path=Path(__file__).with_name("handler.py"),
            log_name="secret-backup",
            timeout_seconds=_TIMEOUT_SECONDS,
            resource_type="Custom::SecretBackup",
            properties={
                "SecretPrefix": secrets.prefix,
                "BackupPrefix": secrets.backup_prefix,
                "Sources": sorted(secrets.by_source),
                "Table": context.resources.table,
                "TimeIndex": TIME_INDEX.name,
                "ShardCount": str(SHARD_COUNT),
                "Tenancies": _describe_tenancies(context.config),
            },
        )
        secrets.allow_writing(role)
        secrets.allow_managing_backups(role)
        allow_actions(role, "secretsmanager", ("ListSecrets",), "*")
        acknowledge_wildcard(role, "*", "ListSecrets names no resource, and returns no value.")
        context.storage.allow_item_actions(role, "GetItem", "PutItem")
        context.storage.allow_query(role, TIME_INDEX)
        allow_actions(role, "cloudformation", ("DescribeStacks",), Stack.of(self).stack_id)
        resource.node.add_dependency(secrets)
        self.resource = resource


def _describe_tenancies(config: Config) -> dict[str, list[str]]:
    """Return each source's tenancy, followed by its previous ones. A source without tenants is omitted."""
    return {
        name: [
            format_tenancy(source.tenants, source.tenant_selector),
            *(format_tenancy(entry.tenants, entry.tenant_selector) for entry in source.previous_tenancy),
        ]
        for name, source in config.sources.items()
        if source.tenants or source.tenant_selector or source.previous_tenancy
    }
