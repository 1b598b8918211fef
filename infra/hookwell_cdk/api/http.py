"""The default API: an API Gateway HTTP API."""

import json
from typing import cast

from aws_cdk import Duration
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk.aws_logs import FilterPattern, MetricFilter
from constructs import Construct

from hookwell.config.model import Config
from hookwell.domain.constants import HEALTH_PATH_SEGMENT
from hookwell.observability.metrics import NAMESPACE
from hookwell_cdk.api.base import WebhookApi
from hookwell_cdk.api.domain import Domain
from hookwell_cdk.api.route_settings import RouteSettingsCleanup
from hookwell_cdk.context import DeploymentContext
from hookwell_cdk.storage.logs import Logs

# The only record of requests that never reach ingest. Paths, queries and headers can contain credentials.
_ACCESS_LOG_FIELDS = {
    "request_id": "$context.requestId",
    "route": "$context.routeKey",
    "address": "$context.identity.sourceIp",
    "status": "$context.status",
    "latency": "$context.responseLatency",
    "error": "$context.error.responseType",
}
_ACCESS_LOG_FORMAT = json.dumps(_ACCESS_LOG_FIELDS, separators=(",", ":"))


class HttpWebhookApi(WebhookApi):
    api: gateway.HttpApi

    def __init__(self, scope: Construct, id: str, config: Config, domain: Domain | None, logs: Logs) -> None:
        super().__init__(scope, id, config, domain)
        self.api = gateway.HttpApi(
            self,
            "Api",
            api_name=config.stack_name,
            create_default_stage=False,
            ip_address_type=gateway.IpAddressType.DUAL_STACK if config.ipv6 else gateway.IpAddressType.IPV4,
        )
        self.api_id, self.endpoint = self.api.api_id, self.api.api_endpoint
        self._stage = gateway.HttpStage(self, "Stage", http_api=self.api, auto_deploy=True)
        self._cfn_stage = cast(gateway.CfnStage, self._stage.node.default_child)
        # Contains the access logs that 0.1.0 wrote. CloudFormation would delete them with the log group.
        logs.create_group(self, "Logs", "api")
        # Outside /aws/vendedlogs/, each log group is added to an account-wide policy of 5,120 characters.
        self.access_log = logs.create_group(self, "AccessLogs", "api", prefix="/aws/vendedlogs")
        self._cfn_stage.access_log_settings = gateway.CfnStage.AccessLogSettingsProperty(
            destination_arn=self.access_log.log_group_arn, format=_ACCESS_LOG_FORMAT
        )

    def create_status_metric(self, status: int) -> cloudwatch.Metric:
        """Count the access log's responses with `status`. API Gateway's metrics only have 4xx and 5xx."""
        return MetricFilter(
            self,
            f"Status{status}",
            log_group=self.access_log,
            filter_pattern=FilterPattern.string_value("$.status", "=", str(status)),
            metric_namespace=NAMESPACE,
            metric_name=f"{self.config.stack_name}/Status{status}",
        ).metric(period=Duration.minutes(1), statistic="Sum")

    def create_oversized_metric(self) -> cloudwatch.Metric:
        return self.create_status_metric(413)

    def add_routes(self, ingest: lambda_.IFunction, context: DeploymentContext) -> None:
        # One permission for the whole API: one for each route would fill the function's 20 kB policy.
        ingest.add_permission(
            "Invoke",
            scope=self,
            principal=iam.ServicePrincipal("apigateway.amazonaws.com"),
            source_arn=self.api.arn_for_execute_api(),
        )
        # CDK would put the integration under the first source's route, and replace it with that source.
        integration = gateway.CfnIntegration(
            self,
            "Integration",
            api_id=self.api.api_id,
            integration_type="AWS_PROXY",
            integration_uri=ingest.function_arn,
            payload_format_version="2.0",
        )
        route_settings = {}
        for name, source in self.config.sources.items():
            route = gateway.CfnRoute(
                self,
                # Changing a route's key would leave the stage with the settings of a missing route.
                f"TenantRoute-{name}" if source.tenants else f"Route-{name}",
                api_id=self.api.api_id,
                route_key=f"ANY {self.get_route_path(name)}",
                target=f"integrations/{integration.ref}",
            )
            self._stage.node.add_dependency(route)  # route settings require an existing route
            route_settings[route.route_key] = {
                "ThrottlingRateLimit": source.rate_limit,
                "ThrottlingBurstLimit": source.burst_limit,
            }
        self._cfn_stage.route_settings = route_settings
        access_log = {"DestinationArn": self.access_log.log_group_arn, "Format": _ACCESS_LOG_FORMAT}
        cleanup = RouteSettingsCleanup(
            self,
            "Cleanup",
            context,
            api_id=self.api_id,
            stage_settings={"Routes": route_settings, "AccessLog": access_log},
        )
        self._stage.node.add_dependency(cleanup.resource)
        if self.health_token:
            gateway.CfnRoute(
                self,
                "HealthRoute",
                api_id=self.api.api_id,
                route_key=f"GET /{HEALTH_PATH_SEGMENT}/{self.health_token}",
                target=f"integrations/{integration.ref}",
            )
        if self.domain:
            self.domain.add_api_mapping(self.api.api_id, self._cfn_stage.ref)
