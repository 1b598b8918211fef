"""Deploys are simulated under moto in CloudFormation's order, with the code that the template holds."""

import json
from functools import cache
from types import SimpleNamespace

import boto3
import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError
from moto import mock_aws

from tests.infra.policies import PREVIOUS_KEY, can_use_key, is_allowed
from tests.infra.stacks import ACCOUNT, OPTIONS, REGION, STANDBY_REGION, synthesize

PREFIX, BACKUP_PREFIX = "hookwell/hookwell/", "hookwell-backup/hookwell/"


def get_backup_resources(stack):
    [resource] = [r for r in stack.template["Resources"].values() if r["Type"] == "Custom::SecretBackup"]
    function_id, _ = resource["Properties"]["ServiceToken"]["Fn::GetAtt"]
    return resource, stack.template["Resources"][function_id]["Properties"]


@cache
def load_handler_module():
    namespace = {}
    exec(get_backup_resources(synthesize())[1]["Code"]["ZipFile"], namespace)
    return namespace


def create_events_table():
    [table] = synthesize().list_properties("DynamoDB::Table")
    names = ("AttributeDefinitions", "BillingMode", "GlobalSecondaryIndexes", "KeySchema")
    boto3.client("dynamodb", REGION).create_table(TableName="events", **{name: table[name] for name in names})


class SimulatedStack:
    def __init__(self, monkeypatch):
        self.client = boto3.client("secretsmanager", REGION)
        self.sources, self.has_backup_resource = [], False
        self.secret_options, self.responses, self.calls, self.denied_operation = {}, [], set(), None
        self._monkeypatch = monkeypatch
        create_events_table()
        self.tenancies, self.stack_status = {}, "UPDATE_IN_PROGRESS"

    def deploy(self, *sources, fail_afterwards=False):
        previous_sources, had_backup_resource = self.sources, self.has_backup_resource
        self.create_secrets(set(sources) - set(previous_sources))
        status = self._send_request("Update" if had_backup_resource else "Create", sources, previous_sources)
        if status == "SUCCESS" and not fail_afterwards:
            self._delete_secrets(set(previous_sources) - set(sources))
            self.sources, self.has_backup_resource = list(sources), True
            return
        if had_backup_resource:
            self._send_request("Update", previous_sources, sources)
        else:
            self._send_request("Delete", sources)
        self._delete_secrets(set(sources) - set(previous_sources))

    def destroy(self):
        if self._send_request("Delete", self.sources) == "SUCCESS":
            self._delete_secrets(self.sources)
            self.sources, self.has_backup_resource = [], False

    def create_secrets(self, sources):
        for source in sources:
            self.client.create_secret(Name=PREFIX + source, **self.secret_options)

    def set_value(self, source, value):
        self.client.put_secret_value(SecretId=PREFIX + source, SecretString=value)

    def get_value(self, source, prefix=PREFIX):
        try:
            return self.client.get_secret_value(SecretId=prefix + source)["SecretString"]
        except self.client.exceptions.ResourceNotFoundException:
            return None

    def _delete_secrets(self, sources):
        for source in sources:
            if self.client.describe_secret(SecretId=PREFIX + source).get("ReplicationStatus"):
                self.client.remove_regions_from_replication(
                    SecretId=PREFIX + source, RemoveReplicaRegions=[STANDBY_REGION]
                )
            self.client.delete_secret(SecretId=PREFIX + source, ForceDeleteWithoutRecovery=True)

    def _send_request(self, request_type, sources, previous_sources=()):
        properties = get_backup_resources(synthesize())[0]["Properties"]
        event = {
            "RequestType": request_type,
            "ResponseURL": "http://127.0.0.1/response",
            "StackId": "stack",
            "RequestId": "request",
            "LogicalResourceId": "Backup",
            "ResourceProperties": properties
            | {"Sources": list(sources), "Table": "events", "Tenancies": self.tenancies},
        }
        if request_type != "Create":
            event["PhysicalResourceId"] = self.responses[-1]["PhysicalResourceId"]
        if request_type == "Update":
            event["OldResourceProperties"] = properties | {"Sources": list(previous_sources)}
        make_api_call = BaseClient._make_api_call

        def record_call(client, operation, request):
            if operation == "DescribeStacks":
                return {"Stacks": [{"StackStatus": self.stack_status}]}
            if client.meta.service_model.service_name == "secretsmanager":
                self.calls.add((operation, request.get("SecretId") or request.get("Name")))
            if operation == self.denied_operation:
                raise ClientError({"Error": {"Code": "AccessDeniedException"}}, operation)
            return make_api_call(client, operation, request)

        def record_response(request, timeout):
            self.responses.append(json.loads(request.data))
            return SimpleNamespace(close=lambda: None)

        with self._monkeypatch.context() as patch:
            patch.setattr(BaseClient, "_make_api_call", record_call)
            patch.setitem(load_handler_module(), "urlopen", record_response)
            load_handler_module()["handler"](event, None)
        return self.responses[-1]["Status"]


