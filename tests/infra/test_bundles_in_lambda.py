"""Each function's bundle runs under the runtime client that Lambda uses, against moto on loopback."""

import json
import time
from dataclasses import replace
from random import Random
from uuid import uuid4

import pytest

from hookwell.aws.clients import AwsClients
from hookwell.config.settings import Source
from hookwell.domain.keys import EventKey
from hookwell.local.clients import create_local_clients
from hookwell.local.lambda_events import build_http_api_event, build_sqs_event
from hookwell.local.moto_server import run_moto_server
from hookwell.local.provisioning import create_resources, put_secret
from hookwell.providers import Request
from hookwell.providers.samples import compose
from hookwell.runtime import Runtime
from hookwell.standby import PRIMARY_REGION_VARIABLE, PRIMARY_RESOURCES_VARIABLE
from hookwell_cdk.bundling import (
    build_archiver_bundle,
    build_ingest_bundle,
    build_processor_bundle,
    build_relay_bundle,
    build_sweeper_bundle,
)
from tests.infra.lambda_runtime import requires_linux, start_function

pytestmark = requires_linux

BASE_URL = "https://hooks.example.com"
LARGE_DATA = {"filler": Random(0).randbytes(50_000).hex()}
"""Too large for the table even when compressed, so the function also needs its S3 client."""
HANDLERS = """
    import boto3
    from pydantic import BaseModel

    from hookwell import App, Batch, Event, Reject, Retry

    app = App()
    boto3.client("ses")  # a service that Hookwell does not use

    class Envelope(BaseModel):
        id: str

    @app.on("stripe", "invoice.paid")
    def check_id(event: Event[Envelope]):
        assert event.data.id == event.id
"""
DYNAMIC_PROVIDERS = """
    from importlib import import_module

    from hookwell.providers import get_provider_class

    class Inheriting(get_provider_class("github")):
        pass

    class Delegating(import_module("hookwell.providers").get_provider_class("github")):
        def verify(self, request, secret):
            get_provider_class("discord")  # imported at request time, and needs cryptography
            return super().verify(request, secret)
"""


@pytest.fixture(scope="module")
def endpoint():
    with run_moto_server() as server:
        url = server.endpoint
        yield url


class Deployment:
    """One deployment's resources in moto, with a secret for each source."""

    def __init__(self, config, endpoint, region="us-east-1"):
        self.config, self.settings = config, config.to_settings()
        session = create_local_clients(endpoint).session
        session.set_config_variable("region", region)
        self.aws = AwsClients(session)
        self.resources = create_resources(self.aws, self.settings, name=f"test-{uuid4().hex}", url=BASE_URL)
        self.store = Runtime(
            settings=self.settings, resources=self.resources, aws=self.aws, report=repr
        ).store
        self.variables = {"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": region, "AWS_DEFAULT_REGION": region}
        self.secrets = {
            name: source.load_provider().generate_secret() for name, source in self.settings.sources.items()
        }
        for name, secret in self.secrets.items():
            put_secret(self.aws, self.resources, name, [secret])

    def start(self, build_bundle, **variables):
        variables = self.resources.to_environment() | self.variables | variables
        return start_function(build_bundle(self.config), variables)

    def build_signed_event(self, name, provider, event_type, **sample):
        source = Source(name=name, provider=provider)
        request = compose(source, event_type, id="evt_1", now=time.time(), base_url=BASE_URL, **sample)
        return build_http_api_event(name, source.load_provider().sign(request, self.secrets[name]))

    def ingest_invoice(self):
        event = self.build_signed_event("stripe", "stripe", "invoice.paid", data=LARGE_DATA)
        with self.start(build_ingest_bundle) as ingest:
            assert ingest.invoke(event)["statusCode"] == 200

    def receive_messages(self):
        response = self.aws.sqs.receive_message(
            QueueUrl=self.resources.queue_url, MessageSystemAttributeNames=["All"]
        )
        return response.get("Messages", [])

    def get_status(self, source="stripe"):
        return self.store.events.get(EventKey(source, "evt_1")).status


def test_lambdas_unfiltered_log_level_does_not_change_the_handlers_levels(project, endpoint):
    handlers = """
    import logging

    from aws_lambda_powertools import Logger

    from hookwell import App

    app, default_logger, debug_logger = App(), Logger(service="a"), Logger(service="b", level="DEBUG")

    @app.on("stripe", "invoice.paid")
    def log_at_each_level(event):
        logging.info("root info")
        logging.warning("root warning")
        default_logger.debug("default debug")
        default_logger.info("default info")
        debug_logger.debug("explicit debug")
    """
    deployment = Deployment(project(files={"functions/handlers/__init__.py": handlers}), endpoint)
    deployment.ingest_invoice()

    with deployment.start(
        build_processor_bundle, AWS_LAMBDA_LOG_FORMAT="JSON", AWS_LAMBDA_LOG_LEVEL="TRACE"
    ) as processor:
        processor.invoke(build_sqs_event(deployment.receive_messages()))
        messages = [json.loads(line)["message"] for line in processor.read_log().splitlines()]

    assert messages == ["root warning", "default info", "explicit debug", "event"]  # and none from botocore


def test_ingest_stores_an_event_that_the_processor_completes(project, endpoint):
    deployment = Deployment(project(files={"functions/handlers/__init__.py": HANDLERS}), endpoint)

    deployment.ingest_invoice()
    assert deployment.get_status() == "pending"

    with deployment.start(build_processor_bundle) as processor:
        assert processor.invoke(build_sqs_event(deployment.receive_messages())) == {"batchItemFailures": []}
    assert deployment.get_status() == "completed"


@pytest.mark.parametrize(
    ("build_bundle", "message"), [(build_sweeper_bundle, "sweep"), (build_archiver_bundle, "archive")]
)
def test_scheduled_function_runs_without_failures(project, endpoint, build_bundle, message):
    with Deployment(project(), endpoint).start(build_bundle) as function:
        assert function.invoke({}) is None
        record = function.read_last_log_record()

    assert record["message"] == message
    assert not record.get("failures")


def test_relay_moves_an_event_from_the_standby_region_to_the_primary(project, endpoint):
    config = project()
    primary, standby = Deployment(config, endpoint), Deployment(config, endpoint, "us-west-2")
    standby.resources = replace(standby.resources, queue_url="", dlq_url="")
    standby.ingest_invoice()

    variables = {
        PRIMARY_RESOURCES_VARIABLE: json.dumps(primary.resources.to_dict()),
        PRIMARY_REGION_VARIABLE: "us-east-1",
    }
    with standby.start(build_relay_bundle, **variables) as relay:
        relay.invoke({})

    assert primary.get_status() == "pending"
    assert len(primary.receive_messages()) == 1
    assert standby.store.events.get(EventKey("stripe", "evt_1")) is None


def test_custom_providers_can_import_built_in_providers_dynamically(project, endpoint):
    toml = 'sources.inheriting.provider = "acme:Inheriting"\nsources.delegating.provider = "acme:Delegating"'
    deployment = Deployment(project(toml, {"functions/acme.py": DYNAMIC_PROVIDERS}), endpoint)
    unsigned_request = Request(body=b"{}", headers={}, received_at=time.time())

    with deployment.start(build_ingest_bundle) as ingest:
        for source in ("inheriting", "delegating"):
            assert ingest.invoke(deployment.build_signed_event(source, "github", "push"))["statusCode"] == 200
            assert ingest.invoke(build_http_api_event(source, unsigned_request))["statusCode"] == 401
            assert deployment.get_status(source) == "pending"
