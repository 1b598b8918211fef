import json

import pytest

from tests.infra.stacks import OPTIONS, Synthesized, create_receiver, parse_config, synthesize, to_list


@pytest.fixture
def stack():
    return synthesize()


def test_functions_and_the_cli_receive_the_same_resource_names(stack):
    output = json.loads(stack.format_value(stack.template["Outputs"]["Resources"]["Value"]))
    receiver = stack.receiver

    assert output == {
        "name": "hookwell",
        "table": f"<{stack.get_logical_id(receiver.table)}>",
        "queue_url": f"<{stack.get_logical_id(receiver.queue)}>",
        "dlq_url": f"<{stack.get_logical_id(receiver.dlq)}>",
        "bucket": f"<{stack.get_logical_id(receiver.bucket)}>",
        "secret_prefix": "hookwell/hookwell/",
        "url": f"<{stack.get_logical_id(receiver.front_door.api)}.ApiEndpoint>",
    }
    for function in stack.list_properties("Lambda::Function"):
        variables = {
            name: stack.format_value(value) for name, value in function["Environment"]["Variables"].items()
        }
        variables.pop("HOOKWELL_SWEEPER_FUNCTION", None)  # only ingest has it
        assert variables == {f"HOOKWELL_{key.upper()}": value for key, value in output.items()}


def test_every_source_has_its_url_as_an_output_even_if_output_keys_collide():
    names = ("shop-1", "shop1", "shop-eu")
    stack = synthesize("".join(f'sources.{name}.provider = "stripe"\n' for name in names))

    urls = [
        stack.format_value(output["Value"])
        for key, output in stack.template["Outputs"].items()
        if key[:3] == "Url"
    ]
    assert sorted(urls) == sorted(
        f"{stack.format_value(stack.receiver.resources.url)}/webhooks/{name}" for name in names
    )


