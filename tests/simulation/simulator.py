"""Runs the real functions under moto with a fake clock, with a fault point at every AWS call."""

import io
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random
from typing import override

from hookwell.api.app import AppError
from hookwell.archiver.run import ArchiveError
from hookwell.aws.clients import AWS_ERRORS
from hookwell.config.model import Config
from hookwell.domain.constants import compute_visibility_timeout
from hookwell.domain.keys import EventKey, get_namespace
from hookwell.domain.record import Status
from hookwell.local.clients import create_session
from hookwell.local.lambda_events import build_http_api_event
from hookwell.observability.telemetry import Telemetry
from hookwell.processor.loading import check_app
from hookwell.sweeper.sweep import SweepError
from hookwell.testing import Pipeline
from tests.simulation.application import SOURCE, YEAR_2099, Release, SimulatedApplication, SimulatedEvent
from tests.simulation.direct_clients import DirectClients
from tests.simulation.faults import FaultInjector, FaultyAws, SimulatedCrash, is_lock_write
from tests.simulation.operator_actions import SimulatedOperator
from tests.simulation.snapshots import restore_resources, save_resources
from tests.simulation.timeouts import AsyncTimeouts

CONFIG = {
    "sources": {SOURCE: {"provider": "stripe"}},
    "retry_delays": [1, 5, 25, 125, 625, 3125, 15625] * 2,
}
LANE_CONFIG = {"lanes": {"bulk": {"takes": "stripe:charge.*"}}}
READ_OPERATIONS = {"get_item", "get_secret_value"}
MAX_NESTED_INVOCATIONS = 2
MAX_STATE_AGE_SECONDS = 1
"""A handler may start for this long after a pause or an erasure."""


SHARED_AWS = DirectClients(create_session())
"""Reused by every schedule. The clients hold no state, as each schedule resets moto."""
PROVISIONED_STACKS = {}
"""By their settings, the resources of each stack and a snapshot of moto with no events."""


@cache
def parse_config(has_tenants, has_lane):
    config = CONFIG | {"sources": {SOURCE: CONFIG["sources"][SOURCE] | {"tenants": has_tenants}}}
    return Config.model_validate({"root": Path.cwd(), **config, **(LANE_CONFIG if has_lane else {})})


class InstancePool:
    """Lambda's instances of one release: a crashed or busy instance is replaced by a cold start."""

    def __init__(self, simulator):
        self._simulator, self._idle_instances = simulator, []
        poller = self._start_instance()
        self.receive_messages, self.delete_messages = poller.receive_messages, poller.delete_messages

    def ingest(self, event):
        jobs = []
        response = self._invoke(lambda functions: functions.ingest(event, jobs.append))
        for job in jobs:  # the sender has its response, whatever happens to these
            self._invoke(lambda _, job=job: job())
        return response

    def process_messages(self, messages):
        self._invoke(lambda functions: functions.process_messages(messages))

    def sweep(self):
        self._invoke(lambda functions: functions.sweep())

    def archive(self):
        self._invoke(lambda functions: functions.archive())

    def manage_tenants(self, request):
        return self._invoke(lambda functions: functions.manage_tenants(request))

    def _start_instance(self):
        return self._simulator.start_functions(self._simulator.app, None, self._simulator.random)

    def _invoke(self, call):
        functions = self._idle_instances.pop() if self._idle_instances else self._start_instance()
        result = None
        with self._simulator.track_invocation(), suppress(SimulatedCrash):
            try:
                result = call(functions)
            except SweepError, ArchiveError:
                assert self._simulator.injector.injected, "a function failed without an injected fault"
            except AWS_ERRORS:  # while acquiring the archive lock, before the archiver does anything
                assert self._simulator.is_archiving
            self._idle_instances.append(functions)
        return result


