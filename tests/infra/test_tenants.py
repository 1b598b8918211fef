"""The resources, routes and permissions that tenants add."""

import json
import re
from functools import cache, partial

import pytest
from aws_cdk import aws_iam as iam

from hookwell import App
from hookwell.config.errors import ConfigError
from hookwell.local.clients import create_local_clients
from hookwell.local.moto_server import run_moto_server
from hookwell.local.provisioning import create_resources
from hookwell.testing import Pipeline
from hookwell_cdk.bundling import build_tenant_manager_bundle
from tests.infra.lambda_runtime import requires_linux, start_function
from tests.infra.policies import can_use_key, is_allowed
from tests.infra.stacks import (
    FIREWALL,
    KEY,
    SOURCES,
    Synthesized,
    create_receiver,
    parse_config,
    synthesize,
    to_list,
)
from tests.infra.test_lint import assert_no_lint_findings

TENANT_SOURCES = SOURCES | {"github": SOURCES["github"] | {"tenants": True}}


@cache
def synthesize_with_tenants(toml=""):
    receiver = create_receiver(parse_config(toml, sources=TENANT_SOURCES))
    receiver.application_role = iam.Role(
        receiver, "App", assumed_by=iam.ServicePrincipal("ecs-tasks.amazonaws.com")
    )
    receiver.grant_tenant_management(receiver.application_role)
    receiver.operator_policies = [receiver.create_operator_policy(read_only=flag) for flag in (False, True)]
    return Synthesized.from_construct(receiver)


@cache
def record_table_actions():
    """Return the actions that each role makes on the tenants table."""
    actions = {"ingest": set(), "tenants": set()}

    def record_action(role, model, params, **_):
        if params.get("TableName") == "hookwell-tenants":
            actions[role].add(f"dynamodb:{model.name}")

    app = App()
    app.on("github", "*", name="ignore")(lambda event: None)
    with Pipeline(app, {"sources": TENANT_SOURCES}) as pipeline:
        for role in actions:
            events = pipeline.get_runtime(role).aws.dynamodb.meta.events
            events.register("before-parameter-build", partial(record_action, role))
        pipeline.tenants.add("github", "acme", "old")
        pipeline.tenants.rotate("github", "acme", "new")
        pipeline.tenants.retire("github", "acme")
        assert pipeline.deliver("github", tenant="acme").status == "completed"
        for index in range(20):
            pipeline.post("github", pipeline.compose("stripe"), tenant=f"unknown-{index}")
        assert len(list(pipeline.tenants.list("github"))) == 1
        pipeline.tenants.remove("github", "acme")
    return actions


def list_table_actions(stack, statements):
    table_arn = stack.format_value(stack.receiver.tenant_storage.table.table_arn)
    names = ("GetItem", "BatchGetItem", "Query", "Scan", "PutItem", "UpdateItem", "DeleteItem")
    return {
        f"dynamodb:{name}" for name in names if is_allowed(stack, statements, f"dynamodb:{name}", table_arn)
    }


@pytest.mark.parametrize("toml", ["", FIREWALL + KEY], ids=["defaults", "firewall and key"])
def test_each_role_has_exactly_the_access_to_tenants_that_it_uses(toml):
    stack, actions = synthesize_with_tenants(toml), record_table_actions()
    receiver = stack.receiver
    expected = {"ingest": actions["ingest"], "tenant_manager": actions["tenants"]}

    for name in ("ingest", "tenant_manager", "processor", "sweeper", "archiver"):
        statements = stack.list_statements(getattr(receiver, name))
        assert list_table_actions(stack, statements) == expected.get(name, set()), name
        if receiver.key and name in expected:
            key_arn = stack.format_value(receiver.key.key_arn)
            assert can_use_key(stack, statements, key_arn, "dynamodb:GetItem", "hookwell-tenants")
    assert [
        list_table_actions(stack, stack.get_properties(policy)["PolicyDocument"]["Statement"])
        for policy in receiver.operator_policies
    ] == [actions["tenants"], set()]
    assert_no_lint_findings(stack)


