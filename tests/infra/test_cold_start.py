"""What a new instance imports and calls up to its first response. Nothing here is timed."""

import json
import subprocess
import sys

import pytest

from benchmarks.fake_aws import run_fake_aws
from benchmarks.stack import Stack, build_sqs_batches, invoke_ingest
from hookwell.local.environment import build_isolated_environment
from hookwell_cdk.bundling import build_ingest_bundle, build_processor_bundle
from tests.infra.lambda_runtime import requires_linux

pytestmark = requires_linux

HANDLERS = """
    from hookwell import App

    app = App()

    @app.on("stripe", "invoice.paid")
    def ignore_event(event): ...
"""
INSTANCE_SCRIPT = """
import json, logging, sys, types
from importlib import import_module

def record_event(name, arguments):
    if name == "socket.connect":
        trace["connections"].append(phase)

trace, phase = {"connections": []}, "init"
sys.addaudithook(record_event)
sys.path.insert(0, sys.argv[1])
import_module("hookwell.aws.cold_start").MAX_WARM_UP_WAIT_SECONDS = 60  # the machine may be loaded
handler = import_module(sys.argv[2].removesuffix(".handler")).handler
phase = "request"
if event := json.load(sys.stdin):
    trace["response"] = handler(event, types.SimpleNamespace(get_remaining_time_in_millis=lambda: 120_000))
print(json.dumps(trace | {"modules": list(sys.modules)}))
"""
UNUSED_BY_INGEST = {"asyncio", "aws_lambda_powertools.logging", "boto3", "pydantic", "tomllib"}


@pytest.fixture(scope="module")
def fake_aws(tmp_path_factory):
    with run_fake_aws(tmp_path_factory.mktemp("fake-aws")) as server:
        yield server


@pytest.fixture
def config(project):
    return project(files={"functions/handlers/__init__.py": HANDLERS})


@pytest.fixture
def stack(fake_aws, config):
    fake_aws.pop_call_counts()
    return Stack(fake_aws, config)


@pytest.fixture
def trace_instance(fake_aws, stack):
    def run_instance(bundle, event=None, *, is_lambda=True, stack=stack):
        environment = build_isolated_environment({}) | fake_aws.get_environment()
        environment |= {"AWS_LAMBDA_FUNCTION_NAME": "test"} if is_lambda else {}
        output = subprocess.check_output(
            [sys.executable, "-I", "-S", "-B", "-c", INSTANCE_SCRIPT, bundle.path, bundle.handler],
            input=json.dumps(event).encode(),
            env=environment | stack.resources.to_environment(),
        )
        return json.loads(output.splitlines()[-1])

    return run_instance


def test_ingest_prepares_its_first_request_during_initialization(fake_aws, config, stack, trace_instance):
    trace = trace_instance(build_ingest_bundle(config), stack.build_request("stripe", "invoice.paid"))

    assert trace["response"]["statusCode"] == 200
    assert trace["connections"] == ["init"] * 3
    assert fake_aws.pop_call_counts() == dict.fromkeys(
        ("GetSecretValue", "GetItem", "GetQueueAttributes", "PutItem", "SendMessageBatch"), 1
    )
    assert not UNUSED_BY_INGEST.intersection(trace["modules"])


def test_ingest_loads_a_later_sources_provider_on_its_first_request(fake_aws, project, trace_instance):
    providers = ("github", "shopify", "slack", "stripe", "discord")
    config = project("".join(f'sources.{name}.provider = "{name}"\n' for name in providers))
    stack = Stack(fake_aws, config)

    trace = trace_instance(build_ingest_bundle(config), stack.build_request("stripe"), stack=stack)

    assert trace["response"]["statusCode"] == 200
    assert "cryptography" not in trace["modules"]  # only Discord's provider needs it


def test_processor_imports_no_library_that_its_handlers_do_not_use(config, stack, trace_instance):
    with stack.start_instance(build_ingest_bundle(config)) as ingest:
        invoke_ingest(ingest, stack.build_request("stripe", "invoice.paid"))
    [batch] = build_sqs_batches(stack.pop_messages(1))

    trace = trace_instance(build_processor_bundle(config), batch)

    stack.require_items("state", "completed", 1)
    assert trace["connections"] == ["init"]
    assert not {"asyncio", "boto3", "pydantic", "pydantic_core"}.intersection(trace["modules"])


@pytest.mark.parametrize("build_bundle", [build_ingest_bundle, build_processor_bundle])
def test_initialization_outside_lambda_opens_no_connection(config, trace_instance, build_bundle):
    assert trace_instance(build_bundle(config), is_lambda=False)["connections"] == []
