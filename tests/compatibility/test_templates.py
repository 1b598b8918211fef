"""An upgrade keeps 0.1.0's logical ids, physical names, outputs and environment variables.

CloudFormation replaces a resource whose logical id or physical name changes.
"""

import re

import pytest
from aws_cdk import Stack

from hookwell_cdk import add_standby
from tests.compatibility.literals import assert_contains, load_literals
from tests.infra.stacks import ACCOUNT, Synthesized, create_receiver, parse_config, share_bundles, synthesize

TEMPLATES = load_literals("templates")

REMOVED_RESOURCES: dict[str, str] = {
    r"\w+Schedule([0-9A-F]{8}|AllowEventRule\w+)": "EventBridge Scheduler replaces the rules",
    r"\w+RestApiwebhooks\w+ANY[0-9A-F]{8}": "Each provider's methods replace ANY, at the same URLs",
    r"\w+RestApiDeployment[0-9A-F]{8}[0-9a-f]{32}": "The id is a hash of the API's methods",
    r"\w+AlarmsRateLimited[0-9A-F]{8}": "A filter on the new access log group emits the same metric",
}
"""For each resource that was removed on purpose, a regex for its logical id, and why no data is lost."""
CHANGED_PROPERTIES: dict[tuple[str, str], str] = {}
"""For each property that was changed on purpose, a regex for the logical id and the property, and why."""

STATEFUL_TYPES = ("DynamoDB::Table", "S3::Bucket", "SQS::Queue", "SecretsManager::Secret", "KMS::Key")
NAME_PROPERTIES = (
    "AlarmName",
    "AliasName",
    "BucketName",
    "DashboardName",
    "DomainName",
    "FunctionName",
    "Handler",
    "LogGroupName",
    "Name",
    "QueueName",
    "StageName",
    "TableName",
    "TopicName",
)


def synthesize_stack(toml, is_standby):
    if not is_standby:
        return synthesize(toml)
    config = parse_config(toml, account=ACCOUNT)
    receiver = create_receiver(config)
    with share_bundles():
        return Synthesized.from_construct(add_standby(Stack.of(receiver), config))


def describe_template(stack):
    outputs = stack.template.get("Outputs", {})
    return {
        "resources": {
            logical_id: describe_resource(stack, resource)
            for logical_id, resource in stack.template["Resources"].items()
        },
        "outputs": {name: list_json_keys(stack, output["Value"]) for name, output in outputs.items()},
        "parameters": {name: {} for name in stack.template.get("Parameters", {})},
    }


def describe_resource(stack, resource):
    properties = resource.get("Properties", {})
    description = {"Type": resource["Type"]}
    description |= {name: properties[name] for name in NAME_PROPERTIES if name in properties}
    if variables := properties.get("Environment", {}).get("Variables"):
        description["Variables"] = {name: list_json_keys(stack, value) for name, value in variables.items()}
    if indexes := properties.get("GlobalSecondaryIndexes"):
        description["Indexes"] = {index["IndexName"]: index for index in indexes}
    return description


def list_json_keys(stack, value):
    """Return the keys of the JSON object in `value`, if any, as a mapping for `assert_contains`."""
    return dict.fromkeys(re.findall(r'"(\w+)": ?"', str(stack.format_value(value))), True)


def exclude_deliberate_changes(resources):
    remaining = {}
    for logical_id, description in resources.items():
        is_removed = any(re.fullmatch(pattern, logical_id) for pattern in REMOVED_RESOURCES)
        changed_names = {name for pattern, name in CHANGED_PROPERTIES if re.fullmatch(pattern, logical_id)}
        if description["Type"].endswith(STATEFUL_TYPES):
            assert not is_removed, f"{logical_id} is stateful and cannot be removed"
            assert not changed_names, f"{logical_id} is stateful and cannot be renamed"
        if not is_removed:
            remaining[logical_id] = {name: v for name, v in description.items() if name not in changed_names}
    return remaining


@pytest.mark.parametrize("name", TEMPLATES)
def test_template_contains_what_was_deployed(name):
    literal = TEMPLATES[name]
    pinned = literal["template"]

    current = describe_template(synthesize_stack(literal["toml"], literal["is_standby"]))

    assert_contains(current, pinned | {"resources": exclude_deliberate_changes(pinned["resources"])})
