import json
import runpy
from contextlib import nullcontext
from fnmatch import fnmatchcase
from functools import cache

import pytest
from aws_cdk import Stack
from cdk_nag import AwsSolutionsChecks
from cfnlint.api import lint
from pydantic import ValidationError

from hookwell.config.resources import Resources
from hookwell.testing import Pipeline
from hookwell_cdk import WebhookReceiver, add_standby
from tests.infra.calls import BATCH_BODY, BATCH_SOURCE, to_calls
from tests.infra.projects import STRIPE
from tests.infra.stacks import (
    ACCOUNT,
    CERTIFICATE,
    DOMAIN,
    EXISTING_KEY_ARN,
    KEY,
    OPTIONS,
    REGION,
    SOURCES,
    STANDBY,
    STANDBY_REGION,
    Synthesized,
    create_app,
    create_stack,
    parse_config,
    share_bundles,
    synthesize,
    to_list,
)
from tests.infra.test_schedules import assert_scheduled
from tests.infra.test_stable_names import get_create_only_properties
from tests.standby.regions import HEALTH_CHECK, Regions, make_large_data
from tests.support import make_recording_app

STANDBY_KEY_ARN = EXISTING_KEY_ARN.replace(REGION, STANDBY_REGION)
STANDBY_OPTIONS = {
    "defaults": DOMAIN + STANDBY,
    "own-keys": f'{DOMAIN}{STANDBY}kms_key = "{EXISTING_KEY_ARN}"\nstandby.kms_key = "{STANDBY_KEY_ARN}"\n',
    "everything": OPTIONS["everything"] + STANDBY,
}


@cache
def synthesize_stacks(option):
    """Return the primary and standby stacks. "everything" builds real bundles, to compare their hashes."""
    config = parse_config(STANDBY_OPTIONS[option], account=ACCOUNT)
    with nullcontext() if option == "everything" else share_bundles():
        receiver = WebhookReceiver(create_stack(config), "Webhooks", config=config, check_handlers=False)
        standby = add_standby(Stack.of(receiver), config)
    return Synthesized.from_construct(receiver), Synthesized.from_construct(standby)


@pytest.mark.parametrize("option", STANDBY_OPTIONS)
def test_both_stacks_pass_cdk_nag_and_cfn_lint_and_neither_refers_to_the_other(option):
    for stack in synthesize_stacks(option):
        violations = AwsSolutionsChecks().validate_scope(stack.stack).violations
        assert [(violation.rule_name, violation.description) for violation in violations] == []
        template = json.dumps(stack.template)
        assert [str(finding) for finding in lint(template, regions=[stack.stack.region])] == []
        assert not any(
            marker in template for marker in ("Fn::ImportValue", "Fn::GetStackOutput", "CrossRegion")
        )


def test_app_creates_a_standby_only_if_configured_and_its_key_before_the_replicas(project, monkeypatch):
    def list_stacks(directory_name, toml):
        monkeypatch.chdir(project(toml + STRIPE, directory_name=directory_name).root)
        primary = runpy.run_path("infra/app.py")["build_stack"](app := create_app())
        names = [stack.stack_name for stack in app.node.children if isinstance(stack, Stack)]
        return names, [(stack.stack_name, stack.region) for stack in primary.dependencies]

    assert list_stacks("off", DOMAIN) == (["hookwell"], [])
    assert list_stacks("on", DOMAIN + STANDBY) == (["hookwell", "hookwell-standby"], [])
    assert list_stacks("key", DOMAIN + STANDBY + KEY) == (
        ["hookwell", "hookwell-standby"],
        [("hookwell-standby", STANDBY_REGION)],
    )


