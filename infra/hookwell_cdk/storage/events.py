"""The events table and the bucket, which are retained when the stack is deleted."""

from collections.abc import Sequence
from hashlib import sha256

from aws_cdk import RemovalPolicy, Stack
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_s3 as s3
from constructs import Construct

from hookwell.domain.constants import INDEXES, TABLE_KEY, TTL_ATTRIBUTE, Index, get_table_name
from hookwell_cdk.nag import acknowledge_rule, acknowledge_wildcard
from hookwell_cdk.permissions import Grantee, allow_actions
from hookwell_cdk.storage.encryption import KMS_READ_ACTIONS, KMS_WRITE_ACTIONS, Encryption, EncryptionScope

BODIES_PREFIX = "bodies/"
_MAX_BUCKET_PREFIX_LENGTH = 33  # the account and region take the rest of S3's 63 characters


class Storage(Construct):
    """The table and the bucket. `cdk deploy --import-existing-resources` finds them by their fixed names."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        name: str,
        encryption: Encryption,
        indexes: Sequence[Index] = INDEXES,
    ) -> None:
        super().__init__(scope, id)
        self.indexes = indexes
        self.node.add_dependency(encryption)
        self._encryption = encryption
        key, stack = encryption.key, Stack.of(self)
        physical_name = get_bucket_name(name, stack.account, stack.region)
        bucket_arn = stack.format_arn(service="s3", region="", account="", resource=physical_name)
        self._table_scope = EncryptionScope("dynamodb", (get_table_name(name),))
        # The context is the bucket's ARN with an S3 Bucket Key, and the object's ARN without one.
        self._bucket_scope = EncryptionScope("s3", (bucket_arn, f"{bucket_arn}/*"))

        self.table = dynamodb.Table(
            self,
            "Table",
            table_name=get_table_name(name),
            partition_key=dynamodb.Attribute(name=TABLE_KEY, type=dynamodb.AttributeType.STRING),
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            time_to_live_attribute=TTL_ATTRIBUTE,
            point_in_time_recovery_specification={"point_in_time_recovery_enabled": True},
            encryption_key=key,
            deletion_protection=True,
            removal_policy=RemovalPolicy.RETAIN,
        )
        for index in indexes:
            self.table.add_global_secondary_index(
                index_name=index.name,
                partition_key=dynamodb.Attribute(
                    name=index.partition_key, type=dynamodb.AttributeType.STRING
                ),
                sort_key=dynamodb.Attribute(name=index.sort_key, type=dynamodb.AttributeType.NUMBER),
                projection_type=dynamodb.ProjectionType.INCLUDE,
                non_key_attributes=list(index.projected),
            )

        # Unversioned, so that erasure is permanent. Bodies never expire by age: dead events need theirs.
        self.bucket = s3.Bucket(
            self,
            "Bucket",
            bucket_name=physical_name,
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            encryption=s3.BucketEncryption.KMS if key else s3.BucketEncryption.S3_MANAGED,
            encryption_key=key,
            bucket_key_enabled=True if key else None,
            enforce_ssl=True,
            removal_policy=RemovalPolicy.RETAIN,
        )
        acknowledge_rule(
            self.bucket, "S1", "Access logs need a second bucket; CloudTrail can audit this one."
        )

    def allow_item_actions(self, grantee: Grantee, *actions: str) -> None:
        """Allow the DynamoDB `actions` on the table, excluding its indexes."""
        allow_actions(grantee, "dynamodb", actions, self.table.table_arn)
        self._encryption.allow_key_usage(grantee, self._table_scope, KMS_READ_ACTIONS)

    def allow_query(self, grantee: Grantee, index: Index) -> None:
        allow_actions(grantee, "dynamodb", ("Query",), f"{self.table.table_arn}/index/{index.name}")
        self._encryption.allow_key_usage(grantee, self._table_scope, KMS_READ_ACTIONS)

    def allow_object_actions(self, grantee: Grantee, prefix: str, *actions: str) -> None:
        """Allow the S3 `actions` on the objects whose key starts with `prefix`."""
        objects_arn = self.bucket.arn_for_objects(f"{prefix}*")
        allow_actions(grantee, "s3", actions, objects_arn)
        acknowledge_wildcard(grantee, objects_arn, "Objects are named at run time, all under this prefix.")
        if "GetObject" in actions:
            # Without it, S3 returns AccessDenied instead of NoSuchKey for a missing object. A GetObject
            # request has no `s3:prefix`, so the statement has no condition.
            allow_actions(grantee, "s3", ("ListBucket",), self.bucket.bucket_arn)
        if "PutObject" in actions:
            self._encryption.allow_key_usage(grantee, self._bucket_scope, KMS_WRITE_ACTIONS)
        elif "GetObject" in actions:
            self._encryption.allow_key_usage(grantee, self._bucket_scope, KMS_READ_ACTIONS)


def get_bucket_name(name: str, account: str, region: str) -> str:
    """Return the bucket name of the stack `name`. A long `name` is truncated and suffixed with a hash."""
    if len(name) > _MAX_BUCKET_PREFIX_LENGTH:
        name = f"{name[: _MAX_BUCKET_PREFIX_LENGTH - 9]}-{sha256(name.encode()).hexdigest()[:8]}"
    return f"{name}-{account}-{region}"
