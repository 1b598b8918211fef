"""A local deployment in this process, with a fake clock and methods for sending signed events."""

import math
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any, Self

from hookwell.api.app import App
from hookwell.aws.clients import AwsClients
from hookwell.aws.queues import EventMessage
from hookwell.config import find_config, load_config
from hookwell.config.model import Config
from hookwell.domain.constants import DAY
from hookwell.domain.keys import get_namespace
from hookwell.domain.record import IncomingEvent, Record
from hookwell.local import scheduler
from hookwell.local.certificates import fetch_local_certificate
from hookwell.local.dead_letter_queue import list_dead_letters, redrive_dead_letters
from hookwell.local.deployment import LocalDeployment
from hookwell.local.emulator import emulate_aws
from hookwell.local.fake_clock import use_fake_clock
from hookwell.local.handler_variables import set_handler_variables
from hookwell.local.lambda_events import build_http_api_event
from hookwell.local.tenants import check_tenant_argument, get_or_create_secret, insert_tenant
from hookwell.observability.reports import Report, RequestReport
from hookwell.operations.event_export import import_event, read_export
from hookwell.processor.loading import check_app, load_app
from hookwell.providers import Reply, Request, Secret
from hookwell.providers.common.fetching import Fetch
from hookwell.providers.samples import compose
from hookwell.tenants import TenantClient
from hookwell.testing.delivery import Delivery

BASE_URL = "https://hooks.example.com"