def test_application_can_only_invoke_the_management_function():
    stack = synthesize_with_tenants()
    role = {"Ref": stack.get_logical_id(stack.receiver.application_role)}

    [policy] = [policy for policy in stack.list_properties("IAM::Policy") if role in policy["Roles"]]
    [statement] = policy["PolicyDocument"]["Statement"]

    assert to_list(statement["Action"]) == ["lambda:InvokeFunction"]
    assert statement["Resource"] == {
        "Fn::GetAtt": [stack.get_logical_id(stack.receiver.tenant_manager), "Arn"]
    }
    assert stack.get_properties(stack.receiver.tenant_manager)["FunctionName"] == "hookwell-tenants"


def test_tenants_add_a_retained_encrypted_table_one_index_and_a_route_but_no_secret():
    stack, plain_stack = synthesize_with_tenants(), synthesize()
    table_id = stack.get_logical_id(stack.receiver.tenant_storage.table)
    table = stack.template["Resources"][table_id]
    indexes, plain_indexes = (
        variant.get_properties(variant.receiver.table)["GlobalSecondaryIndexes"]
        for variant in (stack, plain_stack)
    )

    assert table_id == "WebhooksTenantStorageTableB8A1DE66"  # a new logical id would replace the table
    assert (table["DeletionPolicy"], table["Properties"]["SSESpecification"]) == (
        "Retain",
        {"SSEEnabled": True},
    )
    assert (indexes[:-1], indexes[-1]["IndexName"]) == (plain_indexes, "by-tenant")
    assert sorted(route["RouteKey"] for route in stack.list_properties("ApiGatewayV2::Route")) == [
        "ANY /webhooks/github/{tenant}",
        "ANY /webhooks/stripe",
    ]
    assert stack.get_only_properties("SecretsManager::Secret")["Name"] == "hookwell/hookwell/stripe"


def test_firewall_and_rest_api_limit_the_rate_of_the_tenant_route():
    stack = synthesize_with_tenants(FIREWALL + KEY)
    settings = stack.get_only_properties("ApiGateway::Stage")["MethodSettings"]

    assert {setting["ResourcePath"]: setting["ThrottlingRateLimit"] for setting in settings}[
        "/~1webhooks~1github~1{tenant}"
    ] == 20
    assert "/webhooks/+github/+[^/]+/*$" in str(stack.get_only_properties("WAFv2::WebACL")["Rules"])


def test_stack_without_tenants_has_nothing_of_them():
    stack = synthesize()

    # Every stack has the inline check that rejects an undeclared change of tenancy.
    assert "tenant" not in re.sub(r'"ZipFile": ".*', "", json.dumps(stack.template, indent=0)).lower()
    with pytest.raises(ConfigError, match="tenants = true"):
        stack.receiver.grant_tenant_management(stack.receiver.ingest)


@requires_linux
def test_management_bundle_validates_secrets_under_the_lambda_runtime():
    providers = ("stripe", "discord", "paypal", "svix")
    config = parse_config(sources={name: {"provider": name, "tenants": True} for name in providers})
    secrets = {"stripe": "whsec_1", "discord": "not-a-key", "paypal": "webhook-id", "svix": None}
    with run_moto_server() as server:
        aws = create_local_clients(server.endpoint)
        resources = create_resources(aws, config.to_settings(), name="bundled", url="https://example.com")
        variables = resources.to_environment() | {"AWS_ENDPOINT_URL": server.endpoint}
        with start_function(build_tenant_manager_bundle(config), variables) as function:
            responses = [
                function.invoke(
                    {"action": "add", "source": name, "tenant": "a", "secret": secret, "generate": not secret}
                )
                for name, secret in secrets.items()
            ]

    assert [response.get("tenant") or response["error"]["code"] for response in responses] == [
        "a",
        "invalid_secret",
        "a",
        "a",
    ]
