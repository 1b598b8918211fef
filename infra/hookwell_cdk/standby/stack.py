"""The standby stack: an API, ingest, storage and the relay."""

from aws_cdk import Stack, Stage
from aws_cdk import aws_kms as kms
from constructs import Construct

from hookwell.config.model import Config
from hookwell.config.resources import Resources
from hookwell.standby import get_standby_name
from hookwell_cdk.api import create_webhook_api
from hookwell_cdk.context import DeploymentContext
from hookwell_cdk.functions.ingest import Ingest
from hookwell_cdk.outputs import add_output
from hookwell_cdk.receiver import environment
from hookwell_cdk.standby.alarms import StandbyAlarms
from hookwell_cdk.standby.relay import Relay
from hookwell_cdk.storage.encryption import Encryption
from hookwell_cdk.storage.events import Storage
from hookwell_cdk.storage.logs import Logs
from hookwell_cdk.storage.secrets import SecretAccess, get_replica_key_alias
from hookwell_cdk.storage.warm_throughput import add_warm_throughput


def add_standby(primary_stack: Stack, config: Config) -> Standby | None:
    """Create the standby stack next to `primary_stack`, which contains the `WebhookReceiver`.

    Returns None if `config` has no `[standby]` table.
    """
    if config.standby is None:
        return None
    stack = Stack(
        Stage.of(primary_stack), get_standby_name(config.stack_name), env=environment(config.to_standby())
    )
    if config.to_standby().kms_key is True:
        primary_stack.add_stack_dependency(stack)  # replication fails silently until the key exists
    return Standby(stack, "Standby", primary_config=config, primary_region=primary_stack.region)


class Standby(Construct):
    """The standby region's resources. Changing a construct id at any depth replaces the resource."""

    def __init__(self, scope: Construct, id: str, *, primary_config: Config, primary_region: str) -> None:
        super().__init__(scope, id)
        config, name = primary_config.to_standby(), get_standby_name(primary_config.stack_name)
        encryption = Encryption(self, "Encryption", config=config)
        if config.kms_key is True and encryption.key:
            kms.Alias(self, "KeyAlias", alias_name=get_replica_key_alias(config), target_key=encryption.key)
        logs = Logs(config, encryption)
        storage = Storage(self, "Storage", name=name, encryption=encryption)
        secrets = SecretAccess(self, "Secrets", config=config, encryption=encryption)
        self.key, self.table, self.bucket = encryption.key, storage.table, storage.bucket
        self.front_door = create_webhook_api(self, config, logs, "SECONDARY")

        self.resources = Resources(
            name=name,
            table=self.table.table_name,
            queue_url="",
            dlq_url="",
            bucket=self.bucket.bucket_name,
            secret_prefix=secrets.prefix,
            url=self.front_door.url,  # the shared domain, because some providers sign the URL
        )
        context = DeploymentContext(config=config, resources=self.resources, storage=storage, logs=logs)
        add_warm_throughput(self, context)
        self.ingest = Ingest(self, "Ingest", context, queues=[], secrets=secrets)
        self.relay = Relay(
            self, "Relay", context, primary_config=primary_config, primary_region=primary_region
        )
        self.front_door.add_routes(self.ingest, context)
        self.alarms = StandbyAlarms(self, "Alarms", name=name, config=config, api=self.front_door)
        add_output(self, "Endpoint", self.front_door.endpoint, "Reaches the standby without a failover")
