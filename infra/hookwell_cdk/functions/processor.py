"""The functions that run the handlers: one for each lane, triggered by that lane's queue."""

from collections.abc import Mapping
from typing import Any

from aws_cdk import Duration
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from hookwell.domain.constants import DEFAULT_LANE, LANE_VARIABLE
from hookwell.observability.log_level import UNFILTERED_LOG_LEVEL
from hookwell_cdk.bundling import build_processor_bundle
from hookwell_cdk.context import DeploymentContext
from hookwell_cdk.functions.base import Function, build_logging_props
from hookwell_cdk.functions.handler_secrets import add_handler_secrets
from hookwell_cdk.storage.events import BODIES_PREFIX
from hookwell_cdk.storage.queues import Queues


class LaneProcessor(Function):
    def __init__(
        self,
        scope: Construct,
        id: str,
        context: DeploymentContext,
        *,
        lane: str,
        queues: Queues,
        **props: Any,
    ) -> None:
        processor_config = context.config.processors[lane]
        self.bundle = build_processor_bundle(context.config)
        super().__init__(
            scope,
            id,
            context,
            description=f"Runs the handlers of the {lane} lane's events",
            bundle=self.bundle,
            log_name="processor",
            timeout_seconds=processor_config.timeout,
            memory_size=processor_config.memory,
            **build_logging_props(UNFILTERED_LOG_LEVEL),
            **props,
        )
        queues.allow_processing(self.execution_role)
        lane_settings = processor_config.to_lane(lane)
        self.add_event_source_mapping(
            "Messages",
            event_source_arn=queues.queue.queue_arn,
            batch_size=lane_settings.batch_size,
            max_batching_window=Duration.seconds(lane_settings.batch_window)
            if lane_settings.batch_window
            else None,
            max_concurrency=processor_config.max_instances,
            report_batch_item_failures=True,
        )


class Processor(LaneProcessor):
    """The default lane's function. Other lanes share its role, environment variables, layers and VPC."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        context: DeploymentContext,
        *,
        queues: Mapping[str, Queues],
        **props: Any,
    ) -> None:
        self.variables: dict[str, str] = {}
        """The environment variables added so far, which CDK does not expose."""
        self.layers: list[lambda_.ILayerVersion] = []
        self.lanes: dict[str, LaneProcessor] = {}
        self._other_functions: list[Function] = []
        """Those that run the same handlers."""
        super().__init__(scope, id, context, lane=DEFAULT_LANE, queues=queues[DEFAULT_LANE], **props)
        context.storage.allow_item_actions(
            self.execution_role, "GetItem", "BatchGetItem", "PutItem", "UpdateItem"
        )
        context.storage.allow_object_actions(self.execution_role, BODIES_PREFIX, "GetObject", "PutObject")
        if props.get("vpc"):
            props["security_groups"] = self.connections.security_groups
        for lane in context.config.lanes:
            self.lanes[lane] = LaneProcessor(
                scope, f"{id}-{lane}", context, lane=lane, queues=queues[lane], share_role_with=self, **props
            )
            self.lanes[lane].add_environment(LANE_VARIABLE, lane)
            self.share_settings_with(self.lanes[lane])
        for lane_queues in queues.values() if self.lanes else ():
            lane_queues.allow_sending(self.execution_role)  # to reroute a message from the wrong lane
        for name, value in context.config.processor.environment.items():
            self.add_environment(name, value)
        add_handler_secrets(self, context)

    def share_settings_with(self, function: Function) -> None:
        """Give `function` the variables added so far, and every variable and layer that is added later."""
        self._other_functions.append(function)
        for key, value in self.variables.items():
            function.add_environment(key, value)

    def add_environment(
        self, key: str, value: str, *, remove_in_edge: bool | None = None
    ) -> lambda_.Function:
        self.variables[key] = value
        for function in self._other_functions:
            function.add_environment(key, value)
        return super().add_environment(key, value, remove_in_edge=remove_in_edge)

    def add_layers(self, *layers: lambda_.ILayerVersion) -> None:
        self.layers += layers
        for function in self._other_functions:
            function.add_layers(*layers)
        super().add_layers(*layers)