class Simulator(Pipeline):
    tenant = None
    """The tenant of every simulated event, if the source has `tenants = true`."""

    def __init__(self, choose_fault=lambda index: None, seed=0, *, has_lane=False):
        self.random = Random(seed)
        self.injector = FaultInjector(
            lambda index: choose_fault(index) if self.injects_faults else None, self.run_other_invocations
        )
        self.injects_faults = True
        self.async_timeouts = AsyncTimeouts()
        self.is_archiving = self.has_archived = False
        # The lane is optional, because polling a second queue slows every schedule.
        self.application = SimulatedApplication(self, has_batch_handler=has_lane)
        super().__init__(None, parse_config(bool(self.tenant), has_lane), shards=1, aws=SHARED_AWS)
        # Too short for hookwell.toml, but it lets queue messages outlive their events' archiving.
        self.settings = self._initial_settings = replace(self.settings, table_days=1)
        self.releases = [Release()]
        self._has_groups = not self._can_load_without_groups()
        self.requests: dict[SimulatedEvent, object] = {}
        self.acknowledged_events: set[SimulatedEvent] = set()
        self.signatures: set[str] = set()
        self.responses_and_messages: list[str] = []
        self.violations: list[str] = []
        self.log = io.StringIO()
        self._telemetry = Telemetry("simulation", self.log)
        self._call_stack, self._last_calls = [], []
        """The AWS operations of each running invocation, and of the last one that ended."""

    def __enter__(self):
        super().__enter__()
        self.exit_stack.enter_context(self.async_timeouts.patch_runner())
        self.operator = SimulatedOperator(self)
        return self

    @property
    def release(self):
        return self.releases[-1]

    @override
    def provision(self, **names):
        if (key := repr(self.settings)) in PROVISIONED_STACKS:
            self.resources, snapshot = PROVISIONED_STACKS[key]
            restore_resources(snapshot)
        else:
            super().provision(**names)
            self.application.create_ledger()
            PROVISIONED_STACKS[key] = self.resources, save_resources()

    @override
    def create_initial_app(self):
        return self.application.build_app(self.release, has_groups=self._has_groups)

    @override
    def get_runtime(self, role):
        runtime = super().get_runtime("operator")
        if role in ("operator", "lambda"):
            return runtime
        aws = FaultyAws(self.aws, self.injector, self._observe_call)
        return replace(runtime, aws=aws, report=self._telemetry)

    @override
    def use(self, app):
        self.app = app
        self.functions = InstancePool(self)

    def deploy(self, release):
        """Start new instances with `release`. A running invocation finishes with the previous release."""
        self.releases.append(release)
        source = replace(self._initial_settings.sources[SOURCE], name=release.source)
        self.settings = replace(self._initial_settings, sources={release.source: source})
        self.use(self.application.build_app(release, has_groups=self._has_groups))

    def send(self, event):
        """Deliver `event` as its provider would, for the first time or again."""
        if self.release.source != SOURCE:  # the URL does not exist, so the provider would retry later
            return
        if event not in self.requests:
            timestamp = YEAR_2099 if event.kind == "future dated" else self.clock.now() - event.age_seconds
            self.requests[event] = self.compose(
                SOURCE, event.type, id=event.id, at=timestamp, data=event.data, tenant=self.tenant
            )
        response = self._ingest(self.sign(SOURCE, self.requests[event]))
        if response and response.status == 200:
            self.acknowledged_events.add(event)
        elif response and response.status != 503:
            self.violations.append(f"ingest returned {response.status} for {event.id}")

    def send_invalid_signature(self):
        if self.release.source != SOURCE:
            return
        event = SimulatedEvent(id="evt_forged")
        request = self.compose(SOURCE, event.type, id=event.id, data=event.data, tenant=self.tenant)
        response = self._ingest(self.sign(SOURCE, request, "whsec_guess"))
        if (response and response.status not in (401, 503)) or set(self._last_calls) - READ_OPERATIONS:
            self.violations.append(f"an invalid signature got {response}, after {self._last_calls}")

    def archive(self):
        self.is_archiving = self.has_archived = True
        super().archive()
        self.is_archiving = False

    def read_content(self, record):
        if record.archive_file is None:
            return self.store.payloads.open(record)
        archived = self.store.archive.open(record)
        assert archived, f"{record.id} left the table, and is not in the archive"
        return archived.content

    @contextmanager
    def track_invocation(self):
        self._call_stack.append([])
        yield
        self._last_calls = self._call_stack.pop()
        self.injector.end_invocation()

    def check_handler_start(self, event, name):
        """Record a violation if the handler `name` must not start for `event` now."""
        operator, threshold = self.operator, self.clock.now() - MAX_STATE_AGE_SECONDS
        state = self.store.events.get(EventKey(SOURCE, event.id, event.tenant or "")).handlers.get(name)
        expected_body = next(request.body for sent, request in self.requests.items() if sent.id == event.id)
        conditions = {
            "after it was recorded as done": state and state.status is Status.COMPLETED,
            "with a different body": event.body != expected_body,
            "while its source was paused": (operator.paused_at or threshold) < threshold,
            "after it was erased": operator.erased_at.get(event.id, threshold) < threshold,
            "after it was discarded": (event.id, name) in operator.discarded_handlers,
        }
        self.violations += [
            f"{name} ran for {event.id} {text}" for text, is_met in conditions.items() if is_met
        ]
        operator.expected_runs.discard((event.id, name))

    def check_tenant_isolation(self):
        """There is nothing to check without tenants."""

    def interrupt_invocation(self, point_count, action):
        """Delay the result of the fault point that is `point_count` ahead, and run `action` meanwhile."""

        def run_action():
            action()
            self.clock.sleep(MAX_STATE_AGE_SECONDS + 1)

        self.injector.run_after_points(point_count, run_action)

    def run_other_invocations(self, outlasts_lease=False):
        if len(self._call_stack) > MAX_NESTED_INVOCATIONS:
            return
        if outlasts_lease:
            self.clock.sleep(compute_visibility_timeout(self.config.processor.timeout) + 1)
            self.functions.sweep()
        elif self.is_archiving and self.requests:
            self.operator.replay(self.random.choice(list(self.requests)), (self.release.posting_handler,))
        elif self.requests:
            self.send(self.random.choice(list(self.requests)))
        self.clock.sleep(0.001)
        if messages := self.functions.receive_messages():
            self.functions.process_messages(messages)

    def _can_load_without_groups(self):
        """The simulated user adds `group=` to the ordered handlers only if loading demands it."""
        try:
            check_app(self.application.build_app(self.release, has_groups=False), self.settings)
        except AppError:
            return False
        return True

    def _ingest(self, request, tenant=None):
        self.signatures.add(request.headers["stripe-signature"].rpartition("=")[2])
        response = self.functions.ingest(
            build_http_api_event(get_namespace(SOURCE, tenant or self.tenant), request)
        )
        self.responses_and_messages.append(repr(response))
        return response

    def _observe_call(self, operation, request):
        self._call_stack[-1].append(operation)
        if self.async_timeouts.has_running_job and is_lock_write(operation, request):
            self.violations.append("the subject was unlocked while a timed-out job was running")
        if operation.startswith("send_message"):
            self.responses_and_messages.append(repr(request))
