"""The base construct of every Lambda function."""

from pathlib import Path
from typing import Any

from aws_cdk import Duration, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from hookwell_cdk.bundling import PYTHON_VERSION, Bundle
from hookwell_cdk.context import DeploymentContext
from hookwell_cdk.nag import acknowledge_rule, acknowledge_wildcard
from hookwell_cdk.permissions import allow_actions

_ARCHITECTURES = {"arm64": lambda_.Architecture.ARM_64, "x86_64": lambda_.Architecture.X86_64}
_NETWORK_INTERFACE_ACTIONS = (
    "AssignPrivateIpAddresses",
    "CreateNetworkInterface",
    "DeleteNetworkInterface",
    "DescribeNetworkInterfaces",
    "DescribeSubnets",
    "UnassignPrivateIpAddresses",
)


def build_logging_props(application_log_level: str) -> dict[str, Any]:
    """Return the props for a function that logs its own work, and so needs no line for each invocation.

    Lambda writes its START, END and REPORT lines at INFO, and logs a failed invocation at WARN.
    """
    return {
        "logging_format": lambda_.LoggingFormat.JSON,
        "system_log_level_v2": lambda_.SystemLogLevel.WARN,
        "application_log_level_v2": lambda_.ApplicationLogLevel[application_log_level],
    }


class Function(lambda_.Function):
    """A Lambda function with a log group and an `execution_role` that initially allows only logging.

    With `share_role_with`, it uses that function's role and log group instead. If `bundle` is a path, that
    module is inlined in the template, and can import only what Lambda's runtime provides.

    No function reserves concurrency, which would fail with a new account's quota of 10.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        context: DeploymentContext,
        *,
        bundle: Bundle | Path,
        log_name: str,
        timeout_seconds: int,
        share_role_with: Function | None = None,
        **props: Any,
    ) -> None:
        if share_role_with:
            role, log_group = share_role_with.execution_role, share_role_with.log_group
        else:
            role = iam.Role(scope, f"{id}Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
            log_group = context.logs.create_group(scope, f"{id}Logs", log_name)
            context.logs.allow_writing(role, log_group)
            if props.get("vpc"):
                # AWS's managed policy for this would also let the function create log groups.
                allow_actions(role, "ec2", _NETWORK_INTERFACE_ACTIONS, "*")
                acknowledge_wildcard(role, "*", "Lambda requires these on every resource to join a VPC.")
        code: lambda_.Code
        if isinstance(bundle, Path):
            code, handler = lambda_.Code.from_inline(bundle.read_text(encoding="utf-8")), "index.handler"
        else:
            code = lambda_.Code.from_asset(str(bundle.path), asset_hash=bundle.digest)
            handler = bundle.handler
        super().__init__(
            scope,
            id,
            runtime=lambda_.Runtime(
                f"python{PYTHON_VERSION}", lambda_.RuntimeFamily.PYTHON, supports_inline_code=True
            ),
            architecture=_ARCHITECTURES[context.config.architecture],
            code=code,
            handler=handler,
            role=role,
            log_group=log_group,
            timeout=Duration.seconds(timeout_seconds),
            environment=context.resources.to_environment(),
            **props,
        )
        acknowledge_rule(self, "L1", "The runtime must be the one that the bundle was compiled for.")
        # CDK names the role in DependsOn as well as referring to it, which cfn-lint reports as redundant.
        Stack.of(self).add_metadata("cfn-lint", {"config": {"ignore_checks": ["W3005"]}})
        self.execution_role: iam.Role = role
