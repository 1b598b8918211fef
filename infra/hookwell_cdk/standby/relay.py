"""The function that moves the standby's events to the primary region, and its permissions there."""

from aws_cdk import Stack
from aws_cdk import aws_iam as iam
from constructs import Construct

from hookwell.config.model import Config
from hookwell.config.resources import Resources
from hookwell.domain.constants import OPEN_INDEX, get_lane_queue_name, get_table_name
from hookwell.standby import (
    PRIMARY_REGION_VARIABLE,
    PRIMARY_RESOURCES_VARIABLE,
    RELAY_INTERVAL_SECONDS,
    RELAY_TIMEOUT_SECONDS,
)
from hookwell_cdk.bundling import build_relay_bundle
from hookwell_cdk.context import DeploymentContext
from hookwell_cdk.functions.scheduled import ScheduledFunction
from hookwell_cdk.nag import acknowledge_wildcard
from hookwell_cdk.permissions import allow_actions
from hookwell_cdk.storage.encryption import KMS_READ_ACTIONS, KMS_WRITE_ACTIONS
from hookwell_cdk.storage.events import BODIES_PREFIX, get_bucket_name


class Relay(ScheduledFunction):
    """Refers to the primary stack's resources by their fixed names, so there is no cross-stack reference."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        context: DeploymentContext,
        *,
        primary_config: Config,
        primary_region: str,
    ) -> None:
        super().__init__(
            scope,
            id,
            context,
            description="Moves the events that the standby has stored to the primary region",
            bundle=build_relay_bundle(context.config),
            log_name="relay",
            timeout_seconds=RELAY_TIMEOUT_SECONDS,
            memory_size=1024,  # for 32 bodies of the maximum size concurrently
            interval_seconds=RELAY_INTERVAL_SECONDS,
            worker_count=context.config.capacity.relay_count,
        )
        context.storage.allow_query(self.execution_role, OPEN_INDEX)
        context.storage.allow_item_actions(self.execution_role, "GetItem", "PutItem", "DeleteItem")
        context.storage.allow_object_actions(self.execution_role, BODIES_PREFIX, "GetObject", "DeleteObject")
        self._primary_config, self._primary_region = primary_config, primary_region
        self._grant_primary_access(context.resources)

    def _grant_primary_access(self, standby_resources: Resources) -> None:
        """Pass the relay the primary region's resource names, and allow it to add events there."""
        stack, role = Stack.of(self), self.execution_role
        name, region = self._primary_config.stack_name, self._primary_region
        queue_name = f"{name}-queue"
        queue_base_url = f"https://sqs.{region}.{stack.url_suffix}/{stack.account}"
        primary_resources = Resources(
            name=name,
            table=get_table_name(name),
            queue_url=f"{queue_base_url}/{queue_name}",
            dlq_url=f"{queue_base_url}/{name}-dlq",
            bucket=get_bucket_name(name, stack.account, region),
            secret_prefix=standby_resources.secret_prefix,
            url=standby_resources.url,
        )
        self.add_environment(PRIMARY_RESOURCES_VARIABLE, stack.to_json_string(primary_resources.to_dict()))
        self.add_environment(PRIMARY_REGION_VARIABLE, region)

        bucket = stack.format_arn(service="s3", region="", account="", resource=primary_resources.bucket)
        queue_arns = [
            self._format_primary_arn("sqs", get_lane_queue_name(queue_name, lane))
            for lane in self._primary_config.processors
        ]
        allow_actions(
            role,
            "dynamodb",
            ("GetItem", "PutItem"),
            self._format_primary_arn("dynamodb", f"table/{primary_resources.table}"),
        )
        allow_actions(role, "s3", ("PutObject",), bodies_arn := f"{bucket}/{BODIES_PREFIX}*")
        acknowledge_wildcard(role, bodies_arn, "Objects are named at run time, all under this prefix.")
        allow_actions(role, "sqs", ("SendMessage",), *queue_arns)
        self._allow_primary_key("dynamodb", KMS_READ_ACTIONS, "tableName", [primary_resources.table])
        self._allow_primary_key("s3", KMS_WRITE_ACTIONS, "arn", [bucket])
        self._allow_primary_key("sqs", KMS_WRITE_ACTIONS, "arn", queue_arns)

    def _allow_primary_key(
        self, service: str, actions: tuple[str, ...], context_key: str, values: list[str]
    ) -> None:
        """Independent of `kms_key`, because the two stacks do not change keys at the same time."""
        any_key_arn = Stack.of(self).format_arn(
            service="kms", region=self._primary_region, account="*", resource="key/*"
        )
        reason = "The primary region's key can change; the conditions limit this to that stack's data."
        acknowledge_wildcard(self.execution_role, any_key_arn, reason)
        conditions = {
            "kms:ViaService": f"{service}.{self._primary_region}.amazonaws.com",
            f"kms:EncryptionContext:aws:{service}:{context_key}": values,
        }
        self.execution_role.add_to_principal_policy(
            iam.PolicyStatement(
                actions=list(actions), resources=[any_key_arn], conditions={"StringEquals": conditions}
            )
        )

    def _format_primary_arn(self, service: str, resource: str) -> str:
        return Stack.of(self).format_arn(service=service, region=self._primary_region, resource=resource)
