"""The IAM policy for operators who run the `hookwell` commands and the console."""

from collections.abc import Sequence

from aws_cdk import Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_logs as logs
from aws_cdk import aws_sns as sns
from constructs import Construct

from hookwell.domain.constants import OPEN_INDEX, get_table_name
from hookwell.standby import get_standby_name
from hookwell.store.archive import ARCHIVE_PREFIX
from hookwell_cdk.context import DeploymentContext
from hookwell_cdk.nag import acknowledge_wildcard
from hookwell_cdk.outputs import add_output
from hookwell_cdk.permissions import allow_actions
from hookwell_cdk.storage.encryption import KMS_READ_ACTIONS, EncryptionScope
from hookwell_cdk.storage.events import BODIES_PREFIX
from hookwell_cdk.storage.queues import Queues
from hookwell_cdk.storage.secrets import Secrets


class OperatorPolicy(iam.ManagedPolicy):
    def __init__(self, scope: Construct, id: str, context: DeploymentContext) -> None:
        super().__init__(scope, id, description=f"Allows hookwell commands on {context.config.stack_name}")
        self._context = context
        add_output(scope, f"{id}Arn", self.managed_policy_arn, "Attach this policy to operators' roles")

    def allow_reading(self, ingest_log_group: logs.ILogGroup) -> None:
        """Allow listing, showing and exporting events, listing rejected requests, and reading metrics."""
        storage = self._context.storage
        allow_actions(self, "cloudformation", ("DescribeStacks",), Stack.of(self).stack_id)
        storage.allow_item_actions(self, "GetItem", "BatchGetItem", "Scan")
        for index in storage.indexes:
            storage.allow_query(self, index)
        for prefix in (BODIES_PREFIX, ARCHIVE_PREFIX):
            storage.allow_object_actions(self, prefix, "GetObject")
        self._context.logs.allow_reading(self, ingest_log_group)
        allow_actions(self, "cloudwatch", ("GetMetricData",), "*")
        acknowledge_wildcard(self, "*", "Reading metrics, alarms and the Lambda quota names no resource.")

    def allow_writing(self, lane_queues: Sequence[Queues], secrets: Secrets) -> None:
        """Allow the commands that modify events, pauses and secrets."""
        self._context.storage.allow_item_actions(self, "PutItem", "UpdateItem", "DeleteItem")
        for prefix in (BODIES_PREFIX, ARCHIVE_PREFIX):
            self._context.storage.allow_object_actions(self, prefix, "PutObject", "DeleteObject")
        for queues in lane_queues:
            queues.allow_sending(self)
            queues.allow_consuming_dlq(self)
        secrets.allow_writing(self)

    def allow_diagnostics(self, alarm_topic: sns.ITopic) -> None:
        """Allow the calls that only `hookwell doctor` makes."""
        allow_actions(self, "sns", ("ListSubscriptionsByTopic",), alarm_topic.topic_arn)
        allow_actions(self, "cloudwatch", ("DescribeAlarms",), "*")
        allow_actions(self, "lambda", ("GetAccountSettings",), "*")
        if self._context.config.peak_events_per_second:
            self._allow_reading_quotas()
        if standby := self._context.config.standby:
            table = get_table_name(get_standby_name(self._context.config.stack_name))
            index_arn = Stack.of(self).format_arn(
                service="dynamodb", region=standby.region, resource=f"table/{table}/index/{OPEN_INDEX.name}"
            )
            allow_actions(self, "dynamodb", ("Query",), index_arn)
            self._context.logs.encryption.allow_key_usage(
                self, EncryptionScope("dynamodb", (table,), standby.region), KMS_READ_ACTIONS
            )

    def _allow_reading_quotas(self) -> None:
        stack, standby = Stack.of(self), self._context.config.standby
        regions = [stack.region, *([standby.region] if standby else [])]
        account_arns = [f"arn:{stack.partition}:apigateway:{region}::/account" for region in regions]
        allow_actions(self, "apigateway", ("GET",), *account_arns)
        allow_actions(self, "dynamodb", ("DescribeLimits",), "*")
