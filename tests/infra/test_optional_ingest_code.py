"""Ingest's bundle has the code and libraries that only some sources load."""

from hookwell.local.lambda_events import build_http_api_event
from hookwell.providers import Request
from hookwell_cdk.bundling import build_ingest_bundle
from tests.infra.lambda_runtime import requires_linux
from tests.infra.test_bundles_in_lambda import Deployment, endpoint  # noqa: F401

pytestmark = requires_linux

TOML = """
    [sources.stripe]
    provider = "stripe"
    previous_tenancy = [{ tenant_selector = "account" }]

    [sources.notion]
    provider = "notion"
"""


def test_ingest_applies_previous_tenancy_and_encrypts_an_offer(project, endpoint):  # noqa: F811
    deployment = Deployment(project(TOML), endpoint)
    handshake = Request(body=b'{"verification_token": "offered"}', received_at=0)
    events = [
        deployment.build_signed_event("stripe", "stripe", "invoice.paid"),
        build_http_api_event("notion", handshake),
    ]

    with deployment.start(build_ingest_bundle) as ingest:
        assert [ingest.invoke(event)["statusCode"] for event in events] == [200, 200]

    offers = deployment.store.offered_secrets
    assert offers.decrypt(offers.get("notion")).text == "offered"
