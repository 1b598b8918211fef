"""The top-level construct, which creates and connects the resources of the primary stack."""

import os
from collections.abc import Sequence

from aws_cdk import Environment
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from constructs import Construct

from hookwell.config.errors import ConfigError
from hookwell.config.model import Config
from hookwell.config.resources import Resources
from hookwell.domain.constants import DEFAULT_LANE
from hookwell_cdk.api import create_webhook_api
from hookwell_cdk.context import DeploymentContext
from hookwell_cdk.functions.archiver import Archiver
from hookwell_cdk.functions.ingest import Ingest
from hookwell_cdk.functions.load_check import LoadCheck
from hookwell_cdk.functions.processor import Processor
from hookwell_cdk.functions.responder import Responder, add_provisioned_alias
from hookwell_cdk.functions.secret_backup import SecretBackup
from hookwell_cdk.functions.sweeper import Sweeper
from hookwell_cdk.functions.tenant_manager import TenantManager
from hookwell_cdk.monitoring import MetricSources, Monitoring
from hookwell_cdk.operator_policy import OperatorPolicy
from hookwell_cdk.outputs import add_outputs, add_stack_parameter
from hookwell_cdk.permissions import allow_actions
from hookwell_cdk.storage.encryption import Encryption
from hookwell_cdk.storage.events import Storage
from hookwell_cdk.storage.logs import Logs
from hookwell_cdk.storage.queues import Queues
from hookwell_cdk.storage.secrets import Secrets
from hookwell_cdk.storage.tenants import TenantStorage
from hookwell_cdk.storage.warm_throughput import add_warm_throughput


def environment(config: Config) -> Environment:
    """Return `config`'s account and region, defaulting to those of the CDK CLI's credentials."""
    return Environment(
        account=config.account or os.environ.get("CDK_DEFAULT_ACCOUNT"),
        region=config.region or os.environ.get("CDK_DEFAULT_REGION"),
    )


