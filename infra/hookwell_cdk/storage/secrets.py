"""An empty secret for each source, whose value `hookwell secrets set` writes."""

from aws_cdk import ArnFormat, Stack
from aws_cdk import aws_secretsmanager as secretsmanager
from constructs import Construct

from hookwell.config.model import Config
from hookwell.domain.constants import OFFER_KEY_NAME
from hookwell_cdk.nag import acknowledge_rule, acknowledge_wildcard
from hookwell_cdk.permissions import Grantee, allow_actions
from hookwell_cdk.storage.encryption import KMS_READ_ACTIONS, KMS_WRITE_ACTIONS, Encryption, EncryptionScope

_READ_WRITE_ACTIONS = ("DescribeSecret", "GetSecretValue", "PutSecretValue")
_KMS_SECRET_WRITE_ACTIONS = (
    *KMS_WRITE_ACTIONS,
    "kms:Encrypt",
)  # replication and a change of key need kms:Encrypt


class SecretAccess(Construct):
    """Grants read access to the secrets in this stack's region. In a standby, they are replicas."""

    def __init__(self, scope: Construct, id: str, *, config: Config, encryption: Encryption) -> None:
        super().__init__(scope, id)
        self._encryption = encryption
        self.prefix = f"hookwell/{config.stack_name}/"

    def allow_reading(self, grantee: Grantee) -> None:
        self._allow_secret_actions(grantee, self.prefix, ("GetSecretValue",), KMS_READ_ACTIONS)

    def _allow_secret_actions(
        self, grantee: Grantee, prefix: str, actions: tuple[str, ...], kms_actions: tuple[str, ...]
    ) -> None:
        arn = self._format_arn_pattern(prefix)
        allow_actions(grantee, "secretsmanager", actions, arn)
        acknowledge_wildcard(grantee, arn, "The prefix contains this deployment's secrets and no others.")
        self._encryption.allow_key_usage(grantee, EncryptionScope("secretsmanager", (arn,)), kms_actions)

    def _format_arn_pattern(self, prefix: str, region: str | None = None) -> str:
        return Stack.of(self).format_arn(
            service="secretsmanager",
            region=region,
            resource="secret",
            resource_name=f"{prefix}*",
            arn_format=ArnFormat.COLON_RESOURCE_NAME,
        )


class Secrets(SecretAccess):
    """CloudFormation deletes a secret with its source or stack, and `SecretBackup` preserves the value."""

    def __init__(self, scope: Construct, id: str, *, config: Config, encryption: Encryption) -> None:
        super().__init__(scope, id, config=config, encryption=encryption)
        self.node.add_dependency(encryption)
        self.backup_prefix = f"hookwell-backup/{config.stack_name}/"
        self._standby = config.standby
        replicas = (
            [_build_replica_region(config.to_standby(), config.standby.region)] if config.standby else None
        )
        # CDK's `Secret` always generates a value. With none in the template, no deploy can write one.
        self.by_source = {
            source: secretsmanager.CfnSecret(
                self,
                source,
                name=f"{self.prefix}{source}",
                description=f"Proves {source}'s webhooks genuine. Set it with: hookwell secrets set {source}",
                kms_key_id=encryption.key.key_arn if encryption.key else None,
                replica_regions=replicas,
            )
            for source in config.sources
            if not config.sources[source].tenants
        }
        if config.has_offered_secrets:
            secretsmanager.CfnSecret(
                self,
                "OfferKey",  # no source's name has a capital letter
                name=f"{self.prefix}{OFFER_KEY_NAME}",
                description="Encrypts the secrets that handshakes offer, until an operator adopts them",
                kms_key_id=encryption.key.key_arn if encryption.key else None,
                generate_secret_string=secretsmanager.CfnSecret.GenerateSecretStringProperty(
                    password_length=64
                ),
            )
        acknowledge_rule(self, "SMG4", "The provider issues the secret, so AWS cannot rotate it.")

    def allow_writing(self, grantee: Grantee) -> None:
        self._allow_secret_actions(grantee, self.prefix, _READ_WRITE_ACTIONS, _KMS_SECRET_WRITE_ACTIONS)
        if self._standby:
            patterns = (self._format_arn_pattern(self.prefix, region="*"),)
            replica_scope = EncryptionScope("secretsmanager", patterns, self._standby.region)
            self._encryption.allow_key_usage(grantee, replica_scope, _KMS_SECRET_WRITE_ACTIONS)

    def allow_managing_backups(self, grantee: Grantee) -> None:
        actions = (*_READ_WRITE_ACTIONS, "CreateSecret", "UpdateSecret", "DeleteSecret", "RestoreSecret")
        self._allow_secret_actions(grantee, self.backup_prefix, actions, _KMS_SECRET_WRITE_ACTIONS)


def get_replica_key_alias(config: Config) -> str:
    """Return the alias by which the primary stack refers to the key that the standby stack creates."""
    return f"alias/hookwell/{config.stack_name}"


def _build_replica_region(standby: Config, region: str) -> secretsmanager.CfnSecret.ReplicaRegionProperty:
    key = get_replica_key_alias(standby) if standby.kms_key is True else standby.kms_key or None
    return secretsmanager.CfnSecret.ReplicaRegionProperty(region=region, kms_key_id=key)