@pytest.mark.parametrize("option", ["defaults", "everything"])
def test_toggling_the_standby_replaces_no_primary_resource(option):
    disabled, enabled = synthesize(STANDBY_OPTIONS[option].replace(STANDBY, "")), synthesize_stacks(option)[0]
    before, after = disabled.template["Resources"], enabled.template["Resources"]

    # A REST API's deployment is a snapshot of its routes, which each change to them replaces.
    resource_types = {resource["Type"].removeprefix("AWS::") for resource in before.values()}
    for resource_type in resource_types - {"ApiGateway::Deployment", "Custom::SecretBackup"}:
        enabled_properties = get_create_only_properties(enabled, resource_type)
        assert {
            logical_id: enabled_properties.get(logical_id)
            for logical_id in disabled.find_resources(resource_type)
        } == get_create_only_properties(disabled, resource_type)
    added = {after[logical_id]["Type"].partition("::")[2] for logical_id in after.keys() - before.keys()}
    assert {resource_type for resource_type in added if not resource_type.startswith("ApiGateway")} == {
        "Route53::HealthCheck",
        "Route53::RecordSet",
    }
    assert "health" not in json.dumps(disabled.template).lower()
    assert enabled.template["Parameters"] == disabled.template["Parameters"]
    for logical_id, record in disabled.find_resources("Route53::RecordSet").items():
        assert after[logical_id]["Properties"] | {"AliasTarget": 0} == record["Properties"] | {
            "AliasTarget": 0
        }


def test_standbys_table_and_bucket_have_stable_names_and_are_retained():
    stack = synthesize_stacks("defaults")[1]
    stores = stack.find_resources("DynamoDB::Table") | stack.find_resources("S3::Bucket")

    assert {logical_id: resource["DeletionPolicy"] for logical_id, resource in stores.items()} == {
        "StandbyStorageTableCD9F62C8": "Retain",
        "StandbyStorageBucket1DFEBC54": "Retain",
    }
    assert stack.get_only_properties("DynamoDB::Table")["TableName"] == "hookwell-standby-events"
    assert stack.get_only_properties("DynamoDB::Table")["DeletionProtectionEnabled"]
    assert (
        stack.get_only_properties("S3::Bucket")["BucketName"]
        == f"hookwell-standby-{ACCOUNT}-{STANDBY_REGION}"
    )
    assert not stack.list_properties("SQS::Queue") + stack.list_properties("SecretsManager::Secret")


def test_domain_is_an_alias_of_one_failover_record_in_each_region():
    primary, standby = synthesize_stacks("everything")

    for stack, role in ((primary, "PRIMARY"), (standby, "SECONDARY")):
        [check], [name] = (
            stack.find_resources("Route53::HealthCheck"),
            stack.find_resources("ApiGatewayV2::DomainName"),
        )
        failover_records = {
            logical_id: record_set
            for logical_id, record_set in stack.find_resources("Route53::RecordSet").items()
            if "Failover" in logical_id
        }
        assert sorted(record_set["Properties"]["Type"] for record_set in failover_records.values()) == [
            "A",
            "AAAA",
        ]
        for failover_record in failover_records.values():
            record = failover_record["Properties"]
            assert (record["Name"], record["Failover"]) == ("failover.hooks.example.com", role)
            assert stack.format_value(record["HealthCheckId"]) == f"<{check}.HealthCheckId>"
            assert stack.format_value(record["AliasTarget"]["DNSName"]) == f"<{name}.RegionalDomainName>"
            assert set(stack.find_resources("ApiGatewayV2::ApiMapping")) <= set(failover_record["DependsOn"])

    records = primary.find_resources("Route53::RecordSet")
    public_records = [
        record_set
        for record_set in records.values()
        if record_set["Properties"]["Name"] == "hooks.example.com"
    ]
    assert (len(public_records), len(standby.list_properties("Route53::RecordSet"))) == (2, 2)
    for record_set in public_records:
        [failover_record] = [records[logical_id]["Properties"] for logical_id in record_set["DependsOn"]]
        assert record_set["Properties"]["Type"] == failover_record["Type"]
        assert record_set["Properties"]["AliasTarget"] == {
            "DNSName": failover_record["Name"],
            "HostedZoneId": "Z0123456789ABC",
        }


