"""The resources that `peak_events_per_second` sizes."""

import json

import boto3
import pytest
from aws_cdk import Stack
from aws_cdk.assertions import Annotations, Match
from botocore.session import Session
from botocore.stub import Stubber

from hookwell_cdk import WebhookReceiver, add_standby
from tests.forwarding.loopback import serve
from tests.infra.stacks import (
    ACCOUNT,
    DOMAIN,
    STANDBY,
    Synthesized,
    create_stack,
    parse_config,
    share_bundles,
    synthesize,
)
from tests.infra.test_lint import assert_no_lint_findings

PEAK = "peak_events_per_second = 10_000\n"


@pytest.fixture
def dynamodb(monkeypatch):
    synthesize(PEAK)
    client = boto3.client("dynamodb", "eu-west-1", aws_access_key_id="x", aws_secret_access_key="x")
    monkeypatch.setattr(Session, "create_client", lambda _, service: {"dynamodb": client}[service])
    with Stubber(client) as stubber:
        yield stubber
        stubber.assert_no_pending_responses()


def add_description(dynamodb, table_units, units_by_index):
    indexes = [
        {"IndexName": name, "WarmThroughput": {"WriteUnitsPerSecond": units}}
        for name, units in units_by_index.items()
    ]
    table = {"WarmThroughput": {"WriteUnitsPerSecond": table_units}, "GlobalSecondaryIndexes": indexes}
    dynamodb.add_response("describe_table", {"Table": table}, {"TableName": "events"})


def invoke_warm_throughput(request_type):
    """Run the template's inline code, and return its response to CloudFormation."""
    stack = synthesize(PEAK)
    resources = stack.list_properties("CloudFormation::CustomResource")
    [properties] = [properties for properties in resources if "TableWriteUnits" in properties]
    function = stack.find_resources("Lambda::Function")[properties["ServiceToken"]["Fn::GetAtt"][0]]
    exec(function["Properties"]["Code"]["ZipFile"], module := {})
    with serve() as server:
        event = dict.fromkeys(("StackId", "RequestId", "LogicalResourceId"), "id") | {
            "RequestType": request_type,
            "ResponseURL": server.url,
            "ResourceProperties": json.loads(json.dumps(properties), parse_int=str) | {"TableName": "events"},
        }
        module["handler"](event, None)
    [request] = server.requests
    return json.loads(request.body)


def test_peak_within_the_defaults_changes_nothing():
    assert synthesize("peak_events_per_second = 250").template == synthesize().template


def test_peak_passes_lint_and_keeps_every_resource_and_the_table_as_it_is():
    stack, default_stack = synthesize(PEAK), synthesize()

    assert_no_lint_findings(stack)
    assert default_stack.template["Resources"].keys() < stack.template["Resources"].keys()
    assert stack.find_resources("DynamoDB::Table") == default_stack.find_resources("DynamoDB::Table")


def test_limits_reach_the_stage_the_mapping_and_the_alarm():
    stack = synthesize(PEAK)
    [alarm] = [
        alarm
        for alarm in stack.list_properties("CloudWatch::Alarm")
        if alarm["AlarmName"] == "hookwell-sweeper-failing"
    ]

    assert stack.get_only_properties("ApiGatewayV2::Stage")["RouteSettings"] == {
        "ANY /webhooks/stripe": {"ThrottlingRateLimit": 10_000, "ThrottlingBurstLimit": 5000},
        "ANY /webhooks/github": {"ThrottlingRateLimit": 20, "ThrottlingBurstLimit": 40},
    }
    assert stack.get_only_properties("Lambda::EventSourceMapping")["ScalingConfig"] == {
        "MaximumConcurrency": 100
    }
    assert alarm["Threshold"] == 48


@pytest.mark.parametrize(
    ("name", "expression"), [("sweeper", "cron(0/1 * * * ? *)"), ("archiver", "cron(0/15 * * * ? *)")]
)
def test_each_worker_has_a_schedule(name, expression):
    stack = synthesize(PEAK)
    function_arn = stack.stack.resolve(getattr(stack.receiver, name).function_arn)
    schedules = [
        (schedule["ScheduleExpression"], json.loads(schedule["Target"]["Input"]))
        for schedule in stack.list_properties("Scheduler::Schedule")
        if schedule["Target"]["Arn"] == function_arn
    ]

    assert sorted(schedules, key=lambda schedule: schedule[1]["worker_index"]) == [
        (expression, {"worker_index": index, "worker_count": 48}) for index in range(48)
    ]


def test_synthesis_states_the_charge():
    message = Match.string_like_regexp(r"127,200 write units.* once: about \$82\.68")

    Annotations.from_stack(synthesize(PEAK).stack).has_info("*", message)


def test_only_lower_warm_throughput_is_raised(dynamodb):
    add_description(dynamodb, 4000, {"open": 4000, "by-time": 12_000, "by-subject": 10_000})
    expected_request = {
        "TableName": "events",
        "WarmThroughput": {"WriteUnitsPerSecond": 103_200},
        "GlobalSecondaryIndexUpdates": [
            {"Update": {"IndexName": "open", "WarmThroughput": {"WriteUnitsPerSecond": 20_000}}}
        ],
    }
    dynamodb.add_response("update_table", {}, expected_request)

    assert invoke_warm_throughput("Create")["Status"] == "SUCCESS"


def test_lowering_or_removing_the_setting_requests_no_change(dynamodb):
    add_description(dynamodb, 200_000, {"open": 30_000})

    assert [invoke_warm_throughput(type)["Status"] for type in ("Update", "Delete")] == ["SUCCESS"] * 2


def test_refused_increase_fails_the_deploy_with_the_reason(dynamodb):
    add_description(dynamodb, 4000, {})
    dynamodb.add_client_error("update_table", "ValidationException", "above TableMaxWriteCapacityUnits")

    response = invoke_warm_throughput("Update")

    assert response["Status"] == "FAILED"
    assert "above TableMaxWriteCapacityUnits" in response["Reason"]


def test_each_of_the_standbys_relays_has_a_schedule():
    config = parse_config(PEAK + DOMAIN + STANDBY, account=ACCOUNT)
    with share_bundles():
        receiver = WebhookReceiver(create_stack(config), "Webhooks", config=config, check_handlers=False)
        standby = Synthesized.from_construct(add_standby(Stack.of(receiver), config))

    inputs = [
        json.loads(schedule["Target"]["Input"]) for schedule in standby.list_properties("Scheduler::Schedule")
    ]
    assert sorted(inputs, key=lambda values: values["worker_index"]) == [
        {"worker_index": index, "worker_count": 144} for index in range(144)
    ]
