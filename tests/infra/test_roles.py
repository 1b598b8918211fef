import pytest

from tests.infra.calls import Call, record_calls
from tests.infra.policies import PREVIOUS_KEY, can_use_key, is_allowed
from tests.infra.stacks import ACCOUNT, OPTIONS, REGION, synthesize, to_list

FUNCTIONS = ("ingest", "processor", "sweeper", "archiver")
USED_BY_AWS = {"logs:CreateLogStream", "logs:PutLogEvents", "sqs:GetQueueAttributes"}
"""AWS makes these calls on the function's behalf, so no test records them."""
RESOURCE_NAMES = {
    "table": "hookwell-events",
    "bucket": f"hookwell-{ACCOUNT}-{REGION}",
    "queue_url": "hookwell-queue",
    "bulk": "hookwell-queue-bulk",
    "dlq_url": "hookwell-dlq",
    "secrets": "hookwell/hookwell/stripe",
}


@pytest.fixture(scope="module")
def calls():
    return record_calls()


def get_arn(stack, call):
    receiver = stack.receiver
    if call.resource == "secrets":
        name = receiver.resources.get_secret_name(call.path)
        return f"arn:aws:secretsmanager:{REGION}:{ACCOUNT}:secret:{name}-AbCdEf"
    arns = {
        "table": receiver.table.table_arn,
        "bucket": receiver.bucket.bucket_arn,
        "queue_url": receiver.queue.queue_arn,
        "dlq_url": receiver.dlq.queue_arn,
        "sweeper": receiver.sweeper.function_arn,
    } | {lane: queue.queue_arn for lane, queue in receiver.lane_queues.items()}
    return stack.format_value(arns[call.resource]) + call.path


def can_call(stack, function, call, key_arn=None):
    statements = stack.list_statements(getattr(stack.receiver, function))
    key_arn = key_arn or (stack.receiver.key and stack.format_value(stack.receiver.key.key_arn))
    return is_allowed(stack, statements, call.action, get_arn(stack, call)) and (
        key_arn is None
        or call.resource not in RESOURCE_NAMES
        or can_use_key(stack, statements, key_arn, call.action, RESOURCE_NAMES[call.resource])
    )


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("key_arn", [PREVIOUS_KEY, PREVIOUS_KEY.replace(ACCOUNT, "210987654321")])
@pytest.mark.parametrize("option", ["defaults", "key", "own-key", "everything"])
def test_role_allows_every_call_while_the_stores_use_a_previous_key(calls, option, key_arn, function):
    stack = synthesize(OPTIONS[option])

    assert [call for call in calls[function] if not can_call(stack, function, call, key_arn)] == []


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("option", OPTIONS)
def test_role_allows_every_call_that_its_function_makes(calls, option, function):
    stack = synthesize(OPTIONS[option])

    assert [call for call in calls[function] if not can_call(stack, function, call)] == []


@pytest.mark.parametrize("option", ["lanes", "everything"])
def test_roles_allow_the_calls_that_a_lane_adds(option):
    calls, stack = record_calls(lanes={"bulk": {"takes": "stripe"}}), synthesize(OPTIONS[option])

    assert Call("sqs:SendMessage", "bulk") in calls["processor"] & calls["ingest"] & calls["sweeper"]
    for key_arn in (None, PREVIOUS_KEY):
        assert [
            call for role in calls for call in calls[role] if not can_call(stack, role, call, key_arn)
        ] == []


@pytest.mark.parametrize("function", FUNCTIONS)
def test_role_allows_no_action_that_its_function_does_not_use(calls, function):
    stack = synthesize()
    statements = stack.list_statements(getattr(stack.receiver, function))

    granted = {action for statement in statements for action in to_list(statement["Action"])}
    granted = {action for action in granted if not action.startswith("kms:")}
    assert granted - USED_BY_AWS == {call.action for call in calls[function]} - USED_BY_AWS


@pytest.mark.parametrize("option", OPTIONS)
def test_every_policy_that_reads_objects_can_tell_a_missing_object_from_a_denied_one(option):
    resources = synthesize(OPTIONS[option]).template["Resources"].values()
    actions_by_policy = [
        {action for statement in document["Statement"] for action in to_list(statement["Action"])}
        for resource in resources
        if (document := resource.get("Properties", {}).get("PolicyDocument"))
    ]

    readers = [actions for actions in actions_by_policy if "s3:GetObject" in actions]
    assert readers
    assert all("s3:ListBucket" in actions for actions in readers)


@pytest.mark.parametrize(
    ("function", "call"),
    [
        ("processor", Call("secretsmanager:GetSecretValue", "secrets", "stripe")),
        ("processor", Call("dynamodb:DeleteItem", "table")),
        ("processor", Call("sqs:SendMessage", "queue_url")),
        ("ingest", Call("s3:GetObject", "bucket", "/bodies/a")),
        ("ingest", Call("s3:PutObject", "bucket", "/elsewhere")),
        ("ingest", Call("sqs:SendMessage", "dlq_url")),
        ("sweeper", Call("dynamodb:Query", "table", "/index/by-subject")),
        ("sweeper", Call("s3:DeleteObject", "bucket", "/archive/a")),
        ("processor", Call("s3:GetObject", "bucket", "/archive/a")),
        ("archiver", Call("s3:GetObject", "bucket", "/archive/a")),
        ("archiver", Call("s3:DeleteObject", "bucket", "/bodies/a")),
        ("archiver", Call("sqs:SendMessage", "queue_url")),
    ],
)
def test_role_denies_calls_that_its_function_does_not_need(function, call):
    assert not can_call(synthesize(), function, call)