class Pipeline(LocalDeployment):
    """Use it as a context manager, or through the `pipeline` fixture.

    Args:
        app: The handlers. By default, those that `config` names.
        config: By default, the nearest `hookwell.toml`. A mapping is read as that file's content.
        threads: Make AWS calls concurrently, as in Lambda. Without it, their order is deterministic.
        fetch: Downloads the certificates that requests reference. The default never uses the network.
        shards: The partition count of the table's sharded indexes.
        aws: Clients for all functions to share. By default each function has its own.
    """

    def __init__(
        self,
        app: App | None = None,
        config: Config | Mapping[str, Any] | None = None,
        *,
        threads: bool = False,
        fetch: Fetch = fetch_local_certificate,
        shards: int = 2,
        aws: AwsClients | None = None,
    ) -> None:
        if isinstance(config, Mapping):
            config = Config.model_validate({"root": Path.cwd(), **config})
        self.config = config or load_config(find_config())
        self.reports: list[Report] = []
        """The log records that this deployment's functions have reported, oldest first."""
        self.secrets: dict[str, Secret] = {}
        """The generated secret that signs each source's requests. `set_secret` does not change it."""
        self._initial_app, self._fetch = app, fetch
        self.tenants = TenantClient(lambda request: self.functions.manage_tenants(request))
        """Adds, rotates and removes the tenants of this deployment."""
        super().__init__(
            self.config.to_settings(), report=self.reports.append, aws=aws, threads=threads, shards=shards
        )

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(emulate_aws())
            self.clock = stack.enter_context(use_fake_clock(int(time.time())))
            self.provision(name=self.config.stack_name, url=BASE_URL)
            self.runtime = self.get_runtime("operator")
            self.store = self.runtime.store
            for name, source in self.settings.sources.items():
                self.secrets[name] = source.load_provider().generate_secret()
                self.set_secret(name, [self.secrets[name]])
            self.use(self.create_initial_app())
            for run_setup in self.app.local_setups:
                run_setup()
            self.exit_stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.exit_stack.close()

    def create_initial_app(self) -> App:
        """Return the app to start with. moto is running by now, so handlers can create clients on import."""
        set_handler_variables(self.config)
        return self._initial_app or load_app(self.settings)

    def use(self, app: App) -> None:
        """Restart the functions with `app`, as a deploy does. Raises `AppError` if it is invalid."""
        check_app(app, self.settings)
        specs = [responder.to_spec() for responder in app.responders.values()]
        self.app, self.settings = app, replace(self.settings, responders=specs)
        self.functions = self.start_functions(app, self._fetch, Random(0))

    def deliver(
        self,
        source: str,
        type: str | None = None,
        *,
        tenant: str | None = None,
        process: bool = True,
        **sample_options: Any,
    ) -> Delivery:
        """Sign and send an event to `source`, and return the delivery.

        Args:
            type: The event type to send a sample of.
            tenant: The tenant that sends it. With `tenants = true`, one that never existed is added first.
            process: Also run the handlers that are due.
            sample_options: The sample's `id`, `at` (its timestamp) and `data` (fields of its business
                object); or the exact `body`. `headers` adds request headers.
        """
        return self._deliver_request(
            source, self.compose(source, type, tenant=tenant, **sample_options), process, tenant
        )

    def deliver_file(self, path: str | Path, *, process: bool = True) -> Delivery:
        """Store the event in a file from `hookwell events export`, and return the delivery.

        The event keeps its id, tenant, type, subject, times and headers. No signature is checked.

        Args:
            path: The exported file.
            process: Also run the handlers that are due.

        Raises:
            OperationError: The file is invalid, or its source is not configured.
        """
        return self._deliver_event(read_export(Path(path)), process)

    def redeliver(self, delivery: Delivery, *, process: bool = True) -> Delivery:
        """Send the request of `delivery` again with a new signature, as a provider's retry does."""
        if delivery.exported_event:
            return self._deliver_event(delivery.exported_event, process)
        return self._deliver_request(delivery.source, delivery.request, process, delivery.report.tenant)

    def compose(
        self, source: str, type: str | None = None, *, tenant: str | None = None, **sample_options: Any
    ) -> Request:
        """Return the request for `deliver`, unsigned. Raises `ValueError` if `source` is unknown."""
        sources = self.settings.sources
        if source not in sources:
            raise ValueError(f"no source {source!r}; the configured sources are: {', '.join(sources)}")
        check_tenant_argument(sources[source], tenant)
        request = compose(sources[source], type, now=self.clock.now(), base_url=BASE_URL, **sample_options)
        request = replace(request, url=sources[source].get_url(BASE_URL, tenant))
        return insert_tenant(sources[source], request, tenant)

    def sign(
        self, source: str, request: Request, secret: Secret | str | None = None, *, tenant: str | None = None
    ) -> Request:
        """Return `request` signed now with `secret`, by default that of the source or of its `tenant`."""
        if not secret and tenant and self.settings.sources[source].tenants:
            secret = get_or_create_secret(self.runtime, self.settings.sources[source], tenant)
        signing_secret = Secret.of(secret) if isinstance(secret, str) else secret or self.secrets[source]
        provider = self.settings.sources[source].load_provider()
        return provider.sign(replace(request, received_at=self.clock.now()), signing_secret)

    def post(self, source: str, request: Request, *, tenant: str | None = None) -> Reply:
        """Send `request` unmodified, and return the response. No handler runs."""
        path = get_namespace(source, tenant) if tenant and self.settings.sources[source].tenants else source
        return self.functions.ingest(
            build_http_api_event(path, replace(request, received_at=self.clock.now()))
        )

    def process(self, *, reverse: bool = False) -> None:
        """Run the processor until no message is visible. `reverse` reverses the order within each batch."""
        scheduler.process_visible_messages(self.runtime, self.functions, reverse=reverse)

    def advance(self, seconds: float) -> None:
        """Advance the clock by `seconds`, running the sweeper and the processor whenever they are due."""
        scheduler.run_until(self.runtime, self.functions, self.clock.now() + seconds)

    def drain(self) -> None:
        """Advance the clock until every event has finished, or is dead and in the DLQ."""
        scheduler.run_until(self.runtime, self.functions, math.inf)

    def archive(self) -> None:
        """Advance the clock past `table_days`, and archive the finished events."""
        self.clock.sleep((self.settings.table_days + 1) * DAY + 1)
        self.functions.archive()

    def replay(self, event: Delivery | Record, *, force: tuple[str, ...] = ()) -> None:
        """Run the unfinished handlers of `event` again, and the completed ones that `force` names.

        Raises:
            ValueError: `force` is a string, or has a name that neither the app nor the event has.
        """
        record = event.record if isinstance(event, Delivery) else event
        known_names = sorted({*self.app.handlers, *record.handlers})
        if isinstance(force, str) or not set(force).issubset(known_names):
            raise ValueError(f"{force=}: pass a tuple of these handlers' names: {', '.join(known_names)}")
        if self.store.events.replay(record, force):
            self.runtime.queues.send([EventMessage(record.key, record.type)])
        self.process()

    def events(self) -> list[Record]:
        """Return every stored event, oldest first."""
        return scheduler.list_records(self.runtime)

    def dead_letters(self) -> list[EventMessage]:
        """Return the DLQ's messages, without removing them."""
        return list_dead_letters(self.runtime)

    def redrive(self) -> None:
        """Move the DLQ's messages to the queue, as an SQS redrive does, and process them."""
        redrive_dead_letters(self.runtime)
        self.process()

    def _deliver_event(self, event: IncomingEvent, should_process: bool) -> Delivery:
        self.reports.append(report := import_event(self.runtime, event))
        if should_process:
            self.process()
        content = event.content
        request = Request(body=content.payload.body, headers=content.headers, received_at=event.received_at)
        return Delivery(
            event.key.source, request, Reply(report.status), report, self.store, exported_event=event
        )

    def _deliver_request(
        self, source: str, request: Request, should_process: bool, tenant: str | None = None
    ) -> Delivery:
        reply = self.post(source, self.sign(source, request, tenant=tenant), tenant=tenant)
        report = next(report for report in reversed(self.reports) if isinstance(report, RequestReport))
        if should_process:
            self.process()
        return Delivery(source, request, reply, report, self.store)
