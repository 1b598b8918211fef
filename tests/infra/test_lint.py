import json
import runpy

import pytest
from aws_cdk import Stack
from aws_cdk import aws_ec2 as ec2
from cdk_nag import AwsSolutionsChecks
from cfnlint.api import lint

from hookwell_cdk import WebhookReceiver
from tests.infra.projects import ROOT
from tests.infra.stacks import (
    OPTIONS,
    REGION,
    Synthesized,
    create_app,
    parse_config,
    share_bundles,
    synthesize,
)


def assert_no_lint_findings(synthesized):
    report = AwsSolutionsChecks().validate_scope(synthesized.stack)
    assert [(violation.rule_name, violation.description) for violation in report.violations] == []
    findings = lint(json.dumps(synthesized.template), regions=[REGION])
    assert [str(finding) for finding in findings] == []


@pytest.mark.parametrize("option", OPTIONS)
def test_option_passes_cdk_nag_and_cfn_lint(option):
    assert_no_lint_findings(synthesize(OPTIONS[option]))


@share_bundles()
def test_processor_in_a_vpc_without_an_explicit_account_passes_lint():
    stack = Stack(create_app(), "hookwell")
    vpc = ec2.Vpc.from_vpc_attributes(
        stack, "Vpc", vpc_id="vpc-0123abcd", availability_zones=["a"], private_subnet_ids=["subnet-0123abcd"]
    )
    receiver = WebhookReceiver(stack, "Webhooks", config=parse_config(), vpc=vpc, check_handlers=False)
    synthesized = Synthesized.from_construct(receiver)

    assert_no_lint_findings(synthesized)
    assert synthesized.get_properties(receiver.processor)["VpcConfig"]["SubnetIds"] == ["subnet-0123abcd"]
    assert "ec2:CreateNetworkInterface" in str(synthesized.list_statements(receiver.processor))
    assert "VpcConfig" not in synthesized.get_properties(receiver.ingest)


def test_example_app_passes_and_gives_its_handlers_their_table(monkeypatch):
    monkeypatch.chdir(ROOT)
    stack = runpy.run_path("infra/app.py")["build_stack"](create_app())
    synthesized = Synthesized.from_construct(stack.node.find_child("Webhooks"))
    shop = synthesized.get_logical_id(stack.node.find_child("Shop"))
    processor = synthesized.receiver.processor

    assert_no_lint_findings(synthesized)
    assert synthesized.get_properties(processor)["Environment"]["Variables"]["SHOP_TABLE"] == {"Ref": shop}
    shop_actions = [
        statement["Action"]
        for statement in synthesized.list_statements(processor)
        if shop in str(statement["Resource"])
    ]
    assert all(
        f"dynamodb:{action}" in str(shop_actions) for action in ("PutItem", "ConditionCheckItem", "GetItem")
    )