@pytest.mark.parametrize("region", [0, 1])
@pytest.mark.parametrize("option", ["defaults", "everything"])
def test_health_check_targets_its_own_regions_api_at_an_unguessable_path(option, region):
    stack = synthesize_stacks(option)[region]
    [check] = stack.find_resources("Route53::HealthCheck").values()
    settings, api = check["Properties"]["HealthCheckConfig"], stack.receiver.front_door
    path_prefix, token = settings["ResourcePath"]["Fn::Join"][1]

    assert stack.format_value(settings["FullyQualifiedDomainName"]) == (
        f"{stack.format_value(api.api_id)}.execute-api.{stack.stack.region}.<AWS::URLSuffix>"
    )
    assert token == {"Fn::Select": [2, {"Fn::Split": ["/", {"Ref": "AWS::StackId"}]}]}
    if option == "defaults":
        [route] = [
            logical_id for logical_id in stack.find_resources("ApiGatewayV2::Route") if "Health" in logical_id
        ]
        assert stack.template["Resources"][route]["Properties"]["RouteKey"]["Fn::Join"][1] == [
            "GET /health/",
            token,
        ]
        assert path_prefix == "/health/"
    else:
        [route] = [
            logical_id for logical_id in stack.find_resources("ApiGateway::Method") if "health" in logical_id
        ]
        assert token in [resource["PathPart"] for resource in stack.list_properties("ApiGateway::Resource")]
        assert path_prefix == "/live/health/"
    assert route in check["DependsOn"]


def test_standby_runs_the_same_ingest_behind_the_same_api_configuration():
    primary, standby = synthesize_stacks("everything")
    primary_ingest, standby_ingest = (
        stack.get_properties(stack.receiver.ingest) for stack in (primary, standby)
    )
    resources = Resources.from_environment(standby_ingest["Environment"]["Variables"])

    assert primary_ingest["Code"]["S3Key"] == standby_ingest["Code"]["S3Key"]
    assert resources.is_standby
    assert (resources.url, resources.secret_prefix) == ("https://hooks.example.com", "hookwell/hookwell/")
    assert (
        standby.get_only_properties("WAFv2::WebACL")["Rules"]
        == primary.get_only_properties("WAFv2::WebACL")["Rules"]
    )
    assert list(standby.template["Rules"].values()) == list(primary.template["Rules"].values())


def test_standby_does_not_use_the_primary_regions_certificate():
    config = parse_config(STANDBY + DOMAIN.replace(" }", f', certificate_arn = "{CERTIFICATE}" }}'))

    assert config.to_standby().domain.certificate_arn is None


@pytest.mark.parametrize("option", STANDBY_OPTIONS)
def test_secrets_are_replicated_under_the_standbys_own_key(option):
    primary, standby = synthesize_stacks(option)
    key = standby.receiver.key and standby.format_value(standby.receiver.key.key_arn)
    aliases = {
        alias["AliasName"]: standby.format_value(alias["TargetKeyId"])
        for alias in standby.list_properties("KMS::Alias")
    }

    assert (key is None) == (option == "defaults")
    for secret in primary.list_properties("SecretsManager::Secret"):
        [replica] = secret["ReplicaRegions"]
        key_id = replica.get("KmsKeyId")
        assert (replica["Region"], aliases.get(key_id, key_id)) == (STANDBY_REGION, key)
    assert f":kms:{REGION}:" not in json.dumps(
        standby.list_properties("DynamoDB::Table") + standby.list_properties("Logs::LogGroup")
    )


def test_relay_receives_the_primary_stacks_resource_names():
    primary, standby = synthesize_stacks("defaults")
    variables = standby.get_properties(standby.receiver.relay)["Environment"]["Variables"]
    primary_resources = Resources.from_dict(json.loads(standby.format_value(variables["HOOKWELL_HOME"])))
    queue = primary.get_properties(primary.receiver.queue)["QueueName"]

    assert variables["HOOKWELL_HOME_REGION"] == REGION
    assert primary_resources.table == primary.get_only_properties("DynamoDB::Table")["TableName"]
    assert primary_resources.bucket == primary.get_only_properties("S3::Bucket")["BucketName"]
    assert primary_resources.queue_url == f"https://sqs.{REGION}.<AWS::URLSuffix>/{ACCOUNT}/{queue}"


