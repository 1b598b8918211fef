from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_lambda as lambda_

from hookwell_cdk import WebhookReceiver
from tests.infra.stacks import LANES, Synthesized, create_stack, parse_config, share_bundles, synthesize


def test_lane_has_its_own_queue_limits_and_alarm():
    stack = synthesize(LANES)
    function, queue = stack.receiver.processor.lanes["bulk"], stack.receiver.lane_queues["bulk"]
    [mapping] = [
        mapping
        for mapping in stack.list_properties("Lambda::EventSourceMapping")
        if mapping["FunctionName"] == {"Ref": stack.get_logical_id(function)}
    ]

    assert stack.format_value(mapping["EventSourceArn"]) == stack.format_value(queue.queue_arn)
    assert (mapping["BatchSize"], mapping["MaximumBatchingWindowInSeconds"]) == (100, 5)
    assert mapping["ScalingConfig"] == {"MaximumConcurrency": 2}
    assert (stack.get_properties(function)["Timeout"], stack.get_properties(function)["MemorySize"]) == (
        600,
        2048,
    )
    assert stack.get_properties(queue)["VisibilityTimeout"] > 605
    # The functions find a lane's queue by appending its name to the default queue's URL.
    assert (
        stack.get_properties(queue)["QueueName"]
        == stack.get_properties(stack.receiver.queue)["QueueName"] + "-bulk"
    )
    alarms = {alarm["AlarmName"] for alarm in stack.list_properties("CloudWatch::Alarm")}
    assert {"hookwell-backlog-bulk", "hookwell-processor-errors-bulk"} <= alarms


@share_bundles()
def test_lane_inherits_the_processors_variables_layers_role_and_vpc():
    config = parse_config(LANES)
    stack = create_stack(config)
    receiver = WebhookReceiver(
        stack, "Webhooks", config=config, vpc=ec2.Vpc(stack, "Vpc"), check_handlers=False
    )
    receiver.processor.add_environment("SHOP_TABLE", "shop")
    layer = "arn:aws:lambda:eu-west-1:123456789012:layer:tracing:1"
    receiver.processor.add_layers(lambda_.LayerVersion.from_layer_version_arn(stack, "Layer", layer))
    synthesized = Synthesized.from_construct(receiver)
    default, lane = (
        synthesized.get_properties(receiver.processor),
        synthesized.get_properties(receiver.processor.lanes["bulk"]),
    )

    assert lane["Environment"]["Variables"] == default["Environment"]["Variables"] | {"HOOKWELL_LANE": "bulk"}
    assert (lane["Environment"]["Variables"]["SHOP_TABLE"], lane["Layers"]) == ("shop", [layer])
    assert all(lane[name] == default[name] for name in ("Role", "VpcConfig", "Code", "LoggingConfig"))