def test_table_has_the_indexes_that_the_store_uses_and_can_be_restored(stack):
    table = stack.get_only_properties("DynamoDB::Table")

    assert {
        index["IndexName"]: ([key["AttributeName"] for key in index["KeySchema"]], index["Projection"])
        for index in table["GlobalSecondaryIndexes"]
    } == {
        "open": (["open", "check"], {"ProjectionType": "INCLUDE", "NonKeyAttributes": ["type", "sweeps"]}),
        "by-time": (["line", "at"], {"ProjectionType": "INCLUDE", "NonKeyAttributes": ["type", "subj"]}),
        "by-subject": (["subj", "at"], {"ProjectionType": "INCLUDE", "NonKeyAttributes": ["type"]}),
    }
    assert table["TimeToLiveSpecification"] == {"AttributeName": "expires", "Enabled": True}
    assert table["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]


@pytest.mark.parametrize("option", OPTIONS)
def test_only_stored_events_and_their_key_are_retained(option):
    resources = synthesize(OPTIONS[option]).template["Resources"].values()

    retained_types = {
        resource["Type"] for resource in resources if resource.get("DeletionPolicy", "Delete") != "Delete"
    }
    assert retained_types - {"AWS::KMS::Key"} == {"AWS::DynamoDB::Table", "AWS::S3::Bucket"}


def test_bucket_is_unversioned_and_does_not_expire_bodies(stack):
    bucket = stack.get_only_properties("S3::Bucket")

    assert "VersioningConfiguration" not in bucket
    rules = bucket.get("LifecycleConfiguration", {}).get("Rules", [])
    assert not [rule for rule in rules if "bodies/".startswith(rule.get("Prefix", "")[:7])]


def test_no_deploy_writes_a_secrets_value(stack):
    secrets = stack.list_properties("SecretsManager::Secret")

    assert {secret["Name"] for secret in secrets} == {"hookwell/hookwell/stripe", "hookwell/hookwell/github"}
    assert not [secret for secret in secrets if secret.keys() & {"SecretString", "GenerateSecretString"}]


def test_processor_is_capped_without_reserving_concurrency():
    stack = synthesize("processor = { max_instances = 3, timeout = 600, memory = 2048 }")
    mapping = stack.get_only_properties("Lambda::EventSourceMapping")
    processor = stack.get_properties(stack.receiver.processor)

    assert mapping["ScalingConfig"] == {"MaximumConcurrency": 3}
    assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    assert (processor["Timeout"], processor["MemorySize"]) == (600, 2048)
    assert stack.get_properties(stack.receiver.queue)["VisibilityTimeout"] == 630
    assert not [
        function
        for function in stack.list_properties("Lambda::Function")
        if "ReservedConcurrentExecutions" in function
    ]


@pytest.mark.parametrize("name", ["ingest", "processor", "sweeper"])
def test_function_logs_to_a_group_that_it_cannot_create_again(name):
    stack = synthesize("log_retention_days = 90", stage="prod")
    function = getattr(stack.receiver, name)
    group = stack.template["Resources"][stack.get_properties(function)["LoggingConfig"]["LogGroup"]["Ref"]]

    assert group["Properties"] == {"LogGroupName": f"/hookwell/hookwell-prod/{name}", "RetentionInDays": 90}
    assert "ManagedPolicyArns" not in stack.get_properties(function.role)
    assert "logs:CreateLogGroup" not in str(stack.list_statements(function))


@pytest.mark.parametrize(("function", "level"), [("ingest", "INFO"), ("processor", "TRACE")])
def test_function_that_runs_for_each_event_omits_lambdas_platform_log_lines(stack, function, level):
    logging_config = stack.get_properties(getattr(stack.receiver, function))["LoggingConfig"]

    assert logging_config["LogFormat"] == "JSON"
    assert (logging_config["SystemLogLevel"], logging_config["ApplicationLogLevel"]) == ("WARN", level)


def test_cloudwatch_can_publish_the_dlq_alarm_to_the_alarm_email():
    stack = synthesize(OPTIONS["everything"])
    [topic] = stack.find_resources("SNS::Topic")
    dlq_alarms = [
        alarm
        for alarm in stack.list_properties("CloudWatch::Alarm")
        if stack.get_logical_id(stack.receiver.dlq) in str(alarm)
    ]

    assert dlq_alarms
    assert all(alarm["AlarmActions"] == [{"Ref": topic}] for alarm in dlq_alarms)
    assert stack.get_only_properties("SNS::Subscription")["Endpoint"] == "ops@example.com"
    assert "KmsMasterKeyId" not in stack.get_only_properties("SNS::Topic")
    assert any(
        statement["Effect"] == "Allow"
        and statement["Principal"] == {"Service": "cloudwatch.amazonaws.com"}
        and "sns:Publish" in to_list(statement["Action"])
        for statement in stack.get_only_properties("SNS::TopicPolicy")["PolicyDocument"]["Statement"]
    )


def get_physical_names(stack):
    return {
        (resource["Type"], value)
        for resource in stack.template["Resources"].values()
        if not resource["Type"].startswith(("AWS::IAM", "AWS::ApiGateway"))  # their names need not be unique
        for key, value in resource.get("Properties", {}).items()
        if key.endswith("Name") and key != "MetricName" and isinstance(value, str)
    }


def test_stages_share_no_name_at_the_maximum_name_length():
    first_names, second_names = (
        get_physical_names(synthesize(f'name = "{"n" * 30}"', stage="s" * 19 + suffix)) for suffix in "12"
    )

    assert not first_names & second_names
    [bucket] = [name for resource_type, name in first_names if resource_type == "AWS::S3::Bucket"]
    assert len(bucket.replace("eu-west-1", "ap-southeast-1")) <= 63


def test_users_add_processor_permissions_and_variables_with_standard_cdk_calls():
    config = parse_config()
    receiver = create_receiver(config)
    receiver.processor.add_environment("SHOP", "open")
    receiver.dlq.grant_purge(receiver.processor)
    stack = Synthesized.from_construct(receiver)

    assert stack.get_properties(receiver.processor)["Environment"]["Variables"]["SHOP"] == "open"
    assert "sqs:PurgeQueue" in str(stack.list_statements(receiver.processor))
    assert "sqs:PurgeQueue" not in str(stack.list_statements(receiver.ingest))