def test_scheduler_invokes_the_relay_every_minute():
    standby = synthesize_stacks("defaults")[1]

    assert_scheduled(standby, standby.receiver.relay, "rate(1 minute)", 60)


@pytest.mark.parametrize(
    ("option", "metric_name"), [("defaults", "hookwell/Status413"), ("everything", "CountedRequests")]
)
def test_standby_has_an_alarm_for_oversized_requests(option, metric_name):
    alarms = {
        alarm["AlarmName"]: alarm
        for alarm in synthesize_stacks(option)[1].list_properties("CloudWatch::Alarm")
    }

    assert alarms["hookwell-standby-oversized-requests"]["MetricName"] == metric_name


def test_alarms_are_in_the_standby_region_and_use_its_metrics():
    stack = synthesize_stacks("everything")[1]
    alarms = {alarm["AlarmName"]: alarm for alarm in stack.list_properties("CloudWatch::Alarm")}
    [topic] = stack.find_resources("SNS::Topic")
    custom_alarms = [alarm for alarm in alarms.values() if alarm["Namespace"] == "Hookwell"]

    assert {alarm["MetricName"] for alarm in custom_alarms} == {"Accepted", "Relays", "StandbyWait"}
    assert {alarm["Dimensions"][0]["Value"] for alarm in custom_alarms} == {"hookwell-standby"}
    assert alarms["hookwell-standby-relay-failing"]["TreatMissingData"] == "breaching"
    assert all(alarm["AlarmActions"] == [{"Ref": topic}] for alarm in alarms.values())
    assert stack.get_only_properties("SNS::Subscription")["Endpoint"] == "ops@example.com"


@pytest.fixture(scope="module")
def calls():
    """By function: the region that each of its calls goes to, and the call."""
    with Pipeline(make_recording_app()[0], {"sources": SOURCES | BATCH_SOURCE}) as pipeline:
        regions = Regions(pipeline)
        regions.deliver("batches", body=BATCH_BODY)
        regions.ingest(HEALTH_CHECK)
        pipeline.functions.ingest(HEALTH_CHECK)
        for sample in ({}, {"data": make_large_data()}, {"body": b"unreadable"}):
            regions.post("stripe", regions.deliver("stripe", **sample))
        for _ in range(2):
            regions.relay()
            pipeline.clock.sleep(3601)
    calls_by_function = {"ingest": set(), "relay": set(), "primary health check": set()}
    for region, role, *request in regions.calls:
        resources = pipeline.resources if region == "primary" else regions.resources
        function = "primary health check" if (region, role) == ("primary", "ingest") else role
        calls_by_function[function] |= {(region, call) for call in to_calls(resources, *request)}
    return calls_by_function


def iter_required_permissions(option, region, call, *, by_name):
    """Yield each permission that IAM and KMS would check: an action, an ARN and the conditions' values."""
    stack = synthesize_stacks(option)[region == "standby"]
    service, region_and_account = call.action.partition(":")[0], f"{stack.stack.region}:{ACCOUNT}"
    table, bucket = (
        stack.get_only_properties("DynamoDB::Table")["TableName"],
        stack.get_only_properties("S3::Bucket")["BucketName"],
    )
    queues = [queue["QueueName"] for queue in stack.list_properties("SQS::Queue") if "RedrivePolicy" in queue]
    arns = {
        "secrets": [f"arn:aws:secretsmanager:{region_and_account}:secret:hookwell/hookwell/"],
        "queue_url": [f"arn:aws:sqs:{region_and_account}:{queue}" for queue in queues],
        "table": [
            f"arn:aws:dynamodb:{region_and_account}:table/{table}"
            if by_name
            else stack.receiver.table.table_arn
        ],
        "bucket": [f"arn:aws:s3:::{bucket}" if by_name else stack.receiver.bucket.bucket_arn],
    }
    assert arns[call.resource]
    for arn in map(stack.format_value, arns[call.resource]):
        yield call.action, arn + call.path, {}
        if stack.receiver.key and call.action not in ("s3:DeleteObject", "s3:ListBucket"):
            key = stack.format_value(stack.receiver.key.key_arn)
            key = f"arn:aws:kms:{region_and_account}:key/any" if by_name and key.startswith("<") else key
            context = {
                "kms:ViaService": f"{service}.{stack.stack.region}.amazonaws.com",
                f"kms:EncryptionContext:aws:{service}:arn": arn,
                "kms:EncryptionContext:aws:dynamodb:tableName": table,
            }
            yield "kms:Decrypt", key, context
            if call.action in ("s3:PutObject", "sqs:SendMessage"):
                yield "kms:GenerateDataKey", key, context


