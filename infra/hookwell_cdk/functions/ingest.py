"""The function that authenticates requests, then stores and enqueues their events."""

from collections.abc import Sequence

from constructs import Construct

from hookwell.domain.constants import INGEST_TIMEOUT_SECONDS
from hookwell_cdk.bundling import build_ingest_bundle
from hookwell_cdk.context import DeploymentContext
from hookwell_cdk.functions.base import Function, build_logging_props
from hookwell_cdk.storage.events import BODIES_PREFIX
from hookwell_cdk.storage.queues import Queues
from hookwell_cdk.storage.secrets import SecretAccess


class Ingest(Function):
    def __init__(
        self,
        scope: Construct,
        id: str,
        context: DeploymentContext,
        *,
        queues: Sequence[Queues],
        secrets: SecretAccess,
    ) -> None:
        super().__init__(
            scope,
            id,
            context,
            description="Verifies webhooks, stores each event once and queues it",
            bundle=build_ingest_bundle(context.config),
            log_name="ingest",
            timeout_seconds=INGEST_TIMEOUT_SECONDS,
            memory_size=context.config.ingest_memory,
            **build_logging_props("INFO"),
        )
        requeue_actions = () if context.resources.is_standby else ("UpdateItem", "GetItem")
        context.storage.allow_item_actions(self.execution_role, "PutItem", "BatchGetItem", *requeue_actions)
        context.storage.allow_object_actions(self.execution_role, BODIES_PREFIX, "PutObject")
        secrets.allow_reading(self.execution_role)
        for lane_queues in queues:
            lane_queues.allow_sending(self.execution_role)
            lane_queues.allow_reading_depth(self.execution_role)  # opens the connection during init