class WebhookReceiver(Construct):
    """One deployment of Hookwell. A stack of any name can contain one.

    `vpc`, `vpc_subnets` and `security_groups` apply to the processor and the responders. Set
    `check_handlers=False` for handlers that cannot be imported outside Lambda. Raises `BundleError` if a
    function cannot be bundled.

    Construct ids at every depth determine the logical ids: changing one replaces the resource.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        config: Config,
        vpc: ec2.IVpc | None = None,
        vpc_subnets: ec2.SubnetSelection | None = None,
        security_groups: Sequence[ec2.ISecurityGroup] | None = None,
        check_handlers: bool = True,
    ) -> None:
        super().__init__(scope, id)
        name, settings = config.stack_name, config.to_settings()
        encryption = Encryption(self, "Encryption", config=config)
        logs = Logs(config, encryption)
        storage = Storage(self, "Storage", name=name, encryption=encryption, indexes=settings.indexes)
        default_queues = Queues(
            self, "Queues", name=name, lane=config.processor.to_lane(DEFAULT_LANE), encryption=encryption
        )
        queues = {DEFAULT_LANE: default_queues} | {
            lane: Queues(
                self,
                f"Queues-{lane}",
                name=name,
                lane=lane_config.to_lane(lane),
                encryption=encryption,
                dlq=default_queues.dlq,
            )
            for lane, lane_config in config.lanes.items()
        }
        secrets = Secrets(self, "Secrets", config=config, encryption=encryption)
        self.key = encryption.key
        self.table, self.bucket = storage.table, storage.bucket
        self.queue, self.dlq = default_queues.queue, default_queues.dlq
        self.lane_queues = {lane: queues[lane].queue for lane in config.lanes}
        self.secrets = secrets.by_source
        self.front_door = create_webhook_api(self, config, logs)

        self.resources = Resources(
            name=name,
            table=self.table.table_name,
            queue_url=self.queue.queue_url,
            dlq_url=self.dlq.queue_url,
            bucket=self.bucket.bucket_name,
            secret_prefix=secrets.prefix,
            url=self.front_door.url,
        )
        context = DeploymentContext(config=config, resources=self.resources, storage=storage, logs=logs)
        add_warm_throughput(self, context)
        self.ingest = Ingest(self, "Ingest", context, queues=list(queues.values()), secrets=secrets)
        self.sweeper = Sweeper(self, "Sweeper", context, ingest=self.ingest, queues=list(queues.values()))
        self.processor = Processor(
            self,
            "Processor",
            context,
            queues=queues,
            vpc=vpc,
            vpc_subnets=vpc_subnets,
            security_groups=security_groups,
        )
        self.responder: Responder | None = None
        """The Lambda function that runs `@app.respond` functions; None if the app has none."""
        if config.responder_scan.specs:
            self.responder = Responder(
                self,
                "Responder",
                context,
                ingest=self.ingest,
                processor=self.processor,
                vpc=vpc,
                vpc_subnets=vpc_subnets,
            )
        self.archiver = Archiver(self, "Archiver", context)
        self.tenant_storage: TenantStorage | None = None
        """The storage for tenants and their secrets; None unless a source has `tenants = true`."""
        self.tenant_manager: TenantManager | None = None
        """The Lambda function that `TenantClient` invokes; None unless a source has `tenants = true`."""
        if settings.has_tenant_secrets:
            self.tenant_storage = TenantStorage(self, "TenantStorage", name=name, encryption=encryption)
            self.tenant_storage.allow_reading(self.ingest.execution_role)
            self.tenant_manager = TenantManager(self, "TenantManager", context, storage=self.tenant_storage)
        secret_backup = SecretBackup(self, "SecretBackup", context, secrets=secrets)
        # It can reject a change of tenancy, which ingest must not have applied by then.
        self.ingest.node.add_dependency(secret_backup.resource)
        self.front_door.add_routes(add_provisioned_alias(self.ingest, config), context)
        self.node.add_validation(LoadCheck(config, self.processor, should_import=check_handlers))

        metric_sources = MetricSources(
            config=config,
            api=self.front_door,
            ingest=self.ingest,
            processor=self.processor,
            sweeper=self.sweeper,
            archiver=self.archiver,
            table=self.table,
            queue=self.queue,
            dlq=self.dlq,
            lanes={lane: (queue, self.processor.lanes[lane]) for lane, queue in self.lane_queues.items()},
        )
        self.monitoring = Monitoring(self, "Monitoring", metric_sources)
        add_outputs(self, config, self.resources)
        self._stack_parameter = add_stack_parameter(self, config)
        self._context, self._queues, self._secrets = context, list(queues.values()), secrets

    def grant_tenant_management(self, grantee: iam.IGrantable) -> iam.Grant:
        """Allow `grantee` to manage tenants with `TenantClient`, but not to read their secrets.

        Raises `ConfigError` if no source has `tenants = true`.
        """
        if self.tenant_manager is None:
            raise ConfigError("grant_tenant_management needs a source with tenants = true in hookwell.toml")
        return iam.Grant.add_to_principal(
            grantee=grantee,
            actions=["lambda:InvokeFunction"],
            resource_arns=[self.tenant_manager.function_arn],
        )

    def create_operator_policy(self, *, read_only: bool = False) -> iam.ManagedPolicy:
        """Add a managed policy that allows the `hookwell` commands, and a stack output with its ARN.

        With `read_only`, it allows only listing, showing and exporting events, and listing rejected requests.
        """
        id = "ReadOnlyOperatorPolicy" if read_only else "OperatorPolicy"
        policy = OperatorPolicy(self, id, self._context)
        policy.allow_reading(self.ingest.log_group)
        if self._stack_parameter:
            allow_actions(policy, "ssm", ("GetParameter",), self._stack_parameter.parameter_arn)
        if not read_only:
            policy.allow_writing(self._queues, self._secrets)
            if self.tenant_storage:
                self.tenant_storage.allow_managing(policy)
            policy.allow_diagnostics(self.monitoring.topic)
        return policy