@pytest.fixture
def empty_stack(monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", REGION)
    with mock_aws():
        yield SimulatedStack(monkeypatch)


@pytest.fixture
def stack(empty_stack):
    empty_stack.deploy("stripe", "github")
    empty_stack.set_value("stripe", "whsec_1")
    return empty_stack


def test_a_source_that_is_removed_and_added_again_has_its_latest_value(stack):
    for value in ("whsec_2", "whsec_3"):
        stack.set_value("stripe", value)
        stack.deploy("github")
        assert (stack.get_value("stripe"), stack.get_value("stripe", BACKUP_PREFIX)) == (None, value)
        stack.deploy("stripe", "github")
        assert stack.get_value("stripe") == value
        assert "DeletedDate" in stack.client.describe_secret(SecretId=f"{BACKUP_PREFIX}stripe")
    # A different PhysicalResourceId would make CloudFormation delete the custom resource.
    assert len({response["PhysicalResourceId"] for response in stack.responses}) == 1


def test_a_renamed_source_starts_unset_and_the_old_name_keeps_a_backup(stack):
    stack.deploy("payments", "github")

    assert (stack.get_value("payments"), stack.get_value("stripe", BACKUP_PREFIX)) == (None, "whsec_1")


def test_a_stack_that_is_destroyed_and_deployed_again_has_its_values(stack):
    stack.destroy()
    stack.deploy("stripe", "github")

    assert (stack.get_value("stripe"), stack.get_value("github")) == ("whsec_1", None)


def test_a_restored_value_reaches_the_replica(stack):
    stack.destroy()
    stack.secret_options = {"AddReplicaRegions": [{"Region": STANDBY_REGION}]}
    stack.deploy("stripe")

    replica = boto3.client("secretsmanager", STANDBY_REGION).get_secret_value(SecretId=f"{PREFIX}stripe")
    assert replica["SecretString"] == "whsec_1"


def test_a_failed_first_deploy_leaves_no_secret(empty_stack):
    empty_stack.deploy("stripe", fail_afterwards=True)

    assert empty_stack.client.list_secrets(IncludePlannedDeletion=True)["SecretList"] == []


@pytest.mark.parametrize("is_destroyed", [False, True])
def test_a_rollback_after_a_restore_loses_no_value(stack, is_destroyed):
    stack.destroy() if is_destroyed else stack.deploy("github")
    stack.deploy("stripe", "github", fail_afterwards=True)
    assert stack.get_value("stripe") is None

    stack.deploy("stripe", "github")
    assert stack.get_value("stripe") == "whsec_1"


def test_an_upgrade_keeps_values_and_backs_up_a_source_that_it_removes(empty_stack):
    empty_stack.sources = ["stripe", "github"]
    empty_stack.create_secrets(empty_stack.sources)
    empty_stack.set_value("stripe", "whsec_1")
    empty_stack.set_value("github", "github_1")

    empty_stack.deploy("stripe")

    assert empty_stack.get_value("stripe") == "whsec_1"
    assert empty_stack.get_value("github", BACKUP_PREFIX) == "github_1"


def test_a_backup_never_overwrites_a_value(stack):
    stack.client.create_secret(Name=f"{BACKUP_PREFIX}stripe", SecretString="whsec_stale")
    stack.has_backup_resource = False
    stack.deploy("stripe", "github")

    assert stack.get_value("stripe") == "whsec_1"


def test_a_backup_that_an_operator_deleted_is_not_restored(stack):
    stack.deploy("github")
    stack.client.delete_secret(SecretId=f"{BACKUP_PREFIX}stripe")
    stack.deploy("stripe", "github")

    assert (stack.sources, stack.get_value("stripe")) == (["stripe", "github"], None)


def test_a_backup_is_encrypted_with_the_key_of_its_secret(empty_stack):
    for key_arn in (PREVIOUS_KEY, f"{PREVIOUS_KEY}-2"):
        empty_stack.secret_options = {"KmsKeyId": key_arn}
        empty_stack.deploy("stripe")
        empty_stack.set_value("stripe", "whsec_1")
        empty_stack.destroy()

        assert empty_stack.client.describe_secret(SecretId=f"{BACKUP_PREFIX}stripe")["KmsKeyId"] == key_arn


@pytest.mark.parametrize("operation", ["GetSecretValue", "CreateSecret"])
def test_a_failed_backup_fails_the_deploy_before_the_secret_is_deleted(stack, operation, capsys):
    stack.denied_operation = operation
    stack.deploy("github")
    stack.destroy()

    assert stack.get_value("stripe") == "whsec_1"
    assert operation in stack.responses[-1]["Reason"]
    assert "whsec_1" not in f"{stack.responses}{capsys.readouterr()}"


@pytest.mark.parametrize("option", ["defaults", "key", "standby"])
def test_role_allows_the_calls_of_the_handler_and_cannot_delete_a_sources_secret(stack, option):
    for _ in range(2):
        stack.destroy()
        stack.deploy("stripe", "github")
    template = synthesize(OPTIONS[option])
    role = {"Ref": get_backup_resources(template)[1]["Role"]["Fn::GetAtt"][0]}
    policies = [policy for policy in template.list_properties("IAM::Policy") if role in policy["Roles"]]
    statements = [statement for policy in policies for statement in policy["PolicyDocument"]["Statement"]]

    for operation, name in stack.calls:
        arn = f"arn:aws:secretsmanager:{REGION}:{ACCOUNT}:secret:{name}-AbCdEf" if name else "*"
        assert is_allowed(template, statements, f"secretsmanager:{operation}", arn), (operation, name)
    for name in (f"{PREFIX}stripe", f"{BACKUP_PREFIX}stripe"):
        assert can_use_key(template, statements, PREVIOUS_KEY, "secretsmanager:PutSecretValue", name)
    if option == "standby":
        replica_key = PREVIOUS_KEY.replace(REGION, STANDBY_REGION)
        action = "secretsmanager:PutSecretValue"
        assert can_use_key(template, statements, replica_key, action, f"{PREFIX}stripe", STANDBY_REGION)
    source_arn = f"arn:aws:secretsmanager:{REGION}:{ACCOUNT}:secret:{PREFIX}stripe-AbCdEf"
    assert not is_allowed(template, statements, "secretsmanager:DeleteSecret", source_arn)


def test_backup_runs_after_the_secrets_are_created_and_before_they_are_deleted():
    template = synthesize()
    resource, _ = get_backup_resources(template)

    assert resource["Properties"]["Sources"] == ["github", "stripe"]
    assert template.find_resources("SecretsManager::Secret").keys() <= set(resource["DependsOn"])


def test_ingest_cannot_read_a_backup():
    template = synthesize()
    arn = f"arn:aws:secretsmanager:{REGION}:{ACCOUNT}:secret:{BACKUP_PREFIX}stripe-AbCdEf"
    statements = template.list_statements(template.receiver.ingest)

    assert not is_allowed(template, statements, "secretsmanager:GetSecretValue", arn)


def deploy_tenancy(stack, *lines):
    """Deploy a source `shop` with `lines`. Return why the deploy was rejected, or None."""
    toml = "\n".join(["[sources.shop]", 'provider = "stripe"', *lines, ""])
    stack.tenancies = get_backup_resources(synthesize(toml))[0]["Properties"]["Tenancies"]
    request_type = "Update" if stack.responses else "Create"
    stack._send_request(request_type, ["shop"], ["shop"])
    return stack.responses[-1].get("Reason")


def store_event(source="shop"):
    item = {"pk": {"S": f"{source}#1"}, "line": {"S": f"{source}#15"}, "at": {"N": "1"}}
    boto3.client("dynamodb", REGION).put_item(TableName="events", Item=item)


BY_ACCOUNT = 'tenant_selector = "account"'


@pytest.mark.parametrize(
    ("before", "after", "expected_line"),
    [
        (None, BY_ACCOUNT, "previous_tenancy = [{ tenants = false }]"),  # from 0.1.0, which records nothing
        (BY_ACCOUNT, "", 'previous_tenancy = [{ tenant_selector = "account" }]'),
        (BY_ACCOUNT, 'tenant_selector = "org"', 'previous_tenancy = [{ tenant_selector = "account" }]'),
    ],
)
def test_a_change_of_tenancy_is_rejected_with_the_line_to_add(empty_stack, before, after, expected_line):
    if before is not None:
        assert deploy_tenancy(empty_stack, before) is None
    store_event()

    assert deploy_tenancy(empty_stack, after).endswith(expected_line)
    assert deploy_tenancy(empty_stack, after, expected_line) is None
    assert deploy_tenancy(empty_stack, after) is None


def test_switching_on_tenants_is_rejected(empty_stack):
    store_event()

    assert deploy_tenancy(empty_stack, "tenants = true").endswith("[{ tenants = false }]")


def test_one_rejection_names_every_source_whose_tenancy_changes(empty_stack):
    store_event("shop")
    store_event("billing")

    reason = deploy_tenancy(empty_stack, BY_ACCOUNT, "[sources.billing]", 'provider = "stripe"', BY_ACCOUNT)

    for source in ("billing", "shop"):
        assert f"under [sources.{source}], previous_tenancy = [{{ tenants = false }}]" in reason


def test_a_rollback_can_undo_a_change_of_tenancy_and_a_deploy_cannot(empty_stack):
    deploy_tenancy(empty_stack, BY_ACCOUNT)
    store_event()

    assert deploy_tenancy(empty_stack, "")
    empty_stack.stack_status = "UPDATE_ROLLBACK_IN_PROGRESS"
    assert deploy_tenancy(empty_stack, "") is None
    empty_stack.stack_status = "UPDATE_IN_PROGRESS"
    assert deploy_tenancy(empty_stack, "") is None


def test_tenancy_is_checked_before_ingest_is_updated():
    template = synthesize()
    resources = template.template["Resources"]
    [ingest] = [r for id, r in resources.items() if "Ingest" in id and r["Type"] == "AWS::Lambda::Function"]

    assert "Custom::SecretBackup" in {resources[id]["Type"] for id in ingest["DependsOn"]}
