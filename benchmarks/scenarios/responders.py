"""A responder's latency, with each of the two functions warm or cold, against the providers' deadlines."""

import json
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Lock

from benchmarks import implementations
from benchmarks.fake_aws import FakeAws
from benchmarks.fake_aws.server import Server
from benchmarks.fake_aws.services import INVOKE_DELAY_SECONDS
from benchmarks.formatting import format_milliseconds, print_table
from benchmarks.instance import Instance, VerificationError
from benchmarks.stack import Stack, invoke_ingest
from benchmarks.workload import Workload
from hookwell.domain.responders import RESPONDER_FUNCTION_VARIABLE
from hookwell.providers.common.response_formats import get_response_format
from hookwell_cdk.bundling import build_ingest_bundle, build_processor_bundle, to_responder_bundle

EVENT_TYPE = "issuing_authorization.request"
SLOW_IMPORT_SECONDS = 5
_PROVIDER_NAMES = ("stripe", "slack", "discord", "twilio")

type Sample = tuple[float, bool]
"""The seconds from the request to its response, and whether that was the fallback."""


class _Deployment:
    """Both bundles, and a Lambda endpoint that starts an instance of the responder function on demand."""

    def __init__(self, aws: FakeAws, directory: Path) -> None:
        handlers_path = implementations.get_product_path("timed_responder")
        config = implementations.make_config(handlers=handlers_path)
        self._stack = Stack(aws, config)
        self._ingest_bundle = build_ingest_bundle(config)
        self._bundle = to_responder_bundle(build_processor_bundle(config))
        server = Server(self._invoke_responder, directory)
        server.delay_seconds = INVOKE_DELAY_SECONDS
        own_certificate = server.ca_bundle_path.read_text().rpartition("-----BEGIN")
        server.ca_bundle_path.write_text(
            Path(aws.get_environment()["AWS_CA_BUNDLE"]).read_text() + "".join(own_certificate[1:])
        )
        self._variables = {
            "AWS_CA_BUNDLE": server.ca_bundle_path,
            "AWS_ENDPOINT_URL_LAMBDA": server.url,
            RESPONDER_FUNCTION_VARIABLE: "responder",
        }
        self._instances: dict[str, Instance] = {}
        self._import_seconds = 0
        self._responder_lock = Lock()

    def send_request(self, cold_functions: Sequence[str], import_seconds: int = 0) -> Sample:
        self.stop_instances(cold_functions)
        self._import_seconds = import_seconds
        request, started_at = self._stack.build_request("stripe", EVENT_TYPE), time.perf_counter()
        if "ingest" not in self._instances:
            self._instances["ingest"] = self._stack.start_instance(self._ingest_bundle, **self._variables)
        response = invoke_ingest(self._instances["ingest"], request).response
        seconds = time.perf_counter() - started_at
        self._stack.pop_messages(1)
        return seconds, not json.loads(response["body"])["approved"]

    def stop_instances(self, names: Sequence[str]) -> None:
        with ExitStack() as stack:
            for name in self._instances.keys() & names:
                stack.enter_context(self._instances.pop(name))

    def warm_up(self) -> None:
        """Start both functions. Raises `VerificationError` if a warm request gets the fallback."""
        self.send_request(())
        with self._responder_lock:  # a cold start can outlast its request
            pass
        if self.send_request(())[1]:
            raise VerificationError(
                f"a warm responder fell back: {self._instances['ingest'].read_log()[-600:]}"
            )

    def _invoke_responder(self, method: str, path: str, headers: object, body: bytes) -> tuple[int, bytes]:
        # An instance that is too slow is stopped during its invocation.
        with self._responder_lock, suppress(VerificationError, ValueError, OSError):
            if (instance := self._instances.get("responder")) is None:
                instance = self._stack.start_instance(self._bundle, IMPORT_SECONDS=self._import_seconds)
                self._instances["responder"] = instance
            return 200, json.dumps(instance.invoke(json.loads(body)).response).encode()
        return 500, b"{}"


def measure_responders(aws: FakeAws, workload: Workload) -> None:
    with TemporaryDirectory() as directory:
        deployment = _Deployment(aws, Path(directory))
        cold_count = workload.responder_cold_start_count
        cases = {
            "Both warm": ((), workload.request_count // 20 + 1, 0),
            "Ingest cold": (("ingest",), cold_count, 0),
            "Responder cold": (("responder",), cold_count, 0),
            "Both cold": (("ingest", "responder"), cold_count, 0),
            f"Both cold, and imports that take {SLOW_IMPORT_SECONDS} s": (
                ("ingest", "responder"),
                workload.repetition_count,
                SLOW_IMPORT_SECONDS,
            ),
        }
        try:
            deployment.warm_up()
            print_table(
                ("Case", "Median", "Maximum", "Fallbacks", "Deadlines missed"),
                (
                    _summarize(name, [deployment.send_request(cold, import_seconds) for _ in range(count)])
                    for name, (cold, count, import_seconds) in cases.items()
                ),
            )
        finally:
            deployment.stop_instances(("ingest", "responder"))


def _summarize(name: str, samples: Sequence[Sample]) -> Sequence[str]:
    times = [seconds for seconds, _ in samples]
    missed_names = [
        provider
        for provider in _PROVIDER_NAMES
        if max(times) >= (get_response_format(provider, EVENT_TYPE).deadline or 0)
    ]
    return (
        name,
        format_milliseconds(median(times)),
        format_milliseconds(max(times)),
        f"{sum(is_fallback for _, is_fallback in samples)} of {len(samples)}",
        ", ".join(missed_names) or "None",
    )
