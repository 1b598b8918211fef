"""The scheduled function that enqueues due and overdue events, and stores spooled ones."""

from collections.abc import Sequence

from constructs import Construct

from hookwell.domain.constants import (
    OPEN_INDEX,
    SWEEP_INTERVAL_SECONDS,
    SWEEPER_FUNCTION_VARIABLE,
    SWEEPER_TIMEOUT_SECONDS,
)
from hookwell_cdk.bundling import build_sweeper_bundle
from hookwell_cdk.context import DeploymentContext
from hookwell_cdk.functions.ingest import Ingest
from hookwell_cdk.functions.scheduled import ScheduledFunction
from hookwell_cdk.permissions import allow_actions
from hookwell_cdk.storage.events import BODIES_PREFIX
from hookwell_cdk.storage.queues import Queues


class Sweeper(ScheduledFunction):
    def __init__(
        self,
        scope: Construct,
        id: str,
        context: DeploymentContext,
        *,
        ingest: Ingest,
        queues: Sequence[Queues],
    ) -> None:
        super().__init__(
            scope,
            id,
            context,
            description="Queues events that are due or overdue",
            bundle=build_sweeper_bundle(context.config),
            log_name="sweeper",
            timeout_seconds=SWEEPER_TIMEOUT_SECONDS,
            memory_size=1024,
            interval_seconds=SWEEP_INTERVAL_SECONDS,
            worker_count=context.config.capacity.sweeper_count,
        )
        context.storage.allow_query(self.execution_role, OPEN_INDEX)
        context.storage.allow_item_actions(
            self.execution_role, "GetItem", "UpdateItem", "DeleteItem", "PutItem", "BatchGetItem"
        )
        context.storage.allow_object_actions(self.execution_role, BODIES_PREFIX, "DeleteObject", "PutObject")
        allow_actions(ingest.execution_role, "lambda", ("InvokeFunction",), self.function_arn)
        ingest.add_environment(SWEEPER_FUNCTION_VARIABLE, self.function_arn)
        for lane_queues in queues:
            lane_queues.allow_sending(self.execution_role)
            lane_queues.allow_reading_depth(self.execution_role)
