import pytest
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_lambda as lambda_

from hookwell_cdk import BundleError, WebhookReceiver
from tests.infra.projects import HANDLERS, STRIPE
from tests.infra.stacks import FIREWALL, Synthesized, create_receiver, create_stack, to_list

RESPONDER = """
import os
os.environ["ONLY_IN_LAMBDA"]

@app.respond("stripe", "issuing_authorization.request", fallback=FALLBACK)
def authorize(event): ...
"""
FILES = {"functions/handlers/__init__.py": HANDLERS + RESPONDER.replace("FALLBACK", '{"approved": False}')}
PROVISIONED = "responders = { provisioned_concurrency = 2, memory = 2048 }\n"


def list_invoked_arns(stack):
    """Return the functions that ingest may invoke, other than the sweeper."""
    sweeper_arn = {"Fn::GetAtt": [stack.get_logical_id(stack.receiver.sweeper), "Arn"]}
    return [
        arn
        for statement in stack.list_statements(stack.receiver.ingest)
        if "lambda:" in str(statement["Action"])
        for arn in to_list(statement["Resource"])
        if arn != sweeper_arn
    ]


def list_alarm_names(stack):
    return [alarm["AlarmName"] for alarm in stack.list_properties("CloudWatch::Alarm")]


def test_project_without_a_responder_gets_no_resource_for_one(project):
    stack = Synthesized.from_construct(create_receiver(project(PROVISIONED + STRIPE)))

    assert stack.receiver.responder is None
    assert (list_invoked_arns(stack), stack.find_resources("Lambda::Alias")) == ([], {})
    assert "hookwell-responder-fallbacks" not in list_alarm_names(stack)


def test_responder_shares_the_processors_settings_even_if_the_handlers_cannot_be_imported(project):
    config = project('processor.environment = { COLOR = "red" }\n' + STRIPE, FILES)
    scope = create_stack(config)
    receiver = WebhookReceiver(
        scope, "Webhooks", config=config, vpc=ec2.Vpc(scope, "Vpc"), check_handlers=False
    )
    receiver.processor.add_environment("SHOP_TABLE", "shop")
    layer = "arn:aws:lambda:eu-west-1:123456789012:layer:tracing:1"
    receiver.processor.add_layers(lambda_.LayerVersion.from_layer_version_arn(scope, "Layer", layer))
    stack = Synthesized.from_construct(receiver)
    processor, responder, ingest = map(
        stack.get_properties, (receiver.processor, receiver.responder, receiver.ingest)
    )

    for name in ("Role", "VpcConfig", "Code", "Environment", "Layers", "MemorySize"):
        assert responder[name] == processor[name]
    assert responder["Handler"] == "hookwell.processor.responder_entry.handler"
    arn = scope.resolve(receiver.responder.function_arn)
    assert (
        list_invoked_arns(stack)
        == [arn]
        == [ingest["Environment"]["Variables"]["HOOKWELL_RESPONDER_FUNCTION"]]
    )
    assert "VpcConfig" not in ingest
    assert "hookwell-responder-fallbacks" in list_alarm_names(stack)


@pytest.mark.parametrize("api", ["", FIREWALL])
def test_provisioned_concurrency_applies_to_the_aliases_that_are_invoked(project, api):
    stack = Synthesized.from_construct(create_receiver(project(api + PROVISIONED + STRIPE, FILES)))
    aliases = {
        alias["Properties"]["FunctionName"]["Ref"]: logical_id
        for logical_id, alias in stack.find_resources("Lambda::Alias").items()
        if alias["Properties"]["ProvisionedConcurrencyConfig"] == {"ProvisionedConcurrentExecutions": 2}
    }
    ingest_alias = aliases[stack.get_logical_id(stack.receiver.ingest)]

    assert list_invoked_arns(stack) == [{"Ref": aliases[stack.get_logical_id(stack.receiver.responder)]}]
    assert ingest_alias in str(
        stack.list_properties("ApiGateway::Method" if api else "ApiGatewayV2::Integration")
    )
    assert ingest_alias in str(stack.list_properties("Lambda::Permission"))


@pytest.mark.parametrize(
    ("fallback", "expected_message"),
    [
        ("decline()", r"line 8: responder 'authorize': `decline\(\)` is not a constant"),
        ("{}", "Stripe expects"),
    ],
)
def test_invalid_responder_fails_synthesis_without_the_load_check(project, fallback, expected_message):
    config = project(
        files={"functions/handlers/__init__.py": HANDLERS + RESPONDER.replace("FALLBACK", fallback)}
    )

    with pytest.raises(BundleError, match=expected_message):
        WebhookReceiver(create_stack(config), "Webhooks", config=config, check_handlers=False)