def has_permission(stack, function, action, arn, context):
    return any(
        action in to_list(statement["Action"])
        and any(fnmatchcase(arn, stack.format_value(resource)) for resource in to_list(statement["Resource"]))
        and all(
            context.get(name) in to_list(values)
            for name, values in statement.get("Condition", {}).get("StringEquals", {}).items()
        )
        for statement in stack.list_statements(function)
    )


@pytest.mark.parametrize("name", ["ingest", "relay", "primary health check"])
@pytest.mark.parametrize("option", STANDBY_OPTIONS)
def test_role_allows_every_call_that_its_function_makes(calls, option, name):
    stack = synthesize_stacks(option)[name in ("ingest", "relay")]
    function = stack.receiver.relay if name == "relay" else stack.receiver.ingest
    permissions = [
        permission
        for region, call in calls[name]
        for permission in iter_required_permissions(
            option, region, call, by_name=(name, region) == ("relay", "primary")
        )
    ]

    assert permissions
    assert [
        permission for permission in permissions if not has_permission(stack, function, *permission)
    ] == []


@pytest.mark.parametrize("primary_option", ["everything", "own-keys"])
@pytest.mark.parametrize("standby_option", STANDBY_OPTIONS)
def test_relay_may_write_while_the_primary_stack_has_another_key(calls, standby_option, primary_option):
    stack = synthesize_stacks(standby_option)[1]
    permissions = [
        permission
        for region, call in calls["relay"]
        if region == "primary"
        for permission in iter_required_permissions(primary_option, region, call, by_name=True)
        if not permission[2].get("kms:EncryptionContext:aws:sqs:arn", "").endswith("-bulk")
        and permission[0].startswith("kms:")
    ]

    assert permissions
    assert [
        permission
        for permission in permissions
        if not has_permission(stack, stack.receiver.relay, *permission)
    ] == []


@pytest.mark.parametrize("name", ["ingest", "relay"])
def test_role_allows_no_action_in_either_region_that_its_function_does_not_use_there(calls, name):
    stack = synthesize_stacks("defaults")[1]
    granted = {
        ("primary" if REGION in stack.format_value(resource) else "standby", action)
        for statement in stack.list_statements(getattr(stack.receiver, name))
        for resource in to_list(statement["Resource"])
        for action in to_list(statement["Action"])
        if not action.startswith(("logs:", "kms:"))
    }

    assert granted == {(region, call.action) for region, call in calls[name]}


@pytest.mark.parametrize(
    ("toml", "expected_message"),
    [
        (STANDBY, "needs a .domain. with a hosted_zone_id"),
        (STANDBY + OPTIONS["domain-elsewhere"], "needs a .domain. with a hosted_zone_id"),
        (f'{DOMAIN}standby.region = "{STANDBY_REGION}"', "above the first table"),
        (DOMAIN + STANDBY.replace(STANDBY_REGION, REGION), "region; choose another"),
        (DOMAIN + STANDBY + OPTIONS["own-key"], f"give the ARN of one in {STANDBY_REGION}"),
        (f'{DOMAIN}{STANDBY}standby.kms_key = "{EXISTING_KEY_ARN}"', f"kms_key must be in {STANDBY_REGION}"),
        (f'{DOMAIN}{STANDBY}standby.certificate_arn = "{CERTIFICATE}"', "certificate_arn must be in"),
    ],
)
def test_standby_with_invalid_configuration_is_rejected(toml, expected_message):
    with pytest.raises(ValidationError, match=expected_message):
        parse_config(toml)
