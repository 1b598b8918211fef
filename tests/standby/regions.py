"""A pipeline as the primary region, with a standby in another of moto's regions."""

from dataclasses import replace
from functools import partial
from random import Random

from botocore.exceptions import EndpointConnectionError

from hookwell.aws.clients import AwsClients
from hookwell.domain.constants import INGEST_TIMEOUT_SECONDS, get_table_name
from hookwell.ingest.receiver import Receiver
from hookwell.local.certificates import fetch_local_certificate
from hookwell.local.clients import create_session
from hookwell.local.lambda_events import LocalLambdaContext, build_http_api_event
from hookwell.local.provisioning import create_resources
from hookwell.standby import RELAY_TIMEOUT_SECONDS, get_standby_name
from hookwell.standby.relay import Relay
from tests.support import register_botocore_hook

STANDBY_REGION = "us-west-2"
HEALTH_CHECK = {"version": "2.0", "routeKey": "GET /health/word", "rawPath": "/health/word"}
PRIMARY_ROLES = ("ingest", "processor", "sweeper", "relay")


class Regions:
    """`runtimes` has the standby's runtime for each role. The primary region's are in `primary`."""

    def __init__(self, primary):
        self.primary, self.failed_services, self.calls = primary, set(), []
        name = primary.resources.name
        resources = create_resources(
            self._create_aws_clients(),
            primary.settings,
            name=get_table_name(get_standby_name(name)),
            url=primary.resources.url,
        )
        self.resources = replace(
            resources, queue_url="", dlq_url="", secret_prefix=primary.resources.secret_prefix
        )
        for source in primary.settings.sources:
            primary.aws.secretsmanager.replicate_secret_to_regions(
                SecretId=primary.resources.get_secret_name(source),
                AddReplicaRegions=[{"Region": STANDBY_REGION}],
            )
        self.runtimes = {
            role: replace(primary.runtime, resources=self.resources, aws=self._create_aws_clients())
            for role in ("operator", "ingest", "relay")
        }
        self.store = self.runtimes["operator"].store
        for role in ("ingest", "relay"):
            for service in ("dynamodb", "s3", "sqs", "secretsmanager"):
                events = self.runtimes[role].aws.get_client(service).meta.events
                events.register("before-parameter-build", partial(self._record_call, "standby", role))
        for role in PRIMARY_ROLES:
            register_botocore_hook(
                primary, role, "before-parameter-build", partial(self._record_call, "primary", role)
            )
        self._receiver = Receiver(self.runtimes["ingest"], fetch_local_certificate)
        self._relay = Relay(self.runtimes["relay"], primary.get_runtime("relay"))

    def simulate_outage(self, *services):
        """Fail the primary region's `services` (default: all) until `failed_services` is cleared."""
        self.failed_services = set(services or ("dynamodb", "s3", "sqs", "secretsmanager"))

    def ingest(self, event):
        return self._receiver(event, LocalLambdaContext(self.primary.clock, INGEST_TIMEOUT_SECONDS))

    def post(self, source, request):
        """Sign the request, send it to the standby, and return the status."""
        return self.ingest(build_http_api_event(source, self.primary.sign(source, request)))["statusCode"]

    def deliver(self, source, type=None, **sample):
        self.primary.clock.sleep(1)
        request = self.primary.compose(source, type, **sample)
        assert self.post(source, request) == 200
        return request

    def relay(self, worker=None):
        self._relay(
            worker and worker.to_input(), LocalLambdaContext(self.primary.clock, RELAY_TIMEOUT_SECONDS)
        )
        return next(reversed(self.primary.reports), None)

    def list_standby_items(self):
        """Return the standby's records and the uploads that have a cleanup marker."""
        return list(self.store.scan_table())

    def list_upload_keys(self):
        response = self.runtimes["operator"].aws.s3.list_objects_v2(Bucket=self.resources.bucket)
        return [summary["Key"] for summary in response.get("Contents", ()) if summary["Size"]]

    def list_operations(self, region, role):
        return [operation for *caller, _, operation, _ in self.calls if caller == [region, role]]

    def _record_call(self, region, role, model, params, **_):
        service = model.service_model.service_name
        self.calls.append((region, role, service, model.name, dict(params)))
        if region == "primary" and service in self.failed_services:
            raise EndpointConnectionError(endpoint_url="http://127.0.0.1")

    @staticmethod
    def _create_aws_clients():
        session = create_session()
        session.set_config_variable("region", STANDBY_REGION)
        return AwsClients(session)


def make_large_data(seed=0):
    """Return sample data that exceeds the inline limit even when compressed."""
    return {"filler": Random(seed).randbytes(50_000).hex()}
